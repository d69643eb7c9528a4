"""The reruns that score a result's levels."""

from contextlib import suppress

import numpy as np
import pandas as pd

from mmcd import cluster
from mmcd._core.errors import InputError
from mmcd._core.progress import map_with_progress
from mmcd.pipeline._config import Config
from mmcd.pipeline._rerun import rerun_detection
from mmcd.types import Embedding, Modalities, Network, compute_hash_order

MAX_SCORED_SAMPLES = 1_000
RERUN_COUNT = 10


def resample_levels(
    data: Modalities | Embedding, network: Network, config: Config, counts: list[int]
) -> tuple[pd.Index, np.ndarray]:
    """Return some sample ids, and their codes by level, rerun and sample; -1 if left out."""
    if config.clustering.function in (cluster.stable, None) or config.method.function is None:
        search = cluster.LevelSearch(network)
        ids = network.ids[search.order[:MAX_SCORED_SAMPLES]]
        return ids, search.resample(counts, config.rng)[:, :, : len(ids)]
    ids = network.ids[compute_hash_order(network.ids)[:MAX_SCORED_SAMPLES]]

    def rerun_subsample(is_kept: np.ndarray) -> np.ndarray:
        labels = pd.DataFrame()
        with suppress(InputError):  # the subsample may lack the few samples that join two tables
            labels = rerun_detection(data, config, ids[is_kept], counts)
        return labels.reindex(index=ids, columns=counts, fill_value=-1).to_numpy(np.int32).T

    masks = cluster.draw_subsamples(len(ids), RERUN_COUNT, config.rng)
    return ids, np.stack(map_with_progress("Resampling", rerun_subsample, masks), axis=1)
