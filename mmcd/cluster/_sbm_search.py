"""Greedy minimisation of the block model's description length.

It starts from many small blocks and alternates moving samples with merging blocks, as graph-tool's
own fit does, then halves every block and descends again. graph-tool proposes moves at random;
evaluating every likely block needs far fewer sweeps. The length omits its constant terms.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.sparse.csgraph import connected_components, dijkstra

from mmcd._core.jit import compile_kernel
from mmcd._core.linalg import sum_rows

_SPLIT_ATTEMPTS = 5
_GRID_STEP, _GRID_END, _LOG_2 = 0.01, 30.0, float(np.log(2))


class Model(NamedTuple):
    """The graph in CSR form, and the lookup tables."""

    indptr: np.ndarray
    indices: np.ndarray
    degree_class: np.ndarray
    log_factorial: np.ndarray
    szekeres: np.ndarray
    degree_corrected: bool


class Blocks(NamedTuple):
    """A partition and its counts; `edges[r, r]` counts an edge inside block r once."""

    codes: np.ndarray
    edges: np.ndarray
    volumes: np.ndarray
    sizes: np.ndarray
    degree_counts: np.ndarray


@cache
def _build_szekeres_table() -> np.ndarray:
    """Tabulate log f(u) and g(u), where q(e, n) ~ f(u) exp(sqrt(e) g(u)) / e and u = n / sqrt(e).

    q(e, n) counts the ways to write e as a sum of at most n positive integers.
    """
    u = np.arange(1, _GRID_END / _GRID_STEP + 3) * _GRID_STEP
    v = u.copy()
    for _ in range(200):
        v = u * np.sqrt(scipy.special.spence(np.exp(-v)))
    log_f = np.log(v / (2**1.5 * np.pi * u)) - np.log1p(-np.exp(-v) * (1 + u**2 / 2)) / 2
    return np.column_stack([log_f, 2 * v / u - u * np.log1p(-np.exp(-v))])


@compile_kernel(inline="always", error_model="numpy")
def _compute_block_cost(
    volume: int, size: int, log_factorial: np.ndarray, szekeres: np.ndarray, corrected: bool
) -> float:
    if not corrected:
        return volume * np.log(max(size, 1)) - log_factorial[size]
    if volume == 0 or size == 1:
        return log_factorial[volume]
    root = np.sqrt(volume)
    position = max(min(min(size, volume) / root, _GRID_END) / _GRID_STEP - 1, 0.0)
    index, fraction = int(position), position - int(position)
    log_f = szekeres[index, 0] + fraction * (szekeres[index + 1, 0] - szekeres[index, 0])
    g = szekeres[index, 1] + fraction * (szekeres[index + 1, 1] - szekeres[index, 1])
    return log_factorial[volume - 1] + log_f + root * g


@compile_kernel(error_model="numpy")
def _sweep_samples(model: Model, blocks: Blocks, order: np.ndarray, rounds: int) -> None:
    """Move each sample to its best block, and revisit the neighbours of those that moved."""
    indptr, indices, degree_class, table, szekeres, corrected = model
    codes, edges, volumes, sizes, degree_counts = blocks
    edges_to, adjacent = np.zeros(len(sizes), np.int64), np.empty(len(sizes) + 1, np.int64)
    pending = np.ones(len(codes), np.bool_)
    for _ in range(rounds):
        for i in order:
            own, degree, kind = codes[i], indptr[i + 1] - indptr[i], degree_class[i]
            if not pending[i] or sizes[own] == 1:
                continue
            pending[i], count, main = False, 0, own
            for e in range(indptr[i], indptr[i + 1]):
                t = codes[indices[e]]
                adjacent[count] = t
                count += edges_to[t] == 0
                edges_to[t] += 1
                main = t if edges_to[t] > edges_to[main] else main
            # Remove the sample, compute its cost in each block, and add it to the cheapest.
            best = own
            for change in (-1, 1):
                for c in range(count):
                    edges[best, adjacent[c]] += change * edges_to[adjacent[c]]
                    edges[adjacent[c], best] = edges[best, adjacent[c]]
                volumes[best] += change * degree
                sizes[best] += change
                degree_counts[best, kind] += change
                lowest = np.inf
                for s in range(len(sizes) if change < 0 else 0):
                    # Skip a block with few edges to the block that most neighbours are in.
                    if s != own and 5 * edges[main, s] * degree < edges_to[main] * volumes[s]:
                        continue
                    cost = -_LOG_2 * edges_to[s] - 1e-9 * (s == own)
                    for c in range(count):
                        between = edges[s, adjacent[c]]
                        cost -= table[between + edges_to[adjacent[c]]] - table[between]
                    cost += _compute_block_cost(
                        volumes[s] + degree, sizes[s] + 1, table, szekeres, corrected
                    )
                    cost -= _compute_block_cost(volumes[s], sizes[s], table, szekeres, corrected)
                    if corrected:
                        cost -= table[degree_counts[s, kind] + 1] - table[degree_counts[s, kind]]
                    if cost < lowest:
                        lowest, best = cost, s
            for c in range(count):
                edges_to[adjacent[c]] = 0
            if best != own:
                codes[i] = best
                for e in range(indptr[i], indptr[i + 1]):
                    pending[indices[e]] = True


@compile_kernel()
def _compute_merge_costs(model: Model, blocks: Blocks) -> tuple[np.ndarray, float]:
    """Return the change in length from merging each pair, and the blocks' current length."""
    _, _, _, table, szekeres, corrected = model
    _, edges, volumes, sizes, degree_counts = blocks
    count = len(sizes)
    own, costs, total = np.zeros(count), np.full((count, count), np.inf), 0.0
    for r in range(count):
        own[r] = _compute_block_cost(volumes[r], sizes[r], table, szekeres, corrected)
        for number in degree_counts[r]:
            own[r] -= corrected * table[number]
        for t in range(count):
            own[r] -= table[edges[r, t]]
            total += table[edges[r, t]] * (t < r)
        total += own[r] - _LOG_2 * edges[r, r]
    for r in range(count):
        for s in range(r):
            if edges[r, s] == 0 and count > 64:
                continue
            joined = _compute_block_cost(
                volumes[r] + volumes[s], sizes[r] + sizes[s], table, szekeres, corrected
            )
            for kind in range(degree_counts.shape[1] * corrected):
                joined -= table[degree_counts[r, kind] + degree_counts[s, kind]]
            for t in range(count):
                joined -= table[edges[r, t] + edges[s, t]] * (t != r and t != s)
            joined -= table[edges[r, r] + edges[s, s] + edges[r, s]] + _LOG_2 * edges[r, s]
            costs[r, s] = joined - own[r] - own[s] - table[edges[r, s]]
    return costs, total


def _count_blocks(model: Model, codes: np.ndarray) -> Blocks:
    codes = np.unique(codes, return_inverse=True)[1].astype(np.int64)
    count, degrees, kinds = codes.max() + 1, np.diff(model.indptr), model.degree_class.max() + 1
    pairs = np.repeat(codes, degrees) * count + codes[model.indices]
    edges = np.bincount(pairs, minlength=count**2).reshape(count, count)
    volumes = edges.sum(axis=1)
    edges[np.diag_indices(count)] //= 2
    degree_counts = np.bincount(codes * kinds + model.degree_class, minlength=count * kinds)
    return Blocks(codes, edges, volumes, np.bincount(codes), degree_counts.reshape(count, kinds))


def _compute_prior_cost(count: int, n: int, edge_count: int) -> float:
    """Return the description length of the block sizes and the edge counts between blocks."""

    def log_choose(total: float, chosen: float) -> float:
        return -np.log(total + 1) - scipy.special.betaln(total - chosen + 1, chosen + 1)

    return log_choose(count * (count + 1) / 2 + edge_count - 1, edge_count) + log_choose(
        n - 1, count - 1
    )


def _merge_blocks(blocks: Blocks, costs: np.ndarray, saving: float, max_merges: int) -> np.ndarray:
    """Merge the cheapest pair, and further disjoint pairs that cost less than `saving`."""
    count = len(costs)
    partner = costs.argmin(axis=1)
    cheapest, target, used = costs.min(axis=1), np.arange(count), set[int]()
    for r in np.argsort(cheapest, kind="stable")[:max_merges]:
        if used and cheapest[r] >= saving:
            break
        if not used & {r, partner[r]}:
            target[max(r, 1)] = partner[r]
            used |= {r, partner[r]}
    return target[blocks.codes]


def search_blocks(
    adjacency: Any, degree_corrected: bool, count: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Return the partition with the shortest description found, with `count` blocks if given."""
    n, edge_count = adjacency.shape[0], adjacency.nnz // 2
    model = Model(
        adjacency.indptr.astype(np.int64),
        adjacency.indices.astype(np.int32),
        np.unique(np.diff(adjacency.indptr), return_inverse=True)[1].astype(np.int64),
        scipy.special.gammaln(np.arange(2 * edge_count + n + 2) + 1.0),
        _build_szekeres_table(),
        bool(degree_corrected),
    )
    order = rng.permutation(n)
    seeds = order[: max(int(n**0.5), 3 * (count or 0))]
    nearest_seed = dijkstra(
        adjacency, indices=seeds, unweighted=True, min_only=True, return_predecessors=True
    )[2]
    # A component without a seed starts as its own block, unless there are too many.
    component_count, components = connected_components(adjacency, directed=False)
    if component_count <= 3 * len(seeds):
        nearest_seed = np.where(nearest_seed < 0, n + components, nearest_seed)
    best, shortest = _minimise_length(model, nearest_seed, order, count)
    for attempt in range(_SPLIT_ATTEMPTS):
        # Splitting by degree separates hubs; splitting by diffusion separates merged groups.
        cut = _diffuse_within_blocks(adjacency, best, rng) if attempt % 3 else np.diff(model.indptr)
        above = cut > pd.Series(cut).groupby(best).transform("median").to_numpy()
        codes, length = _minimise_length(model, 2 * best + above, order, count)
        if length < shortest:
            best, shortest = codes, length
    blocks = _count_blocks(model, best)
    _sweep_samples(model, blocks, order, 30)
    return blocks.codes


def _minimise_length(
    model: Model, codes: np.ndarray, order: np.ndarray, count: int | None
) -> tuple[np.ndarray, float]:
    """Sweep and merge until the length stops falling, or down to `count` blocks."""
    n, edge_count, min_count = len(codes), len(model.indices) // 2, count or 1
    blocks, best, shortest = _count_blocks(model, codes), codes, np.inf
    _sweep_samples(model, blocks, order, 4)
    while True:
        _sweep_samples(model, blocks, order, 2)
        size = len(blocks.sizes)
        costs, length = _compute_merge_costs(model, blocks)
        length += _compute_prior_cost(size, n, edge_count)
        if length >= shortest and not count:
            return best, shortest
        best, shortest = blocks.codes, length
        if size <= min_count:
            return best, shortest if size == min_count else np.inf
        saving = _compute_prior_cost(size, n, edge_count) - _compute_prior_cost(
            size - 1, n, edge_count
        )
        max_merges = min(size // 3 + 1, size - min_count)
        blocks = _count_blocks(model, _merge_blocks(blocks, costs, saving, max_merges))


def _diffuse_within_blocks(
    adjacency: Any, codes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Diffuse random values within each block, which approximates its Fiedler vector."""
    inside = adjacency.copy()
    inside.data = 1.0 * (np.repeat(codes, np.diff(inside.indptr)) == codes[inside.indices])
    values, counts = rng.standard_normal(len(codes)), sum_rows(inside) + 1
    for _ in range(12):
        values = (values + inside @ values) / counts
    return values
