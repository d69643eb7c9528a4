"""Leiden at many resolutions, each run starting from the partition of the next finer one.

Choosing a level takes hundreds of runs, and igraph's are too slow for that: see the "scan" rows of
benchmarks/stages.py.
"""

from typing import Any, NamedTuple

import numpy as np

from mmcd._core.jit import compile_kernel
from mmcd._core.linalg import sum_rows
from mmcd._core.products import to_csr_arrays

type _Arrays = tuple[np.ndarray, ...]  # numba dispatches on a plain tuple far faster


class Graph(NamedTuple):
    """A CSR adjacency without loops. `degrees` include the loops that aggregation makes."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray


@compile_kernel()
def _move_nodes(
    graph: _Arrays, codes: np.ndarray, parents: np.ndarray, penalty: float, spare_count: int
) -> None:
    """Move nodes to the community that gains most: a neighbour's, or one of `spare_count` new.

    Given `parents`, this is Leiden's refinement: single nodes join others with the same parent.
    """
    starts, neighbours, weights, degrees = graph
    node_count, is_refining = len(degrees), len(parents) > 0
    volumes, link_weights = np.zeros(node_count + spare_count), np.zeros(node_count + spare_count)
    candidates, queue = np.zeros(node_count + 1, np.int32), np.zeros(node_count, np.int32)
    is_queued = np.zeros(node_count, np.int32)
    for node in range(node_count):
        volumes[codes[node]] += degrees[node]
        queue[node], is_queued[node] = node, 1
    head, queue_length, empty_code = 0, node_count, node_count
    while queue_length:
        node = queue[head]
        head = head + 1 if head + 1 < node_count else 0
        queue_length -= 1
        is_queued[node] = 0
        own, candidate_count = codes[node], 0
        if is_refining and volumes[own] > degrees[node]:
            continue
        # Unsigned indices keep numba's checks for negative ones out of the inner loop.
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            other = np.uint32(neighbours[edge])
            if not is_refining or parents[other] == parents[node]:
                code = np.uint32(codes[other])
                candidates[candidate_count] = code
                candidate_count += link_weights[code] == 0
                link_weights[code] += weights[edge]
        volumes[own] -= degrees[node]
        cost = penalty * degrees[node]
        best, best_gain = own, link_weights[own] - cost * volumes[own] + 1e-9 * degrees[node]
        for index in range(candidate_count):
            candidate = candidates[index]
            gain = link_weights[candidate] - cost * volumes[candidate]
            if gain > best_gain:
                best, best_gain = candidate, gain
            link_weights[candidate] = 0
        # A small group that joined a neighbour at a higher resolution must be able to leave it.
        if best_gain < 0 and empty_code < len(volumes):
            best = empty_code
            empty_code += 1
        volumes[best] += degrees[node]
        codes[node] = best
        if best != own and not is_refining:
            for edge in range(starts[node], starts[node + 1]):
                neighbour = neighbours[edge]
                if not is_queued[neighbour] and codes[neighbour] != best:
                    queue[(head + queue_length) % node_count] = neighbour
                    is_queued[neighbour] = 1
                    queue_length += 1


@compile_kernel()
def _renumber_codes(codes: np.ndarray) -> int:
    """Number the codes from 0 in order of appearance, and return their count."""
    numbers, count = np.zeros(2 * len(codes), np.int32), 0  # from 1; 0 is a code not yet seen
    for node in range(len(codes)):
        if not numbers[codes[node]]:
            count += 1
            numbers[codes[node]] = count
        codes[node] = numbers[codes[node]] - 1
    return count


def _optimise_codes(graph: Graph, codes: np.ndarray, parents: np.ndarray, penalty: float) -> int:
    """Move nodes until none gains, renumber `codes` in place, and return their count."""
    _move_nodes(tuple(graph), codes, parents, penalty, len(codes))
    return _renumber_codes(codes)


@compile_kernel()
def _sum_links(graph: _Arrays, codes: np.ndarray, order: np.ndarray, aggregated: _Arrays) -> None:
    """Fill `aggregated`. `order` lists the nodes that are kept, sorted by code."""
    starts, neighbours, weights, degrees = graph
    new_starts, new_neighbours, new_weights, new_degrees = aggregated
    link_weights, edge_count, index = np.zeros(len(new_degrees)), 0, 0
    for code in range(len(new_degrees)):
        while index < len(order) and codes[order[index]] == code:
            node = order[index]
            index += 1
            new_degrees[code] += degrees[node]
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                other = codes[np.uint32(neighbours[edge])]
                if other < 0:
                    new_degrees[code] -= weights[edge]
                elif other != code:
                    new_neighbours[edge_count] = other
                    edge_count += link_weights[other] == 0
                    link_weights[other] += weights[edge]
        for new_edge in range(new_starts[code], edge_count):
            new_weights[new_edge] = link_weights[new_neighbours[new_edge]]
            link_weights[new_neighbours[new_edge]] = 0
        new_starts[code + 1] = edge_count


def aggregate_graph(graph: Graph, codes: np.ndarray, count: int) -> Graph:
    """Return the graph with a node for each of `count` codes, less the nodes that are coded -1."""
    capacity = min(len(graph.neighbours), count * count) + 1
    starts, degrees = np.zeros(count + 1, np.int64), np.zeros(count)
    neighbours, weights = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    order = codes.argsort(kind="stable")[np.count_nonzero(codes < 0) :]
    _sum_links(tuple(graph), codes, order, (starts, neighbours, weights, degrees))
    return Graph(starts, neighbours[: starts[-1]], weights[: starts[-1]], np.maximum(degrees, 0))


def build_graph(adjacency: Any) -> Graph:
    return Graph(*to_csr_arrays(adjacency), sum_rows(adjacency).astype(float))


def _create_singletons(graph: Graph) -> np.ndarray:
    return np.arange(len(graph.degrees), dtype=np.int32)


def _run_leiden(graph: Graph, codes: np.ndarray, penalty: float) -> None:
    """Move, refine and aggregate, until nothing is left to aggregate. `codes` change in place."""
    if _optimise_codes(graph, codes, codes[:0], penalty) == len(codes):
        return
    refined = _create_singletons(graph)
    count = _optimise_codes(graph, refined, codes, penalty)
    if count < len(codes):
        coarse_codes = np.empty(count, np.int32)
        coarse_codes[refined] = codes
        _run_leiden(aggregate_graph(graph, refined, count), coarse_codes, penalty)
        codes[:] = coarse_codes[refined]


def sweep_resolutions(graph: Graph, resolutions: np.ndarray) -> np.ndarray:
    """Return a row of codes for each of the ascending resolutions. The nodes' order is the seed."""
    codes, volume = _create_singletons(graph), graph.degrees.sum() or 1.0
    partitions = np.empty((len(resolutions), len(codes)), np.int32)
    for partition, resolution in zip(partitions[::-1], resolutions[::-1], strict=True):
        _run_leiden(graph, codes, resolution / volume)
        partition[:] = codes
    return partitions


def coarsen_graph(graph: Graph, resolution: float, max_nodes: int) -> tuple[Graph, np.ndarray]:
    """Return a graph of small communities, with about `max_nodes`, and each node's index in it."""
    coarse_nodes, penalty = _create_singletons(graph), resolution / (graph.degrees.sum() or 1.0)
    while len(graph.degrees) > max_nodes:
        codes = _create_singletons(graph)
        count = _optimise_codes(graph, codes, codes[:0], penalty)
        if count > 0.9 * len(codes):
            break
        graph, coarse_nodes = aggregate_graph(graph, codes, count), codes[coarse_nodes]
    return graph, coarse_nodes


def refine_partition(graph: Graph, codes: np.ndarray, resolution: float) -> np.ndarray:
    """Return the codes after single nodes have moved. A community that all would leave is kept."""
    refined = codes.astype(np.int32)
    _move_nodes(tuple(graph), refined, refined[:0], resolution / (graph.degrees.sum() or 1.0), 0)
    while (is_emptied := np.bincount(refined, minlength=codes.max() + 1) == 0).any():
        np.copyto(refined, codes, where=is_emptied[codes], casting="same_kind")
    return refined
