"""Agreement between two labellings, after matching samples by id.

A report needs hundreds of small AMIs, and scikit-learn's is too slow for that: see the "ami" rows
of benchmarks/stages.py. Importing scikit-learn for the ARI alone would add a second.
"""

from collections.abc import Callable, Collection, Hashable
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import comb, entr, gammaln

from mmcd._core.errors import InputError, format_names
from mmcd._core.ordering import create_sample_index

type Labels = pd.Series | np.ndarray | Collection[Hashable]


def encode_labels(labels: Labels, ids: pd.Index) -> np.ndarray:
    """Return `labels` as codes from 0 in the order of `ids`. Only a Series is matched by id."""
    if isinstance(labels, pd.Series):
        labels = labels if labels.index.equals(ids) else labels.reindex(ids)
    elif len(labels) != len(ids):
        raise InputError(f"There are {len(labels)} labels for {len(ids)} samples.")
    codes, _ = pd.factorize(labels if isinstance(labels, np.ndarray) else pd.Series(labels))
    if (codes < 0).any():
        raise InputError(f"Sample {format_names(ids[codes < 0][:1])} has no label.")
    return codes


def _align_labels(first: Labels, second: Labels) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        first_ids = create_sample_index(first.dropna().index)
        ids = first_ids.intersection(create_sample_index(second.dropna().index))
        if ids.empty:
            raise InputError("The two labellings have no sample ids in common.")
    else:
        first, second = np.asarray(first), np.asarray(second)
        ids = pd.RangeIndex(len(first))
        if ids.empty:
            raise InputError("There are no labels to compare.")
    return encode_labels(first, ids), encode_labels(second, ids)


def build_contingency_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the samples with each pair of codes."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def _count_group_sizes(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Return the group sizes of `first`, of `second`, and of their non-empty intersections."""
    pair_codes = first * (second.max() + 1) + second
    return [np.unique_counts(codes).counts for codes in (first, second, pair_codes)]


def _compute_expected_information(first_sizes: np.ndarray, second_sizes: np.ndarray) -> float:
    """Return the mean mutual information of random labellings with these group sizes."""
    n, expected = first_sizes.sum(), 0.0
    log_factorials = gammaln(np.arange(n + 1) + 1)
    sizes, size_counts = np.unique(second_sizes, return_counts=True)
    for a, a_count in zip(*np.unique(first_sizes, return_counts=True), strict=True):
        # Every overlap k that a group of size a can have with one of size b: a hypergeometric sum.
        smallest = np.maximum(a + sizes - n, 1)
        lengths = np.minimum(a, sizes) - smallest + 1
        b = sizes.repeat(lengths)
        k = np.arange(len(b)) + (smallest - lengths.cumsum() + lengths).repeat(lengths)
        numerator = sum(log_factorials[size] for size in (a, b, n - a, n - b))
        denominator = sum(log_factorials[size] for size in (n, k, a - k, b - k, n - a - b + k))
        terms = np.exp(numerator - denominator) * k / n * np.log(n * k / (a * b))
        expected += a_count * size_counts.repeat(lengths) @ terms
    return float(expected)


def _compute_ami(first: Labels, second: Labels, average: Callable[[list[float]], float]) -> float:
    first_codes, second_codes = _align_labels(first, second)
    if np.array_equal(first_codes, second_codes):
        return 1.0
    sizes = _count_group_sizes(first_codes, second_codes)
    *entropies, joint_entropy = (float(entr(one / len(first_codes)).sum()) for one in sizes)
    expected = _compute_expected_information(*sizes[:2])
    largest_excess = average(entropies) - expected
    excess = sum(entropies) - joint_entropy - expected
    return excess / largest_excess if largest_excess > 1e-12 and min(entropies) else 0.0


def information_shared(first: Labels, second: Labels) -> float:
    """Return the AMI normalised by the smaller entropy: 1 if one labelling refines the other."""
    return _compute_ami(first, second, min)


def ami(first: Labels, second: Labels) -> float:
    """Compute the adjusted mutual information of two labellings.

    Parameters
    ----------
    first, second
        Two Series are compared on the ids that both label, and anything else by position.

    Returns
    -------
    float
        1 for the same partition, and about 0 for independent ones.

    References
    ----------
    Vinh, Epps and Bailey (2010). Information theoretic measures for clusterings comparison.
    Journal of Machine Learning Research 11, 2837-2854.

    Examples
    --------
    >>> ami([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    """
    return _compute_ami(first, second, fmean)


def ari(first: Labels, second: Labels) -> float:
    """Compute the adjusted Rand index of two labellings.

    Parameters
    ----------
    first, second
        Two Series are compared on the ids that both label, and anything else by position.

    Returns
    -------
    float
        1 for the same partition, and about 0 for independent ones.

    References
    ----------
    Hubert and Arabie (1985). Comparing partitions. Journal of Classification 2, 193-218.
    """
    first_codes, second_codes = _align_labels(first, second)
    if np.array_equal(first_codes, second_codes):
        return 1.0
    sizes = _count_group_sizes(first_codes, second_codes)
    first_pairs, second_pairs, shared_pairs = (comb(one, 2).sum() for one in sizes)
    expected = first_pairs * second_pairs / comb(len(first_codes), 2)
    return float((shared_pairs - expected) / ((first_pairs + second_pairs) / 2 - expected))
