"""Matrix scaling, and the leading eigenpairs of a normalised adjacency matrix."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy import sparse

type Matrix = np.ndarray | sparse.sparray

MAX_DIRECT_SIZE = 300  # rows; up to this size LAPACK is faster than ARPACK


def invert_or_zero(values: np.ndarray) -> np.ndarray:
    """Return 1 / `values` where they are positive, and 0 elsewhere."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)


def sum_rows(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.sum(axis=1)).ravel()


def scale_rows(matrix: Matrix, factors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(factors) @ matrix)


def normalise_rows(matrix: Matrix) -> sparse.csr_array:
    """Scale each row to sum to 1."""
    return scale_rows(matrix, invert_or_zero(sum_rows(matrix)))


def normalise_by_degree(adjacency: Matrix) -> sparse.csr_array:
    """Return D^-1/2 A D^-1/2."""
    scale = sparse.diags_array(np.sqrt(invert_or_zero(sum_rows(adjacency))))
    return sparse.csr_array(scale @ adjacency @ scale)


def compute_leading_eigenpairs(
    adjacency: Matrix,
    count: int,
    rng: np.random.Generator,
    tolerance: float = 1e-7,
    *,
    direct: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues of D^-1/2 A D^-1/2, descending, and their vectors.

    A small matrix, or any with `direct`, goes to the LAPACK routine that R calls on the Laplacian,
    so the vectors have R's signs. Any other goes to ARPACK, whose residuals `tolerance` bounds.
    """
    n = adjacency.shape[0]
    scale = np.sqrt(invert_or_zero(sum_rows(adjacency)))
    if direct or n <= max(MAX_DIRECT_SIZE, 4 * count):
        dense = adjacency if isinstance(adjacency, np.ndarray) else adjacency.toarray()
        laplacian = np.eye(n) - scale[:, None] * dense * scale
        values, vectors = scipy.linalg.eigh(laplacian, driver="evr", overwrite_a=True)
        return 1 - values[:count], vectors[:, :count]

    def multiply_vector(vector: np.ndarray) -> np.ndarray:
        if isinstance(adjacency, np.ndarray):  # reads only one triangle
            return scale * scipy.linalg.blas.dsymv(1.0, adjacency.T, scale * vector)
        return scale * (adjacency @ (scale * vector))

    def multiply_deflated(vector: np.ndarray) -> np.ndarray:
        return multiply_vector(vector) - vectors @ ((values + 1) * (vector @ vectors))

    def solve(product: Callable, size: int, residual: float) -> tuple[np.ndarray, np.ndarray]:
        operator = sparse.linalg.LinearOperator((n, n), product, dtype=float)
        return sparse.linalg.eigsh(operator, size, which="LA", tol=residual, rng=rng)

    values, vectors = solve(multiply_vector, count, tolerance)
    # Lanczos can miss copies of a repeated eigenvalue, which separate communities produce.
    while solve(multiply_deflated, 1, 1e-3)[0][0] > values.min() + 1e-8:
        smallest = values.argmin()
        values[[smallest]], vectors[:, [smallest]] = solve(multiply_deflated, 1, tolerance)
    order = np.argsort(-values)
    return values[order], vectors[:, order]
