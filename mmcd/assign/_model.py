"""Linear discriminants and nearest neighbours in one modality's fitted space."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mmcd._core.linalg import invert_or_zero
from mmcd._core.resources import split_range
from mmcd.cluster.views import remove_norm_limit
from mmcd.prepare import Preprocessor
from mmcd.prepare._moments import compute_column_means, compute_known_shares, fill_missing_with_zero
from mmcd.types.table import Matrix, Table, has_missing_values, take_columns

MAX_COVARIANCE_SAMPLES = 1_000
MAX_NEIGHBOURS = 25
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """What one set of training samples says about new ones.

    Attributes
    ----------
    points, members
        The training samples' coordinates, and their one-hot communities.
    coefficients, intercepts
        Each community's linear discriminant.
    centroids
        Each community's mean of the standardised features. These keep the directions that the
        principal components drop, in which an unfamiliar group may differ.
    """

    preprocessor: Preprocessor
    points: np.ndarray
    members: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    centroids: np.ndarray

    @classmethod
    def fit(
        cls, preprocessor: Preprocessor, table: Table, points: np.ndarray, members: np.ndarray
    ) -> Model:
        points = points.astype(float)
        means = members.T @ points * invert_or_zero(members.sum(axis=0))[:, None]
        residuals = (points - members @ means)[:MAX_COVARIANCE_SAMPLES]
        # Members with equal values, as in a table of categories, have no covariance.
        min_variance = 1e-3 * points.var(axis=0).mean() or 1.0
        coefficients = solve_shrunk_covariance(residuals, means.T, min_variance)
        intercepts = -np.einsum("ij,ji->i", means, coefficients) / 2
        features = standardise_without_norm_limit(preprocessor, table)
        centroids = np.array([compute_column_means(features[rows > 0]) for rows in members.T])
        return cls(preprocessor, points, members, coefficients, intercepts, centroids)

    def project(self, table: Table) -> np.ndarray:
        return self.preprocessor.transform(_select_fitted(self.preprocessor, table)).astype(float)

    def compute_discriminants(self, points: np.ndarray) -> np.ndarray:
        """Return each community's Gaussian log-likelihood, less the mean over communities."""
        discriminants = points @ self.coefficients + self.intercepts
        return discriminants - discriminants.mean(axis=1, keepdims=True)

    def compute_distances(self, table: Table) -> np.ndarray:
        """Return the distance from each sample to each centroid, scaled up from its known cells."""
        features = standardise_without_norm_limit(self.preprocessor, table)
        known, centroid_squares = fill_missing_with_zero(features), self.centroids.T**2
        squares = (known * known).sum(axis=1, dtype=float)[:, None] - 2 * known @ self.centroids.T
        squares += centroid_squares.sum(axis=0)
        if has_missing_values(features):
            squares -= (features != features) @ centroid_squares
            squares *= invert_or_zero(compute_known_shares(features))[:, None]
        return np.sqrt(np.maximum(squares, 0))

    def compute_votes(self, points: np.ndarray) -> np.ndarray:
        """Return samples x communities x 2 log vote ratios: by distance, and by angle."""
        sizes = self.members.sum(axis=0)
        limit = min(MAX_NEIGHBOURS, len(self.points) // 6, np.median(sizes[sizes > 0]) // 2)
        neighbour_count = int(min(max(limit, 3), len(self.points)))
        norms = np.linalg.norm(self.points, axis=1)
        shares = np.empty((len(points), len(sizes), 2))
        for rows in split_range(len(points), _BLOCK_CELLS // len(self.points) + 1):
            products = points[rows] @ self.points.T
            # Both omit the new sample's own norm, which changes no ranking.
            similarities = 2 * products - norms**2, products * invert_or_zero(norms)
            for index, similarity in enumerate(similarities):
                threshold = np.partition(similarity, -neighbour_count)[:, [-neighbour_count]]
                # Every tied neighbour votes, so that neither order nor rounding decides.
                votes = (similarity >= threshold - 1e-5 * abs(threshold)) @ self.members
                shares[rows, :, index] = votes / votes.sum(axis=1, keepdims=True)
        # One pseudo-vote keeps every community possible. One with no member here is neutral.
        enrichment = shares * invert_or_zero(sizes / sizes.sum())[:, None] + (sizes == 0)[:, None]
        return np.log((neighbour_count * enrichment + 1) / (neighbour_count + 1))


def standardise_without_norm_limit(preprocessor: Preprocessor, table: Table) -> Matrix:
    """Return the scaled features, without the limit on a row's norm that would hide an outlier.

    Values are still clipped, so that one extreme feature does not dominate a distance.
    """
    unlimited = remove_norm_limit(preprocessor, preprocessor.scaler.max_value)
    return unlimited.standardise(_select_fitted(preprocessor, table))


def _select_fitted(preprocessor: Preprocessor, table: Table) -> Table:
    """Drop a distance matrix's columns for the samples that `preprocessor` was not fitted on."""
    if table.features.equals(preprocessor.features):
        return table
    return take_columns(table, table.features.get_indexer(preprocessor.features))


def solve_shrunk_covariance(
    residuals: np.ndarray, targets: np.ndarray, min_variance: float
) -> np.ndarray:
    """Return the inverse of the Ledoit-Wolf covariance of `residuals`, times `targets`.

    scikit-learn forms a square matrix of features, which a table of 50,000 rules out. This uses
    the Gram matrix of the samples, by the Woodbury identity.
    """
    sample_count, width = residuals.shape
    gram = residuals @ residuals.T / sample_count
    mean_variance, squared_norm = gram.trace() / width, np.vdot(gram, gram)
    dispersion = squared_norm - width * mean_variance**2
    sampling_error = np.square(gram.diagonal()).sum() - squared_norm / sample_count
    shrinkage = max(sampling_error, 0) / dispersion if dispersion > max(sampling_error, 0) else 1.0
    ridge = shrinkage * mean_variance + min_variance
    system = (1 - shrinkage) * gram + ridge * np.eye(sample_count)
    dual = linalg.solve(system, residuals @ targets, assume_a="pos")
    return (targets - (1 - shrinkage) / sample_count * residuals.T @ dual) / ridge
