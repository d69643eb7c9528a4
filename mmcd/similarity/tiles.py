"""Passes over a symmetric n x n matrix that hold only one tile of it at a time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mmcd._core.errors import TooLargeError, format_option
from mmcd._core.progress import report_progress
from mmcd._core.resources import map_threads, split_range
from mmcd.types.similarity import Span, Tiles

TILE_SIZE = 384  # a tile stays in a core's cache from its product to its last use
MAX_EXHAUSTIVE_SAMPLES = 500_000


def check_exhaustive_size(n: int) -> None:
    """Raise TooLargeError if a pass over all pairs of `n` samples would take hours."""
    if n > MAX_EXHAUSTIVE_SAMPLES:
        raise TooLargeError(
            f"Comparing every pair takes up to {MAX_EXHAUSTIVE_SAMPLES:,} samples, and the data "
            f"has {n:,}. Use the default method without {format_option('exact', True)}, or run "
            "this one on a subsample (data.take) and assign the rest with result.predict."
        )


def map_upper_tiles[Output](
    name: str, function: Callable[[slice, slice], Output], n: int
) -> list[Output]:
    """Call `function(rows, columns)` in threads, for each tile on or above the diagonal.

    The schedule is round-robin, so concurrent calls share no sample, as a row or as a column.
    """
    check_exhaustive_size(n)
    blocks = split_range(n, TILE_SIZE)
    outputs = []
    with report_progress(name, len(blocks)) as advance:
        for round_index in range(len(blocks)):
            pairs = [(i, (round_index - i) % len(blocks)) for i in range(len(blocks))]
            spans = [(blocks[i], blocks[j]) for i, j in pairs if i <= j]
            outputs += map_threads(lambda span: function(*span), spans)
            advance()
    return outputs


def fill_symmetric(tiles: Tiles, n: int) -> np.ndarray:
    """Return the whole of a symmetric matrix."""
    matrix = np.empty((n, n))

    def fill_tile(rows: slice, columns: slice) -> None:
        matrix[rows, columns] = tile = tiles(rows, columns)
        if rows != columns:
            matrix[columns, rows] = tile.T

    map_upper_tiles("Comparing the samples", fill_tile, n)
    return matrix


def align_tiles(tiles: Tiles, source_ids: pd.Index, ids: pd.Index | None) -> Tiles:
    """Reindex a matrix from `source_ids` to `ids`, with NaN for a sample that it lacks."""
    if ids is None or ids.equals(source_ids):
        return tiles
    indices = source_ids.get_indexer(ids)

    def get_tile(rows: Span, columns: Span) -> np.ndarray:
        tile = tiles(indices[rows], indices[columns])
        tile[indices[rows] < 0] = tile[:, indices[columns] < 0] = np.nan
        return tile

    return get_tile
