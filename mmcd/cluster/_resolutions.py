"""Event sampling of modularity's resolution (Jeub, Sporns and Fortunato, 2018)."""

from typing import Any

import numpy as np
from scipy import sparse

from mmcd._core.linalg import sum_rows


class EventCurve:
    """beta(gamma): the fraction of the sum of |A - gamma P| from pairs with A < gamma P.

    A pair with no edge is always among those, so only the edges and the degrees are needed.
    """

    def __init__(self, adjacency: Any) -> None:
        edges, degrees = sparse.triu(adjacency, format="coo"), sum_rows(adjacency)
        expected = degrees[edges.row] * degrees[edges.col] / degrees.sum()
        order = np.argsort(edges.data / expected)
        self.events = (edges.data / expected)[order]
        self._observed = np.append(0, edges.data[order].cumsum())
        self._expected = np.append(0, expected[order].cumsum())
        all_pairs = (degrees.sum() - (degrees**2).sum() / degrees.sum()) / 2
        self._non_edges = max(all_pairs - self._expected[-1], 0)

    def compute_beta(self, gamma: Any) -> np.ndarray:
        index = np.searchsorted(self.events, gamma)
        observed, expected = self._observed[index], self._expected[index]
        below = gamma * (self._non_edges + expected) - observed
        above = self._observed[-1] - observed - gamma * (self._expected[-1] - expected)
        return np.divide(below, below + above, out=np.ones(np.shape(below)), where=above > 1e-12)

    def compute_gamma(self, beta: np.ndarray) -> np.ndarray:
        """Invert `compute_beta` by bisection."""
        low, high = np.zeros(len(beta)), np.full(len(beta), self.events[-1])
        for _ in range(50):
            middle = (low + high) / 2
            too_low = self.compute_beta(middle) < beta
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        return high


def event_resolutions(adjacency: Any, lowest: float, count: int = 15) -> np.ndarray:
    """Return `count` resolutions evenly spaced in beta, from `lowest` to that of singletons."""
    curve = EventCurve(adjacency)
    return curve.compute_gamma(np.linspace(curve.compute_beta(np.float64(lowest)), 1, count))
