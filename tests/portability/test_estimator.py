"""CommunityDetector by scikit-learn's own rules."""

import inspect

import numpy as np
import pytest
from core.cases import blobs, with_absences
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mmcd
from mmcd.estimator import CommunityDetector

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, TRUTH = blobs()
VALUES = TABLES["m0"].to_numpy()


@parametrize_with_checks([CommunityDetector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_parameters_and_their_defaults_are_those_of_detect():
    _, *parameters = inspect.signature(mmcd.detect).parameters.values()
    assert CommunityDetector().get_params() == {one.name: one.default for one in parameters}
    assert CommunityDetector().fit_predict(TABLES).tolist() == mmcd.detect(TABLES).labels.tolist()


def test_a_list_of_rows_is_one_table_and_a_list_of_tables_is_several():
    rows = CommunityDetector().fit(VALUES.tolist())
    assert (len(rows.result_.data), rows.n_features_in_) == (1, 8)
    assert rows.labels_.tolist() == CommunityDetector().fit_predict(VALUES).tolist()
    assert rows.predict(list(VALUES[:5])).tolist() == rows.labels_[:5].tolist()
    assert len(rows.fit([VALUES, VALUES[:, :3]]).result_.data) == 2
    assert not hasattr(rows, "n_features_in_")


def test_it_ends_a_pipeline_of_data_frames():
    steps = make_pipeline(StandardScaler(), CommunityDetector(communities=3))
    table = TABLES["m0"].add_prefix("gene")
    steps.set_output(transform="pandas").fit(table[::2])
    assert mmcd.ami(steps.predict(table[1::2]), TRUTH[1::2].to_numpy()) == pytest.approx(1)


def test_a_sample_that_a_preset_leaves_out_keeps_its_place():
    data = mmcd.read(with_absences(TABLES))
    labels = CommunityDetector(preset="snftool").fit_predict(data)
    np.testing.assert_array_equal(labels >= 0, data.present.all(axis=1))
