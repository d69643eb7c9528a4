"""Do the communities follow another variable, such as a batch?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from mmcd._core.scores import build_contingency_table
from mmcd.types.covariates import is_measurement

SIGNIFICANCE_LEVEL = 0.05
MIN_STRENGTH = 0.3
_PERMUTATION_COUNT = 4_999
_MAX_PERMUTED_CELLS = 1_000


class Regression(NamedTuple):
    adjusted_r_squared: float
    p_value: float
    fitted_values: np.ndarray


def compute_associations(variables: pd.DataFrame, labels: pd.Series, seed: int) -> pd.DataFrame:
    """Return each variable's `type`, `samples`, `strength` from 0 to 1 and `p_value`.

    Only the samples in `labels` count. A variable is `significant` if p ≤ 0.05. The communities
    `follows` it if that survives Bonferroni's correction and the strength is `MIN_STRENGTH` or
    more: in a large cohort any imbalance is significant.
    """
    rows = []
    for _, column in variables.items():
        is_numeric = is_measurement(column.dropna())
        values = column[labels.index.get_indexer(column.index) >= 0].dropna()
        groups = labels.loc[values.index]
        if values.nunique() < 2 or not 1 < groups.nunique() < len(groups):
            strength, p_value = 0.0, 1.0
        elif is_numeric:
            strength, p_value = _compare_ranks(values, groups)
        else:
            strength, p_value = _compare_counts(values, groups, seed)
        rows.append(("continuous" if is_numeric else "categorical", len(values), strength, p_value))
    table = pd.DataFrame(rows, variables.columns, ["type", "samples", "strength", "p_value"])
    table = table.astype({"strength": float, "p_value": float})
    survives_correction = table["p_value"] * len(table) <= SIGNIFICANCE_LEVEL
    return table.assign(
        significant=table["p_value"] <= SIGNIFICANCE_LEVEL,
        follows=survives_correction & (table["strength"] >= MIN_STRENGTH),
    )


def _compare_ranks(values: pd.Series, groups: pd.Series) -> tuple[float, float]:
    """Return the root of eta squared, and the p-value, of the Kruskal-Wallis test."""
    samples = [ranks for _, ranks in values.rank().astype(float).groupby(groups)]
    statistic, p_value = scipy.stats.kruskal(*samples)
    eta_squared = (statistic - len(samples) + 1) / (len(values) - len(samples))
    return float(np.clip(eta_squared, 0, 1) ** 0.5), float(p_value)


def _compare_counts(values: pd.Series, groups: pd.Series, seed: int) -> tuple[float, float]:
    """Return Cramér's V with Bergsma's correction for bias, and the chi-squared test's p-value."""
    codes = pd.factorize(values.astype(str), sort=True)[0]
    counts = build_contingency_table(codes, pd.factorize(groups, sort=True)[0])
    statistic, p_value, degrees, expected = scipy.stats.chi2_contingency(counts, correction=False)
    if expected.min() < 5 and counts.size <= _MAX_PERMUTED_CELLS:
        margins = counts.sum(axis=1), counts.sum(axis=0)
        tables = scipy.stats.random_table(*margins, seed=seed).rvs(_PERMUTATION_COUNT)
        statistics = ((tables - expected) ** 2 / expected).sum(axis=(1, 2))
        p_value = (1 + np.sum(statistics >= statistic - 1e-9)) / (1 + _PERMUTATION_COUNT)
    phi_squared = max(statistic / len(values) - degrees / (len(values) - 1), 0)
    maximum = min(size - 1 - (size - 1) ** 2 / (len(values) - 1) for size in counts.shape)
    strength = min(float(phi_squared / maximum) ** 0.5, 1.0) if maximum > 1e-9 else 0.0
    return strength, float(p_value)


def fit_regression(
    outcome: np.ndarray, predictors: np.ndarray, control_count: int = 0
) -> Regression:
    """Fit least squares, with an F test. `control_count` variables were regressed out before."""
    if len(outcome) < 3 or not np.ptp(outcome):
        return Regression(0.0, 1.0, outcome)
    design = np.column_stack([np.ones(len(outcome)), predictors - predictors.mean(axis=0)])
    slopes, _, rank, _ = np.linalg.lstsq(design, outcome)
    fitted_values = design @ slopes
    degrees = len(outcome) - rank - control_count
    if rank < 2 or degrees < 1:
        return Regression(0.0, 1.0, fitted_values)
    unexplained = min(np.square(outcome - fitted_values).mean() / outcome.var(), 1)
    p_value = scipy.special.betainc(degrees / 2, (rank - 1) / 2, unexplained)
    adjusted = 1 - unexplained * (degrees + rank - 1) / degrees
    return Regression(float(adjusted), float(p_value), fitted_values)
