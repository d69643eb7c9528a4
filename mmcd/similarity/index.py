"""An inverted-file index, which restricts a neighbour search to the k-means cells near each point.

The work per point does not grow with the number of points. The "search" rows of
benchmarks/scale.py compare it with faiss and pynndescent.
"""

from collections.abc import Callable

import numpy as np

from mmcd._core.errors import InputError, format_option
from mmcd._core.progress import map_with_progress, report_progress
from mmcd._core.resources import map_threads, split_range
from mmcd.similarity.tiles import check_exhaustive_size
from mmcd.types.similarity import Cells

MAX_EXACT_SAMPLES = 20_000  # with PROBE_COUNT probes, and proportionally fewer with fewer
CELL_SIZE, PROBE_COUNT = 256, 16
MAX_CELL_SIZE = 8 * CELL_SIZE  # only near-duplicate points exceed it
_LLOYD_ITERATIONS = 2
_MIN_CANDIDATES, _CANDIDATES_PER_PROBE = 64, 16  # centroids that a point is compared with
_BLOCK_ROWS, _MAX_BATCH_ROWS = 512, 50_000

APPROXIMATE_SEARCH_NOTE = (
    "Each sample's neighbours are the best of a few thousand nearby candidates, because there are "
    f"many samples. Pass {format_option('exact', True)} to compare every pair."
)


def check_exact(exact: bool | None, n: int) -> None:
    """Raise an error if `exact` is invalid, or is True for too many samples."""
    if exact not in (None, True, False):
        raise InputError(f"{format_option('exact', exact)} must be True, False or None.")
    if exact:
        check_exhaustive_size(n)


def is_approximate(n: int, exact: bool | None, probe_count: int = PROBE_COUNT) -> bool:
    """Return whether a search among `n` samples uses the index."""
    check_exact(exact, n)
    if exact is None:
        return n > MAX_EXACT_SAMPLES * probe_count / PROBE_COUNT
    return not exact and n > CELL_SIZE * PROBE_COUNT


def build_cells(points: np.ndarray, rank: np.ndarray, probe_count: int = PROBE_COUNT) -> Cells:
    """Index centred `points`, in which NaN is a missing coordinate. `rank` is a random order."""
    order, width = np.argsort(rank), points.shape[1]
    with report_progress("Indexing the samples"):
        # The appended columns mark the observed coordinates; a single 1 stands for all of them.
        if np.isnan(points.max()):
            augmented = np.hstack([np.nan_to_num(points), ~np.isnan(points)], dtype=np.float32)
        else:
            augmented = np.hstack([points, np.ones((len(points), 1), bool)], dtype=np.float32)
        coordinates = np.ascontiguousarray(augmented[:, :width])
        members = _bisect(coordinates, order, len(points) // CELL_SIZE)
        for _ in range(_LLOYD_ITERATIONS):
            nearest = _find_nearest_cells(augmented, width, members, 1)
            members = [cell for cell in _group_by_cell(order, nearest, 0) if len(cell)]
        probes = _find_nearest_cells(augmented, width, members, probe_count)
    members = _group_by_cell(order, probes[:, :1], len(members))
    return Cells([cell[:MAX_CELL_SIZE] for cell in members], probes)


def _bisect(points: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Split `rows` recursively along their principal axis into `count` cells of equal size."""
    if count < 2:
        return [rows]
    sample = points[rows[:CELL_SIZE]].astype(float)
    sample -= sample.mean(axis=0)
    axis = sample[0]
    for _ in range(4):  # power iteration
        axis = sample @ axis @ sample
        axis /= np.linalg.norm(axis) or 1
    left_count = count // 2
    split = len(rows) * left_count // count
    projections = points.take(rows, axis=0) @ axis.astype(np.float32)
    is_left = np.zeros(len(rows), bool)
    is_left[np.argpartition(projections, split)[:split]] = True
    left = _bisect(points, rows[is_left], left_count)
    return left + _bisect(points, rows[~is_left], count - left_count)


def _find_nearest_cells(
    augmented: np.ndarray, width: int, members: list[np.ndarray], count: int
) -> np.ndarray:
    """Return each point's `count` nearest centroids, among those near its own cell's."""
    sums = np.array([augmented.take(cell, axis=0).sum(axis=0) for cell in members])
    centroids = sums[:, :width] / np.maximum(sums[:, width:], 1)
    halves = np.square(centroids) / -2
    halves = halves.sum(axis=1, keepdims=True) if sums.shape[1] == width + 1 else halves
    weights = -np.hstack([centroids, halves])  # a point's product is least with its nearest
    cell_costs = sums @ weights.T
    count = min(count, len(members))
    candidate_count = min(max(_MIN_CANDIDATES, _CANDIDATES_PER_PROBE * count), len(members))
    nearest = np.empty((len(augmented), count), np.uint16)

    def assign_members(cell: int) -> None:
        candidates = np.argpartition(cell_costs[cell], candidate_count - 1)[:candidate_count]
        costs = augmented.take(members[cell], axis=0) @ weights[candidates].T
        rows = np.arange(len(costs))
        for probe in range(count):  # for so few, argmin is faster than argpartition
            best = costs.argmin(axis=1)
            nearest[members[cell], probe] = candidates[best]
            costs[rows, best] = np.inf

    map_threads(assign_members, range(len(members)))
    return nearest


def _group_by_cell(rows: np.ndarray, probes: np.ndarray, cell_count: int) -> list[np.ndarray]:
    """Return, for each cell, those of `rows` that probe it, in order."""
    cell_numbers = probes[rows].ravel()
    grouped = rows.repeat(probes.shape[1])[np.argsort(cell_numbers, kind="stable")]
    return np.split(grouped, np.bincount(cell_numbers, minlength=cell_count).cumsum()[:-1])


def visit_cells(
    name: str, function: Callable[[np.ndarray, np.ndarray], None], cells: Cells
) -> None:
    """Call `function(rows, columns)` in threads, to pair each sample with its cells' members once.

    Concurrent calls share no row, and the calls do not depend on the number of threads.
    """

    def visit_batch(samples: np.ndarray) -> None:
        # A sample's own cell comes first, so that few entries of the others displace a neighbour.
        for probes in np.hsplit(cells.probes, [1]):
            visitors = _group_by_cell(samples, probes, len(cells.members))
            for rows, members in zip(visitors, cells.members, strict=True):
                for block in split_range(len(rows) if len(members) else 0, _BLOCK_ROWS):
                    function(rows[block], members)

    # Nearby cells have close numbers, so each batch probes few distinct cells.
    by_cell = np.argsort(cells.probes[:, 0], kind="stable")
    batches = np.array_split(by_cell, max(8, len(by_cell) // _MAX_BATCH_ROWS))
    map_with_progress(name, visit_batch, batches)
