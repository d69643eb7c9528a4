"""Quantile normalisation of a second cohort to the fitted samples, feature by feature."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.linalg import invert_or_zero
from mmcd.assign._calibration import CalibratedModel
from mmcd.assign._classifier import Classifier
from mmcd.prepare import normalise_assay
from mmcd.types import Modality, compute_hash_order
from mmcd.types.table import Table, take_rows, to_dense

UNSCALED_KINDS = ("precomputed", "categorical", "binary")
MAX_ITERATIONS = 8
MAX_ITERATION_SAMPLES = 1_000
MAX_MIXTURE_SAMPLES = 1_000
MARKER_COUNT = 100


class QuantileMap(NamedTuple):
    """A new table, and the quantile of each cell within its feature; None for a sparse table."""

    model: CalibratedModel
    table: Table
    quantiles: pd.DataFrame | None

    @classmethod
    def fit(cls, model: CalibratedModel, table: Table) -> QuantileMap:
        if model.modality.kind in UNSCALED_KINDS or sparse.issparse(table.values):
            return cls(model, table, None)
        # Without its assay's normalisation, a deep sample would rank high in every feature.
        normalised = normalise_assay(Modality(table)).values
        ranks = pd.DataFrame(to_dense(normalised), table.ids).rank()
        return cls(model, table, (ranks - 0.5) / ranks.count())

    def draw_mixture(self, codes: pd.Series | None) -> Table:
        """Return reference rows in which each community has the share that it has in `codes`."""
        reference_codes = self.model.codes.sort_values(kind="stable")
        own = reference_codes.to_numpy()
        weights = np.ones(len(own))
        if codes is not None:
            present_codes = codes[self.table.ids.get_indexer(codes.index) >= 0]
            counts = np.bincount(present_codes, minlength=own.max() + 1)
            weights = counts[own] / np.bincount(own)[own] + 1e-12
        size = min(MAX_MIXTURE_SAMPLES, 4 * len(weights))
        rows = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(size) + 0.5) / size)
        return take_rows(self.model.modality.table, reference_codes.index[rows])

    def transform(self, ids: pd.Index, codes: pd.Series | None) -> Table:
        """Return those of `ids` that are present, on the scale of the mixture of `codes`."""
        fitted, table = self.model.modality, take_rows(self.table, ids)
        if fitted.kind in UNSCALED_KINDS or len(self.table.ids) < 2:
            return table
        mixture = self.draw_mixture(codes).values
        if self.quantiles is None:
            # Quantiles would fill in the zeros, so a sparse table only gets the mixture's means.
            factors = mixture.mean(axis=0) * invert_or_zero(self.table.values.mean(axis=0))
            scaled = table.values @ sparse.diags_array(np.nan_to_num(factors, nan=1))
            return table._replace(values=sparse.csr_array(scaled))
        mixture = np.sort(to_dense(mixture), axis=0)
        counts = (~np.isnan(mixture)).sum(axis=0)
        quantiles = self.quantiles.loc[table.ids].to_numpy()
        mapped = np.take_along_axis(mixture, (np.nan_to_num(quantiles) * counts).astype(int), 0)
        is_binary = ((mixture == 0) | (mixture == 1)).sum(axis=0) == counts
        has_no_scale = is_binary | table.features.isin([*fitted.levels, *table.levels])
        values = np.where(has_no_scale | np.isnan(quantiles), table.values, mapped)
        return table._replace(values=values)


def normalise_cohort(
    classifier: Classifier, maps: Mapping[str, QuantileMap], ids: pd.Index, on_scale: list[str]
) -> dict[str, Table]:
    """Return the tables mapped to the fitted samples, mixed as the communities are in the cohort.

    Mapped to the fitted cohort as it is, a cohort that lacks a community would be stretched to fill
    it. So assignment and mapping alternate until the communities' sizes converge. The modalities
    in `on_scale` start unmapped: only they can show that a cohort is all of one community.
    """
    subsample = ids[compute_hash_order(ids)[:MAX_ITERATION_SAMPLES]]

    def assign(codes: pd.Series | None, unmapped: list[str]) -> pd.Series:
        tables = {
            name: take_rows(own.table, subsample)
            if name in unmapped
            else own.transform(subsample, codes)
            for name, own in maps.items()
        }
        tables = {name: table for name, table in tables.items() if len(table.ids)}
        return classifier.compute_probabilities(tables, subsample).idxmax(axis=1)

    def iterate(codes: pd.Series) -> pd.Series:
        for _ in range(MAX_ITERATIONS):
            previous, codes = codes, assign(codes, [])
            if np.array_equal(np.bincount(codes), np.bincount(previous)):
                break
        return codes

    markers = {name: _select_markers(m) for name, m in maps.items() if m.quantiles is not None}

    def compute_error(codes: pd.Series) -> float:
        return sum(_compare_correlations(maps[name], markers[name], codes) for name in markers)

    codes = iterate(assign(None, on_scale))
    # The iteration can converge with an absent community partly filled, so restart without one.
    if markers and codes.nunique() > 2:
        reduced = min((codes[codes != code] for code in np.unique(codes)), key=compute_error)
        if compute_error(reduced) < compute_error(codes):
            codes = min(codes, iterate(reduced), key=compute_error)
    return {name: quantile_map.transform(ids, codes) for name, quantile_map in maps.items()}


def _select_markers(quantile_map: QuantileMap) -> pd.Index:
    """Return the positions of the features whose mean ranks differ most between communities."""
    codes = quantile_map.model.codes.iloc[:MAX_MIXTURE_SAMPLES]
    values = take_rows(quantile_map.model.modality.table, codes.index).values
    mean_ranks = pd.DataFrame(to_dense(values)).rank().groupby(codes.to_numpy()).mean()
    return mean_ranks.var().nlargest(MARKER_COUNT).index


def _compare_correlations(quantile_map: QuantileMap, markers: pd.Index, codes: pd.Series) -> float:
    """Return the squared error of the mixture's Spearman correlations, which no scale changes."""
    assert quantile_map.quantiles is not None
    mixture = pd.DataFrame(to_dense(quantile_map.draw_mixture(codes).values[:, markers]))
    expected = _correlate(mixture.rank())
    return float(np.square(expected - _correlate(quantile_map.quantiles[markers])).sum())


def _correlate(ranks: pd.DataFrame) -> np.ndarray:
    centred = np.nan_to_num(ranks - ranks.mean())
    scaled = centred * invert_or_zero(np.linalg.norm(centred, axis=0))
    return scaled.T @ scaled
