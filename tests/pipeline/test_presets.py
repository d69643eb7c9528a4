"""The presets against the R packages' recipes, written out on whole matrices."""

import numpy as np
import pandas as pd
import pytest
from core import r_recipes
from core.cases import assert_close_off_diagonal, blobs, with_absences
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score

import mmcd
from mmcd.pipeline import PRESETS
from mmcd.report import write_report

pytestmark = pytest.mark.usefixtures("reduce_resampling")

every_preset = pytest.mark.parametrize("preset", PRESETS)


def vague(n=120, seed=0):
    return blobs(n=n, clusters=4, gap=2, seed=seed)[0]


def mice():
    return {name: table.to_frame() for name, table in mmcd.examples.load("nutrimouse").data.items()}


def awkward():
    """Counts, mutations that most samples lack, a row of zeros, and a constant feature."""
    tables, rng = vague(), np.random.default_rng(1)
    ids = tables["m0"].index
    tables["m0"].iloc[7], tables["m1"][3] = 0, 1.0
    tables["counts"] = pd.DataFrame(rng.poisson(rng.lognormal(2, 1.5, (120, 30))), ids)
    tables["mutations"] = pd.DataFrame(1 * (rng.uniform(size=(120, 40)) < 0.015), ids)
    return tables


def disjoint():
    """Some pairs share no modality."""
    first, second, _ = vague(130).values()
    shuffled = first.sample(frac=1, random_state=0)
    return {"a": shuffled[:100], "b": second.loc[shuffled.index[25:]]}


def assert_same_groups(found, expected):
    assert not expected.attrs["emptied"]
    assert set(found.index) == set(expected.index)
    assert mmcd.ari(found, expected) == pytest.approx(1)


@every_preset
@pytest.mark.parametrize("communities", [None, 3, 6])
@pytest.mark.parametrize("make", [mice, vague, awkward, disjoint, lambda: vague(520)])
def test_the_labels_are_the_recipes(preset, communities, make):
    tables = make()
    result = mmcd.detect(tables, preset=preset, communities=communities)
    assert_same_groups(
        result.labels, r_recipes.compute_labels(preset, [*tables.values()], communities)
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sampled_from([*PRESETS]), st.integers(45, 110), st.integers(0, 99), st.booleans())
def test_any_cohort_gets_the_recipes_labels(preset, n, seed, partial):
    tables = with_absences(vague(n, seed)) if partial else vague(n, seed)
    expected = r_recipes.compute_labels(preset, [*tables.values()])
    assume(not expected.attrs["emptied"])
    assert_same_groups(mmcd.detect(tables, preset=preset).labels, expected)


@every_preset
@pytest.mark.parametrize("k", [None, 9])
@pytest.mark.parametrize("make", [awkward, disjoint])
def test_the_similarity_is_the_recipes(preset, k, make):
    tables = [*make().values()]
    if preset == "nemo":
        expected = r_recipes.fuse_as_nemo(tables, k)
    else:
        expected = r_recipes.fuse_as_snftool(tables, k or 20, preset != "snftool")
    found = mmcd.detect(make(), preset=preset, k=k).similarity.to_frame()
    assert_close_off_diagonal(found, expected)
    np.testing.assert_allclose(np.diag(found), np.diag(expected), rtol=1e-5)


@every_preset
def test_a_result_is_saved_repeated_and_used_like_any_other(preset, tmp_path):
    tables, truth = blobs(n=120)
    fitted = with_absences({name: table[10:] for name, table in tables.items()})
    result = mmcd.detect(fitted, preset=preset, communities=3)
    assert preset in repr(result)
    result.save(tmp_path / "result.mmcd")
    loaded = mmcd.load(tmp_path / "result.mmcd")
    assert loaded.similarity.to_frame().equals(result.similarity.to_frame())
    assert mmcd.detect(loaded.data, **loaded.settings).labels.equals(result.labels)
    assert loaded.levels.index.equals(result.labels.index)
    assert loaded.candidates().query("chosen").shape[0] == 1
    assert mmcd.ami(loaded.predict(tables)["community"], truth) == pytest.approx(1)


@every_preset
def test_the_report_is_written(preset, tmp_path):
    result = mmcd.detect(with_absences(blobs(n=90)[0]), preset=preset)
    write_report(result, tmp_path / "report.html", progress=False)
    assert "<img" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_snftool_says_whom_it_leaves_out():
    result = mmcd.detect(disjoint(), preset="snftool")
    assert len(result.labels) == 75
    assert "assign the other 55" in result.data.notes[-1]


def test_what_the_user_sets_holds():
    data = mmcd.read(vague(), scale=False)
    result = mmcd.detect(data, preset="nemo", clustering="leiden")
    assert not result.data.summary()["scaled"].any()
    assert result.labels.equals(mmcd.cluster.leiden(result.network))


def test_a_row_of_zeros_is_kept_and_no_longer_called_absent():
    data = mmcd.Modalities(awkward()).configure("m0", zero_rows="absent")
    kept = data.configure("m0", zero_rows="keep")
    assert (len(data["m0"].ids), len(data.notes)) == (119, 1)
    assert (len(kept["m0"].ids), kept.notes) == (120, [])


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (vague(), {"preset": "SNF"}, "preset='SNF'.*snftool, snftool_squared, nemo"),
        (vague(20), {"preset": "snftool"}, "smaller `k=`"),
        (vague(), {"preset": "nemo", "method": "mean"}, "zero or more"),
        (vague(), {"preset": "nemo", "k": 120}, "k=120"),
    ],
)
def test_what_a_preset_cannot_do_is_named(tables, options, message):
    with pytest.raises(mmcd.InputError, match=message):
        mmcd.detect(tables, **options)


def nmi(first, second):
    return normalized_mutual_info_score(first, second, average_method="geometric")


def alone(table, count, power):
    squares = r_recipes.compute_squared_distances(r_recipes.compute_z_scores(table).to_numpy())
    return r_recipes.cluster_spectrally(
        r_recipes.compute_affinity(squares ** (power / 2), 20), count
    )


def test_features_are_ranked_by_the_nmi_of_their_own_clusters():
    tables = vague()
    tables["m1"]["constant"], tables["m2"]["site"] = 1.0, [*"ab"] * 60
    result = mmcd.detect(tables, preset="snftool", communities=3)
    ranked = mmcd.evidence.rank_features(result)
    expected = [nmi(alone(tables["m0"][[at]], 3, 2), result.labels) for at in range(8)]
    np.testing.assert_allclose(ranked.loc["m0"].loc[range(8), "nmi"], expected)
    assert ranked.loc["m0", "rank"].idxmin() == np.argmax(expected)
    assert ranked.loc[("m1", "constant")].tolist() == [0, 9]
    assert "site" not in ranked.loc["m2"].index


@pytest.mark.parametrize(("preset", "power"), [("snftool", 1), ("snftool_squared", 2)])
def test_concordance_is_the_nmi_of_each_networks_clusters(preset, power):
    result = mmcd.detect(tables := vague(), preset=preset, communities=4)
    found = [result.labels, *(alone(table, 4, power) for table in tables.values())]
    table = mmcd.evidence.concordance(result)
    assert list(table) == ["fused", "m0", "m1", "m2"]
    np.testing.assert_allclose(table, [[nmi(a, b) for a in found] for b in found])
