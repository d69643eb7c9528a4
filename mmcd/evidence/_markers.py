"""The features that set each community apart from the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from mmcd.evidence._association import SIGNIFICANCE_LEVEL
from mmcd.pipeline import Result
from mmcd.types.table import Matrix, to_dense

MIN_MARKERS_PER_MODALITY = 25
LEVEL_MARKER_COUNT = 5
_BLOCK_CELLS = 100_000
_NUMBER_COLUMNS = ["effect", "mean_inside", "mean_outside", "p_value", "fdr"]
_COLUMNS = ["community", "modality", "feature", *_NUMBER_COLUMNS]


class _Contrast(NamedTuple):
    """Each array is by group and feature. `sums` are of the values less each feature's minimum."""

    effects: np.ndarray  # Hedges' g
    inside_means: np.ndarray
    outside_means: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    block: np.ndarray


def normalise_features(result: Result, name: str, ids: pd.Index) -> tuple[pd.Index, Matrix]:
    """Return those of `ids` that the modality has, and their normalised features."""
    modality = result.data[name]
    part = modality if (ids.get_indexer(modality.ids) >= 0).all() else modality.take(ids)
    return part.ids, result.preprocessors[name].normalise(part.table)


def _list_feature_tables(result: Result, ids: pd.Index) -> list[str]:
    return [
        name
        for name, modality in result.data.items()
        if modality.kind != "precomputed"
        and (modality.ids.get_indexer(ids) >= 0).any()
        and len(result.preprocessors[name].normalised_features)
    ]


def compute_contrasts(result: Result, ids: pd.Index) -> pd.DataFrame:
    """Compare every feature in every community with the other samples, strongest first.

    `effect` is Hedges' g. `p_value` is Student's, or Fisher's for a 0/1 feature, and `fdr` allows
    for all the tests in the modality. Both are optimistic: the same features made the communities.
    """
    tables = []
    for name in _list_feature_tables(result, ids):
        own_ids, values = normalise_features(result, name, ids)
        membership = pd.get_dummies(result.labels.loc[own_ids])
        blocks = [
            [*contrast[:3], _compute_p_values(contrast)]
            for contrast in _contrast_blocks(values, membership, np.float64)
        ]
        numbers = np.concatenate(blocks, axis=2).reshape(4, -1)
        features = result.preprocessors[name].normalised_features.to_numpy()
        table = pd.DataFrame(numbers.T, columns=_NUMBER_COLUMNS[:4]).assign(
            community=membership.columns.repeat(len(features)),
            modality=name,
            feature=pd.Series(np.tile(features, membership.shape[1]), dtype=object),
        )
        if len(table := table.dropna(subset="effect")):
            tables.append(table.assign(fdr=scipy.stats.false_discovery_control(table["p_value"])))
    if not tables:
        return pd.DataFrame(columns=_COLUMNS).astype(dict.fromkeys(_NUMBER_COLUMNS, float))
    table = pd.concat(tables)[_COLUMNS]
    order = np.lexsort((-table["effect"].abs().round(9), table["community"]))
    return table.iloc[order].reset_index(drop=True)


def select_markers(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Return the contrasts with an FDR of 5% or less, and each modality's strongest in any case."""
    table = contrasts[contrasts["effect"] != 0]
    ranks = table.groupby(["community", "modality"]).cumcount()
    is_marker = (ranks < MIN_MARKERS_PER_MODALITY) | (table["fdr"] <= SIGNIFICANCE_LEVEL)
    return table[is_marker].reset_index(drop=True)


def find_level_markers(result: Result, ids: pd.Index) -> pd.DataFrame:
    """Return the features with the largest `effect` in each `community` of each `level`."""
    rows = []
    for name in _list_feature_tables(result, ids):
        own_ids, values = normalise_features(result, name, ids)
        levels = result.levels.loc[own_ids]
        membership = pd.concat({level: pd.get_dummies(levels[level]) for level in levels}, axis=1)
        contrasts = _contrast_blocks(values, membership, np.float32)
        effects = np.hstack([contrast.effects for contrast in contrasts])
        features = result.preprocessors[name].normalised_features
        count = min(LEVEL_MARKER_COUNT, len(features))
        for group, own in zip(membership, np.nan_to_num(effects), strict=True):
            strongest = np.sort(np.argpartition(-abs(own), count - 1)[:count])
            rows += [(*group, name, features[index], own[index]) for index in strongest]
    table = pd.DataFrame(rows, columns=["level", "community", "modality", "feature", "effect"])
    table = table[table["effect"] != 0].sort_values("effect", key=lambda one: -abs(one))
    table = table.groupby(["level", "community"]).head(LEVEL_MARKER_COUNT)
    return table.sort_values(["level", "community"], kind="stable", ignore_index=True)


def _contrast_blocks(values: Matrix, membership: pd.DataFrame, dtype: type) -> Iterator[_Contrast]:
    """Compare each group, a column of `membership`, with the other samples."""
    values = sparse.csc_array(values) if sparse.issparse(values) else values
    weights = membership.to_numpy(dtype).T
    block_width = max(1, _BLOCK_CELLS // max(weights.shape))
    for start in range(0, values.shape[1], block_width):
        block = to_dense(values[:, start : start + block_width])
        is_known = ~np.isnan(block)
        minima = np.nan_to_num(np.fmin.reduce(block, axis=0))
        block = np.where(is_known, block - minima, 0).astype(dtype)
        counts, sums = weights @ is_known, weights @ block
        total_counts: np.ndarray = is_known.sum(axis=0, dtype=dtype)
        outside_counts = total_counts - counts
        with np.errstate(invalid="ignore", divide="ignore"):
            inside, outside = sums / counts, (block.sum(axis=0) - sums) / outside_counts
            total_squares = np.square(block).sum(axis=0) - block.sum(axis=0) ** 2 / total_counts
            between_squares = (inside - outside) ** 2 * counts * outside_counts / total_counts
            # A feature that separates perfectly has no spread within; the floor keeps it finite.
            within_squares = np.maximum(total_squares - between_squares, 0.01 * total_squares)
            effects = (inside - outside) / np.sqrt(within_squares / (total_counts - 2))
        effects *= _compute_hedges_factor(total_counts)
        effects[np.minimum(counts, outside_counts) < 2] = np.nan
        yield _Contrast(effects, inside + minima, outside + minima, counts, sums, block)


def _compute_hedges_factor(sample_counts: np.ndarray) -> np.ndarray:
    return 1 - 3 / (4 * sample_counts - 9)


def _compute_p_values(contrast: _Contrast) -> np.ndarray:
    """The groups of `contrast` must be one partition of the samples."""
    effects, _, _, counts, sums, block = contrast
    totals = counts.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        cohen_effects = abs(effects) / _compute_hedges_factor(totals)
        statistics = cohen_effects * np.sqrt(counts * (totals - counts) / totals)
    p_values = 2 * scipy.special.stdtr(totals - 2, -statistics)
    is_binary = ((block == 0) | (block == 1)).all(axis=0) & ~np.isnan(effects)
    margins = np.broadcast_arrays(sums, counts, sums.sum(axis=0), totals)
    p_values[is_binary] = compute_fisher_p_values(*(margin[is_binary] for margin in margins))
    return p_values


def compute_fisher_p_values(
    overlaps: np.ndarray, group_sizes: np.ndarray, carrier_counts: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Return two-sided p-values for the `overlaps` of groups and carriers among `totals` samples.

    SciPy's test takes one table at a time, and a genome has tens of thousands.
    """
    margins = pd.DataFrame(np.column_stack([group_sizes, carrier_counts, totals])).astype(int)
    log_factorials = scipy.special.gammaln(np.arange(totals.max(initial=0) + 1) + 1)
    p_values = np.zeros(len(overlaps))
    for (size, carriers, total), rows in margins.groupby(list(margins)).indices.items():
        support = np.arange(max(0, size + carriers - total), min(size, carriers) + 1)
        cells = [support, size - support, carriers - support, total - size - carriers + support]
        probabilities = scipy.special.softmax(-log_factorials[np.array(cells)].sum(axis=0))
        observed = probabilities[overlaps[rows].astype(int) - support[0], None]
        p_values[rows] = (probabilities <= observed * (1 + 1e-7)) @ probabilities
    return np.minimum(p_values, 1)
