"""Multiclass spectral clustering, the last step of SNFtool and NEMO."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, check_choice, format_option
from mmcd._core.linalg import MAX_DIRECT_SIZE, compute_leading_eigenpairs, invert_or_zero
from mmcd._core.resources import check_memory
from mmcd.cluster._count import partition_components
from mmcd.cluster._labels import build_labels, get_ordered_adjacency
from mmcd.types import Network, Seed, Similarity, compute_hash_order, create_generator

_MAX_ROTATIONS = 20


class EigengapRule(NamedTuple):
    max_count: int = 15
    weighted_by_count: bool = False


DIALECTS = {"snftool": EigengapRule(5), "nemo": EigengapRule(15, weighted_by_count=True)}


def weighted_spectral(
    network: Network,
    *,
    communities: int | None = None,
    dialect: str | None = None,
    similarity: Similarity | None = None,
    rng: Seed = 0,
) -> pd.Series:
    """Rotate the eigenvectors of the symmetric normalised Laplacian to the nearest partition.

    By default this clusters the nearest-neighbour `network`, with any weights that its edges have,
    and ignores `similarity`. With a `dialect` it clusters the whole `similarity` instead.

    Parameters
    ----------
    communities
        The exact number. By default, that from 2 to 15 with the largest eigengap, or a
        disconnected network's number of components.
    dialect
        "snftool" or "nemo" reproduces that R package. SNFtool tries 2 to 5 communities, and NEMO
        multiplies each eigengap by its count. As in R, the labels can depend on the order of the
        rows, and one of the requested `communities` can end empty.
    similarity
        Required with a `dialect`; `mmcd.detect` passes it.

    Returns
    -------
    Series
        The community of each sample id.

    References
    ----------
    Yu and Shi (2003). Multiclass spectral clustering. Proceedings of ICCV, 313-319.
    """
    if dialect is None:
        adjacency = get_ordered_adjacency(network, communities)
        split = partial(partition_weights, rule=EigengapRule(), rng=rng)
        return build_labels(partition_components(split, adjacency, communities), network.ids)
    check_choice("dialect", dialect, DIALECTS)
    get_ordered_adjacency(network, communities)  # checks the arguments
    if similarity is None:
        raise InputError(f"{format_option('dialect', dialect)} requires `similarity`.")
    codes = partition_weights(_get_dense_weights(similarity), communities, DIALECTS[dialect], rng)
    ordered_ids = network.ids[compute_hash_order(network.ids)]
    return build_labels(codes[similarity.ids.get_indexer(ordered_ids)], network.ids)


def _get_dense_weights(similarity: Similarity) -> np.ndarray:
    n, values = len(similarity.ids), similarity.values
    check_memory(40 * n * n, f"Clustering the whole matrix of {n:,} samples", "Omit `dialect`.")
    weights = np.asarray(values, float) if isinstance(values, np.ndarray) else similarity.to_numpy()
    if not weights.min() >= 0:
        raise InputError(
            "SNFtool's and NEMO's clustering needs a similarity of zero or more for every pair. "
            f"Use {format_option('method', 'snf')} or {format_option('method', 'nemo')}."
        )
    return weights if similarity.symmetric else (weights + weights.T) / 2


def partition_weights(
    weights: Any, count: int | None, rule: EigengapRule, rng: Seed = 0
) -> np.ndarray:
    """Return a code for each row of a symmetric matrix. A community can end empty."""
    generator = create_generator(rng)
    count = count or _choose_count(weights, rule, generator)
    codes, emptied = _discretise(compute_leading_eigenpairs(weights, count, generator)[1])
    if emptied and isinstance(weights, np.ndarray) and len(weights) > MAX_DIRECT_SIZE:
        _, vectors = compute_leading_eigenpairs(weights, count, generator, direct=True)
        codes, _ = _discretise(vectors)
    return codes


def _choose_count(weights: Any, rule: EigengapRule, generator: np.random.Generator) -> int:
    """Return the count with the largest eigengap of the matrix without its diagonal."""
    counts = np.arange(2, min(rule.max_count, weights.shape[0] - 1) + 1)
    if not len(counts):
        return 1
    if isinstance(weights, np.ndarray):
        weights = weights.copy()
        np.fill_diagonal(weights, 0)
    values, _ = compute_leading_eigenpairs(weights, counts[-1] + 1, generator, 1e-4)
    gaps = values[counts - 1] - values[counts]
    return int(counts[np.argmax(gaps * counts if rule.weighted_by_count else gaps)])


def _discretise(vectors: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the codes, and whether a community was ever empty, which makes signs matter.

    scikit-learn's version starts from a random row, and so can end in other labels than R's.
    """
    n, count = vectors.shape
    points = vectors * invert_or_zero(np.linalg.norm(vectors, axis=1))[:, None]
    rotation, overlap = np.empty((count, count)), np.zeros(n)
    for axis in range(count):
        rotation[:, axis] = points[overlap.argmin() if axis else round(n / 2) - 1]
        overlap += abs(points @ rotation[:, axis])
    codes, emptied = np.full(n, -1), False
    for _ in range(_MAX_ROTATIONS):
        previous, codes = codes, (points @ rotation).argmax(axis=1)
        if not emptied and (codes == previous).all():
            break
        membership = np.arange(count)[:, None] == codes
        emptied |= not membership.any(axis=1).all()
        left, _, right = np.linalg.svd(membership @ points)
        rotation = (left @ right).T
    return codes, emptied
