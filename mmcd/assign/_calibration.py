"""One modality's model, calibrated on samples that were held out of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from mmcd._core.linalg import invert_or_zero
from mmcd.assign._model import Model
from mmcd.prepare import Preprocessor
from mmcd.prepare._moments import compute_known_shares
from mmcd.types import Modality, Space
from mmcd.types.table import Table, take_rows

FOLD_COUNT = 5
REFIT_SAMPLE_RANGE = range(10, 1_501)
MAX_LOG_RATIO = 12.0
POOLING_SAMPLES = 10  # the prior weight of the pooled spread in a community's own


class Scores(NamedTuple):
    """Arrays by sample: those that `Model` computes, and the share of cells that have a value."""

    discriminants: np.ndarray
    distances: np.ndarray
    votes: np.ndarray
    known_shares: np.ndarray


@dataclass(frozen=True, eq=False)
class CalibratedModel:
    """A `Model` of all the reference samples, and one without each held-out fold.

    Scaling and principal components fit their own samples better than any new one, so each fold
    refits the preprocessor too. A large modality has little of that bias: it keeps the fitted
    preprocessor, and holds out only one fold.

    Attributes
    ----------
    modality, codes
        The reference samples, and their communities as positions.
    held_out_ids, held_out
        The samples of the folds, and their scores under the model that lacks them.
    """

    modality: Modality
    codes: pd.Series
    model: Model
    fold_models: list[Model]
    held_out_ids: pd.Index
    held_out: Scores

    @classmethod
    def fit(
        cls,
        modality: Modality,
        preprocessor: Preprocessor,
        space: Space,
        codes: pd.Series,
        community_count: int,
    ) -> CalibratedModel:
        """Every run of consecutive `codes` must hold the communities in proportion."""

        def fit_model(ids: pd.Index, *, refit: bool) -> Model:
            table, members = take_rows(modality.table, ids), np.eye(community_count)[codes.loc[ids]]
            if not refit:
                return Model.fit(preprocessor, table, space.take(ids).points, members)
            part = modality.take(ids)
            refitted, own_space = Preprocessor.fit_transform(part, preprocessor.recipe)
            return Model.fit(refitted, table, own_space.points, members)

        ids = codes.index
        folds = np.array_split(np.arange(len(ids)), min(FOLD_COUNT, len(ids)))
        folds = folds[:1] if len(ids) > REFIT_SAMPLE_RANGE[-1] else folds
        fold_models, scores = [], []
        for fold in folds:
            training_ids = ids.delete(fold) if len(ids) > 1 else ids
            model = fit_model(training_ids, refit=len(ids) in REFIT_SAMPLE_RANGE)
            table = take_rows(modality.table, ids[fold])
            points = model.project(table)
            discriminants, votes = model.compute_discriminants(points), model.compute_votes(points)
            distances, shares = model.compute_distances(table), compute_known_shares(table.values)
            fold_models.append(model)
            scores.append(Scores(discriminants, distances, votes, shares))
        held_out = Scores(*map(np.concatenate, zip(*scores, strict=True)))
        model = fit_model(ids, refit=False)
        return cls(modality, codes, model, fold_models, ids[np.concatenate(folds)], held_out)

    def compute_evidence(self, table: Table | None = None) -> np.ndarray:
        """Return samples x communities x 3 log ratios, for `table` or the held-out samples."""
        discriminants, _, votes, _ = self.held_out
        margins = np.diff(np.sort(discriminants)[:, -2:])
        typical_margin = np.median(margins[margins > 0]) if margins.any() else np.inf
        if table is not None:
            points = self.model.project(table)
            discriminants = self.model.compute_discriminants(points)
            votes = self.model.compute_votes(points)
        # A typical margin counts as odds of about 20 to 1 until the weights are fitted.
        ratios = 3 * (discriminants - discriminants.max(axis=1, keepdims=True)) / typical_margin
        return np.dstack([np.maximum(ratios, -MAX_LOG_RATIO), votes])

    def compute_misfit(self, table: Table | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return how badly `table`, or the held-out samples, fit each community.

        Returns
        -------
        misfit
            Samples x communities x 2: the squared Mahalanobis distance in the space of the
            discriminants, and the z-score of the distance to the centroid.
        nearest_distances
            Each sample's distance to its nearest centroid.
        """
        discriminants, distances, _, known_shares = self.held_out
        if table is not None:
            known_shares = compute_known_shares(table.values)
            # Only the folds' models treat a new sample as they treated the held-out ones.
            models = self.fold_models
            discriminants = np.mean([m.compute_discriminants(m.project(table)) for m in models], 0)
            distances = np.mean([model.compute_distances(table) for model in models], axis=0)
        members = np.eye(distances.shape[1])[self.codes.loc[self.held_out_ids]]
        misfit = np.dstack(
            [
                _compute_mahalanobis(discriminants, self.held_out.discriminants, members),
                _compute_z_scores(distances, self.held_out.distances, members),
            ]
        )
        # Both measures vary more in a sample that has fewer values.
        misfit *= known_shares[:, None, None] ** [1, 0.5]
        # The modality has no evidence against a community of which it holds no member.
        is_known = members.any(axis=0)
        misfit[:, ~is_known] = misfit[:, is_known].min(axis=1, keepdims=True)
        return misfit, distances[:, is_known].min(axis=1)


def _compute_mahalanobis(new: np.ndarray, held_out: np.ndarray, members: np.ndarray) -> np.ndarray:
    means = members.T @ held_out * invert_or_zero(members.sum(axis=0))[:, None]
    residuals = held_out - members @ means
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    floor = 1e-3 * variances.mean() + 1e-4 * np.square(means).mean() + 1e-12
    whitening = axes / np.sqrt(np.maximum(variances, 0) + floor)
    return cdist(new @ whitening, means @ whitening, "sqeuclidean")


def _compute_z_scores(new: np.ndarray, held_out: np.ndarray, members: np.ndarray) -> np.ndarray:
    sizes = members.sum(axis=0)
    means = (members * held_out).sum(axis=0) * invert_or_zero(sizes)
    squares = (members * (held_out - means) ** 2).sum(axis=0)
    pooled_variance = squares.sum() / sizes.sum()
    variances = (squares + POOLING_SAMPLES * pooled_variance) / (sizes + POOLING_SAMPLES)
    return (new - means) / (np.sqrt(variances) + 1e-4 * means + 1e-6)
