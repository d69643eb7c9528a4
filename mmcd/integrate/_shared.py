"""The first and last step of every integrator, and the mean over modalities."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import format_option
from mmcd._core.resources import check_memory
from mmcd.similarity import choose_k
from mmcd.similarity.index import APPROXIMATE_SEARCH_NOTE, check_exact
from mmcd.types import Embedding, Similarity
from mmcd.types.similarity import Cells, Span, Tiles


def check_size(
    data: Embedding,
    k: int | None,
    exact: bool | None,
    *,
    edge_bytes: int = 220,
    modality_bytes: int = 0,
) -> int:
    """Return `k` or its default, or raise an error if the job exceeds a limit.

    At the peak, each of a sample's `k` edges takes `edge_bytes`, and `modality_bytes` for each of
    its modalities. The figures are peaks measured on 10,000 to 100,000 samples, plus a quarter.
    """
    n, row_count = len(data.ids), sum(len(space.ids) for space in data.values())
    k = choose_k(k, n)
    check_exact(exact, n)
    check_memory(
        k * (edge_bytes * n + modality_bytes * row_count),
        f"This method, on {n:,} samples with {format_option('k', k)},",
        "Use a smaller k, or run it on a subsample (data.take) and assign the rest with "
        "result.predict.",
    )
    return k


def build_similarity(
    data: Embedding, values: Any, approximations: Iterable[str] = (), cells: Cells | None = None
) -> Similarity:
    """Wrap an integrator's symmetric `values` with the ids and presence table of `data`.

    Parameters
    ----------
    values, approximations, cells
        As in `mmcd.Similarity`.

    Returns
    -------
    Similarity
        Its `approximations` include those of `data`.
    """
    notes = [*data.approximations, *approximations]
    if cells is not None:
        notes.append(APPROXIMATE_SEARCH_NOTE)
    unique = dict.fromkeys(notes)
    return Similarity(
        values, data.ids, present=data.present, approximations=unique, symmetric=True, cells=cells
    )


def align_sparse(matrix: Any, source_ids: pd.Index, ids: pd.Index) -> sparse.csr_array:
    """Reindex a sparse square matrix from `source_ids` to their superset `ids`."""
    indices, entries = ids.get_indexer(source_ids), matrix.tocoo()
    coordinates = indices[entries.row], indices[entries.col]
    return sparse.csr_array((entries.data, coordinates), (len(ids), len(ids)))


def average_tiles(parts: Sequence[Tiles], weights: np.ndarray) -> Tiles:
    """Return the weighted mean of the `parts` that are not NaN, and NaN where all are."""

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        total: Any = 0
        total_weight: Any = 0
        for part, weight in zip(parts, weights.tolist(), strict=True):
            tile = part(rows, columns)
            tile *= weight
            if (is_missing := np.isnan(tile)).any():
                tile[is_missing] = 0
                weight = tile.dtype.type(weight) * ~is_missing
            total += tile
            total_weight += weight
        with np.errstate(invalid="ignore"):
            return np.divide(total, total_weight, out=total)

    return compute_tile
