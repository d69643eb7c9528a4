"""The theme of every figure, and the colour of each community."""

import io
from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from itertools import count
from typing import Any

import matplotlib as mpl
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK, GREY, LIGHT_GREY = "#222222", "#8a8a8a", "#dddddd"

# Okabe and Ito's colours, then Paul Tol's: both sets were made for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#DDCC77", "#882255", "#444444", "#999933", "#AA4499"),
)
MARKERS = "os^DvP"
MAX_NAME_LENGTH, CHARACTER_WIDTH = 200, 0.085  # in characters and in inches

# A figure brings its own white background, so that it reads the same on a light or a dark page.
THEME: dict[Any, Any] = {
    "figure.facecolor": "white",
    "figure.dpi": 100,
    "savefig.facecolor": "white",
    "font.size": 10,
    "text.color": INK,
    "axes.facecolor": "white",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": LIGHT_GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "image.cmap": "Blues",
}


def matched(labels: pd.Series, reference: pd.Series) -> pd.Series:
    """Renumber communities so that each takes the colour of its counterpart in `reference`.

    Examples
    --------
    >>> matched(pd.Series([0, 0, 0, 1, 1, 2]), pd.Series([1, 1, 1, 0, 0, 0])).tolist()
    [1, 1, 1, 0, 0, 2]
    """
    indices = get_palette_indices(reference)
    overlap = pd.crosstab(labels, reference.map(indices))
    rows, columns = scipy.optimize.linear_sum_assignment(overlap, maximize=True)
    numbers = dict(zip(overlap.index[rows], overlap.columns[columns], strict=True))
    unused = count(max(indices.values()) + 1)
    numbers |= {name: next(unused) for name in sorted(labels.unique()) if name not in numbers}
    return labels.map(numbers)


def get_palette_indices(labels: Iterable[Hashable]) -> dict[Hashable, int]:
    """Return each community's index in the palette. An integer label is its own index."""
    names = pd.Categorical(list(dict.fromkeys(labels))).categories
    is_integer = names.dtype.kind in "iu" and (names >= 0).all()
    return {name: int(name) if is_integer else index for index, name in enumerate(names)}


def community_colours(labels: Iterable[Hashable]) -> dict[Hashable, str]:
    """Return a colour for each community, in sorted order. After twelve they repeat."""
    indices = get_palette_indices(labels)
    return {name: PALETTE[index % len(PALETTE)] for name, index in indices.items()}


def get_line_style(palette_index: int) -> tuple[int, ...]:
    """Return the dash pattern of a community's curve, which changes every six colours."""
    return [(), (4, 2), (1, 1), (5, 1, 1, 1), (8, 3)][palette_index // 6 % 5]


def plain(text: object, limit: int = 32) -> str:
    """Return `text` on one line of at most `limit` characters, with mathtext escaped."""
    line = " ".join(str(text).split())
    return (line if len(line) <= limit else line[: limit - 1] + "…").replace("$", r"\$")


def use_theme() -> None:
    """Make the theme matplotlib's default in this session, as a notebook that uses seaborn does."""
    mpl.rcParams.update(THEME)


def bands(axes: Iterable[Axes]) -> None:
    """Shade every other category of the y axis, so that its points read as one group."""
    for ax in axes:
        limits = ax.get_ylim()
        for band in ax.get_yticks()[::2]:
            ax.axhspan(band - 0.5, band + 0.5, color="#f3f3f3", lw=0, zorder=0)
        ax.set_ylim(limits)
        ax.grid(axis="x")


def themed[**Options, Out](draw: Callable[Options, Out]) -> Callable[Options, Out]:
    """Decorate a drawing function to run in the theme, and restore the rcParams afterwards."""

    @wraps(draw)
    def wrapper(*arguments: Options.args, **options: Options.kwargs) -> Out:
        with mpl.rc_context(THEME):
            return draw(*arguments, **options)

    return wrapper


class ThemedFigure(Figure):
    """A figure that pyplot does not track, so that a notebook shows it once and then frees it."""

    @themed
    def savefig(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return to_png(self), {"width": round(100 * self.get_figwidth())}


def to_png(figure: Figure, dpi: float = 150, **options: Any) -> bytes:
    """Return the figure as a PNG file's bytes. `options` go to `savefig`."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi, **options)
    return image.getvalue()


@themed
def subplots(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 4.0), **options: Any
) -> tuple[Figure, Any]:
    """As pyplot's `subplots`, in the theme. `size` is the whole figure's, in inches."""
    figure = ThemedFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def ensure_axes(ax: Axes | None, size: tuple[float, float]) -> tuple[Figure, Axes]:
    """Return `ax` with its figure, or new axes of `size` if it is None."""
    return subplots(size=size) if ax is None else (ax.figure.figure, ax)  # type: ignore[return-value]
