"""Silhouette widths."""

import numpy as np
import pandas as pd
import scipy


def compute_silhouettes(points: np.ndarray, levels: pd.DataFrame) -> pd.DataFrame:
    """Return each sample's silhouette width at each level; NaN where there is one community.

    Unlike scikit-learn's function, it computes the distances once for all the levels.

    References
    ----------
    Rousseeuw (1987), Silhouettes, Journal of Computational and Applied Mathematics 20.
    """
    distances = scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(points))

    def compute_widths(labels: pd.Series) -> np.ndarray:
        is_member = pd.get_dummies(labels).to_numpy()
        if is_member.shape[1] < 2:
            return np.full(len(labels), np.nan)
        other_counts = is_member.sum(axis=0) - is_member
        mean_distances = distances @ is_member / np.maximum(other_counts, 1)
        within = mean_distances[is_member]
        nearest = np.where(is_member, np.inf, mean_distances).min(axis=1)
        widths = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300)
        return np.where(other_counts[is_member] > 0, widths, 0)

    return levels.apply(compute_widths)
