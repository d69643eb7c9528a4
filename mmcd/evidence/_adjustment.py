"""Can two communities still be told apart once the variables that they follow are removed?"""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from mmcd.cluster.views import View
from mmcd.evidence._association import SIGNIFICANCE_LEVEL, fit_regression
from mmcd.evidence._quality import MISSING_PATTERN, Measure, equalise_quality
from mmcd.types import Modalities
from mmcd.types.covariates import convert_covariates

MIN_RETAINED_SHARE = 0.6
_MAX_COMMUNITIES = 30
_MIN_SAMPLES = 3
_COMPONENT_COUNT = 10
_MIN_SEPARATION = 0.5  # two communities that were hardly distinct can't be said to retain it


def adjust_communities(
    data: Modalities,
    views: dict[str, View],
    labels: pd.Series,
    variables: pd.DataFrame,
    measures: dict[str, Measure],
) -> pd.DataFrame:
    """Return what each community `follows`, and its least share of separation `after_adjustment`.

    Each two communities that differ in some `variables` are classified before and after those are
    removed: by `equalise_quality` for the numeric `measures`, and otherwise by regression. A pair
    that fails counts against the community that fails with more others, so that one which is a
    batch does not count against all the rest.
    """
    designs = {name: _build_design(one) for name, one in variables.reindex(labels.index).items()}
    equalised = {name: one for name, one in measures.items() if one.kind != MISSING_PATTERN}
    sizes = labels.value_counts().sort_index().nlargest(_MAX_COMMUNITIES)
    scores = {
        name: pd.DataFrame(view.reduce(_COMPONENT_COUNT).points, view.ids)
        for name, view in views.items()
        if designs
    }
    results = []
    for pair in combinations(sizes.index[sizes >= _MIN_SAMPLES] if designs else (), 2):
        rows = labels.isin(pair).to_numpy()
        sides = labels[rows] == pair[1]
        if names := [name for name in designs if _differs(sides.to_numpy(), designs[name][rows])]:
            regressors = [designs[name][rows] for name in names if name not in equalised]
            own_measures = [equalised[name] for name in names if name in equalised]
            share = _compute_retained_share(data, scores, sides, regressors, own_measures)
            results.append((pair, names, share))
    failure_counts = Counter(
        one for pair, _, share in results for one in pair if share < MIN_RETAINED_SHARE
    )
    followed: dict[int, set[str]] = defaultdict(set)
    least_shares: dict[int, float] = {}
    for pair, names, share in results:
        for one, other in pair, pair[::-1]:
            if share >= MIN_RETAINED_SHARE or failure_counts[one] >= failure_counts[other]:
                followed[one].update(names)
                least_shares[one] = min(least_shares.get(one, 1), share)
    follows = {
        community: ", ".join(str(name) for name in designs if name in names)
        for community, names in followed.items()
    }
    columns = {"follows": follows, "after_adjustment": least_shares}
    return pd.DataFrame(columns).astype({"follows": object, "after_adjustment": float})


def _build_design(column: pd.Series) -> np.ndarray:
    """Return numbers or indicators, with NaN where the value is unknown."""
    frame = convert_covariates(column.to_frame())
    return np.where(frame.isna(), np.nan, pd.get_dummies(frame, dtype=float).to_numpy(float))


def _differs(sides: np.ndarray, design: np.ndarray) -> bool:
    is_known = ~np.isnan(design).any(axis=1)
    ranks = scipy.stats.rankdata(design[is_known], axis=0)
    return fit_regression(sides[is_known].astype(float), ranks).p_value <= SIGNIFICANCE_LEVEL


def _compute_retained_share(
    data: Modalities,
    scores: dict[str, pd.DataFrame],
    sides: pd.Series,
    regressors: list[np.ndarray],
    measures: list[Measure],
) -> float:
    blocks_before, versions_after = [], []
    for name, own_scores in scores.items():
        rows = own_scores.index.get_indexer(sides.index)
        is_present = rows >= 0
        if sides[is_present].nunique() < 2:
            continue
        tables = [own_scores.to_numpy()[rows[is_present]]]
        blocks_before.append(_centre_and_pad(tables[0], is_present))
        if kinds := [measure.kind for measure in measures if measure.modality == name]:
            spread = np.sqrt(tables[0].var(axis=0).sum())
            tables = equalise_quality(data[name], sides[is_present], kinds)
            tables = [table * spread / np.sqrt(table.shape[1]) for table in tables]
        versions_after.append([_centre_and_pad(table, is_present) for table in tables])
    if not blocks_before:
        return 0.0
    design = pd.DataFrame(np.hstack([np.ones((len(sides), 1)), *regressors]))
    basis = scipy.linalg.orth(design.fillna(design.mean()).to_numpy())
    separations = []
    for version in 0, -1:
        points = np.hstack([tables[version] for tables in versions_after])
        separations.append(_measure_separation(points - basis @ (basis.T @ points), sides))
    before = _measure_separation(np.hstack(blocks_before), sides)
    return min(min(separations) / max(before, _MIN_SEPARATION), 1)


def _centre_and_pad(table: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    block = np.zeros((len(is_present), table.shape[1]))
    block[is_present] = table - table.mean(axis=0)
    return block


def _measure_separation(points: np.ndarray, sides: pd.Series) -> float:
    """Return Somers' D of leave-one-out nearest centroids: 0 is chance, and 1 is no overlap."""
    is_second, margins = sides.to_numpy(), np.zeros(len(sides))
    for sign, is_member in (-1, is_second), (1, ~is_second):
        count = is_member.sum()
        squares = np.square(points - points[is_member].mean(axis=0)).sum(axis=1)
        margins += sign * squares * np.where(is_member, count / (count - 1), 1) ** 2
    ranks = scipy.stats.rankdata(margins)
    return max(2 * float(ranks[is_second].mean() - ranks[~is_second].mean()) / len(sides), 0)
