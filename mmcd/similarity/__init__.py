"""Distances, the kernel and nearest neighbours, computed one tile of a matrix at a time."""

from mmcd.similarity.distances import compute_distance_moments, create_distance_tiles
from mmcd.similarity.kernel import affinity, create_kernel_tiles
from mmcd.similarity.neighbours import choose_k, find_most_similar, find_nearest_neighbours

__all__ = [
    "affinity",
    "choose_k",
    "compute_distance_moments",
    "create_distance_tiles",
    "create_kernel_tiles",
    "find_most_similar",
    "find_nearest_neighbours",
]
