"""What can be done with a result: repeat it, show it, and hand it to other tools."""

import copy
import pickle
from functools import partial

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from reading.cohort import create_cohort
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mmcd
from mmcd.estimator import CommunityDetector

TABLES, GROUPS = create_cohort(60)
RNA, PROTEIN = TABLES.values()


def test_the_settings_repeat_a_result_whose_seed_was_drawn():
    cloud = np.random.default_rng(0).normal(size=(80, 5))
    result = mmcd.detect(cloud, rng=np.random.default_rng(1))
    assert mmcd.detect(cloud, **result.settings).labels.equals(result.labels)


def test_a_users_own_functions_are_accepted_and_their_labels_numbered_by_size():
    def correlation(data):
        return np.corrcoef(data["rna"].values)

    def few_and_many(network):
        return ["few"] * 10 + ["many"] * (len(network.ids) - 10)

    assert mmcd.ami(mmcd.detect(TABLES, method=correlation).labels, GROUPS) == pytest.approx(1)
    assert mmcd.detect(TABLES, clustering=few_and_many).labels.tolist() == [1] * 10 + [0] * 50


def test_a_method_that_takes_the_number_of_communities_gets_it_each_time_it_runs():
    def noting(data, communities=None):
        asked.append(communities)
        return mmcd.integrate.mean(data)

    asked = []
    # A copy, like a loaded result, computes its similarity again.
    result = copy.copy(mmcd.detect(TABLES, method=noting, communities=4))
    assert len(result.similarity.ids) == 60
    assert asked == [4, 4]


def test_an_option_that_changes_nothing_changes_no_label():
    fixed = partial(mmcd.cluster.leiden, resolution=None)
    assert mmcd.detect(TABLES, clustering=fixed).labels.equals(
        mmcd.detect(TABLES, clustering="leiden").labels
    )


def test_the_display_states_approximations_and_shows_names_as_text():
    def rough(data):
        exact = mmcd.integrate.nemo(data)
        return mmcd.Similarity(exact.values, exact.ids, approximations=["Roughly <i>right</i>."])

    result = mmcd.detect({"<b>x</b>": RNA}, method=rough)
    assert "3 communities among 60 samples" in repr(result)
    assert "Roughly <i>right</i>." in repr(result)
    html = result._repr_html_()
    assert "Roughly &lt;i&gt;right" in html
    assert "&lt;b&gt;x" in html
    assert "<b>x" not in html


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_mudata_gets_labels_and_network_by_id_and_can_be_saved(tmp_path):
    both = mudata.MuData({name: anndata.AnnData(table[::-1]) for name, table in TABLES.items()})
    result = mmcd.detect({"rna": RNA[:50], "protein": PROTEIN[:50]})
    result.write_to(both)
    with pytest.raises(mmcd.InputError, match="overwrite=True"):
        result.write_to(both)
    both.write_h5mu(tmp_path / "both.h5mu")
    saved = mudata.read_h5mu(tmp_path / "both.h5mu")
    assert saved.obs["mmcd"].dtype == "category"
    assert saved.obs["mmcd"].dropna().to_dict() == result.labels.astype(str).to_dict()
    at = saved.obs_names.get_indexer(result.network.ids)
    links = saved.obsp[saved.uns["mmcd"]["connectivities_key"]]
    assert (links[at][:, at] != result.network.adjacency).nnz == 0
    assert saved.uns["mmcd"]["params"]["n_neighbors"] == result.settings["k"]


def test_the_estimator_clones_fits_and_predicts():
    model = clone(CommunityDetector(method="mean").set_params(k=12))
    with pytest.raises(NotFittedError):
        model.predict(TABLES)
    fitted = model.fit_predict([RNA.to_numpy()[:50], PROTEIN.to_numpy()[:50]])
    predicted = model.predict([RNA.to_numpy()[50:], PROTEIN.to_numpy()[50:]])
    assert mmcd.ami([*fitted, *predicted], GROUPS.to_numpy()) == pytest.approx(1)
    assert model.result_.settings["k"] == 12


def test_a_fitted_estimator_can_go_to_another_process():
    model = CommunityDetector(method="mean").fit(TABLES)
    copied = pickle.loads(pickle.dumps(model))
    assert copied.predict(TABLES).tolist() == model.labels_.tolist()
    assert copied.result_.similarity.to_frame().equals(model.result_.similarity.to_frame())


def test_the_estimator_ends_a_pipeline_and_keeps_the_place_of_an_empty_row():
    values = pd.concat([RNA[:1] * np.nan, RNA]).to_numpy()
    labels = make_pipeline(StandardScaler(), CommunityDetector()).fit_predict(values)
    assert labels[0] == -1
    assert mmcd.ami(labels[1:], GROUPS.to_numpy()) == pytest.approx(1)
