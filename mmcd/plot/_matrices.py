"""Matrices of sample pairs, sorted by community."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy import sparse

from mmcd.plot._samples import (
    Labels,
    Source,
    align_labels,
    draw_community_bar,
    format_sample_count,
    get_result,
    sort_by_community,
)
from mmcd.plot._theme import ensure_axes, themed
from mmcd.types import Network, Similarity

MAX_DENSE_SAMPLES, SLICE_COUNT, SLICE_LENGTH = 2500, 60, 15
MAX_SIMILARITY_BINS, MAX_CONSENSUS_SAMPLES = 125, 600


@themed
def sorted_similarity(
    similarity: Similarity | Network | Source, labels: Labels | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the similarity matrix sorted by community; darker is more similar.

    Parameters
    ----------
    similarity
        A Similarity, a Network, a Result or an Assessment. Above 125 samples a pixel is the mean of
        several pairs. Of a dense matrix above 2,500 samples, 900 are read.
    labels
        What sorts the samples. By default, the result's communities.
    """
    if isinstance(similarity, Network):
        similarity = Similarity(similarity.adjacency, similarity.ids)
    elif not isinstance(similarity, Similarity):
        result = get_result(similarity)
        similarity, labels = result.similarity, result.labels if labels is None else labels
    figure, ax = ensure_axes(ax, (4.6, 4.8))
    indices, values = _sample_matrix(similarity)
    labels = align_labels(labels, similarity.ids).iloc[indices]
    means = _compute_bin_means(values, sort_by_community(labels))
    finite = means[np.isfinite(means)]
    nonzero = finite[finite > finite.min(initial=np.inf)]
    limits = (np.quantile(finite, 0.05), np.quantile(nonzero, 0.95)) if len(nonzero) else (0, 1)
    _draw_matrix(ax, means, labels, *limits)
    count = format_sample_count(len(indices), len(similarity.ids))
    ax.set_xlabel(f"{count}; darker is more similar", fontsize=9)
    return figure


@themed
def consensus_matrix(result: Source, *, ax: Axes | None = None) -> Figure:
    """Draw how often each pair of samples is in one community under resampling."""
    result = get_result(result)
    matrix = result.consensus_matrix()
    step = -(-len(matrix) // MAX_CONSENSUS_SAMPLES)
    matrix = matrix.iloc[::step, ::step]
    figure, ax = ensure_axes(ax, (5.2, 4.4))
    image = _draw_matrix(ax, matrix.to_numpy(), result.labels[matrix.index], 0, 1)
    count = format_sample_count(len(matrix), len(result.labels))
    ax.set_xlabel(f"{count}, by community", fontsize=9)
    label = "Share of resamples together"
    figure.colorbar(image, ax=ax, label=label, shrink=0.8, ticks=[0, 0.5, 1])
    return figure


def _draw_matrix(
    ax: Axes, values: np.ndarray, labels: pd.Series, low: float, high: float
) -> AxesImage:
    size = len(labels)
    image = ax.imshow(values, vmin=low, vmax=high, extent=(0, size, size, 0), interpolation="none")
    draw_community_bar(ax, labels, -0.04 * size, 0.03 * size)
    ax.set(ylim=(size, -0.09 * size), yticks=[])
    return image


def _sample_matrix(similarity: Similarity) -> tuple[np.ndarray, np.ndarray | sparse.csr_array]:
    """Return the indices of the samples to draw, and the similarity among them."""
    size = len(similarity.ids)
    if similarity.is_sparse:
        return np.arange(size), similarity.values
    if size <= MAX_DENSE_SAMPLES:
        return np.arange(size), similarity.tile(slice(0, size), slice(0, size))
    starts = np.linspace(0, size - SLICE_LENGTH, SLICE_COUNT).astype(int)
    slices = [slice(start, start + SLICE_LENGTH) for start in starts]
    values = np.block([[similarity.tile(rows, columns) for columns in slices] for rows in slices])
    return np.add.outer(starts, np.arange(SLICE_LENGTH)).ravel(), values


def _compute_bin_means(values: np.ndarray | sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """Return the mean of each block of pairs, without the diagonal and the non-finite values."""
    size = len(order)
    bins = np.arange(size) * min(MAX_SIMILARITY_BINS, size) // size
    membership = sparse.csr_array((np.ones(size), (bins, order)))
    if isinstance(values, np.ndarray):
        is_used = np.isfinite(values) & ~np.eye(size, dtype=bool)
        totals = membership @ np.where(is_used, values, 0) @ membership.T
        counts = membership @ is_used @ membership.T
    else:
        off_diagonal = values - sparse.diags_array(values.diagonal())
        totals = (membership @ off_diagonal @ membership.T).toarray()
        bin_sizes = np.bincount(bins)
        counts = np.outer(bin_sizes, bin_sizes) - np.diag(bin_sizes)
    return np.divide(totals, counts, out=np.full(totals.shape, np.nan), where=counts > 0)
