"""Leiden modularity maximisation, through igraph."""

import random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, check_number, format_option
from mmcd._core.linalg import sum_rows
from mmcd.cluster._count import merge_communities
from mmcd.cluster._labels import build_labels, get_ordered_adjacency
from mmcd.cluster._resolutions import event_resolutions
from mmcd.network._modularity import (
    build_membership_matrix,
    compute_modularity,
    use_igraph_generator,
)
from mmcd.types import Network, Seed, create_generator
from mmcd.types.network import build_igraph


class Partition(NamedTuple):
    modularity: float
    codes: np.ndarray


class _LeidenSearch:
    """Seeded Leiden runs on one network."""

    def __init__(self, adjacency: Any, rng: Seed) -> None:
        self.adjacency = adjacency
        self.graph = build_igraph(adjacency)
        self.degrees = sum_rows(adjacency)
        self.generator = random.Random(int(create_generator(rng).integers(2**63)))

    def _call_igraph(
        self, graph: Any, degrees: np.ndarray, resolution: float, **options: Any
    ) -> np.ndarray:
        import igraph

        with use_igraph_generator(self.generator):
            # With explicit degrees, this objective is modularity on an aggregated graph too.
            codes, _ = igraph.GraphBase.community_leiden(
                graph,
                edge_weights="weight" if graph.is_weighted() else None,
                node_weights=degrees.tolist(),
                resolution=resolution / degrees.sum(),
                **options,
            )
        return np.array(codes)

    def run(self, resolution: float, start: Partition | None = None, rounds: int = 2) -> Partition:
        initial = None if start is None else start.codes.tolist()
        codes = self._call_igraph(
            self.graph, self.degrees, resolution, initial_membership=initial, n_iterations=rounds
        )
        return Partition(compute_modularity(self.adjacency, codes), codes)

    def sample_resolutions(self, fine: Partition) -> np.ndarray:
        """Return 15 resolutions, from the largest that merges all of `fine`'s communities."""
        membership = build_membership_matrix(fine.codes)
        aggregated = (membership @ self.adjacency @ membership.T).tocoo()
        degrees = membership @ self.degrees
        graph = build_igraph(aggregated - sparse.diags_array(aggregated.diagonal()))
        lowest = 1.0
        while lowest > 0:
            codes = self._call_igraph(graph, degrees, lowest * 0.999, n_iterations=2)
            volumes = np.bincount(codes, degrees)
            expected_cut = degrees.sum() - (volumes**2).sum() / degrees.sum()
            if expected_cut <= 1e-9:
                break
            # Below this resolution, one community scores higher than the partition just found.
            cut = aggregated.data[codes[aggregated.row] != codes[aggregated.col]].sum()
            lowest = min(cut / expected_cut, lowest * 0.99)
        return event_resolutions(self.adjacency, lowest)

    def maximise_modularity(self) -> Partition:
        """Try resolutions outwards from 1, near which modularity peaks, while it rises."""
        best = self.run(1.0)
        resolutions = self.sample_resolutions(best)
        for side in resolutions[resolutions < 1][::-1], resolutions[resolutions >= 1]:
            for resolution in side:
                candidate = self.run(1.0, self.run(resolution, rounds=1), rounds=1)
                if candidate.modularity <= best.modularity:
                    break
                best = candidate
        while (refined := self.run(1.0, best)).modularity > best.modularity + 1e-5:
            best = refined
        return max(best, refined, key=lambda partition: partition.modularity)


def leiden(
    network: Network,
    *,
    communities: int | None = None,
    resolution: float | None = None,
    rng: Seed = 0,
) -> pd.Series:
    """Find the partition with the highest modularity among Leiden's at event-sampled resolutions.

    Parameters
    ----------
    communities
        The exact number: the resolution rises from 1 until there are enough, and the most
        strongly connected communities are then merged.
    resolution
        Use this resolution alone. Higher values give more communities.

    Returns
    -------
    Series
        The community of each sample id.

    References
    ----------
    Traag, Waltman and van Eck (2019). From Louvain to Leiden. Scientific Reports 9, 5233.
    """
    adjacency = get_ordered_adjacency(network, communities)
    if resolution is not None:
        check_number("resolution", resolution, 1e-12)
        if communities is not None:
            raise InputError(f"{format_option('resolution', resolution)} excludes `communities`.")
    search = _LeidenSearch(adjacency, rng)
    if not adjacency.nnz:
        codes = np.arange(len(network.ids))
    elif communities is None and resolution is None:
        codes = search.maximise_modularity().codes
    else:
        resolution = resolution or 1.0
        while (codes := search.run(resolution).codes).max() + 1 < (communities or 1):
            resolution *= 1.5
    if communities is not None:
        codes = merge_communities(codes, adjacency, search.degrees, communities)
    return build_labels(codes, network.ids)


def leiden_candidates(network: Network, *, rng: Seed = 0) -> pd.DataFrame:
    """Return the number of communities and the modularity at each of `leiden`'s 15 resolutions."""
    adjacency = get_ordered_adjacency(network)
    if not adjacency.nnz:
        raise InputError("`network` has no edges, so the resolution has no effect.")
    search = _LeidenSearch(adjacency, rng)
    rows = []
    for resolution in search.sample_resolutions(search.run(1.0)):
        modularity, codes = search.run(resolution)
        rows.append((resolution, int(codes.max()) + 1, modularity))
    return pd.DataFrame(rows, columns=["resolution", "communities", "modularity"])
