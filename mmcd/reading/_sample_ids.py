"""Decide which axis and which column of each table hold the sample ids.

The ids are whatever joins the tables. If that leaves a choice, the labels settle it, or reading
stops.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import NoReturn

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.reading._candidates import Candidate
from mmcd.reading._ids import compute_keys, remove_shared_suffixes
from mmcd.reading._joins import can_join, find_join, raise_ambiguous_orientation
from mmcd.reading._orientation import Placements, compute_variance_shares


def select_sample_ids(
    tables: Mapping[str, Placements], *, exact: bool, are_new_samples: bool
) -> dict[str, Candidate]:
    """Return each table's sample ids. Tables of new samples need share none."""
    ids = find_join(tables) if len(tables) > 1 else None
    if ids is None and len(tables) > 1 and not exact:
        _strip_suffixes(tables)
        ids = find_join(tables)
    if ids is None:
        first = [table.candidates[0] for table in tables.values()]
        are_fixed = all(len(table.candidates) == 1 for table in tables.values())
        are_fixed = are_fixed and all(can_join(*pair) for pair in combinations(first, 2))
        if len(tables) > 1 and not (are_new_samples or are_fixed):
            _raise_unjoined(tables)
        ids = {name: _select_alone(table, are_new_samples) for name, table in tables.items()}
        if len(ids) > 1 and not are_fixed and any(c.is_row_number for c in ids.values()):
            _raise_unjoined(tables)
    for name, table in tables.items():
        if ids[name].axis and table.has_both_axes:
            table.sheet.notes.append("the samples are in its columns.")
        elif ids[name].column and len(table.candidates) > 1:
            table.sheet.notes.append(f"the column {ids[name].heading!r} holds the sample ids.")
    return {name: ids[name] for name in tables}


def _strip_suffixes(tables: Mapping[str, Placements]) -> None:
    """Remove a suffix of all of a table's ids, if they then match those of another table."""
    for table in tables.values():
        others = [c for other in tables.values() if other is not table for c in other.candidates]
        known_keys = set().union(*(c.keys for c in others if not c.is_row_number))
        for other in others:
            # "_rna" and "_protein" name assays, whereas "-1" and "-2" name different samples.
            for suffix, labels in remove_shared_suffixes(other.labels).items():
                known_keys |= compute_keys(labels) if suffix[1:2].isalpha() else set()
        for candidate in table.candidates:
            candidate.strip_suffix(known_keys, table.sheet.notes)


def _select_alone(table: Placements, are_new_samples: bool) -> Candidate:
    if not table.has_both_axes:
        return table.candidates[0]
    sheet, score = table.sheet, table.row_score + table.prefers_rows
    if (
        not table.row_score
        and score
        and not (sheet.has_index_column or table.candidates[0].is_weak)
    ):
        row_count, column_count = sheet.frame.shape
        if row_count >= max(200, column_count) and column_count > 4:
            row_share, column_share = compute_variance_shares(sheet)
            score -= row_share > 0.6 and column_share < 0.1
    if not score and not are_new_samples:
        raise_ambiguous_orientation([table])
    return table.get_best(int(score < 0))


def _raise_unjoined(tables: Mapping[str, Placements]) -> NoReturn:
    descriptions = []
    for table in tables.values():
        ids, origin = table.get_best(int(table.row_score < 0)), table.sheet.origin
        if ids.is_row_number:
            raise InputError(
                f"{origin} has no sample ids. Put them in its first column, or name their column "
                f"with {format_option('id_column')}. Tables are joined by row only if none has ids "
                "and all have the same number of rows."
            )
        heading = f" under {ids.heading!r}" if ids.heading else ""
        descriptions.append(f"{origin} has {format_names(ids.labels[ids.axis :], 3)}{heading}")
    message = f"The tables have no sample ids in common: {'; '.join(descriptions)}."
    if ", sheet " in message:
        message += f" To read only some sheets, set {format_option('sheet')}."
    raise InputError(
        f"{message} If those are not the samples, set {format_option('id_column')} or "
        f"{format_option('orientation')}."
    )
