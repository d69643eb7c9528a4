"""Samples side by side, sorted by community: the multi-omics heatmap and the oncoprint."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure

from mmcd._core.errors import InputError
from mmcd.plot._samples import draw_community_bar, format_sample_count, sort_by_community
from mmcd.plot._theme import INK, MAX_NAME_LENGTH, ThemedFigure, plain, themed
from mmcd.types import Modalities, compute_hash_order
from mmcd.types.covariates import is_measurement, to_categories, to_numbers
from mmcd.types.table import to_dense

MAX_ANNOTATIONS, MAX_SAMPLES = 8, 1000
MISSING, WILD_TYPE, OTHER = "#b8b8b8", "#f0f0f0", "#444444"
ROW_HEIGHT, WIDTH, FONT_SIZE = 0.14, 5.5, 8  # in inches, inches and points
# Paul Tol's light colours, so that no category looks like a community.
CATEGORY_COLOURS = "#77AADD #EE8866 #EEDD88 #FFAABB #99DDFF #44BB99 #BBCC33 #663333"

type LegendEntries = list[tuple[str, Any]]  # a name and its colour, which is None for a heading


class Panel(NamedTuple):
    """Named rows of colours under a title, with the community that each row marks, if any."""

    title: str
    row_names: list[str]
    colours: np.ndarray
    communities: Sequence[Hashable] = ()


@themed
def heatmap(
    tables: Mapping[str, pd.DataFrame], labels: pd.Series, annotations: pd.DataFrame | None = None
) -> Figure:
    """Draw each table's features, coloured by z-score, with the samples sorted by community.

    Parameters
    ----------
    tables
        By title, tables with samples in rows. Those of `Study.marker_values()` also record which
        community each feature marks, and the figure names it.
    annotations
        A table by sample id. Its first eight columns are drawn above the features.
    """
    if not tables:
        raise InputError("tables is empty: markers need features and two communities.")
    shown = labels[np.any([labels.index.isin(table.index) for table in tables.values()], axis=0)]
    shown = shown.iloc[sort_by_community(shown)]
    colour_map = mpl.colormaps["RdBu_r"].with_extremes(bad=MISSING)
    steps = [(str(z_score), colour_map(z_score / 5 + 0.5)) for z_score in (2, 1, 0, -1, -2)]
    panels, legend = [], [("z-score", None), *steps, ("no value", MISSING)]
    annotations = pd.DataFrame(annotations).reindex(shown.index)
    varying = annotations.loc[:, annotations.nunique() > 1]
    for name, column in varying.iloc[:, :MAX_ANNOTATIONS].items():
        colours, entries = _colour_annotation(column)
        panels.append(Panel("", [str(name)], colours[None]))
        legend += [(str(name), None), *entries]
    for title, table in tables.items():
        z_scores = ((table - table.mean()) / table.std()).reindex(shown.index).to_numpy(float)
        colours = colour_map(z_scores.T / 5 + 0.5)
        panels.append(Panel(title, list(table), colours, table.attrs.get("communities", ())))
    return _draw_panels(panels, legend, shown, len(labels))


@themed
def oncoprint(data: Modalities, labels: pd.Series, most: int = 20) -> Figure:
    """Draw the `most` frequent features of each binary modality, sorted by community."""
    names = [name for name, modality in data.items() if modality.kind == "binary"]
    if not names:
        raise InputError("data has no binary modality, which an oncoprint needs.")
    ids = labels.index[data.present[names].any(axis=1)[labels.index]]
    ids, tables = ids[compute_hash_order(ids)[:MAX_SAMPLES]], {}
    for name in names:
        modality, values = data[name], data[name].values
        observed_counts = len(modality.ids) - (values != values).sum(axis=0)
        frequencies = (values == 1).sum(axis=0) / np.maximum(observed_counts, 1)
        columns = np.argsort(-frequencies, kind="stable")[:most]
        headings = [f"{modality.features[index]} ({frequencies[index]:.0%})" for index in columns]
        table = pd.DataFrame(to_dense(values[:, columns]), modality.ids, headings, dtype=float)
        tables[name] = table.reindex(ids).fillna(-1).astype(int)
    sort_keys = -np.hstack(list(tables.values())).T[::-1]
    order = np.lexsort((*sort_keys, pd.factorize(labels[ids], sort=True)[0]))
    colours = to_rgba_array([WILD_TYPE, INK, MISSING])
    panels = [
        Panel(name, list(table), colours[table.to_numpy()[order].T])
        for name, table in tables.items()
    ]
    legend = [("value", None), ("1 (mutated)", INK), ("0", WILD_TYPE), ("no value", MISSING)]
    return _draw_panels(panels, legend, labels[ids[order]], len(labels))


def _colour_annotation(values: pd.Series) -> tuple[np.ndarray, LegendEntries]:
    """Return a colour for each sample, and the legend of those colours."""
    if is_measurement(values):
        numbers, colour_map = to_numbers(values), mpl.colormaps["YlGn"].with_extremes(bad=MISSING)
        style = ".4g" if values.dtype.kind in "iuf" else ""
        ends = (values.min(), colour_map(0.0)), (values.max(), colour_map(1.0))
        colours = colour_map((numbers - numbers.min()) / (numbers.max() - numbers.min()))
        return colours, [(format(value, style), colour) for value, colour in ends]
    categories, palette = to_categories(values), CATEGORY_COLOURS.split()
    frequent = sorted(categories.value_counts().index[: len(palette)])
    legend = dict(zip(frequent, palette, strict=False))
    names = [MISSING if pd.isna(name) else legend.get(name, OTHER) for name in categories]
    other = [("any other", OTHER)] if OTHER in names else []
    return np.array([to_rgb(name) for name in names]), [*legend.items(), *other]


def _draw_panels(
    panels: list[Panel], legend: LegendEntries, labels: pd.Series, total_count: int
) -> Figure:
    """Rows have a fixed height, so the figure is laid out in inches, and sized to its text."""
    column_count = len(labels)
    has_communities = any(panel.communities for panel in panels)
    left = 0.2 + _estimate_width([name for panel in panels for name in panel.row_names])
    legend_left = 1.25 if has_communities else 0.2
    width = left + WIDTH + legend_left + 0.2 + _estimate_width([name for name, _ in legend])
    gaps = [1.6 if panel.title else 0.25 for panel in panels]
    content_rows = sum(gaps) + sum(len(panel.row_names) for panel in panels)
    row_count = max(content_rows + 2, len(legend))
    figure = ThemedFigure(figsize=(width, ROW_HEIGHT * (row_count + 3)))
    ax = figure.add_axes((left / width, 0, WIDTH / width, 1))
    inch = column_count / WIDTH
    borders = labels.value_counts().sort_index().cumsum().to_numpy()[:-1]
    top = 0.0
    for panel, gap in zip(panels, gaps, strict=True):
        top += gap
        bottom = top + len(panel.row_names)
        _write(ax, 0, top - 0.6, panel.title, weight="bold")
        extent = 0, column_count, bottom, top
        ax.imshow(panel.colours, extent=extent, aspect="auto", interpolation="none")
        ax.vlines(borders, top, bottom, color="white", lw=1.5)
        for row, name in enumerate(panel.row_names):
            _write(ax, -0.05 * inch, top + row + 0.5, name, ha="right")
        for community, rows in groupby(panel.communities):
            length = len(list(rows))
            x = column_count + 0.05 * inch
            ax.vlines(x, top + 0.2, top + length - 0.2, color=INK, lw=1, clip_on=False)
            _write(ax, x + 0.05 * inch, top + length / 2, f"community {community}")
            top += length
        top = bottom
    _write(
        ax, column_count / 2, top + 1, format_sample_count(column_count, total_count), ha="center"
    )
    _draw_legend(ax, legend, column_count + legend_left * inch, 0.1 * inch)
    draw_community_bar(ax, labels, -1, 1)
    _write(ax, -0.05 * inch, -0.5, "Community", ha="right")
    ax.set_ylim(row_count + 0.5, -2.5)
    ax.set_axis_off()
    return figure


def _draw_legend(ax: Axes, legend: LegendEntries, x: float, indent: float) -> None:
    """Draw the entries as plain text, which is much quicker than matplotlib's legend layout."""
    colours = [colour or "none" for _, colour in legend]
    ax.scatter([x] * len(legend), range(len(legend)), 45, colours, marker="s", lw=0, clip_on=False)
    for row, (name, colour) in enumerate(legend):
        weight = "normal" if colour else "bold"
        _write(ax, x + indent if colour else x - indent / 2, row, name, weight=weight)


def _write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    ax.text(x, y, plain(text, MAX_NAME_LENGTH), size=FONT_SIZE, va="center", **style)


def _estimate_width(texts: list[str]) -> float:
    """Return the width of the longest text, in inches, with a margin for bold type."""
    return 0.68 * max(len(plain(text, MAX_NAME_LENGTH)) for text in texts) * FONT_SIZE / 72
