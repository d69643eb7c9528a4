"""The network statistics of the paper's section 4.2."""

from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.scores import encode_labels
from mmcd.network._modularity import compute_modularity
from mmcd.types import Network, compute_hash_order
from mmcd.types.network import build_igraph

MAX_PATH_SOURCES = 4096


def modularity(network: Network, labels: Any) -> float:
    """Return the fraction of edges within communities, minus that expected from the degrees."""
    return compute_modularity(network.adjacency, encode_labels(labels, network.ids))


def triad_participation(network: Network, labels: Any) -> float:
    """Return the mean, over communities, of the fraction of members on an internal triangle."""
    codes = encode_labels(labels, network.ids)
    internal = network.adjacency.tocoo(copy=True)
    internal.data = 1.0 * (codes[internal.row] == codes[internal.col])
    internal.eliminate_zeros()
    transitivity = np.array(build_igraph(internal).transitivity_local_undirected(mode="zero"))
    return float(np.mean(np.bincount(codes, transitivity > 0) / np.bincount(codes)))


def assortativity(network: Network) -> float:
    """Return the correlation of the degrees at the two ends of an edge; NaN if they are equal."""
    degrees = network.degrees
    sources, targets = np.repeat(degrees, degrees), degrees[network.adjacency.indices]
    is_defined = len(sources) and np.ptp(sources)
    return float(np.corrcoef(sources, targets)[0, 1]) if is_defined else np.nan


def mean_path_length(network: Network) -> float:
    """Return the mean shortest path over connected pairs, from at most 4,096 source samples."""
    sources = compute_hash_order(network.ids)[:MAX_PATH_SOURCES]
    neighbours = network.adjacency.indices.astype(np.intp)
    connected = network.degrees > 0
    starts = network.adjacency.indptr[:-1][connected]
    length_sum = pair_count = 0
    # A multi-source breadth-first search, with one bit of a 64-bit word for each source.
    for batch in np.array_split(sources, -(-len(sources) // 64)):
        visited = np.zeros(len(network.ids), np.uint64)
        visited[batch] = np.uint64(1) << np.arange(len(batch), dtype=np.uint64)
        for length in range(1, len(visited)):
            frontier = np.bitwise_or.reduceat(visited[neighbours], starts) & ~visited[connected]
            if not (count := int(np.bitwise_count(frontier).sum())):
                break
            visited[connected] |= frontier
            length_sum += length * count
            pair_count += count
    return length_sum / pair_count if pair_count else np.nan


def statistics(network: Network, labels: Any) -> pd.Series:
    """Compute all six statistics of a network.

    Parameters
    ----------
    network
        The network.
    labels
        The communities for modularity and triad participation. A Series is matched by id.

    Returns
    -------
    Series
        The statistics by name.
    """
    return pd.Series(
        {
            "modularity": modularity(network, labels),
            "triad_participation": triad_participation(network, labels),
            "assortativity": assortativity(network),
            "mean_path_length": mean_path_length(network),
            "mean_degree": network.degrees.mean(),
            "median_degree": np.median(network.degrees),
        }
    )
