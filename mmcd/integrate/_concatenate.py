"""Early integration: one distance on the joined features."""

import numpy as np

from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._shared import build_similarity, check_size
from mmcd.similarity.distances import compute_radii, create_distance_tiles
from mmcd.similarity.kernel import index_space
from mmcd.types import Embedding, Similarity, Space
from mmcd.types.similarity import Span


@uses_embedding()
def concatenate(data: Embedding, *, k: int | None = None, exact: bool | None = None) -> Similarity:
    """Compute the Euclidean distance on all the modalities' features side by side.

    A modality counts in proportion to its number of features. An absent sample takes that
    modality's feature means.

    Parameters
    ----------
    k
        Checked, and has no effect.
    exact
        Whether the neighbour search compares every pair. By default, up to 20,000 samples.

    Returns
    -------
    Similarity
        The negated distance.
    """
    check_size(data, k, exact)
    blocks, matrices = [], []
    for space, weight in zip(data.values(), data.weights.tolist(), strict=True):
        indices = space.ids.get_indexer(data.ids)
        if space.distances is None:
            blocks.append(np.where(indices[:, None] < 0, 0, space.points[indices] * weight**0.5))
        else:
            radii = np.where(indices < 0, 0, compute_radii(space)[indices])
            matrices.append((create_distance_tiles(space, data.ids), radii, weight))
    joined = Space(data.ids, np.hstack(blocks or [np.zeros((len(data.ids), 1))]))
    joined_squares = create_distance_tiles(joined, squared=True)

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        squares = joined_squares(rows, columns)
        for distances, radii, weight in matrices:
            tile = distances(rows, columns)
            # The distance from the feature means to a sample is that sample's radius.
            tile = np.where(np.isnan(tile), radii[rows, None] + radii[columns], tile)
            squares += weight * tile**2
        return np.negative(np.sqrt(squares, out=squares), out=squares)

    cells = None if matrices else index_space(joined, exact)
    return build_similarity(data, compute_tile, cells=cells)
