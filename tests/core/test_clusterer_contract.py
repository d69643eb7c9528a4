"""What every entry of mmcd.cluster.METHODS promises. A new one is tested by being there."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from core.cases import block_network, cliques, network_of

import mmcd
from mmcd._core.resources import limit_threads


@pytest.fixture(params=mmcd.cluster.METHODS)
def cluster(request):
    return mmcd.cluster.METHODS[request.param]


@pytest.fixture(scope="module")
def noisy_network():
    """Hard enough for the random numbers to matter."""
    return block_network(n=300, blocks=6, inside=0.2, between=0.04)[0]


def test_labels_are_a_series_by_id_numbered_by_falling_size(cluster, noisy_network):
    labels = cluster(noisy_network)
    assert labels.index.equals(noisy_network.ids)
    sizes = np.bincount(labels)
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("seed", [0, 7])
def test_the_same_seed_repeats_whatever_the_threads(cluster, noisy_network, seed):
    first = cluster(noisy_network, rng=seed)
    with limit_threads(1):
        pd.testing.assert_series_equal(cluster(noisy_network, rng=seed), first)


def test_the_default_seed_is_fixed_and_global_generators_are_left_alone(cluster, noisy_network):
    first = cluster(noisy_network)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    pd.testing.assert_series_equal(cluster(noisy_network), first)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_row_order_does_not_matter(cluster, noisy_network):
    order = np.random.default_rng(0).permutation(len(noisy_network.ids))
    shuffled = mmcd.Network(noisy_network.adjacency[order][:, order], noisy_network.ids[order])
    assert cluster(shuffled).to_dict() == cluster(noisy_network).to_dict()


def test_the_input_is_untouched(cluster, noisy_network):
    before = noisy_network.adjacency.toarray()
    cluster(noisy_network)
    np.testing.assert_array_equal(noisy_network.adjacency.toarray(), before)


@pytest.mark.parametrize(("n", "blocks"), [(60, 2), (150, 3), (400, 8)])
def test_easy_blocks_are_recovered(cluster, n, blocks):
    network, truth = block_network(n, blocks, inside=0.5, between=0.01)
    assert mmcd.ami(cluster(network), truth) > 0.97


def test_unrelated_labels_score_near_zero(cluster):
    network, truth = block_network(n=300, inside=0.05, between=0.05)
    assert abs(mmcd.ami(cluster(network), truth)) < 0.05


@pytest.mark.parametrize("sizes", [(20, 20), (30, 20, 12), (12,) * 25])
def test_a_disconnected_network_works(cluster, sizes):
    network, truth = cliques(*sizes)
    assert mmcd.ami(cluster(network), truth) == pytest.approx(1)


def test_a_sample_with_no_link_gets_a_label_and_harms_no_other(cluster):
    network, truth = block_network(inside=0.5)
    adjacency = network.adjacency.toarray()
    adjacency[0] = adjacency[:, 0] = 0
    labels = cluster(mmcd.Network(adjacency))
    assert len(labels) == len(truth)
    assert mmcd.ami(labels.iloc[1:], truth[1:]) > 0.97


@pytest.mark.parametrize(
    ("n", "links"),
    [
        pytest.param(1, [], id="one sample"),
        pytest.param(4, [], id="no links"),
        pytest.param(2, [(0, 1)], id="one link"),
        pytest.param(3, [(0, 1), (1, 2), (0, 2)], id="triangle"),
        pytest.param(8, [(0, i) for i in range(1, 8)], id="star"),
        pytest.param(9, [(i, (i + 1) % 9) for i in range(9)], id="ring"),
        pytest.param(6, [(i, j) for i in range(6) for j in range(i)], id="clique"),
        pytest.param(6, [(i, j) for i in range(3) for j in range(3, 6)], id="bipartite"),
    ],
)
def test_awkward_toy_networks_get_a_label_for_each_sample(cluster, n, links):
    labels = cluster(network_of(n, links))
    assert len(labels) == n
    assert set(labels) == set(range(labels.nunique()))


@pytest.mark.parametrize("communities", [1, 2, 3, 7])
def test_an_exact_number_can_be_asked_for(cluster, communities):
    network, truth = block_network()
    labels = cluster(network, communities=communities)
    assert labels.nunique() == communities
    assert communities != 3 or mmcd.ami(labels, truth) > 0.95


@pytest.mark.parametrize(
    "network",
    [
        pytest.param(block_network(n=60)[0], id="connected"),
        pytest.param(cliques(9, 8, 5, 4, 1, 1)[0], id="disconnected"),
        pytest.param(cliques(12)[0], id="clique"),
        pytest.param(network_of(11, [(0, i) for i in range(1, 11)]), id="star"),
        pytest.param(network_of(10, [(0, 1)]), id="one edge"),
        pytest.param(network_of(10, []), id="no edges"),
    ],
)
def test_every_count_up_to_ten_is_reached(cluster, network):
    counts = [cluster(network, communities=count).nunique() for count in range(1, 11)]
    assert counts == list(range(1, 11))


@pytest.mark.parametrize("communities", [0, 151, 2.5])
def test_an_impossible_number_is_named(cluster, communities):
    with pytest.raises(mmcd.InputError, match=f"communities={communities}"):
        cluster(block_network()[0], communities=communities)


def test_a_similarity_in_place_of_a_network_is_named(cluster):
    with pytest.raises(mmcd.InputError, match="knn_network"):
        cluster(mmcd.Similarity(np.eye(3)))


def test_calls_in_threads_at_once_give_what_they_give_in_turn(cluster, noisy_network):
    """A Dask worker runs several cells in one process."""
    with ThreadPoolExecutor(4) as pool:
        at_once = list(pool.map(lambda seed: cluster(noisy_network, rng=seed).tolist(), range(4)))
    assert at_once == [cluster(noisy_network, rng=seed).tolist() for seed in range(4)]
