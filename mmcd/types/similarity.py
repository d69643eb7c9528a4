"""How close each pair of samples is."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError
from mmcd._core.ordering import create_sample_index
from mmcd._core.resources import check_memory

Span = slice | np.ndarray
Tiles = Callable[..., np.ndarray]  # from two Spans; only a search through cells passes arrays


class Cells(NamedTuple):
    """Where to look for neighbours: each cell's members, and each sample's cells, its own first."""

    members: list[np.ndarray]
    probes: np.ndarray


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Similarity:
    """Pairwise similarity, where larger always means closer.

    Parameters
    ----------
    values
        A square array, in which NaN means "no evidence"; a sparse matrix, in which an entry that
        is not stored does; or a function from a slice of rows and a slice of columns to that
        tile of the array, so that the whole is never held.
    ids
        The samples. By default, a DataFrame's index or the row numbers.
    present
        Who was measured in which modality. Samples that share none are never linked.
    approximations
        A sentence for each way in which the values depart from the method's exact definition.
    symmetric
        A promise that lets a search for neighbours read only half of the tiles.
    cells
        If given, a search for neighbours reads only the pairs that these name, so it is
        approximate. A function in `values` must then take arrays of positions as well as slices.
    weighs_links
        Whether the values, which must then be positive, are to be the network's weights.
    """

    values: Any
    ids: pd.Index
    present: pd.DataFrame | None
    approximations: tuple[str, ...]
    symmetric: bool
    cells: Cells | None
    weighs_links: bool

    def __init__(
        self,
        values: Any,
        ids: Iterable[Hashable] | None = None,
        *,
        present: pd.DataFrame | None = None,
        approximations: Iterable[str] = (),
        symmetric: bool = False,
        cells: Cells | None = None,
        weighs_links: bool = False,
    ) -> None:
        if isinstance(values, Mapping):
            raise InputError(
                "A similarity is one square matrix; mmcd.integrate makes it from data."
            )
        if isinstance(values, pd.DataFrame):
            values = _align_axes(values, ids)
            ids = values.index if ids is None else ids
        if sparse.issparse(values):
            values = sparse.csr_array(values, copy=True)
            values.sum_duplicates()
        elif not callable(values):
            values = np.asarray(values)
            values = values if values.dtype == np.float32 else values.astype(float, copy=False)
        index = create_sample_index(range(values.shape[0]) if ids is None else ids)
        if not callable(values) and values.shape != (len(index),) * 2:
            raise InputError(
                f"A similarity of {len(index)} samples must be square, not {values.shape}."
            )
        vars(self).update(
            values=values,
            ids=index,
            present=present,
            approximations=tuple(approximations),
            symmetric=symmetric,
            cells=cells,
            weighs_links=weighs_links,
        )

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    def tile(self, rows: Span, columns: Span) -> np.ndarray:
        """A dense block of the matrix."""
        if callable(self.values):
            return self.values(rows, columns)
        block = self.values[rows][:, columns]
        return block.toarray() if self.is_sparse else block

    def to_numpy(self) -> np.ndarray:
        """The whole matrix. A pair with no evidence gets a value below all the others."""
        n = len(self.ids)
        check_memory(
            9 * n * n,
            f"A dense similarity of {n:,} samples",
            "mmcd.knn_network takes the similarity as it is, and needs no dense copy.",
        )
        whole = np.empty((n, n))
        for start in range(0, n, 256):
            rows = slice(start, min(start + 256, n))
            whole[rows] = self.tile(rows, slice(0, n))
        if self.is_sparse and whole.min() < 0:
            whole[whole == 0] = np.nan
        if (unknown := np.isnan(whole)).any():
            whole[unknown] = np.min(whole, where=~unknown, initial=0) - 1
        return whole

    def to_frame(self) -> pd.DataFrame:
        """The whole matrix, labelled by sample id."""
        return pd.DataFrame(self.to_numpy(), index=self.ids, columns=self.ids)

    def __repr__(self) -> str:
        return f"Similarity of {len(self.ids)} samples"


def _align_axes(frame: pd.DataFrame, ids: Iterable[Hashable] | None) -> pd.DataFrame:
    """Put each axis that is labelled by the samples in the order of `ids`."""
    order = create_sample_index(frame.index if ids is None else ids)
    for axis, labels in enumerate(frame.axes):
        if len(labels) == len(order) and (order.get_indexer(labels) >= 0).all():
            frame = frame.reindex(order, axis=axis)
    return frame
