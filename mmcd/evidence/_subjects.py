"""Repeated measures: which samples belong to one subject."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.cluster.views import restore_norms
from mmcd.pipeline import Result
from mmcd.similarity import find_nearest_neighbours
from mmcd.types import compute_hash_order

MAX_SEARCHED_SAMPLES = 10_000
_NEIGHBOUR_COUNT = 25
_MAX_DISTANCE_RATIO = 0.8
_FALSE_DISCOVERY_RATE = 0.001


def encode_subjects(subjects: pd.DataFrame, ids: pd.Index) -> pd.Series:
    """Return a subject number for each of `ids`. A sample with no subject is its own."""
    if subjects.shape[1] > 1:
        raise InputError(
            f"{format_option('subjects')} must have one column, but has "
            f"{format_names(subjects.columns)}. Select one, as in FILE:{subjects.columns[0]}."
        )
    ordered_ids = ids[compute_hash_order(ids)]
    codes = pd.factorize(subjects.iloc[:, 0].reindex(ordered_ids))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.sum(codes < 0))
    return pd.Series(codes, ordered_ids, name="subject").loc[ids]


def find_near_duplicates(result: Result) -> pd.DataFrame:
    """Return the `group` of each sample that has near-duplicates, such as repeated measures.

    They are sets too small to be a community, after which the distance to the next neighbour jumps.
    In d dimensions, (r_j / r_{j+1}) ** (j d) is uniform for the distances r_j of independent
    samples, and the outer neighbours give d.

    References
    ----------
    Levina and Bickel (2004), Maximum likelihood estimation of intrinsic dimension, NIPS 17.
    """
    ids, sample_count = result.data.ids, len(result.data.ids)
    # Independent samples often agree exactly in a table of categories.
    is_discrete = all(one.kind in ("binary", "categorical") for one in result.data.values())
    if is_discrete or not 2 * MIN_COMMUNITY_SIZE <= sample_count <= MAX_SEARCHED_SAMPLES:
        return pd.DataFrame({"group": np.empty(0, int)}, ids[:0])
    spaces = {
        name: restore_norms(space, result.data[name], result.preprocessors[name])
        for name, space in result.spaces.items()
    }
    embedding = replace(result.spaces, spaces=spaces).take(ids[compute_hash_order(ids)])
    neighbours = find_nearest_neighbours(embedding.join(), _NEIGHBOUR_COUNT)
    distances = neighbours.distances + 1e-3 * (neighbours.distances[:, -1].mean() or 1)
    ranks = np.arange(1, distances.shape[1])
    log_ratios = np.log(distances[:, 1:] / distances[:, :-1])
    is_inner = ranks < MIN_COMMUNITY_SIZE
    # The median leaves out the samples whose outer neighbours reach another community.
    inverse_dimension = np.median((ranks * log_ratios)[:, ~is_inner].mean(axis=1))
    # A few outliers that lie together are no nearer each other than any samples are.
    limits = np.minimum(distances[:, 1:], np.median(distances[:, MIN_COMMUNITY_SIZE - 1]))
    is_near = distances[:, :-1] < _MAX_DISTANCE_RATIO * limits
    jumps = np.where(is_near, ranks * log_ratios, 0)[:, is_inner]
    p_values = np.exp(-jumps.max(axis=1) / max(inverse_dimension, 1e-3)) * is_inner.sum()
    has_duplicates = scipy.stats.false_discovery_control(p_values.clip(max=1))
    has_duplicates = has_duplicates <= _FALSE_DISCOVERY_RATE
    duplicate_counts = np.where(has_duplicates, jumps.argmax(axis=1) + 1, 0)
    rows, columns = np.nonzero(ranks <= duplicate_counts[:, None])
    links = scipy.sparse.coo_array(
        (np.ones(len(rows)), (rows, neighbours.indices[rows, columns])), (sample_count,) * 2
    )
    groups = pd.Series(scipy.sparse.csgraph.connected_components(links, directed=False)[1])
    is_grouped = groups.map(groups.value_counts()).between(2, MIN_COMMUNITY_SIZE - 1)
    table = pd.DataFrame({"group": pd.factorize(groups[is_grouped])[0]}, embedding.ids[is_grouped])
    return table.sort_values("group", kind="stable")
