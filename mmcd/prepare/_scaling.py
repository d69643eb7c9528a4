"""Imputation, centring and scaling of normalised features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.linalg import invert_or_zero
from mmcd.prepare._moments import (
    compute_column_means,
    compute_column_moments,
    compute_row_norms,
    project_to_sphere,
    scale_columns_in_place,
    scale_rows_in_place,
)
from mmcd.types import Settings
from mmcd.types.inference import SPARSE_ZERO_SHARE
from mmcd.types.table import Matrix, get_stored_cells, has_missing_values, to_dense

MAX_Z_SCORE = 6
MIN_CENSORING_Z_SCORE = 3.5  # of Spearman's correlation
OUTLIER_NORM_RATIO = 3  # times the usual norm; at less, a small far group is drawn into the rest


@dataclass(frozen=True, eq=False)
class Scaler:
    """What the fitted samples fix for each feature.

    Attributes
    ----------
    fill_values
        The value imputed for each feature, or None if missing values are left out.
    centres, factors
        A feature becomes (value - centre) * factor. None stands for 0 and for 1.
    max_norm
        A row with a larger norm is scaled down to it.
    max_value
        Values are then clipped to this size.
    row_scaling
        "cosine" scales each row to a norm of 1, "correlation" centres it first, "centre" only
        centres it, or "none".
    """

    fill_values: np.ndarray | None
    centres: np.ndarray | None
    factors: np.ndarray | None
    max_norm: float = np.inf
    max_value: float = np.inf
    row_scaling: str = "none"

    @classmethod
    def fit(
        cls,
        values: Matrix,
        settings: Settings,
        numeric_count: int,
        *,
        robust: bool,
        zero_share: float,
    ) -> Scaler:
        """Learn from normalised `values`, whose first `numeric_count` columns are no indicators.

        With `robust`, outlying samples and values are limited, and the rows of a table that is
        mostly zeros are compared by their angle. `zero_share` is that before any log ratios.
        """
        fill_values = _compute_fill_values(values, settings.missing)
        if fill_values is not None and has_missing_values(values):
            values = _impute(values.copy(), fill_values)
        if settings.distance == "gower":
            return cls(fill_values, None, _compute_gower_factors(values, numeric_count))
        robust = robust and settings.distance == "euclidean"
        if robust and zero_share > SPARSE_ZERO_SHARE:
            factors = _compute_factors(values, numeric_count) if settings.scale else None
            return cls(fill_values, None, factors, row_scaling="cosine")
        if robust and not sparse.issparse(values):
            return _fit_robustly(values, fill_values, bool(settings.scale), numeric_count)
        # Angles and overlaps are measured from the true zero, unless scaling is asked for.
        is_centred = settings.scale or settings.distance in ("euclidean", "manhattan", "hamming")
        is_angle = settings.distance in ("cosine", "correlation")
        return cls(
            fill_values,
            compute_column_means(values) if is_centred and not sparse.issparse(values) else None,
            _compute_factors(values, numeric_count) if settings.scale else None,
            row_scaling=str(settings.distance) if is_angle else "none",
        )

    def transform(self, values: Matrix) -> Matrix:
        """Scale `values`, in place where possible. A value that is not imputed stays NaN."""
        if self.fill_values is not None:
            _impute(values, self.fill_values)
        if self.centres is not None:
            values = to_dense(values)
            values -= self.centres.astype(values.dtype)
        if self.factors is not None:
            scale_columns_in_place(values, self.factors)
        if np.isfinite(self.max_norm):
            norms = compute_row_norms(values)
            scale_rows_in_place(values, self.max_norm / np.maximum(norms, self.max_norm))
        if np.isfinite(self.max_value):
            np.clip(values, -self.max_value, self.max_value, out=values)
        if self.row_scaling in ("centre", "correlation"):
            values -= compute_column_means(values.T)[:, None]
        return project_to_sphere(values) if self.is_angular else values

    @property
    def is_angular(self) -> bool:
        return self.row_scaling in ("cosine", "correlation")


def is_censored(scaled: Matrix) -> bool:
    """Return whether samples with more missing values have higher ones: a detection limit.

    Their remaining values would make them alike, unless each sample is centred.
    """
    if sparse.issparse(scaled) or not has_missing_values(scaled):
        return False
    rows = {"mean": compute_column_means(scaled.T), "missing": np.isnan(scaled).mean(axis=1)}
    correlation = pd.DataFrame(rows).rank().corr().iloc[0, 1]
    return bool(correlation * np.sqrt(len(scaled)) > MIN_CENSORING_Z_SCORE)


def _compute_fill_values(values: Matrix, rule: str | None) -> np.ndarray | None:
    if rule == "minimum":
        minima = values.nanmin(axis=0) if sparse.issparse(values) else np.fmin.reduce(values)
        return np.nan_to_num(to_dense(minima))
    return compute_column_means(values) if rule == "mean" else None


def _impute(values: Matrix, fill_values: np.ndarray) -> Matrix:
    cells = get_stored_cells(values)
    by_cell = fill_values[values.indices] if sparse.issparse(values) else fill_values
    np.copyto(cells, by_cell, where=np.isnan(cells), casting="same_kind")
    return values


def _compute_factors(values: Matrix, numeric_count: int) -> np.ndarray:
    """Return 1 / standard deviation; 0 for a constant feature, and 1 for an indicator."""
    means, deviations = compute_column_moments(values)
    factors = invert_or_zero(deviations * (deviations > 1e-7 * abs(means)))
    factors[numeric_count:] = 1
    return factors


def _compute_gower_factors(values: np.ndarray, numeric_count: int) -> np.ndarray:
    """Return 1 / range, and a half for an indicator, since a mismatch changes two of them."""
    factors = invert_or_zero(np.fmax.reduce(values) - np.fmin.reduce(values))
    factors[numeric_count:] = 0.5
    return factors


def _fit_robustly(
    values: np.ndarray, fill_values: np.ndarray | None, scale: bool, numeric_count: int
) -> Scaler:
    medians = _compute_medians(values)
    residuals = values - medians
    for _ in range(2):  # an outlier inflates the deviations that it is first measured in
        usual_sizes = compute_column_means(abs(residuals))
        norms = compute_row_norms(residuals * invert_or_zero(usual_sizes).astype(values.dtype))
        limit = OUTLIER_NORM_RATIO * _compute_positive_quantile(norms, 0.9)
        if norms.max() <= limit:
            break
        scale_rows_in_place(residuals, limit / np.maximum(norms, limit))
    means = compute_column_means(residuals)
    residuals -= means.astype(values.dtype)
    factors = _compute_factors(residuals, numeric_count) if scale else None
    if factors is not None:
        scale_columns_in_place(residuals, factors)
    max_norm = OUTLIER_NORM_RATIO * _compute_positive_quantile(compute_row_norms(residuals), 0.5)
    return Scaler(fill_values, medians + means, factors, max_norm, MAX_Z_SCORE if scale else np.inf)


def _compute_medians(values: np.ndarray) -> np.ndarray:
    """Return each column's lower median over its known cells, or 0 if it has none."""
    ordered = np.sort(values[:: len(values) // 200 + 1].T.copy(), axis=1)
    middles = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0) // 2
    return np.nan_to_num(ordered[np.arange(len(ordered)), middles])


def _compute_positive_quantile(norms: np.ndarray, quantile: float) -> float:
    return float(np.quantile(norms[norms > 0], quantile, method="lower")) if norms.any() else np.inf
