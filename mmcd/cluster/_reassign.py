"""Moving borderline samples after clustering. Only the labels change, never the network."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd.integrate._consensus.views import compute_full_view
from mmcd.similarity.tiles import split_range
from mmcd.types import Embedding, Network

MIN_MEMBERS = 3  # in a modality, for a community to have a centre there
_BLOCK_SIZE = 16_384


class _View(NamedTuple):
    rows: np.ndarray
    points: np.ndarray
    sums_of_squares: np.ndarray
    weight: float


class Reassigner:
    """Diagonal linear discriminant analysis among the communities that a sample has links to.

    A few links place a sample less surely than all its values do. Its prior odds for a community
    are that community's size times its links to it.
    """

    def __init__(self, adjacency: Any, embedding: Embedding, ids: pd.Index) -> None:
        """`ids` names the sample at each row of `adjacency`."""
        embedding = embedding.take(ids)
        self.adjacency = adjacency
        self.views = []
        weights = embedding.weights / embedding.weights.max()
        for name, weight in sorted(zip(embedding, weights, strict=True)):
            points = compute_full_view(embedding[name])
            sums_of_squares = np.einsum("ij,ij->j", points, points, dtype=float)
            rows = embedding.ids.get_indexer(embedding[name].ids)
            self.views.append(_View(rows, points, sums_of_squares, weight))

    def reassign_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return each sample's likeliest community, unless that would leave one empty."""
        sizes = np.bincount(codes)
        links = sparse.csr_array(self.adjacency @ _build_indicators(codes, len(sizes)))
        borderline = np.flatnonzero(np.diff(links.indptr) > 1)
        if not len(borderline):
            return codes
        links = links[borderline]
        choice_counts = np.diff(links.indptr)
        samples, candidates = borderline.repeat(choice_counts), links.indices
        scores = np.log(links.data * sizes[candidates])
        for view in self.views:
            scores += view.weight * _compute_log_ratios(view, codes, samples, candidates)
        is_best = scores == np.maximum.reduceat(scores, links.indptr[:-1]).repeat(choice_counts)
        reassigned = codes.copy()
        reassigned[samples[is_best]] = candidates[is_best]
        return reassigned if np.bincount(reassigned, minlength=len(sizes)).all() else codes


def reassign(levels: pd.DataFrame, network: Network, embedding: Embedding) -> pd.DataFrame:
    """Give each sample the likeliest of the communities that it has links to, at each level.

    Parameters
    ----------
    levels
        Labels from 0 by sample id, with a column for each level.
    network, embedding
        The samples' links and points, such as `Result.network` and `Result.spaces`.

    Returns
    -------
    DataFrame
        The labels after one pass of diagonal linear discriminant analysis.

    References
    ----------
    Dudoit, Fridlyand and Speed (2002), Comparison of discrimination methods for the classification
    of tumors using gene expression data, JASA 97.
    """
    reassigner = Reassigner(network.adjacency, embedding, network.ids)
    return levels.loc[network.ids].apply(
        lambda labels: reassigner.reassign_codes(labels.to_numpy())
    )


def _build_indicators(codes: np.ndarray, count: int) -> sparse.csr_array:
    ones = np.ones(len(codes), np.float32)
    return sparse.csr_array((ones, codes, np.arange(len(codes) + 1)), (len(codes), count))


def _compute_log_ratios(
    view: _View, codes: np.ndarray, samples: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return each sample's log-likelihood in a candidate community, less that in its own.

    It is 0 where the modality lacks the sample, or the members of either community.
    """
    count, present_count = int(codes.max()) + 1, len(view.points)
    sizes = np.bincount(codes[view.rows], minlength=count)
    divisors = np.maximum(sizes, 1)
    centres = _build_indicators(codes[view.rows], count).T @ view.points / divisors[:, None]
    variances = abs(view.sums_of_squares - sizes @ centres**2) / max(present_count - count, 1)
    # Adding a typical variance keeps the many minor components from outweighing the leading ones.
    regularised = variances + variances @ variances / (variances.sum() or 1) + 1e-12
    directions = (centres / regularised).astype(np.float32)
    offsets = (centres * directions).sum(axis=1) / 2
    # A centre's error makes it look nearer to its own members, and farther from other samples.
    errors = (variances / regularised).sum() / (2 * divisors)
    view_rows = np.full(len(codes), -1)
    view_rows[view.rows] = np.arange(present_count)
    own = codes[samples]
    is_informative = (view_rows[samples] >= 0) & (own != candidates)
    is_informative &= np.minimum(sizes[own], sizes[candidates]) >= MIN_MEMBERS
    ratios = (errors - offsets)[candidates] + (errors + offsets)[own]
    for block in split_range(len(samples), _BLOCK_SIZE):
        rows, positions = np.unique(view_rows[samples[block]], return_inverse=True)
        products = view.points[rows] @ directions.T
        ratios[block] += products[positions, candidates[block]] - products[positions, own[block]]
    return ratios * is_informative
