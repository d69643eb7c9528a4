"""Clinical tables: cBioPortal, the GDC, UCSC Xena, QIIME's metadata and REDCap."""

import re

import pandas as pd

from mmcd._core.errors import format_names
from mmcd.formats.sheet import Sheet, select_columns, to_text

_CBIOPORTAL_TYPES = {"STRING": "categorical", "BOOLEAN": "categorical", "NUMBER": "numeric"}
_XENA_OUTCOME = re.compile(r"_(PATIENT|(EVENT|TIME_TO_EVENT|OS|[A-Z]F[SI]|DSS)(_.*)?)")


def read_cbioportal(sheet: Sheet) -> Sheet | None:
    """One of the comment lines above the header declares each column's type."""
    rows = ([cell.lstrip("#").upper() for cell in row] for row in sheet.preamble)
    names = next((row for row in rows if set(row) - {""} <= _CBIOPORTAL_TYPES.keys()), None)
    if not (names and sheet.has("PATIENT_ID")):
        return None
    types = dict(zip(sheet.headings, map(_CBIOPORTAL_TYPES.get, names), strict=False))
    return sheet.derive(sheet.frame, is_clinical=True, declared_types=types, preamble=[])


def read_qiime(sheet: Sheet) -> Sheet | None:
    """The optional row #q2:types declares each column's type."""
    rows = [*sheet.subheaders, list(to_text(sheet.frame.iloc[0, :1000]))]
    names = next((row for row in rows if row[0] == "#q2:types"), [])
    if not names and sheet.headings[0] != "#SampleID":
        return None
    types = dict(zip(sheet.headings[1:], map(str.lower, names[1:]), strict=False))
    label = sheet.headings[0]
    sheet = sheet.derive(sheet.frame[sheet.get_text(label) != "#q2:types"], subheaders=[])
    sheet = sheet.drop_rows(sheet.get_text(label).str.startswith("#"), "a comment", label)
    return sheet.derive(sheet.frame, is_clinical=True, declared_types=types)


def read_xena(sheet: Sheet) -> Sheet | None:
    """Xena's own columns start with an underscore; some of them hold survival."""
    if "_PATIENT" not in sheet.headings:
        return None
    is_kept = [name[:1] != "_" or bool(_XENA_OUTCOME.fullmatch(name)) for name in sheet.headings]
    frame = select_columns(sheet.frame, is_kept)
    sheet.exclude("column", sheet.frame.columns.difference(frame.columns), "Xena's bookkeeping")
    return sheet.derive(frame, is_clinical=True)


def read_gdc(sheet: Sheet) -> Sheet | None:
    """clinical.tsv repeats a case for each of its diagnoses and treatments."""
    case = sheet.find_heading("case_submitter_id", "cases.submitter_id")
    if not (case and any(name.endswith("vital_status") for name in sheet.headings)):
        return None
    sheet = sheet.derive(sheet.frame.mask(sheet.frame.isin(["'--", "--", ""])))
    follow_ups = [name for name in sheet.headings if name.endswith("days_to_last_follow_up")]
    days = sheet.frame[follow_ups].astype(float).groupby(sheet.frame[case]).transform("max")
    sheet.frame[follow_ups] = days
    is_primary = pd.Series(False, sheet.frame.index)
    for name in sheet.headings:
        if name.endswith(("diagnosis_is_primary_disease", "classification_of_tumor")):
            flags = sheet.get_text(name).str.lower().isin(["true", "1", "yes", "primary"])
            is_primary |= flags & ~is_primary.groupby(sheet.frame[case]).transform("any")
    is_secondary = ~is_primary & is_primary.groupby(sheet.frame[case]).transform("any")
    return _collapse_rows(sheet.drop_rows(is_secondary, "not the primary diagnosis"), case)


def read_redcap(sheet: Sheet) -> Sheet | None:
    """A longitudinal project has a row per record and event; the record is the first column."""
    if not sheet.find_heading("redcap_event_name", "redcap_repeat_instrument", "Event Name"):
        return None
    return _collapse_rows(sheet, next(filter(None, sheet.headings)))


def _collapse_rows(sheet: Sheet, id_heading: str) -> Sheet:
    """Return one row per id. A value that differs between the rows of an id becomes missing."""
    groups = sheet.frame.mask(sheet.frame == "").groupby(id_heading, sort=False)
    value_counts = groups.nunique()
    has_conflict = value_counts > 1
    is_per_row = has_conflict.sum() > (value_counts > 0).sum() / 2
    sheet.exclude("column", is_per_row.index[is_per_row], "differs between the rows of one id")
    frame = groups.first().mask(has_conflict).loc[:, ~is_per_row]
    sheet = sheet.derive(frame.reset_index(), is_clinical=True, has_index_column=False)
    if len(names := frame.columns[has_conflict[frame.columns].any()]):
        sheet.notes.append(f"{format_names(names)} is missing for the ids whose rows disagree.")
    return sheet
