"""Inner products and distances between two sets of rows, on the features that both rows have."""

import numpy as np
import scipy
from scipy import sparse

from mmcd._core.linalg import invert_or_zero
from mmcd._core.resources import check_memory
from mmcd.prepare._moments import compute_row_norms, fill_missing_with_zero
from mmcd.types.table import Matrix, has_missing_values, to_dense

NON_EUCLIDEAN_DISTANCES = ("manhattan", "jaccard", "gower", "braycurtis")


def compute_products(left: Matrix, right: Matrix) -> np.ndarray:
    """Return the pairwise-complete inner products, scaled to the full number of features."""
    _check_size(left, right, "inner products")
    known_left = fill_missing_with_zero(left)
    known_right = known_left if right is left else fill_missing_with_zero(right)
    products = to_dense(known_left @ known_right.T).astype(float)
    if known_left is left and known_right is right:
        return products
    return products * invert_or_zero(_compute_shared_shares(left, right))


def compute_distances(
    left: Matrix, right: Matrix, distance: str, weights: np.ndarray
) -> np.ndarray:
    """Return every distance between the rows. A pair with no feature in common gets the mean.

    `weights` gives each column's share of an original feature, which is 1 but for an indicator.
    """
    _check_size(left, right, f"{distance} distances")
    is_complete = not (has_missing_values(left) or has_missing_values(right))
    if distance == "jaccard":
        distances = _compute_jaccard(left, right)
    elif distance == "braycurtis":
        totals = _sum_shared(fill_missing_with_zero(left), right)
        totals = totals + _sum_shared(fill_missing_with_zero(right), left).T
        distances = _sum_differences(left, right, is_complete) * invert_or_zero(totals)
    elif distance in ("manhattan", "gower"):
        distances = _sum_differences(left, right, is_complete)
        distances /= weights.sum() if distance == "gower" else 1
    else:
        distances = _compute_squared_euclidean(left, right, is_complete)
    if not is_complete:
        shares = _compute_shared_shares(left, right, weights if distance == "gower" else None)
        if distance not in ("jaccard", "braycurtis"):
            distances *= invert_or_zero(shares)
        distances[shares == 0] = distances[shares > 0].mean() if shares.any() else 0
    return distances if distance in NON_EUCLIDEAN_DISTANCES else np.sqrt(distances, out=distances)


def _check_size(left: Matrix, right: Matrix, quantity: str) -> None:
    check_memory(
        40 * left.shape[0] * right.shape[0],
        f"A table of {left.shape[0]:,} by {right.shape[0]:,} {quantity}",
        "Use the euclidean or cosine distance with the default components, which need no table.",
    )


def _mark_known(values: Matrix) -> np.ndarray:
    return (~np.isnan(to_dense(values))).astype(values.dtype)


def _compute_shared_shares(
    left: Matrix, right: Matrix, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the share of the features that each pair of rows both have."""
    weights = np.ones(left.shape[1]) if weights is None else weights
    return (_mark_known(left) * weights.astype(left.dtype)) @ _mark_known(right).T / weights.sum()


def _sum_shared(terms: Matrix, other: Matrix) -> np.ndarray:
    """Return each row's sum of `terms` over the features that each row of `other` has."""
    if not has_missing_values(other):
        return np.asarray(terms.sum(axis=1), float)[:, None]
    return np.asarray(terms @ _mark_known(other).T, float)


def _compute_squared_euclidean(left: Matrix, right: Matrix, is_complete: bool) -> np.ndarray:
    known_left = fill_missing_with_zero(left).astype(float, copy=False)
    known_right = known_left if right is left else fill_missing_with_zero(right).astype(float)
    if is_complete:
        norms = np.add.outer(
            compute_row_norms(known_left) ** 2, compute_row_norms(known_right) ** 2
        )
    else:
        norms = _sum_shared(known_left**2, right) + _sum_shared(known_right**2, left).T
    squares = norms - 2 * to_dense(known_left @ known_right.T)
    # A square within rounding of zero is zero, so that identical rows tie exactly.
    squares[squares < 64 * np.finfo(float).eps * norms] = 0
    return squares


def _compute_jaccard(left: Matrix, right: Matrix) -> np.ndarray:
    in_left = (sparse.csr_array(left) > 0.5).astype(float)
    in_right = (sparse.csr_array(right) > 0.5).astype(float)
    intersections = (in_left @ in_right.T).toarray()
    unions = _sum_shared(in_left, right) + _sum_shared(in_right, left).T - intersections
    return (unions - intersections) / np.maximum(unions, 1)


def _sum_differences(left: np.ndarray, right: np.ndarray, is_complete: bool) -> np.ndarray:
    """Return the sum of absolute differences over the features that both rows have."""
    known_left, known_right = fill_missing_with_zero(left), fill_missing_with_zero(right)
    sums = scipy.spatial.distance.cdist(known_left, known_right, "cityblock")
    if not is_complete:  # a value that met a filled cell added its own size
        sums -= abs(known_left) @ np.isnan(right).T + np.isnan(left) @ abs(known_right).T
    return np.maximum(sums, 0)
