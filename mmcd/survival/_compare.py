"""Kaplan-Meier estimates and log-rank tests across communities."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from mmcd._core.errors import InputError
from mmcd.survival._log_rank import log_rank, run_permutation_test
from mmcd.survival._subjects import select_units
from mmcd.types import Seed

MAX_PAIRWISE_COMMUNITIES = 20
_CURVE_COLUMNS = ["time", "survival", "lower", "upper", "censored"]


@dataclass(frozen=True, eq=False)
class Survival:
    """Kaplan-Meier estimates and log-rank tests across the communities.

    Attributes
    ----------
    outcomes, labels
        The samples that were compared.
    statistic, df, p_value
        The log-rank test. `p_value` is NaN if there is no event, or only one community.
    permutation_p_value, permutations
        The same test by permuting the labels. With small groups, `p_value` is too small.
    curves
        By `community` and `time`: `survival`, its 95% interval, and the number `censored`.
    table
        Each community's `samples`, `events` and `median` time, infinite if never reached.
    time_unit
        Such as "days", or None if the input declares none.
    """

    outcomes: pd.DataFrame
    labels: pd.Series
    statistic: float
    df: int
    p_value: float
    permutation_p_value: float
    permutations: int
    curves: pd.DataFrame
    table: pd.DataFrame
    time_unit: str | None

    @property
    def pairwise(self) -> pd.DataFrame:
        """The log-rank `p_value` of each pair among the 20 largest communities, and its `fdr`."""
        largest = self.table["samples"].nlargest(MAX_PAIRWISE_COMMUNITIES).index.sort_values()
        rows = [
            (*pair, log_rank(self.outcomes[self.labels.isin(pair)], self.labels).p_value)
            for pair in combinations(largest, 2)
        ]
        table = pd.DataFrame(rows, columns=["community", "against", "p_value"])
        p_values = table["p_value"].dropna().astype(float)
        return table.assign(
            fdr=pd.Series(scipy.stats.false_discovery_control(p_values), p_values.index)
        )

    def at_risk(self, times: np.ndarray) -> pd.DataFrame:
        """Return the number at risk in each community (row) at each of `times` (column)."""
        is_at_risk = self.outcomes["time"].to_numpy()[:, None] >= times
        return pd.DataFrame(is_at_risk, self.outcomes.index, times).groupby(self.labels).sum()

    def __repr__(self) -> str:
        return f"Survival, log-rank p = {self.p_value:.3g}\n{self.table}"


def compare_survival(
    outcomes: pd.DataFrame,
    labels: pd.Series,
    rng: Seed = 0,
    *,
    subjects: pd.Series | None = None,
    permute: bool = True,
) -> Survival:
    """Compare the communities of the samples that have both an outcome and a label.

    Parameters
    ----------
    outcomes, labels
        By sample id: `time` and `event`, and the community.
    subjects
        The subject of each sample. Each subject then counts once, in its most frequent community.
    permute
        Whether to compute the permutation p-value too, from the seed `rng`.

    Returns
    -------
    Survival

    References
    ----------
    Kaplan and Meier (1958), J Am Stat Assoc 53:457. Mantel (1966), Cancer Chemother Rep 50:163.
    """
    ids = select_units(outcomes, labels, subjects)
    if ids.empty:
        raise InputError("No sample id is in both outcomes and labels.")
    time_unit = outcomes.attrs.get("time_unit")
    outcomes = outcomes.loc[ids, ["time", "event"]]
    labels = labels.loc[ids].rename("community")
    codes, names = pd.factorize(labels, sort=True)
    times, events = outcomes["time"].to_numpy(float), outcomes["event"].to_numpy(int)
    blocks = [_estimate_curve(times[codes == c], events[codes == c]) for c in range(len(names))]
    curves = pd.DataFrame(np.vstack(blocks), columns=_CURVE_COLUMNS).astype({"censored": int})
    curves.insert(0, "community", names.repeat([len(block) for block in blocks]))
    summary = {
        "samples": np.bincount(codes),
        "events": np.bincount(codes, events).astype(int),
        "median": [_compute_median(block[:, 0], block[:, 1]) for block in blocks],
    }
    table = pd.DataFrame(summary, names.rename("community"))
    permutation_test = run_permutation_test(outcomes, labels, rng) if permute else (np.nan, 0)
    tests = *log_rank(outcomes, labels), *permutation_test
    return Survival(outcomes, labels, *tests, curves, table, time_unit)


def _estimate_curve(times: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    """Return the product-limit estimate, with Greenwood's interval on the log-log scale."""
    grid = np.union1d(0.0, times)
    steps = np.searchsorted(grid, times)
    exits, events = np.bincount(steps), np.bincount(steps, is_event)
    at_risk = exits[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / -np.log(survival)
    power = np.exp(scipy.special.ndtri(0.975) * np.nan_to_num(error))
    lower, upper = survival**power, survival ** (1 / power)
    return np.column_stack([grid, survival, lower, upper, exits - events])


def _compute_median(times: np.ndarray, survival: np.ndarray) -> float:
    """As in R, a curve that stays at exactly one half gives the midpoint of that interval."""
    ends = [*times[survival < 0.5 + 1e-9][:1], *times[survival < 0.5 - 1e-9][:1]]
    return float(np.mean(ends)) if ends else np.inf
