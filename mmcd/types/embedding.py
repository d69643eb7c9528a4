"""The samples as points, after each modality's preprocessing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Space:
    """One modality's samples.

    Attributes
    ----------
    ids
        The sample at each row.
    points
        Centred coordinates, between which the distance is Euclidean.
    distances
        The exact matrix of distances if `points` only approximate it, and otherwise None.
    weight
        The weight that the user gave the modality.
    signal_rank
        If `points` are principal components, how many of them stand above the noise.
    has_structure
        False if the features are no more correlated than independent ones would be.
    """

    ids: pd.Index
    points: np.ndarray
    distances: np.ndarray | None = None
    weight: float = 1.0
    signal_rank: int = 0
    has_structure: bool = True

    def take(self, ids: pd.Index) -> Space:
        """Return those of `ids` that are present, at the same coordinates."""
        rows = self.ids.get_indexer(ids)
        rows = rows[rows >= 0]
        distances = None if self.distances is None else self.distances[np.ix_(rows, rows)]
        return replace(self, ids=self.ids[rows], points=self.points[rows], distances=distances)


@dataclass(frozen=True, eq=False)
class Embedding(Mapping[str, Space]):
    """Each modality's `Space`, by name.

    Attributes
    ----------
    ids
        Every sample.
    approximations
        A sentence for each modality that was reduced because of its size.
    learned_weights
        A factor on each modality's weight, if the method learns one.
    """

    spaces: Mapping[str, Space]
    ids: pd.Index
    approximations: tuple[str, ...] = ()
    learned_weights: Mapping[str, float] | None = None

    def __getitem__(self, name: str) -> Space:
        return self.spaces[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.spaces)

    def __len__(self) -> int:
        return len(self.spaces)

    @property
    def present(self) -> pd.DataFrame:
        """True where a sample (row) was measured in a modality (column)."""
        columns = {name: space.ids.get_indexer(self.ids) >= 0 for name, space in self.items()}
        return pd.DataFrame(columns, index=self.ids)

    @property
    def weights(self) -> np.ndarray:
        """The user's weights times the learned ones, scaled to a mean of 1."""
        learned = self.learned_weights or {}
        weights = np.array([space.weight * learned.get(name, 1.0) for name, space in self.items()])
        return weights / weights.mean()

    def take(self, ids: pd.Index) -> Embedding:
        """Return only these samples, in this order. A modality that has none of them is dropped."""
        parts = {name: space.take(ids) for name, space in self.items()}
        return replace(
            self, spaces={n: part for n, part in parts.items() if len(part.ids)}, ids=ids
        )

    def select(self, names: Iterable[str]) -> Embedding:
        """Return only these modalities, and the samples that they cover."""
        names = [names] if isinstance(names, str) else list(names)
        ids = self.ids[self.present[names].any(axis=1)]
        return replace(self, spaces={name: self[name] for name in names}, ids=ids)

    def join(self) -> np.ndarray:
        """Return the modalities side by side, with a row for each of `ids`.

        Each is scaled so that the root mean square of its inner products is its weight. An absent
        sample has zeros, which make it neither like nor unlike any other.
        """
        widths = [space.points.shape[1] for space in self.values()]
        joined = np.zeros((len(self.ids), sum(widths)), np.float32)
        blocks = np.hsplit(joined, np.cumsum(widths)[:-1])
        for block, space, weight in zip(blocks, self.values(), self.weights, strict=True):
            points = space.points / (abs(space.points).max() or 1)
            spread = np.linalg.norm(points.T @ points) / len(points)
            block[self.ids.get_indexer(space.ids)] = points * (weight / (spread or 1)) ** 0.5
        return joined
