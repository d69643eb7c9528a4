"""The sample characteristics in the header of a GEO series matrix."""

from itertools import takewhile
from pathlib import Path

import pandas as pd

from mmcd.formats.blocks import split_line
from mmcd.formats.context import ReadContext
from mmcd.formats.sheet import Sheet
from mmcd.formats.text import open_text


def read_characteristics(path: Path, context: ReadContext) -> Sheet | None:
    """Return each sample's accession, title and characteristics; None for any other text file."""
    with open_text(path, context.encoding) as stream:
        lines = takewhile(lambda line: line.lstrip('"')[:1] in "!\n", stream)
        rows = [split_line(line, "\t") for line in lines if "!Sample_" in line[:10]]
    columns: dict[str, dict[int, str]] = {}
    for field, *cells in rows:
        for index, cell in enumerate(cells):
            if field in ("!Sample_geo_accession", "!Sample_title"):
                columns.setdefault(field.removeprefix("!Sample_"), {})[index] = cell
            elif field.startswith("!Sample_characteristics") and ":" in cell:
                # The rows are not aligned by name if a sample lacks a characteristic.
                name, _, value = cell.partition(":")
                suffix = " (channel 2)" if field.endswith("ch2") else ""
                columns.setdefault(name.strip() + suffix, {})[index] = value.strip()
    if "geo_accession" not in columns:
        return None
    frame = pd.DataFrame({"geo_accession": columns["geo_accession"]} | columns, dtype=object)
    return Sheet(context, str(path), frame, is_clinical=True)
