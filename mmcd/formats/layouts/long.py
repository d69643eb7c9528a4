"""A long table: a row for each sample and feature, and optionally a column of views.

Two key columns repeat their labels, no pair of them occurs twice, and one other column holds the
values. The general rules then decide which key holds the samples.
"""

import re
import unicodedata
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd._core.resources import check_memory
from mmcd.formats.cells import are_mostly_words, parse_frame
from mmcd.formats.headings import is_feature_heading, is_sample_heading, normalise_heading
from mmcd.formats.sheet import Sheet, to_text

_VALUE_HEADING = re.compile(
    r"values?|counts?|abundance|intensity|expression|concentration|result|measurement"
)
_VIEW_HEADING = re.compile(
    r"(view|modality|omics?|assay|layer|block|platform|data ?(type|set))( name| type)?"
)
_MAX_COLUMNS, _MAX_VIEWS, _PROBE_ROWS = 20, 30, 200_000


class _Roles(NamedTuple):
    keys: tuple[str, str]
    value: str
    view: str | None = None


def read_long(sheet: Sheet) -> dict[str, Sheet] | None:
    if not 3 <= len(sheet.headings) <= _MAX_COLUMNS:
        return None
    if (roles := _infer_roles(sheet.derive(sheet.frame.iloc[:_PROBE_ROWS]))) is None:
        return None
    sheet.exclude_unused_columns([*roles.keys, roles.value, roles.view or ""], "not the value")
    sheet = drop_unlabelled_rows(sheet, *roles.keys)
    if roles.view is None:
        return {"": _pivot_view(sheet, roles)}
    codes, names = _factorize_labels(sheet.get_text(roles.view), np.arange(len(sheet.frame)))
    return {
        str(view): _pivot_view(sheet.derive(rows, origin=f"{sheet.origin}, {view}"), roles)
        for view, rows in sheet.frame.groupby(names[codes], sort=False)
    }


def _infer_roles(sheet: Sheet) -> _Roles | None:
    """`sheet` has only the first rows, so a key that they don't repeat needs a feature heading."""
    names, row_count = list(filter(None, sheet.headings)), len(sheet.frame)
    first_cells = {name: to_text(sheet.get_column(name).iloc[:100]) for name in names}
    text = [name for name in names if are_mostly_words(first_cells[name])]
    numeric = [name for name in names if name not in text]
    values = [name for name in numeric if _VALUE_HEADING.fullmatch(normalise_heading(name))][:1]
    if not text or len(set(names)) < len(names) or (not values and len(numeric) > 3):
        return None
    integer = [n for n in numeric if n not in values and all(map(str.isdigit, first_cells[n]))]
    labels = [name for name in names if name in text + integer]
    columns = {name: sheet.get_column(name).factorize(use_na_sentinel=False)[0] for name in labels}
    codes = pd.DataFrame(columns)
    levels = codes.max() + 1

    def find_view(keys: tuple[str, str]) -> str | None:
        """Return the column with a view's heading, or one that separates repeated pairs."""
        others = [name for name in labels if name not in keys and levels[name] <= _MAX_VIEWS]
        views = [name for name in others if _VIEW_HEADING.fullmatch(normalise_heading(name))]
        if views or not codes.duplicated(keys).any():
            return next(iter(views), None)
        others = [name for name in others if name in text and levels[name] < levels[[*keys]].min()]
        return next((name for name in others if not codes.duplicated([*keys, name]).any()), None)

    sample = max(filter(is_sample_heading, labels), key=levels.__getitem__, default="")
    feature = next(filter(is_feature_heading, labels), "")
    if sample and feature and values and levels[sample] < row_count:
        return _Roles((sample, feature), values[0], find_view((sample, feature)))
    if (levels[text] == row_count).any():
        return None
    repeated = [name for name in labels if 1 < levels[name] <= row_count / 2]
    for keys in sorted(combinations(repeated, 2), key=lambda pair: -len({*pair} & {*text})):
        candidates = values or [
            name
            for name in numeric
            if all(
                sheet.get_column(name).groupby(codes[k].values).nunique().max() > 1 for k in keys
            )
        ]
        is_crossed = row_count > levels[[*keys]].prod() / 4
        if len(candidates) == 1 and (is_crossed or values):
            view = find_view(keys)
            if not codes.duplicated([*keys, *filter(None, [view])]).any():
                return _Roles(keys, candidates[0], view)
    return None


def _pivot_view(sheet: Sheet, roles: _Roles) -> Sheet:
    rows, columns = map(sheet.get_text, roles.keys)
    frame = pivot_rows(sheet, rows, columns, roles.value)
    values = sheet.get_column(roles.value)
    are_counts = values.dtype.kind in "iuf" and values.min() == 1 and (values % 1 == 0).all()
    if are_counts and len(values) < 0.9 * frame.size:
        sheet.notes.append("it lists counts of one or more, so the pairs that it lacks are zero.")
        frame = frame.fillna(0)
    return sheet.derive(frame.reset_index(allow_duplicates=True), has_index_column=False)


def drop_unlabelled_rows(sheet: Sheet, *keys: str) -> Sheet:
    """Drop a first row of units or a last row of totals, which lack one of the `keys`."""
    ends = sheet.derive(sheet.frame.iloc[[0, -1]])
    mask = np.zeros(len(sheet.frame), bool)
    mask[[0, -1]] = np.any([ends.get_text(key).isin(["", "-"]) for key in keys], axis=0)
    return sheet.drop_rows(mask, "a row of units or totals")


def pivot_rows(sheet: Sheet, rows: pd.Series, columns: pd.Series, value: str) -> pd.DataFrame:
    """Return the column `value` by `rows` and `columns`. An absent pair is a missing value."""
    row_codes, index = _factorize_labels(rows, pd.factorize(columns)[0])
    column_codes, names = _factorize_labels(columns, row_codes)
    job = f"A table of {len(index):,} by {len(names):,}"
    check_memory(9 * len(index) * len(names), job, "Save it as a sparse .h5ad.")
    offsets = pd.Index(row_codes * len(names) + column_codes)
    if offsets.has_duplicates:
        repeat = offsets.duplicated().argmax()
        raise InputError(
            f"{rows.name} {rows.iloc[repeat]!r} has more than one {value} for {columns.name} "
            f"{columns.iloc[repeat]!r}. Keep one row for each pair"
        )
    values = parse_frame(sheet.get_column(value).to_frame(), sheet.decimal, sheet.notes).iloc[:, 0]
    dtype = float if values.dtype.kind in "biuf" else object
    cells = np.full((len(index), len(names)), np.nan, dtype)
    cells.flat[offsets] = values.to_numpy(cells.dtype, na_value=np.nan)
    return pd.DataFrame(cells, index.rename(rows.name), names.rename(columns.name), copy=False)


def _factorize_labels(labels: pd.Series, other_codes: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """Spellings that differ in case share a code, unless that would repeat a pair of codes."""
    codes, names = pd.factorize(labels)
    folded = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
    groups, distinct = pd.factorize(np.array(folded, object))
    if len(distinct) == len(names):
        return codes, names
    if pd.MultiIndex.from_arrays([groups[codes], other_codes]).has_duplicates:
        return codes, names
    return groups[codes], names[pd.Series(np.bincount(codes)).groupby(groups).idxmax()]
