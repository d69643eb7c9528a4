"""Figures of an assessment: principal components, modalities, stability and markers."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmcd._core.errors import InputError
from mmcd.evidence import STABLE
from mmcd.plot._samples import Source, align_labels, draw_community_bar, draw_points, get_result
from mmcd.plot._theme import (
    CHARACTER_WIDTH,
    GREY,
    INK,
    MAX_NAME_LENGTH,
    PALETTE,
    community_colours,
    ensure_axes,
    plain,
    subplots,
    themed,
)
from mmcd.types import Modalities, compute_hash_order

MAX_COLUMNS, MAX_POINTS, MAX_BARS, MAX_PANELS = 600, 2000, 30, 12


@themed
def scatter(axes: pd.DataFrame, labels: pd.Series, ax: Axes | None = None) -> Figure:
    """Draw the samples on the first two principal components in `axes`, coloured by `labels`."""
    figure, ax = ensure_axes(ax, (5.6, 4.2))
    shown = axes.iloc[compute_hash_order(axes.index)[:MAX_POINTS], :2]
    coordinates = np.pad(shown.to_numpy(), [(0, 0), (0, 2 - shown.shape[1])])
    draw_points(ax, coordinates, align_labels(labels, shown.index))
    ax.set(xlabel="Principal component 1", ylabel="Principal component 2")
    return figure


@themed
def overlap(data: Modalities, labels: pd.Series | None = None, ax: Axes | None = None) -> Figure:
    """Draw which samples have which modality, sorted by community."""
    present, sample_count = data.present.to_numpy(), len(data.ids)
    counts = zip(data, present.sum(axis=0), strict=True)
    names = [f"{plain(name, MAX_NAME_LENGTH)} ({count:,})" for name, count in counts]
    size = 4.4 + CHARACTER_WIDTH * max(map(len, names)), 0.8 + 0.28 * len(data)
    figure, ax = ensure_axes(ax, size)
    aligned = align_labels(labels, data.ids)
    order = np.lexsort((*~present.T[::-1], pd.Categorical(aligned).codes))
    # Each pixel is a mean, so that a rare absence in a large cohort fades and does not vanish.
    bins = np.array_split(order, min(sample_count, MAX_COLUMNS))
    shares = np.transpose([present[indices].mean(axis=0) for indices in bins])
    extent = (0, sample_count, len(data) - 0.5, -0.5)
    ax.imshow(shares, "Greys", vmin=0, vmax=1.6, aspect="auto", extent=extent, interpolation="none")
    ax.hlines(np.arange(len(data) + 1) - 0.5, 0, sample_count, color="white", lw=2)
    draw_community_bar(ax, aligned, -1, 0.45)
    ax.set_yticks(range(len(data)), names)
    ax.set_ylim(len(data) - 0.5, -1.1)
    ax.set_xlabel(f"{sample_count:,} samples; grey is measured, white is absent", fontsize=9)
    ax.tick_params(length=0)
    return figure


@themed
def stability(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the stability of the 30 largest communities in `Assessment.stability`."""
    table = table.nlargest(MAX_BARS, "samples").sort_index()
    figure, ax = ensure_axes(ax, (4.6, 1.1 + 0.24 * max(len(table), 5)))
    names = [f"{plain(name)} (n = {size:,})" for name, size in table.samples.items()]
    texts = ["not measured" if pd.isna(value) else f"{value:.2f}" for value in table.stability]
    colours = list(community_colours(table.index).values())
    _draw_bars(ax, table.stability.fillna(0), names, texts, colours)
    ax.axvline(STABLE, color=INK, lw=1, ls="--")
    ax.set(xlim=(0, 1.15), xticks=[0, 0.5, STABLE, 1], ylabel="Community")
    ax.set_xlabel("Jaccard stability; stable from the dashed line")
    return figure


@themed
def modality_weights(result: Source, *, ax: Axes | None = None) -> Figure:
    """Draw each modality's weight in the result."""
    weights = get_result(result).weights
    figure, ax = ensure_axes(ax, (5.2, 0.5 + 0.3 * len(weights)))
    texts = [f"{weight:.1%}" for weight in weights]
    _draw_bars(ax, weights, [plain(name) for name in weights.index], texts, [PALETTE[0]])
    ax.set(xlabel="Weight", xlim=(0, 1.2 * weights.max()), xticks=[])
    return figure


def _draw_bars(
    ax: Axes, values: pd.Series, names: list[str], texts: list[str], colours: list[str]
) -> None:
    bars = ax.barh(range(len(values)), values, 0.7, color=colours)
    ax.bar_label(bars, texts, padding=3, fontsize=9, bbox={"fc": "white", "ec": "none", "pad": 1})
    ax.set_yticks(range(len(values)), names)
    ax.set_ylim(len(values) - 0.4, -0.6)


@themed
def confidence(values: pd.Series, ax: Axes | None = None) -> Figure:
    """Draw a histogram of `Assessment.confidence`."""
    figure, ax = ensure_axes(ax, (4.2, 2.3))
    ax.hist(values.dropna(), bins=10, range=(0, 1), color=PALETTE[0], ec="white")
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Item consensus", ylabel="Samples")
    ax.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    return figure


@themed
def markers(table: pd.DataFrame, most: int = 8) -> Figure:
    """Draw the `most` strongest features of the first twelve communities in `Assessment.markers`.

    A bar to the right is higher in the community than in the other samples.
    """
    if table.empty:
        raise InputError("table is empty: markers need features and two communities.")
    top = table.sort_values("effect", key=abs, ascending=False, kind="stable")
    top = top.groupby("community").head(most)
    top["name"] = [plain(f"{r.feature} ({r.modality})", MAX_NAME_LENGTH) for r in top.itertuples()]
    panels = list(top.groupby("community"))[:MAX_PANELS]
    column_count, row_count = min(len(panels), 2), -(-len(panels) // 2)
    width = 2.8 + CHARACTER_WIDTH * top["name"].str.len().max()
    size = width * column_count, (0.95 + 0.2 * most) * row_count
    figure, axes = subplots(row_count, column_count, size=size, squeeze=False)
    colours = community_colours(table.community)
    for ax, (community, rows) in zip(axes.flat, panels, strict=False):
        ax.barh(range(len(rows)), rows.effect, 0.7, color=colours[community])
        ax.set_yticks(range(len(rows)), rows["name"], fontsize=9)
        ax.axvline(0, color=GREY, lw=0.8)
        limit = 1.05 * rows.effect.abs().max()
        ax.set(title=f"Community {plain(community)}", xlim=(-limit, limit), ylim=(most - 0.5, -0.5))
        ax.set_xlabel("← lower     effect size     higher →", fontsize=9)
        ax.tick_params(axis="y", length=0)
        ax.spines.left.set_visible(False)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    return figure
