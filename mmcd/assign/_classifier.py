"""The modalities' evidence, stacked into probabilities, with a conformal test of familiarity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from mmcd.assign._calibration import CalibratedModel
from mmcd.assign._query import read_query
from mmcd.prepare import Preprocessor, match_features
from mmcd.types import Embedding, Modalities, Modality, compute_hash_order
from mmcd.types.table import Table, take_columns

MAX_REFERENCE_SAMPLES = 10_000
MIN_COMMUNITY_SAMPLES = 10
# Together these keep false alarms under 5%.
CONFORMAL_LEVEL, OUTLIER_SHARE = 0.03, 0.01


class Reference(NamedTuple):
    """What `detect` fitted."""

    data: Modalities
    labels: pd.Series
    preprocessors: Mapping[str, Preprocessor]
    spaces: Embedding


@dataclass(frozen=True, eq=False)
class Classifier:
    """A calibrated model of each modality that the new samples have.

    A sample's answer depends on no other new sample. Every id must be in one of the tables.
    """

    communities: pd.Index
    shares: np.ndarray
    models: dict[str, CalibratedModel]
    modality_count: int

    @classmethod
    def fit(cls, reference: Reference, tables: Mapping[str, Table]) -> Classifier:
        """Fit the modalities of `tables`, on the features that those have."""
        labels = reference.labels
        positions, communities = pd.factorize(labels, sort=True)
        all_codes = pd.Series(positions, labels.index)
        models = {}
        for name, table in tables.items():
            modality = reference.data[name]
            preprocessor, space = reference.preprocessors[name], reference.spaces[name]
            if len(table.features) < len(modality.features):
                modality = _restrict_features(modality, table.features)
                preprocessor, space = Preprocessor.fit_transform(modality, preprocessor.recipe)
            codes = all_codes[modality.ids.get_indexer(labels.index) >= 0]
            codes = sample_stratified(codes, MAX_REFERENCE_SAMPLES)
            models[name] = CalibratedModel.fit(
                modality, preprocessor, space, codes, len(communities)
            )
        shares = np.bincount(positions) / len(labels)
        return cls(communities.rename("community"), shares, models, len(reference.data))

    def compute_probabilities(
        self, tables: Mapping[str, Table], ids: pd.Index, outlier_scores: np.ndarray | float = 0
    ) -> pd.DataFrame:
        """Return a row for each of `ids`, and a column for each community's position.

        A modality in which a sample is an outlier gives strong evidence that means little, so
        `outlier_scores` above 1 weight it down.
        """
        evidence = np.zeros((len(ids), len(tables), len(self.communities), 3))
        reliability = np.zeros((len(ids), len(tables)))
        for column, (name, table) in enumerate(tables.items()):
            rows = ids.get_indexer(table.ids)
            evidence[rows, column] = self.models[name].compute_evidence(table)
            reliability[rows, column] = 1
        reliability *= np.clip(outlier_scores, 1, 100) ** -4.0
        max_reliability = reliability.max(axis=1, keepdims=True)
        evidence *= (reliability / max_reliability)[..., None, None]
        prior, logits = np.log(self.shares), np.zeros((len(ids), len(self.communities)))
        for rows, columns, models in self._group_by_presence(tables, ids):
            held_out, codes = _align_held_out(models, [m.compute_evidence() for m in models])
            weights = _fit_weights(np.nan_to_num(held_out), codes, prior)
            logits[rows] = prior + np.einsum("imcs,ms->ic", evidence[rows][:, columns], weights)
        probabilities = max_reliability * scipy.special.softmax(logits, axis=1)
        return pd.DataFrame(probabilities + (1 - max_reliability) / len(self.communities), ids)

    def find_unfamiliar(
        self, tables: Mapping[str, Table], ids: pd.Index
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return which of `ids` fit no community, and their outlier scores by modality."""
        misfit = np.zeros((len(ids), len(tables), len(self.communities), 2))
        outlier_scores, p_values = np.zeros((len(ids), len(tables))), np.ones(len(ids))
        for column, (name, table) in enumerate(tables.items()):
            model, rows = self.models[name], ids.get_indexer(table.ids)
            misfit[rows, column], distances = model.compute_misfit(table)
            outlier_scores[rows, column] = distances / _compute_outlier_limit(
                model, self.modality_count
            )
        for rows, columns, models in self._group_by_presence(tables, ids):
            held_out, _ = _align_held_out(models, [model.compute_misfit()[0] for model in models])
            own = misfit[rows][:, columns].mean(axis=1)
            p_values[rows] = _compute_conformal_p_values(own, np.nanmean(held_out, axis=1))
        return (outlier_scores > 1).any(axis=1) | (p_values <= CONFORMAL_LEVEL), outlier_scores

    def build_assignments(self, probabilities: pd.DataFrame) -> pd.DataFrame:
        """Return each sample's most probable `community`, and its `confidence`."""
        community = self.communities[probabilities.idxmax(axis=1)]
        columns = {"community": community, "confidence": probabilities.max(axis=1)}
        return pd.DataFrame(columns, probabilities.index)

    def _group_by_presence(
        self, tables: Mapping[str, Table], ids: pd.Index
    ) -> Iterator[tuple[np.ndarray, np.ndarray, list[CalibratedModel]]]:
        """Yield masks of the samples that have the same modalities and of those, and the models."""
        is_present = np.column_stack([table.ids.get_indexer(ids) >= 0 for table in tables.values()])
        for pattern in np.unique(is_present, axis=0):
            models = [self.models[name] for name in compress(tables, pattern)]
            yield (is_present == pattern).all(axis=1), pattern, models


def predict(
    reference: Reference, source: object, *, covariates: object = None, **options: Any
) -> pd.DataFrame:
    """Return the table that `Result.predict` describes."""
    tables, ids, notes = read_query(reference.data, source, covariates, is_cohort=False, **options)
    classifier = Classifier.fit(reference, tables)
    is_unfamiliar, outlier_scores = classifier.find_unfamiliar(tables, ids)
    probabilities = classifier.compute_probabilities(tables, ids, outlier_scores)
    assignments = classifier.build_assignments(probabilities).assign(unfamiliar=is_unfamiliar)
    assignments.attrs["notes"] = notes
    return assignments


def sample_stratified(codes: pd.Series, size: int) -> pd.Series:
    """Return about `size` of `codes`, ordered so that every run has each community's share."""
    codes = codes.iloc[compute_hash_order(codes.index)]
    groups = codes.groupby(codes)
    ranks = groups.cumcount()
    quotas = np.maximum(MIN_COMMUNITY_SAMPLES, groups.transform("size") * size / len(codes))
    is_kept = ranks < quotas
    positions = ((ranks + 0.5) / is_kept.groupby(codes).transform("sum"))[is_kept]
    return codes[is_kept].iloc[np.argsort(positions.to_numpy(), kind="stable")]


def _restrict_features(modality: Modality, features: pd.Index) -> Modality:
    if modality.kind == "precomputed":
        return modality.take(features)
    table = take_columns(modality.table, match_features(features, modality.features))
    return modality.replace(table, defaults=modality.resolved)


def _align_held_out(
    models: list[CalibratedModel], scores: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the held-out `scores` by sample and modality (NaN if absent), and the communities.

    If enough samples have all these modalities, only they are used.
    """
    codes = pd.concat([model.codes.loc[model.held_out_ids] for model in models])
    codes = codes[~codes.index.duplicated()]
    rows = np.column_stack([model.held_out_ids.get_indexer(codes.index) for model in models])
    is_complete = (rows >= 0).all(axis=1)
    if is_complete.sum() >= MIN_COMMUNITY_SAMPLES * scores[0].shape[1]:
        codes, rows = codes[is_complete], rows[is_complete]
    aligned = np.stack([own[rows[:, column]] for column, own in enumerate(scores)], axis=1)
    aligned[rows < 0] = np.nan
    return aligned, codes.to_numpy()


def _compute_outlier_limit(model: CalibratedModel, modality_count: int) -> float:
    """Return a distance from the nearest centroid that exceeds nearly every held-out one.

    A conformal test on fewer than 33 samples can reject nothing at `CONFORMAL_LEVEL`.
    """
    distances = model.compute_misfit()[1]
    if len(distances) < 5:
        return np.inf
    median, upper, top = np.quantile(distances, [0.5, 0.84, 1 - OUTLIER_SHARE / modality_count])
    return max(1.05 * top, median + 4 * (upper - median), 1e-6)


def _fit_weights(evidence: np.ndarray, codes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Fit a multinomial regression with a non-negative weight per modality and kind of evidence.

    Noise gets no weight, and two copies of one signal share theirs.
    """
    sample_count, modality_count, community_count, _ = evidence.shape
    design = evidence.transpose(0, 2, 1, 3).reshape(sample_count * community_count, -1)
    # As in Platt scaling, n samples without an error still leave a chance of one.
    one_hot = np.eye(community_count)[codes]
    targets = (sample_count * one_hot + 1 / community_count) / (sample_count + 1)
    equal_weights = np.full(design.shape[1], 1 / design.shape[1])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = prior + (design @ weights).reshape(targets.shape)
        log_probabilities = scipy.special.log_softmax(logits, axis=1)
        deviations = weights - equal_weights
        loss = deviations @ deviations - np.vdot(targets, log_probabilities)
        gradient = 2 * deviations + (np.exp(log_probabilities) - targets).ravel() @ design
        return loss / sample_count, gradient / sample_count

    bounds = scipy.optimize.Bounds(0, np.inf)
    solution = scipy.optimize.minimize(compute_loss, equal_weights, jac=True, bounds=bounds)
    return solution.x.reshape(modality_count, -1)


def _compute_conformal_p_values(misfit: np.ndarray, held_out_misfit: np.ndarray) -> np.ndarray:
    """Return the share of held-out samples that fit their best community no better."""
    both = np.concatenate([held_out_misfit, misfit])
    best = both[np.arange(len(both)), both[..., 0].argmin(axis=1)]
    best[:, 0] = np.sqrt(best[:, 0])
    held_out = best[: len(held_out_misfit)]
    z_scores = (best - held_out.mean(axis=0)) / np.maximum(held_out.std(axis=0), 1e-6)
    # An unusually good fit by one measure does not offset a bad fit by the other.
    scores = np.square(np.maximum(z_scores, 0)).sum(axis=1)
    held_out_scores, new_scores = np.split(scores, [len(held_out)])
    lower_counts = np.searchsorted(np.sort(held_out_scores), new_scores - 1e-4)
    return 1 - lower_counts / (len(held_out) + 1)
