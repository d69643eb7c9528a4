"""Find the candidate ids that join several tables."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple, NoReturn

import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import Sheet
from mmcd.formats.headings import is_id_heading, is_sample_heading
from mmcd.reading._candidates import Candidate
from mmcd.reading._ids import normalise_id
from mmcd.reading._orientation import ORIENTATIONS, Placements

# Unrelated tables may share a label or two, such as "age", but rarely this many.
_POSSIBLE_JOIN_IDS, _CERTAIN_JOIN_IDS = 3, 10


class _Join(NamedTuple):
    """A candidate for every table, and the overlap of the table that overlaps least."""

    ids: dict[str, Candidate]
    shared_count: int
    shared_share: float

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(self.ids[name].axis for name in sorted(self.ids))


def find_join(tables: Mapping[str, Placements]) -> dict[str, Candidate] | None:
    """Return the join that the labels support, or the only credible one. A tie is an error."""
    start = min(tables, key=lambda name: len(tables[name].candidates))
    joins = [join for c in tables[start].candidates if (join := _grow_join(start, c, tables))]
    undecided = {name: table for name, table in tables.items() if table.has_both_axes}

    def compute_support(join: _Join) -> int:
        return sum(tables[name].row_score * (1 - 2 * c.axis) for name, c in join.ids.items())

    def is_default(join: _Join) -> bool:
        return all(t.prefers_rows and not join.ids[name].axis for name, t in undecided.items())

    def transposes_all(join: _Join) -> bool:
        return all(name in undecided and join.ids[name].axis for name in tables)

    def is_credible(join: _Join) -> bool:
        if support := compute_support(join):
            return support > 0
        if transposes_all(join) and all(t.has_variables_in_columns for t in tables.values()):
            return False
        required_count = _POSSIBLE_JOIN_IDS if join.shared_share >= 0.5 else _CERTAIN_JOIN_IDS
        return is_default(join) or join.shared_count >= required_count

    if not (credible := list(filter(is_credible, joins))):
        return None
    best = max(credible, key=lambda j: (compute_support(j), is_default(j), j.shared_share))
    if not compute_support(best):
        rivals = [j for j in joins if j.axes != best.axes and not compute_support(j)]
        if is_default(best):
            rivals = [j for j in rivals if is_credible(j) and j.shared_share >= 0.5]
        if any(j.shared_count >= _POSSIBLE_JOIN_IDS for j in rivals):
            raise_ambiguous_orientation(undecided.values())
        if transposes_all(best) and _do_column_means_agree(t.sheet for t in tables.values()):
            return None
    return _select_id_columns([join for join in credible if join.axes == best.axes], tables)


def _grow_join(start: str, first: Candidate, tables: Mapping[str, Placements]) -> _Join | None:
    """Add the candidate that best overlaps the samples so far, until every table has one."""
    ids, keys = {start: first}, set(first.keys)
    min_count, min_share = len(keys), 1.0
    while len(ids) < len(tables):
        links = [
            (count / min(len(keys), len(c.keys)), count, name, c)
            for name, table in tables.items()
            if name not in ids
            for c in table.candidates
            if can_join(first, c) and (count := len(keys & c.keys))
            if c.is_likely or c.is_unnamed or count >= len(c.keys) / 2
        ]
        if not links:
            return None
        share, count, name, ids_of_table = max(
            links,
            key=lambda x: (x[0] >= 0.5, x[3].heading == first.heading, not x[3].is_weak, x[0]),
        )
        ids[name], min_count, min_share = ids_of_table, min(min_count, count), min(min_share, share)
        keys |= ids_of_table.keys
    is_supported = first.is_likely or first.is_unnamed or min_share >= 0.5
    return _Join(ids, min_count, min_share) if is_supported else None


def can_join(left: Candidate, right: Candidate) -> bool:
    """Integers that may be row numbers or measurements join only integers of the same kind."""
    have_same_heading = left.heading.lower() == right.heading.lower()
    are_unnamed = left.is_unnamed and right.is_unnamed
    have_id_headings = is_id_heading(left.heading) and is_id_heading(right.heading)
    if left.is_counter and right.is_counter and not have_id_headings:
        return len(left.labels) == len(right.labels) and (have_same_heading or are_unnamed)
    if are_unnamed or (have_same_heading and left.heading):
        return True
    return all(
        is_id_heading(c.heading)
        if c.is_counter
        else c.is_likely or c.is_unnamed or not c.may_match_by_chance
        for c in (left, right)
    )


def _do_column_means_agree(sheets: Iterable[Sheet]) -> bool:
    """A feature is high or low in every cohort; a sample seldom is in every modality."""
    frames = (sheet.frame.iloc[:1000].set_axis(sheet.headings, axis=1) for sheet in sheets)
    means = [frame.mean(numeric_only=True).groupby(level=0).first() for frame in frames]
    return bool(pd.concat(means[:2], axis=1).corr("spearman", min_periods=10).iloc[0, 1] > 0.9)


def _select_id_columns(
    joins: list[_Join], tables: Mapping[str, Placements]
) -> dict[str, Candidate] | None:
    """Among joins on the same axes, return the one whose columns are most clearly ids."""

    def rank(join: _Join) -> tuple[bool, ...]:
        has_labels = not all(c.is_weak for c in join.ids.values())
        is_declared = any(
            is_sample_heading(c.heading) or (c.column == 0 and tables[name].sheet.has_index_column)
            for name, c in join.ids.items()
        )
        are_likely = all(c.is_likely for c in join.ids.values())
        return has_labels, join.shared_share >= 0.5, are_likely, is_declared

    best = max(joins, key=rank)
    if not rank(best)[0]:
        # Row numbers must not replace ids that fail to match.
        unused = [c for name, t in tables.items() for c in t.candidates if c is not best.ids[name]]
        return None if any(c.is_likely and not (c.axis or c.is_weak) for c in unused) else best.ids
    for left, right in combinations([join.ids for join in joins if rank(join) == rank(best)], 2):
        pairs = {
            (normalise_id(str(a)), normalise_id(str(b)))
            for name in tables
            if not left[name].axis
            for a, b in zip(left[name].labels, right[name].labels, strict=True)
        }
        if len({a for a, _ in pairs}) < len(pairs) > len({b for _, b in pairs}):
            name = next(name for name in tables if left[name] is not right[name])
            raise InputError(
                f"The columns {left[name].heading!r}, {right[name].heading!r} of "
                f"{tables[name].sheet.origin} each join the tables, but pair different rows. Name "
                f"the sample ids, such as {format_option('id_column', left[name].heading)}."
            )
    return best.ids


def raise_ambiguous_orientation(tables: Iterable[Placements]) -> NoReturn:
    tables = list(tables)
    rows, columns = tables[0].get_best(0).labels, tables[0].get_best(1).labels[1:]
    raise InputError(
        f"{', '.join(table.sheet.origin for table in tables)}: nothing shows whether the samples "
        f"are in the rows ({format_names(rows, 3)}) or in the columns ({format_names(columns, 3)})"
        f". Set {' or '.join(format_option('orientation', name) for name in ORIENTATIONS)}."
    )
