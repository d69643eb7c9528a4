"""The default method: reciprocal rank fusion of several lists of nearest neighbours."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mmcd._core.errors import InputError, check_choice
from mmcd._core.progress import report_progress
from mmcd._core.resources import check_memory
from mmcd.integrate._consensus.views import VIEWS, order_samples
from mmcd.integrate._consensus.weights import compute_weights
from mmcd.integrate._decorator import uses_embedding
from mmcd.prepare._moments import project_to_sphere
from mmcd.similarity import choose_k, find_nearest_neighbours
from mmcd.similarity.index import APPROXIMATE_SEARCH_NOTE, is_approximate
from mmcd.types import Embedding, Similarity

PARTS = ("weighting", "full", "leading", "early", "late")
LIST_SHARE = 0.6  # of k: the lists differ, so between them they name more than k neighbours
RANK_OFFSET = 3
REACH = 1.5  # times the distance a third of the way down a list
MUTUAL_WEIGHT = 4  # discounts hubs, whose choices are seldom returned
PROBE_COUNT = 8  # each list has its own index, so the others make up for a missed neighbour


def _check_parts(without: Collection[str]) -> set[str]:
    parts = {without} if isinstance(without, str) else set(without)
    for part in parts:
        check_choice("without", part, PARTS)
    if parts >= {"full", "leading"} or parts >= {"early", "late"}:
        raise InputError("without must keep one of full and leading, and one of early and late.")
    return parts


def _learn_weights(embedding: Embedding, without: Collection[str] = (), **_: Any) -> Embedding:
    is_weighted = "weighting" not in _check_parts(without)
    return replace(embedding, learned_weights=compute_weights(embedding) if is_weighted else {})


@uses_embedding("default", _learn_weights)
def consensus(
    data: Embedding,
    *,
    k: int | None = None,
    without: Collection[str] = (),
    exact: bool | None = None,
) -> Similarity:
    """Fuse the neighbour lists of each modality, and of all together, by reciprocal rank.

    Parameters
    ----------
    data
        Modalities, or a mapping from names to tables.
    k
        The size of a neighbourhood.
    without
        Parts to leave out, to see what they add: "weighting", "full", "leading", "early", "late".
    exact
        Whether to compare every pair of samples. By default, up to 10,000 samples.
    """
    omitted = _check_parts(without)
    sample_count = len(data.ids)
    k = choose_k(k, sample_count)
    check_memory(
        k * sample_count * (200 + 40 * len(data)),
        f"consensus, on {sample_count:,} samples with k={k},",
        "Use a smaller k, or run it on a random part (data.take) and assign the rest with "
        "result.predict.",
    )
    ordered = order_samples(data)
    data_rows = data.ids.get_indexer(ordered.ids).astype(np.int32)
    present = data.present
    list_length = max(min(k, 3), round(LIST_SHARE * k))
    scores = sparse.csr_array((sample_count, sample_count), dtype=np.float32)
    with report_progress("Finding neighbours"):
        for rows, points, shares in _generate_searches(ordered, omitted):
            neighbours, distances = find_nearest_neighbours(
                points, list_length, exact=exact, probe_count=PROBE_COUNT
            )
            weights = shares[:, None] * _compute_reach_factors(neighbours, distances)
            scores += _score_ranks(data_rows[rows], neighbours, weights, present.to_numpy())
    returned = scores.T.tocsr()
    scores = scores + returned + MUTUAL_WEIGHT * scores.minimum(returned)
    # Equal scores are common. They are parted by the samples' order, or else their ids would do so.
    rank = np.argsort(data_rows).astype(np.int32)
    rank_sums = rank.repeat(np.diff(scores.indptr)) + rank.take(scores.indices)
    scores.data = scores.data * (1 - 1e-9 * rank_sums / sample_count)
    is_indexed = is_approximate(sample_count, exact, PROBE_COUNT)
    return Similarity(
        scores,
        data.ids,
        present=present,
        approximations=[APPROXIMATE_SEARCH_NOTE] * is_indexed,
        symmetric=True,
        weighs_links=True,
    )


def _generate_searches(
    embedding: Embedding, omitted: set[str]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each search's samples, their points, and how much each one's list counts."""
    sample_count, present = len(embedding.ids), embedding.present.to_numpy()
    total_weights = present @ embedding.weights
    for view_name, compute_view in VIEWS.items():
        if view_name in omitted:
            continue
        spaces = {name: replace(s, points=compute_view(s)) for name, s in embedding.items()}
        if "early" not in omitted:
            joined = project_to_sphere(replace(embedding, spaces=spaces).join())
            yield np.arange(sample_count), joined, np.ones(sample_count)
        if "late" not in omitted:
            for space, weight, mask in zip(
                spaces.values(), embedding.weights, present.T, strict=True
            ):
                yield np.flatnonzero(mask), space.points, weight / total_weights[mask]


def _compute_reach_factors(neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Discount a link that is far longer than the distances to either end's nearest neighbours.

    Ranks alone would tie a group that is smaller than a list to the rest, however far away it is.
    """
    if not distances.size:
        return distances
    scales = REACH * distances[:, distances.shape[1] // 3]
    reaches = np.minimum(scales[:, None], scales[neighbours]) + 1e-6
    return np.clip(reaches / (distances + 1e-6), 0.1, 1) ** 4


def _score_ranks(
    rows: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, present: np.ndarray
) -> sparse.csr_array:
    """Return the reciprocal ranks among all samples; 0 for a pair that shares no modality."""
    sample_count, list_length = len(present), neighbours.shape[1]
    columns = rows.take(neighbours)
    values = (weights / (np.arange(list_length) + RANK_OFFSET)).astype(np.float32)
    if not present.all():
        bits = np.packbits(present, axis=1)
        values *= (bits[rows, None] & bits[columns]).any(axis=2)
    starts = np.append(0, np.bincount(rows, minlength=sample_count).cumsum() * list_length)
    order = np.argsort(rows)
    entries = values.take(order, axis=0).ravel(), columns.take(order, axis=0).ravel()
    scores = sparse.csr_array((*entries, starts.astype(np.int32)), (sample_count, sample_count))
    scores.sort_indices()  # SciPy then adds by merging rows
    return scores
