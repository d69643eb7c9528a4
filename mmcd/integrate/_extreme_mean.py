"""Intermediate integration: the mean of only the strong similarities and dissimilarities."""

import numpy as np
import pandas as pd

from mmcd._core.errors import check_number
from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._shared import average_tiles, build_similarity, check_size
from mmcd.similarity.distances import compute_moments, create_distance_tiles
from mmcd.similarity.kernel import (
    MU,
    compute_local_scale,
    create_density_tiles,
    find_neighbour_distances,
)
from mmcd.similarity.tiles import align_tiles
from mmcd.types import Embedding, Similarity, Space
from mmcd.types.similarity import Span, Tiles


@uses_embedding()
def extreme_mean(
    data: Embedding, *, k: int | None = None, mu: float = MU, threshold: float = 1.0
) -> Similarity:
    """Average the standardised kernel values that lie `threshold` or more from zero.

    Two samples that are close in one modality alone can be neighbours, so every pair is compared.

    Parameters
    ----------
    k, mu
        As in `mmcd.similarity.affinity`.

    Returns
    -------
    Similarity
        An absent modality gives no value, and a pair with no value is never connected.
    """
    check_number("threshold", threshold, 0, 100)
    k = check_size(data, k, exact=True)
    parts = [_create_extreme_tiles(space, data.ids, k, mu, threshold) for space in data.values()]
    return build_similarity(data, average_tiles(parts, data.weights))


def _create_extreme_tiles(
    space: Space, ids: pd.Index, k: int, mu: float, threshold: float
) -> Tiles:
    neighbour_distances = find_neighbour_distances(space, k)
    scale = compute_local_scale(space, neighbour_distances)
    kernel = create_density_tiles(create_distance_tiles(space), scale, mu)
    # Identical rows have kernel values so high that no other pair would be extreme beside them.
    distinct_ids = space.ids[neighbour_distances[:, :1].any(axis=1)]
    reference_ids = distinct_ids if len(distinct_ids) > k else space.ids
    moments = compute_moments(align_tiles(kernel, space.ids, reference_ids), len(reference_ids))

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        scores = moments.standardise(kernel(rows, columns))
        return np.where(abs(scores) >= threshold, scores, np.nan)

    return align_tiles(compute_tile, space.ids, ids)
