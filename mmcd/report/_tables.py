"""Tables as text, split so that each part fits a printed page."""

from collections.abc import Collection, Iterator
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

# In characters. A short cell never wraps, and a long one gets a minimum width.
PAGE_WIDTH, CELL_PADDING = 112, 2
MAX_SHORT_CELL, MIN_LONG_CELL, MAX_UNBROKEN_WORD = 9, 24, 40
_HEADINGS = {
    "fdr": "FDR",
    "ami": "AMI",
    "ari": "ARI",
    "pac": "PAC",
    "gaps": "missing values",
    "lower": "95% lower",
    "upper": "95% upper",
    "with_result": "AMI with the result",
    "with_others": "AMI with the others",
}


class Cell(NamedTuple):
    text: str
    shade: float = 0

    @property
    def wrapping(self) -> str:
        """The CSS classes that say where the text may break."""
        if len(self.text) <= MAX_SHORT_CELL:
            return ""
        if _measure_longest_word(self.text) > MAX_UNBROKEN_WORD:
            return "break long"
        return "wrap long" if len(self.text) >= MIN_LONG_CELL else "wrap"


def format_table(
    frame: pd.DataFrame, shaded: Collection[object], has_user_headings: bool
) -> Iterator[list[tuple[Cell, ...]]]:
    """Yield parts of `frame` as rows of cells. Each starts with the headings and the index."""
    is_shaded = frame.columns.isin(list(shaded))
    maximum = np.nanmax(frame.loc[:, is_shaded].to_numpy(float, na_value=0), initial=1)
    index = [Cell(", ".join(str(name or "").replace("_", " ") for name in frame.index.names))]
    is_nested = frame.index.nlevels > 1
    index += [Cell(", ".join(map(str, key)) if is_nested else str(key)) for key in frame.index]
    part, width = [index], _measure_column(index)
    for (name, values), has_shade in zip(frame.items(), is_shaded, strict=True):
        is_p_value = not has_user_headings and str(name).endswith(("p_value", "fdr"))
        column = [Cell(str(name) if has_user_headings else _format_heading(str(name)))]
        for value in values.tolist():
            shade = value / maximum if has_shade and pd.notna(value) else 0
            column.append(Cell(format_p_value(value) if is_p_value else format_cell(value), shade))
        if len(part) > 1 and width + _measure_column(column) > PAGE_WIDTH:
            yield list(zip(*part, strict=True))
            part, width = [index], _measure_column(index)
        part.append(column)
        width += _measure_column(column)
    yield list(zip(*part, strict=True))


def _format_heading(name: str) -> str:
    words = name.replace("p_value", "p\N{NON-BREAKING HYPHEN}value").replace("_", " ")
    return _HEADINGS.get(name, words)


def _measure_longest_word(text: str) -> int:
    return max(map(len, text.split(" ")))


def _measure_column(column: list[Cell]) -> int:
    lengths = [len(cell.text) for cell in column[1:]]
    widths = [length for length in lengths if length <= MAX_SHORT_CELL]
    widths += [MIN_LONG_CELL for length in lengths if length >= MIN_LONG_CELL]
    widths += [min(_measure_longest_word(cell.text), MAX_UNBROKEN_WORD) for cell in column]
    return max(widths) + CELL_PADDING


def format_p_value(value: object) -> str:
    if not isinstance(value, float) or np.isnan(value):
        return format_cell(value)
    return "≤\N{NO-BREAK SPACE}0.0001" if value <= 1e-4 else f"{value:.2g}"


def format_cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if pd.isna(value) is True:
        return "\N{EN DASH}"
    if isinstance(value, Real):
        return "∞" if value == np.inf else f"{value:z,.2f}"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
