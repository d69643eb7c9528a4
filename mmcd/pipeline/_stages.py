"""The stages of a run, each as the Config sets it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mmcd import cluster
from mmcd._core.errors import InputError, format_option
from mmcd._core.scores import encode_labels
from mmcd.cluster._labels import build_labels
from mmcd.pipeline._config import Config
from mmcd.prepare import Preprocessor, fit_preprocessors
from mmcd.types import Embedding, Modalities, Network, Similarity, compute_hash_order


def fit_embedding(data: Modalities, config: Config) -> tuple[dict[str, Preprocessor], Embedding]:
    """Return the fitted preprocessors, and the Embedding with any learned weights."""
    preprocessors, embedding = fit_preprocessors(data, config.recipe)
    if learn_weights := getattr(config.method.function, "learn_weights", None):
        embedding = learn_weights(embedding, **config.method.options)
    return preprocessors, embedding


def needs_embedding(config: Config) -> bool:
    """Return whether the integrator takes an Embedding. Any other is given the Modalities."""
    return hasattr(config.method.function, "recipe")


def compute_similarity(data: Modalities | Embedding, config: Config) -> Similarity:
    """Return what the integrator makes of `data`, as a checked Similarity."""
    similarity = config.method.call(
        data, k=config.k, communities=config.communities, exact=config.exact, rng=config.rng
    )
    if not isinstance(similarity, Similarity):
        ids = similarity.index if isinstance(similarity, pd.DataFrame) else data.ids
        similarity = Similarity(similarity, ids)
    if len(similarity.ids) != len(data.ids) or (data.ids.get_indexer(similarity.ids) < 0).any():
        raise InputError(
            f"The {config.method.name} must return a similarity over the data's own sample ids."
        )
    return similarity


def select_reassignment_embedding(embedding: Embedding | None, config: Config) -> Embedding | None:
    """Only the default method reassigns samples: the published ones end with their network."""
    return embedding if config.recipe == "default" else None


def cluster_network(
    network: Network, similarity: Similarity, embedding: Embedding | None, config: Config
) -> pd.Series:
    """Return the clusterer's labels by sample id, numbered by falling size."""
    stage = config.clustering
    if config.communities is not None:
        if stage.function and not stage.accepts("communities"):
            option = format_option("communities", config.communities)
            raise InputError(
                f"{option} needs a clusterer with that parameter; {stage.name} has none."
            )
        stage = replace(stage, options={**stage.options, "communities": config.communities})
    embedding = select_reassignment_embedding(embedding, config)
    labels = stage.call(network, rng=config.rng, similarity=similarity, embedding=embedding)
    if stage.function is cluster.stable:
        return labels
    codes = encode_labels(labels, network.ids)[compute_hash_order(network.ids)]
    # R's rotation can leave a cluster empty, and a preset gives R's labels.
    return build_labels(codes, network.ids, None if config.preset else config.communities)


def cluster_at_counts(
    network: Network,
    similarity: Similarity,
    embedding: Embedding | None,
    config: Config,
    counts: Collection[int],
) -> pd.DataFrame:
    """Return the clusterer's own labels, in a column for each of `counts` that it can reach."""
    counts = [count for count in counts if count <= len(network.ids)]
    columns = {}
    if config.clustering.function is cluster.stable:
        search = cluster.LevelSearch(network, select_reassignment_embedding(embedding, config))
        for count, (codes, _) in search.find_levels(counts).items():
            columns[count] = search.to_labels(codes)
    elif config.clustering.accepts("communities"):
        options = {k: v for k, v in config.clustering.options.items() if k != "resolution"}
        config = replace(config, clustering=replace(config.clustering, options=options))
        for count in counts:
            with suppress(InputError):
                fixed = replace(config, communities=count)
                columns[count] = cluster_network(network, similarity, embedding, fixed)
    return pd.DataFrame(columns, network.ids, dtype=np.int64).rename_axis(columns="level")
