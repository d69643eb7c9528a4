"""A graph's partitions at every resolution, and with any number of communities."""

import numpy as np

from mmcd.cluster._scan import (
    Graph,
    aggregate_graph,
    coarsen_graph,
    refine_partition,
    sweep_resolutions,
)

RESOLUTIONS = 2 ** np.arange(-4, 2.6, 0.5)


class ResolutionSweep:
    """Leiden at each of `RESOLUTIONS`, on a graph that is first coarsened to `max_nodes`."""

    def __init__(self, graph: Graph, max_nodes: int, coarsening_resolution: float) -> None:
        self.graph = graph
        self.coarse_graph, self.coarse_nodes = coarsen_graph(
            graph, coarsening_resolution, max_nodes
        )
        self.partitions = sweep_resolutions(self.coarse_graph, RESOLUTIONS)
        self.counts = self.partitions.max(axis=1) + 1

    def find_partition(self, count: int) -> tuple[np.ndarray, float]:
        """Return the codes by coarse node with `count` communities, and their resolution.

        A number that the sweep skips comes from merging the next finer partition.
        """
        if len(matches := np.flatnonzero(self.counts == count)):
            index = matches[len(matches) // 2]
            return self.partitions[index], float(RESOLUTIONS[index])
        index = int(np.argmax(self.counts > count)) if self.counts.max() > count else -1
        codes, resolution = self.partitions[index], float(RESOLUTIONS[index])
        while codes.max() + 1 < min(count, len(codes)):
            resolution *= 2
            codes = sweep_resolutions(self.coarse_graph, np.array([resolution]))[0]
            codes = codes if resolution < 4 * len(codes) else np.arange(len(codes), dtype=np.int32)
        merged = _merge_communities(self.coarse_graph, codes, count)
        resolution /= 2**0.25
        return refine_partition(self.coarse_graph, merged, resolution), resolution

    def expand(self, codes: np.ndarray, resolution: float) -> np.ndarray:
        """Return the codes by node of the original graph, refined there."""
        if self.coarse_graph is self.graph:
            return codes
        return refine_partition(self.graph, codes[self.coarse_nodes], resolution)


def _merge_communities(graph: Graph, codes: np.ndarray, count: int) -> np.ndarray:
    """Merge the pair whose links most exceed their expectation, until `count` are left.

    Among communities with no link between them, the two smallest merge.
    """
    size = int(codes.max()) + 1
    starts, neighbours, weights, volumes = aggregate_graph(graph, codes, size)
    links = np.full((size, size), 1e-12)
    links[np.arange(size).repeat(starts[1:] - starts[:-1]), neighbours] += weights
    volumes = volumes + 1e-9
    links.flat[:: size + 1] = -np.inf
    targets = np.arange(size, dtype=np.int32)
    for _ in range(size - count):
        kept, merged = divmod(int((links / volumes / volumes[:, None]).argmax()), size)
        links[kept] = links[:, kept] = links[kept] + links[merged]
        links[merged] = links[:, merged] = -np.inf
        volumes[kept] += volumes[merged]
        targets[targets == merged] = kept
    numbers = (targets == np.arange(size)).cumsum(dtype=np.int32) - 1
    return numbers[targets][codes]
