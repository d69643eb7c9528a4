"""The paper's integrators on four points worked out by hand, and against the dense equations."""

import numpy as np
import pandas as pd
import pytest
from core import dense
from core.cases import assert_close_off_diagonal, blobs, off_diagonal, with_absences
from sklearn.metrics import homogeneity_score

import mmcd
from mmcd import integrate

NONE = np.nan


def build_one_dimensional(*positions):
    """One unscaled feature a modality, so that a distance is a difference."""
    return mmcd.Modalities(
        {
            f"m{v}": mmcd.Modality(pd.Series(line, list("abcd"), float), scale=False)
            for v, line in enumerate(positions)
        }
    )


def assert_pairs(similarity, expected, tolerance=1e-6):
    """`expected` lists ab, ac, ad, bc, bd and cd. NONE is a pair with no evidence."""
    order = similarity.ids.get_indexer(list("abcd"))
    matrix = similarity.tile(slice(0, 4), slice(0, 4))[np.ix_(order, order)]
    for side in matrix, matrix.T:
        np.testing.assert_allclose(side[np.triu_indices(4, 1)], expected, atol=tolerance)


# Pairs:               ab ac ad bc bd cd
FIRST = [0, 1, 3, 7]  # 1  3  7  2  6  4: mean 23/6, variance 161/36
SECOND = [0, 4, 5, 2]  # 4  5  2  1  2  3: mean 17/6, variance 65/36
WITHOUT_D = [0, 4, 5, NONE]  # 4  5  .  1  .  .: mean 10/3, variance 26/9


def test_kernel_on_four_points():
    # The nearest others lie at 1, 1, 2 and 4, so ab has deviation (1 + 1 + 1) / 6, and so on.
    distances, deviations = np.array([1, 3, 7, 2, 6, 4]), np.array([3, 6, 12, 5, 11, 10]) / 6
    expected = np.exp(-((distances / deviations) ** 2) / 2) / (deviations * np.sqrt(2 * np.pi))
    assert_pairs(mmcd.similarity.affinity(build_one_dimensional(FIRST)["m0"], k=1), expected)


def test_concatenate_on_four_points():
    similarity = integrate.concatenate(build_one_dimensional(FIRST, SECOND))
    assert_pairs(similarity, -np.sqrt([17, 34, 53, 5, 40, 25]))


def test_concatenate_puts_an_absent_sample_at_the_mean():
    similarity = integrate.concatenate(build_one_dimensional(FIRST, WITHOUT_D))
    assert_pairs(similarity, -np.sqrt([17, 34, 58, 5, 37, 20]))


FIRST_SCORES = np.array([-17, -5, 19, -11, 13, 1]) / np.sqrt(161)


def test_mean_on_four_points():
    second = np.array([7, 13, -5, -11, -5, 1]) / np.sqrt(65)
    assert_pairs(integrate.mean(build_one_dimensional(FIRST, SECOND)), -(FIRST_SCORES + second) / 2)


def test_mean_can_ignore_an_absent_modality():
    second = np.array([2, 5, 0, -7, 0, 0]) / np.sqrt(26)
    expected = -(FIRST_SCORES + second) / [2, 2, 1, 2, 1, 1]
    assert_pairs(integrate.mean(build_one_dimensional(FIRST, WITHOUT_D), absent="ignore"), expected)


def test_mean_can_impute_the_largest_distance():
    second = np.array([2, 5, 5, -7, 5, 5]) / np.sqrt(26)
    similarity = integrate.mean(build_one_dimensional(FIRST, WITHOUT_D), absent="largest")
    assert_pairs(similarity, -(FIRST_SCORES + second) / 2)


def test_extreme_mean_on_four_points():
    # The kernels' z-scores:  2.1707 -0.5610 -0.6664 0.0310 -0.6508 -0.3235
    #                        -0.8117 -0.8296  0.5567 1.9497 -0.1430 -0.7221
    data = build_one_dimensional(FIRST, SECOND)
    similarity = integrate.extreme_mean(data, k=1)
    assert_pairs(similarity, [2.1707, NONE, NONE, 1.9497, NONE, NONE], 1e-4)
    assert similarity.to_numpy()[0, 2] < 0
    lower_threshold = integrate.extreme_mean(data, k=1, threshold=0.6)
    assert_pairs(lower_threshold, [0.6795, -0.8296, -0.6664, 1.9497, -0.6508, -0.7221], 1e-4)


def test_nemo_on_four_points():
    # With k = 1 each sample gives its whole share to one other. First: a-b, b-a, c-b, d-c.
    # Second: a-d, b-c, c-b, d-a.
    assert_pairs(integrate.nemo(build_one_dimensional(FIRST, SECOND), k=1), [1, 0, 1, 1.5, 0, 0.5])


def test_nemo_averages_over_the_modalities_that_hold_both():
    # Second: a-b, b-c, c-b. The pair cd is in the first alone, so it is not halved.
    assert_pairs(
        integrate.nemo(build_one_dimensional(FIRST, WITHOUT_D), k=1), [1.5, 0, 0, 1.5, 0, 1]
    )


@pytest.mark.parametrize(
    ("dialect", "near", "far"), [("snfpy", 0.09830, 0.03805), ("snftool", 0.17342, 0.15315)]
)
def test_one_step_of_snf_on_four_points(dialect, near, far):
    # Twins lie 1 apart and the rest 2. The first modality's near are ab and cd, the second's ac
    # and bd. Every row is then alike, and a's row of the first modality goes:
    #            snfpy                         snftool
    #   kernel   .79788 .19428 .02687 .02687   the same
    #   start    .76286 .18575 .02569 .02569   .50000 .39165 .05418 .05418
    #   walk     .80419 .19581 0      0        .56076 .43924 0      0
    #   Q        .53070 .25785 .13534 .07610   .28038 .27380 .22541 .22042
    first = np.array([[0, 1, 2, 2], [1, 0, 2, 2], [2, 2, 0, 1], [2, 2, 1, 0]])
    data = {
        order: pd.DataFrame(first, index=list(order), columns=list(order))
        for order in ("abcd", "acbd")
    }
    similarity = integrate.snf(data, k=2, steps=1, dialect=dialect)
    assert_pairs(similarity, [near, near, far, far, near, near], 2e-5)


@pytest.mark.parametrize("transform", [dict, with_absences])
@pytest.mark.parametrize("features", [8, 350])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("concatenate", {}),
        ("mean", {"absent": "ignore"}),
        ("mean", {"absent": "largest"}),
        ("extreme_mean", {}),
        ("nemo", {}),
    ],
)
def test_each_follows_its_equations(name, options, features, transform):
    data = mmcd.Modalities(transform(blobs(n=140, features=features)[0]))
    expected = getattr(dense, name)(dense.arrays_of(data), 9, **options)
    actual = integrate.METHODS[name](data, k=9, **options).tile(slice(0, 140), slice(0, 140))
    np.testing.assert_allclose(off_diagonal(actual), off_diagonal(expected), atol=1e-5)


def test_tiles_join_up_in_a_matrix_wider_than_one_tile():
    data = mmcd.Modalities(with_absences(blobs(n=1100, modalities=2, features=3)[0]))
    actual = integrate.mean(data, absent="largest").to_numpy()
    assert_close_off_diagonal(actual, dense.mean(dense.arrays_of(data), 25, "largest"))


@pytest.mark.parametrize("name", ["concatenate", "mean", "extreme_mean", "nemo"])
def test_a_weight_of_two_counts_a_modality_twice(name):
    tables, _ = blobs(modalities=2)
    weighted = tables | {"m1": mmcd.Modality(tables["m1"], weight=2)}
    repeated = tables | {"again": tables["m1"]}
    first, second = (integrate.METHODS[name](data).to_numpy() for data in (weighted, repeated))
    assert np.corrcoef(off_diagonal(first), off_diagonal(second))[0, 1] > 1 - 1e-9


# Not extreme mean: where the heavy modality has no extreme value, the others decide alone.
@pytest.mark.parametrize("method", ["consensus", "snf", "nemo", "mean", "concatenate"])
def test_a_heavy_weight_outvotes_a_batch_that_two_modalities_share(method):
    tables, truth = blobs(n=150, gap=8, features=30)
    batches, _ = blobs(n=150, clusters=2, gap=6, features=30, seed=1)
    mixed = np.random.default_rng(0).permutation(truth.index)
    data = {name: table.set_axis(mixed) for name, table in batches.items()}
    data["m0"] = mmcd.Modality(tables["m0"], weight=100)
    # Consensus may still divide a cluster by batch, but no method may mix two clusters.
    labels = mmcd.detect(data, method=method).labels
    assert homogeneity_score(truth, labels[truth.index]) > 0.9
