"""Seeds and sample ids, which make a result independent of the order of the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_option

Seed = int | np.random.SeedSequence | np.random.Generator


def create_generator(rng: Seed) -> np.random.Generator:
    """Return the random generator for a seed."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        option = format_option("rng", rng)
        raise InputError(f"{option} must be a non-negative integer or a Generator.") from None


def create_sample_index(ids: Iterable[Any]) -> pd.Index:
    """Return `ids` as an index, or raise InputError if one is duplicated."""
    index = pd.Index(ids, name="sample", tupleize_cols=False)
    if index.has_duplicates:
        raise InputError(
            f"sample id {index[index.duplicated()].tolist()[0]!r} appears more than once"
        )
    return index


def compute_hash_order(ids: pd.Index) -> np.ndarray:
    """Return the indices that sort the samples by a hash of their ids.

    Rows, and often ids too, come sorted by class, so ties broken by either would leak the labels.
    """
    names = np.array([str(name) for name in ids.tolist()], dtype=object)
    return np.argsort(pd.util.hash_array(names, categorize=False), kind="stable")


def compute_hash_rank(ids: pd.Index) -> np.ndarray:
    """Return each sample's position in `compute_hash_order`."""
    return np.argsort(compute_hash_order(ids)).astype(np.int32)


def compute_value_order(values: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Return a shuffled order that depends on `values`, and on `ids` only among equal values."""
    shuffle = np.random.default_rng(0).permutation(len(ids))
    rounded = (values / (abs(values).max() or 1)).astype(np.float32)
    return np.lexsort((compute_hash_rank(ids), rounded))[shuffle]
