"""Notebook output: computed prose, and figures and tables with captions."""

from __future__ import annotations

from html import escape
from inspect import cleandoc
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmcd.experiments import Estimate
from mmcd.plot import to_png
from mmcd.widgets._names import readable

if TYPE_CHECKING:
    from seaborn.axisgrid import Grid


def say(text: str) -> None:
    """Show Markdown, so that a sentence's numbers can come from an f-string."""
    from IPython.display import Markdown, display

    display(Markdown(cleandoc(text)))


def show(
    subject: pd.DataFrame | pd.Series | Figure | Axes | Grid, caption: str, *sources: pd.DataFrame
) -> None:
    """Show a table, a figure or a seaborn plot, with a caption.

    Parameters
    ----------
    subject
        A table's index is shown if it is named.
    sources
        Experiment tables, whose runs are described at the end of `caption`.
    """
    from IPython.display import HTML, Image, display
    from matplotlib import pyplot

    run_captions = dict.fromkeys(rows.attrs["caption"] for rows in sources)
    caption = " ".join([*caption.split(), *run_captions])
    if isinstance(subject, pd.DataFrame | pd.Series):
        display(HTML(_format_table(pd.DataFrame(subject))))
    else:
        figure = subject.figure.figure
        image = to_png(figure, dpi=150, bbox_inches="tight")
        pyplot.close(figure)  # or the notebook would show it again
        pixel_width = int.from_bytes(image[16:20])  # the width, in a PNG's header
        display(Image(image, width=pixel_width * 2 // 3), metadata={"alt": caption})
    display(HTML(format_caption(caption)))


def format_caption(caption: str) -> str:
    """Return `caption` as HTML, with its first sentence in bold."""
    first_sentence, separator, rest = escape(caption).partition(". ")
    return f'<p class="mmcd-caption"><b>{first_sentence}{separator}</b>{rest}</p>'


def _format_cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        decimals = 3 - sum(abs(value) >= size for size in (2, 10, 100))
        return "" if np.isnan(value) else f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")
    if isinstance(value, Estimate):
        return format(value)
    return readable(value)


def _format_table(table: pd.DataFrame) -> str:
    if table.empty:
        return "<p><i>The results hold no row for this table.</i></p>"
    text = table.astype(object).map(_format_cell).rename(index=readable, columns=readable)
    if text.columns.nlevels > 1:
        text.columns = text.columns.map(lambda names: ", ".join(filter(None, names)))
    if any(table.index.names):  # one column names the row, since the book pins the first column
        row_names = [", ".join(names) for names in text.index.to_frame().to_numpy()]
        heading = ", ".join(map(str, filter(None, table.index.names)))
        text.insert(0, heading, row_names, allow_duplicates=True)
    text.columns = [name[:1].upper() + name[1:] for name in text.columns.astype(str)]
    return f'<div class="mmcd-table">{text.to_html(index=False, border=0)}</div>'
