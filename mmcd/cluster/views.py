"""The points that `detect` fitted, as the tests for structure take them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from mmcd.cluster._outliers import compute_outlier_distances
from mmcd.cluster.density import (
    GAP_COLUMNS,
    MIN_COMMUNITY_SIZE,
    SignalSpace,
    measure_gaps,
)
from mmcd.prepare import Preprocessor
from mmcd.prepare._moments import compute_row_norms
from mmcd.types import Embedding, Modality, Space
from mmcd.types.table import to_dense

MAX_DISCRETE_FEATURES = 300
JOINT_SHARE = 0.75  # of the significance level: the modalities together, beside each alone


@dataclass(frozen=True, eq=False)
class View:
    """Samples as points, with NaN for an absent modality. `steps` is as in `SignalSpace`."""

    ids: pd.Index
    points: np.ndarray
    steps: np.ndarray

    def reduce(self, min_component_count: int = 0) -> SignalSpace:
        return SignalSpace.fit(self.points, self.steps, min_component_count + 1)


@dataclass(frozen=True, eq=False)
class Views:
    """The modalities together and each alone, without the `outliers` that each has."""

    joint: View
    by_modality: dict[str, View]
    outliers: pd.DataFrame


def build_views(
    data: Mapping[str, Modality], preprocessors: Mapping[str, Preprocessor], embedding: Embedding
) -> Views:
    """Return the views of the samples in `embedding`."""
    ids = embedding.ids
    spaces, outlier_rows = {}, []
    for name, space in embedding.items():
        space = restore_norms(space, data[name], preprocessors[name])
        distances = pd.Series(compute_outlier_distances(space.points), space.ids)
        outlier_rows += [(sample, name, value) for sample, value in distances.items() if value]
        space = space.take(space.ids[distances == 0])
        spaces[name] = replace(space, points=space.points - space.points.mean(axis=0))
    embedding = replace(embedding, spaces=spaces)
    embedding = embedding.take(ids[embedding.present.any(axis=1)])
    joined = embedding.join()
    widths = [space.points.shape[1] for space in embedding.values()]
    blocks = np.hsplit(joined, np.cumsum(widths)[:-1])
    views = {}
    for (name, is_present), block in zip(embedding.present.items(), blocks, strict=True):
        own_ids, points = embedding.ids[is_present], block[is_present]
        steps = _estimate_steps(data[name], preprocessors[name], own_ids, points)
        views[name] = View(own_ids, points, steps)
        block[~is_present] = np.nan
    steps = scipy.linalg.block_diag(*(view.steps for view in views.values()))
    outliers = pd.DataFrame(outlier_rows, columns=["sample", "modality", "distance"])
    outliers = outliers.sort_values("distance", ascending=False, kind="stable")
    outliers = outliers.drop_duplicates("sample").set_index("sample")
    return Views(View(embedding.ids, joined, steps), views, outliers)


def list_weighted_views(views: Views) -> list[tuple[str, View, float]]:
    """Each modality is also tested alone, since noise in the others can hide its gap."""
    if len(views.by_modality) == 1:
        return [("joint", views.joint, 1.0)]
    share = (1 - JOINT_SHARE) / len(views.by_modality)
    modalities = [(name, view, share) for name, view in views.by_modality.items()]
    return [("joint", views.joint, JOINT_SHARE), *modalities]


def measure_community_gaps(
    views: Views, labels: pd.Series, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tests of neighbours in each view, and each pair's corrected p-value."""
    communities = np.unique(labels)
    testable_count = int((labels.value_counts() >= MIN_COMMUNITY_SIZE).sum())
    tables, p_values = [], []
    for name, view, share in list_weighted_views(views):
        space = view.reduce(testable_count - 1)
        gaps, own_p_values = measure_gaps(space, labels.loc[view.ids].to_numpy(), seed)
        tables += [gaps.assign(view=name)] if len(gaps) else []
        p_values.append(own_p_values.reindex(index=communities, columns=communities) / share)
    columns = ["view", *GAP_COLUMNS]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
    return table[columns], pd.concat(p_values).groupby(level=0).min().clip(upper=1)


def remove_norm_limit(preprocessor: Preprocessor, max_value: float) -> Preprocessor:
    """Return `preprocessor` with no limit on a row's norm, and values clipped to `max_value`."""
    scaler = replace(preprocessor.scaler, max_norm=np.inf, max_value=max_value)
    return replace(preprocessor, scaler=scaler)


def restore_norms(space: Space, modality: Modality, preprocessor: Preprocessor) -> Space:
    """Undo the limit on a sample's norm, which would pile up a long tail as a false mode."""
    scaler = preprocessor.scaler
    if np.isinf(scaler.max_norm):
        return space
    # The scaler measures a row's norm before it clips the values.
    unlimited = remove_norm_limit(preprocessor, max_value=np.inf)
    part = modality if len(space.ids) == len(modality.ids) else modality.take(space.ids)
    norms = compute_row_norms(unlimited.standardise(part.table))[part.ids.get_indexer(space.ids)]
    return replace(space, points=space.points * np.maximum(norms / scaler.max_norm, 1)[:, None])


def _estimate_steps(
    modality: Modality, preprocessor: Preprocessor, ids: pd.Index, points: np.ndarray
) -> np.ndarray:
    """Return how far each discrete feature moves a sample, from one repeated value to the next."""
    is_wide = len(modality.features) > MAX_DISCRETE_FEATURES
    if modality.kind == "precomputed" or (is_wide and modality.kind != "binary"):
        return points[:0]
    values = preprocessor.normalise(modality.take(ids).table)
    if is_wide:
        imbalances = abs(np.ravel((values > 0).mean(axis=0)) - 0.5)
        values = values[:, np.argsort(imbalances, kind="stable")[:MAX_DISCRETE_FEATURES]]
    values = pd.DataFrame(to_dense(values), dtype=float)
    spacings = np.nan_to_num(np.diff(np.sort(values, axis=0), axis=0), nan=-1)
    is_tie = np.pad(spacings == 0, ((1, 1), (0, 0)))
    step_sizes = spacings.max(axis=0, where=is_tie[:-2] | is_tie[2:], initial=0)
    if not step_sizes.any():
        return points[:0]
    # A change of category moves two indicators, which are the last columns.
    indicator_count = sum(map(len, preprocessor.normaliser.categories.values()))
    step_sizes[max(len(step_sizes) - indicator_count, 0) :] *= 2
    deviations = values.std().replace(0, 1).fillna(1)
    z_scores = ((values - values.mean()) / deviations).fillna(0)
    slopes = np.linalg.lstsq(z_scores, points, rcond=0.01)[0]
    return slopes * (step_sizes / deviations.to_numpy())[:, None]
