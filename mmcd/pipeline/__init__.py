"""All the stages in one call, and what can be done with the result."""

from mmcd.assign import Validation
from mmcd.pipeline._config import DEFAULT_CLUSTERING, DEFAULT_METHOD, Config, Stage
from mmcd.pipeline._detect import detect, run_pipeline
from mmcd.pipeline._presets import PRESETS
from mmcd.pipeline._rerun import rerun_detection, scale_neighbour_count
from mmcd.pipeline._result import Result, load
from mmcd.pipeline._stages import (
    cluster_at_counts,
    cluster_network,
    compute_similarity,
    fit_embedding,
    needs_embedding,
)

__all__ = [
    "DEFAULT_CLUSTERING",
    "DEFAULT_METHOD",
    "PRESETS",
    "Config",
    "Result",
    "Stage",
    "Validation",
    "cluster_at_counts",
    "cluster_network",
    "compute_similarity",
    "detect",
    "fit_embedding",
    "load",
    "needs_embedding",
    "rerun_detection",
    "run_pipeline",
    "scale_neighbour_count",
]
