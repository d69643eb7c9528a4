"""DataFrames, and the files that a library reads as one: Parquet, SPSS, Stata and SAS."""

from itertools import compress
from pathlib import Path

import pandas as pd

from mmcd._core.errors import InputError, import_optional
from mmcd.formats.cells import find_text_columns, infer_decimal_mark
from mmcd.formats.context import ReadContext
from mmcd.formats.header import select_header_row
from mmcd.formats.paths import get_suffix
from mmcd.formats.sheet import Sheet, to_text

READSTAT_FUNCTIONS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(path: Path, context: ReadContext) -> dict[str, Sheet]:
    frame = import_optional("pyarrow.parquet", "formats").read_table(path).to_pandas()
    import_optional("pyarrow", "formats").default_memory_pool().release_unused()
    return {"": convert_frame(str(path), frame, context)}


def read_statistics_file(path: Path, context: ReadContext) -> dict[str, Sheet]:
    """A variable is categorical if all its values have labels."""
    pyreadstat = import_optional("pyreadstat", "formats")
    try:
        frame, metadata = getattr(pyreadstat, READSTAT_FUNCTIONS[get_suffix(path)])(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from error
    for name, labels in metadata.variable_value_labels.items():
        if frame[name].dropna().isin(labels).all():
            frame[name] = frame[name].map(labels).astype("category")
    return {"": convert_frame(str(path), frame, context)}


def convert_frame(
    origin: str, frame: pd.DataFrame, context: ReadContext, *, in_memory: bool = False
) -> Sheet:
    """Return the sheet that the frame's file would give: a labelled index is the first column."""
    if frame.empty:
        raise InputError(f"the table is empty: {len(frame)} rows by {frame.shape[1]} columns")
    index, headings = frame.index, frame.columns.to_flat_index()
    has_index = index.name is not None or not index.equals(pd.RangeIndex(len(index)))
    frame = frame.reset_index(drop=True)
    if has_index:
        labels = pd.Series(index.to_flat_index())
        frame = pd.concat([labels, frame.set_axis(headings, axis=1)], axis=1)
        names = ["" if index.name is None else index.name, *headings.tolist()]
        headings = pd.Index(names, dtype=object, tupleize_cols=False)
    frame = frame.set_axis(headings, axis=1)
    sheet = Sheet(context, origin, frame, in_memory=in_memory)
    sheet.has_index_column = has_index and in_memory
    is_text = find_text_columns(frame)
    if not is_text[1:].any():
        return sheet
    rows = [sheet.headings, *(list(to_text(row)) for row in frame.head(30).to_numpy(object))]
    best, start = select_header_row(rows, 0)
    if start > 1:
        frame = frame.iloc[start - 1 :].reset_index(drop=True).set_axis(rows[best], axis=1)
        sheet = sheet.derive(frame, preamble=rows[:best], subheaders=rows[best + 1 : start])
    cells = (cell for row in rows[start:] for cell in compress(row[1:], is_text[1:]))
    sheet.decimal = context.decimal or infer_decimal_mark(cells, ",", sheet.notes)
    return sheet
