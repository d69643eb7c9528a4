"""Partitions with an exact number of communities."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mmcd._core.linalg import compute_leading_eigenpairs, sum_rows
from mmcd.network._modularity import build_membership_matrix


def merge_communities(
    codes: np.ndarray, adjacency: Any, degrees: np.ndarray, count: int
) -> np.ndarray:
    """Merge the pair with the most edge weight per product of volumes, until `count` remain.

    If more than `count` communities have no edge between them, the smallest are pooled.
    """
    merged = codes
    codes = np.arange(len(codes))
    while True:
        membership = build_membership_matrix(merged)
        adjacency = membership @ adjacency @ membership.T
        degrees = membership @ degrees
        codes = merged[codes]
        edges = sparse.triu(adjacency, 1, "coo")
        if len(degrees) <= count or not edges.nnz:
            volume_rank = np.argsort(np.argsort(-degrees, kind="stable"))
            return np.minimum(volume_rank, count - 1)[codes]
        closest = np.argmax(edges.data / (degrees[edges.row] * degrees[edges.col]))
        merged = np.arange(len(degrees))
        merged[edges.col[closest]] = edges.row[closest]
        merged, _ = pd.factorize(merged)


def partition_components(
    partition: Callable[[Any, int | None], np.ndarray], adjacency: Any, count: int | None
) -> np.ndarray:
    """Apply a spectral `partition(adjacency, count)` to the samples that have an edge.

    An isolated sample is a community by itself. The components are the answer if there are at
    least `count`, or, with no `count`, if several have edges.
    """
    component_count, codes = connected_components(adjacency, directed=False)
    connected = np.diff(adjacency.indptr) > 0
    isolated_count = int((~connected).sum())
    if count is None and component_count - isolated_count != 1:
        return codes
    if count is not None and count <= component_count:
        return merge_communities(codes, adjacency, sum_rows(adjacency), count)
    remaining = None if count is None else count - isolated_count
    codes[connected] = component_count + partition(adjacency[connected][:, connected], remaining)
    codes, _ = pd.factorize(codes)
    # If `partition` left a community empty, bisect the largest along its Fiedler vector.
    for new_code in range(codes.max() + 1, count or 0):
        members = np.flatnonzero(codes == np.bincount(codes).argmax())
        internal = adjacency[members][:, members]
        _, vectors = compute_leading_eigenpairs(internal, 2, np.random.default_rng(0), 1e-3)
        codes[members[np.argsort(vectors[:, 1])[: len(members) // 2]]] = new_code
    return codes
