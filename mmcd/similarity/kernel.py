"""The scaled exponential kernel of SNF and NEMO (the paper's Equations 5 and 6)."""

import numpy as np

from mmcd._core.errors import check_number
from mmcd.prepare import Preprocessor
from mmcd.similarity.distances import compute_radii, create_distance_tiles
from mmcd.similarity.index import build_cells, is_approximate
from mmcd.similarity.neighbours import choose_k, find_most_similar
from mmcd.types import Modality, Similarity, Space, compute_hash_rank
from mmcd.types.similarity import Cells, Span, Tiles

MU = 0.5


def index_space(space: Space, exact: bool | None) -> Cells | None:
    """Return the index for searches in `space`, or None if they compare every pair."""
    if is_approximate(len(space.ids), exact) and space.distances is None:
        return build_cells(space.points, compute_hash_rank(space.ids))
    return None


def find_neighbour_distances(space: Space, k: int, cells: Cells | None = None) -> np.ndarray:
    """Return each sample's distances to its `k` nearest others, in ascending order."""
    squares = create_distance_tiles(space, squared=True)
    similarity = Similarity(lambda *span: -squares(*span), space.ids, symmetric=True, cells=cells)
    return np.sqrt(-find_most_similar(similarity, k).values)


def compute_local_scale(
    space: Space, neighbour_distances: np.ndarray, *, squared: bool = False, tight: bool = False
) -> np.ndarray:
    """Return each sample's mean distance, or mean squared distance, to its neighbours.

    A mean of 0, among identical rows, would make the kernel infinite. It is replaced by the
    smallest other scale, or with `tight` by a negligible one, as in SNFtool.
    """
    power, radii = 2 if squared else 1, compute_radii(space)
    scale = (neighbour_distances**power).sum(axis=1) / max(neighbour_distances.shape[1], 1)
    floor = float(1e-6 * radii.mean()) ** power
    is_positive = scale > floor
    if not (tight and floor):
        floor = scale[is_positive].min() if is_positive.any() else radii.max() ** power or 1
    return np.where(is_positive, scale, floor)


def create_density_tiles(distances: Tiles, scale: np.ndarray, mu: float) -> Tiles:
    """Map each distance d to its normal density, with deviation mu (scale_i + scale_j + d) / 3."""
    mu = check_number("mu", mu, 0.01, 100)

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        tile = distances(rows, columns)
        precision = tile + scale[rows, None].astype(tile.dtype)
        precision += scale[columns].astype(tile.dtype)
        np.divide(3 / mu, precision, out=precision)
        tile *= precision
        tile *= tile
        tile *= -0.5
        precision *= (2 * np.pi) ** -0.5
        return np.multiply(np.exp(tile, out=tile), precision, out=tile)

    return compute_tile


def create_kernel_tiles(
    space: Space,
    k: int,
    mu: float = MU,
    *,
    squared: bool = False,
    tight: bool = False,
    cells: Cells | None = None,
) -> Tiles:
    """Return the tiles of the kernel within `space`. See `compute_local_scale` for the options."""
    neighbour_distances = find_neighbour_distances(space, k, cells)
    scale = compute_local_scale(space, neighbour_distances, squared=squared, tight=tight)
    return create_density_tiles(create_distance_tiles(space, squared=squared), scale, mu)


def affinity(modality: Modality, *, k: int | None = None, mu: float = MU) -> Similarity:
    """Compute one modality's kernel, which is high where two samples are close for their scales.

    Parameters
    ----------
    k
        The number of neighbours whose mean distance is a sample's scale.
    mu
        The kernel's width, relative to those scales.

    Returns
    -------
    Similarity
        Over the samples of `modality`.
    """
    _, space = Preprocessor.fit_transform(modality, "paper")
    return Similarity(create_kernel_tiles(space, choose_k(k, len(space.ids)), mu), space.ids)
