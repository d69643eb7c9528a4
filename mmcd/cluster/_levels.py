"""Groups within groups: a level for each number of communities, and the rule that chooses one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, check_count, format_option
from mmcd._core.linalg import sum_rows
from mmcd._core.progress import report_progress
from mmcd._core.resources import map_threads
from mmcd._core.scores import encode_labels
from mmcd.cluster._level_search import MAX_NODES, LevelSearch
from mmcd.cluster._separation import compute_joint_points, compute_separation
from mmcd.cluster._stability import (
    compute_consensus,
    compute_jaccard_stability,
    compute_mean_stability,
)
from mmcd.network._modularity import compute_modularity
from mmcd.types import Embedding, Network, Seed

MIN_STABILITY = 0.1  # below this, a community is a fragment that no rerun finds
MIN_SEPARATION = 4  # a cut through a uniform gradient has 3.5
MAX_SEPARATION_SAMPLES = 20_000


class Levels(NamedTuple):
    """Both tables name a level by its number of communities, and run from coarse to fine.

    Attributes
    ----------
    labels
        By sample id, a column for each level.
    scores
        A row for each level, with columns that `Result.candidates` describes.
    """

    labels: pd.DataFrame
    scores: pd.DataFrame

    @property
    def chosen(self) -> pd.Series:
        return self.labels[self.scores["chosen"].idxmax()].rename("community")


def compute_level_scores(scores: pd.DataFrame, sample_count: int) -> pd.Series:
    """Return the score that `levels` maximises, from its table's other columns."""
    counts = scores["communities"]
    assortativity, stability = scores["assortativity"].clip(0, 1), scores["stability"].fillna(0)
    # Beside a split that is almost perfect, a finer one must repeat almost perfectly too.
    exponent = 2 + 10 * (assortativity * stability).max() ** 50
    # A small community counts as much as a large one only if few links leave it.
    diversity = np.maximum(scores["diversity"], (1 - 1 / counts) * assortativity**4)
    # Without a limit, the finest level of a large network would win for its number alone.
    effective_counts = (1 / (1 - scores["diversity"])).clip(upper=10)
    detail = diversity * effective_counts**0.15 * (1 - counts / sample_count) ** 7
    is_stable = scores["min_stability"] >= MIN_STABILITY
    # Subgroups that only one modality shows have gaps too, but parting them lowers the modularity.
    is_modular = scores["modularity"] == scores["modularity"].cummax()
    has_gaps = scores["separation"] > MIN_SEPARATION
    min_count = counts.where(is_stable & is_modular & has_gaps, 0).max()
    return (stability**exponent * detail).where(is_stable & (counts >= min_count), 0)


def levels(
    network: Network,
    *,
    communities: int | None = None,
    labels: pd.Series | None = None,
    embedding: Embedding | None = None,
    rerun_count: int | None = None,
    rng: Seed = 0,
) -> Levels:
    r"""Find the partition with each number of communities, score each, and choose one.

    A level with :math:`c` communities among :math:`n` samples has the score

    .. math:: J^p \max(S, (1 - 1/c) r^4) \max(1 - S, 0.1)^{-0.15} (1 - c/n)^7,
        \qquad p = 2 + 10 \max(r J)^{50}.

    :math:`J` is its stability: the communities' mean Jaccard index with the partitions into
    :math:`c` of random 80% subnetworks. :math:`S` is its Gini-Simpson diversity: the chance that
    two samples are in different communities. :math:`r` is its assortativity: its modularity over
    the most that communities of those sizes could have. The last maximum is over the levels.

    A level scores 0 if one of its communities has a Jaccard index under 0.1. It also scores 0 if a
    finer level has a gap between every two communities (an Ashman's D that exceeds 4 by two
    standard errors) and the highest modularity of the levels up to it.

    Parameters
    ----------
    network
        The network to divide.
    communities
        Choose the level with this many, and add one if there is none.
    labels
        Add these labels, from any clusterer, as the chosen level.
    embedding
        The samples' points, such as `Result.spaces`. With them, borderline samples are reassigned
        and the separation is measured.
    rerun_count
        The number of subnetworks: by default 64 up to 100 samples, falling to 8 at 800.
    rng
        The seed of the subsampling.

    Returns
    -------
    Levels
        Every number from 2 to 10, and each larger one up to n / 5 that a resolution gives.

    References
    ----------
    Traag, Waltman and van Eck (2019), From Louvain to Leiden, Scientific Reports 9.
    Newman (2003), Mixing patterns in networks, Physical Review E 67.
    Hennig (2007), Cluster-wise assessment of cluster stability, Comput. Stat. Data Anal. 52.
    Ashman, Bird and Zepf (1994), Detecting bimodality in astronomical datasets, Astron. J. 108.
    """
    with report_progress("Finding the levels"):
        search = LevelSearch(network, embedding)
        counts = search.list_counts()
        if communities is not None:
            counts.append(check_count("communities", communities, 1, len(network.ids)))
        found = search.find_levels(set(counts or [1]))
        if labels is not None:
            given_codes = encode_labels(labels, network.ids)[search.order]
            communities = int(given_codes.max()) + 1
            found[communities] = given_codes, np.nan
        counts = sorted(found)
        first_members = [pd.Series(codes).drop_duplicates().index for codes, _ in found.values()]
        sampled = np.arange(min(MAX_NODES, len(network.ids)))
        sampled = np.unique(np.concatenate([sampled, *first_members]))
        reruns = search.resample(counts, rng, rerun_count, sampled)
    degrees = sum_rows(search.adjacency)
    measured_ids = network.ids[search.order[:MAX_SEPARATION_SAMPLES]]
    points = None if embedding is None else compute_joint_points(embedding, measured_ids)

    def measure(index: int) -> dict[str, float]:
        codes, resolution = found[counts[index]]
        modularity = compute_modularity(search.adjacency, codes)
        shares = np.bincount(codes, degrees) / (degrees.sum() or 1)
        indices = pd.DataFrame(compute_jaccard_stability(codes[sampled], reruns[index]))
        separation = np.nan
        if points is not None:
            separation = compute_separation(points, codes[: len(points)], counts[index])
        return {
            "communities": counts[index],
            "resolution": resolution,
            "modularity": modularity,
            "assortativity": modularity / max(1 - shares @ shares, 1e-12),
            "stability": compute_mean_stability(codes[sampled], reruns[index]),
            "min_stability": indices.mean().min(),
            "diversity": 1 - np.sum((np.bincount(codes) / len(codes)) ** 2),
            "separation": separation,
        }

    scores = pd.DataFrame(map_threads(measure, range(len(counts))), pd.Index(counts, name="level"))
    scores["score"] = compute_level_scores(scores, len(network.ids))
    scores["chosen"] = scores.index == (communities or scores["score"].idxmax())
    columns = {count: search.to_labels(found[count][0]) for count in counts}
    return Levels(pd.DataFrame(columns).rename_axis(columns="level"), scores)


def stable(
    network: Network,
    *,
    communities: int | None = None,
    resolution: float | None = None,
    embedding: Embedding | None = None,
    rng: Seed = 0,
) -> pd.Series:
    """Return the level that `levels` chooses: well separated, and found again in subsamples.

    Parameters
    ----------
    communities
        Return the level with exactly this many.
    resolution
        Return the partition at this resolution. Higher values give more communities.
    network, embedding, rng
        As in `levels`.

    Returns
    -------
    Series
        The labels by sample id, numbered from 0 by falling size.
    """
    if resolution is None and communities is None:
        return levels(network, embedding=embedding, rng=rng).chosen
    if resolution is not None and (communities is not None or not 0 < resolution < np.inf):
        raise InputError(
            f"{format_option('resolution', resolution)} must be positive, and given without "
            f"{format_option('communities')}."
        )
    search = LevelSearch(network, embedding)
    if resolution is not None:
        return search.to_labels(search.find_at_resolution(resolution))
    count = check_count("communities", communities, 1, len(network.ids))
    return search.to_labels(search.find_levels([count])[count][0])


def consensus_matrix(network: Network, labels: pd.Series, *, rng: Seed = 0) -> pd.DataFrame:
    """Return how often two samples share a community, in the reruns of `levels` that hold both.

    Each rerun has as many communities as `labels`. The samples come sorted by label. Of a network
    with more than 3,000, a random 3,000 are shown.
    """
    search = LevelSearch(network)
    count = int(encode_labels(labels, network.ids).max()) + 1
    ids = network.ids[search.order[:MAX_NODES]]
    order = np.argsort(labels[ids].to_numpy(), kind="stable")
    reruns = search.resample([count], rng)[0]
    return pd.DataFrame(compute_consensus(reruns[:, order]), ids[order], ids[order])
