"""The first and last step of every clusterer."""

from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, check_count, format_option
from mmcd.types import Network, compute_hash_order, compute_hash_rank


def get_ordered_adjacency(network: Network, communities: int | None = None) -> Any:
    """Check the arguments, and return the adjacency with its samples in hash order."""
    if not isinstance(network, Network):
        raise InputError(
            f"`network` must be a Network, not a {type(network).__name__}. "
            "mmcd.knn_network builds one from a similarity."
        )
    if communities is not None:
        check_count("communities", communities, 1, len(network.ids))
    order = compute_hash_order(network.ids)
    return network.adjacency[order].T.tocsr()[order]  # transposing leaves each row sorted


def build_labels(codes: Any, ids: pd.Index, communities: int | None = None) -> pd.Series:
    """Convert codes in hash order to labels by id, numbered by descending community size."""
    codes, _ = pd.factorize(np.asarray(codes))
    sizes = np.bincount(codes)
    if communities not in (None, len(sizes)):
        option = format_option("communities", communities)
        raise InputError(f"{option} was requested, but the clusterer returned {len(sizes)}.")
    size_rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return pd.Series(size_rank[codes][compute_hash_rank(ids)], index=ids, name="community")
