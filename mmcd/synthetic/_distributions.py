"""Distributions that draw a table of features for labelled samples."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

MAX_CENTRE_STEP = 7.0
MIN_CENTRE_DISTANCE = 3.0
T_DEGREES_OF_FREEDOM = 2
CATEGORY_COUNT = 5


def _draw_centres(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    """Return each sample's centre. A centre is a uniform step from a random earlier one."""
    centres = [np.zeros(feature_count)]
    unit = feature_count**-0.5
    while len(centres) <= labels.max():
        step = rng.uniform(-MAX_CENTRE_STEP, MAX_CENTRE_STEP, feature_count) * unit
        centre = centres[rng.integers(len(centres))] + step
        if np.linalg.norm(np.array(centres) - centre, axis=1).min() >= MIN_CENTRE_DISTANCE * unit:
            centres.append(centre)
    return rng.permutation(np.array(centres))[labels]


def draw_gaussian(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    return _draw_centres(labels, feature_count, rng) + draw_noise(labels, feature_count, rng)


def draw_student(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    chi_square = rng.chisquare(T_DEGREES_OF_FREEDOM, (len(labels), 1))
    scale = np.sqrt(T_DEGREES_OF_FREEDOM / chi_square)
    centres = _draw_centres(labels, feature_count, rng)
    return centres + scale * draw_noise(labels, feature_count, rng)


def draw_categorical(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    """Draw category codes, with stick-breaking probabilities for each group and feature."""
    shape = labels.max() + 1, feature_count, CATEGORY_COUNT - 1
    remainders = np.cumprod(rng.uniform(size=shape), axis=2)
    probabilities = rng.permuted(-np.diff(remainders, axis=2, prepend=1, append=0), axis=2)
    is_uninformative = rng.beta(5, 1, feature_count) < 0.5
    probabilities[:, is_uninformative] = probabilities[0, is_uninformative]
    bounds = probabilities.cumsum(axis=2)[labels, :, :-1]
    return (rng.uniform(size=(len(labels), feature_count, 1)) > bounds).sum(axis=2).astype(float)


def draw_curved(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    """Draw each group along a circular arc, in a latent space of at most 5 dimensions."""
    rank = min(feature_count, 5)
    planes = np.linalg.qr(rng.standard_normal((labels.max() + 1, rank, min(2, rank))))[0][labels]
    angle = rng.uniform(0, 1.5 * np.pi, len(labels))
    on_circle = np.column_stack([np.cos(angle), np.sin(angle)])[:, : planes.shape[2]]
    latent = _draw_centres(labels, rank, rng) + 6 * np.einsum("ijk,ik->ij", planes, on_circle)
    axes = np.linalg.qr(rng.standard_normal((feature_count, rank)))[0]
    return latent @ axes.T + 0.5 * draw_noise(labels, feature_count, rng)


def draw_noise(labels: np.ndarray, feature_count: int, rng: Generator) -> np.ndarray:
    return rng.standard_normal((len(labels), feature_count))


DISTRIBUTIONS: dict[str, Callable[[np.ndarray, int, Generator], np.ndarray]] = {
    "gaussian": draw_gaussian,
    "student": draw_student,
    "categorical": draw_categorical,
    "curved": draw_curved,
    "noise": draw_noise,
}
