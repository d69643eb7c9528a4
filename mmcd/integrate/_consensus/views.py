"""A modality as directions: on all its principal components, and on the leading ones."""

from dataclasses import replace

import numpy as np

from mmcd._core.linalg import invert_or_zero
from mmcd._core.ordering import compute_value_order
from mmcd.prepare._moments import compute_row_norms, project_to_sphere
from mmcd.types import Embedding, Space

MIN_LEADING_COMPONENTS, MAX_LEADING_COMPONENTS = 5, 50


def order_samples(embedding: Embedding, max_count: int | None = None) -> Embedding:
    """Sort the modalities by name and the samples by value, so that no other order breaks a tie."""
    spaces = dict(sorted(embedding.items()))
    norms = np.zeros(len(embedding.ids))
    for space in spaces.values():
        own_norms = compute_row_norms(space.points)
        norms[embedding.ids.get_indexer(space.ids)] += own_norms / (own_norms.max() or 1)
    order = compute_value_order(norms, embedding.ids)
    return replace(embedding, spaces=spaces).take(embedding.ids[order[:max_count]])


def compute_full_view(space: Space) -> np.ndarray:
    return _compute_directions(space.points)


def compute_leading_view(space: Space) -> np.ndarray:
    """The components are half whitened, so that the first does not outweigh the others."""
    count = np.clip(space.signal_rank, MIN_LEADING_COMPONENTS, MAX_LEADING_COMPONENTS)
    scores = space.points[:, :count]
    return _compute_directions(scores * invert_or_zero(scores.var(axis=0, dtype=float) ** 0.25))


def _compute_directions(scores: np.ndarray) -> np.ndarray:
    """Return each sample's direction from a point off the centre by two typical deviations.

    In many dimensions this is the geometry of cosine similarity. In one or two, where an angle
    about the centre would lose most of the data, it is nearly Euclidean.
    """
    variances = scores.var(axis=0, dtype=float)
    offset = 2 * np.sqrt(variances @ variances / (variances.sum() or 1)) or 1
    directions = np.ones((len(scores), scores.shape[1] + 1), np.float32)
    np.divide(scores, offset, out=directions[:, :-1], casting="same_kind")
    project_to_sphere(directions)
    directions -= directions.mean(axis=0, dtype=float)
    return directions


VIEWS = {"full": compute_full_view, "leading": compute_leading_view}
