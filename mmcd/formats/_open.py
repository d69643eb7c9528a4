"""Open a file or an object through its container, and then its layout."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from mmcd._core.errors import InputError, format_option
from mmcd.formats import adat, cbioportal, cell_ranger, excel, frames, r_objects, scverse, text
from mmcd.formats.context import ReadContext
from mmcd.formats.layouts import LAYOUTS, Layout, apply_layout
from mmcd.formats.paths import get_suffix
from mmcd.formats.sheet import Sheet
from mmcd.types import Modality
from mmcd.types.table import to_table

type Part = Sheet | scverse.LazyAnnData

# By suffix; any other file is delimited text. The only table of a file has the name "".
CONTAINERS: dict[str, Callable[[Path, ReadContext], Mapping[str, Part]]] = {
    **dict.fromkeys((".xlsx", ".xlsm"), excel.read_workbook),
    **dict.fromkeys((".parquet", ".pq"), frames.read_parquet),
    **dict.fromkeys(frames.READSTAT_FUNCTIONS, frames.read_statistics_file),
    **dict.fromkeys((".rds", ".rda", ".rdata"), r_objects.read_r_file),
    ".h5ad": scverse.read_h5ad,
    ".h5mu": scverse.read_h5mu,
    ".h5": cell_ranger.read_h5,
    ".mtx": cell_ranger.read_mtx,
    ".adat": adat.read_adat,
}
_UNSUPPORTED = (".xls", ".ods", ".loom", ".zip", ".tar", ".npy", ".npz", ".biom", ".gctx", ".qza")
# The libraries behind the containers raise these for a damaged file.
_DAMAGED_FILE_ERRORS = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, SyntaxError, NotImplementedError),
    *(AssertionError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


@contextmanager
def add_error_context(origin: str) -> Iterator[None]:
    """Prefix `origin` to any error that reading it raises."""
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(f"{origin}: {message}{'' if message[-1] in '.?' else '.'}") from None
    except UnicodeError:
        raise InputError(
            f"{origin} is not text in the expected encoding. Save it as UTF-8, or name its "
            f"encoding, such as {format_option('encoding', 'cp1252')}."
        ) from None
    except _DAMAGED_FILE_ERRORS as error:
        raise InputError(f"{origin} can't be read: {error or 'invalid content'}") from error


def open_path(
    path: Path, context: ReadContext, layouts: Mapping[str, Layout] = LAYOUTS
) -> dict[str, Part]:
    """Return the tables of a file, by name."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = get_suffix(path)
    with add_error_context(str(path)):
        if suffix in _UNSUPPORTED:
            raise InputError(f"{suffix} is not supported. Save it as CSV, .xlsx, Parquet or .h5ad")
        parts = CONTAINERS.get(suffix, text.read_text)(path, context)
    tables = _apply_layouts(parts, layouts)
    if isinstance(sheet := tables.get(""), Sheet):
        with add_error_context(str(path)):
            tables[""] = cbioportal.apply_study_files(sheet, path)
    return tables


def open_object(
    origin: str, table: Any, context: ReadContext, layouts: Mapping[str, Layout] = LAYOUTS
) -> dict[str, Part]:
    """Return the tables of a MuData, or the only table of any other object."""
    with add_error_context(origin):
        if hasattr(table, "obs_names") and not isinstance(table, pd.DataFrame):
            return {**scverse.wrap_object(origin, table, context)}
        if isinstance(table, Modality):
            sheet = Sheet(context, origin, table.table_as_given, axis=0, modality=table)
            sheet.is_numbered = table.ids.equals(pd.RangeIndex(len(table.ids)))
            return {"": sheet}
        is_labelled = isinstance(table, pd.DataFrame | pd.Series | tuple)
        if isinstance(table, tuple) or not is_labelled or hasattr(table, "sparse"):
            return {"": Sheet(context, origin, to_table(table), 0, is_numbered=not is_labelled)}
        sheet = frames.convert_frame(origin, pd.DataFrame(table), context, in_memory=True)
    return _apply_layouts({"": sheet}, layouts)


def _apply_layouts(parts: Mapping[str, Part], layouts: Mapping[str, Layout]) -> dict[str, Part]:
    tables: dict[str, Part] = {}
    for name, part in parts.items():
        if isinstance(part, Sheet) and part.axis is None:
            with add_error_context(part.origin):
                views = apply_layout(part, layouts)
            tables |= {"_".join(filter(None, (name, view))): views[view] for view in views}
        else:
            tables[name] = part
    return tables
