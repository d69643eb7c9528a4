"""Olink's NPX exports, long and wide."""

import pandas as pd

from mmcd.formats.layouts.long import drop_unlabelled_rows, pivot_rows
from mmcd.formats.sheet import Sheet, select_columns
from mmcd.types import Settings

_CONTROL_SAMPLE = (
    r"(?i)(?:control|ctrl)[\W_]*sample|(?:neg|pos|plate|sample)[a-z]*[\W_]*(?:ctrl|control)"
    r"|^ipc|empty[\W_]*well|^blank"
)
_CONTROL_ASSAY = r"(?i)^(?:inc|det|ext|amp)[a-z]*[\W_]*(?:ctrl|control)"
_FOOTER = r"(?i)^$|LOD$|^Missing Data freq|^Normalization$"
_MAX_CONTROL_SHARE = 0.2
_LOG_SCALE = Settings(kind="continuous", assay="none")


def _drop_control_samples(sheet: Sheet, label: str) -> Sheet:
    """Use the declared sample type; an export without one marks its controls by name."""
    ids = sheet.get_text(label)
    if sheet.has("SampleType"):
        is_control = ~sheet.get_text("SampleType").str.lower().isin(["", "sample"])
    else:
        is_control = ids.str.contains(_CONTROL_SAMPLE)
        # A plate has a few wells called "CONTROL_1"; many of them are the study's control group.
        is_named_control = ids.str.contains(r"(?i)^(?:control|ctrl)")
        is_control |= is_named_control & (is_named_control.mean() <= _MAX_CONTROL_SHARE)
    return sheet.drop_rows(is_control, "a control sample", label, "sample")


def read_long(sheet: Sheet) -> Sheet | None:
    key, name = sheet.find_heading("OlinkID", "Assay"), sheet.find_heading("Assay", "OlinkID")
    if not (key and sheet.has("SampleID", "NPX")):
        return None
    sheet.exclude_unused_columns(["SampleID", "NPX", key, name], "not the NPX value")
    sheet = _drop_control_samples(sheet, "SampleID")
    is_control = ~sheet.get_text("AssayType").str.lower().isin(["", "assay"])
    is_control |= sheet.get_text(name).str.contains(_CONTROL_ASSAY)
    sheet = sheet.drop_rows(is_control, "a control assay", name, "feature")
    sheet = drop_unlabelled_rows(sheet, "SampleID", name)
    keys = sheet.get_text(key)
    frame = pivot_rows(sheet, sheet.get_text("SampleID"), keys, "NPX")
    frame.columns = pd.Index(sheet.get_text(name).groupby(keys).first()[frame.columns])
    return sheet.derive(frame, axis=0, defaults=_LOG_SCALE)


def read_wide(sheet: Sheet) -> Sheet | None:
    """NPX Manager writes rows that describe the assays, then the samples, then the limits."""
    header_rows = {row[0]: row for row in (*sheet.preamble, sheet.headings, *sheet.subheaders)}
    if not {"Assay", "OlinkID"} <= header_rows.keys():
        return None
    label = sheet.headings[0]
    sheet = sheet.drop_rows(sheet.get_text(label).str.contains(_FOOTER), "assay annotation", label)
    sheet = _drop_control_samples(sheet, label)
    names = pd.Index(header_rows["Assay"])
    # The plate and its warnings have columns too, but no OlinkID.
    is_assay = pd.Index(header_rows["OlinkID"]).str.startswith("OID")
    is_assay = is_assay & ~names.str.contains(_CONTROL_ASSAY)
    sheet.exclude("column", names[~is_assay][1:], "a control assay or plate annotation")
    frame = select_columns(sheet.frame, is_assay).set_axis(names[is_assay], axis=1)
    frame = frame.set_axis(sheet.get_text(label).to_numpy())
    return sheet.derive(frame, axis=0, defaults=_LOG_SCALE, preamble=[], subheaders=[])
