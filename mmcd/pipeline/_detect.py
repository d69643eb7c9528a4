"""From tables to communities."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mmcd import cluster
from mmcd._core.errors import check_choice, check_count
from mmcd.network import knn_network
from mmcd.pipeline._config import DEFAULT_CLUSTERING, DEFAULT_METHOD, Config, Stage
from mmcd.pipeline._presets import PRESETS, Preset
from mmcd.pipeline._result import Result
from mmcd.pipeline._stages import (
    cluster_network,
    compute_similarity,
    fit_embedding,
    needs_embedding,
    select_reassignment_embedding,
)
from mmcd.reading import read
from mmcd.similarity import choose_k
from mmcd.similarity.index import check_exact
from mmcd.types import Modalities, Seed


def detect(
    data: Any,
    *,
    method: str | Callable[..., Any] | None = None,
    clustering: str | Callable[..., Any] | None = None,
    preset: str | None = None,
    k: int | None = None,
    communities: int | None = None,
    exact: bool | None = None,
    rng: Seed = 0,
) -> Result:
    """Integrate the modalities, link each sample to its nearest, and find the communities.

    Parameters
    ----------
    data
        Modalities, a mapping from names to tables, or anything that `mmcd.read` takes.
    method
        A name in `mmcd.integrate.METHODS`, or a function from Modalities to a similarity. Use
        `functools.partial` to set a method's own options. By default "consensus".
    clustering
        A name in `mmcd.cluster.METHODS`, or a function from a Network to labels. By default
        "stable", which chooses among levels; "leiden" is the paper's algorithm.
    preset
        "snftool", "snftool_squared" or "nemo": that R package's whole recipe, and its labels. It
        supplies the scaling, `method`, `clustering` and `k`, wherever you have not set them.
    k
        The number of neighbours: by default 25, or a sixth of the samples if that is fewer.
    communities
        Ask for exactly this many, which gives that column of `Result.levels`.
    exact
        True compares every pair of samples, in time that grows with their square. By default the
        search for neighbours is approximate above 20,000 samples, and above 10,000 for the
        default method and SNF's diffusion.
    rng
        A seed. From a Generator one seed is drawn, and kept in the result's settings.

    Returns
    -------
    Result
        The labels, with all that was fitted to find them.
    """
    data = data if isinstance(data, Modalities) else read(data)
    defaults = Preset(data, DEFAULT_METHOD, DEFAULT_CLUSTERING, k)
    if preset is not None:
        check_choice("preset", preset, PRESETS)
        defaults = PRESETS[preset](data, k)
    sample_count = len(defaults.data.ids)
    if communities is not None:
        communities = check_count("communities", communities, 1, sample_count)
    check_exact(exact, sample_count)
    config = Config(
        Stage.resolve("method", defaults.method if method is None else method),
        Stage.resolve("clustering", defaults.clustering if clustering is None else clustering),
        choose_k(defaults.k, sample_count),
        communities,
        exact,
        _draw_seed(rng),
        preset,
    )
    return run_pipeline(defaults.data, config)


def run_pipeline(data: Modalities, config: Config) -> Result:
    """Run every stage as `config` sets it. A preset must have been applied to `data` already."""
    fitted = fit_embedding(data, config) if needs_embedding(config) else None
    embedding = fitted and fitted[1]
    similarity = compute_similarity(embedding or data, config)
    network = knn_network(similarity, config.k)
    levels = None
    if config.clustering.function is cluster.stable and not config.clustering.options:
        levels = cluster.levels(
            network,
            communities=config.communities,
            embedding=select_reassignment_embedding(embedding, config),
            rng=config.rng,
        )
        labels = levels.chosen
    else:
        # A clusterer's own choice is its level with that number, so asking for it gives the same.
        is_built_in = config.clustering.name in cluster.METHODS
        first_config = replace(config, communities=None) if is_built_in else config
        labels = cluster_network(network, similarity, embedding, first_config)
        if config.communities not in (None, labels.nunique()):
            labels = cluster_network(network, similarity, embedding, config)
    if config.communities not in (None, labels.nunique()):
        note = f"The preset fills only {labels.nunique()} of {config.communities} communities."
        data = data.annotate(notes=[note])
    return Result(
        data,
        config,
        labels,
        network,
        approximations=similarity.approximations,
        levels=levels,
        fitted=fitted,
        similarity=similarity,
    )


def _draw_seed(rng: Seed) -> int:
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**63))
    return check_count("rng", rng, 0)
