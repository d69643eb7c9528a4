"""Parse the lines of a text table in blocks, into one array of numbers and the text columns."""

import csv
import io
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd._core.resources import check_memory
from mmcd.formats import cells
from mmcd.formats.context import ReadContext
from mmcd.formats.headings import is_id_heading
from mmcd.formats.sheet import Row
from mmcd.types.table import SMALL_TABLE

_MAX_NARROW_COLUMNS = 300
_ZERO_PADDED = re.compile(r"0\d+")


class Block(NamedTuple):
    """The text columns, the numeric columns, and any words found in the numeric columns."""

    text: np.ndarray
    numbers: np.ndarray
    words: np.ndarray | None = None


def split_line(line: str, delimiter: str) -> Row:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), None) or [""]


def _is_text_column(heading: str, column: list[str]) -> bool:
    """Possible ids stay text: 007 is not 7, 2.10 is not 2.1, and a float rounds a long integer."""
    if is_id_heading(heading):
        return True
    if not all(map(str.isdigit, column)):
        return cells.are_mostly_words(column)
    is_long = len(set(column)) == len(column) and min(map(len, column), default=0) > 6
    return is_long or any(map(_ZERO_PADDED.fullmatch, column))


class TableBuilder:
    """Accumulates the rows below the header. `parse` is thread-safe."""

    def __init__(
        self, header: Row, first_rows: list[Row], delimiter: str, decimal: str, context: ReadContext
    ) -> None:
        self.delimiter, self.decimal, self.width = delimiter, decimal, len(header)
        self.is_wide = self.width > _MAX_NARROW_COLUMNS
        self.is_text = np.zeros(self.width, bool)
        # The later text columns of a wide table are found while its blocks are parsed.
        for index, heading in enumerate(header[:30] if self.is_wide else header):
            column = [row[index] for row in first_rows[:30]]
            is_label = index == 0 or heading in context.id_headings
            self.is_text[index] = is_label or _is_text_column(heading, column)
        if self.is_wide:
            self.is_text[: np.flatnonzero(self.is_text)[-1]] = True
        self.text: list[np.ndarray] = []
        self.words: dict[int, list[tuple[int, np.ndarray]]] = {}
        # Unlike a list of blocks to be stacked, a bytearray grows without a second copy.
        self.numbers, self.dtype, self.row_count = bytearray(), np.dtype(float), 0

    def parse(self, lines: list[str]) -> Block:
        with suppress(ValueError):  # a word in a numeric column
            return self._parse_wide(lines) if self.is_wide else self._parse_narrow(lines)
        rows = [split_line(line, self.delimiter) for line in lines]
        if row := next((row for row in rows if len(row) != self.width), None):
            raise InputError(f"the row {row[0][:40]!r} has {len(row)} cells, not {self.width}")
        table = np.array(rows, object)
        numbers, words = cells.parse_cells(table[:, ~self.is_text], self.decimal)
        return Block(table[:, self.is_text], numbers, words)

    def _read_csv(self, text: str, **options: object) -> pd.DataFrame:
        stream = io.BytesIO(text.encode())
        return pd.read_csv(stream, decimal=self.decimal, keep_default_na=False, **options)

    def _parse_narrow(self, lines: list[str]) -> Block:
        frame = self._read_csv(
            "".join(lines),
            sep=self.delimiter,
            header=None,
            dtype={index: object if text else float for index, text in enumerate(self.is_text)},
            na_values=dict.fromkeys(np.flatnonzero(~self.is_text).tolist(), cells.MISSING_MARKERS),
            skipinitialspace=True,
            low_memory=False,
        )
        if frame.shape != (len(lines), self.width):
            raise ValueError
        text, numbers = frame.loc[:, self.is_text], frame.loc[:, ~self.is_text]
        return Block(text.to_numpy(object), numbers.to_numpy(float))

    def _parse_wide(self, lines: list[str]) -> Block:
        """pandas reads one long column three times as fast as 20,000 short ones."""
        delimiter, text_count = self.delimiter, int(self.is_text.sum())
        escaped = re.escape(delimiter)
        pattern = re.compile(rf'(?:(?:"(?:[^"]|"")*"|[^"{escaped}]*){escaped}){{{text_count}}}')
        text, tails = [], []
        for line in lines:
            if not (head := pattern.match(line)):
                raise ValueError
            text.append(split_line(head[0] + "x", delimiter)[:-1])
            tails.append(line[head.end() : -1])
        column = self._read_csv(
            delimiter.join([*tails, ""]),
            sep="\x1f",
            lineterminator=delimiter,
            names=["value"],
            dtype=float,
            na_values=cells.MISSING_MARKERS,
            skip_blank_lines=False,
        )
        numbers = column.to_numpy().reshape(len(lines), self.width - text_count)
        return Block(np.array(text, object).reshape(len(lines), text_count), numbers)

    def append(self, block: Block) -> None:
        if block.words is not None:
            for index in np.flatnonzero(pd.notna(block.words).any(axis=0)).tolist():
                part = self.row_count, block.words[:, index].copy()
                self.words.setdefault(index, []).append(part)
        self.text.append(block.text)
        self.row_count += len(block.text)
        # A table this large is compared in single precision, so it need not be held in double.
        if self.dtype != np.float32 and self.row_count * block.numbers.shape[1] > SMALL_TABLE:
            single = np.frombuffer(self.numbers, float).astype(np.float32)
            self.numbers, self.dtype = bytearray(single), single.dtype
        self.numbers += block.numbers.astype(self.dtype, copy=False).tobytes()
        job = f"Reading past row {self.row_count:,}"
        check_memory(len(self.numbers), job, "Keep only the table's most variable features.")

    def build_frame(self, notes: list[str]) -> pd.DataFrame:
        """Return the table, with its rows numbered from 1 and its columns from 0."""
        if not self.row_count:
            raise InputError("the table is empty: it has no row of values")
        indices = np.flatnonzero(~self.is_text)
        numbers = np.frombuffer(self.numbers, self.dtype).reshape(self.row_count, len(indices))
        text = dict(zip(np.flatnonzero(self.is_text), np.vstack(self.text).T, strict=True))
        limit_count = 0
        for index, parts in self.words.items():
            words = np.full(self.row_count, None)
            for start, part in parts:
                words[start : start + len(part)] = part
            merged, count = cells.merge_column(numbers[:, index], words, self.decimal)
            limit_count += count
            if merged.dtype == object:
                text[indices[index]] = merged
            else:
                numbers[:, index] = merged
        cells.note_limits(limit_count, notes)
        numeric = pd.DataFrame(numbers, columns=indices, copy=False)
        numeric = numeric.drop(columns=list(text), errors="ignore")
        frame = pd.concat([pd.DataFrame(text, dtype=object), numeric], axis=1).sort_index(axis=1)
        frame.index += 1
        return frame
