"""One network's partitions with any number of communities, and those of its subsamples."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd._core.linalg import sum_rows
from mmcd._core.ordering import compute_value_order
from mmcd._core.progress import map_with_progress
from mmcd.cluster._diffusion import (
    MAX_DIFFUSION_SAMPLES,
    compute_diffusion_kernel,
    run_kernel_kmeans,
)
from mmcd.cluster._reassign import Reassigner
from mmcd.cluster._scan import aggregate_graph, build_graph, sweep_resolutions
from mmcd.cluster._stability import draw_subsamples
from mmcd.cluster._sweep import RESOLUTIONS, ResolutionSweep
from mmcd.types import Embedding, Network, Seed

LEVEL_COUNTS = range(2, 11)
MAX_NODES = 3_000  # a larger network is coarsened, and its reruns follow this many samples
MIN_RERUNS, MAX_RERUNS = 8, 64  # a small cohort's scores are noisy, and its reruns are cheap
_MAX_RERUN_NODES = 600
_COARSENING_RESOLUTION = 128  # far finer than any level


class LevelSearch:
    """Leiden on one network. Codes come in `order`, which owes nothing to the rows or the ids."""

    def __init__(self, network: Network, embedding: Embedding | None = None) -> None:
        if not isinstance(network, Network):
            raise InputError(
                f"A clusterer takes a Network, not a {type(network).__name__}; "
                "mmcd.knn_network makes one from a similarity."
            )
        # Three steps of neighbours' degrees tell apart nearly all nodes of an unweighted network.
        invariant = sum_rows(network.adjacency)
        for _ in range(2):
            invariant = network.adjacency @ np.sqrt(invariant)
        self.order = compute_value_order(invariant, network.ids)
        self.ids = network.ids
        self.adjacency = network.adjacency[self.order].T.tocsr()[self.order]
        self._sweep = ResolutionSweep(
            build_graph(self.adjacency), MAX_NODES, _COARSENING_RESOLUTION
        )
        self._kernel = None
        if len(network.ids) <= MAX_DIFFUSION_SAMPLES:
            self._kernel = compute_diffusion_kernel(self.adjacency)
        self._reassigner = None
        if embedding is not None:
            self._reassigner = Reassigner(self.adjacency, embedding, network.ids[self.order])

    def list_counts(self) -> list[int]:
        """Return 2 to 10, and each larger number of communities that a resolution gives."""
        counts = {*LEVEL_COUNTS, *self._sweep.counts.tolist()}
        largest = min(len(self.ids), max(LEVEL_COUNTS[-1], len(self.ids) // 5))
        return sorted(count for count in counts if 1 < count <= largest)

    def find_levels(self, counts: Collection[int]) -> dict[int, tuple[np.ndarray, float]]:
        """Return the codes for each count, and its resolution; NaN if it came from merging."""
        partitions = [self._sweep.find_partition(count) for count in counts]
        refined = map_with_progress("Refining", lambda found: self._refine(*found), partitions)
        return {
            count: (codes, resolution if count in self._sweep.counts else np.nan)
            for count, codes, (_, resolution) in zip(counts, refined, partitions, strict=True)
        }

    def find_at_resolution(self, resolution: float) -> np.ndarray:
        resolutions = np.append(resolution, RESOLUTIONS[resolution < RESOLUTIONS])
        return self._refine(sweep_resolutions(self._sweep.coarse_graph, resolutions)[0], resolution)

    def _refine(self, coarse_codes: np.ndarray, resolution: float) -> np.ndarray:
        codes = self._sweep.expand(coarse_codes, resolution)
        if self._kernel is not None:
            codes = run_kernel_kmeans(self._kernel, codes)
        return codes if self._reassigner is None else self._reassigner.reassign_codes(codes)

    def to_labels(self, codes: np.ndarray) -> pd.Series:
        """Return `codes` as labels by sample id, numbered by falling size."""
        size_ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        labels = np.empty(len(codes), np.int64)
        labels[self.order] = size_ranks[codes]
        return pd.Series(labels, self.ids, name="community")

    def resample(
        self,
        counts: Collection[int],
        rng: Seed,
        rerun_count: int | None = None,
        samples: np.ndarray | slice = slice(MAX_NODES),
    ) -> np.ndarray:
        """Return codes by level, rerun and sample, for the `samples` at these indices."""
        graph, nodes = self._sweep.coarse_graph, self._sweep.coarse_nodes[samples]

        def cluster_subsample(is_kept: np.ndarray) -> np.ndarray:
            indices = np.where(is_kept, is_kept.cumsum() - 1, -1).astype(np.int32)
            subgraph = aggregate_graph(graph, indices, int(is_kept.sum()))
            sweep = ResolutionSweep(subgraph, _MAX_RERUN_NODES, 4 * RESOLUTIONS[-1])
            codes = np.array([sweep.find_partition(count)[0] for count in counts])
            return np.where(is_kept[nodes], codes[:, sweep.coarse_nodes[indices[nodes]]], -1)

        usual_count = int(np.clip(100 * MAX_RERUNS // len(self.ids), MIN_RERUNS, MAX_RERUNS))
        masks = draw_subsamples(len(graph.degrees), rerun_count or usual_count, rng)
        return np.stack(map_with_progress("Resampling", cluster_subsample, masks), axis=1)
