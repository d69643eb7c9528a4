"""The neighbour search, for a Similarity or for points."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmcd._core.errors import InputError, TooLargeError, check_count, format_option
from mmcd._core.resources import check_memory, share_thread_pool, split_range
from mmcd.similarity.distances import augment_points, compute_squares
from mmcd.similarity.index import PROBE_COUNT, build_cells, is_approximate, visit_cells
from mmcd.similarity.selection import (
    Neighbours,
    Selection,
    create_selection,
    initialise_bounds,
    insert_csr,
    insert_tile,
    select_from_matrix,
)
from mmcd.similarity.tiles import TILE_SIZE, map_upper_tiles
from mmcd.types import Similarity, compute_hash_rank
from mmcd.types.similarity import Cells, Span

PAPER_K = 25
MAX_SAMPLES = 2_000_000
MAX_UNCOMPILED_SAMPLES = 1_000


class NearestNeighbours(NamedTuple):
    """Row i lists the rows nearest to row i and their distances, in ascending order."""

    indices: np.ndarray
    distances: np.ndarray


def choose_k(k: int | None, n: int) -> int:
    """Check `k` for `n` samples, or return its default: 25, or `n` / 6 if that is fewer."""
    if n < 2:
        raise InputError(f"A network needs at least 2 samples; the data has {n}.")
    if n > MAX_SAMPLES:
        raise TooLargeError(
            f"mmcd takes up to {MAX_SAMPLES:,} samples, and the data has {n:,}. Run it on a "
            "subsample (data.take), and assign the rest with result.predict."
        )
    if k is None:
        return min(PAPER_K, max(3, n // 6), n - 1)
    try:
        return check_count("k", k, 1, n - 1)
    except InputError as error:
        raise InputError(f"{error} Each of {n} samples has only {n - 1} others.") from None


def find_most_similar(similarity: Similarity, k: int, rank: np.ndarray | None = None) -> Neighbours:
    """Find each sample's `k` most similar others: exactly, unless `similarity` has cells.

    A tie goes to the lowest `rank`, which by default comes from a hash of the ids.
    """
    n = len(similarity.ids)
    k = min(k, n - 1)
    job = f"A network of {n:,} samples with {format_option('k', k)}"
    check_memory(60 * n * k, job, "Use a smaller k.")
    rank = compute_hash_rank(similarity.ids) if rank is None else rank
    present = np.ones((n, 1), bool) if similarity.present is None else similarity.present
    selection = create_selection(k, rank, np.asarray(present))
    if k and n <= MAX_UNCOMPILED_SAMPLES:
        matrix = _read_tile(similarity, slice(0, n), slice(0, n))
        select_from_matrix(selection, matrix)
    elif k and similarity.is_sparse:
        matrix = sparse.csr_array(similarity.values, dtype=float)
        insert_csr(selection, matrix.indptr.astype(int), matrix.indices.astype(int), matrix.data)
    elif k:
        with share_thread_pool():
            _search_tiles(similarity, selection)
    return Neighbours(selection.indices, selection.values)


def _read_tile(similarity: Similarity, rows: Span, columns: Span) -> np.ndarray:
    tile = similarity.tile(rows, columns)
    tile = np.where(tile == 0, np.nan, tile) if similarity.is_sparse else tile
    return np.ascontiguousarray(tile, np.result_type(tile, np.float32))


def _search_tiles(similarity: Similarity, selection: Selection) -> None:
    n = len(similarity.ids)
    samples = np.arange(n)

    def insert_block(rows: Span, columns: Span, mirror: bool = False) -> None:
        tile = _read_tile(similarity, rows, columns)
        initialise_bounds(selection, tile, samples[rows], samples[columns])
        insert_tile(selection, tile, samples[rows], samples[columns], mirror)

    def insert_block_pair(rows: slice, columns: slice) -> None:
        insert_block(rows, columns, similarity.symmetric and rows != columns)
        if not similarity.symmetric and rows != columns:
            insert_block(columns, rows)

    if similarity.cells is None:
        map_upper_tiles("Finding neighbours", insert_block_pair, n)
        return
    visit_cells("Finding neighbours", insert_block, similarity.cells)
    # A sample whose cells held too few candidates is compared with every sample.
    unfilled = np.flatnonzero(selection.indices[:, -1] < 0)
    selection.indices[unfilled], selection.values[unfilled] = -1, -np.inf
    for rows in split_range(len(unfilled), TILE_SIZE):
        for columns in split_range(n, 8 * TILE_SIZE):
            insert_block(unfilled[rows], columns)


def find_nearest_neighbours(
    points: np.ndarray,
    k: int,
    *,
    exact: bool | None = None,
    rank: np.ndarray | None = None,
    probe_count: int = PROBE_COUNT,
) -> NearestNeighbours:
    """Find each row's `k` nearest other rows by Euclidean distance, or all if there are fewer.

    Parameters
    ----------
    exact
        By default the search is exact up to 20,000 rows. Above that it compares each row with
        about 4,000 candidates, and can miss a neighbour for one that is nearly as close.
    rank
        A permutation that breaks ties and seeds the index. By default, a fixed random one.
    probe_count
        The number of index cells, of about 256 rows each, that supply a row's candidates.
        Both figures under `exact` are proportional to it.

    Returns
    -------
    NearestNeighbours
        `indices` and `distances`, with a row for each point.

    Examples
    --------
    >>> find_nearest_neighbours(np.array([[0.0], [1.0], [5.0]]), 1).indices.tolist()
    [[1], [0], [1]]
    """
    n = len(points)
    rank = np.random.default_rng(0).permutation(n) if rank is None else rank
    augmented = augment_points(points, points.dtype)
    order: np.ndarray = np.arange(n, dtype=np.int32)
    inverse = order
    cells = None
    if is_approximate(n, exact, probe_count):
        cells = build_cells(augmented[:, :-2], rank, probe_count)
        # Sorted by cell, the points of one batch fit in the cache.
        order = order[np.argsort(cells.probes[:, 0], kind="stable")]
        inverse = np.argsort(order)
        cells = Cells([inverse[members] for members in cells.members], cells.probes[order])
        augmented = augmented[order]
    tiles = partial(compute_squares, augmented, sign=-1)
    similarity = Similarity(tiles, range(n), symmetric=True, cells=cells)
    indices, values = find_most_similar(similarity, k, rank[order])
    distances = np.sqrt(np.maximum(-values, 0), dtype=augmented.dtype)
    return NearestNeighbours(order[indices[inverse]], distances[inverse])
