"""Delimited text, as spreadsheets, R and pipelines write it."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pandas as pd

from mmcd._core.errors import InputError, TooLargeError, format_names, format_option
from mmcd._core.resources import check_memory, get_thread_count, map_threads
from mmcd.formats.blocks import TableBuilder, split_line
from mmcd.formats.cells import infer_decimal_mark, is_number
from mmcd.formats.context import ReadContext
from mmcd.formats.header import COMMENT_MARKS, find_header
from mmcd.formats.paths import DECOMPRESSORS, get_suffix
from mmcd.formats.sheet import Row, Sheet, strip_cells

MAX_ROWS = 100_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DELIMITERS = "\t;,| "
_TAB_SUFFIXES = (".tsv", ".tab", ".maf", ".gct", ".sf")
_BLOCK_CHARACTERS, _PROBE_CHARACTERS, _PROBE_LINES = 4_000_000, 300_000, 300
_CHUNK_BYTES, _SCAN_BYTES, _COMPRESSED_SCAN_BYTES = 32_768, 16_000_000, 500_000
_BYTES_PER_ROW = 100  # the label, its index and their temporaries


def open_text(path: Path, encoding: str | None = None) -> IO[str]:
    """Open a text file, compressed or not. By default the encoding is detected."""
    sample = _scan_file(path)
    if encoding is None and sample:
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding or "utf-8")


def _scan_file(path: Path) -> bytes:
    """Return the first chunk that is not plain ASCII; refuse a file that will be too large."""
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    scan_bytes = _COMPRESSED_SCAN_BYTES if decompress else _SCAN_BYTES
    file_size, sample, line_count, byte_count, scale = path.stat().st_size, b"", 0, 0, 1.0
    with path.open("rb") as raw, decompress(raw) if decompress else raw as stream:
        while raw.tell() < scan_bytes and (chunk := stream.read(_CHUNK_BYTES)):
            if not sample and (not chunk.isascii() or b"\0" in chunk):
                # Extend it to an ASCII byte, so that it splits no UTF-8 or UTF-16 character.
                while (
                    chunk[-1] > 127 and len(chunk) < 2 * _CHUNK_BYTES and (more := stream.read(2))
                ):
                    chunk += more
                sample = chunk
            line_count, byte_count = line_count + chunk.count(b"\n"), byte_count + len(chunk)
            scale = file_size / raw.tell()
            if line_count * scale > MAX_ROWS:
                raise TooLargeError(
                    f"{path} has over {MAX_ROWS:,} rows, the limit for a text file. Save it as a "
                    "sparse .h5ad."
                )
            if decompress and byte_count > _COMPRESSED_SCAN_BYTES and line_count * scale < 100_000:
                break
    # Written with 16 characters, a number takes 4 bytes in memory.
    estimate = scale * (line_count * _BYTES_PER_ROW + byte_count / 4)
    check_memory(estimate, f"Reading {path}", "Keep only the table's most variable features.")
    return sample


def read_text(path: Path, context: ReadContext) -> dict[str, Sheet]:
    with open_text(path, context.encoding) as stream:
        lines = read_first_lines(stream)
        delimiter = context.delimiter or _select_delimiter(lines, get_suffix(path))
        return {"": parse_text(str(path), lines, stream, delimiter, context)}


def read_first_lines(stream: IO[str]) -> list[str]:
    """Return any leading comments, and enough lines after them to show the table's shape."""
    lines, count, size = [], 0, 0
    for line in islice(stream, 20_000):
        lines.append(line)
        if line.strip() and not line.startswith(COMMENT_MARKS):
            count, size = count + 1, size + len(line)
        if count >= _PROBE_LINES or (count >= 8 and size > _PROBE_CHARACTERS):
            break
    if not any(map(str.strip, lines)):
        raise InputError("the table is empty")
    lines[0] = lines[0].removeprefix("\ufeff")
    return lines


def _select_delimiter(lines: list[str], suffix: str) -> str:
    """Return the tab that `suffix` declares, or else the delimiter that isolates most cells."""
    table_lines = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)]
    sample = [line[:1000] for line in table_lines[-20:] or lines[:20]]
    if suffix in _TAB_SUFFIXES and any("\t" in line for line in sample):
        return "\t"

    def score(delimiter: str) -> float:
        rows = [strip_cells(split_line(line, delimiter)) for line in sample]
        cells = [cell for row in rows if len(row) > 1 for cell in row]
        number_count = sum(map(is_number, cells))
        word_count = sum(not is_number(c) and set(c).isdisjoint("\t;,|") for c in cells)
        total = number_count + word_count * (0.01 if delimiter == " " else 1) + len(cells) / 1e6
        return total * (2 if delimiter == "\t" or (suffix, delimiter) == (".csv", ",") else 1)

    return max(_DELIMITERS, key=score)


def parse_text(
    origin: str, first_lines: list[str], stream: IO[str], delimiter: str, context: ReadContext
) -> Sheet:
    """Parse `first_lines` and the rest of `stream` in blocks, so the text is never held whole."""
    reader = _RecordReader(first_lines, stream, delimiter)
    line_indices, rows = reader.probe()
    header = find_header(rows)
    headings = header.cells or [""] * header.width
    first_rows = [row for row in rows[header.start :] if len(row) == header.width]
    notes: list[str] = []
    values = islice((cell for row in first_rows for cell in row[1:]), 30_000)
    decimal = context.decimal or infer_decimal_mark(values, delimiter, notes)
    builder = TableBuilder(headings, first_rows, delimiter, decimal, context)
    blocks = reader.iterate_blocks(line_indices[header.start], header.width)
    while batch := list(islice(blocks, 2 * get_thread_count())):
        for block in map_threads(builder.parse, batch):
            builder.append(block)
    frame = builder.build_frame(notes)
    if header.cells is None:
        notes.append("the first line holds values, so the table was read as having no header.")
    else:
        frame = frame.set_axis(pd.Index(header.cells, object), axis=1)
    if len(reader.short_rows) == len(frame):
        raise InputError(f"every row has fewer cells than the header's {header.width}")
    if reader.short_rows:
        notes.append(
            f"{len(reader.short_rows):,} row(s) end early, and their last cells were read as "
            f"missing values: {format_names(reader.short_rows)}."
        )
    context.exclude(origin, "row", reader.remarks, "a remark among the rows")
    sheet = Sheet(context, origin, frame, decimal=decimal, notes=notes)
    sheet.preamble, sheet.subheaders = header.preamble, header.subheaders
    return sheet


class _RecordReader:
    """Yields each record on one line, with as many cells as the table has columns."""

    def __init__(self, first_lines: list[str], stream: IO[str], delimiter: str) -> None:
        self.first_lines, self.stream, self.delimiter = first_lines, stream, delimiter
        self.blank_characters = f' \t\n"{delimiter}'
        self.remarks: list[str] = []
        self.short_rows: list[str] = []

    def probe(self) -> tuple[list[int], list[Row]]:
        """Return the line indices and the cells of the first records."""
        indices, rows, index = [], [], 0
        lines = iter(self.first_lines.copy())
        for line in lines:
            parts = self._complete_record(line, chain(lines, self._extend_first_lines()), index + 1)
            if line.strip(self.blank_characters):
                indices.append(index)
                rows.append(strip_cells(self._split_record(parts)))
            index += len(parts)
        if not rows:
            raise InputError("the table is empty")
        return indices, rows

    def _extend_first_lines(self) -> Iterator[str]:
        for line in self.stream:
            self.first_lines.append(line)
            yield line

    def iterate_blocks(self, start: int, width: int) -> Iterator[list[str]]:
        """Yield the records from line `start` on. A regular line passes through unparsed."""
        block = self.first_lines[start:] + self.stream.readlines(_BLOCK_CHARACTERS)
        delimiter, blank, line_number = self.delimiter, self.blank_characters, start
        while block:
            if delimiter == " ":
                block = [" ".join(line.split()) + "\n" for line in block]
            lines, records = iter(block), []
            for line in lines:
                line_number += 1
                if line.count(delimiter) != width - 1 or ('"' in line and line.count('"') % 2):
                    parts = self._complete_record(line, chain(lines, self.stream), line_number)
                    line = self._fit_record(parts, width, line_number)
                    line_number += len(parts) - 1
                if line[:1] not in blank or line.strip(blank):
                    records.append(line)
            if records:
                records[-1] = records[-1].removesuffix("\n") + "\n"
                yield records
            block = self.stream.readlines(_BLOCK_CHARACTERS)

    def _complete_record(self, line: str, later_lines: Iterator[str], number: int) -> list[str]:
        """Return `line`, and the later lines that a quoted cell spans."""
        parts = [line]

        def feed_lines() -> Iterator[str]:
            yield line
            for part in later_lines:
                parts.append(part)
                yield part
            raise csv.Error

        if line.count('"') % 2 and not line.startswith(COMMENT_MARKS):
            try:
                next(csv.reader(feed_lines(), delimiter=self.delimiter, skipinitialspace=True))
            except csv.Error:
                raise InputError(f"line {number} opens a quote that never closes") from None
        return parts

    def _split_record(self, parts: list[str]) -> Row:
        text = " ".join(part.removesuffix("\n") for part in parts)
        return split_line(" ".join(text.split()) if self.delimiter == " " else text, self.delimiter)

    def _fit_record(self, parts: list[str], width: int, number: int) -> str:
        """Return the record as one line of `width` cells, or "" if it is blank or a remark."""
        row = self._split_record(parts)
        if not "".join(row).strip():
            return ""
        if len(row) < width or "".join(row[width:]).strip():
            if parts[0].startswith(COMMENT_MARKS) or (" " in row[0].strip() and not any(row[1:])):
                self.remarks.append(row[0][:40])
                return ""
            # Some writers omit trailing empty cells. A truncated file has no final line break.
            is_trimmed = parts[-1].endswith("\n") or self.short_rows
            if len(row) > width or self.delimiter == " " or not is_trimmed:
                raise InputError(
                    f"line {number} ({row[0][:40]!r}) has {len(row)} cells where the table has "
                    f"{width}. Is the file cut short, or a delimiter missing or unquoted? If the "
                    f"delimiter is not {self.delimiter!r}, set {format_option('delimiter')}"
                )
            self.short_rows.append(row[0])
        line = io.StringIO()
        writer = csv.writer(line, delimiter=self.delimiter, lineterminator="\n")
        writer.writerow(row[:width] + [""] * (width - len(row)))
        return line.getvalue()
