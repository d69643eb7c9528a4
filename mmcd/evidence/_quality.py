"""How each sample was measured, and its values with that difference removed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from mmcd._core.linalg import invert_or_zero, sum_rows
from mmcd.prepare._moments import (
    compute_column_means,
    compute_column_moments,
    fill_missing_with_zero,
)
from mmcd.types import Modalities, Modality
from mmcd.types.table import get_stored_cells, has_missing_values, to_dense

MISSING_SHARE = "share of missing values"
MISSING_PATTERN = "pattern of missing values"
# A smaller range among the samples can't make communities.
_MIN_MISSING_RANGE = 0.02
_MIN_TOTAL_RATIO = 1.5
_MIN_FEATURES = 10
_MAX_FEATURES = 2_000
_MAX_PATTERN_SAMPLES = 1_000
_MAX_PATTERN_DISTANCE = 0.1  # as a share of the median distance between two samples' patterns
_MAX_EVENT_COUNT = 20  # a table of smaller counts holds events, such as mutations, and no reads


class Measure(NamedTuple):
    modality: str
    kind: str
    values: pd.Series


def compute_quality_measures(data: Modalities, ids: pd.Index) -> dict[str, Measure]:
    """Return the measures that vary, by their names. Patterns are sought among the first `ids`."""
    measures = []
    for name, modality in data.items():
        values, feature_count = modality.values, len(modality.features)
        missing_shares = np.zeros(len(modality.ids))
        if has_missing_values(values):
            missing_shares = sum_rows(values != values) / feature_count
            measures.append(Measure(name, MISSING_PATTERN, _find_missing_patterns(modality, ids)))
        if _compute_range(missing_shares) >= _MIN_MISSING_RANGE:
            measures.append(Measure(name, MISSING_SHARE, pd.Series(missing_shares, modality.ids)))
        has_amounts = modality.kind == "continuous" and feature_count >= _MIN_FEATURES
        if (has_amounts or modality.kind == "count") and not (get_stored_cells(values) < 0).any():
            totals = sum_rows(fill_missing_with_zero(values)) / (1 - missing_shares)
            log_totals = np.log(pd.Series(totals, modality.ids)[totals > 0])
            if len(log_totals) and _compute_range(log_totals) >= np.log(_MIN_TOTAL_RATIO):
                measures.append(Measure(name, _name_total(modality), log_totals))
    return {f"the {one.kind} in {one.modality}": one for one in measures if len(one.values)}


def _compute_range(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.02, 0.98])))


def _name_total(modality: Modality) -> str:
    if modality.kind != "count":
        return "total signal"
    largest = np.nanmax(get_stored_cells(modality.values))
    is_sequenced = largest > _MAX_EVENT_COUNT or modality.assay in ("single_cell_rna", "atac")
    return "depth" if is_sequenced else "total count"


def _find_missing_patterns(modality: Modality, ids: pd.Index) -> pd.Series:
    """Return the groups that lack nearly the same features, as a plex does; empty if few do."""
    part = modality.take(ids[:_MAX_PATTERN_SAMPLES])
    is_missing = part.values != part.values
    columns = np.flatnonzero(np.ravel(is_missing.sum(axis=0)))
    is_missing = to_dense(is_missing[:, columns[:: len(columns) // _MAX_FEATURES + 1]])
    shared = is_missing.astype(np.float32) @ ~is_missing.T
    distances = shared + shared.T
    if not distances.any():
        return pd.Series()
    is_linked = distances <= _MAX_PATTERN_DISTANCE * np.median(distances[distances > 0])
    patterns = pd.Series(scipy.sparse.csgraph.connected_components(is_linked)[1], part.ids)
    sizes = patterns[is_missing.any(axis=1)].value_counts()
    if (sizes > 2).sum() < 2 or sizes[sizes > 2].sum() < len(patterns) / 2:
        return pd.Series()
    return patterns.astype(str)


def equalise_quality(modality: Modality, sides: pd.Series, kinds: list[str]) -> list[np.ndarray]:
    """Return standardised rows of two communities, whose means do not depend on those measures.

    Shares of the total have the same mean at any depth, as their logarithms don't. Missing values
    give two tables: one leaves them out, which is fair if they fell at random, and one censors the
    low values of both sides, which is fair if they fell below a detection limit.
    """
    values = modality.values[modality.ids.get_indexer(sides.index)]
    if values.shape[1] > _MAX_FEATURES:
        nonzero_counts = np.ravel((abs(values) > 0).sum(axis=0))
        values = values[:, np.argsort(-nonzero_counts, kind="stable")[:_MAX_FEATURES]]
    table = to_dense(values).astype(float)
    tables = [table]
    if MISSING_SHARE in kinds:
        missing_shares = pd.Series(np.isnan(table).mean(axis=1), sides.index)
        sparser = np.sort(table[sides == missing_shares.groupby(sides).mean().idxmax()], axis=0)
        quartile_rows = np.sum(~np.isnan(sparser), axis=0, keepdims=True) // 4
        quartiles = np.take_along_axis(sparser, quartile_rows, axis=0)
        tables.append(
            np.fmax(table, np.where(np.isnan(quartiles), np.fmax.reduce(table), quartiles))
        )
    if set(kinds) - {MISSING_SHARE}:
        tables = [one * invert_or_zero(compute_column_means(one.T))[:, None] for one in tables]
    moments = map(compute_column_moments, tables)
    return [
        np.nan_to_num((one - means) * invert_or_zero(deviations))
        for one, (means, deviations) in zip(tables, moments, strict=True)
    ]
