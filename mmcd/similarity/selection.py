"""Selection of each row's k largest entries: in NumPy for a small matrix, compiled for a large one.

A sample is never its own neighbour, and a tie goes to the sample with the lowest rank. A pair
with no evidence (NaN, not stored, or no shared modality) is never selected.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

from mmcd._core.jit import compile_kernel


class Neighbours(NamedTuple):
    """Each row's neighbours by descending value, padded with index -1 and value -inf."""

    indices: np.ndarray
    values: np.ndarray

    def to_sparse(self) -> sparse.csr_array:
        """Return the directed graph with an edge from each row to each of its neighbours."""
        filled = self.indices >= 0
        indptr = np.append(0, filled.sum(axis=1).cumsum())
        shape = (len(filled), len(filled))
        return sparse.csr_array((self.values[filled], self.indices[filled], indptr), shape)


class Selection(NamedTuple):
    """The neighbours so far, each sample's rank, and its modalities as packed bits."""

    indices: np.ndarray
    values: np.ndarray
    rank: np.ndarray
    modalities: np.ndarray


def create_selection(k: int, rank: np.ndarray, present: np.ndarray) -> Selection:
    shape = len(rank), k
    modalities = np.packbits(np.ascontiguousarray(present), axis=1)
    return Selection(
        np.full(shape, -1, np.int32), np.full(shape, -np.inf), rank.astype(np.int32), modalities
    )


def _mask_unknown_pairs(
    tile: np.ndarray, row_modalities: np.ndarray, column_modalities: np.ndarray
) -> np.ndarray:
    """Return a copy of `tile`, with -inf for each pair that has no evidence."""
    masked = np.fmax(tile, -np.inf)
    if not np.bitwise_and.reduce(np.vstack([row_modalities, column_modalities])).any():
        masked[~(row_modalities[:, None] & column_modalities).any(axis=2)] = -np.inf
    return masked


def initialise_bounds(
    selection: Selection, tile: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    """If `rows` are empty, fill them with a lower bound that `k` entries of `tile` will displace.

    `insert_tile` then skips the other entries, for which a vectorised partition is cheaper.
    """
    count = selection.indices.shape[1] + 1  # one entry may be the row's own sample
    if len(columns) < count or (selection.indices[rows, 0] >= 0).any():
        return
    masked = _mask_unknown_pairs(tile, selection.modalities[rows], selection.modalities[columns])
    masked.partition(-count)
    selection.values[rows] = np.nextafter(masked[:, -count, None], -np.inf)


def select_from_matrix(selection: Selection, matrix: np.ndarray) -> None:
    """Fill `selection` from a whole matrix."""
    k = selection.indices.shape[1]
    matrix = _mask_unknown_pairs(matrix, selection.modalities, selection.modalities)
    np.fill_diagonal(matrix, -np.inf)
    bounds = np.maximum(np.partition(matrix, -k)[:, -k, None], np.finfo(matrix.dtype).min)
    rows, columns = np.divmod(np.flatnonzero(matrix >= bounds), len(matrix))
    values = matrix[rows, columns]
    positions = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = positions < k
    order = np.lexsort((selection.rank[columns], -values, rows))[kept]
    selection.indices[rows[kept], positions[kept]] = columns[order]
    selection.values[rows[kept], positions[kept]] = values[order]


@compile_kernel(inline="always")
def _insert(
    indices: np.ndarray,
    values: np.ndarray,
    rank: np.ndarray,
    modalities: np.ndarray,
    row: np.uint64,
    column: np.uint64,
    value: float,
) -> None:
    # A single exit and unsigned indices keep numba's reference counts and sign checks out.
    shared = 0
    for word in range(modalities.shape[1]):
        shared |= modalities[row, word] & modalities[column, word]
    k = position = values.shape[1] if row != column and shared and value > -np.inf else 0
    while position:
        previous = np.uint64(position - 1)
        rival = values[row, previous]
        if rival >= value and (rival > value or rank[indices[row, previous]] < rank[column]):
            break
        if position < k:
            values[row, np.uint64(position)] = rival
            indices[row, np.uint64(position)] = indices[row, previous]
        position -= 1
    if position < k:
        values[row, np.uint64(position)] = value
        indices[row, np.uint64(position)] = column


@compile_kernel()
def insert_tile(
    selection: Selection, tile: np.ndarray, rows: np.ndarray, columns: np.ndarray, mirror: bool
) -> None:
    """Insert a tile's entries, and with `mirror` those of its transpose too."""
    indices, values, rank, modalities = selection
    row_bounds, column_bounds = np.empty(len(rows), tile.dtype), np.empty(len(columns), tile.dtype)
    for r in range(len(rows)):
        row_bounds[r] = values[rows[r], -1]
    for c in range(len(columns)):
        column_bounds[c] = values[columns[c], -1] if mirror else np.nan
    # Few entries reach a bound. Flagging them and listing the flagged words takes no branch.
    flags = np.zeros((len(columns) + 7) // 8 * 8, np.uint8)
    words, flagged = flags.view(np.uint64), np.empty(len(flags) // 8 + 1, np.uint64)
    for r in range(len(rows)):
        row, bound, count = np.uint64(rows[r]), row_bounds[r], np.uint64(0)
        for c in range(len(columns)):
            flags[c] = (tile[r, c] >= bound) | (tile[r, c] >= column_bounds[c])
        for w in range(len(words)):
            flagged[count] = w
            count += np.uint64(words[w] != 0)
        for f in range(count):
            word = words[flagged[f]]
            while word:
                offset = np.uint64(8) * flagged[f] + trailing_zeros(word) // np.uint64(8)  # type: ignore[call-arg]
                word &= word - np.uint64(1)
                column, value = np.uint64(columns[offset]), tile[r, offset]
                if value >= bound:
                    _insert(indices, values, rank, modalities, row, column, value)
                    bound = tile.dtype.type(values[row, -1])
                if value >= column_bounds[offset]:
                    _insert(indices, values, rank, modalities, column, row, value)
                    column_bounds[offset] = values[column, -1]


@compile_kernel()
def insert_csr(
    selection: Selection, indptr: np.ndarray, columns: np.ndarray, data: np.ndarray
) -> None:
    """Insert the non-zero entries of a CSR matrix."""
    indices, values, rank, modalities = selection
    for r in range(len(indptr) - 1):
        for e in range(indptr[r], indptr[r + 1]):
            if data[e] >= values[r, -1] and data[e] != 0:
                row, column = np.uint64(r), np.uint64(columns[e])
                _insert(indices, values, rank, modalities, row, column, data[e])
