"""R's .rds and .rda: dense and sparse matrices, data frames, and lists of them."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, import_optional
from mmcd.formats.context import ReadContext
from mmcd.formats.frames import convert_frame
from mmcd.formats.sheet import Sheet
from mmcd.types.table import Table

_CODE_TYPES = ("CLO", "ENV", "PROM", "LANG", "BCODE", "EXTPTR")


def read_r_file(path: Path, context: ReadContext) -> dict[str, Sheet]:
    rdata = import_optional("rdata", "formats")
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        **dict.fromkeys(("DGEList", "EList"), _keep_expression_matrix),
    }
    with warnings.catch_warnings(action="ignore"):  # about classes that it reads as plain lists
        parsed = rdata.parser.parse_file(path)
        _remove_code(parsed.object, rdata.parser.RObjectType.NILVALUE)
        objects = dict(_find_tables(rdata.conversion.convert(parsed, constructors), ()))
    tables = {names: table for names, table in objects.items() if table is not None}
    if not tables:
        raise InputError(
            "it holds no matrix or data frame. In R, save as.matrix(x), or assay(x) of a "
            "Bioconductor object"
        )
    other_names = ["$".join(names) for names in objects if names not in tables]
    context.exclude(path, "sheet", other_names, "an R object that is not a table of measurements")
    are_distinct = len({names[-1:] for names in tables}) == len(tables)
    sheets = {}
    for names, table in tables.items():
        name = "" if len(tables) == 1 else names[-1] if are_distinct else "_".join(names)
        origin = ", ".join([str(path), *names])
        if isinstance(table, Table):  # by R's convention, the samples are in columns
            is_numbered = isinstance(table.features, pd.RangeIndex)
            sheets[name] = Sheet(context, origin, table, 1, row_prior=-1, is_numbered=is_numbered)
        else:
            sheets[name] = convert_frame(origin, table, context)
    return sheets


def _remove_code(node: Any, null_type: Any) -> None:
    """Replace functions and environments by NULL, since rdata fails to convert some of them."""
    if node.info.type.name in _CODE_TYPES:
        node.info.type, node.info.object, node.attributes = null_type, False, None
    elif node.info.type.name in ("LIST", "VEC"):
        for child in node.value:
            _remove_code(child, null_type)


def _keep_expression_matrix(elements: Mapping[str, Any], attributes: Any) -> dict[str, Any]:
    """The other elements of an edgeR or limma object describe its samples and genes."""
    name = "counts" if "counts" in elements else "E"
    frame = _convert_table(elements[name])
    assert isinstance(frame, pd.DataFrame)
    return dict.fromkeys(elements) | {name: frame.rename_axis(index="gene", columns=None)}


def _find_tables(value: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, list):
        value = {f"table{number}": item for number, item in enumerate(value, 1)}
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _find_tables(item, (*names, str(name)))
    else:
        yield names, _convert_table(value)


def _convert_table(value: Any) -> pd.DataFrame | Table | None:
    if hasattr(value, "Dimnames") and hasattr(value, "Dim"):
        return _convert_sparse_matrix(vars(value))
    if getattr(value, "ndim", 0) != 2:
        return None
    if isinstance(value, np.ndarray | pd.DataFrame):
        return pd.DataFrame(value)
    frame = value.to_pandas()  # a matrix with dimnames is an xarray
    return frame.rename_axis(index=None, columns=None) if frame.index.name == "dim_0" else frame


def _convert_sparse_matrix(slots: Mapping[str, Any]) -> Table | None:
    """Convert a Matrix class. Its name gives the type, structure and storage, as in dgCMatrix."""
    _, structure, storage = tuple(slots["class"][0][:3])
    if storage not in "CRT":
        return None
    shape, indices = tuple(slots["Dim"]), np.asarray(slots["j" if storage == "R" else "i"])
    # A pattern matrix has no values, and a logical one may have masked ones.
    values = np.ma.filled(slots.get("x", np.ones(len(indices))).astype(float), np.nan)
    if storage == "T":
        matrix = sparse.csr_array((values, (indices, slots["j"])), shape)
    else:
        array_class = sparse.csc_array if storage == "C" else sparse.csr_array
        matrix = array_class((values, indices, np.asarray(slots["p"])), shape)
        matrix.check_format()
    if structure == "s":  # only one triangle is stored
        matrix = matrix + matrix.T - sparse.diags_array(matrix.diagonal())
    elif structure == "t" and slots["diag"][0] == "U":  # the unit diagonal is implicit
        matrix = matrix + sparse.eye_array(shape[0])
    names = slots["Dimnames"]
    names = names.values() if isinstance(names, Mapping) else names
    row_names, column_names = (
        pd.RangeIndex(size) if labels is None else pd.Index(labels.tolist())
        for labels, size in zip(names, shape, strict=True)
    )
    return Table(matrix, row_names, column_names, {})
