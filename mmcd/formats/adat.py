"""SomaScan's ADAT: below ^TABLE_BEGIN, rows that describe the reagents, then a row per well."""

from itertools import takewhile
from pathlib import Path

import pandas as pd

from mmcd._core.errors import InputError
from mmcd.formats.cells import parse_measurements
from mmcd.formats.context import ReadContext
from mmcd.formats.sheet import Sheet
from mmcd.formats.text import open_text
from mmcd.types import Settings


def read_adat(path: Path, context: ReadContext) -> dict[str, Sheet]:
    """Return the relative fluorescence of the protein reagents in the study samples."""
    with open_text(path, context.encoding) as stream:
        if not any(line.startswith("^TABLE_BEGIN") for line in stream):
            raise InputError("it has no ^TABLE_BEGIN line, so it is not an ADAT file")
        rows = [line.rstrip("\n").split("\t") for line in stream if line.strip()]
    reagent_rows = list(takewhile(lambda row: not row[0], rows))
    # One column holds the names of the reagents' fields, and separates wells from values.
    separator = next(index for index, cell in enumerate(reagent_rows[0]) if cell)
    reagents = pd.DataFrame({row[separator]: row[separator + 1 :] for row in reagent_rows})
    header, *body = rows[len(reagent_rows) :]
    cells = pd.DataFrame(body, dtype=object)
    well_fields = cells.iloc[:, :separator].set_axis(header[:separator], axis=1)
    wells = Sheet(context, str(path), well_fields)
    wells.exclude_unused_columns(["SampleId"], "sample annotation")
    is_control = ~wells.get_text("SampleType").str.lower().isin(["", "sample"])
    wells = wells.drop_rows(is_control, "a buffer, calibrator or control", "SampleId", "sample")
    values = cells.iloc[wells.frame.index, separator + 1 : separator + 1 + len(reagents)]
    values = values.set_axis(wells.get_text("SampleId")).set_axis(reagents["SeqId"], axis=1)
    is_protein = (reagents.assign(Type=reagents.get("Type", "Protein"))["Type"] == "Protein").values
    wells.exclude("feature", values.columns[~is_protein], "a control reagent")
    frame = parse_measurements(values.loc[:, is_protein], ".", wells.notes)
    return {"": wells.derive(frame, axis=0, layout="ADAT", defaults=Settings(assay="intensity"))}
