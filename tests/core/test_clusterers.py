"""Each clusterer against an independent answer."""

import sys

import numpy as np
import pytest
from core import dense
from core.cases import block_network, cliques
from scipy import sparse
from spectralcluster import LaplacianType, SpectralClusterer

import mmcd
from mmcd import cluster
from mmcd._core.linalg import compute_leading_eigenpairs, normalise_by_degree
from mmcd.cluster._resolutions import EventCurve
from mmcd.types import compute_hash_order


def build_network(problem, method, n=400):
    data = mmcd.generate(problem, n=n, clusters=6).data
    return mmcd.knn_network(mmcd.integrate.METHODS[method](data, k=15), 15)


def add_weights(network):
    weights = np.random.default_rng(0).uniform(0.2, 3, network.adjacency.shape)
    return mmcd.Network(network.adjacency.multiply(weights + weights.T), network.ids)


@pytest.mark.parametrize(
    ("problem", "method", "n"),
    [("Noisy", "nemo", 300), ("Split", "snf", 300), ("Merged", "mean", 300), ("Easy", "nemo", 120)],
)
def test_spectral_is_spectralclusters_dense_path(problem, method, n):
    network = build_network(problem, method, n)
    assert network.components().nunique() == 1
    # Its k-means starts from rows chosen by position, so it must see them in our order.
    order = compute_hash_order(network.ids)
    expected = SpectralClusterer(
        min_clusters=2,
        max_clusters=50,
        laplacian_type=LaplacianType.RandomWalk,
        custom_dist="cosine",
        affinity_function=lambda adjacency: adjacency,
    ).predict(network.adjacency[order][:, order].toarray())
    actual = cluster.spectral(network)
    assert actual.nunique() == len(set(expected)) == cluster.eigengaps(network).idxmax()
    assert mmcd.ami(actual.iloc[order], expected) > 0.99


@pytest.mark.parametrize(
    "network",
    [block_network(n=400, blocks=5)[0], block_network(n=400, blocks=8, between=0)[0]],
    ids=["connected", "disconnected"],
)
def test_the_sparse_eigensolver_finds_the_dense_eigenvalues(network):
    operator = normalise_by_degree(network.adjacency).toarray()
    values, vectors = compute_leading_eigenpairs(network.adjacency, 20, np.random.default_rng(0))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(operator)[::-1][:20], atol=1e-8)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-4)
    np.testing.assert_allclose(operator @ vectors[:, :5], vectors[:, :5] * values[:5], atol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rank", "coupling"), [(3, 0), (30, 0), (30, 1e-12), (30, 1e-7)])
def test_the_eigensolver_finds_repeated_eigenvalues(convert, rank, coupling):
    rng = np.random.default_rng(0)
    factors = rng.uniform(size=(40, rank)) ** 8
    weights = np.kron(np.eye(9), factors @ factors.T) + coupling
    expected = np.linalg.eigvalsh(normalise_by_degree(weights).toarray())[::-1]
    for count in 9, 12:
        values, _ = compute_leading_eigenpairs(convert(weights), count, rng, 1e-4)
        np.testing.assert_allclose(values, expected[:count], atol=1e-4)


@pytest.mark.parametrize(
    "transform", [lambda network: network, add_weights], ids=["plain", "weights"]
)
def test_beta_is_the_brute_force_beta(transform):
    adjacency = transform(block_network(n=80)[0]).adjacency
    gammas = np.geomspace(0.01, 500, 60)
    expected = [dense.compute_beta(adjacency.toarray(), gamma) for gamma in gammas]
    np.testing.assert_allclose(EventCurve(adjacency).compute_beta(gammas), expected, atol=1e-9)


def test_the_resolutions_are_evenly_spaced_in_beta_from_one_community_to_singletons():
    network = block_network(n=90, between=0.04)[0]
    resolutions = cluster.leiden_candidates(network)["resolution"].to_numpy()
    betas = [dense.compute_beta(network.adjacency.toarray(), gamma) for gamma in resolutions]
    np.testing.assert_allclose(betas, np.linspace(betas[0], 1, 15), atol=1e-6)

    def count_communities(resolution):
        return cluster.leiden(network, resolution=resolution).nunique()

    assert count_communities(0.9 * resolutions[0]) == 1 < count_communities(1.5 * resolutions[0])
    assert (
        count_communities(0.9 * resolutions[-1]) < 90 == count_communities(1.001 * resolutions[-1])
    )


@pytest.mark.parametrize(("problem", "method"), [("Easy", "snf"), ("Mixed Noisy", "mean")])
def test_leiden_is_as_modular_as_the_best_of_the_fifteen_resolutions(problem, method):
    network = build_network(problem, method)
    best = cluster.leiden_candidates(network)["modularity"].max()
    assert mmcd.network.modularity(network, cluster.leiden(network)) > best - 0.005


def test_leiden_follows_the_weights():
    truth = np.arange(30) // 10
    network = mmcd.Network(np.where(truth[:, None] == truth, 1, 0.01))
    assert mmcd.ami(cluster.leiden(network), truth) == pytest.approx(1)


@pytest.mark.parametrize("degree_corrected", [True, False])
def test_the_sbm_is_as_short_as_graph_tools_own_fit(degree_corrected):
    import graph_tool.all as gt

    network = build_network("Easy", "nemo", n=300)
    graph = gt.Graph(network.to_igraph().get_edgelist(), directed=False)
    gt.seed_rng(1)
    with gt.openmp_context(nthreads=1):
        expected = gt.minimize_blockmodel_dl(graph, state_args={"deg_corr": degree_corrected})

    def get_length(labels):
        return cluster.description_length(network, labels, degree_corrected=degree_corrected)

    assert get_length(expected.get_blocks().a) == pytest.approx(expected.entropy())
    actual = cluster.sbm(network, degree_corrected=degree_corrected)
    assert get_length(actual) < 1.005 * expected.entropy()


def test_the_sbm_finds_no_blocks_in_a_random_network():
    assert cluster.sbm(block_network(n=200, inside=0.06, between=0.06)[0]).nunique() == 1


def test_without_graph_tool_only_the_sbm_fails(monkeypatch):
    for module in "graph_tool", "graph_tool.all":
        monkeypatch.setitem(sys.modules, module, None)
    network, _ = cliques(6, 6)
    assert cluster.leiden(network).nunique() == cluster.spectral(network).nunique() == 2
    with pytest.raises(mmcd.MissingDependencyError, match="conda install -c conda-forge graph-t"):
        cluster.sbm(network)
