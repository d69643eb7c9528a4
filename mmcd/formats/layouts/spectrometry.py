"""Mass spectrometry: MaxQuant, FragPipe, DIA-NN, Spectronaut and MZmine."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mmcd.formats.cells import parse_measurements
from mmcd.formats.layouts.long import pivot_rows
from mmcd.formats.paths import is_data_file
from mmcd.formats.sheet import Sheet
from mmcd.types import Settings

# Each tool's quantities, in order of preference. A pattern captures the sample of a heading, and a
# space in it also matches the dot or underscore that R and cleaning scripts substitute.
_MAXQUANT = {
    name: rf"{name} (?!peptides$|count |corrected |.*___\d$)(.+)"
    for name in (
        *("LFQ intensity", "Reporter intensity corrected", "Reporter intensity"),
        *("Intensity", "iBAQ"),
    )
}
_FRAGPIPE = {
    "MaxLFQ Intensity": "(.+) MaxLFQ (?:Razor )?Intensity",
    "Intensity": "(.+)(?<!Unique)(?<!Total)(?<!Razor) Intensity",
    "Razor Intensity": "(.+) Razor Intensity",
    "Total Intensity": "(.+)(?<!MaxLFQ) Total Intensity",
}
_SPECTRONAUT = {"PG.Quantity": r"(?:\[\d+\] )?(.+)\.PG\.Quantity"}
_MZMINE = {"Peak area": "(.+) Peak area", "Peak height": "(.+) Peak height"}
_MAXQUANT_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
_DIANN_LABELS = ("Precursor.Id", "Protein.Group", "Genes")
_DIANN_ANNOTATION = (
    *("Protein.Ids", "Protein.Names", "First.Protein.Description", "Proteotypic"),
    *("N.Sequences", "N.Proteotypic.Sequences", "Stripped.Sequence", "Modified.Sequence"),
    "Precursor.Charge",
)
_DIANN_Q_VALUES = ("Q.Value", "PG.Q.Value", "Global.Q.Value", "Global.PG.Q.Value")
_MIN_RAW_MAXIMUM = 100  # intensities that are all smaller are already logarithms


def read_maxquant(sheet: Sheet) -> Sheet | None:
    label = sheet.find_heading("Protein IDs", "Majority protein IDs", "Sequence", "Proteins")
    if not (label and (samples := _find_samples(sheet, _MAXQUANT))):
        return None
    is_flagged = sheet.get_text(label).str.startswith(("REV__", "CON__"))
    for flag in _MAXQUANT_FLAGS:
        is_flagged |= sheet.get_text(flag) == "+"
    sheet = sheet.drop_rows(is_flagged, "a decoy, a contaminant or only identified by site", label)
    return _select_samples(sheet, label, samples)


def read_fragpipe(sheet: Sheet) -> Sheet | None:
    if not (sheet.has("Protein", "Protein ID") and (samples := _find_samples(sheet, _FRAGPIPE))):
        return None
    is_flagged = sheet.get_text("Protein").str.startswith(("contam_", "rev_"))
    sheet = sheet.drop_rows(is_flagged, "a decoy or a contaminant", "Protein ID")
    return _select_samples(sheet, "Protein ID", samples)


def read_mzmine(sheet: Sheet) -> Sheet | None:
    samples = _find_samples(sheet, _MZMINE) if sheet.has("row ID", "row m/z") else None
    return _select_samples(sheet, "row ID", samples) if samples else None


def read_spectronaut(sheet: Sheet) -> Sheet | None:
    label = sheet.find_heading("PG.ProteinGroups", "PG.ProteinAccessions", "PG.Genes")
    run = sheet.find_heading("R.FileName", "R.Raw File Name", "R.Label")
    if label and run and sheet.has("PG.Quantity"):
        return _pivot_report(sheet, run, label, "PG.Quantity")
    samples = _find_samples(sheet, _SPECTRONAUT) if label else None
    return _select_samples(sheet, label, samples) if samples else None


def read_diann(sheet: Sheet) -> Sheet | None:
    if sheet.has("Run", "Protein.Group", "PG.MaxLFQ"):
        q_values = map(sheet.get_column, filter(sheet.has, _DIANN_Q_VALUES))
        is_uncertain = np.any([column.astype(float) > 0.01 for column in q_values], axis=0)
        sheet = sheet.drop_rows(is_uncertain, "a precursor with a q value over 0.01")
        return _pivot_report(sheet, "Run", "Protein.Group", "PG.MaxLFQ")
    is_gene_matrix = sheet.keys[0] == "genes" and all(map(is_data_file, sheet.headings[-2:]))
    if not (is_gene_matrix or sheet.keys[0] == "proteingroup" or sheet.has(*_DIANN_LABELS[1:])):
        return None
    is_sample = sheet.mask_other_than(*_DIANN_LABELS, *_DIANN_ANNOTATION)
    return _take_log2(sheet.select_sample_columns(sheet.find_heading(*_DIANN_LABELS), is_sample))


def _find_samples(sheet: Sheet, quantities: Mapping[str, str]) -> dict[str, str]:
    """Return the sample of each heading, for the first of `quantities` that the sheet has."""
    for quantity, pattern in quantities.items():
        matches = map(re.compile(pattern.replace(" ", "[ ._]"), re.I).fullmatch, sheet.headings)
        if samples := _drop_label_totals({match[0]: match[1] for match in matches if match}):
            sheet.notes.append(f"its {quantity!r} columns were used.")
            return samples
    return {}


def _drop_label_totals(samples: dict[str, str]) -> dict[str, str]:
    """Keep "1 Exp" but not its total "1" (TMT), and "Exp" but neither "L Exp" nor "L" (SILAC)."""
    names = set(samples.values())
    parts = {name: re.fullmatch(r"(\d+|[LMH])[ ._](.+)", name) for name in names}
    totals = {match[1] for match in parts.values() if match}
    by_label = {
        n for n, match in parts.items() if match and match[1] in "LMH" and match[2] in names
    }
    return {heading: name for heading, name in samples.items() if name not in totals | by_label}


def _select_samples(sheet: Sheet, label: str, samples: Mapping[str, str]) -> Sheet:
    is_sample = [heading in samples for heading in sheet.headings]
    matrix = sheet.select_sample_columns(label, is_sample, "annotation or another quantity")
    matrix.frame.columns = [samples[heading] for heading in matrix.frame]
    return _take_log2(matrix)


def _pivot_report(sheet: Sheet, run: str, protein: str, quantity: str) -> Sheet:
    """A report has a row for each precursor, and repeats the quantity of its protein."""
    sheet.exclude_unused_columns([run, protein, quantity], "not the protein quantity")
    rows = pd.DataFrame({name: sheet.get_text(name) for name in (run, protein)})
    is_quantified = sheet.get_column(quantity).notna()
    rows = rows.iloc[np.argsort(~is_quantified, kind="stable")].drop_duplicates().sort_index()
    sheet = sheet.derive(sheet.frame.loc[rows.index])
    return _take_log2(sheet.derive(pivot_rows(sheet, rows[run], rows[protein], quantity), axis=0))


def _take_log2(sheet: Sheet) -> Sheet:
    """An intensity of zero means that nothing was quantified, so it is a missing value."""
    frame = parse_measurements(sheet.frame, sheet.decimal, sheet.notes)
    defaults = Settings(kind="continuous", assay="none")
    if frame.max(axis=None) < _MIN_RAW_MAXIMUM:
        return sheet.derive(frame.where(frame != 0), defaults=defaults)
    sheet.notes.append("the intensities were put on the log2 scale, and zeros are missing values.")
    return sheet.derive(np.log2(frame.where(frame > 0)), defaults=defaults)
