"""The KNN rules, and the network statistics against igraph."""

import igraph
import numpy as np
import pandas as pd
import pytest
from core.cases import block_network, cliques, links_of, network_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import mmcd
from mmcd.network import statistics
from mmcd.similarity import find_most_similar


@st.composite
def draw_tied_similarity(draw):
    """A few distinct values, so that ties abound, and NaN for no evidence."""
    n = draw(st.integers(2, 70))
    values = st.sampled_from([-2.0, -1.0, 0.0, 1.0, 2.0, np.nan])
    upper = np.triu(draw(arrays(float, (n, n), elements=values, fill=values)))
    return upper + upper.T, draw(st.integers(1, n - 1))


@given(draw_tied_similarity())
def test_neighbours_are_the_k_largest_known_values_with_others(case):
    matrix, k = case
    neighbours = find_most_similar(mmcd.Similarity(matrix), k)
    for i, chosen in enumerate(neighbours.indices):
        others = np.delete(matrix[i], i)
        chosen = chosen[chosen >= 0]
        assert i not in chosen
        assert len(set(chosen)) == len(chosen)
        assert matrix[i, chosen].tolist() == sorted(others[~np.isnan(others)], reverse=True)[:k]


@given(draw_tied_similarity(), st.integers(0, 100))
def test_ties_fall_the_same_way_in_any_row_order(case, seed):
    matrix, k = case
    order = np.random.default_rng(seed).permutation(len(matrix))
    shuffled = mmcd.Similarity(matrix[np.ix_(order, order)], order)
    assert links_of(mmcd.knn_network(shuffled, k)) == links_of(mmcd.knn_network(matrix, k))


@given(draw_tied_similarity())
def test_an_entry_that_is_not_stored_is_no_evidence(case):
    matrix, k = case
    stored = sparse.csr_array(np.nan_to_num(matrix + 3))
    assert links_of(mmcd.knn_network(stored, k)) == links_of(mmcd.knn_network(matrix, k))


def test_the_network_is_the_unweighted_union_of_both_directions():
    line = np.array([0, 1, 3, 7])
    network = mmcd.knn_network(mmcd.Similarity(-abs(line[:, None] - line)), k=1)
    assert network.adjacency.format == "csr"
    expected = [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]
    np.testing.assert_array_equal(network.adjacency.toarray(), expected)


def test_an_entry_that_is_stored_twice_is_one_neighbour():
    twice = sparse.csr_array(([1.0, 1, 2], [1, 1, 0], [0, 2, 3, 3]), shape=(3, 3))
    assert mmcd.knn_network(twice, 2).adjacency.data.tolist() == [1, 1]


def test_search_across_tiles_is_exact():
    matrix = np.random.default_rng(0).normal(size=(1100, 1100))
    np.fill_diagonal(matrix, -np.inf)
    neighbours = find_most_similar(mmcd.Similarity(matrix), 7)
    np.testing.assert_array_equal(neighbours.indices, np.argsort(-matrix)[:, :7])


def compute_triad_participation(graph, labels):
    shares = []
    for label in np.unique(labels):
        community = graph.subgraph(np.flatnonzero(labels == label).tolist())
        on_triangles = {sample for triangle in community.cliques(3, 3) for sample in triangle}
        shares.append(len(on_triangles) / community.vcount())
    return np.mean(shares)


@given(st.integers(20, 140), st.floats(0.1, 0.4), st.sampled_from([0, 0.02]), st.integers(0, 99))
def test_the_statistics_are_igraphs(n, inside, between, seed):
    network, labels = block_network(n, 3, inside, between, seed)
    graph = igraph.Graph.Adjacency(network.adjacency.toarray(), mode="undirected")
    expected = {
        "modularity": graph.modularity(labels.tolist()),
        "triad_participation": compute_triad_participation(graph, labels),
        "assortativity": graph.assortativity_degree(),
        "mean_path_length": graph.average_path_length(),
        "mean_degree": np.mean(graph.degree()),
        "median_degree": np.median(graph.degree()),
    }
    assert statistics(network, labels).to_dict() == pytest.approx(expected, nan_ok=True)


def test_the_statistics_of_two_triangles_and_a_bridge():
    network = network_of(6, [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)])
    actual = statistics(network, list("aaabbb"))
    np.testing.assert_allclose(actual, [5 / 14, 1, -1 / 6, 27 / 15, 7 / 3, 2])


def test_labels_are_matched_by_id():
    network, truth = block_network()
    backwards = pd.Series(truth, network.ids).iloc[::-1].sample(frac=1, random_state=0)
    pd.testing.assert_series_equal(statistics(network, backwards), statistics(network, truth))


def test_statistics_that_have_no_value_are_nan():
    assert np.isnan(mmcd.network.assortativity(cliques(5)[0]))
    assert np.isnan(mmcd.network.mean_path_length(network_of(3, [])))


def test_graphml_keeps_ids_links_weights_and_communities(tmp_path):
    ids = ["a & <b>", 'é "quoted"', "007"]
    network = mmcd.Network([[0, 2, 0], [2, 0, 0.5], [0, 0.5, 0]], ids)
    network.write_graphml(tmp_path / "net.graphml", pd.Series([1, 0, 0], ids[::-1]))
    graph = igraph.Graph.Read_GraphML(str(tmp_path / "net.graphml"))
    assert graph.vs["name"] == ids
    assert graph.vs["community"] == [0, 0, 1]
    assert dict(zip(graph.get_edgelist(), graph.es["weight"], strict=True)) == {
        (0, 1): 2,
        (1, 2): 0.5,
    }
