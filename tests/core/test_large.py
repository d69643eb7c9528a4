"""The code paths for many samples, enabled at small sizes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from core.cases import blobs, links_of, with_absences
from scipy import sparse

import mmcd
from mmcd._core.products import to_csr_arrays
from mmcd._core.resources import limit_threads
from mmcd.integrate._snf_low_rank import add_sparse_products, estimate_row_sums
from mmcd.similarity import compute_distance_moments, create_kernel_tiles, index, neighbours, tiles
from mmcd.similarity.kernel import index_space
from mmcd.types import Space


def build_network(data, method, **options):
    return mmcd.knn_network(mmcd.integrate.METHODS[method](data, **options), options.get("k"))


@pytest.mark.parametrize("method", mmcd.integrate.METHODS)
def test_each_method_gives_the_same_network_tile_by_tile(method, monkeypatch):
    tables = with_absences(blobs(n=200, gap=3)[0])
    expected = links_of(build_network(tables, method))
    monkeypatch.setattr(neighbours, "MAX_UNCOMPILED_SAMPLES", 0)
    monkeypatch.setattr(tiles, "TILE_SIZE", 70)
    assert links_of(build_network(tables, method)) == expected


@pytest.mark.parametrize("method", mmcd.integrate.METHODS)
def test_no_method_holds_an_n_by_n_array(method, monkeypatch):
    monkeypatch.setattr("mmcd.integrate._snf.MAX_EXACT_SAMPLES", 1000)
    build_network(blobs(n=1001, modalities=2, features=4)[0], method)  # loads the compiled kernels
    n = 4000
    data = mmcd.Modalities(blobs(n=n, modalities=2, features=4)[0])
    tracemalloc.start()
    try:
        with limit_threads(1):
            build_network(data, method, k=5)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * n * n


def test_a_reduced_modality_is_reported_and_can_be_kept_whole(monkeypatch):
    monkeypatch.setattr("mmcd.prepare._preprocessor.MAX_PAIRWISE_SAMPLES", 100)
    tables, truth = blobs(n=150, gap=12, modalities=1, features=350)
    data = mmcd.Modalities(tables)
    result = mmcd.detect(data, method="mean", clustering="leiden")
    assert "components=0" in " ".join(result.approximations)
    assert mmcd.ami(result.labels, truth) > 0.95
    assert not mmcd.integrate.mean(data.configure("m0", components=0)).approximations


def test_too_many_samples_are_refused_with_a_remedy():
    with pytest.raises(mmcd.TooLargeError, match=r"2,000,000.*predict"):
        mmcd.detect(mmcd.Modalities({"rna": np.arange(2_000_001) / 2}))


@pytest.fixture
def small_cells(monkeypatch):
    """Cells so small that a search among 1,200 samples reads under half of the pairs."""
    monkeypatch.setattr(index, "MAX_EXACT_SAMPLES", 600)
    monkeypatch.setattr(index, "CELL_SIZE", 30)
    monkeypatch.setattr(neighbours, "MAX_UNCOMPILED_SAMPLES", 600)
    monkeypatch.setattr("mmcd.integrate._snf.MAX_EXACT_SAMPLES", 1000)


@pytest.mark.parametrize("transform", [dict, with_absences])
@pytest.mark.parametrize("method", ["consensus", "mean", "nemo", "snf", "concatenate"])
def test_an_indexed_search_is_reported_and_finds_the_same_groups(method, transform, small_cells):
    tables, truth = blobs(n=1200, gap=6)
    data = mmcd.Modalities(transform(tables))
    indexed = mmcd.detect(data, method=method, clustering="leiden")
    exact = mmcd.detect(data, method=method, clustering="leiden", exact=True)
    assert index.APPROXIMATE_SEARCH_NOTE in indexed.approximations
    assert not exact.approximations
    assert mmcd.ami(indexed.labels, truth) > mmcd.ami(exact.labels, truth) - 0.01
    shared_count = indexed.network.adjacency.multiply(exact.network.adjacency).nnz
    assert shared_count > (0.5 if method == "snf" else 0.9) * exact.network.adjacency.nnz


def test_a_loaded_result_is_still_exact(small_cells, tmp_path):
    result = mmcd.detect(blobs(n=700)[0], method="mean", clustering="leiden", exact=True)
    result.save(tmp_path / "exact.mmcd")
    assert mmcd.load(tmp_path / "exact.mmcd").similarity.cells is None


def generate_space(width, outlier_factor=1):
    points = np.random.default_rng(0).normal(size=(3000, width))
    points[7] *= outlier_factor
    return Space(pd.RangeIndex(3000), points)


@pytest.mark.parametrize("outlier_factor", [1, 300])
def test_estimated_moments_are_close_even_with_an_outlier(outlier_factor):
    space = generate_space(10, outlier_factor)
    expected = compute_distance_moments(space)
    assert compute_distance_moments(space, approximate=True) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("width", [2, 30])
def test_estimated_kernel_row_sums_are_close(width, small_cells):
    space = generate_space(width)
    kernel = mmcd.Similarity(
        create_kernel_tiles(space, 10), space.ids, cells=index_space(space, None)
    )
    errors = estimate_row_sums(kernel) / kernel.to_numpy().sum(axis=1) - 1
    assert 0 < np.quantile(abs(errors), 0.95) < 0.05


@pytest.mark.parametrize("options", [{"exact": True}, {"method": "extreme_mean"}])
def test_comparing_every_pair_of_too_many_samples_is_refused(options, monkeypatch):
    monkeypatch.setattr(tiles, "MAX_EXHAUSTIVE_SAMPLES", 50)
    with pytest.raises(mmcd.TooLargeError, match="every pair takes up to 50 samples"):
        mmcd.detect(blobs(n=60)[0], **{"method": "mean"} | options)


def test_exact_is_true_false_or_none():
    with pytest.raises(mmcd.InputError, match="exact='yes'"):
        mmcd.detect(blobs()[0], exact="yes")


def test_the_hash_join_equals_the_sparse_product():
    matrix = sparse.random_array((60, 900), density=0.05, format="csr", rng=0)
    rows, columns, tile = np.arange(50, 9, -2), np.arange(3, 40), np.ones((21, 37), np.float32)
    add_sparse_products(tile, to_csr_arrays(matrix), rows, columns)
    assert tile - 1 == pytest.approx((matrix[rows] @ matrix[columns].T).toarray(), abs=1e-5)
