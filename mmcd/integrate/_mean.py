"""Intermediate integration: the mean of the modalities' distances."""

import numpy as np
import pandas as pd

from mmcd._core.errors import check_choice
from mmcd._core.resources import split_range
from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._shared import average_tiles, build_similarity, check_size
from mmcd.similarity.distances import Moments, compute_distance_moments, create_distance_tiles
from mmcd.similarity.index import build_cells, is_approximate
from mmcd.types import Embedding, Similarity, Space, compute_hash_order, compute_hash_rank
from mmcd.types.similarity import Cells, Span, Tiles

_QUARTILE_SAMPLES = 256


@uses_embedding()
def mean(
    data: Embedding, *, k: int | None = None, absent: str = "near", exact: bool | None = None
) -> Similarity:
    """Average the modalities' distances, each standardised over its pairs.

    Parameters
    ----------
    k
        Checked, and has no effect.
    absent
        "near" imputes an absent sample's distance to a present one as the lower quartile of that
        one's distances. The paper's two rules are less accurate: "ignore" averages over the
        modalities that hold both samples, and "largest" imputes the modality's largest distance.
    exact
        Whether the neighbour search compares every pair. By default, up to 20,000 samples.

    Returns
    -------
    Similarity
        The negated mean.
    """
    check_choice("absent", absent, ("near", "ignore", "largest"))
    check_size(data, k, exact)
    is_indexed = is_approximate(len(data.ids), exact)
    is_indexed &= all(space.distances is None for space in data.values())
    moments = [compute_distance_moments(space, approximate=is_indexed) for space in data.values()]
    parts = [
        _create_score_tiles(space, data.ids, space_moments, absent)
        for space, space_moments in zip(data.values(), moments, strict=True)
    ]
    cells = _index_joined(data, moments) if is_indexed else None
    return build_similarity(data, average_tiles(parts, data.weights), cells=cells)


def _index_joined(data: Embedding, moments: list[Moments]) -> Cells:
    """Index the modalities side by side, scaled so that they count much as in the mean."""
    blocks = []
    for space, weight, (average, deviation, _) in zip(
        data.values(), data.weights, moments, strict=True
    ):
        # Near the mean distance m, a change in the distance is that in its square over 2m.
        factor = (weight / (average * deviation)) ** 0.5 if deviation > 1e-6 * average else 0
        indices = space.ids.get_indexer(data.ids)
        factors = np.where(indices < 0, np.nan, factor)
        blocks.append(np.multiply(space.points[indices], factors[:, None], dtype=np.float32))
    return build_cells(np.hstack(blocks), compute_hash_rank(data.ids))


def _create_score_tiles(space: Space, ids: pd.Index, moments: Moments, absent: str) -> Tiles:
    distances = create_distance_tiles(space, ids)
    is_imputed = absent != "ignore" and len(space.ids) < len(ids)
    imputed, fallback = np.full(len(ids), np.nan), moments.maximum
    if is_imputed and absent == "near":
        quartiles = _estimate_lower_quartiles(space)
        imputed[ids.get_indexer(space.ids)] = quartiles
        fallback = float(np.median(quartiles))

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        tile = distances(rows, columns)
        if is_imputed:  # the present sample's value, or the fallback if both are absent
            replacements = np.fmax.outer(imputed[rows], imputed[columns])
            replacements[np.isnan(replacements)] = fallback
            np.copyto(tile, replacements, where=np.isnan(tile), casting="same_kind")
        return np.negative(moments.standardise(tile), out=tile)

    return compute_tile


def _estimate_lower_quartiles(space: Space) -> np.ndarray:
    distances = create_distance_tiles(space)
    columns = compute_hash_order(space.ids)[:_QUARTILE_SAMPLES]
    batches = split_range(len(space.ids), 4096)
    return np.concatenate([np.quantile(distances(rows, columns), 0.25, axis=1) for rows in batches])
