"""Tests for a density gap between groups of points.

Two neighbouring groups are compared along the axis between their centroids. Each sample is
projected on an axis that was fitted without it. If the density along that axis is unimodal, it is
at least as high between the groups as at the lower of their two medians, so an exact binomial test
compares the number of samples in a window at each of those positions.

Hartigan's dip test asks the same question of the same projection. `benchmarks/null_test.py`
compares the two: the dip misses a group that is much smaller than its neighbour, and it can't
allow for a continuum that bends.

References
----------
Burman and Polonik (2009), Multivariate mode hunting: data analytic tools with measures of
significance, Journal of Multivariate Analysis 100.
Hennig (2010), Methods for merging Gaussian mixture components, Advances in Data Analysis and
Classification 4.
"""

from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pandas as pd
import scipy
from numpy.random import Generator

from mmcd.types import Seed, create_generator

MIN_COMMUNITY_SIZE = 10
MAX_COMPONENT_COUNT = 12
GAP_COLUMNS = ["community", "neighbour", "peak_count", "valley_count", "null_ratio", "p_value"]

_MIN_COMPONENT_COUNT = 3
_MIN_CELL_SIZE = 5
_CELL_COUNTS = (2, 3, 4, 6, 8, 12, 16)
_MAX_CELL_SAMPLES = 1_000
_FOLD_COUNT = 10
_NEIGHBOUR_COUNT = 4
_SHRINKAGE = 2.0  # times the mean within-group variance, added to each variance
_WINDOW_RADIUS = 0.2  # as a share of the distance between the two medians
_MAX_PEAK_COUNT = 100  # larger counts are scaled down, or any slight unevenness is significant
_MIN_DENSITY_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class SignalSpace:
    """Samples on their leading principal components.

    Attributes
    ----------
    points
        A row for each sample.
    steps
        A row for each discrete feature: the displacement that one step of its value causes.
    """

    points: np.ndarray
    steps: np.ndarray

    @classmethod
    def fit(
        cls, points: np.ndarray, steps: np.ndarray | None = None, group_count: int = 1
    ) -> SignalSpace:
        """Keep the components above the noise, and enough to separate `group_count` groups.

        A sample that has NaN in `points`, for an absent modality, is placed by least squares.
        """
        is_known = ~np.isnan(points)
        means = np.nansum(points, axis=0, dtype=float) / np.maximum(is_known.sum(axis=0), 1)
        centred = np.where(is_known, points - means, 0)
        # Zeros in place of an absent modality would add components for who lacks it.
        pair_counts = np.maximum(is_known.T.astype(np.float32) @ is_known, 1)
        variances, axes = np.linalg.eigh(centred.T @ centred / pair_counts)
        variances = variances[variances > 1e-10 * variances[-1]][::-1][: len(points) - 1]
        signal_rank = _estimate_signal_rank(variances, *points.shape)
        axes = axes[:, ::-1][:, : min(max(signal_rank, group_count - 1), len(variances))]
        scores = centred @ axes
        if not is_known.all():
            patterns = pd.factorize(np.array([row.tobytes() for row in is_known], object))[0]
            for rows in pd.Series(patterns).groupby(patterns).indices.values():
                known = is_known[rows[0]]
                scores[rows] = centred[rows][:, known] @ np.linalg.pinv(axes[known], 0.3).T
        steps = np.empty((0, points.shape[1])) if steps is None else steps
        # Neither the sign of an axis nor the unit of the points may affect a result.
        factors = np.where((scores**3).sum(axis=0) < 0, -1, 1) / (np.linalg.norm(scores) or 1)
        factors *= len(scores) ** 0.5
        return cls(scores * factors, steps @ axes * factors)


def _estimate_signal_rank(variances: np.ndarray, row_count: int, column_count: int) -> int:
    """Count the variances above Marchenko and Pastur's edge, with the median as the noise level.

    A few variances do not show the noise level, so they all count.
    """
    rank = len(variances)
    if rank > MAX_COMPONENT_COUNT:
        aspect = min(row_count, column_count) / max(row_count, column_count)
        edge = np.median(variances) * (1 + aspect**0.5) ** 2 / (1 - aspect / 3)
        rank = int(np.sum(variances > edge))
    return max(_MIN_COMPONENT_COUNT, min(rank, MAX_COMPONENT_COUNT, row_count // 10))


def measure_gaps(
    space: SignalSpace, labels: np.ndarray, rng: Seed = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test each two neighbouring communities of `MIN_COMMUNITY_SIZE` samples or more.

    A smaller community gets no result of its own, but may be the path that joins two others.

    Returns
    -------
    gaps : DataFrame
        For each `community` and `neighbour`: the samples in the window at the lower median
        (`peak_count`) and in the window between the two (`valley_count`), the least ratio of those
        that a unimodal density would give (`null_ratio`), and the binomial mid-p value.
    p_values : DataFrame
        By community and community, for a gap on every path between the two. It is NaN on the
        diagonal, and for a community that is not tested.
    """
    communities, sizes = np.unique(labels, return_counts=True)
    tested = communities[sizes >= MIN_COMMUNITY_SIZE]
    codes, names = _encode_groups(labels, _MIN_CELL_SIZE)
    rows, p_values = [], np.full((len(names),) * 2, np.nan)
    if len(tested) > 1 and space.points.size:
        model = _CrossFittedCentroids(space, codes, create_generator(rng))
        p_values[:] = 0
        for first, second in _list_neighbours(model.separations.mean(axis=0)):
            rows.append((names[first], names[second], *model.measure_gap(first, second)))
            p_values[first, second] = p_values[second, first] = rows[-1][-1]
        # A path has the p-value of its clearest gap, and a pair that of its least clear path.
        for via in range(len(names)):
            p_values = np.maximum(p_values, np.minimum.outer(p_values[via], p_values[via]))
        np.fill_diagonal(p_values, np.nan)
    gaps = pd.DataFrame([row for row in rows if np.isin(row[:2], tested).all()], None, GAP_COLUMNS)
    table = pd.DataFrame(p_values, names, names).loc[tested, tested]
    return gaps, table.reindex(index=communities, columns=communities).rename_axis("community")


def compute_multimodality_p_value(space: SignalSpace, rng: Seed = 0) -> float:
    """Return the p-value for a density gap anywhere, without using any labels.

    k-means cuts the samples into cells, as many as a Gaussian mixture needs, so that a curve is
    cut into nearly straight parts. Fisher's method combines the tests along the cells' minimum
    spanning tree.
    """
    generator = create_generator(rng)
    points = space.points[generator.permutation(len(space.points))[:_MAX_CELL_SAMPLES]]
    if len(points) < 2 * _MIN_CELL_SIZE or not points.any():
        return 1.0
    counts = [count for count in _CELL_COUNTS if 4 * count <= len(points)]
    partitions = [fit_k_means(points, count, generator)[0] for count in counts]
    cells = min(partitions, key=lambda codes: _compute_information_criterion(points, codes))
    codes, kept_cells = _encode_groups(cells, 2)
    if len(kept_cells) < 2:
        return 1.0
    model = _CrossFittedCentroids(SignalSpace(points, space.steps), codes, generator)
    tree = scipy.sparse.csgraph.minimum_spanning_tree(model.separations.mean(axis=0))
    edges = np.column_stack(tree.nonzero())
    edges = edges[np.bincount(cells)[kept_cells][edges].min(axis=1) >= _MIN_CELL_SIZE]
    p_values = np.array([gap[-1] for gap in starmap(model.measure_gap, edges)])
    statistic = -2 * np.log(p_values.clip(1e-300)).sum()
    return float(scipy.special.chdtrc(2 * (len(kept_cells) - 1), statistic))


def fit_k_means(points: np.ndarray, count: int, rng: Generator) -> tuple[np.ndarray, float]:
    """Return the codes and the sum of squares of the better of two runs from greedy k-means++.

    SciPy iterates. scikit-learn's checks would cost ten times as much as these small fits do.
    """
    runs = []
    for _ in range(2):
        seeds = [rng.integers(len(points))]
        squares = _compute_squared_distances(points[seeds], points)[0]
        for draws in rng.random((count - 1, 3)):
            candidates = np.searchsorted(squares.cumsum()[:-1], draws * squares.sum())
            updated = np.minimum(_compute_squared_distances(points[candidates], points), squares)
            best = updated.sum(axis=1).argmin()
            seeds.append(candidates[best])
            squares = updated[best]
        centroids, _ = scipy.cluster.vq.kmeans(points, points[seeds], thresh=1e-3)
        squares = _compute_squared_distances(points, centroids)
        codes = np.unique(squares.argmin(axis=1), return_inverse=True)[1]
        runs.append((codes, float(squares.min(axis=1).sum())))
    return min(runs, key=lambda run: run[1])


def _compute_squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return scipy.spatial.distance.cdist(first, second, "sqeuclidean")


def _encode_groups(labels: np.ndarray, min_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return codes, with -1 for a group of under `min_size`, and the label of each code."""
    names, sizes = np.unique(labels, return_counts=True)
    names = names[sizes >= min_size]
    return pd.Index(names).get_indexer(labels), names


def _fit_centroids(
    points: np.ndarray, codes: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centroids, and the matrix that whitens the pooled within-group covariance."""
    points, codes = points[codes >= 0], codes[codes >= 0]
    membership = codes == np.arange(codes.max() + 1)[:, None]
    centroids = membership @ points / membership.sum(axis=1, keepdims=True)
    residuals = points - centroids[codes]
    covariance = residuals.T @ residuals / max(len(points) - len(centroids), 1)
    covariance += np.eye(len(covariance)) * (shrinkage * covariance.diagonal().mean() + 1e-8)
    return centroids, np.linalg.inv(np.linalg.cholesky(covariance)).T


def _compute_information_criterion(points: np.ndarray, codes: np.ndarray) -> float:
    """Score a Gaussian mixture with one covariance: AIC for its means, and BIC for its weights."""
    sample_count, dimension = points.shape
    centroids, whitening = _fit_centroids(points, codes, 0)
    exponents = _compute_squared_distances(points @ whitening, centroids @ whitening) / -2
    densities = np.logaddexp.reduce(exponents + np.log(np.bincount(codes) / sample_count), axis=1)
    log_likelihood = densities.sum() + sample_count * np.log(whitening.diagonal()).sum()
    return float(len(centroids) * (2 * dimension + np.log(sample_count)) - 2 * log_likelihood)


def _list_neighbours(separations: np.ndarray) -> np.ndarray:
    """Return the spanning tree's edges, and the near pairs with no third centroid between them."""
    is_gabriel = np.array([(row + separations).min(axis=1) >= row - 1e-9 for row in separations])
    is_near = separations.argsort(axis=1).argsort(axis=1) <= _NEIGHBOUR_COUNT
    in_tree = scipy.sparse.csgraph.minimum_spanning_tree(separations + 1).toarray() > 0
    is_edge = in_tree | (is_gabriel & is_near)
    return np.argwhere(np.triu(is_edge | is_edge.T, 1))


class _CrossFittedCentroids:
    """Squared Mahalanobis distances to the centroids that were fitted without a sample's fold."""

    def __init__(self, space: SignalSpace, codes: np.ndarray, rng: Generator) -> None:
        self.codes, self.rng = codes, rng
        order = np.lexsort((rng.random(len(codes)), codes))
        self.folds = np.argsort(order) % _FOLD_COUNT
        self.distances = np.empty((len(codes), codes.max() + 1))
        separations = []
        for fold in range(_FOLD_COUNT):
            held_out = self.folds == fold
            centroids, whitening = _fit_centroids(
                space.points[~held_out], codes[~held_out], _SHRINKAGE
            )
            centroids = centroids @ whitening
            points = space.points[held_out] @ whitening
            self.distances[held_out] = _compute_squared_distances(points, centroids)
            separations.append(_compute_squared_distances(centroids, centroids))
        self.separations = np.array(separations)
        centroids, whitening = _fit_centroids(space.points, codes, _SHRINKAGE)
        self.points, self.centroids = space.points @ whitening, centroids @ whitening
        self.steps = space.steps @ whitening

    def measure_gap(self, first: int, second: int) -> tuple[int, int, float, float]:
        """Return the peak count, the valley count, their least unimodal ratio and the p-value."""
        if self.separations[:, first, second].min() < 1e-12:
            return 0, 0, 1.0, 1.0
        positions, in_cylinder = self.project(first, second)
        sides = positions[self.codes == first], positions[self.codes == second]
        start, end = (np.median(side) for side in sides)
        if end <= start:
            return 0, 0, 1.0, 1.0
        positions = (positions[in_cylinder] - start) / (end - start)
        deviation = max(*(side.std() / (end - start) for side in sides), 1e-6)
        # Groups that are far apart get narrower windows, and a wider one between them.
        peak_radius = min(_WINDOW_RADIUS, 1.5 * deviation)
        valley_radius = max(_WINDOW_RADIUS, 0.5 - 2.5 * deviation)
        # The boundary between two Gaussians lies nearer the smaller one.
        shift = deviation**2 * np.log(len(sides[0]) / len(sides[1]))
        max_shift = 0.5 - peak_radius - valley_radius
        middle = 0.5 + np.clip(shift, -max_shift, max_shift)
        peak_count = min(int(np.sum(abs(positions - peak) <= peak_radius)) for peak in (0, 1))
        valley_count = int(np.sum(abs(positions - middle) <= valley_radius))
        density_ratio = min(
            1 - self._measure_curvature(first, second),
            self._measure_independence(first, second, deviation * (end - start)),
        )
        density_ratio = max(density_ratio, _MIN_DENSITY_RATIO)
        null_ratio = float(density_ratio * valley_radius / peak_radius)
        p_value = _compute_binomial_mid_p(peak_count, valley_count, null_ratio)
        return peak_count, valley_count, null_ratio, p_value

    def project(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's position, from 0 at `first` to 1 at `second`, and whether it counts.

        A sample counts, whatever its label, if its offset from the axis does not go halfway to
        a third centroid. That region is a convex cylinder, so a log-concave density stays
        log-concave in it. The union of two communities is not convex, and would show false gaps.
        """
        lengths = self.separations[:, first, second, None]
        from_first, from_second = self.separations[:, first], self.separations[:, second]
        along = (from_first - from_second) / (2 * lengths) + 0.5
        from_segment = from_first - lengths * (along**2 - (along - along.clip(0, 1)) ** 2)
        own = self.distances[:, [first]]
        positions = (own - self.distances[:, [second]]) / (2 * lengths[self.folds]) + 0.5
        products = (own + from_first[self.folds] - self.distances) / 2
        across = products - positions * (along * lengths)[self.folds]
        is_inside = np.delete(across <= from_segment[self.folds] / 2, [first, second], axis=1)
        # The empty space between 0 and 1 is no gap. This noise makes any one feature unimodal.
        largest_step = self._project_steps(first, second).max(initial=0)
        noise = self.rng.normal(0, largest_step / 2, len(positions))
        return positions.ravel() + noise, is_inside.all(axis=1)

    def _project_steps(self, first: int, second: int) -> np.ndarray:
        axis = self.centroids[second] - self.centroids[first]
        return abs(self.steps @ axis) / (axis @ axis)

    def _measure_independence(self, first: int, second: int, deviation: float) -> float:
        """Return twice the most variance that independent 0/1 features give, over a group's own.

        An excess is a gradient within the group, and 0/1 features pile a gradient up at its two
        ends. The result is at most 1, and is 1 if the discrete features can't span the axis.
        """
        steps = self._project_steps(first, second)
        return min(1.0, float(steps @ steps / 2 / deviation**2)) if steps.sum() >= 1 else 1.0

    def _measure_curvature(self, first: int, second: int) -> float:
        """Return the larger adjusted R² of a group's position on a parabola across the axis.

        Where a continuum turns away from the axis its samples pile up in the projection.
        """
        in_pair = np.isin(self.codes, (first, second))
        axis = self.centroids[second] - self.centroids[first]
        points = self.points[in_pair] - self.points[in_pair].mean(axis=0)
        positions = points @ axis / (axis @ axis)
        residuals = points - np.outer(positions, axis)
        offsets = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
        explained = [0.0]
        for code in first, second:
            members = self.codes[in_pair] == code
            design, outcome = np.vander(offsets[members], 3), positions[members]
            errors = outcome - design @ np.linalg.lstsq(design, outcome)[0]
            if outcome.var() > 1e-12:
                explained.append(1 - errors.var(ddof=3) / outcome.var(ddof=1))
        return float(max(explained))


def _compute_binomial_mid_p(peak_count: int, valley_count: int, null_ratio: float) -> float:
    """Return the chance of a lower `valley_count`, plus half that of an equal one."""
    if not peak_count:
        return 1.0
    scale = min(1, _MAX_PEAK_COUNT / peak_count)
    peak, valley, peak_share = scale * peak_count, scale * valley_count, 1 / (1 + null_ratio)
    at_most = scipy.special.betainc(peak, valley + 1, peak_share)
    below = scipy.special.betainc(peak + 1, valley, peak_share) if valley else 0
    return float(at_most + below) / 2
