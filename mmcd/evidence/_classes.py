"""0/1 features, such as driver mutations, whose carriers differ in another modality.

Such classes overlap too much for a test of density, and one feature does not make a gap.
"""

import numpy as np
import pandas as pd

from mmcd.cluster.density import MIN_COMMUNITY_SIZE, SignalSpace
from mmcd.cluster.views import MAX_DISCRETE_FEATURES, View
from mmcd.evidence._association import fit_regression
from mmcd.types import Modalities, Modality
from mmcd.types.table import to_dense

MIN_DISTANCE = 1.5  # Mahalanobis
MIN_EXPLAINED_RATIO = 1.5
_MIN_CARRIER_SHARE = 0.1
_COMPONENT_COUNT = 20
_CONTROL_COUNT = 3
_COLUMNS = ["modality", "feature", "seen_in", "distance", "p_value"]


def find_classes(data: Modalities, views: dict[str, View]) -> pd.DataFrame:
    """Return the features that put their carriers `MIN_DISTANCE` away in another modality.

    A gradient that is cut into 0 and 1 does so too, but then the table's other features explain
    as much. So the feature must explain `MIN_EXPLAINED_RATIO` times what they do together.
    """
    rows, test_count = [], 0
    for name, own_view in views.items():
        indicators = _select_indicators(data[name], own_view.ids)
        for other_name, view in views.items():
            if indicators.empty or other_name == name or data[other_name].kind == "binary":
                continue
            shared = indicators[view.ids.get_indexer(indicators.index) >= 0]
            scores = view.reduce(_COMPONENT_COUNT).points[view.ids.get_indexer(shared.index)]
            minority_counts = np.minimum(shared.sum(), shared.count() - shared.sum())
            min_counts = np.maximum(MIN_COMMUNITY_SIZE, _MIN_CARRIER_SHARE * shared.count())
            for column in np.flatnonzero(minority_counts >= min_counts).tolist():
                test_count += 1
                if contrast := _contrast_carriers(shared.to_numpy(), column, scores):
                    rows.append((name, shared.columns[column], other_name, *contrast))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"distance": float, "p_value": float})
    table["p_value"] = (table["p_value"] * test_count).clip(upper=1)
    return table.sort_values("p_value", ignore_index=True)


def _select_indicators(modality: Modality, ids: pd.Index) -> pd.DataFrame:
    """Return the most balanced 0/1 columns of a binary or a narrow table."""
    is_narrow = len(modality.features) <= MAX_DISCRETE_FEATURES
    if modality.kind in ("count", "precomputed") or not (is_narrow or modality.kind == "binary"):
        return pd.DataFrame()
    part = modality.take(ids)
    imbalances = abs(np.ravel((part.values == 1).mean(axis=0)) - 0.5)
    columns = np.argsort(imbalances, kind="stable")[:MAX_DISCRETE_FEATURES]
    table = pd.DataFrame(to_dense(part.values[:, columns]), part.ids, part.features[columns], float)
    return table.loc[:, (table.isin([0, 1]) | table.isna()).all().to_numpy()]


def _contrast_carriers(
    indicators: np.ndarray, column: int, scores: np.ndarray
) -> tuple[float, float] | None:
    """Return the carriers' Mahalanobis distance from the rest, and the p-value of Hotelling's T².

    The test controls for the other features' leading components.
    """
    is_known = ~np.isnan(indicators[:, column])
    carriers = indicators[is_known, column]
    scores = scores[is_known, : len(carriers) // 5]
    explained, _, discriminant = fit_regression(carriers, scores)
    distance = np.sqrt(max(explained, 0) / max(1 - explained, 1e-6) / carriers.var())
    if distance < MIN_DISTANCE:
        return None
    others = np.nan_to_num(np.delete(indicators[is_known], column, axis=1))
    explained_by_others = fit_regression(discriminant, others[:, : len(carriers) // 3])[0]
    if explained < MIN_EXPLAINED_RATIO * explained_by_others:
        return None
    if others.size:
        others = SignalSpace.fit(others, group_count=_CONTROL_COUNT + 1).points[:, :_CONTROL_COUNT]
    controls = np.linalg.qr(others)[0]
    carriers, scores = (part - controls @ (controls.T @ part) for part in (carriers, scores))
    return float(distance), fit_regression(carriers, scores, controls.shape[1])[1]
