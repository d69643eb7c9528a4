"""Annotated matrices: GCT, cBioPortal, Firehose, GISTIC, GEO, MetaboAnalyst, and distances."""

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd.formats.cells import find_text_columns, is_number, parse_frame
from mmcd.formats.headings import is_feature_heading, is_sample_heading, normalise_heading
from mmcd.formats.sheet import Sheet, select_columns, to_text
from mmcd.types import Settings

_CBIOPORTAL_LABELS = ("Hugo_Symbol", "Entrez_Gene_Id", "Composite.Element.REF", "ENTITY_STABLE_ID")
_GISTIC_LESIONS = (
    *("Unique Name", "Amplitude Threshold", "Descriptor", "Wide Peak Limits", "Peak Limits"),
    *("Region Limits", "q values", "Broad or Focal"),
    "Residual q values after removing segments shared with higher peaks",
)
_GISTIC_GENES = ("Gene Symbol", "Cytoband", "Locus ID", "Gene ID")


def read_gct(sheet: Sheet) -> Sheet | None:
    """The second line gives the shape, and in version 1.3 the annotations on each axis."""
    if len(sheet.preamble) < 2 or sheet.preamble[0][0] not in ("#1.2", "#1.3"):
        return None
    sizes = [int(cell) for cell in sheet.preamble[1] if cell]
    feature_count, sample_count, annotation_columns, annotation_rows = [*sizes, 1, 0][:4]
    label = sheet.headings[0]
    is_sample = [i > annotation_columns and bool(name) for i, name in enumerate(sheet.headings)]
    is_annotation = np.arange(len(sheet.frame)) < annotation_rows - len(sheet.subheaders)
    sheet = sheet.drop_rows(is_annotation, "sample annotation", label)
    if (len(sheet.frame), sum(is_sample)) != (feature_count, sample_count):
        raise InputError(
            f"its second line declares {feature_count:,} features and {sample_count:,} samples, "
            f"but it has {len(sheet.frame):,} and {sum(is_sample):,}"
        )
    return sheet.select_sample_columns(label, is_sample, preamble=[])


def read_cbioportal(sheet: Sheet) -> Sheet | None:
    is_labelled = any(sheet.has(name) and sheet.get_index(name) == 0 for name in _CBIOPORTAL_LABELS)
    # Structural variants and long tables have a column of samples instead.
    if not is_labelled or any(map(is_sample_heading, sheet.headings[:20])):
        return None
    is_sample = sheet.mask_other_than(*_CBIOPORTAL_LABELS, "Cytoband", "NAME", "DESCRIPTION", "URL")
    matrix = sheet.select_sample_columns(sheet.find_heading(*_CBIOPORTAL_LABELS), is_sample)
    symbols = matrix.frame.index
    matrix.frame.index = symbols.where(symbols != "", sheet.get_text("Entrez_Gene_Id").to_numpy())
    return matrix


def read_firehose(sheet: Sheet) -> Sheet | None:
    """A second header names each column's quantity; a sample's first is its measurement."""
    if sheet.keys[0] not in ("hybridizationref", "sampleref") or not sheet.subheaders:
        return None
    quantities = sheet.subheaders[0]
    is_sample = [False, *(quantity == quantities[1] for quantity in quantities[1:])]
    names = list(map(" ".join, zip(sheet.headings, quantities, strict=True)))
    sheet = sheet.derive(sheet.frame.set_axis(np.where(is_sample, sheet.headings, names), axis=1))
    sheet.notes.append(f"its values are {quantities[1]}.")
    return sheet.select_sample_columns(names[0], is_sample, "another quantity", subheaders=[])


def read_gistic(sheet: Sheet) -> Sheet | None:
    annotation = _GISTIC_LESIONS if sheet.has(_GISTIC_LESIONS[0]) else _GISTIC_GENES
    if not sheet.has(*annotation[:2]):
        return None
    label = annotation[0]
    is_repeat = sheet.get_text(label).str.endswith("CN values")
    sheet = sheet.drop_rows(is_repeat & ~is_repeat.all(), "the copy number behind a call", label)
    return sheet.select_sample_columns(label, sheet.mask_other_than(*annotation))


def read_geo(sheet: Sheet) -> Sheet | None:
    if not sheet.has("ID_REF"):
        return None
    is_sample = sheet.mask_other_than("ID_REF", "IDENTIFIER")
    return sheet.select_sample_columns("ID_REF", is_sample, preamble=[])


def read_distances(sheet: Sheet) -> Sheet | None:
    """A square matrix without row labels, symmetric and with a zero diagonal."""
    if not 2 < len(sheet.frame) == len(sheet.headings) or sheet.has_index_column:
        return None
    frame = parse_frame(sheet.frame, sheet.decimal, [])
    if find_text_columns(frame).any():
        return None
    values = frame.to_numpy(float, na_value=np.nan)
    if values.diagonal().any() or values.min() < 0 or not np.allclose(values, values.T, rtol=1e-4):
        return None
    is_numbered = isinstance(frame.columns, pd.RangeIndex) or frame.columns.dtype.kind == "i"
    ids = frame.index if is_numbered else pd.Index(sheet.headings)
    defaults = Settings(kind="precomputed")
    frame = pd.DataFrame(values, ids, ids)
    return sheet.derive(frame, axis=0, is_numbered=is_numbered, defaults=defaults)


def read_metaboanalyst(sheet: Sheet) -> Sheet | None:
    """The sample names are followed by their classes, in the second row or the second column."""
    if _has_class_row(sheet):
        is_class_row = np.arange(len(sheet.frame)) < (0 if sheet.subheaders else 1)
        sheet = sheet.drop_rows(is_class_row, "sample annotation", sheet.headings[0])
        # The first heading is "Sample" here too, and the class row must outweigh it.
        return sheet.derive(sheet.frame, row_prior=-4)
    if len(sheet.keys) > 4 and sheet.keys[:2] in (["sample", "label"], ["samples", "label"]):
        sheet.exclude("column", sheet.headings[1:2], "sample annotation")
        return sheet.derive(select_columns(sheet.frame, sheet.mask_other_than("Label")))
    return None


def _has_class_row(sheet: Sheet) -> bool:
    """Return whether a named row has a few words, or a few integers above fractions."""
    if sheet.subheaders:
        name, *classes = sheet.subheaders[0]
        is_class = normalise_heading(name) not in ("", "unit", "units")
    else:
        cells = sheet.frame.iloc[:4, :200].to_numpy(object)
        (name, *classes), below = to_text(cells[0]), to_text(cells[1:, 1:].ravel())
        fraction_count = sum(is_number(cell) and not cell.isdigit() for cell in below)
        is_coded = all(map(str.isdigit, classes)) and fraction_count > 0.8 * len(below)
        is_class = normalise_heading(name) in ("label", "class", "group")
        is_class |= is_coded and not is_feature_heading(sheet.headings[0])
    return is_class and 1 < len(set(classes)) <= len(classes) / 2
