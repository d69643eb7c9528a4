"""Do the same communities come back when a fifth of the subjects is left out?"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError
from mmcd._core.linalg import invert_or_zero
from mmcd._core.progress import map_with_progress
from mmcd.cluster import compute_jaccard_stability
from mmcd.cluster._silhouette import compute_silhouettes
from mmcd.cluster._stability import count_overlaps
from mmcd.pipeline import Result, rerun_detection
from mmcd.types import Network

STABLE = 0.75  # Hennig's threshold for a valid, stable cluster


def rerun_subsamples(
    result: Result, ids: pd.Index, masks: np.ndarray, levels: Collection[int]
) -> dict[int, np.ndarray]:
    """Return each level's codes by rerun and sample, with -1 for a sample that was left out.

    A rerun is given a level's number of communities, and none of its labels. One that fails, as
    when it lacks the few samples that join two tables, is dropped.
    """
    data = result.integrator_input

    def rerun_subsample(is_kept: np.ndarray) -> pd.DataFrame:
        with suppress(InputError):
            subsample_labels = rerun_detection(data, result.config, ids[is_kept], levels)
            return subsample_labels.reindex(ids, fill_value=-1)
        return pd.DataFrame()

    tables = map_with_progress("Rerunning", rerun_subsample, masks)
    return {
        level: np.array([one[level] for one in tables if level in one], int).reshape(-1, len(ids))
        for level in levels
    }


def compute_stability(labels: pd.Series, reruns: np.ndarray) -> pd.Series:
    """Return each community's mean Jaccard index with its best match in `reruns`."""
    codes, communities = pd.factorize(labels, sort=True)
    indices = compute_jaccard_stability(codes, reruns) if len(reruns) else None
    return pd.DataFrame(indices, columns=communities, dtype=float).mean()


def compute_item_consensus(
    labels: pd.Series, ids: pd.Index, reruns: np.ndarray, network: Network
) -> pd.Series:
    """Return how often the reruns of `ids` keep a sample with the others of its community.

    A sample that no rerun held gets the mean, over its links in `network`, of the consensus between
    that neighbour's community and its own.

    References
    ----------
    Monti, Tamayo, Mesirov and Golub (2003), Consensus clustering, Machine Learning 52.
    """
    if not len(reruns):
        return pd.Series(np.nan, labels.index, name="confidence")
    all_codes = pd.Series(pd.factorize(labels, sort=True)[0], labels.index)
    codes = all_codes.loc[ids].to_numpy()
    overlaps = count_overlaps(codes, reruns)
    sizes = overlaps.sum(axis=2)
    is_held = reruns >= 0
    together = (overlaps[np.arange(len(reruns))[:, None], codes, reruns] - 1) * is_held
    possible = (sizes[:, codes] - 1) * is_held
    with np.errstate(invalid="ignore"):
        measured = pd.Series(together.sum(axis=0) / possible.sum(axis=0), ids)
    between = (overlaps @ overlaps.mT).sum(axis=0) * invert_or_zero(sizes.T @ sizes)
    own = all_codes.loc[network.ids].to_numpy()
    membership = sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), own)))
    links = (network.adjacency @ membership).toarray()
    estimates = (links * between[own]).sum(axis=1) * invert_or_zero(links.sum(axis=1))
    confidence = measured.reindex(labels.index).fillna(pd.Series(estimates, network.ids))
    return confidence.rename("confidence")


def compute_community_silhouettes(result: Result, ids: pd.Index) -> pd.Series:
    """Return each community's mean silhouette width (Rousseeuw, 1987) in the joint embedding."""
    labels = result.labels.loc[ids]
    widths = compute_silhouettes(result.embedding.loc[ids].to_numpy(), labels.to_frame())
    return widths.iloc[:, 0].groupby(labels).mean()
