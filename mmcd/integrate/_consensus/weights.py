"""How much each modality counts, from tests of whether it holds any structure."""

import numpy as np

from mmcd._core.linalg import invert_or_zero
from mmcd.integrate._consensus.views import compute_full_view, order_samples
from mmcd.types import Embedding

MAX_TEST_SAMPLES = 1_000
MIN_Z_SCORE = 3.5
UNSHARED_WEIGHT = 0.7  # structure that no other modality shows may be a batch
NOISE_WEIGHT = 0.01  # a sample that has no other modality must still be placed


def compute_weights(embedding: Embedding) -> dict[str, float]:
    """Return 1 for a modality that the others agree with, and less for one that they do not.

    Agreement is the U-centred covariance of two matrices of cosine similarity, in standard errors.

    References
    ----------
    Szekely and Rizzo (2014), Partial distance correlation, Annals of Statistics 42.
    """
    if len(embedding) == 1:
        return {}
    sampled = order_samples(embedding, MAX_TEST_SAMPLES)
    sample_count = len(sampled.ids)
    kernels = np.zeros((len(sampled), sample_count, sample_count), np.float32)
    for kernel, space in zip(kernels, sampled.values(), strict=True):
        rows = sampled.ids.get_indexer(space.ids)
        cosines = _compute_centred_cosines(compute_full_view(space))
        kernel[np.ix_(rows, rows)] = cosines * (len(rows) / (np.linalg.norm(cosines) or 1))
    total = kernels.sum(axis=0)
    weights = {
        name: UNSHARED_WEIGHT if space.has_structure else NOISE_WEIGHT
        for name, space in embedding.items()
    }
    for name, kernel in zip(sampled, kernels, strict=True):
        if _compute_z_score(kernel, total - kernel) > MIN_Z_SCORE:
            weights[name] = 1.0
    return weights


def _compute_centred_cosines(points: np.ndarray) -> np.ndarray:
    """Return the cosines, U-centred so that unrelated tables agree by 0 on average."""
    cosines = points @ points.T
    factors = invert_or_zero(np.sqrt(cosines.diagonal())).astype(np.float32)
    cosines *= np.outer(factors, factors)
    np.fill_diagonal(cosines, 0)
    means = cosines.sum(axis=1) / max(len(points) - 2, 1)
    cosines -= means[:, None] + means - means.sum() / max(len(points) - 1, 1)
    np.fill_diagonal(cosines, 0)
    return cosines


def _compute_z_score(first: np.ndarray, second: np.ndarray) -> float:
    """The standard error comes from the terms themselves, so a few pairs can't make it large."""
    terms = first * second
    return float(terms.sum(dtype=float) / (np.sqrt(2 * np.vdot(terms, terms)) or 1))
