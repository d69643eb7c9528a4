"""Which modality holds which community together."""

import numpy as np
import pandas as pd

from mmcd.similarity import find_nearest_neighbours
from mmcd.types import Embedding

NEIGHBOUR_COUNT = 10
MIN_PURITY = 0.5


def compute_neighbour_purity(embedding: Embedding, labels: pd.Series) -> pd.DataFrame:
    """Return how often a sample's nearest neighbours in one modality share its community.

    0 is chance, and 1 is always. It is NaN where a modality has fewer than two samples of a
    community, or none of any other.
    """
    columns = {}
    for name, space in embedding.take(labels.index).items():
        if len(space.ids) < 3:
            continue
        own = labels.loc[space.ids]
        codes, peer_counts = own.to_numpy(), own.map(own.value_counts()).to_numpy() - 1
        neighbours = find_nearest_neighbours(space.points, NEIGHBOUR_COUNT).indices
        # A member of a small community is asked for no more neighbours than it has peers.
        is_counted = np.arange(neighbours.shape[1]) < peer_counts[:, None]
        match_counts = ((codes[neighbours] == codes[:, None]) & is_counted).sum(axis=1)
        chance = peer_counts / (len(codes) - 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            purity = (match_counts / is_counted.sum(axis=1) - chance) / (1 - chance)
        columns[name] = pd.Series(purity).groupby(codes).mean().clip(0, 1)
    communities = pd.Index(np.unique(labels), name="community")
    return pd.DataFrame(columns, communities, pd.Index(list(embedding), name="modality"), float)
