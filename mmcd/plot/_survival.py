"""Kaplan-Meier curves, and the forest plot of hazard ratios."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from mmcd.plot._theme import (
    GREY,
    MAX_NAME_LENGTH,
    community_colours,
    ensure_axes,
    get_line_style,
    get_palette_indices,
    plain,
    themed,
)
from mmcd.survival import Survival

MAX_CENSOR_MARKS, MAX_INTERVAL_CURVES = 200, 3
ROW_HEIGHT = 13  # of the table of numbers at risk, in points


@themed
def survival(survival: Survival, ax: Axes | None = None) -> Figure:
    """Draw every community's Kaplan-Meier curve, over its numbers at risk.

    A vertical mark is a censored sample. Up to three curves have their 95% intervals.
    """
    sizes = survival.table["samples"]
    figure, ax = ensure_axes(ax, (6.2, 3.9 + len(sizes) * ROW_HEIGHT / 72))
    colours, indices = community_colours(sizes.index), get_palette_indices(sizes.index)
    for community, curve in survival.curves.groupby("community"):
        colour, dashes = colours[community], get_line_style(indices[community])
        label = f" {plain(community, MAX_NAME_LENGTH)} (n = {sizes[community]:,})"
        ax.step(curve.time, curve.survival, where="post", c=colour, dashes=dashes, label=label)
        if len(censored := curve[curve.censored > 0]) <= MAX_CENSOR_MARKS:
            ax.plot(censored.time, censored.survival, "|", color=colour, ms=6)
        if len(sizes) <= MAX_INTERVAL_CURVES:
            interval = curve.time, curve.lower, curve.upper
            ax.fill_between(*interval, step="post", color=colour, alpha=0.12, lw=0)
    end, times = compute_time_axis(survival)
    ax.set(xlim=(0, end), xticks=times, ylim=(0, 1.03), ylabel="Share without the event")
    ax.set_xlabel(format_time_label(survival))
    columns = -(-len(sizes) // 16)
    ax.legend(title="Community", loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns)
    figure.set_figwidth(figure.get_figwidth() + 1.4 * (columns - 1))
    tests = {"Log-rank": survival.p_value, "by permutation,": survival.permutation_p_value}
    results = [
        f"{name} p ≤ 0.0001" if p_value <= 1e-4 else f"{name} p = {p_value:.2g}"
        for name, p_value in tests.items()
        if not np.isnan(p_value)
    ]
    ax.set_title("; ".join(results), fontsize=10)
    _draw_numbers_at_risk(ax, survival.at_risk(times))
    return figure


def format_time_label(survival: Survival) -> str:
    return f"Time ({survival.time_unit})" if survival.time_unit else "Time"


def compute_time_axis(survival: Survival) -> tuple[float, np.ndarray]:
    """Return the end of the time axis, and its ticks."""
    end = 1.02 * survival.curves["time"].max() or 1
    ticks = np.asarray(MaxNLocator(6).tick_values(0, end))
    return end, ticks[(ticks >= 0) & (ticks <= end)]


def _draw_numbers_at_risk(ax: Axes, at_risk: pd.DataFrame) -> None:
    def draw_text(text: str, time: float, row: int, shift: int = 0, **style: Any) -> None:
        y = -44 - ROW_HEIGHT * row
        transform = offset_copy(ax.get_xaxis_transform(), ax.figure.figure, shift, y, "points")
        ax.text(time, 0, text, transform=transform, size=9, **style)

    draw_text("At risk", 0, 0, -16, ha="right")
    for row, (community, colour) in enumerate(community_colours(at_risk.index).items(), 1):
        draw_text(plain(community, MAX_NAME_LENGTH), 0, row, -28, ha="right")
        draw_text("■", 0, row, -16, ha="right", color=colour, in_layout=False)
        for time, count in at_risk.loc[community].items():
            draw_text(f"{count:,}", time, row, ha="center", in_layout=False)


@themed
def forest(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw `Study.hazard_ratios`, or `mmcd.survival.hazard_ratios`, with their 95% intervals."""
    rows = table.reset_index().sort_values("community", kind="stable", ignore_index=True)
    rows["adjusted"] = rows.get("model") == "adjusted"
    figure, ax = ensure_axes(ax, (6.6, 1.0 + 0.26 * len(rows)))
    colours = rows.community.map(community_colours(rows.community))
    ax.axvline(1, color=GREY, lw=0.8, ls="--")
    ax.hlines(rows.index, rows.lower, rows.upper, colours)
    fills = colours.mask(rows.adjusted, "white")
    ax.scatter(rows.hazard_ratio, rows.index, 36, fills, marker="s", edgecolors=colours, zorder=3)
    style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center", "size": 9}
    for index, row in enumerate(rows.itertuples()):
        name = f"Community {plain(row.community, MAX_NAME_LENGTH)}" + ", adjusted" * row.adjusted
        estimate = f"{row.hazard_ratio:.2f} ({row.lower:.2f} to {row.upper:.2f})"
        if np.isnan(row.lower):
            estimate = "reference" if row.community == row.reference else "not estimable"
        ax.text(-0.02, index, name, ha="right", **style)
        ax.text(1.03, index, estimate, **style)
    low, high = np.fmin(rows.lower.min(), 0.6) / 1.3, np.fmax(rows.upper.max(), 1.7) * 1.3
    ax.set(xscale="log", xlim=(low, high), ylim=(len(rows) - 0.4, -0.6), yticks=[])
    ax.set_xlabel("Hazard ratio, with its 95% interval")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.spines.left.set_visible(False)
    return figure
