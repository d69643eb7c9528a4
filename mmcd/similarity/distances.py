"""The distances within a Space, and their moments."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.resources import map_threads
from mmcd.similarity.tiles import align_tiles, map_upper_tiles
from mmcd.types import Space, compute_hash_order
from mmcd.types.similarity import Span, Tiles

_MAX_DOUBLE_PRECISION_SAMPLES = 10_000  # above this, speed matters more than near ties
_MOMENT_GROUP_SIZE = 256


def augment_points(points: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Centre `points`, which minimises rounding, and append 1 and the squared norm over -2."""
    augmented = np.ones((len(points), points.shape[1] + 2), np.result_type(dtype, np.float32))
    centred = augmented[:, :-2]
    np.subtract(points, points.mean(axis=0, dtype=float), out=centred, casting="same_kind")
    augmented[:, -1] = np.einsum("ij,ij->i", centred, centred) / -2
    return augmented


def compute_squares(augmented: np.ndarray, rows: Span, columns: Span, sign: int = 1) -> np.ndarray:
    """Return `sign` times the squared distances between augmented points, by one product."""
    left = augmented[rows] * (-2 * sign)
    left[:, -2:] = left[:, :-3:-1]
    return left @ augmented[columns].T


def create_distance_tiles(
    space: Space, ids: pd.Index | None = None, *, squared: bool = False
) -> Tiles:
    """Create a function from `rows` and `columns` to that tile of the distance matrix.

    Parameters
    ----------
    ids
        The samples of the matrix, by default those of `space`. One that it lacks has NaN.
    squared
        Whether to square the distances.

    Returns
    -------
    Callable
        It takes slices or index arrays, and returns a new array.
    """
    if (matrix := space.distances) is not None:
        indices = np.arange(len(matrix))

        def read_tile(rows: Span, columns: Span) -> np.ndarray:
            return matrix[np.ix_(indices[rows], indices[columns])] ** (2 if squared else 1)

        return align_tiles(read_tile, space.ids, ids)
    is_small = len(space.ids) <= _MAX_DOUBLE_PRECISION_SAMPLES
    augmented = augment_points(space.points, space.points.dtype if is_small else np.dtype("f4"))
    tolerances = -32 * np.finfo(augmented.dtype).eps * augmented[:, -1:]

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        tile = compute_squares(augmented, rows, columns)
        tile[tile < tolerances[rows]] = 0  # so that identical rows tie exactly
        return tile if squared else np.sqrt(tile, out=tile)

    return align_tiles(compute_tile, space.ids, ids)


def compute_radii(space: Space) -> np.ndarray:
    """Return each sample's distance from the mean of all samples."""
    if space.distances is None:
        return np.linalg.norm(space.points - space.points.mean(axis=0), axis=1)
    mean_squares = np.einsum("ij,ij->i", space.distances, space.distances) / len(space.ids)
    return np.sqrt(np.maximum(mean_squares - mean_squares.mean() / 2, 0))


class Moments(NamedTuple):
    """Statistics of a symmetric matrix over its distinct pairs."""

    mean: float
    deviation: float
    maximum: float

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` to z-scores in place. They are all 0 if the pairs do not vary."""
        values -= self.mean
        values *= 1 / self.deviation if self.deviation > 1e-6 * abs(self.mean) else 0
        return values


def compute_moments(tiles: Tiles, n: int, groups: list[np.ndarray] | None = None) -> Moments:
    """Return the moments over all pairs, or over the pairs within each of `groups`."""

    def summarise_tile(rows: Span, columns: Span) -> list[float]:
        tile = tiles(rows, columns).astype(float, copy=False)
        values = tile[~np.tri(len(tile), dtype=bool)] if rows is columns else tile.ravel()
        return [len(values), values.sum(), values @ values, values.max(initial=0)]

    if groups is None:
        summaries = np.array(map_upper_tiles("Measuring the distances", summarise_tile, n))
    else:
        summaries = np.array(map_threads(lambda group: summarise_tile(group, group), groups))
    count, total, square_total = summaries[:, :3].sum(axis=0).tolist()
    mean = total / max(count, 1)
    variance = max(square_total / max(count, 1) - mean**2, 0)
    return Moments(mean, variance**0.5, float(summaries[:, 3].max()))


def compute_distance_moments(space: Space, *, approximate: bool = False) -> Moments:
    """Compute the mean, standard deviation and maximum of the distances within `space`.

    Parameters
    ----------
    approximate
        Estimate them in linear time, from random groups that between them hold every sample.

    Returns
    -------
    Moments
        Its `standardise` method converts distances to z-scores.
    """
    tiles, n = create_distance_tiles(space), len(space.ids)
    if not approximate:
        return compute_moments(tiles, n)
    groups = np.array_split(compute_hash_order(space.ids), max(n // _MOMENT_GROUP_SIZE, 1))
    outermost = np.argsort(compute_radii(space))[-8 * _MOMENT_GROUP_SIZE :]
    maximum = float(tiles(outermost, outermost).max())
    return compute_moments(tiles, n, groups)._replace(maximum=maximum)
