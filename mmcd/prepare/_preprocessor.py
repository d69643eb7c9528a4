"""From one modality's table to its points: the only place that does so."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, check_choice
from mmcd._core.linalg import invert_or_zero
from mmcd._core.ordering import compute_value_order
from mmcd.prepare._distances import NON_EUCLIDEAN_DISTANCES
from mmcd.prepare._moments import (
    compute_column_means,
    compute_row_norms,
    fill_missing_with_zero,
)
from mmcd.prepare._normalisation import Normaliser
from mmcd.prepare._projection import (
    MAX_DIRECT_SIZE,
    KernelProjection,
    LinearProjection,
    Projection,
    fit_distances,
    fit_given_distances,
    fit_products,
)
from mmcd.prepare._scaling import Scaler, is_censored
from mmcd.types import Modality, Settings, Space
from mmcd.types.inference import compute_zero_share
from mmcd.types.table import (
    SMALL_TABLE,
    Matrix,
    Table,
    count_nonzero_by_row,
    has_missing_values,
)

RECIPES = ("default", "paper")
COMPONENT_COUNT = 100
MAX_PAIRWISE_SAMPLES = 5_000  # up to here, a matrix of every pair is cheap
MAX_NARROW_FEATURES = 300
MAX_DEPTH_CORRELATION = 0.75
EDGE_MARGIN = 1.1  # for the fluctuation of the largest eigenvalue
MIN_TESTED_FEATURES = 5  # fewer can hold groups without being correlated
MAX_FIT_SAMPLES = 25_000  # enough to choose genes and principal axes

type _Fitted = tuple[Preprocessor, np.ndarray, np.ndarray | None]  # with points and distances


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """The normalisation, scaling and principal components that one modality's samples fix.

    Attributes
    ----------
    recipe
        "default" limits outliers and always takes principal components. "paper" keeps the exact
        distances between the scaled features, unless the table is large.
    settings
        The modality's settings, given or inferred.
    features
        The features that a table must have, in order.
    normaliser, scaler, projection
        The three fitted steps.
    component_count
        The number of principal components that the samples are compared on; 0 for every feature.
    missing
        What was done with missing values: "none" if there were none, "pairwise" if each pair was
        compared on the features that both have, "rescaled" if each sample was centred and scaled
        up from its own, or else "mean" or "minimum" for that imputation.
    kept_components
        For ATAC, the components that do not merely follow the depth.
    """

    recipe: str
    settings: Settings
    features: pd.Index
    normaliser: Normaliser
    scaler: Scaler
    projection: Projection
    component_count: int
    missing: str
    dtype: type
    kept_components: np.ndarray | None = None

    @classmethod
    def fit(cls, modality: Modality, recipe: str = "default") -> Preprocessor:
        """Learn every step from the samples of `modality`."""
        return cls.fit_transform(modality, recipe)[0]

    @classmethod
    def fit_transform(
        cls, modality: Modality, recipe: str = "default"
    ) -> tuple[Preprocessor, Space]:
        """Return the fitted Preprocessor, and the samples of `modality` as points."""
        check_choice("recipe", recipe, RECIPES)
        order = _order_rows(modality)
        is_large = np.prod(modality.values.shape) > SMALL_TABLE
        unscaled = cls(
            recipe,
            modality.resolved,
            modality.features,
            Normaliser.fit(modality, order[:MAX_FIT_SAMPLES]),
            Scaler(None, None, None),
            LinearProjection(np.empty(0)),
            component_count=_choose_component_count(modality, recipe),
            missing=modality.missing if has_missing_values(modality.values) else "none",
            dtype=np.float32 if is_large else np.float64,
        )
        fit = (
            unscaled._fit_precomputed if modality.kind == "precomputed" else unscaled._fit_features
        )
        preprocessor, points, distances = fit(modality, order)
        rank = np.argsort(order)
        if preprocessor.component_count:
            distances = None
        points = preprocessor._finish(points)
        space = Space(
            modality.ids,
            points[rank],
            None if distances is None else distances[np.ix_(rank, rank)],
            modality.weight,
            *preprocessor._test_components(points),
        )
        return preprocessor, space

    @property
    def normalised_features(self) -> pd.Index:
        """The names of the columns of `normalise` and `standardise`."""
        return self.normaliser.get_feature_names(self.features)

    def normalise(self, table: Table) -> Matrix:
        """Return the features after the assay's normalisation, with NaN where one is missing."""
        if not table.features.equals(self.features):
            raise InputError("The table must have the fitted features, in the same order.")
        distance, scale = self.settings.distance, self.settings.scale
        dense = distance in ("correlation", "manhattan", "gower", "braycurtis")
        dense |= (distance == "cosine" and bool(scale)) or self.scaler.centres is not None
        return self.normaliser.transform(table, self.dtype, dense=dense)

    def standardise(self, table: Table) -> Matrix:
        """Return the normalised features after imputation and scaling."""
        return self.scaler.transform(self.normalise(table))

    def transform(self, table: Table) -> np.ndarray:
        """Return the points of any samples. Any of the fitted features may be NaN."""
        return self._finish(self.projection.transform(self._scale(self.normalise(table))))

    def _finish(self, points: np.ndarray) -> np.ndarray:
        points = points if self.kept_components is None else points[:, self.kept_components]
        return points.astype(np.float32 if self.component_count else self.dtype, copy=False)

    def _scale(self, values: Matrix) -> Matrix:
        values = self.scaler.transform(values)
        if self.recipe == "default" or not self.scaler.is_angular:
            return values
        # A row of zeros has no direction, and at the origin it would be near everyone.
        is_zero = (compute_row_norms(values) == 0).astype(values.dtype)[:, None]
        if sparse.issparse(values):
            return sparse.hstack([values, sparse.csr_array(is_zero)], format="csr")
        return np.hstack([values, is_zero])

    def _fit_precomputed(self, modality: Modality, order: np.ndarray) -> _Fitted:
        columns = modality.features.get_indexer(modality.ids[order])
        distances = modality.values[np.ix_(order, columns)].astype(float)
        distances = abs(distances + distances.T) / 2
        projection, points = fit_given_distances(distances, columns, COMPONENT_COUNT)
        return replace(self, projection=projection), points, distances

    def _fit_features(self, modality: Modality, order: np.ndarray) -> _Fitted:
        values = self.normalise(modality.table)[order]
        numeric_count = values.shape[1] - sum(map(len, self.normaliser.categories.values()))
        zero_share = compute_zero_share(
            modality.values if self.normaliser.method == "clr" else values
        )
        scaler = Scaler.fit(
            values,
            self.settings,
            numeric_count,
            robust=self.recipe == "default",
            zero_share=zero_share,
        )
        values = replace(self, scaler=scaler)._scale(values)
        is_plain = modality.kind == "continuous" and modality.distance == "euclidean"
        if is_plain and not scaler.is_angular and is_censored(values):
            values = Scaler(None, None, None, row_scaling="centre").transform(values)
            scaler = replace(scaler, row_scaling="centre")
        projection, points, distances = self._fit_projection(values)
        fitted = replace(self, scaler=scaler, projection=projection)
        if self.missing == "ignore":
            is_pairwise = isinstance(projection, KernelProjection)
            fitted = replace(fitted, missing="pairwise" if is_pairwise else "rescaled")
        if modality.assay == "atac" and self.component_count:
            kept = _find_depth_free_components(points, count_nonzero_by_row(values))
            fitted = replace(fitted, kept_components=kept)
        return fitted, points, distances

    def _fit_projection(self, values: Matrix) -> tuple[Projection, np.ndarray, np.ndarray | None]:
        """Return the projection, the points, and the exact distances if they were computed."""
        sample_count, feature_count = values.shape
        count, distance = self.component_count or COMPONENT_COUNT, str(self.settings.distance)
        is_pairwise = has_missing_values(values) and sample_count <= MAX_PAIRWISE_SAMPLES
        is_wide = feature_count > MAX_NARROW_FEATURES or sparse.issparse(values)
        needs_distances = not self.component_count and (is_wide or is_pairwise)
        if needs_distances or distance in NON_EUCLIDEAN_DISTANCES:
            return fit_distances(values, distance, self._get_column_weights(feature_count), count)
        if not self.component_count:
            projection = LinearProjection(compute_column_means(values))
        elif is_pairwise or sample_count <= min(feature_count, MAX_DIRECT_SIZE):
            return *fit_products(values, count), None
        else:
            projection = LinearProjection.fit(values[:MAX_FIT_SAMPLES], count)
        return projection, projection.transform(values), None

    def _get_column_weights(self, column_count: int) -> np.ndarray:
        sizes = [len(names) for names in self.normaliser.categories.values()]
        indicator_weights = np.repeat(invert_or_zero(np.array(sizes)), sizes)
        return np.append(np.ones(column_count - sum(sizes)), indicator_weights)

    def _test_components(self, points: np.ndarray) -> tuple[int, bool]:
        """Return `Space.signal_rank` and `Space.has_structure`.

        Independent features give no component a variance above the Marchenko-Pastur edge. Where
        their own variances differ by nature, as with counts, the largest sets that edge.
        """
        if not self.component_count:
            return 0, True
        feature_count = len(self.normalised_features)
        variances = points[:MAX_FIT_SAMPLES].var(axis=0, dtype=float)
        total_variance = max(self.projection.total_variance, 0)
        sampling_term = np.sqrt(total_variance / min(len(points), MAX_FIT_SAMPLES))
        mean_variance = total_variance / feature_count
        signal_rank = int(np.sum(variances > (np.sqrt(mean_variance) + sampling_term) ** 2))
        is_continuous = self.settings.kind == "continuous"
        variance = mean_variance if is_continuous else self.projection.max_variance
        edge = EDGE_MARGIN * (np.sqrt(variance) + sampling_term) ** 2
        return signal_rank, feature_count < MIN_TESTED_FEATURES or bool(variances[0] > edge)


def _order_rows(modality: Modality) -> np.ndarray:
    """Order the rows by their values, so that neither their order nor their ids affect the fit."""
    sizes = fill_missing_with_zero(modality.values)
    if sparse.issparse(sizes):
        return compute_value_order(sizes.sum(axis=1), modality.ids)
    sizes = abs(sizes)
    return compute_value_order(sizes @ invert_or_zero(sizes.mean(axis=0)), modality.ids)


def _find_depth_free_components(points: np.ndarray, depths: np.ndarray) -> np.ndarray | None:
    """Return the components to keep by ArchR's rule (Granja et al., 2021), or None for all."""
    correlations = pd.DataFrame(points).corrwith(pd.Series(np.log1p(depths)))
    follows_depth = (correlations.abs() > MAX_DEPTH_CORRELATION).to_numpy()
    return np.flatnonzero(~follows_depth) if 0 < follows_depth.sum() < len(follows_depth) else None


def _choose_component_count(modality: Modality, recipe: str) -> int:
    sample_count, feature_count = modality.values.shape
    if recipe == "default":
        return (
            COMPONENT_COUNT if modality.components is None else modality.components or sample_count
        )
    if modality.kind == "precomputed" or modality.distance in NON_EUCLIDEAN_DISTANCES:
        return 0
    if modality.components is not None:
        return min(modality.components, sample_count, feature_count)
    is_large = sample_count > MAX_PAIRWISE_SAMPLES and feature_count > MAX_NARROW_FEATURES
    return COMPONENT_COUNT if is_large else 0
