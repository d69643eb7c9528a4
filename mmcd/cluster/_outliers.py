"""A few samples far from all the rest, which are no sign of subtypes."""

import numpy as np

from mmcd.cluster.density import MIN_COMMUNITY_SIZE, SignalSpace

MAX_OUTLIER_SHARE = 0.1
MIN_GAP = 3.0  # standard deviations
_AXIS_COUNT = 5


def compute_outlier_distances(points: np.ndarray) -> np.ndarray:
    """Return each sample's distance from the rest in their standard deviations; 0 for an inlier.

    Outliers are too few to be a community, and under a tenth of the samples. `MIN_GAP` separates
    them from the rest on a leading axis, or in their norm if that is twice the median. If many
    sets qualify, the data consists of small groups and none is an outlier.
    """
    max_count = min(MIN_COMMUNITY_SIZE, int(np.ceil(MAX_OUTLIER_SHARE * len(points)))) - 1
    norms = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    candidates = [_measure_upper_tail(norms, max_count) * (norms > 2 * np.median(norms))]
    for axis in SignalSpace.fit(points, group_count=_AXIS_COUNT + 1).points.T[:_AXIS_COUNT]:
        candidates += [_measure_upper_tail(axis, max_count), _measure_upper_tail(-axis, max_count)]
    distances = np.max(candidates, axis=0)
    return distances * (np.count_nonzero(distances) <= MAX_OUTLIER_SHARE * len(points))


def _measure_upper_tail(values: np.ndarray, max_count: int) -> np.ndarray:
    ordered = np.sort(values)
    for count in range(max_count, 0, -1):
        inliers = ordered[:-count]
        deviation = max(inliers.std(), 1e-6 * np.ptp(ordered))
        if ordered[-count] - inliers[-1] > MIN_GAP * deviation:
            return np.where(values > inliers[-1], (values - inliers.mean()) / deviation, 0)
    return np.zeros(len(values))
