"""Turn a sheet whose ids are known into a table of samples by features."""

import re
from collections import Counter
from collections.abc import Set

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import Sheet
from mmcd.formats.cells import find_text_columns, parse_frame
from mmcd.formats.layouts.counts import UNASSIGNED_READS
from mmcd.formats.sheet import select_columns, to_labels, to_text
from mmcd.reading._candidates import Candidate, find_id_columns
from mmcd.reading._non_measurements import (
    DECORATED_NUMBER,
    drop_totals,
    find_feature_annotation,
    find_sample_annotation,
)
from mmcd.reading._shape import check_row_numbers
from mmcd.types.table import Table, to_table

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
_MISSING_CODES = (-999, -9999)


def build_table(sheet: Sheet, ids: Candidate, sample_keys: Set[str], *, keep_text: bool) -> Table:
    """Return the measurements with samples in rows. `sample_keys` are the other tables' ids."""
    exclude_header_lines(sheet)
    if isinstance(sheet.content, Table):
        table = _transpose(sheet.content) if ids.axis else sheet.content
        table = table._replace(ids=ids.labels)
        if sheet.modality is not None:
            return table
        if (is_unassigned := table.features.isin(UNASSIGNED_READS)).any():
            sheet.exclude("feature", table.features[is_unassigned], "unassigned reads")
            values, features = table.values[:, ~is_unassigned], table.features[~is_unassigned]
            table = table._replace(values=values, features=features)
        return table._replace(features=deduplicate_names(table.features, sheet.notes))
    if ids.axis:
        frame = _take_columns(sheet, ids, sample_keys)
    else:
        frame = _take_rows(sheet, ids, keep_text)
    is_dropped = frame.columns.isin(UNASSIGNED_READS)
    sheet.exclude("feature", frame.columns[is_dropped], "unassigned reads")
    if not keep_text and (is_annotation := find_sample_annotation(frame)).any():
        sheet.exclude("feature", frame.columns[is_annotation], "sample annotation")
        sheet.notes.append(
            f"to use {format_names(frame.columns[is_annotation])} as features, set "
            f"{format_option('kind', 'mixed')}."
        )
        if ids.is_weak:
            check_row_numbers(to_table(frame.loc[:, is_annotation]))
        is_dropped |= is_annotation
    frame = select_columns(frame, ~is_dropped)
    if frame.index.inferred_type == "string":
        _check_ids(frame.index, ("row", "column")[ids.axis])
    table = to_table(frame.set_axis(deduplicate_names(frame.columns, sheet.notes), axis=1))
    if not keep_text:
        if ids.is_weak:
            check_row_numbers(table)
        _check_categories(table, sheet.notes)
    return _replace_missing_codes(table, sheet.notes)


def exclude_header_lines(sheet: Sheet) -> None:
    lines = (next(filter(None, row), "")[:40] for row in sheet.preamble + sheet.subheaders)
    sheet.exclude("row", lines, "a title, comment or second header above the values")


def parse_columns(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its text parsed, in the column types that the file declares."""
    frame = parse_frame(frame, sheet.decimal, sheet.notes)
    for index in np.flatnonzero(frame.columns.isin(sheet.declared_types)):
        column = frame.iloc[:, index]
        is_numeric = column.dtype.kind == "f"
        declared_type = sheet.declared_types[column.name]
        # Studies declare times and ages as text too, but a category for each sample is no use.
        is_distinct = column.nunique() > max(10, len(frame) / 2)
        if is_numeric and (declared_type == "numeric" or is_distinct):
            frame.isetitem(index, column.astype("Float64"))
        elif declared_type == "categorical":
            labels = pd.Series(to_text(column), column.index).where(column.notna())
            frame.isetitem(index, labels.astype("category"))
    return frame


def _take_rows(sheet: Sheet, ids: Candidate, keep_text: bool) -> pd.DataFrame:
    is_kept = ~_find_blank_columns(sheet)
    for other in find_id_columns(sheet) if sheet.axis is None else ():
        is_spare = other.is_unnamed or (other.is_likely and not keep_text)
        if is_spare and other.column != ids.column and is_kept.sum() > 2:
            is_kept[other.column] = False
            reason = "row numbers" if other.is_weak else "another id"
            sheet.exclude("column", [other.heading], reason)
    if ids.column is not None:
        is_kept[ids.column] = False
    is_kept[0] &= not (sheet.has_index_column and sheet.axis is None)
    frame = select_columns(sheet.frame, is_kept).set_axis(ids.labels.rename(None))
    # The ids' heading no longer stands among the features, so they regain their own dtype.
    frame = frame.set_axis(frame.columns.infer_objects().rename(None), axis=1)
    return drop_totals(sheet, parse_columns(sheet, frame))


def _take_columns(sheet: Sheet, ids: Candidate, sample_keys: Set[str]) -> pd.DataFrame:
    is_blank = _find_blank_columns(sheet)
    is_annotation = find_feature_annotation(sheet, ids.labels, sample_keys) & ~is_blank
    is_sample = ~(is_annotation | is_blank)
    frame = select_columns(sheet.frame, is_sample).set_axis(ids.labels[is_sample], axis=1)
    if sheet.axis is None:
        columns = (c.column for c in find_id_columns(sheet) if not c.is_weak)
        named = (column for column in columns if is_annotation[column])
        if (label := next(named, 0 if is_annotation[0] else None)) is not None:
            frame.index, is_annotation[label] = to_labels(sheet.frame.iloc[:, label]), False
    sheet.exclude("column", ids.original_labels[is_annotation], "feature annotation")
    frame = drop_totals(sheet, parse_frame(frame, sheet.decimal, sheet.notes))
    if find_text_columns(frame).any():
        return frame.T.infer_objects()
    return pd.DataFrame(frame.to_numpy().T, frame.columns, frame.index, copy=False)


def _find_blank_columns(sheet: Sheet) -> np.ndarray:
    """A delimiter at the end of each line leaves a column with no heading and no value."""
    is_blank = np.array([not heading for heading in sheet.headings])
    for index in np.flatnonzero(is_blank):
        column = sheet.frame.iloc[:, index]
        is_blank[index] = (column.isna() | (column == "")).all()
    return is_blank


def _check_ids(ids: pd.Index, axis_name: str) -> None:
    if (is_empty := ids == "").any():
        raise InputError(f"{axis_name} {is_empty.argmax() + 1} of the values has no sample id")
    if ids.has_duplicates:
        raise InputError(
            f"sample id {ids[ids.duplicated()][0]!r} appears more than once. Keep one {axis_name} "
            f"for each sample, or name other ids with {format_option('id_column')}. In a table "
            "with a row for each measurement, head the columns sample, feature and value"
        )
    if name := next(filter(_CONTROL_CHARACTER.search, ids.tolist()), None):
        raise InputError(f"sample id {name!r} holds a control character; remove it")


def _transpose(table: Table) -> Table:
    if table.levels:
        raise InputError("a table with text can't be transposed; give it with samples in rows")
    values = table.values.T
    values = sparse.csr_array(values) if sparse.issparse(values) else to_table(values).values
    return Table(values, table.features, table.ids, {})


def deduplicate_names(features: pd.Index, notes: list[str]) -> pd.Index:
    """Number the repeats of a name in order: TP53, TP53 (2)."""
    if not features.has_duplicates:
        return features
    repeated = features[features.duplicated()].unique()
    notes.append(f"repeated names were numbered, and all kept: {format_names(repeated)}.")
    counts: Counter[str] = Counter()
    names = []
    for name in to_text(features):
        counts[name] += 1
        names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return pd.Index(names)


def _check_categories(table: Table, notes: list[str]) -> None:
    """Measurements with units, or with the other decimal mark, must not pass for categories."""
    for feature, names in table.levels.items():
        numbers = list(filter(DECORATED_NUMBER.fullmatch, names))
        if len(numbers) > max(min(10, len(table.ids) / 2), len(names) / 2):
            example = next((name for name in numbers if not name.isdigit()), numbers[0])
            raise InputError(
                f"column {feature!r} holds values such as {example!r}, which are not plain "
                f"numbers. Remove any units and use one decimal mark, or set "
                f"{format_option('kind', 'mixed')} if they are categories"
            )
    if 0 < len(table.levels) < len(table.features):
        notes.append(f"the text in {format_names(table.levels)} is used as categories.")


def _replace_missing_codes(table: Table, notes: list[str]) -> Table:
    values = table.values
    minimum = np.fmin.reduce(values, axis=None, initial=0)
    if minimum not in _MISSING_CODES or ((values > minimum) & (values < minimum / 10)).any():
        return table
    notes.append(f"{minimum:.0f} lies far below every other value and was read as missing.")
    return table._replace(values=np.where(values == minimum, np.nan, values))
