"""Open a clinical table, and align its rows to the data's sample ids."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import (
    CLINICAL_LAYOUTS,
    CONTAINERS,
    ReadContext,
    Sheet,
    add_error_context,
    cbioportal,
    geo,
    open_object,
    open_path,
)
from mmcd.formats.cells import find_text_columns
from mmcd.formats.headings import is_id_heading
from mmcd.formats.paths import get_suffix
from mmcd.formats.sheet import select_columns, to_labels, to_text
from mmcd.reading import _candidates
from mmcd.reading._barcodes import are_barcodes, get_patient, match_barcodes
from mmcd.reading._candidates import Candidate
from mmcd.reading._ids import compute_keys, match_ids, strip_suffix
from mmcd.reading._survival import find_outcome_columns
from mmcd.reading._tidy import deduplicate_names, exclude_header_lines, parse_columns


def open_clinical_sheets(source: Any, origin: str, context: ReadContext) -> list[Sheet]:
    """Return the tables of a file, or the clinical table of a study's directory."""
    if not isinstance(source, str | PathLike):
        parts = open_object(origin, source, context, CLINICAL_LAYOUTS)
    else:
        path = Path(source).expanduser()
        if path.is_dir():
            files = cbioportal.find_clinical_files(path) or sorted(path.glob("[!.~]*clinical*"))
            if not (files := files or sorted(path.glob("clinical*"))):
                raise InputError(f"{path} has no clinical file. Give the path of the file itself.")
            path = files[0]
        if path.is_file() and get_suffix(path) not in CONTAINERS:
            with add_error_context(str(path)):
                if characteristics := geo.read_characteristics(path, context):
                    return [characteristics]
        parts = open_path(path, context, CLINICAL_LAYOUTS)
    sheets = [part for part in parts.values() if isinstance(part, Sheet)]
    sheets = [sheet for sheet in sheets if isinstance(sheet.content, pd.DataFrame)]
    if not sheets:
        raise InputError(f"{origin} must hold a table of samples by variables.")
    return sheets


def align_sheet(sheet: Sheet, ids: pd.Index, id_column: str | None, exact: bool) -> pd.DataFrame:
    """Return the parsed variables of the samples in `ids` that `sheet` has, in that order."""
    candidates = _list_candidates(sheet, id_column)
    data_labels, best = ids, _select_candidate(sheet, candidates, ids)
    if best is None and not exact:
        known_keys = compute_keys(ids)
        for candidate in candidates:
            candidate.strip_suffix(known_keys, sheet.notes)
        data_labels = strip_suffix(ids, set().union(*(c.keys for c in candidates)), sheet.notes)
        best = _select_candidate(sheet, candidates, data_labels)
    shown = best or min(candidates, key=lambda c: (c.axis, not c.is_likely))
    frame = _index_by_sample(sheet, shown)
    rows = _match_rows(frame.index, data_labels, exact, sheet.notes) if best else np.array([-1])
    if not (is_matched := rows >= 0).any():
        raise InputError(
            f"it has no sample id in common with the data: it has {format_names(shown.labels, 3)}, "
            f"and the data has {format_names(ids, 3)}. If those are not its ids, set "
            f"{format_option('id_column')}"
        )
    if not is_matched.all():
        sheet.notes.append(f"it covers {is_matched.sum():,} of the {len(ids):,} samples.")
    sheet.exclude("sample", frame.index.delete(rows[is_matched]), "not in the data")
    frame = frame.iloc[rows[is_matched]].set_axis(ids[is_matched])
    frame.columns = deduplicate_names(frame.columns, sheet.notes)
    frame = parse_columns(sheet, frame)
    for name, column in frame.loc[:, find_text_columns(frame)].items():
        labels = to_text(column.dropna().unique())
        is_variant = labels.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(False)
        if is_variant.any():
            variants = format_names(labels[is_variant])
            sheet.notes.append(
                f"{variants} in {name!r} differ only in spelling, and stay distinct."
            )
    return pd.DataFrame({name: _to_one_type(column) for name, column in frame.items()}, frame.index)


def _list_candidates(sheet: Sheet, id_column: str | None) -> list[Candidate]:
    if sheet.axis is not None:
        return [_candidates.get_axis_candidate(sheet, sheet.axis)]
    if id_column in sheet.headings:
        return [_candidates.get_column_candidate(sheet, sheet.headings.index(id_column))]
    candidates = _candidates.find_id_columns(sheet, find_outcome_columns(sheet.headings[:200]))
    candidates.append(_candidates.get_header_candidate(sheet))
    if not any(c.is_unnamed for c in candidates) and not sheet.has_index_column:
        candidates.append(_candidates.create_row_numbers(sheet.frame.index))
    return candidates


def _select_candidate(sheet: Sheet, candidates: list[Candidate], ids: pd.Index) -> Candidate | None:
    first, known_keys = candidates[0], compute_keys(ids)
    if sheet.has_index_column and first.labels.equals(ids) and not first.is_unnamed:
        return first
    required_count = min(len(known_keys), len(sheet.frame)) / 2
    # Row numbers match only samples that are themselves numbered, and never in place of ids.
    can_match_rows = ids.dtype.kind in "iu" or _candidates.are_row_numbers(ids)
    can_match_rows &= not any(c.is_likely and is_id_heading(c.heading) for c in candidates)

    def rank(c: Candidate) -> tuple[int, ...]:
        count = len(known_keys & c.keys)
        if c.is_row_number and len(candidates) > 1:
            count *= can_match_rows and count == min(len(known_keys), len(c.keys))
        elif c.axis or not (c.is_likely or c.is_unnamed):
            count *= count >= required_count
        is_declared = is_id_heading(c.heading) and count >= required_count
        return (
            is_declared,
            count,
            len(set(c.labels.tolist()).intersection(ids.tolist())),
            not c.axis,
            c.is_likely,
        )

    best = max(candidates, key=rank)
    return best if rank(best)[1] else None


def _index_by_sample(sheet: Sheet, ids: Candidate) -> pd.DataFrame:
    if sheet.axis is not None:
        return (sheet.frame.T if ids.axis else sheet.frame).set_axis(ids.labels)
    is_kept = np.array([bool(heading) for heading in sheet.headings])
    if ids.axis:
        # With samples in columns, a row of words below the header is a variable like any other.
        rows = [row for row in sheet.subheaders if len(row) == len(is_kept)]
        cells = np.vstack([*np.array(rows, object), sheet.frame.to_numpy(object)])
        is_kept[0], sheet.subheaders = False, []
        frame = pd.DataFrame(cells[:, is_kept].T, ids.labels[is_kept], to_labels(cells[:, 0]))
    else:
        is_kept &= np.arange(len(is_kept)) != ids.column
        frame = select_columns(sheet.frame, is_kept).set_axis(ids.labels)
    exclude_header_lines(sheet)
    return frame.set_axis(frame.columns.infer_objects(), axis=1)


def _match_rows(labels: pd.Index, ids: pd.Index, exact: bool, notes: list[str]) -> np.ndarray:
    """Return the index in `labels` of each of `ids`, or -1."""
    if labels.name in ids and labels.name not in labels:
        raise InputError(f"the first line is sample {labels.name!r}; add a header above it")
    if not exact and are_barcodes(labels) and are_barcodes(ids):
        rows = match_barcodes(to_text(ids), to_text(labels))
        repeated = labels[labels.duplicated() & labels.isin(labels[rows[rows >= 0]])]
        if count := int(ids[rows >= 0].map(get_patient).duplicated().sum()):
            notes.append(f"{count} sample(s) are of a patient who has another sample too.")
    else:
        indices = match_ids(labels, ids, notes, exact)
        repeated = labels[pd.Index(indices).duplicated() & (indices >= 0)]
        rows = np.full(len(ids), -1)
        rows[indices[indices >= 0]] = np.flatnonzero(indices >= 0)
    if len(repeated):
        raise InputError(
            f"sample id {format_names(repeated, 1)} is repeated; keep one row for each"
        )
    return rows


def _to_one_type(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        return column.map(str, na_action="ignore")
    are_integers = column.dtype == float and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.astype(int) if are_integers else column
