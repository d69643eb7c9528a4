"""The flat microcanonical stochastic block model: a compiled search, refined by graph-tool."""

import threading
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import MissingDependencyError
from mmcd._core.scores import encode_labels
from mmcd.cluster._labels import build_labels, get_ordered_adjacency
from mmcd.cluster._sbm_search import search_blocks
from mmcd.types import Network, Seed, create_generator

# graph-tool keeps caches and one random generator for the whole process.
_graph_tool_lock = threading.Lock()


def _import_graph_tool() -> Any:
    try:
        # Without its drawing libraries, which mmcd does not use, it warns.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            import graph_tool.all as gt
    except ImportError as error:
        raise MissingDependencyError(
            "The SBM needs graph-tool, which PyPI does not have. Install it with: "
            "conda install -c conda-forge graph-tool"
        ) from error
    return gt


def _build_block_state(adjacency: Any, codes: np.ndarray, degree_corrected: bool) -> Any:
    gt, edges = _import_graph_tool(), sparse.triu(adjacency, format="coo")
    graph = gt.Graph(adjacency.shape[0], directed=False)
    graph.add_edge_list(np.column_stack([edges.row, edges.col]))
    return gt.BlockState(graph, b=graph.new_vp("int", vals=codes), deg_corr=degree_corrected)


def sbm(
    network: Network,
    *,
    communities: int | None = None,
    degree_corrected: bool = True,
    rng: Seed = 0,
) -> pd.Series:
    """Fit a stochastic block model by minimum description length, ignoring edge weights.

    Parameters
    ----------
    communities
        The exact number of blocks. By default, that with the shortest description.
    degree_corrected
        Whether the model includes each sample's degree.

    Returns
    -------
    Series
        The block of each sample id.

    References
    ----------
    Peixoto (2017). Nonparametric Bayesian inference of the microcanonical stochastic block model.
    Physical Review E 95, 012317.
    """
    gt, generator = _import_graph_tool(), create_generator(rng)
    adjacency = get_ordered_adjacency(network, communities)
    codes = search_blocks(adjacency, degree_corrected, communities, generator)
    if communities is None and adjacency.nnz:
        # With more threads, the same seed does not repeat.
        with _graph_tool_lock, gt.openmp_context(nthreads=1):
            gt.seed_rng(int(generator.integers(1, 2**31)))  # 0 would ask for a random seed
            state = _build_block_state(adjacency, codes, degree_corrected)
            state.mcmc_sweep(beta=np.inf, niter=1)
            codes = state.get_blocks().a.copy()
            del state
    return build_labels(codes, network.ids, communities)


def description_length(network: Network, labels: Any, *, degree_corrected: bool = True) -> float:
    """Return graph-tool's description length of the network under these blocks, in nats."""
    codes = encode_labels(labels, network.ids)
    with _graph_tool_lock:
        return float(_build_block_state(network.adjacency, codes, degree_corrected).entropy())
