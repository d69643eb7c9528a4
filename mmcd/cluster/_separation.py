"""How far apart communities lie, in their own standard deviations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.integrate._consensus.views import compute_full_view
from mmcd.types import Embedding


def compute_joint_points(embedding: Embedding, ids: pd.Index) -> np.ndarray:
    """Return the directions of the samples `ids`, with the modalities side by side."""
    subset = embedding.take(ids)
    spaces = {
        name: replace(space, points=compute_full_view(space))
        for name, space in sorted(subset.items())
    }
    return replace(subset, spaces=spaces).join()


def compute_separation(points: np.ndarray, codes: np.ndarray, count: int) -> float:
    """Return the smallest Ashman's D between two communities, less two standard errors.

    On the line through their centres, D is the distance between their means over the root of their
    mean variance. The halves of one Gaussian have 2.6, and those of a uniform gradient 3.5. It is
    NaN if any of the `count` communities has fewer than `MIN_COMMUNITY_SIZE` of the `points`.

    References
    ----------
    Ashman, Bird and Zepf (1994), Detecting bimodality in astronomical datasets, Astron. J. 108.
    Hedges and Olkin (1985), Statistical Methods for Meta-Analysis, for the standard error.
    """
    sizes = np.bincount(codes, minlength=count)
    if count < 2 or sizes.min() < MIN_COMMUNITY_SIZE:
        return np.nan
    shares = ((np.arange(count)[:, None] == codes) / sizes[:, None]).astype(points.dtype)
    products = points @ (shares @ points).T
    # A sample is left out of its own centre, or noise in many features would look like a gap.
    own, own_sizes = (np.arange(len(codes)), codes), sizes[codes]
    squared_norms = np.einsum("ij,ij->i", points, points)
    products[own] = (own_sizes * products[own] - squared_norms) / (own_sizes - 1)
    positions = (products[own][:, None] - products).astype(float)
    means = shares @ positions
    variances = abs(shares @ positions**2 - means**2)
    separations = (means + means.T) / np.sqrt((variances + variances.T) / 2 + 1e-12)
    errors = np.sqrt(1 / sizes + 1 / sizes[:, None] + separations**2 / 2 / (sizes + sizes[:, None]))
    bounds = separations - 2 * errors
    return float(bounds[np.triu_indices(count, 1)].min())
