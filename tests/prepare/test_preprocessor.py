"""The Preprocessor: its distances, and its treatment of new samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.metrics.pairwise import nan_euclidean_distances

import mmcd
from mmcd import Modality
from mmcd.prepare import Preprocessor
from mmcd.types.settings import ASSAYS, DISTANCES

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(30, 12))
COUNTS = RNG.negative_binomial(1, 0.05, size=(30, 12))
FLAGS = RNG.uniform(size=(30, 12)) < 0.4
WORDS = RNG.choice(["low", "middle", "high"], size=(30, 12))
IS_MISSING = RNG.uniform(size=(30, 12)) < 0.15


def compute_distances(table, **settings):
    space = Preprocessor.fit_transform(Modality(table, **settings), "paper")[1]
    return cdist(space.points, space.points) if space.distances is None else space.distances


@pytest.mark.parametrize("width", [12, 400], ids=["narrow", "wide"])
@pytest.mark.parametrize(
    ("distance", "metric", "convert"),
    [
        ("euclidean", "euclidean", lambda d, width: d),
        ("manhattan", "cityblock", lambda d, width: d),
        ("gower", "cityblock", lambda d, width: d / width),
        ("jaccard", "jaccard", lambda d, width: d),
        ("braycurtis", "braycurtis", lambda d, width: d),
        ("cosine", "cosine", lambda d, width: np.sqrt(2 * d)),
        ("correlation", "correlation", lambda d, width: np.sqrt(2 * d)),
        ("hamming", "hamming", lambda d, width: np.sqrt(2 * width * d)),
    ],
)
def test_each_distance_is_scipys_or_its_chord(distance, metric, convert, width):
    table = (np.random.default_rng(1).uniform(size=(30, width)) < 0.5).astype(float)
    expected = convert(abs(cdist(table, table, metric)), width)
    actual = compute_distances(table, distance=distance, scale=False)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_gowers_distance_averages_over_the_features_that_both_samples_have():
    table = pd.DataFrame({"age": [20, 40, 60], "site": ["a", "b", "a"], "dose": [1, None, 3]})
    expected = [[0, 1.5 / 2, 2 / 3], [1.5 / 2, 0, 1.5 / 2], [2 / 3, 1.5 / 2, 0]]
    np.testing.assert_allclose(compute_distances(table, distance="gower"), expected)


@given(st.integers(2, 40), st.integers(1, 20), st.integers(-12, 12), st.sampled_from([0, 1e4]))
def test_continuous_features_are_z_scored_in_any_units(row_count, width, exponent, offset):
    table = np.random.default_rng(row_count).normal(size=(row_count, width))
    scores = zscore(table, ddof=1)
    actual = compute_distances((table + offset) * 10.0**exponent, kind="continuous", scale=True)
    np.testing.assert_allclose(actual, cdist(scores, scores), atol=1e-6)


@pytest.mark.parametrize("width", [12, 65, 400])
def test_the_default_recipe_ignores_each_features_unit(width):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(50, width))
    first, second = (
        Preprocessor.fit_transform(Modality(values))[1].points
        for values in (table, table * 10 ** rng.uniform(-3, 3, width))
    )
    np.testing.assert_allclose(cdist(first, first), cdist(second, second), atol=1e-3)


def test_counts_ignore_read_depth():
    assert compute_distances(np.vstack([COUNTS, 5 * COUNTS[0]]))[0, -1] == pytest.approx(
        0, abs=1e-6
    )


def test_missing_values_are_left_out_of_each_pair():
    table = np.where(IS_MISSING, np.nan, NUMBERS)
    actual = compute_distances(table, scale=False)
    np.testing.assert_allclose(actual, nan_euclidean_distances(table), atol=1e-6)
    assert Preprocessor.fit(Modality(table)).missing == "pairwise"


@pytest.mark.parametrize(("rule", "statistic"), [("mean", np.nanmean), ("minimum", np.nanmin)])
def test_an_imputation_is_done_on_request_and_recorded(rule, statistic):
    table = np.where(IS_MISSING, np.nan, NUMBERS)
    expected = compute_distances(np.where(IS_MISSING, statistic(table, axis=0), table))
    np.testing.assert_allclose(compute_distances(table, missing=rule), expected, atol=1e-6)
    assert Preprocessor.fit(Modality(table, missing=rule)).missing == rule


def test_precomputed_distances_give_the_network_of_their_features():
    matrix = pd.DataFrame(compute_distances(NUMBERS)).iloc[:, ::-1]
    for method in "snf", "nemo", "mean", "concatenate":
        given_network, computed_network = (
            mmcd.detect({"a": table, "b": pd.DataFrame(COUNTS)}, method=method).network
            for table in (matrix, pd.DataFrame(NUMBERS))
        )
        assert (given_network.adjacency != computed_network.adjacency).nnz == 0


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("width", [12, 480])
@pytest.mark.parametrize("has_missing", [False, True])
def test_a_fitted_sample_that_arrives_as_new_gets_its_own_point(recipe, width, has_missing):
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1, 0.05, size=(30, width)).astype(float)
    counts[has_missing & (rng.uniform(size=counts.shape) < 0.1)] = np.nan
    modalities = [Modality(counts, distance=distance) for distance in DISTANCES]
    modalities += [Modality(counts, assay=assay) for assay in ASSAYS]
    for modality in [*modalities, Modality(WORDS), Modality(FLAGS)]:
        preprocessor, space = Preprocessor.fit_transform(modality, recipe)
        points = preprocessor.transform(modality.take(modality.ids[:1]).table)
        np.testing.assert_allclose(points, space.points[:1], atol=1e-3 * abs(space.points).max())


def test_components_that_span_the_table_keep_its_distances():
    table = NUMBERS[:, :3] @ np.random.default_rng(1).normal(size=(3, 60))
    actual = compute_distances(table, components=3)
    np.testing.assert_allclose(actual, compute_distances(table), atol=1e-3)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("table", [COUNTS * FLAGS, FLAGS], ids=["counts", "flags"])
def test_a_table_too_large_to_copy_gives_the_same_distances(
    table, distance, container, monkeypatch
):
    expected = compute_distances(table, distance=distance)
    for module in "mmcd.types.table", "mmcd.prepare._preprocessor":
        monkeypatch.setattr(f"{module}.SMALL_TABLE", 0)
    shared = container(table.astype(np.float32))
    actual = compute_distances(shared, distance=distance)
    np.testing.assert_allclose(actual, expected, atol=1e-3 * expected.max())
    assert abs(shared - table).max() == 0
