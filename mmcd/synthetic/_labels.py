"""The true clusters, and the four ways in which a modality's groups derive from them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from mmcd._core.errors import InputError, format_option


def draw_labels(n: int, shares: Sequence[float], rng: Generator) -> np.ndarray:
    """Return shuffled labels, with cluster sizes in proportion to `shares`."""
    bounds = np.rint(np.cumsum([0, *shares]) / np.sum(shares) * n).astype(int)
    if (np.diff(bounds) < 1).any():
        raise InputError(f"{format_option('n', n)} leaves one of the {len(shares)} clusters empty.")
    return rng.permutation(np.repeat(np.arange(len(shares)), np.diff(bounds)))


def regroup_labels(truth: np.ndarray, group_count: int, rng: Generator) -> np.ndarray:
    """Merge or split the true clusters into `group_count` groups."""
    cluster_count = truth.max() + 1
    coarse_count, fine_count = sorted((cluster_count, group_count))
    extra_parents = rng.integers(coarse_count, size=fine_count - coarse_count)
    parents = rng.permutation(np.append(np.arange(coarse_count), extra_parents))
    if group_count <= cluster_count:
        return parents[truth]
    labels = np.empty_like(truth)
    for cluster in range(cluster_count):
        members = rng.permutation(np.flatnonzero(truth == cluster))
        labels[members] = np.resize(np.flatnonzero(parents == cluster), len(members))
    return labels


INFORMATION: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "unchanged": lambda truth, rng: truth,
    "merged": lambda truth, rng: regroup_labels(truth, (truth.max() + 2) // 2, rng),
    "split": lambda truth, rng: regroup_labels(truth, 2 * (truth.max() + 1), rng),
    "random": lambda truth, rng: rng.permutation(truth),
}
