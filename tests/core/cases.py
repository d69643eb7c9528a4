"""Small inputs whose right answers are known."""

import numpy as np
import pandas as pd

import mmcd


def blobs(n=90, clusters=3, gap=6.0, modalities=3, features=8, seed=0):
    """Tables of well-parted clusters, sorted by cluster as users' tables are, and the truth."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"s{i:03}" for i in range(n)])
    truth = np.arange(n) * clusters // n
    tables = {}
    for v in range(modalities):
        axes = np.linalg.qr(rng.normal(size=(features, clusters)))[0].T
        tables[f"m{v}"] = pd.DataFrame(gap * axes[truth] + rng.normal(size=(n, features)), ids)
    return tables, pd.Series(truth, ids)


def with_absences(tables):
    """Every second sample loses one modality, in turn."""
    period = 2 * len(tables)
    return {
        name: table[np.arange(len(table)) % period != 2 * v + 1]
        for v, (name, table) in enumerate(tables.items())
    }


def network_of(n, links):
    adjacency = np.zeros((n, n))
    for i, j in links:
        adjacency[i, j] = adjacency[j, i] = 1
    return mmcd.Network(adjacency)


def cliques(*sizes):
    """Cliques with no link between them, and each sample's clique."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return mmcd.Network(truth[:, None] == truth), truth


def block_network(n=150, blocks=3, inside=0.3, between=0.02, seed=0):
    truth = np.arange(n) * blocks // n
    chances = np.where(truth[:, None] == truth, inside, between)
    upper = np.triu(np.random.default_rng(seed).uniform(size=(n, n)) < chances, 1)
    return mmcd.Network(upper | upper.T, [f"s{i:03}" for i in range(n)]), truth


def links_of(network):
    rows, columns = network.adjacency.nonzero()
    return {frozenset(pair) for pair in zip(network.ids[rows], network.ids[columns], strict=True)}


def off_diagonal(matrix):
    return np.asarray(matrix)[~np.eye(len(matrix), dtype=bool)]


def assert_close_off_diagonal(ours, theirs, tolerance=1e-5):
    """Within `tolerance` of the largest entry off the diagonal."""
    ours, theirs = off_diagonal(ours), off_diagonal(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max())
