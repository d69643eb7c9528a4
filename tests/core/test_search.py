"""The neighbour search: in NumPy, compiled, and through the index."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import mmcd
from mmcd._core.resources import limit_threads
from mmcd.similarity import find_most_similar, find_nearest_neighbours, index, neighbours, tiles

SAMPLE_COUNT = 6000


def generate_points(n=SAMPLE_COUNT, width=8):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(6, width))
    return (rng.normal(size=(n, width)) + centres[np.arange(n) % 6]).astype(np.float32)


def compute_recall(points, indices):
    expected = KDTree(points).query(points, indices.shape[1] + 1)[1][:, 1:]
    return (expected[:, :, None] == indices[:, None]).any(axis=2).mean()


@given(st.integers(1, 90), st.integers(1, 45), st.integers(0, 99), st.sampled_from("fd"))
def test_neighbours_are_sorted_by_distance_and_then_by_rank(half, k, seed, dtype):
    rng = np.random.default_rng(seed)
    points = rng.integers(-2, 3, (half, 3)).astype(dtype)
    points, rank = np.vstack([points, -points]), rng.permutation(2 * half)  # a mean of exactly 0
    distances = cdist(points, points) + np.diag(np.full(2 * half, np.inf))
    expected = np.lexsort((np.broadcast_to(rank, distances.shape), distances))[:, :-1][:, :k]
    actual = find_nearest_neighbours(points, k, rank=rank)
    assert actual.indices.tolist() == expected.tolist()
    assert actual.distances == pytest.approx(np.take_along_axis(distances, expected, 1))


@pytest.mark.parametrize("form", ["symmetric", "asymmetric", "sparse"])
@given(n=st.integers(2, 90), k=st.integers(1, 40), seed=st.integers(0, 99))
def test_the_compiled_selection_equals_numpys(form, n, k, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.choice([-np.inf, -2, -1, 0, 1, 2, np.nan], (n, n))
    if form == "symmetric":
        matrix = np.triu(matrix) + np.triu(matrix, 1).T
    similarity = mmcd.Similarity(
        sparse.csr_array(matrix) if form == "sparse" else matrix,
        present=pd.DataFrame(rng.uniform(size=(n, 10)) < 0.3),
        symmetric=form == "symmetric",
    )
    expected = find_most_similar(similarity, k)
    with pytest.MonkeyPatch.context() as patch, limit_threads(2):
        patch.setattr(neighbours, "MAX_UNCOMPILED_SAMPLES", 0)
        patch.setattr(tiles, "TILE_SIZE", 21)
        np.testing.assert_equal(find_most_similar(similarity, k), expected)


def test_a_small_cohort_compiles_nothing():
    code = """
import gc, mmcd, numba.core.dispatcher
data = mmcd.generate("Easy", n=300, partial=0.3).data
for method in mmcd.integrate.METHODS.values():
    network = mmcd.knn_network(method(data))
mmcd.network.statistics(network, mmcd.cluster.leiden(network))
kernels = [item for item in gc.get_objects() if isinstance(item, numba.core.dispatcher.Dispatcher)]
print(bool(kernels), [kernel for kernel in kernels if kernel.signatures])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True []"


def test_the_sample_count_decides_unless_exact_is_given():
    assert [index.is_approximate(n, None) for n in (20_000, 20_001)] == [False, True]
    assert [index.is_approximate(n, False) for n in (1_000, 5_000)] == [False, True]
    assert [index.is_approximate(n, None, 8) for n in (10_000, 10_001)] == [False, True]
    assert not index.is_approximate(20_001, True)


@pytest.mark.parametrize("width", [1, 2, 8])
def test_the_index_finds_nearly_every_neighbour_at_its_true_distance(width):
    points = generate_points(width=width).astype(float)
    indices, distances = find_nearest_neighbours(points, 15, exact=False)
    assert compute_recall(points, indices) > 0.99
    expected = np.linalg.norm(points[indices] - points[:, None], axis=2)
    np.testing.assert_allclose(distances, expected, atol=1e-5)
    assert all(len({i, *row}) == 16 for i, row in enumerate(indices.tolist()))


def test_recall_holds_with_more_cells_than_candidate_centroids(monkeypatch):
    monkeypatch.setattr(index, "CELL_SIZE", 12)
    points = generate_points(width=3)
    assert compute_recall(points, find_nearest_neighbours(points, 5, exact=False).indices) > 0.99


def test_the_result_is_independent_of_threads_and_row_order():
    half = generate_points(SAMPLE_COUNT // 2, width=60).round()
    points = np.vstack([half, -half])  # a mean of exactly 0
    order = np.random.default_rng(2).permutation(SAMPLE_COUNT)
    with limit_threads(1):
        expected = find_nearest_neighbours(points, 10, exact=False, rank=np.arange(SAMPLE_COUNT))
    with limit_threads(3):
        shuffled = find_nearest_neighbours(points[order], 10, exact=False, rank=order)
    np.testing.assert_array_equal(order[shuffled.indices], expected.indices[order])
    np.testing.assert_array_equal(shuffled.distances, expected.distances[order])


def test_identical_rows_do_not_overfill_a_cell():
    points, rank = generate_points(), np.random.default_rng(3).permutation(SAMPLE_COUNT)
    points[:4500] = 1
    assert max(map(len, index.build_cells(points, rank).members)) <= index.MAX_CELL_SIZE
    assert (find_nearest_neighbours(points, 10, exact=False).indices[:4500] < 4500).all()


def test_a_row_with_too_few_candidates_is_searched_exhaustively(monkeypatch):
    monkeypatch.setattr(index, "MAX_EXACT_SAMPLES", 1000)
    points = generate_points(1200).astype(float)
    np.testing.assert_array_equal(
        find_nearest_neighbours(points, 700, probe_count=1).indices,
        find_nearest_neighbours(points, 700, exact=True).indices,
    )
