"""Parse the text of cells into numbers, missing values and words."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_option

MISSING_MARKERS = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>")
LIMIT_NOTE = "value(s) written with < or > were taken at their limit."
_MISSING = re.compile(
    r"""| na | nan | n/a | n\.a\.? | <na> | null | \\n | \#(n/a|na|nv|div/0!|value!|num!|ref!)
    | \[(not.(available|applicable|evaluated)|unknown|discrepancy)\] | '--""",
    re.IGNORECASE | re.VERBOSE,
)
# Among words, as in "+" and "-", these can be categories.
_MISSING_AMONG_NUMBERS = re.compile(
    r"[-\u2013\u2014.?]+|none|missing|unknown|n\.?d\.?|filtered|<? ?l?lo[dq]|b(dl|lq|ql|l?o[dq])",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"^(?:[<>]=?|[\u2264\u2265]) ?")
_SPACES = " \u00a0\u202f'\u2019"
_THOUSANDS_MARKS = {".": "," + _SPACES, ",": "." + _SPACES}
_FULL_WIDTH_TO_ASCII = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_BOOLEANS = {"true": 1.0, "false": 0.0}


def _compile_number_pattern(decimal: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_THOUSANDS_MARKS[decimal]}]\d{{3}})+"
    fraction = rf"[{decimal}]\d"
    return re.compile(
        rf"[-+\u2212]?(?:(?:{grouped}|\d+)(?:{fraction}*)?|{fraction}+)(?:[eE][-+]?\d+)?", re.ASCII
    )


_NUMBER = {decimal: _compile_number_pattern(decimal) for decimal in _THOUSANDS_MARKS}
_ANY_NUMBER = re.compile(rf"(?:{_LIMIT.pattern})?(?:{_NUMBER['.'].pattern}|{_NUMBER[','].pattern})")
_TO_PYTHON_NUMBER = {
    decimal: str.maketrans({decimal: ".", "\u2212": "-"} | dict.fromkeys(marks))
    for decimal, marks in _THOUSANDS_MARKS.items()
}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number or a detection limit, with either decimal mark."""
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    is_missing = _MISSING.fullmatch(cell) or _MISSING_AMONG_NUMBERS.fullmatch(cell)
    return not (is_missing or is_number(cell))


def are_mostly_words(cells: Iterable[str]) -> bool:
    return sum(-1 if is_number(cell) else is_word(cell) for cell in cells) > 0


def infer_decimal_mark(cells: Iterable[str], delimiter: str, notes: list[str]) -> str:
    """Return the decimal mark that `cells` imply; 1,234 and 1.234 imply neither."""
    votes = dict.fromkeys(_NUMBER, 0)
    ambiguous, has_integers = [], False
    for cell in cells:
        if cell.removeprefix("-").isdigit():
            has_integers = True
            continue
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] > 100:
                break
        elif marks and ("," in cell or "." in cell):
            ambiguous.append(cell)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    with_comma = [cell for cell in ambiguous if "," in cell]
    if not with_comma and not (ambiguous and has_integers and delimiter == ";"):
        return "."
    example = (with_comma or ambiguous)[0]
    if with_comma == ambiguous and delimiter == ("," if has_integers else ";"):
        mark = "." if has_integers else ","
        notes.append(f"{example!r} was read as {example.translate(_TO_PYTHON_NUMBER[mark])}.")
        return mark
    raise InputError(
        f"{example!r} could be a decimal or a number in the thousands. Set "
        f"{format_option('decimal', '.')} or {format_option('decimal', ',')}"
    )


def _parse_number(text: str, decimal: str) -> float:
    digits = text.translate(_FULL_WIDTH_TO_ASCII)
    if not _NUMBER[decimal].fullmatch(digits):
        return np.nan
    return float(digits.translate(_TO_PYTHON_NUMBER[decimal]))


def parse_cells(cells: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers, with NaN elsewhere, and the words, with None elsewhere."""
    codes, texts = pd.factorize(cells.ravel())
    plain = texts
    if decimal != ".":
        plain = np.where([isinstance(text, str) and "." in text for text in texts], "", texts)
    # A missing cell has the code -1, which selects the appended element.
    numbers = np.append(np.array(pd.to_numeric(plain, errors="coerce"), float), np.nan)
    words = np.full(len(numbers), None)
    for index in np.flatnonzero(np.isnan(numbers[:-1])):
        text = unicodedata.normalize("NFC", " ".join(str(texts[index]).split()))
        numbers[index] = _parse_number(text, decimal)
        if np.isnan(numbers[index]) and not _MISSING.fullmatch(text):
            words[index] = text
    return numbers[codes].reshape(cells.shape), words[codes].reshape(cells.shape)


def merge_column(numbers: np.ndarray, words: np.ndarray, decimal: str) -> tuple[np.ndarray, int]:
    """Return one column from its numbers and words, and its count of limits such as "<7.4".

    The column is float if its words are only missing values, booleans or limits.
    """
    is_text, is_numeric = pd.notna(words), ~np.isnan(numbers)
    distinct = {word for word in set(words[is_text]) if not _MISSING_AMONG_NUMBERS.fullmatch(word)}
    limits = {
        word: _parse_number(_LIMIT.sub("", word), decimal)
        for word in filter(_LIMIT.match, distinct)
    }
    if not is_numeric.any() and len(limits) > 1:  # "<65" and ">=65" alone are categories
        limits = {}
    values = {word: limits.get(word, _BOOLEANS.get(word.lower(), np.nan)) for word in distinct}
    if not np.isnan(list(values.values())).any():
        numbers = numbers.copy()
        numbers[is_text] = [values.get(word, np.nan) for word in words[is_text]]
        return numbers, sum(word in limits for word in words[is_text])
    merged = words.copy()
    # A grade must read "1", not "1.0", to be the same category in every table.
    merged[is_numeric] = [int(x) if x.is_integer() else x for x in numbers[is_numeric].tolist()]
    return merged, 0


def note_limits(count: int, notes: list[str]) -> None:
    if count:
        notes.append(f"{count:,} {LIMIT_NOTE}")


def find_text_columns(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the columns whose dtype is not numeric."""
    return np.array([dtype.kind not in "biuf" for dtype in frame.dtypes.tolist()], bool)


def parse_frame(frame: pd.DataFrame, decimal: str, notes: list[str]) -> pd.DataFrame:
    """Return `frame` with its text columns parsed. Categorical columns are unchanged."""
    is_text = [dtype.kind == "O" and dtype != "category" for dtype in frame.dtypes.tolist()]
    if not any(is_text):
        return frame
    parsed = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    text = parsed.loc[:, is_text]
    numbers, words = parse_cells(text.to_numpy(object), decimal)
    merged = [merge_column(*pair, decimal) for pair in zip(numbers.T, words.T, strict=True)]
    note_limits(sum(count for _, count in merged), notes)
    columns = pd.DataFrame({index: pair[0] for index, pair in zip(text, merged, strict=True)})
    parsed = pd.concat([parsed.drop(columns=text.columns), columns], axis=1).sort_index(axis=1)
    return parsed.set_axis(frame.index).set_axis(frame.columns, axis=1)


def parse_measurements(frame: pd.DataFrame, decimal: str, notes: list[str]) -> pd.DataFrame:
    """Return `frame` as floats, or raise InputError for its first word."""
    frame = parse_frame(frame, decimal, notes)
    for name, column in frame.loc[:, find_text_columns(frame)].items():
        words = column[pd.to_numeric(column, errors="coerce").isna()].dropna()
        if len(words):
            raise InputError(
                f"column {name!r} holds numbers, but also {words.iloc[0]!r}; correct that cell or "
                "leave it empty"
            )
    return frame.astype(float)
