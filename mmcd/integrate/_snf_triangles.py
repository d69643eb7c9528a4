"""SNF's symmetric matrices, stored as the 32 x 32 tiles of their lower triangles.

Half of each matrix is never stored or computed, and a product works on one panel of 32 columns
at a time, which fits a core's cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmcd._core.jit import compile_kernel
from mmcd._core.products import (
    PANEL,
    CsrArrays,
    allocate_aligned,
    prefetch_row,
    sum_weighted_rows,
    to_csr_arrays,
    transpose_tile,
)
from mmcd._core.resources import get_thread_count, map_threads

_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

# From a symmetric matrix's row sums and diagonal to `factors` and a new diagonal. Entry (i, j) is
# multiplied by factors[i] + factors[j], which scales the rows and then symmetrises.
type Normalisation = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@compile_kernel(inline="always")
def _locate_tile(a: int, b: int, side: int) -> int:
    """Return the first row of tile (a, b), a >= b. The tiles of one panel are adjacent."""
    return (b * side - b * (b - 1) // 2 + a - b) * PANEL


@compile_kernel()
def _gather_panel(matrix: np.ndarray, b: int, panel: np.ndarray) -> None:
    side = len(panel) // PANEL
    for a in range(b):
        transpose_tile(panel, a * PANEL, matrix, _locate_tile(b, a, side))
    lower, target = matrix[_locate_tile(b, b, side) :].ravel(), panel[b * PANEL :].ravel()
    for e in range(len(target)):
        target[e] = lower[e]


@compile_kernel(inline="always")
def _average_pool(panel: np.ndarray, walk: CsrArrays) -> None:
    """Set the panel's extra last row to the mean over the pool, which the walk's last row lists."""
    indptr, indices, weights = walk
    sum_weighted_rows(panel, len(panel) - 1, panel, indices, weights, indptr[-2], indptr[-1])


@compile_kernel()
def _multiply_first(
    matrix: np.ndarray,
    walk: CsrArrays,
    halfway: np.ndarray,
    scratch: np.ndarray,
    panels: np.ndarray,
) -> None:
    """Set `halfway` to the transpose of walk @ matrix, in panels."""
    indptr, indices, weights = walk
    # A thread's first panel has the thread's number.
    side, panel, tile = len(halfway), scratch[panels[0], PANEL:], scratch[panels[0], :PANEL]
    for index, b in enumerate(panels):
        following = panels[min(index + 1, len(panels) - 1)]
        _gather_panel(matrix, b, panel[:-1])
        _average_pool(panel, walk)
        for a in range(side):
            target, upcoming = halfway[a], _locate_tile(max(a, following), min(a, following), side)
            for r in range(PANEL):
                i = a * PANEL + r
                prefetch_row(target, b * PANEL + r)
                prefetch_row(matrix, upcoming + r)
                sum_weighted_rows(tile, r, panel, indices, weights, indptr[i], indptr[i + 1])
            transpose_tile(target, b * PANEL, tile, 0)


@compile_kernel()
def _multiply_second(
    matrix: np.ndarray, walk: CsrArrays, halfway: np.ndarray, sums: np.ndarray, panels: np.ndarray
) -> float:
    """Set `matrix` to the lower triangle of walk @ halfway, and fill any rows of `sums`.

    The return value only stops the compiler from eliminating the reads that warm the cache.
    """
    indptr, indices, weights = walk
    side, checksum = len(halfway), np.float32(0)
    for index, b in enumerate(panels):
        panel, upcoming = halfway[b], halfway[panels[min(index + 1, len(panels) - 1)]]
        # Sequential reads load the panel far faster than the product's random reads.
        for i in range(side * PANEL):
            checksum += panel[i, 0] * panel[i, PANEL // 2]
        _average_pool(panel, walk)
        offset = _locate_tile(b, b, side) - b * PANEL
        for i in range(b * PANEL, side * PANEL):
            prefetch_row(upcoming, i)
            sum_weighted_rows(matrix, offset + i, panel, indices, weights, indptr[i], indptr[i + 1])
        if len(sums):
            _sum_panel(matrix, b, sums[b])
    return float(checksum)


@compile_kernel(fastmath=_FAST_MATH)
def _sum_panel(matrix: np.ndarray, b: int, sums: np.ndarray) -> None:
    """Compute what one panel and its transpose add to each row's sum."""
    offset, mirrored = _locate_tile(b, b, len(sums) // PANEL) - b * PANEL, np.zeros(PANEL)
    for i in range(b * PANEL, len(sums)):
        row, below, total = matrix[offset + i], np.float64(i >= (b + 1) * PANEL), 0.0
        for c in range(len(row)):
            total += row[c]
            mirrored[c] += below * row[c]
        sums[i] = total
    for c in range(PANEL):  # adding slices takes seconds longer to compile
        sums[b * PANEL + c] += mirrored[c]


@compile_kernel(fastmath=_FAST_MATH)
def _rescale_tile(tile: np.ndarray, a: int, b: int, scaling: np.ndarray) -> None:
    factors, diagonal = scaling[0], scaling[1]
    across = factors[b * PANEL : (b + 1) * PANEL]
    for r in range(PANEL):
        row, down = tile[r], factors[a * PANEL + r]
        for c in range(len(row)):
            row[c] *= down + across[c]
    if a == b:
        for r in range(PANEL):
            tile[r, r] = diagonal[a * PANEL + r]


@compile_kernel(fastmath=_FAST_MATH)
def _mix_matrices(
    stack: np.ndarray, scaling: np.ndarray, weights: np.ndarray, average: bool, panels: np.ndarray
) -> None:
    """Rescale each matrix, and replace it by the weighted mean of the others.

    With `average`, the first becomes the mean of them all. Prefix and suffix sums avoid
    subtracting from a total, which loses precision.
    """
    count, size, side = len(stack), PANEL * PANEL, scaling.shape[2] // PANEL
    suffixes, prefix = np.zeros((count + 1, size), np.float32), np.zeros(size, np.float32)
    for b in panels:
        for a in range(b, side):
            first = _locate_tile(a, b, side)
            for v in range(count - 1, -1, -1):
                tile = stack[v, first : first + PANEL]
                suffix, next_suffix = suffixes[v], suffixes[v + 1]
                _rescale_tile(tile, a, b, scaling[v])
                entries, weight = tile.reshape(size), weights[v]
                for e in range(size if v or average else 0):
                    suffix[e] = next_suffix[e] + weight * entries[e]
            if average:
                entries = stack[0, first : first + PANEL].reshape(size)
                suffix, scale = suffixes[0], 1 / weights.sum()
                for e in range(size):
                    entries[e] = suffix[e] * scale
                continue
            prefix[:] = 0
            for v in range(count):
                entries = stack[v, first : first + PANEL].reshape(size)
                next_suffix = suffixes[v + 1]
                weight, others = weights[v], weights[:v].sum() + weights[v + 1 :].sum()
                inverse = np.float32(1) / others
                for e in range(size):
                    own = entries[e]
                    entries[e] = (prefix[e] + next_suffix[e]) * inverse
                    prefix[e] += weight * own


@compile_kernel()
def _pack_triangle(matrix: np.ndarray, square: np.ndarray, side: int, panels: np.ndarray) -> None:
    for a in panels:
        for i in range(a * PANEL, min((a + 1) * PANEL, len(square))):
            for b in range(a + 1):
                source = square[i, b * PANEL : (b + 1) * PANEL]
                target = matrix[_locate_tile(a, b, side) + i % PANEL]
                for c in range(len(source)):
                    target[c] = source[c]


@compile_kernel()
def _unpack_triangle(
    matrix: np.ndarray, scaling: np.ndarray, square: np.ndarray, panels: np.ndarray
) -> None:
    """Write the rescaled matrix to `square`."""
    side = scaling.shape[1] // PANEL
    tile, mirror = np.empty((PANEL, PANEL), np.float32), np.empty((PANEL, PANEL), np.float32)
    for a in panels:
        for b in range(side):
            first = _locate_tile(max(a, b), min(a, b), side)
            transpose_tile(mirror, 0, matrix, first)
            for r in range(PANEL):
                for c in range(PANEL):
                    below, above = matrix[first + r, c], mirror[r, c]
                    tile[r, c] = below if a > b else above if a < b else (below + above) / 2
            _rescale_tile(tile, a, b, scaling)
            for r in range(min(PANEL, len(square) - a * PANEL)):
                target = square[a * PANEL + r, b * PANEL : (b + 1) * PANEL]
                for c in range(len(target)):
                    target[c] = tile[r, c]


class TriangleStack:
    """A stack of symmetric n x n float32 matrices, changed in place.

    The work is memory-bound, so a rescaling is deferred to the next pass over the matrix, and with
    `needs_sums` a product also computes its row sums.
    """

    def __init__(self, count: int, n: int, *, needs_sums: bool) -> None:
        self._n, self._side = n, -(-n // PANEL)
        self._length, self._needs_sums = 0, needs_sums
        starts = np.append(0, np.arange(self._side, 0, -1).cumsum() * PANEL)
        rows, padded_size = np.arange(n), self._side * PANEL
        threads = min(get_thread_count(), self._side)
        self._stack = allocate_aligned(count, starts[-1], PANEL)
        self._diagonal = starts[rows // PANEL] + rows % PANEL, rows % PANEL
        self._panels = [np.arange(thread, self._side, threads) for thread in range(threads)]
        self._halfway = allocate_aligned(self._side, padded_size + 1, PANEL)
        self._scratch = allocate_aligned(threads, padded_size + PANEL + 1, PANEL)
        self._scaling = np.zeros((count, 2, padded_size), np.float32)
        self._sums = np.zeros((self._side, padded_size))

    def append_scaled(self, matrix: np.ndarray, factors: np.ndarray, diagonal: np.ndarray) -> None:
        """Append `matrix`, with the two results of a Normalisation applied."""
        self._run(_pack_triangle, self._stack[self._length], matrix, self._side)
        self._scaling[self._length, :, : self._n] = factors, diagonal
        self._length += 1

    def diffuse(
        self, walks: list[Any], weights: np.ndarray, steps: int, normalise: Normalisation
    ) -> None:
        """Repeatedly replace each matrix by walk @ (the mean of the others) @ walk.T, normalised.

        A walk may have an extra row and column for a pool of samples that many rows step to.
        """
        padded_walks = [self._pad_walk(walk) for walk in walks]
        sums = self._sums if self._needs_sums else self._sums[:0]
        for _ in range(steps):
            self._run(_mix_matrices, self._stack, self._scaling, weights.astype(np.float32), False)
            for v, walk in enumerate(padded_walks):
                operands = self._stack[v], walk, self._halfway
                self._run(_multiply_first, *operands, self._scratch)
                self._run(_multiply_second, *operands, sums)
                self._defer_normalisation(v, normalise)

    def average(self, weights: np.ndarray, normalise: Normalisation) -> np.ndarray:
        """Return the weighted mean of the matrices, normalised, as a square array."""
        self._run(_mix_matrices, self._stack, self._scaling, weights.astype(np.float32), True)
        for b, sums in enumerate(self._sums):
            _sum_panel(self._stack[0], b, sums)
        self._defer_normalisation(0, normalise)
        # The workspace is as large as the result, and its pages are already mapped.
        square = self._halfway.reshape(-1)[: self._n**2].reshape(self._n, self._n)
        self._run(_unpack_triangle, self._stack[0], self._scaling[0], square)
        return square

    def _pad_walk(self, walk: Any) -> CsrArrays:
        indptr, indices, weights = to_csr_arrays(walk)
        padded_size = self._side * PANEL
        padded = np.pad(indptr[: self._n + 1], (0, padded_size - self._n), "edge")
        indices = np.where(indices == self._n, np.int32(padded_size), indices)
        return np.append(padded, indptr[-1]), indices, weights

    def _defer_normalisation(self, v: int, normalise: Normalisation) -> None:
        sums = self._sums.sum(axis=0)[: self._n]
        self._scaling[v, :, : self._n] = normalise(sums, self._stack[v][self._diagonal])

    def _run(self, kernel: Callable[..., object], *arguments: Any) -> None:
        map_threads(lambda panels: kernel(*arguments, panels), self._panels)
