"""Permutation tests of whether each community's pattern of markers recurs in a second cohort."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from mmcd._core.linalg import invert_or_zero
from mmcd.assign._classifier import Classifier
from mmcd.assign._model import standardise_without_norm_limit
from mmcd.prepare._moments import compute_column_moments
from mmcd.types.table import Table, take_rows, to_dense

MAX_MARKERS = 300
MAX_MARKER_SAMPLES = 2_000
MIN_MARKER_Z_SCORE = 3
MIN_MEMBERS = 3
PERMUTATION_COUNT = 199


def compute_pattern_tests(
    classifier: Classifier, tables: Mapping[str, Table], codes: pd.Series, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return each community's in-group proportion and marker agreement, with their p-values.

    Samples that were selected for their likeness to a centroid are alike even in noise. So the
    null permutes each feature by itself, and then selects as many samples again.

    References
    ----------
    Kapp and Tibshirani (2007), Are clusters found in one dataset present in another dataset?
    Biostatistics 8:9.
    """
    values, centroids = _extract_markers(classifier, tables, codes.index)
    members = codes.to_numpy() == np.arange(len(centroids))[:, None]
    sizes, is_measured = members.sum(axis=1), ~np.isnan(values)
    contrasts, is_compared = _choose_contrasts(centroids, sizes)
    values = np.nan_to_num(values - pd.DataFrame(values).mean().to_numpy())
    measured = is_measured.astype(float)

    def compute_statistics(
        values: np.ndarray, members: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        inside = members @ values * invert_or_zero(members @ measured)
        outside = others @ values * invert_or_zero(others @ measured)
        agreement = (_scale_to_unit(contrasts) * _scale_to_unit(inside - outside)).sum(axis=1)
        return np.array([_compute_in_group_proportions(values, members, rng), agreement])

    observed = compute_statistics(values, members, is_compared[:, codes])
    exceedances = np.ones_like(observed)
    columns = np.nonzero(is_measured.T)[0]
    for _ in range(PERMUTATION_COUNT):
        order = np.argsort(columns + rng.random(len(columns)))
        permuted = np.zeros_like(values.T)
        permuted[is_measured.T] = values.T[is_measured.T][order]
        selected = _rank_descending(contrasts @ permuted) < sizes[:, None]
        exceedances += compute_statistics(permuted.T, selected, ~selected) >= observed
    p_values = exceedances / (PERMUTATION_COUNT + 1)
    results = {
        "in_group_proportion": observed[0],
        "p_value": p_values[0],
        "marker_agreement": observed[1],
        "marker_p_value": p_values[1],
    }
    is_testable = np.minimum(sizes, len(codes) - sizes) >= MIN_MEMBERS
    return {name: np.where(is_testable, column, np.nan) for name, column in results.items()}


def _choose_contrasts(centroids: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each centroid's difference from the communities it is compared with, and which.

    Those are all the others. A community that lies between them hardly differs from their mean,
    so it is compared with the nearest alone.
    """
    is_compared = ~np.eye(len(sizes), dtype=bool)

    def compute_contrasts() -> np.ndarray:
        weights = is_compared * sizes
        return centroids - weights @ centroids * invert_or_zero(weights.sum(axis=1))[:, None]

    distances = np.where(is_compared & (sizes >= MIN_MEMBERS), cdist(centroids, centroids), np.inf)
    is_between = 2 * np.linalg.norm(compute_contrasts(), axis=1) < distances.min(axis=1)
    is_compared[is_between] = np.eye(len(sizes))[distances.argmin(axis=1)[is_between]]
    return compute_contrasts(), is_compared


def _extract_markers(
    classifier: Classifier, tables: Mapping[str, Table], ids: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """Return the new samples (NaN if absent) and the fitted centroids, as z-scores of the markers.

    Only the fitted cohort chooses the markers.
    """
    blocks, centroids, strengths = [], [], []
    for name, table in tables.items():
        if (tested := take_rows(table, ids)).ids.empty:
            continue
        calibrated = classifier.models[name]
        model, reference_ids = calibrated.model, calibrated.codes.index[:MAX_MARKER_SAMPLES]
        reference = take_rows(calibrated.modality.table, reference_ids)
        reference_features = standardise_without_norm_limit(model.preprocessor, reference)
        means, deviations = compute_column_moments(reference_features)
        factors, sizes = invert_or_zero(deviations), model.members.sum(axis=0)[:, None]
        effects = (model.centroids - means) * factors * (sizes > 0)
        best = _select_best(abs(effects))
        features = standardise_without_norm_limit(model.preprocessor, tested)
        z_scores = (to_dense(features[:, best]) - means[best]) * factors[best]
        blocks.append(pd.DataFrame(z_scores, tested.ids).reindex(ids))
        centroids.append(effects[:, best])
        strengths.append(abs(effects[:, best]) * np.sqrt(sizes))
    strength = np.hstack(strengths)
    best = _select_best(strength)
    # Features that differ only by chance would dilute the agreement of a few real markers.
    best = best[strength.max(axis=0)[best] >= min(MIN_MARKER_Z_SCORE, strength.max())]
    return np.hstack(blocks)[:, best], np.hstack(centroids)[:, best]


def _rank_descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-scores, axis=1), axis=1)


def _select_best(scores: np.ndarray) -> np.ndarray:
    """Return each row's best columns in turn, so that a small community has markers too."""
    return np.argsort(_rank_descending(scores).min(axis=0), kind="stable")[:MAX_MARKERS]


def _scale_to_unit(rows: np.ndarray) -> np.ndarray:
    return rows * invert_or_zero(np.linalg.norm(rows, axis=1))[:, None]


def _compute_in_group_proportions(
    values: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    directions = _scale_to_unit(values)
    similarities = directions @ directions.T + 1e-9 * rng.random(len(values))  # breaks ties
    np.fill_diagonal(similarities, -np.inf)
    has_member_neighbour = members & members[:, similarities.argmax(axis=1)]
    return has_member_neighbour.sum(axis=1) * invert_or_zero(members.sum(axis=1))
