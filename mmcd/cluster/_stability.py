"""Subsampling, and how well a partition repeats. A rerun codes a sample that it left out as -1."""

import numpy as np
import pandas as pd

from mmcd._core.ordering import Seed, create_generator

SUBSAMPLE_SHARE = 0.8
PAC_BOUNDS = (0.1, 0.9)


def draw_subsamples(
    sample_count: int, rerun_count: int, rng: Seed = 0, *, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return a mask by rerun and sample that keeps 80% of the samples, or of the `groups`."""
    units = np.arange(sample_count) if groups is None else pd.factorize(groups)[0]
    unit_count = units.max() + 1
    is_kept = np.arange(unit_count) < max(1, round(SUBSAMPLE_SHARE * unit_count))
    return create_generator(rng).permuted(np.tile(is_kept, (rerun_count, 1)), axis=1)[:, units]


def count_overlaps(codes: np.ndarray, reruns: np.ndarray) -> np.ndarray:
    """Return the contingency table of `codes` with each rerun, over the samples that it holds."""
    shape = len(reruns), int(codes.max()) + 1, int(reruns.max()) + 2
    cells = (np.arange(len(reruns))[:, None] * shape[1] + codes) * shape[2] + reruns + 1
    return np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)[:, :, 1:]


def compute_jaccard_stability(codes: np.ndarray, reruns: np.ndarray) -> np.ndarray:
    """Return each community's Jaccard index with its best match, by rerun and community.

    It is NaN where the rerun holds no member of the community.

    References
    ----------
    Hennig (2007), Cluster-wise assessment of cluster stability, Comput. Stat. Data Anal. 52.
    """
    overlaps = count_overlaps(codes, reruns)
    sizes = overlaps.sum(axis=2, keepdims=True)
    unions = sizes + overlaps.sum(axis=1, keepdims=True) - overlaps
    indices = (overlaps / np.maximum(unions, 1)).max(axis=2, initial=0)
    return np.where(sizes[:, :, 0] > 0, indices, np.nan)


def compute_mean_stability(codes: np.ndarray, reruns: np.ndarray) -> float:
    """Return a level's stability: the mean of `compute_jaccard_stability`."""
    indices = compute_jaccard_stability(codes, reruns)
    return float(np.nanmean(indices)) if not np.isnan(indices).all() else np.nan


def compute_consensus(reruns: np.ndarray) -> np.ndarray:
    """Return how often each pair shares a community, among the reruns that hold both; else NaN.

    References
    ----------
    Monti, Tamayo, Mesirov and Golub (2003), Consensus clustering, Machine Learning 52.
    """
    is_held = (reruns >= 0).astype(np.float32)
    together = np.zeros((reruns.shape[1],) * 2, np.uint16)
    for codes in reruns.astype(np.int16):
        together += np.where(codes < 0, -2, codes)[:, None] == codes
    with np.errstate(invalid="ignore"):
        return together / (is_held.T @ is_held)


def compute_pac(consensus: np.ndarray) -> float:
    """Return the proportion of ambiguous clustering: the pairs with a consensus from 0.1 to 0.9.

    References
    ----------
    Senbabaoglu, Michailidis and Li (2014), Critical limitations of consensus clustering in class
    discovery, Scientific Reports 4.
    """
    pairs = consensus[np.triu_indices(len(consensus), 1)]
    pairs = pairs[~np.isnan(pairs)]
    is_ambiguous = (pairs > PAC_BOUNDS[0]) & (pairs < PAC_BOUNDS[1])
    return float(is_ambiguous.mean()) if len(pairs) else np.nan
