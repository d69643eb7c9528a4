"""The columns, and the header, that could hold a table's sample ids."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mmcd.formats import Sheet
from mmcd.formats.cells import are_mostly_words, find_text_columns
from mmcd.formats.headings import is_feature_heading, is_id_heading, is_sample_heading
from mmcd.formats.paths import extract_sample_names, is_data_file
from mmcd.formats.sheet import to_labels, to_text
from mmcd.reading._ids import compute_keys, strip_suffix
from mmcd.types.table import Table

_PROBE_ROWS = 300
# The headings that reset_index and R's read.csv give to row numbers.
INDEX_HEADINGS = ("", "index", "level_0", "X")


@dataclass(eq=False)
class Candidate:
    """Labels that could be the sample ids.

    Attributes
    ----------
    axis, column
        Axis 1 is the header. On axis 0 the labels are in `column`, or else in the index.
    is_likely
        They would pass for ids even if no other table had them.
    is_counter
        They are 0, 1, 2... or 1, 2, 3...
    is_unnamed
        They are integers without a heading, as row numbers are even after a sort or a filter.
    original_labels
        The labels as the file spells them, before paths and suffixes were removed.
    """

    labels: pd.Index
    axis: int = 0
    column: int | None = None
    is_likely: bool = True
    is_counter: bool = False
    is_unnamed: bool = False

    def __post_init__(self) -> None:
        self.original_labels, self.labels = self.labels, _strip_paths(self.labels)

    @cached_property
    def keys(self) -> set[str]:
        return compute_keys(self.labels)

    def strip_suffix(self, known_keys: set[str], notes: list[str]) -> None:
        self.labels = strip_suffix(self.labels, known_keys, notes)
        self.keys = compute_keys(self.labels)

    @property
    def heading(self) -> str:
        return "" if self.labels.name is None else str(self.labels.name)

    @property
    def is_integer(self) -> bool:
        return _are_integers(to_text(self.labels[:_PROBE_ROWS]))

    @property
    def may_match_by_chance(self) -> bool:
        """Integers that fill a tenth of their range, as ages and filtered row numbers do."""
        if not self.is_integer:
            return False
        numbers = pd.to_numeric(self.labels, errors="coerce").dropna()
        return bool(np.ptp(numbers) < 10 * len(numbers))

    @property
    def is_weak(self) -> bool:
        return self.is_counter or self.is_unnamed

    @property
    def is_row_number(self) -> bool:
        return self.is_counter and self.is_unnamed


def get_axis_candidate(sheet: Sheet, axis: int) -> Candidate:
    """Return the labels on `axis` of a sheet whose format labels both axes."""
    labels = (sheet.content[1:3] if isinstance(sheet.content, Table) else sheet.content.axes)[axis]
    return create_row_numbers(labels, axis) if sheet.is_numbered else Candidate(labels, axis)


def get_header_candidate(sheet: Sheet) -> Candidate:
    return Candidate(pd.Index(sheet.headings, object), axis=1)


def create_row_numbers(labels: pd.Index, axis: int = 0) -> Candidate:
    return Candidate(labels, axis, is_likely=False, is_counter=True, is_unnamed=True)


def get_column_candidate(sheet: Sheet, index: int) -> Candidate:
    column, heading = sheet.frame.iloc[:, index], sheet.headings[index]
    if column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53:
        column = column.astype(np.int64)
    labels = pd.Index(column, tupleize_cols=False)
    is_index = index == 0 and sheet.has_index_column
    if not (is_index or (sheet.in_memory and labels.dtype.kind in "iu")):
        labels = _to_ids(labels)
    probe = to_text(labels[:_PROBE_ROWS])
    is_unpadded = _are_integers(probe) and not any(label[:1] == "0" != label for label in probe)
    is_unnamed = is_unpadded and heading in INDEX_HEADINGS
    is_counter = is_unpadded and are_row_numbers(labels)
    labels = labels.rename(heading or None)
    return Candidate(labels, 0, index, not is_unnamed, is_counter, is_unnamed)


def _to_ids(cells: pd.Index | pd.Series) -> pd.Index:
    """A column of 1.0, 2.0... holds integers that passed through floats."""
    labels = to_labels(cells)
    if all(label.endswith(".0") and label[:-2].isdecimal() for label in labels[:_PROBE_ROWS]):
        return labels.str.removesuffix(".0")
    return labels


def _strip_paths(labels: pd.Index) -> pd.Index:
    if labels.empty or not is_data_file(labels[len(labels) * 3 // 4]):
        return labels
    is_path = np.array(list(map(is_data_file, labels)))
    if is_path.mean() < 0.4:
        return labels
    names = labels.to_numpy(object, copy=True)
    names[is_path] = extract_sample_names(list(names[is_path]))
    return pd.Index(names, name=labels.name)


def find_id_columns(
    sheet: Sheet, features: Collection[str] = (), *, knows_all_features: bool = False
) -> list[Candidate]:
    """Return the columns, other than `features`, that hold distinct text or distinct integers."""
    columns, integer_share = _probe_columns(sheet)
    candidates: list[Candidate] = []
    for index, text in columns.items():
        heading, distinct_share = sheet.headings[index], text.nunique() / len(text)
        is_integer, has_id_heading = _are_integers(text), is_id_heading(heading)
        is_first = index == sum(candidate.is_weak for candidate in candidates)
        is_declared = is_sample_heading(heading) or (index == 0 and sheet.has_index_column)
        # Many labels that each occur a few times are repeated ids, and not categories.
        if is_first and not is_integer and text.nunique() > 10 and distinct_share <= 0.5:
            is_declared |= distinct_share >= 0.2 or has_id_heading
        has_fractions = not (is_integer or are_mostly_words(text))
        is_label = not has_fractions or has_id_heading or (is_first and not heading)
        # A few repeats are allowed, so that the error can name them.
        is_label &= distinct_share > (0.9 if is_integer else 0.5)
        if heading in features or not (is_label or (is_first and is_declared)):
            continue
        is_declared |= is_feature_heading(heading) and not is_integer
        if is_declared or (has_id_heading and (is_first or integer_share < 0.5)):
            is_likely = is_first or not has_fractions
        elif is_integer:
            is_likely = _are_numeric_ids(text, is_first, integer_share < 0.5)
            is_likely |= is_first and knows_all_features
        else:  # a few rows of categories can all be distinct by chance
            is_likely = distinct_share > 0.8 if is_first else distinct_share == 1 and len(text) > 10
        candidates.append(get_column_candidate(sheet, index))
        candidates[-1].is_likely &= is_likely
    return candidates


def _probe_columns(sheet: Sheet) -> tuple[dict[int, pd.Index], float]:
    """Return the first cells of each column that could hold ids, and the share of integer ones."""
    is_text = find_text_columns(sheet.frame)
    indices = np.arange(len(is_text))
    # In a wide table, numeric ids are at the edges; elsewhere an integer is a count.
    is_probed = (indices < 8) | (indices >= len(indices) - 3) | (len(indices) <= 100)
    is_probed |= is_text & (is_text.sum() <= 100)
    is_numeric = is_probed & ~is_text & (indices > 0)
    probe = sheet.frame.iloc[:_PROBE_ROWS]
    values = np.sort(probe.iloc[:, is_numeric].to_numpy(float, na_value=np.nan), axis=0)
    is_integer = ~((values > np.floor(values)) | (values < 0)).any(axis=0)
    is_distinct = (values[1:] == values[:-1]).sum(axis=0) < 0.1 * len(values)
    integer_count, probed_count = is_integer.sum(), is_probed.sum()
    is_probed[is_numeric] = is_integer & is_distinct
    columns = {int(index): _to_ids(probe.iloc[:, index]) for index in indices[is_probed]}
    integer_count += sum(_are_integers(columns[i]) for i in columns if not is_numeric[i])
    return columns, integer_count / probed_count


def _are_integers(text: pd.Index) -> bool:
    return "".join(text.tolist()).isdecimal()


def _are_numeric_ids(digits: pd.Index, is_first: bool, is_among_fractions: bool) -> bool:
    """Return whether distinct integers under an unknown heading are ids, and not a measurement."""
    digits = digits[digits != ""]
    numbers, lengths = digits.astype(float).to_numpy(), digits.str.len().to_numpy()
    is_fixed_width = np.ptp(lengths) == 0 and lengths[0] > 4 and len(numbers) > 10
    if not is_first:
        is_narrow = lengths[0] > 6 or np.ptp(numbers) < numbers.min() / 2
        return bool(is_fixed_width and is_among_fractions and is_narrow)
    is_dense = np.ptp(numbers) < 1.2 * len(numbers) and len(numbers) > 10
    is_only_integer = is_among_fractions and len(numbers) >= 30
    return bool(is_fixed_width or (digits.is_unique and (is_dense or is_only_integer)))


def are_row_numbers(ids: pd.Index) -> bool:
    probe = to_text(ids[:_PROBE_ROWS]).tolist()
    return any(probe == list(map(str, range(start, start + len(probe)))) for start in (0, 1))
