"""Spectral clustering as in the spectralcluster package, on a sparse eigensolver."""

from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.linalg import compute_leading_eigenpairs, sum_rows
from mmcd._core.resources import limit_threads
from mmcd.cluster._count import partition_components
from mmcd.cluster._labels import build_labels, get_ordered_adjacency
from mmcd.types import Network, Seed, create_generator

MAX_COMMUNITIES = 50


def _decompose_laplacian(adjacency: Any, count: int, rng: Seed) -> tuple[np.ndarray, np.ndarray]:
    """Return the random-walk Laplacian's smallest eigenpairs. No sample may be isolated."""
    values, vectors = compute_leading_eigenpairs(adjacency, count, create_generator(rng), 1e-4)
    vectors = vectors / np.sqrt(sum_rows(adjacency))[:, None]
    return np.maximum(1 - values, 0), vectors / np.linalg.norm(vectors, axis=0)


def spectral(network: Network, *, communities: int | None = None, rng: Seed = 0) -> pd.Series:
    """Run cosine k-means on the eigenvectors of the random-walk Laplacian.

    Parameters
    ----------
    communities
        The exact number. By default, that from 2 to 50 with the largest ratio of successive
        eigenvalues, which for a disconnected network is its number of components.

    Returns
    -------
    Series
        The community of each sample id.

    References
    ----------
    von Luxburg (2007). A tutorial on spectral clustering. Statistics and Computing 17, 395-416.
    """
    from spectralcluster.custom_distance_kmeans import run_kmeans
    from spectralcluster.utils import compute_number_of_clusters

    def partition_adjacency(adjacency: Any, count: int | None) -> np.ndarray:
        if adjacency.shape[0] < 3:
            return np.zeros(adjacency.shape[0], int)
        values, vectors = _decompose_laplacian(adjacency, count or MAX_COMMUNITIES + 1, rng)
        count = count or compute_number_of_clusters(values, MAX_COMMUNITIES, descend=False)[0]
        with limit_threads(1):  # on so few columns, threads make k-means slower
            return run_kmeans(vectors[:, :count], count, "cosine", 300)

    adjacency = get_ordered_adjacency(network, communities)
    codes = partition_components(partition_adjacency, adjacency, communities)
    return build_labels(codes, network.ids)


def eigengaps(network: Network, *, rng: Seed = 0) -> pd.Series:
    """Return the ratio of successive eigenvalues that `spectral` scores each count by."""
    adjacency = get_ordered_adjacency(network)
    connected = np.diff(adjacency.indptr) > 0
    values, _ = _decompose_laplacian(adjacency[connected][:, connected], MAX_COMMUNITIES + 1, rng)
    values = np.maximum(values, 1e-6)  # the solver's precision
    counts = pd.RangeIndex(2, len(values), name="communities")
    return pd.Series(values[2:] / values[1:-1], index=counts, name="eigengap")
