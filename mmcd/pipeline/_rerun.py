"""The same run on some of the samples, blind to the labels that it gave on all of them."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from mmcd.network import knn_network
from mmcd.pipeline._config import Config
from mmcd.pipeline._stages import cluster_at_counts, cluster_network, compute_similarity
from mmcd.types import Embedding, Modalities


def scale_neighbour_count(k: int, subset_size: int, sample_count: int) -> int:
    """Shrink k with the samples, to at least half, so that a small group need not link outside."""
    scaled = round(k * max(subset_size / sample_count, 0.5))
    return min(max(scaled, min(k, 2)), max(subset_size - 1, 1))


def rerun_detection(
    data: Modalities | Embedding, config: Config, ids: pd.Index, counts: Collection[int]
) -> pd.DataFrame:
    """Integrate and cluster the samples `ids` afresh.

    Parameters
    ----------
    data
        What the integrator takes: `Result.integrator_input`. An Embedding is not fitted again.
    counts
        The numbers of communities to ask for.

    Returns
    -------
    DataFrame
        The labels by sample id, in a column for each of `counts` that the clusterer can reach. One
        that takes no number gives its own labels in every column.
    """
    subset = data.take(ids)
    config = replace(config, k=scale_neighbour_count(config.k, len(ids), len(data.ids)))
    similarity = compute_similarity(subset, config)
    network = knn_network(similarity, config.k)
    embedding = subset if isinstance(subset, Embedding) else None
    if config.clustering.accepts("communities"):
        return cluster_at_counts(network, similarity, embedding, config, counts)
    labels = cluster_network(network, similarity, embedding, config)
    return pd.DataFrame(dict.fromkeys(counts, labels)).rename_axis(columns="level")
