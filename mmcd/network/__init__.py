"""From a similarity to its K-nearest-neighbour network, and that network's statistics."""

from mmcd.network._knn import knn_network
from mmcd.network._statistics import (
    assortativity,
    mean_path_length,
    modularity,
    statistics,
    triad_participation,
)

__all__ = [
    "assortativity",
    "knn_network",
    "mean_path_length",
    "modularity",
    "statistics",
    "triad_participation",
]
