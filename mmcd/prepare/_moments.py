"""Row and column statistics of a dense or sparse matrix that may have missing values."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmcd._core.linalg import invert_or_zero
from mmcd.types.table import Matrix, get_stored_cells, has_missing_values, iterate_cells


class ColumnMoments(NamedTuple):
    means: np.ndarray
    deviations: np.ndarray


def compute_column_means(values: Matrix) -> np.ndarray:
    """Return each column's mean over its known cells, or 0 if it has none."""
    return _sum_columns(values) * invert_or_zero(_count_known_cells(values))


def compute_column_moments(values: Matrix) -> ColumnMoments:
    """Return each column's mean and sample standard deviation over its known cells."""
    means = compute_column_means(values)
    known_counts = _count_known_cells(values)
    if sparse.issparse(values):
        residuals = np.nan_to_num(values.data - means[values.indices], copy=False)
        zero_counts = values.shape[0] - np.bincount(values.indices, minlength=len(means))
        squares = np.bincount(values.indices, residuals**2, len(means)) + zero_counts * means**2
    else:
        squares = sum(_sum_columns(np.square(rows - means)) for rows in iterate_cells(values))
    return ColumnMoments(means, np.sqrt(squares * invert_or_zero(known_counts - 1)))


def _sum_columns(values: Matrix) -> np.ndarray:
    values = fill_missing_with_zero(values)
    if sparse.issparse(values):
        return values.T @ np.ones(values.shape[0])
    return values.sum(axis=0, dtype=float)


def _count_known_cells(values: Matrix) -> np.ndarray:
    row_count, column_count = values.shape
    if not has_missing_values(values):
        return np.full(column_count, row_count)
    return row_count - (values != values).sum(axis=0)


def replace_cells(values: Matrix, cells: np.ndarray) -> Matrix:
    """Return a matrix with the sparsity pattern of `values`, and these stored cells."""
    if not sparse.issparse(values):
        return cells
    return sparse.csr_array((cells, values.indices, values.indptr), values.shape)


def fill_missing_with_zero(values: Matrix) -> Matrix:
    """Return `values` itself if it is complete, and otherwise a filled copy."""
    if not has_missing_values(values):
        return values
    cells = get_stored_cells(values)
    return replace_cells(values, np.where(np.isnan(cells), 0, cells))


def compute_known_shares(values: Matrix, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the share of each row's cells that are known, with `weights` by column."""
    if not has_missing_values(values):
        return np.ones(values.shape[0])
    weights = np.ones(values.shape[1]) if weights is None else weights
    return 1 - (values != values) @ (weights / (weights.sum() or 1))


def compute_row_norms(values: Matrix) -> np.ndarray:
    """Return the Euclidean norm that each row would have if its missing cells were typical."""
    known = fill_missing_with_zero(values)
    if sparse.issparse(known):
        squares = known.power(2).sum(axis=1)
    else:
        squares = np.einsum("ij,ij->i", known, known)
    return np.sqrt(squares * invert_or_zero(compute_known_shares(values)))


def scale_rows_in_place(values: Matrix, factors: np.ndarray) -> None:
    factors = factors.astype(values.dtype)
    if sparse.issparse(values):
        values.data *= np.repeat(factors, np.diff(values.indptr))
    else:
        values *= factors[:, None]


def scale_columns_in_place(values: Matrix, factors: np.ndarray) -> None:
    factors = factors.astype(values.dtype)
    cells = get_stored_cells(values)
    cells *= factors[values.indices] if sparse.issparse(values) else factors


def project_to_sphere(values: Matrix) -> Matrix:
    """Scale each row to a norm of 1, in place. A row of zeros stays as it is."""
    scale_rows_in_place(values, invert_or_zero(compute_row_norms(values)))
    return values
