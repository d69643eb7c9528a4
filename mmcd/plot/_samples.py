"""What the figures of samples share: their input, their order, and the community key."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mmcd._core.errors import InputError
from mmcd.pipeline import Result
from mmcd.plot._theme import MARKERS, PALETTE, community_colours, get_palette_indices, plain
from mmcd.types import compute_hash_rank

type Labels = pd.Series | np.ndarray | Sequence[Hashable]
type Source = Result | HasResult

MAX_LEGEND_ENTRIES, MIN_NAMED_SHARE = 16, 0.03


class HasResult(Protocol):
    """An Assessment or a Study."""

    @property
    def result(self) -> Result: ...


def get_result(source: Source) -> Result:
    """Return `source`, or its result if it is an Assessment."""
    if not isinstance(result := getattr(source, "result", source), Result):
        raise InputError(f"Expected a Result or an Assessment; got a {type(source).__name__}.")
    return result


def align_labels(labels: Labels | None, ids: pd.Index) -> pd.Series:
    """Return `labels` in the order of `ids`: a Series by id, and any other sequence by position."""
    if isinstance(labels, pd.Series):
        return labels.reindex(ids)
    if labels is not None and len(labels) != len(ids):
        raise InputError(f"labels has {len(labels):,} values for {len(ids):,} samples.")
    return pd.Series(labels, index=ids)


def sort_by_community(labels: pd.Series) -> np.ndarray:
    """Return the indices that sort `labels`, with missing values first, whatever the row order."""
    return np.lexsort((compute_hash_rank(labels.index), pd.Categorical(labels).codes))


def draw_points(ax: Axes, coordinates: np.ndarray, labels: pd.Series) -> None:
    """Draw a point for each sample, with its community's colour and marker."""
    size = np.clip(9000 / len(labels), 9, 60)
    style = {"s": size, "lw": 0.3, "ec": "white", "zorder": 2}
    colours, handles = community_colours(labels), []
    if labels.hasnans:
        colour = "#cccccc" if colours else PALETTE[0]
        ax.scatter(*coordinates[labels.isna()].T, color=colour, **style)
    for name, index in get_palette_indices(labels).items():
        # The offset keeps colour and marker distinct as a pair after the palette repeats.
        marker = MARKERS[(index + index // len(PALETTE)) % len(MARKERS)]
        members = coordinates[labels.isin([name])]
        handles.append(ax.scatter(*members.T, color=colours[name], marker=marker, **style))
    ax.set(xticks=[], yticks=[])
    if 0 < len(handles) <= MAX_LEGEND_ENTRIES:
        ax.legend(
            handles,
            [" " + plain(name, 18) for name in colours],  # a leading underscore hides an entry
            title=plain(labels.name, 18) if labels.name else None,
            title_fontsize=9,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            markerscale=(50 / size) ** 0.5,
            handletextpad=0,
            borderaxespad=0,
        )


def draw_community_bar(ax: Axes, labels: pd.Series, top: float, height: float) -> None:
    """Draw a named bar over each community's columns, for samples sorted by community."""
    colours = community_colours(labels)
    sizes = labels.value_counts()[list(colours)]
    starts = labels.isna().sum() + sizes.cumsum() - sizes
    ax.broken_barh(list(zip(starts, sizes, strict=True)), (top, height), fc=[*colours.values()])
    for name, centre in (starts + sizes / 2)[sizes > MIN_NAMED_SHARE * len(labels)].items():
        ax.text(centre, top, plain(name, 14), size=9, ha="center", va="bottom")
    ax.set(xlim=(0, len(labels)), xticks=[])
    ax.spines[:].set_visible(False)


def format_sample_count(shown_count: int, total_count: int) -> str:
    """Return "90 samples", or "600 of 2,000 samples"."""
    prefix = "" if shown_count == total_count else f"{shown_count:,} of "
    return f"{prefix}{total_count:,} samples"
