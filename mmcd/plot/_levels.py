"""Figures for choosing a number of communities."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mmcd.plot._samples import Source, get_result
from mmcd.plot._theme import GREY, MARKERS, community_colours, ensure_axes, themed

MIN_EDGE_SHARE = 0.1  # of the finer community
_SCORES = "Stability", "Assortativity", "Silhouette", "PAC", "Score"


@themed
def clustering_tree(result: Source, *, ax: Axes | None = None) -> Figure:
    """Draw how the communities divide from one level to the next.

    A circle's area is its number of samples, and its colour the chosen community that most of them
    are in. Crossing lines mark unstable divisions.

    References
    ----------
    Zappia and Oshlack (2018), GigaScience 7:giy083.
    """
    result = get_result(result)
    chosen = result.labels.nunique()
    levels = result.levels.loc[:, result.levels.columns <= max(15, 2 * chosen)]
    figure, ax = ensure_axes(ax, (5.6, 0.6 + 0.4 * levels.shape[1]))
    positions = _compute_positions(levels)
    segments, widths = [], list[float]()
    for depth, (coarse, fine) in enumerate(pairwise(levels)):
        shares = _count_pairs(levels[coarse], levels[fine])
        shares /= shares.sum(axis=0)
        for parent, child in np.argwhere(shares >= MIN_EDGE_SHARE):
            segments.append(
                [(positions[coarse][parent], depth), (positions[fine][child], depth + 1)]
            )
            widths.append(2.2 * shares[parent, child])
    ax.add_collection(LineCollection(segments, linewidths=widths, colors=GREY, zorder=1))
    colours = np.array([*community_colours(result.labels).values()])
    for depth, (level, labels) in enumerate(levels.items()):
        counts = _count_pairs(labels, result.labels)
        areas = 8 + 900 * counts.sum(axis=1) / len(labels)
        ax.scatter(positions[level], [depth] * len(areas), areas, colours[counts.argmax(axis=1)])
        if level == chosen:
            ax.axhspan(depth - 0.5, depth + 0.5, color=GREY, alpha=0.15, linewidth=0, zorder=0)
    names = [f"{level} (chosen)" if level == chosen else str(level) for level in levels]
    ax.set_yticks(range(len(names)), names)
    ax.set(xticks=[], xlim=(0, 1), ylim=(len(names) - 0.4, -0.6), ylabel="Communities")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.grid(False)
    return figure


def _count_pairs(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Return the contingency table of two labellings, with the labels sorted."""
    rows, columns = (pd.factorize(labels, sort=True)[0] for labels in (first, second))
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    return counts


def _compute_positions(levels: pd.DataFrame) -> dict[int, np.ndarray]:
    """Return each level's x coordinates, ordered by the mean coordinate of the parent nodes."""
    parent_positions, positions = np.zeros(len(levels)), {}
    for level, labels in levels.items():
        codes = pd.factorize(labels, sort=True)[0]
        sizes = np.bincount(codes)
        order = np.argsort(np.bincount(codes, parent_positions) / sizes, kind="stable")
        widths = sizes[order] + sizes.mean()
        positions[level] = ((widths.cumsum() - widths / 2) / widths.sum())[np.argsort(order)]
        parent_positions = positions[level][codes]
    return positions


@themed
def level_stability(result: Source, *, ax: Axes | None = None) -> Figure:
    """Draw the scores of `Result.candidates` against the number of communities."""
    candidates = get_result(result).candidates()
    figure, ax = ensure_axes(ax, (5.6, 4.2))
    indices = np.arange(len(candidates))
    for label, marker in zip(_SCORES, MARKERS, strict=False):
        if (scores := candidates[label.lower()]).notna().any():
            ax.plot(indices, scores, marker=marker, markersize=5, label=label)
    for index in indices[candidates["chosen"]]:
        ax.axvspan(index - 0.35, index + 0.35, color=GREY, alpha=0.15, lw=0, label="Chosen")
    ax.set_xticks(indices, candidates["communities"])
    ax.set(xlabel="Communities", ylim=(min(0, ax.get_ylim()[0]), 1.04))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure
