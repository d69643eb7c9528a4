"""Means with 95% confidence intervals. The unit of replication is always the instance."""

import numpy as np
import pandas as pd
from scipy import special

# With two instances, the t multiplier is 12.7, and an interval spans more than any score can.
MIN_INSTANCES = 3


def interval(values: pd.Series) -> tuple[float, float]:
    """Return Student's 95% interval for the mean, or NaN for fewer than three values."""
    if (count := len(values)) < MIN_INSTANCES:
        return np.nan, np.nan
    numbers = np.asarray(values, float)
    half_width = special.stdtrit(count - 1, 0.975) * numbers.std(ddof=1) / np.sqrt(count)
    return numbers.mean() - half_width, numbers.mean() + half_width


class Estimate:
    """One value for each instance, with their `mean` and its interval from `low` to `high`.

    Subtracting two estimates pairs their instances, which cancels how hard each one was.

    Examples
    --------
    >>> first, second = Estimate(pd.Series([0.9, 0.5, 0.7])), Estimate(pd.Series([0.8, 0.4, 0.6]))
    >>> f"{first - second:+.1f}"
    '+0.1 (+0.1 to +0.1)'
    """

    def __init__(self, values: pd.Series) -> None:
        self.values = values.dropna().astype(float)
        self.mean = float(self.values.mean())
        self.low, self.high = interval(self.values)

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.values - other.values)

    def __format__(self, format_spec: str) -> str:
        if self.values.empty:
            return "not in this run"
        mean, low, high = (
            format(x, format_spec or "z.3f") for x in (self.mean, self.low, self.high)
        )
        text = mean if np.isnan(self.low) else f"{mean} ({low} to {high})"
        return text.replace("-", "\N{MINUS SIGN}")

    def __repr__(self) -> str:
        return format(self)


def estimate(rows: pd.DataFrame, value: str = "ami", **where: object) -> Estimate:
    """Return the mean of the column `value`, after averaging the rows of each instance.

    Each keyword in `where` selects the rows in which that column has a value, or one of a list.
    """
    mask = np.ones(len(rows), bool)
    for column, selected in where.items():
        mask &= rows[column].isin(np.atleast_1d(np.array(selected, object))).to_numpy()
    return Estimate(rows[value][mask].groupby(rows["instance"].to_numpy()[mask]).mean())


def difference(
    rows: pd.DataFrame, first: object, second: object, value: str = "ami", **where: object
) -> Estimate:
    """Return the first method's score minus the second's, paired by instance. Lists average."""
    minuend = estimate(rows, value, method=first, **where)
    return minuend - estimate(rows, value, method=second, **where)


def leaders(rows: pd.DataFrame, value: str = "ami") -> list[str]:
    """Return the best method, then those whose paired interval with it includes zero."""
    ranked = rows.groupby("method")[value].mean().sort_values(ascending=False).index
    return [name for name in ranked if not difference(rows, ranked[0], name, value).low > 0]
