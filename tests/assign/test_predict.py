"""`Result.predict`."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from assign.planted import build_result, generate_cohort
from reading.cohort import create_cohort, format_features_in_rows, write_tables
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf

import mmcd
from mmcd.assign._model import solve_shrunk_covariance

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = create_cohort(37)
FITTED = {name: table[:30] for name, table in TABLES.items()}
NEW = {name: table[30:] for name, table in TABLES.items()}


@pytest.fixture(scope="module")
def result():
    return mmcd.detect(FITTED)


def assert_correct(result, predicted, count=7):
    assert len(predicted) == count
    combined = pd.concat([result.labels, predicted["community"]])
    assert mmcd.ami(combined, GROUPS) == pytest.approx(1)


def test_new_samples_get_labels_by_id_and_the_old_ones_keep_theirs(result):
    before = result.labels.copy()
    predicted = result.predict(NEW)
    assert_correct(result, predicted)
    assert predicted["confidence"].between(0.8, 1).all()
    assert not predicted["unfamiliar"].any()
    assert result.labels.equals(before)


def test_one_sample_with_one_modality_and_reordered_columns(result):
    assert_correct(result, result.predict({"protein": NEW["protein"].iloc[:1, ::-1]}), 1)


def test_one_sample_may_be_a_series(result):
    assert_correct(result, result.predict({"protein": NEW["protein"].iloc[0]}), 1)


def test_numbered_samples_are_not_mistaken_for_numbered_features(tmp_path):
    plain = {name: pd.DataFrame(table.to_numpy()) for name, table in TABLES.items()}
    result = mmcd.detect(plain)
    predicted = result.predict(write_tables(tmp_path, {"protein": plain["protein"]}))
    assert predicted["community"].tolist() == result.labels.tolist()


def test_a_samples_answer_does_not_depend_on_its_batch(result):
    combined = result.predict({"rna": NEW["rna"], "protein": NEW["protein"][3:]})
    pd.testing.assert_frame_equal(result.predict({"rna": NEW["rna"][:1]}), combined[:1])


def test_features_may_be_missing_extra_or_respelled(result):
    rna = NEW["rna"].iloc[:, 3:].assign(extra=1e6).rename(columns=str.upper)
    predicted = result.predict({"rna": rna})
    assert_correct(result, predicted)
    assert "rna: 3 of the fitted features are missing." in predicted.attrs["notes"]


def test_files_are_matched_to_modalities_by_their_features(result, tmp_path):
    paths = write_tables(tmp_path, {"b": NEW["protein"], "a": NEW["rna"]}, format_features_in_rows)
    pd.testing.assert_frame_equal(result.predict(paths), result.predict(NEW))


def test_a_sample_like_nothing_seen_is_flagged_and_one_between_groups_is_unsure(result):
    def build_outliers(table):
        between = table[GROUPS[:30] < 2].groupby(GROUPS).mean().mean()
        return pd.DataFrame({"far": table.iloc[0] + 30, "between": between}).T

    predicted = result.predict({name: build_outliers(table) for name, table in FITTED.items()})
    assert predicted.loc["far", "unfamiliar"]
    assert (predicted["confidence"] < 0.8).all()


def test_an_all_zero_row_is_taken_for_an_absent_modality(result):
    predicted = result.predict({"rna": NEW["rna"] * 0, "protein": NEW["protein"]})
    pd.testing.assert_frame_equal(predicted, result.predict({"protein": NEW["protein"]}))


@pytest.mark.parametrize(
    "new, message",
    [
        ({"rna": NEW["rna"].iloc[:, :2]}, "has 2 of the 12 fitted features"),
        ({"lipid": NEW["rna"].add_prefix("other")}, "None of the new tables"),
        ({"rna": NEW["rna"].iloc[[0, 0]]}, "appears more than once"),
        ({"rna": NEW["rna"].assign(rna0=np.inf)}, "infinite"),
        ({"rna": NEW["rna"].assign(rna0="high")}, "fitted as numbers"),
        ({"rna": NEW["rna"] * np.nan}, "empty"),
        ({"rna": NEW["rna"].to_numpy()[:, 1:]}, "fitted features"),
    ],
)
def test_the_error_names_the_cause(result, new, message):
    with pytest.raises(mmcd.InputError, match=message):
        result.predict(new)


def test_categories_are_matched_by_name_and_counts_whatever_their_depth():
    rng = np.random.default_rng(0)
    site = GROUPS.map({0: "colon", 1: "liver", 2: "lung"}).to_frame("site")
    reads = pd.DataFrame(rng.poisson(np.exp2(TABLES["rna"] - 5)), GROUPS.index)
    reads = reads.add_prefix("gene")
    data = mmcd.read({"site": site[:30], "reads": reads[:30]}, kind={"reads": "count"})
    result = build_result(data, GROUPS[:30])
    assert_correct(result, result.predict({"reads": reads[30:] * 20}))
    lung = pd.DataFrame({"site": ["lung"]}, ["new"])
    assert result.predict({"site": lung}).loc["new", "community"] == 2


def test_distances_to_the_fitted_samples_stand_for_a_precomputed_modality():
    rna = TABLES["rna"]
    distances = pd.DataFrame(cdist(rna, rna), rna.index, rna.index)
    result = mmcd.detect({"given": distances.iloc[:30, :30]})
    assert_correct(result, result.predict({"given": distances.iloc[30:, ::-1]}))


def test_confidence_is_the_accuracy_and_noise_gets_no_weight():
    tables, groups = create_cohort(900)
    rng = np.random.default_rng(0)
    rna, noise = tables["rna"] + rng.normal(0, 6, (900, 12)), tables["rna"] * 0
    data = mmcd.Modalities({"rna": rna, "noise": noise + rng.normal(size=(900, 12))})
    result, new = build_result(data, groups[:300]), data.take(data.ids[300:])
    both, alone = result.predict(new), result.predict(new.select("rna"))
    accuracy = (both["community"] == groups[300:]).mean()
    assert 0.6 < accuracy < 0.9
    assert both["confidence"].mean() == pytest.approx(accuracy, abs=0.06)
    assert accuracy > (alone["community"] == groups[300:]).mean() - 0.03
    assert both["unfamiliar"].mean() < 0.05


@pytest.mark.parametrize(("fitted", "width", "separation"), [(90, 30, 1.0), (450, 200, 0.35)])
def test_a_group_that_was_never_fitted_is_unfamiliar_and_the_rest_seldom(fitted, width, separation):
    tables, groups = generate_cohort(fitted + 800, 4, (width, width), separation)
    data, known = mmcd.Modalities(tables), groups[:fitted][groups < 3]
    predicted = build_result(data, known).predict(data.take(data.ids[-800:]))
    rates = predicted["unfamiliar"].groupby(groups == 3).mean()
    assert rates[True] > 0.9
    assert rates[False] < 0.07


def test_a_hundred_thousand_fitted_samples_need_no_square_array():
    groups = pd.Series(np.arange(100_050) % 5)
    values = np.random.default_rng(0).normal(size=(len(groups), 5)) + 12 * np.eye(5)[groups]
    result = build_result({"x": values}, groups[50:])
    tracemalloc.start()
    predicted = result.predict({"x": values[:50]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert predicted["community"].tolist() == groups[:50].tolist()
    assert peak < 500e6


@pytest.mark.parametrize("shape", [(40, 5), (10, 30), (20, 1)])
def test_the_covariance_is_scikit_learns_ledoit_wolf(shape):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))
    targets = rng.normal(size=(shape[1], 3))
    expected = np.linalg.solve(ledoit_wolf(residuals, assume_centered=True)[0], targets)
    np.testing.assert_allclose(solve_shrunk_covariance(residuals, targets, 0), expected)


def test_shared_latent_factors_do_not_hide_the_groups():
    tables, groups = generate_cohort(240, widths=[300], separation=0.35)
    rng = np.random.default_rng(1)
    rna = tables["rna"] + rng.normal(size=(240, 5)) @ rng.normal(0, 0.8, (5, 300))
    predicted = build_result({"rna": rna}, groups[:120]).predict({"rna": rna[120:]})
    assert (predicted["community"] == groups[120:]).mean() > 0.95


def test_concentric_communities_are_told_apart():
    rng = np.random.default_rng(0)
    groups, angles = pd.Series(np.arange(400) % 2), rng.uniform(0, 2 * np.pi, 400)
    rings = np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + 2 * groups.to_numpy())[:, None]
    predicted = build_result({"x": rings}, groups[:300]).predict({"x": rings[300:]})
    assert predicted["community"].tolist() == groups[300:].tolist()


@pytest.mark.parametrize("fitted_count", [1, 2, 6])
def test_a_modality_of_few_fitted_samples_misleads_nothing(fitted_count):
    result = mmcd.detect({"rna": FITTED["rna"], "protein": FITTED["protein"][:fitted_count]})
    assert_correct(result, result.predict(NEW))


@pytest.mark.parametrize("distance", ["manhattan", "correlation", "gower", "braycurtis"])
@pytest.mark.parametrize("method", ["consensus", "mean"])
def test_any_distance_predicts_with_missing_values(method, distance):
    rna = TABLES["rna"].mask(np.random.default_rng(0).random((37, 12)) < 0.05)
    data = mmcd.read({"rna": rna[:30]}, distance=distance)
    result = mmcd.detect(data, method=method, communities=3)
    assert_correct(result, result.predict({"rna": rna[30:]}))


def test_missing_values_do_not_make_a_sample_unfamiliar():
    tables, groups = generate_cohort(400, widths=[500], separation=0.4)
    incomplete = tables["rna"][100:].mask(np.random.default_rng(0).random((300, 500)) < 0.5)
    predicted = build_result(tables, groups[:100]).predict({"rna": incomplete})
    assert predicted["unfamiliar"].mean() < 0.05


def test_a_sample_with_values_only_in_extra_features_is_not_assigned(result):
    rna = NEW["rna"].copy()
    rna.iloc[0] = np.nan
    predicted = result.predict({"rna": rna.assign(extra=1.5)})
    assert predicted.index.tolist() == rna.index[1:].tolist()
    assert "1 sample(s) have no values" in predicted.attrs["notes"][-1]
