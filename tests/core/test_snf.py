"""The kernel and SNF against snfpy, and against the equations where snfpy has no answer."""

import numpy as np
import pytest
from core import dense
from core.cases import assert_close_off_diagonal, blobs, links_of, with_absences

import mmcd
from mmcd.book import load_snfpy
from mmcd.integrate import snf

snfpy = load_snfpy()


@pytest.fixture(params=["numpy", "compiled"])
def each_backend(request, monkeypatch):
    limit = 0 if request.param == "compiled" else 1000
    monkeypatch.setattr("mmcd.integrate._snf.MAX_UNCOMPILED_SAMPLES", limit)


def compute_snfpy_kernels(data, k, mu=0.5):
    return snfpy.make_affinity(dense.arrays_of(data), metric="euclidean", K=k, mu=mu)


@pytest.mark.parametrize("problem", ["Easy", "Noisy", "Cat"])
@pytest.mark.parametrize(("k", "mu"), [(25, 0.5), (3, 0.3)])
def test_the_kernel_is_snfpys(problem, k, mu):
    data = mmcd.generate(problem, n=150, modalities=1).data
    actual = mmcd.similarity.affinity(data["X1"], k=k, mu=mu)
    assert_close_off_diagonal(actual.to_numpy(), compute_snfpy_kernels(data, k, mu)[0])


# The sizes fall on and beside the edges of the 32-column panels.
@pytest.mark.parametrize(
    ("problem", "n", "modalities", "features", "k", "steps"),
    [
        ("Easy", 200, 3, 50, 25, 20),
        ("Mixed Noisy", 129, 3, 50, 10, 20),
        ("Cat", 96, 2, 50, 10, 20),
        ("1Rand", 31, 5, 4, 5, 1),
        ("Split", 70, 3, 400, 8, 20),
        ("Merged", 417, 2, 20, 25, 3),
    ],
)
def test_fusion_is_snfpys(problem, n, modalities, features, k, steps, each_backend):
    data = mmcd.generate(problem, n=n, modalities=modalities, features=features).data
    expected = snfpy.snf(compute_snfpy_kernels(data, k), K=k, t=steps)
    actual = snf(data, k=k, steps=steps, dialect="snfpy").to_numpy()
    assert_close_off_diagonal(actual, expected)
    np.testing.assert_allclose(actual.diagonal(), expected.diagonal(), rtol=1e-5)


def test_squared_distances_give_snfpys_defaults():
    data = mmcd.generate("Easy", n=100).data
    expected = snfpy.snf(snfpy.make_affinity(dense.arrays_of(data)))
    assert_close_off_diagonal(snf(data, k=20, squared=True).to_numpy(), expected)


@pytest.mark.parametrize("dialect", ["snfpy", "snftool"])
@pytest.mark.parametrize(("problem", "n", "k"), [("Easy", 150, 20), ("Mixed Noisy", 65, 7)])
def test_each_dialect_follows_its_equations(dialect, problem, n, k, each_backend):
    data = mmcd.generate(problem, n=n).data
    expected = dense.snf(dense.arrays_of(data), k, dialect)
    assert_close_off_diagonal(snf(data, k=k, dialect=dialect).to_numpy(), expected)


@pytest.mark.parametrize("dialect", ["snfpy", "snftool"])
def test_the_papers_rule_puts_an_absent_sample_at_the_largest_distance(dialect, each_backend):
    # One absent sample a modality: two would tie as neighbours.
    tables, _ = blobs(n=40)
    data = mmcd.Modalities({name: t.drop(t.index[v]) for v, (name, t) in enumerate(tables.items())})
    expected = dense.snf(dense.arrays_of(data), 6, dialect)
    actual = snf(data, k=6, dialect=dialect, absent="largest").to_numpy()
    assert_close_off_diagonal(actual, expected)


def test_both_backends_pool_tied_absent_samples_alike(monkeypatch):
    tables = with_absences(blobs(n=120)[0])
    expected = snf(tables, k=40, absent="largest").to_numpy()
    monkeypatch.setattr("mmcd.integrate._snf.MAX_UNCOMPILED_SAMPLES", 0)
    assert_close_off_diagonal(snf(tables, k=40, absent="largest").to_numpy(), expected)


def test_the_dialects_choose_different_neighbours():
    data = mmcd.generate("Mixed Normal", n=200).data
    first, second = (
        links_of(mmcd.knn_network(snf(data, k=10, dialect=dialect), 10))
        for dialect in ("snfpy", "snftool")
    )
    assert 0.5 < len(first & second) / len(first) < 0.99


def test_the_rule_for_absent_samples_does_nothing_to_complete_data():
    tables, _ = blobs()
    results = [snf(tables, absent=rule).to_numpy() for rule in ("borrow", "skip", "largest")]
    assert all(np.array_equal(result, results[0]) for result in results)


def test_the_harmful_rule_is_not_the_default():
    planted = mmcd.generate("Easy", n=300, clusters=4, partial=0.8)

    def compute_ami(**options):
        network = mmcd.knn_network(snf(planted.data, **options))
        return mmcd.ami(mmcd.cluster.leiden(network), planted.truth)

    assert compute_ami() > compute_ami(absent="largest") + 0.1


@pytest.mark.parametrize("dialect", ["snfpy", "snftool"])
@pytest.mark.parametrize("transform", [dict, with_absences])
def test_the_approximate_path_says_so_and_keeps_most_links(dialect, transform):
    tables = transform(blobs(n=300, clusters=5, gap=4)[0])
    exact, approximate = (snf(tables, k=15, dialect=dialect, exact=flag) for flag in (True, False))
    assert not exact.approximations
    assert "exact=True" in " ".join(approximate.approximations)
    expected, actual = (
        links_of(mmcd.knn_network(similarity, 15)) for similarity in (exact, approximate)
    )
    assert len(expected & actual) / len(expected) > 0.9
