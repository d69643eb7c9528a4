"""Each feature's regression on the covariates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from mmcd._core.errors import InputError, format_names
from mmcd._core.resources import check_memory, split_range
from mmcd.types.table import Table, to_dense

NUMERIC_TERM = ""  # the category of a term that is a measurement


def fit_effects(table: Table, covariates: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return each feature's linear regression, and each category's relative standard deviation.

    A term is one measurement, or one category of a covariate. `covariates` come from
    `convert_covariates`, in the order of the table's rows.
    """
    terms = [
        (name, category)
        for name, column in covariates.items()
        for category in (
            [NUMERIC_TERM] if column.dtype.kind == "f" else sorted(set(column.dropna()))
        )
    ]
    names, categories = np.array(terms, str).reshape(-1, 2).T
    learned = {"covariate": names, "category": categories}
    term_values = _evaluate_terms(learned, covariates)
    learned["centre"] = pd.DataFrame(term_values).mean().fillna(0).to_numpy()
    centred = np.nan_to_num(term_values - learned["centre"])
    scales = np.where(centred.any(axis=0), centred.std(axis=0), 1)
    design = np.column_stack([np.ones(len(centred)), centred / scales])
    if np.linalg.matrix_rank(design) > len(design) / 2:
        raise InputError(
            f"its {len(design):,} samples are too few to estimate the effect of "
            f"{format_names(covariates)}"
        )
    residuals = _copy_dense(table)
    coefficients = _solve_least_squares(design, residuals)
    residuals -= design @ coefficients
    spreads = np.ones((len(terms), residuals.shape[1]))
    for name in covariates.select_dtypes(exclude="number"):
        members = np.nan_to_num(term_values[:, names == name])
        spreads[names == name] = _estimate_relative_spreads(residuals, members)
        residuals /= np.exp(members @ np.log(spreads[names == name]))
    effects = coefficients[1:] / scales[:, None]
    return learned | {"mean": coefficients[0], "effects": effects, "spreads": spreads}


def remove_effects(
    learned: Mapping[str, np.ndarray], table: Table, columns: np.ndarray, covariates: pd.DataFrame
) -> Table:
    """Return `table`, which has the fitted features at `columns`, at the average covariates."""
    values, term_values = _copy_dense(table), _evaluate_terms(learned, covariates)
    means, effects = learned["mean"][columns], learned["effects"][:, columns]
    log_spreads = np.log(learned["spreads"][:, columns])
    is_numeric = ~table.features.isin(list(table.levels))
    for rows in split_range(len(values), 2_000_000 // len(columns) + 1):
        expected = means + np.nan_to_num(term_values[rows] - learned["centre"]) @ effects
        spreads = np.exp(np.nan_to_num(term_values[rows]) @ log_spreads)
        np.copyto(values[rows], means + (values[rows] - expected) / spreads, where=is_numeric)
    return table._replace(values=values)


def _evaluate_terms(learned: Mapping[str, np.ndarray], covariates: pd.DataFrame) -> np.ndarray:
    """Return a column for each term, which is NaN where the covariate is unknown."""
    term_values = np.empty((len(covariates), len(learned["covariate"])))
    for index, name in enumerate(learned["covariate"]):
        column, category = covariates[name], learned["category"][index]
        values = column if category == NUMERIC_TERM else column == category
        term_values[:, index] = np.where(column.isna(), np.nan, values)
    return term_values


def _copy_dense(table: Table) -> np.ndarray:
    row_count, column_count = table.values.shape
    task = f"Adjusting a table of {row_count:,} by {column_count:,}"
    check_memory(32 * row_count * column_count, task, "Keep only its most variable features first.")
    return to_dense(table.values.astype(float))


def _solve_least_squares(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit each feature on the samples in which it was measured."""
    is_known = ~np.isnan(values)
    # A constant feature must come out exactly constant, or scaling would magnify the rounding.
    origins = np.nan_to_num(np.fmin.reduce(values, axis=0))
    moments = design.T @ np.where(is_known, values - origins, 0)
    coefficients = np.linalg.pinv(design.T @ design, rtol=1e-10, hermitian=True) @ moments
    incomplete = np.flatnonzero(~is_known.all(axis=0))
    for block in split_range(len(incomplete), 4_000_000 // design.size + 1):
        columns = incomplete[block]
        grams = (design.T * is_known[:, columns].T[:, None]) @ design
        inverses = np.linalg.pinv(grams, rtol=1e-10, hermitian=True)
        coefficients[:, columns] = np.matvec(inverses, moments.T[columns]).T
    coefficients[0] += origins
    return coefficients


def _estimate_relative_spreads(residuals: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return each category's standard deviation over the pooled one, for each feature.

    The log variances are shrunk towards the category's mean across features, by empirical Bayes.
    """
    squares = members.T @ np.nan_to_num(residuals) ** 2
    degrees = np.maximum(members.T @ ~np.isnan(residuals) - 1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (squares / degrees) / (squares.sum(axis=0) / degrees.sum(axis=0))
        unbiased = np.log(ratios) + np.log(degrees / 2) - scipy.special.digamma(degrees / 2)
    log_ratios = pd.DataFrame(unbiased.T).where((degrees.T > 1) & (ratios.T > 1e-12))
    errors = pd.DataFrame(scipy.special.polygamma(1, np.maximum(degrees.T, 1) / 2))
    prior_means = log_ratios.mean().fillna(0)
    prior_variances = (log_ratios.var() - errors[log_ratios.notna()].mean()).clip(lower=0)
    deviations = (log_ratios - prior_means) * prior_variances / (prior_variances + errors)
    return np.exp((prior_means + deviations.fillna(0)).to_numpy().T / 2)
