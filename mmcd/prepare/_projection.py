"""Principal components: from the features, or from each pair's inner product or distance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from mmcd._core.linalg import invert_or_zero
from mmcd.prepare._distances import compute_distances, compute_products
from mmcd.prepare._moments import (
    compute_column_means,
    compute_column_moments,
    compute_known_shares,
    fill_missing_with_zero,
)
from mmcd.types.table import Matrix, has_missing_values, to_dense

MAX_DIRECT_SIZE = 1_000  # up to this many rows or columns, LAPACK on their products is faster


@dataclass(frozen=True, eq=False)
class LinearProjection:
    """Centring, and then a rotation to the principal `axes` unless those are None."""

    means: np.ndarray
    axes: np.ndarray | None = None
    total_variance: float = 0.0
    max_variance: float = 0.0  # of a feature

    @classmethod
    def fit(cls, values: Matrix, component_count: int) -> LinearProjection:
        means, deviations = compute_column_moments(values)
        if not sparse.issparse(values):
            values = values - means.astype(values.dtype)
        values = fill_missing_with_zero(values)
        basis = None
        if values.shape[1] > MAX_DIRECT_SIZE:
            from sklearn.utils.extmath import randomized_svd

            # One more, since the mean of a sparse table takes up a direction.
            basis = randomized_svd(values, component_count + 1, n_iter=4, random_state=0)[2].T
            values = values @ basis
        centre = compute_column_means(values)
        scatter = to_dense(values.T @ values) - values.shape[0] * np.outer(centre, centre)
        axes = _compute_eigenpairs(scatter, component_count)[1]
        axes = axes if basis is None else basis @ axes
        return cls(means, axes, float(deviations @ deviations), float(deviations.max() ** 2))

    def transform(self, values: Matrix) -> np.ndarray:
        """A row with missing values is projected on those that it has, and scaled up to match."""
        if sparse.issparse(values) and self.axes is not None and not has_missing_values(values):
            return values @ self.axes.astype(values.dtype) - self.means @ self.axes
        centred = fill_missing_with_zero(to_dense(values) - self.means.astype(values.dtype))
        factors = invert_or_zero(compute_known_shares(values)).astype(values.dtype)[:, None]
        if self.axes is None:
            return centred * np.sqrt(factors)  # which keeps the row's expected norm
        return centred @ self.axes.astype(values.dtype) * factors


@dataclass(frozen=True, eq=False)
class KernelProjection:
    """Classical scaling, with Gower's (1968) formula for new samples.

    `compute_kernel` gives the inner products of any rows with the fitted ones, up to centring.
    """

    compute_kernel: Callable[[Matrix], np.ndarray]
    kernel_means: np.ndarray
    coefficients: np.ndarray
    total_variance: float
    max_variance: float = 0.0  # of a feature, if there are features

    @classmethod
    def fit(
        cls,
        kernel: np.ndarray,
        compute_kernel: Callable[[Matrix], np.ndarray],
        component_count: int,
    ) -> KernelProjection:
        """`kernel` is what `compute_kernel` gives for the fitted rows themselves."""
        kernel_means = kernel.mean(axis=0)
        centred = kernel - kernel_means
        centred -= centred.mean(axis=1, keepdims=True)
        eigenvalues, eigenvectors = _compute_eigenpairs(centred, component_count)
        coefficients = eigenvectors * invert_or_zero(np.sqrt(eigenvalues))
        return cls(compute_kernel, kernel_means, coefficients, centred.trace() / len(kernel))

    def project_kernel(self, kernel: np.ndarray) -> np.ndarray:
        centred = kernel - self.kernel_means
        return (centred - centred.mean(axis=1, keepdims=True)) @ self.coefficients

    def transform(self, values: Matrix) -> np.ndarray:
        return self.project_kernel(self.compute_kernel(values))


type Projection = LinearProjection | KernelProjection


def fit_products(values: Matrix, count: int) -> tuple[KernelProjection, np.ndarray]:
    """Return the components of the pairwise-complete Gram matrix, and the rows' scores on them."""
    column_means, deviations = compute_column_moments(values)
    stays_sparse = sparse.issparse(values) and not has_missing_values(values)
    means = None if stays_sparse else column_means.astype(values.dtype)
    centred = _centre(values, means)
    kernel = compute_products(centred, centred)
    compute_kernel = partial(_compute_centred_products, centred, means)
    projection = KernelProjection.fit(kernel, compute_kernel, min(count, values.shape[1]))
    projection = replace(projection, max_variance=deviations.max() ** 2)
    return projection, projection.project_kernel(kernel)


def fit_distances(
    values: Matrix, distance: str, weights: np.ndarray, count: int
) -> tuple[KernelProjection, np.ndarray, np.ndarray]:
    """Return the classical scaling of the rows' distances, their points, and those distances."""
    measure = partial(compute_distances, right=values, distance=distance, weights=weights)
    distances = measure(values)
    np.fill_diagonal(distances, 0)
    kernel = distances**2 / -2
    projection = KernelProjection.fit(kernel, partial(_square_distances, measure), count)
    return projection, projection.project_kernel(kernel), distances


def fit_given_distances(
    distances: np.ndarray, columns: np.ndarray, count: int
) -> tuple[KernelProjection, np.ndarray]:
    """As `fit_distances`, for a table whose `columns` hold the distances to the fitted samples."""
    kernel = distances**2 / -2
    compute_kernel = partial(_convert_distances, columns, kernel.mean(axis=0))
    projection = KernelProjection.fit(kernel, compute_kernel, count)
    return projection, projection.project_kernel(kernel)


def _centre(values: Matrix, means: np.ndarray | None) -> Matrix:
    return values if means is None else to_dense(values) - means


def _compute_centred_products(
    fitted: Matrix, means: np.ndarray | None, values: Matrix
) -> np.ndarray:
    return compute_products(_centre(values, means), fitted)


def _square_distances(measure: partial[np.ndarray], values: Matrix) -> np.ndarray:
    return measure(values) ** 2 / -2


def _convert_distances(columns: np.ndarray, means: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the kernel of given distances. A missing one counts as its fitted sample's mean."""
    kernel = distances[:, columns] ** 2 / -2
    return np.where(np.isnan(kernel), means, kernel)


def _compute_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenpairs, without those that are only rounding; at least one."""
    size = len(matrix)
    if size > max(MAX_DIRECT_SIZE, 10 * count) and matrix.any():
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = sparse.linalg.eigsh(matrix, count, which="LA", v0=start, tol=1e-6)
    else:
        values, vectors = linalg.eigh(matrix, driver="evd")
    kept_count = int(np.clip(np.sum(values > 1e-7 * abs(values[-1])), 1, count))
    values, vectors = values[::-1][:kept_count], vectors[:, ::-1][:, :kept_count]
    largest_entries = vectors[abs(vectors).argmax(axis=0), np.arange(kept_count)]
    return np.maximum(values, 0), vectors * np.sign(largest_entries)
