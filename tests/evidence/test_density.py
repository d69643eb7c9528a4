"""The density-gap tests, on plain arrays."""

import numpy as np
import pytest
from scipy import stats

from mmcd.cluster.density import (
    SignalSpace,
    _compute_binomial_mid_p,
    compute_multimodality_p_value,
    measure_gaps,
)


def compute_gap_p_values(points, labels):
    return measure_gaps(SignalSpace.fit(points, group_count=len(np.unique(labels))), labels)[1]


def draw_groups(sizes, distance, seed=0, dimension=20):
    """Return unit Gaussians whose centres are `distance` apart, and each row's group."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(len(sizes), max(dimension, len(sizes))) * distance / 2**0.5
    return centres[labels] + rng.normal(size=(len(labels), centres.shape[1])), labels


@pytest.mark.parametrize(("peak", "valley", "ratio"), [(12, 0, 1), (30, 14, 1), (9, 3, 2.5)])
def test_the_p_value_is_the_binomial_mid_p(peak, valley, ratio):
    null = stats.binom(peak + valley, ratio / (1 + ratio))
    expected = null.cdf(valley) - null.pmf(valley) / 2
    assert _compute_binomial_mid_p(peak, valley, ratio) == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(50, 50), (180, 20), (4970, 30), (30, 30, 30, 30)])
def test_distant_groups_are_separated_whatever_their_sizes(sizes):
    assert compute_gap_p_values(*draw_groups(sizes, 9)).max(axis=None) < 0.01


def test_a_small_community_is_not_tested():
    p_values = compute_gap_p_values(*draw_groups((40, 40, 9), 12))
    assert p_values[2].isna().all()
    assert p_values.loc[0, 1] < 0.001


def test_the_ends_of_a_gradient_are_joined_by_its_middle():
    rng = np.random.default_rng(0)
    position = rng.uniform(0, 30, 300)
    points = rng.normal(size=(300, 8)) + np.outer(position, np.eye(8)[0])
    p_values = compute_gap_p_values(points, (position // 10).astype(int))
    assert p_values.min(axis=None) > 0.05


@pytest.mark.parametrize("turn_share", [0.5, 1])
def test_the_halves_of_an_arc_are_not_separated(turn_share):
    rng = np.random.default_rng(0)
    position = rng.random(600)
    angles = 2 * np.pi * turn_share * position
    points = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (600, 2))
    assert compute_gap_p_values(points, (position < 0.5).astype(int)).min(axis=None) > 0.05
    assert compute_multimodality_p_value(SignalSpace.fit(points)) > 0.05


def test_an_absent_modality_does_not_hide_a_gap():
    (first, labels), (second, _) = draw_groups((60, 60), 8), draw_groups((60, 60), 8, seed=1)
    first[::3], second[1::3] = np.nan, np.nan
    assert compute_gap_p_values(np.hstack([first, second]), labels).loc[0, 1] < 0.001


def test_one_discrete_feature_makes_no_gap():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    points = np.c_[labels, rng.normal(0, 0.05, (200, 2))]
    continuous = SignalSpace.fit(points)
    discrete = SignalSpace.fit(points, steps=np.eye(1, 3))
    assert measure_gaps(continuous, labels)[0].p_value.item() < 0.001
    assert measure_gaps(discrete, labels)[0].p_value.item() > 0.05


def test_constant_points_have_no_gap():
    points = np.ones((40, 3))
    assert compute_multimodality_p_value(SignalSpace.fit(points)) == 1
    assert compute_gap_p_values(points, np.arange(40) % 2).isna().all(axis=None)
