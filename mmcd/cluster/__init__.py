"""Clusterers: plain functions from a Network to labels.

Each takes `rng`, and `communities` to ask for an exact number. It returns a Series by sample id,
with the communities numbered from 0 by falling size.
"""

from collections.abc import Callable

import pandas as pd

from mmcd.cluster._leiden import leiden, leiden_candidates
from mmcd.cluster._level_search import LEVEL_COUNTS, LevelSearch
from mmcd.cluster._levels import Levels, consensus_matrix, levels, stable
from mmcd.cluster._reassign import reassign
from mmcd.cluster._resolutions import event_resolutions
from mmcd.cluster._sbm import description_length, sbm
from mmcd.cluster._spectral import eigengaps, spectral
from mmcd.cluster._stability import (
    compute_consensus,
    compute_jaccard_stability,
    compute_mean_stability,
    compute_pac,
    draw_subsamples,
)
from mmcd.cluster._weighted_spectral import weighted_spectral

METHODS: dict[str, Callable[..., pd.Series]] = {
    "stable": stable,
    "leiden": leiden,
    "sbm": sbm,
    "spectral": spectral,
    "weighted_spectral": weighted_spectral,
}

__all__ = [
    "LEVEL_COUNTS",
    "METHODS",
    "LevelSearch",
    "Levels",
    "compute_consensus",
    "compute_jaccard_stability",
    "compute_mean_stability",
    "compute_pac",
    "consensus_matrix",
    "description_length",
    "draw_subsamples",
    "eigengaps",
    "event_resolutions",
    "leiden",
    "leiden_candidates",
    "levels",
    "reassign",
    "sbm",
    "spectral",
    "stable",
    "weighted_spectral",
]
