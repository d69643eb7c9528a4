"""Does the data have density gaps, and is it more clustered than one Gaussian?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from mmcd.cluster.density import (
    MIN_COMMUNITY_SIZE,
    compute_multimodality_p_value,
    fit_k_means,
)
from mmcd.cluster.views import Views, list_weighted_views
from mmcd.evidence._association import SIGNIFICANCE_LEVEL
from mmcd.evidence._classes import find_classes
from mmcd.types import Modalities

# The shares of the significance level, in a weighted Bonferroni correction.
COMMUNITY_SHARE = 0.1  # the gaps between the result's communities, beside those found without them
CLASS_SHARE = 0.01
GAUSSIAN_DRAW_COUNT = 99
_MAX_GAUSSIAN_SAMPLES = 400
_MAX_GAUSSIAN_CLUSTERS = 10


@dataclass(frozen=True)
class Structure:
    """The tests for structure in the data as a whole.

    Attributes
    ----------
    gap_p_value
        For a density gap anywhere: in the modalities together or in one alone, between k-means
        cells or between the communities. It is corrected for trying them all.
    by_modality, together
        For a gap between k-means cells in each modality, and in all together; not corrected.
    gaussian_p_value
        SigClust's, against one Gaussian with the data's covariance. Skewed or curved data rejects
        that too, so it is no evidence of a gap.
    classes
        Each 0/1 `feature` of a `modality` whose carriers differ in the modality `seen_in`: their
        Mahalanobis `distance` from the rest, and a corrected `p_value`.
    samples
        How many samples were tested: one of each subject, without the outliers.
    """

    gap_p_value: float
    by_modality: pd.Series
    together: float
    gaussian_p_value: float
    classes: pd.DataFrame
    samples: int

    @property
    def p_value(self) -> float:
        """For a gap or a class."""
        return float(min([self.gap_p_value, *self.classes["p_value"] / CLASS_SHARE]))

    @property
    def found(self) -> bool:
        """Whether there is a gap or a class, at the 5% level."""
        return self.p_value <= SIGNIFICANCE_LEVEL

    @property
    def has_gap(self) -> bool:
        """Whether there is a gap, at the 5% level."""
        return self.gap_p_value <= SIGNIFICANCE_LEVEL

    @property
    def is_clustered(self) -> bool:
        """Whether any of the tests is significant."""
        return self.found or self.gaussian_p_value <= SIGNIFICANCE_LEVEL

    @property
    def basis(self) -> str:
        """The evidence behind `found`: "gap", "classes" or "none"."""
        return "gap" if self.has_gap else "classes" if self.found else "none"


def compute_structure(
    data: Modalities, views: Views, pair_p_values: pd.DataFrame, seed: int
) -> Structure:
    """Run the tests on the whole data. `pair_p_values` is from `measure_community_gaps`."""
    _, weighted_views, shares = zip(*list_weighted_views(views), strict=True)
    spaces = [view.reduce() for view in weighted_views]
    p_values = np.array([compute_multimodality_p_value(space, seed) for space in spaces])
    candidates = [1.0, *p_values / shares / (1 - COMMUNITY_SHARE)]
    if tested_count := int(pair_p_values.notna().any().sum()):
        candidates.append(pair_p_values.min(axis=None) * (tested_count - 1) / COMMUNITY_SHARE)
    classes = find_classes(data, views.by_modality)
    modalities = pd.Index(list(views.by_modality), name="modality")
    rng = np.random.default_rng(seed)
    return Structure(
        gap_p_value=float(min(candidates)),
        by_modality=pd.Series(p_values[-len(modalities) :], modalities, name="p_value"),
        together=float(p_values[0]),
        gaussian_p_value=compute_sigclust_p_value(spaces[0].points, len(pair_p_values), rng),
        classes=classes[classes["p_value"] <= SIGNIFICANCE_LEVEL * CLASS_SHARE],
        samples=len(views.joint.ids),
    )


def compute_sigclust_p_value(points: np.ndarray, cluster_count: int, rng: Generator) -> float:
    """Return how often one Gaussian has as low a k-means sum of squares as `points` have.

    Each simulated sample is given exactly the covariance of `points`, as in a rotation test, so
    the result does not rest on estimated eigenvalues.

    References
    ----------
    Liu, Hayes, Nobel and Marron (2008), Statistical significance of clustering for high-dimension,
    low-sample size data, Journal of the American Statistical Association 103.
    Langsrud (2005), Rotation tests, Statistics and Computing 15.
    """
    points = points[:_MAX_GAUSSIAN_SAMPLES]
    if len(points) < MIN_COMMUNITY_SIZE or not points.any():
        return 1.0
    cluster_count = int(np.clip(cluster_count, 2, min(_MAX_GAUSSIAN_CLUSTERS, len(points) // 4)))
    observed = fit_k_means(points, cluster_count, rng)[1]
    covariance_root = np.linalg.qr(points - points.mean(axis=0), mode="r")
    lower_count = 0
    for _ in range(GAUSSIAN_DRAW_COUNT):
        noise = rng.standard_normal(points.shape)
        simulated = np.linalg.qr(noise - noise.mean(axis=0))[0] @ covariance_root
        lower_count += fit_k_means(simulated, cluster_count, rng)[1] <= observed
    return (1 + lower_count) / (1 + GAUSSIAN_DRAW_COUNT)
