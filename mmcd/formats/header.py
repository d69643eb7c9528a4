"""Find the header among the first rows of a table."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from mmcd._core.errors import InputError
from mmcd.formats.cells import is_number, is_word
from mmcd.formats.headings import is_feature_heading, is_id_heading, is_sample_heading
from mmcd.formats.sheet import Row

COMMENT_MARKS = ("#", "!", "```")


class Header(NamedTuple):
    """`cells` has one heading per column, or is None. `start` indexes the first row of values."""

    cells: Row | None
    width: int
    start: int
    preamble: list[Row]
    subheaders: list[Row]


def find_header(rows: list[Row]) -> Header:
    """Skip titles and comments, up to the first row that spans the table."""
    table_rows = [row for row in rows if not row[0].startswith(COMMENT_MARKS)]
    table_rows = table_rows if len(table_rows) > 1 else rows
    # The larger width wins a tie, since R's header is one cell short.
    widths = Counter(map(len, table_rows))
    width = max(widths, key=lambda width: (widths[width], width))
    filled_width = max(_count_filled(row) for row in table_rows if len(row) == width)
    candidates = (i for i in range(len(rows)) if _can_be_header(rows, i, width, filled_width))
    first = next(candidates, None)
    if first is None or first + 1 == len(rows):
        raise InputError("the table is empty: it needs a header and at least one row of values")
    index, start = select_header_row(rows, first)
    if start == first + 1 and len(rows[first]) == width and _is_data_row(rows[first]):
        return Header(None, width, first, rows[:first], [])
    cells = _fit_header(rows[index], [row for row in rows[start:] if len(row) == width], width)
    return Header(cells, len(cells), start, rows[:index], rows[index + 1 : start])


def select_header_row(rows: list[Row], first: int) -> tuple[int, int]:
    """Return the index of the most distinctive text row from `first`, and of the first data row."""
    end = first + 1
    while end < len(rows) and _is_subheader(rows[end], rows[end + 1 : end + 21]):
        end += 1

    def rank(index: int) -> tuple[int, bool]:
        return len(set(rows[index][1:]) - {""}), _is_label_heading(rows[index][0])

    return max(range(first, end), key=rank), end


def _is_label_heading(cell: str) -> bool:
    return is_id_heading(cell) or is_feature_heading(cell)


def _count_filled(row: Row) -> int:
    return len(row) - row.count("")


def _can_be_header(rows: list[Row], index: int, width: int, filled_width: int) -> bool:
    row, next_row = rows[index], rows[index + 1] if index + 1 < len(rows) else [""]
    filled_count, is_comment = _count_filled(row), row[0].startswith(COMMENT_MARKS)
    is_above_values = bool(next_row[0]) and any(map(is_number, next_row[1:50]))
    if len(row) < width - 1 or any(row[width:]):
        # A row that is wider than most is no title: the rows below it are short.
        return filled_count > width > 2 and not is_comment and is_above_values
    if row[0] == "#SampleID" or next_row[0] == "#q2:types":  # QIIME's metadata
        return True
    if is_comment:
        # "#OTU ID" is a header, while "# made on Monday" precedes one.
        is_last = not next_row[0].startswith(COMMENT_MARKS) or _is_label_heading(row[0])
        return filled_count >= max(filled_width, 2) and is_above_values and is_last
    if filled_count == 1 and filled_width > 1:
        return filled_width == 2 and (not row[0] or (len(row) == 1 and is_above_values))
    return filled_count > filled_width / 2 or (
        is_above_values and _count_filled(next_row) > filled_width / 2 and _is_data_row(next_row)
    )


def _is_subheader(row: Row, rows_below: list[Row]) -> bool:
    """Return whether `row` holds units, classes or descriptions above numeric columns."""
    if any(map(is_number, row[1:])):
        return False
    if not (any(map(is_word, row)) or is_number(row[0])):  # dashes, for columns without a unit
        return True
    rows_below = [other for other in rows_below if len(other) == len(row)]
    if rows_below and is_sample_heading(row[0]) and all(map(is_word, row[1:50])):
        return True
    numeric_indices = [
        index
        for index in range(1, min(len(row), 50))
        if sum(is_number(other[index]) for other in rows_below) > len(rows_below) / 2
    ]
    word_count = sum(is_word(row[index]) for index in numeric_indices)
    return len(rows_below) > 2 and word_count >= max(2, len(numeric_indices) / 2)


def _fit_header(header: Row, body: list[Row], width: int) -> Row:
    if len(header) == width - 1:
        has_trailing_delimiter = not any(row[-1] for row in body) and bool(header[-1])
        return [*header, ""] if has_trailing_delimiter else ["", *header]
    return header if any(header[width:]) else header[:width]


def _is_data_row(row: Row) -> bool:
    """Numeric headings, such as wavelengths or Entrez ids, are increasing or distinct integers."""
    cells = [cell for cell in row[1:2000] if cell]
    if not row[0] or _is_label_heading(row[0]) or any(map(is_word, cells)):
        return False
    has_fractions = any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
    if not has_fractions and len(set(cells)) >= 0.8 * len(cells):
        return False
    numbers = [float(c.replace(",", ".")) for c in cells if re.fullmatch(r"-?\d+[.,]?\d*", c)]
    return len(numbers) < 8 or not all(left < right for left, right in pairwise(numbers))
