"""Refining a small network's partition by where short random walks lead.

A small network has many partitions of nearly equal modularity, and which one Leiden finds turns on
single links. A walk averages over many links, so its boundaries repeat in a similar cohort.

References
----------
Pons and Latapy (2005), Computing communities in large networks using random walks, ISCIS.
Dhillon, Guan and Kulis (2004), Kernel k-means, spectral clustering and normalized cuts, KDD.
"""

from typing import Any

import numpy as np

from mmcd._core.linalg import invert_or_zero
from mmcd.prepare._moments import project_to_sphere

MAX_DIFFUSION_SAMPLES = 500  # the time grows with their cube
WALK_LENGTH = 6
_MAX_ITERATIONS = 10


def compute_diffusion_kernel(adjacency: Any) -> np.ndarray:
    """Return the cosines between the nodes' walk distributions, less the stationary one."""
    weights = adjacency.toarray().astype(float)
    root_degrees = np.sqrt(weights.sum(axis=1))
    expected = np.outer(root_degrees, root_degrees)
    # The walk rests at half of its steps, or else it would oscillate between hubs and the rest.
    transitions = (np.eye(len(weights)) + weights * invert_or_zero(expected)) / 2
    transitions -= expected / (weights.sum() or 1)
    distributions = project_to_sphere(np.linalg.matrix_power(transitions, WALK_LENGTH))
    return distributions @ distributions.T


def run_kernel_kmeans(kernel: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the codes after Lloyd's iterations, which stop before a community would be empty."""
    count = int(codes.max()) + 1
    for _ in range(_MAX_ITERATIONS):
        shares = (codes[:, None] == np.arange(count)) / np.bincount(codes)
        products = kernel @ shares
        squared_norms = (shares * products).sum(axis=0)
        nearest = (2 * products - squared_norms).argmax(axis=1)
        if (nearest == codes).all() or not np.bincount(nearest, minlength=count).all():
            break
        codes = nearest
    return codes
