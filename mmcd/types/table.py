"""A user's table, in any container, as ids, feature names and a matrix of numbers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError

# Above this many cells the user's array is shared, not copied, and sparse input stays sparse.
SMALL_TABLE = 20_000_000
_BLOCK_CELLS = 65_536  # a block and its temporaries fit in the L2 cache

type Matrix = Any  # a NumPy array or a SciPy CSR array


class Table(NamedTuple):
    """Text columns hold codes into `levels[feature]`; a missing value is NaN."""

    values: Any
    ids: pd.Index
    features: pd.Index
    levels: dict[Any, tuple[str, ...]]


def to_table(source: Any) -> Table:
    """Accept a DataFrame, Series, array, sparse matrix or AnnData."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.Series | pd.DataFrame):
        return _convert_frame(pd.DataFrame(source))
    if hasattr(source, "obs_names"):
        if source.X is None:
            raise InputError("the AnnData has no X matrix")
        return to_table(source.X)._replace(ids=source.obs_names, features=source.var_names)
    if not sparse.issparse(source):
        if np.ma.isMaskedArray(source):
            source = np.ma.filled(source.astype(float), np.nan)
        try:
            source = np.asarray(source)
        except ValueError:
            raise InputError("the rows do not all have the same length") from None
        source = source[:, None] if source.ndim == 1 else source
        if source.ndim != 2:
            raise InputError(f"a table has samples by features, but the shape is {source.shape}")
        if source.dtype.kind not in "biuf":
            return _convert_frame(pd.DataFrame(source).infer_objects())
    rows, columns = source.shape
    return Table(_to_floats(source), pd.RangeIndex(rows), pd.RangeIndex(columns), {})


def to_dense(values: np.ndarray | sparse.sparray) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()


def get_stored_cells(values: Matrix) -> np.ndarray:
    """Return a dense matrix itself, or the stored entries of a sparse one. Neither is a copy."""
    return values.data if sparse.issparse(values) else values


def iterate_cells(values: Matrix) -> Iterator[np.ndarray]:
    """Yield views of the stored cells in blocks, so that a pass makes only small temporaries."""
    cells = get_stored_cells(values)
    step = max(1, _BLOCK_CELLS * len(cells) // max(cells.size, 1))
    return (cells[start : start + step] for start in range(0, len(cells), step))


def has_missing_values(values: Matrix) -> bool:
    return bool(np.isnan(get_stored_cells(values).max(initial=0)))


def count_nonzero_by_row(values: Matrix) -> np.ndarray:
    """Return each row's number of cells that are not zero. A missing value is not zero."""
    if not sparse.issparse(values):
        return np.concatenate([np.count_nonzero(rows, axis=1) for rows in iterate_cells(values)])
    stores_zeros = any((cells == 0).any() for cells in iterate_cells(values))
    return (values != 0).sum(axis=1) if stores_zeros else np.diff(values.indptr)


def _to_floats(values: Any) -> Any:
    if np.prod(values.shape) <= SMALL_TABLE:
        return np.array(to_dense(values), float, order="C")
    dtype = values.dtype if values.dtype in (np.float32, np.float64) else np.float32
    matrix = sparse.csr_array(values) if sparse.issparse(values) else values
    return matrix.astype(dtype, copy=False)


def _convert_frame(frame: pd.DataFrame) -> Table:
    ids, features = frame.index.to_flat_index(), frame.columns.to_flat_index()
    dtypes = set(frame.dtypes)
    if dtypes and all(
        isinstance(dtype, pd.SparseDtype) and not dtype.fill_value for dtype in dtypes
    ):
        return Table(_to_floats(frame.sparse.to_coo()), ids, features, {})
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        values = frame.to_numpy(dtype=None if len(dtypes) == 1 else float)
        return Table(_to_floats(values), ids, features, {})
    values, levels = np.empty(frame.shape), {}
    for index, feature in enumerate(features):
        values[:, index], names = _encode_column(frame.iloc[:, index], feature)
        if names is not None:
            levels[feature] = names
    return Table(values, ids, features, levels)


def _encode_column(column: pd.Series, feature: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if column.dtype.kind in "cmM":
        raise InputError(f"column {feature!r} holds {column.dtype} values; make them plain numbers")
    if not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(column, errors="coerce")
        text = numbers.isna() & column.notna()
        if not text.any():
            return numbers.to_numpy(dtype=float, na_value=np.nan), None
        # Grades such as 1, 2, 3a are categories. Measurements with a stray word are not.
        measured = numbers.dropna()
        if len(measured) > text.sum() and (measured.nunique() > 10 or (measured % 1 != 0).any()):
            raise InputError(
                f"column {feature!r} holds numbers, but sample {column.index[text][0]!r} has "
                f"{column[text].iloc[0]!r}; correct that cell or leave it empty"
            )
    codes, names = pd.factorize(column.astype(object).map(str, na_action="ignore"), sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(names)


def take_rows(table: Table, ids: pd.Index) -> Table:
    """Return the rows of those of `ids` that are present, in the order of `ids`."""
    if ids.equals(table.ids):
        return table
    rows = table.ids.get_indexer(ids)
    return table._replace(values=table.values[rows[rows >= 0]], ids=ids[rows >= 0])


def take_columns(table: Table, columns: np.ndarray, names: pd.Index | None = None) -> Table:
    """Return the features at the positions `columns`, renamed to `names` if those are given."""
    features = table.features[columns]
    names = features if names is None else names
    pairs = zip(features, names, strict=True) if table.levels else ()
    levels = {name: table.levels[feature] for feature, name in pairs if feature in table.levels}
    is_whole = np.array_equal(columns, np.arange(len(table.features)))
    return Table(table.values if is_whole else table.values[:, columns], table.ids, names, levels)
