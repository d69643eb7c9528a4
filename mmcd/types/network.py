"""An undirected network of samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mmcd._core.errors import InputError
from mmcd._core.ordering import create_sample_index
from mmcd.types.graphml import write_graphml


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network:
    """A sparse, undirected network with no loops.

    Attributes
    ----------
    adjacency
        A symmetric SciPy CSR matrix: 1 for a link, or the link's weight.
    ids
        The sample at each row.
    """

    adjacency: Any
    ids: pd.Index

    def __init__(self, adjacency: Any, ids: Iterable[Any] | None = None) -> None:
        matrix = sparse.csr_matrix(adjacency, dtype=float, copy=True)
        index = create_sample_index(range(matrix.shape[0]) if ids is None else ids)
        if matrix.shape != (len(index),) * 2:
            raise InputError(f"An adjacency of {len(index)} samples can't be {matrix.shape}.")
        if not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
            raise InputError("An adjacency must hold finite weights of zero or more.")
        if not _is_symmetric(matrix):
            raise InputError("An adjacency must be symmetric: the network is undirected.")
        if matrix.diagonal().any():
            matrix = sparse.csr_matrix(matrix - sparse.diags(matrix.diagonal()))
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        vars(self).update(adjacency=matrix, ids=index)

    @property
    def degrees(self) -> np.ndarray:
        """How many links each sample has."""
        return np.diff(self.adjacency.indptr)

    def components(self) -> pd.Series:
        """The connected component of each sample."""
        _, component = connected_components(self.adjacency, directed=False)
        return pd.Series(component, index=self.ids, name="component")

    def to_igraph(self) -> Any:
        """An igraph Graph, with the ids as `name` and any weights as `weight`."""
        graph = build_igraph(self.adjacency)
        graph.vs["name"] = [str(name) for name in self.ids]
        return graph

    def write_graphml(self, path: str | PathLike[str], labels: pd.Series | None = None) -> None:
        """Write GraphML for Cytoscape or Gephi, with each sample's community if given."""
        write_graphml(path, self.adjacency, self.ids, labels)

    def __repr__(self) -> str:
        return f"Network of {len(self.ids)} samples and {self.adjacency.nnz // 2} links"


def _is_symmetric(matrix: Any) -> bool:
    """Apply Freivalds' test to a non-negative `matrix`, which is cheaper than transposing it."""
    vector = np.random.default_rng(0).uniform(size=matrix.shape[0])
    return np.allclose(matrix @ vector, vector @ matrix, rtol=1e-12, atol=0)


def build_igraph(adjacency: Any) -> Any:
    """The igraph Graph of a symmetric sparse matrix."""
    import igraph  # it loads matplotlib, which `import mmcd` must not

    upper = sparse.triu(adjacency, format="coo")
    graph = igraph.Graph(
        adjacency.shape[0], zip(upper.row.tolist(), upper.col.tolist(), strict=True)
    )
    if (upper.data != 1).any():
        graph.es["weight"] = upper.data.tolist()
    return graph
