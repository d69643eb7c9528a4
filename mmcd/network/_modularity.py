"""Modularity on integer codes, and seeding of igraph."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from mmcd._core.linalg import sum_rows

_igraph_lock = threading.Lock()  # igraph has one random generator for the whole process


def build_membership_matrix(codes: np.ndarray) -> sparse.csr_array:
    """Return the communities x samples indicator matrix."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def compute_modularity(adjacency: Any, codes: np.ndarray) -> float:
    """Return the modularity at resolution 1 of a CSR matrix, given a code for each row."""
    if not (total := adjacency.data.sum()):
        return 0.0
    inside = np.repeat(codes, np.diff(adjacency.indptr)) == codes[adjacency.indices]
    shares = np.bincount(codes, sum_rows(adjacency)) / total
    return float(adjacency.data[inside].sum() / total - (shares**2).sum())


@contextmanager
def use_igraph_generator(generator: random.Random) -> Iterator[None]:
    """Make igraph draw from `generator` inside the block."""
    import igraph

    with _igraph_lock:
        igraph.set_random_number_generator(generator)
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
