"""An Excel workbook: one table per visible sheet."""

import csv
import io
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmcd._core.errors import InputError, format_names, format_option, import_optional
from mmcd.formats.context import ReadContext
from mmcd.formats.sheet import Sheet, to_text
from mmcd.formats.text import parse_text, read_first_lines

type Cells = list[list[Any]]


def read_workbook(path: Path, context: ReadContext) -> dict[str, Sheet]:
    names, stored = _load_cells(path, context.sheet_names, data_only=False)
    has_formulas = any(_is_formula(c) for rows in stored.values() for row in rows for c in row)
    computed = _load_cells(path, list(stored), data_only=True)[1] if has_formulas else stored
    sheets = {}
    for name, rows in stored.items():
        # A formula without a computed value stays text: it is an id, or an error.
        rows = [
            [cell if value is None else value for cell, value in zip(*pair, strict=True)]
            for pair in zip(rows, computed[name], strict=True)
        ]
        if sum(sum(cell is not None for cell in row) > 1 for row in rows) > 1:
            try:
                sheets[name] = _parse_rows(f"{path}, sheet {name}", rows, context)
            except InputError as error:
                advice = f"To read other sheets, set {format_option('sheet')}"
                raise InputError(f"sheet {name}: {error}. {advice}") from None
    if not sheets:
        raise InputError("the workbook is empty: no sheet holds a table")
    if context.sheet_names and sheets.keys().isdisjoint(context.sheet_names):
        message = f"{format_option('sheet', context.sheet)} is not among its tables"
        if len(sheets) > 1:
            raise InputError(f"{message}: {format_names(sheets, 20)}")
        context.notes.append(f"{path}: {message}, so its only table was read.")
    context.exclude(path, "sheet", [n for n in names if n not in stored], "hidden or not selected")
    context.exclude(path, "sheet", [n for n in stored if n not in sheets], "not a table")
    return sheets if len(sheets) > 1 else {"": sheets.popitem()[1]}


def _load_cells(
    path: Path, requested_names: list[str], *, data_only: bool
) -> tuple[list[str], dict[str, Cells]]:
    """Return every sheet's name, and the cells of the requested sheets or else the visible ones."""
    load_workbook = import_optional("openpyxl", "formats").load_workbook
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True, data_only=data_only)) as workbook,
    ):
        sheets = [sheet for sheet in workbook.worksheets if sheet.title in requested_names]
        sheets = sheets or [s for s in workbook.worksheets if s.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs store a wrong size
        return workbook.sheetnames, {sheet.title: list(sheet.values) for sheet in sheets}


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _parse_rows(origin: str, rows: Cells, context: ReadContext) -> Sheet:
    """Pass the cells through the text parser, so that both containers follow the same rules."""
    width = max(map(len, rows))
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    for row in rows:
        cells = [" ".join(cell.split()) for cell in to_text(row)]
        writer.writerow(cells + [""] * (width - len(row)))
    stream.seek(0)
    # Stored numbers have a decimal point, whatever the spreadsheet displays.
    if any(isinstance(cell, float) and cell % 1 for row in rows for cell in row):
        context = replace(context, decimal=".")
    return parse_text(origin, read_first_lines(stream), stream, "\t", context)
