"""The network, in a force-directed layout."""

import random
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mmcd._core.linalg import invert_or_zero, normalise_by_degree
from mmcd.network import knn_network
from mmcd.network._modularity import use_igraph_generator
from mmcd.plot._samples import (
    Labels,
    Source,
    align_labels,
    draw_points,
    format_sample_count,
    get_result,
)
from mmcd.plot._theme import GREY, ensure_axes, subplots, themed
from mmcd.types import Network, Similarity, compute_hash_order
from mmcd.types.network import build_igraph

MAX_NODES, MAX_EDGES = 1500, 2500


@themed
def network(
    network: Network | Source, labels: Labels | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the samples as points, in a layout that does not depend on the labels.

    Parameters
    ----------
    network
        A Network, a Result or an Assessment. Of more than 1,500 samples, 1,500 are drawn, each
        with the edges of the samples nearest to it.
    labels
        What colours the points. By default, the result's communities.
    """
    if not isinstance(network, Network):
        result = get_result(network)
        network, labels = result.network, result.labels if labels is None else labels
    figure, ax = ensure_axes(ax, (5.6, 4.6))
    indices = compute_hash_order(network.ids)[:MAX_NODES]
    adjacency = _coarsen_graph(network.adjacency, indices)
    coordinates = _compute_layout(adjacency)
    edges = np.column_stack(sparse.triu(adjacency).nonzero())
    edges = np.random.default_rng(0).permutation(edges)[:MAX_EDGES]
    opacity = float(np.clip(200 / max(len(edges), 1), 0.12, 0.6))
    # A few paths with NaN breaks are much smaller than one path per edge, and still overlay.
    segments = np.pad(coordinates[edges], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    paths = [batch.reshape(-1, 2) for batch in np.array_split(segments, 25)]
    ax.add_collection(LineCollection(paths, colors=GREY, lw=0.5, alpha=opacity))
    draw_points(ax, coordinates, align_labels(labels, network.ids).iloc[indices])
    ax.spines[:].set_visible(False)
    if len(indices) < len(network.ids):
        ax.set_xlabel(format_sample_count(len(indices), len(network.ids)), fontsize=9)
    return figure


@themed
def networks(panels: Mapping[str, tuple[Network, pd.Series]]) -> Figure:
    """Draw a row of thumbnails: under each title, a network and the labels that colour it."""
    side = min(8 / len(panels), 3.2)
    figure, axes = subplots(1, len(panels), size=(side * len(panels), side + 0.3), squeeze=False)
    for ax, (title, (graph, labels)) in zip(axes.flat, panels.items(), strict=True):
        thumbnail(ax, graph, labels, 4 * side)
        ax.set_title(title)
    return figure


def thumbnail(ax: Axes, drawn: Network, labels: pd.Series, size: float) -> None:
    """Draw a network with points of area `size`, and no legend."""
    network(drawn, labels, ax)
    for points in ax.collections[1:]:
        points.set(sizes=[size], linewidth=0)
    if legend := ax.get_legend():
        legend.remove()


def _coarsen_graph(adjacency: sparse.csr_matrix, indices: np.ndarray) -> sparse.csr_matrix:
    """Return the graph on `indices`, with every other node merged into the nearest of them."""
    node_count = adjacency.shape[0]
    if len(indices) == node_count:
        return adjacency[indices][:, indices]
    *_, sources = dijkstra(
        adjacency, unweighted=True, indices=indices, min_only=True, return_predecessors=True
    )
    reached = np.flatnonzero(sources >= 0)
    entries = np.ones(len(reached)), (pd.Index(indices).get_indexer(sources[reached]), reached)
    membership = sparse.csr_array(entries, shape=(len(indices), node_count))
    similarity = Similarity(normalise_by_degree(membership @ adjacency @ membership.T))
    return knn_network(similarity, 10).adjacency


def _compute_layout(adjacency: sparse.csr_matrix) -> np.ndarray:
    """Return a Fruchterman-Reingold layout, with edges weighted by their shared neighbours.

    With equal weights, a few stray edges pull distinct communities on top of each other.
    """
    graph = build_igraph(adjacency)
    edges = graph.get_edgelist()
    weights = np.square(graph.similarity_jaccard(pairs=edges, loops=True))
    upper = sparse.csr_array((weights, np.reshape(edges, (-1, 2)).T.astype(int)), adjacency.shape)
    radius = graph.vcount() ** 0.5 / 2
    with use_igraph_generator(random.Random(0)):
        layout = graph.layout_fruchterman_reingold(
            weights=weights / weights.mean() if edges else None,
            seed=(radius * _initialise_layout(upper + upper.T)).tolist(),
            niter=45,
            start_temp=radius,
            grid=False,  # its cells would show in the drawing
        )
    return np.array(layout.coords)


def _initialise_layout(weights: sparse.csr_array) -> np.ndarray:
    """Return random coordinates smoothed over the graph, which saves two thirds of the steps."""
    coordinates = np.random.default_rng(0).normal(size=(weights.shape[0], 2))
    degrees = weights.sum(axis=1)[:, None] + 1
    for _ in range(30):
        coordinates = (weights @ coordinates + coordinates) / degrees
        coordinates -= coordinates.mean(axis=0)
    return coordinates * invert_or_zero(coordinates.std(axis=0))
