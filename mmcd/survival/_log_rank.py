"""The log-rank test, with R's degrees of freedom, vectorised over permutations of the labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from mmcd.types import Seed, compute_hash_order

MIN_PERMUTATIONS, MAX_PERMUTATIONS = 999, 9999
# Costs count the array elements that the permutations process.
TARGET_COST, MAX_COST, BATCH_COST = 3_000_000, 200_000_000, 200_000
MAX_EXCEEDANCES = 400  # gives the p-value a relative standard error of 5%


class LogRank(NamedTuple):
    """The chi-squared `statistic`, its `df`, and the `p_value`: NaN if nothing can be compared."""

    statistic: float
    df: int
    p_value: float


def log_rank(outcomes: pd.DataFrame, groups: pd.Series) -> LogRank:
    """Test whether the groups differ in survival, as R's `survdiff` does.

    Examples
    --------
    >>> outcomes = pd.DataFrame({"time": [1, 2, 3, 4, 5, 6], "event": 1})
    >>> round(log_rank(outcomes, pd.Series(list("aaabbb"))).p_value, 4)
    0.0246
    """
    codes = pd.factorize(groups.loc[outcomes.index])[0]
    (statistic,), (df,) = _RiskSets(outcomes).compute_statistics(codes[None])
    p_value = scipy.special.chdtrc(df, statistic) if df else np.nan
    return LogRank(float(statistic), int(df), float(p_value))


def run_permutation_test(outcomes: pd.DataFrame, groups: pd.Series, rng: Seed) -> tuple[float, int]:
    """Return the permutation p-value and the permutation count; (NaN, 0) above `MAX_COST`."""
    outcomes = outcomes.iloc[compute_hash_order(outcomes.index)]
    risk_sets = _RiskSets(outcomes)
    codes = pd.factorize(groups.loc[outcomes.index])[0]
    (observed,), (df,) = risk_sets.compute_statistics(codes[None])
    cost = len(codes) + len(risk_sets.at_risk) * (codes.max() + 1)
    if not df or cost * MIN_PERMUTATIONS > MAX_COST:
        return np.nan, 0
    limit = int(np.clip(TARGET_COST // len(codes), MIN_PERMUTATIONS, MAX_PERMUTATIONS))
    generator = np.random.default_rng(rng)
    count = exceedances = 0
    while count < limit and exceedances < MAX_EXCEEDANCES:
        batch_size = min(limit - count, BATCH_COST // cost + 1)
        permuted = generator.permuted(np.tile(codes, (batch_size, 1)), axis=1)
        exceedances += (risk_sets.compute_statistics(permuted)[0] >= observed * (1 - 1e-9)).sum()
        count += batch_size
    return float((1 + exceedances) / (1 + count)), int(count)


class _RiskSets:
    """The terms of the log-rank statistic that do not depend on the labels."""

    def __init__(self, outcomes: pd.DataFrame) -> None:
        time, event = outcomes["time"].to_numpy(float), outcomes["event"].to_numpy(bool)
        times, events = np.unique(time[event], return_counts=True)
        self.exit_steps = np.searchsorted(times, time, side="right")
        self.at_risk = (len(time) - np.searchsorted(np.sort(time), times)).astype(float)
        cumulative_hazard = np.concatenate([[0], np.cumsum(events / self.at_risk)])
        self.residuals = event - cumulative_hazard[self.exit_steps]
        self.variances = events * (self.at_risk - events) / np.maximum(self.at_risk - 1, 1)

    def compute_statistics(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the statistic and its degrees of freedom, for each row of group codes."""
        row_count, group_count, step_count = len(codes), codes.max() + 1, len(self.at_risk) + 1
        bins = codes + group_count * np.arange(row_count)[:, None]
        bin_count = row_count * group_count
        scores = np.bincount(bins.ravel(), np.tile(self.residuals, row_count), bin_count)
        exit_bins = (bins * step_count + self.exit_steps).ravel()
        exit_counts = np.bincount(exit_bins, minlength=bin_count * step_count)
        exits = exit_counts.reshape(row_count, group_count, step_count)
        shares = exits[..., :0:-1].cumsum(axis=2) / self.at_risk[::-1]
        weighted = shares * self.variances[::-1]
        covariance = np.eye(group_count) * weighted.sum(axis=2)[:, None] - weighted @ shares.mT
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        is_nonzero = eigenvalues > 1e-10 * max(self.variances.sum(), 1)
        rotated = (scores.reshape(row_count, 1, group_count) @ eigenvectors)[:, 0]
        terms = np.divide(rotated**2, eigenvalues, out=np.zeros_like(rotated), where=is_nonzero)
        return terms.sum(axis=1), is_nonzero.sum(axis=1)
