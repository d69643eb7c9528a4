"""Random subsets of the samples, which do not depend on the order of the rows."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.types import compute_hash_order

MIN_SAMPLES_PER_COMMUNITY = 30


def shuffle_samples(values: pd.Series, rng: Generator) -> pd.Series:
    return values.iloc[rng.permutation(compute_hash_order(values.index))]


def draw_stratified_sample(labels: pd.Series, count: int, rng: Generator) -> pd.Index:
    """Return `count` random ids, and enough more to keep each small community."""
    shuffled = shuffle_samples(labels, rng)
    quota = np.clip(count // labels.nunique(), 1, MIN_SAMPLES_PER_COMMUNITY)
    is_kept = (np.arange(len(labels)) < count) | (shuffled.groupby(shuffled).cumcount() < quota)
    return shuffled.index[is_kept]


def draw_uniform_sample(labels: pd.Series, count: int, rng: Generator) -> pd.Index:
    """Return `count` random ids, or as many more as keep the smallest testable community.

    Every community is sampled at one rate, since different rates would distort the density.
    """
    sizes = labels.value_counts()
    smallest = np.min(sizes[sizes >= MIN_COMMUNITY_SIZE].to_numpy(), initial=len(labels))
    count = max(count, MIN_SAMPLES_PER_COMMUNITY * len(labels) // smallest)
    return shuffle_samples(labels, rng).index[:count]
