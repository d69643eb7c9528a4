"""Agreement with labels that the user already has."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mmcd._core.scores import ami, ari


def compare_labels(known_labels: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Return each known labelling's `samples`, `groups`, `ami` and `ari`."""
    rows = [
        (one.count(), one.nunique(), *(score_shared(one, labels, score) for score in (ami, ari)))
        for _, one in known_labels.items()
    ]
    index = known_labels.columns.rename("labels")
    return pd.DataFrame(rows, index, ["samples", "groups", "ami", "ari"])


def score_shared(first: pd.Series, second: pd.Series, score: Callable[..., float] = ami) -> float:
    """Return the score on the samples that both label; NaN for fewer than two."""
    first, second = first.dropna().align(second.dropna(), join="inner")
    return score(first.to_numpy(), second.to_numpy()) if len(first) > 1 else np.nan


def cross_tabulate(known: pd.Series, labels: pd.Series) -> pd.DataFrame:
    """Count the samples of each community (row) that have each known label (column)."""
    known = known.dropna()
    communities = labels.loc[known.index].to_numpy()
    return pd.crosstab(communities, known.to_numpy(), rownames=["community"], colnames=[known.name])
