"""Integrators: plain functions from Modalities to one Similarity.

Each takes `k`, the size of a neighbourhood, and owns its rule for absent samples. One that draws
random numbers also takes `rng`.
"""

from collections.abc import Callable

from mmcd.integrate._concatenate import concatenate
from mmcd.integrate._consensus import PARTS, consensus
from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._extreme_mean import extreme_mean
from mmcd.integrate._mean import mean
from mmcd.integrate._nemo import nemo
from mmcd.integrate._shared import build_similarity
from mmcd.integrate._snf import snf
from mmcd.types import Similarity

CONSENSUS_PARTS = PARTS

METHODS: dict[str, Callable[..., Similarity]] = {
    "consensus": consensus,
    "snf": snf,
    "nemo": nemo,
    "mean": mean,
    "concatenate": concatenate,
    "extreme_mean": extreme_mean,
}

__all__ = ["CONSENSUS_PARTS", "METHODS", "build_similarity", "uses_embedding", *METHODS]
