"""Phrases computed from an experiment's rows."""

from collections.abc import Iterable

import pandas as pd

from mmcd.experiments import difference, leaders
from mmcd.widgets._names import readable


def listed(names: Iterable[object], nothing: str = "none", joint: str = "and") -> str:
    """Return the labels of `names` joined by commas and `joint`, or `nothing` if there are none.

    Examples
    --------
    >>> listed(["snf", "nemo", "mean"]), listed([])
    ('SNF, NEMO and Mean', 'none')
    """
    *rest, last = [readable(name) for name in names] or [nothing]
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def versus(rows: pd.DataFrame, first: str, second: str, value: str = "ami", **where: object) -> str:
    """Return whether `first` leads or trails `second`, by the paired 95% confidence interval."""
    estimate = difference(rows, first, second, value, **where)
    first_label, second_label = readable(first), readable(second)
    if estimate.values.empty:
        return f"this run does not compare {first_label} with {second_label}"
    if estimate.low > 0:
        return f"{first_label} leads {second_label} by {estimate}"
    if estimate.high < 0:
        deficit = difference(rows, second, first, value, **where)
        return f"{first_label} trails {second_label} by {deficit}"
    return f"{first_label} can't be told from {second_label}, with a difference of {estimate:z.3f}"


def best(rows: pd.DataFrame) -> str:
    """Return the method with the highest AMI, and those not significantly below it."""
    return listed(leaders(rows), "no method in this run", "or")
