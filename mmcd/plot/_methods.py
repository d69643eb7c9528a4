"""One name, colour and marker for each method, and the seaborn keywords that apply them."""

import zlib
from collections.abc import Iterable
from typing import Any, Literal

import pandas as pd

from mmcd._core.errors import check_choice
from mmcd.plot._theme import GREY, INK

_STYLES = {
    "snf": ("SNF", "#0072B2", "o"),
    "nemo": ("NEMO", "#009E73", "s"),
    "mean": ("Mean", "#E69F00", "^"),
    "concatenate": ("Concatenate", "#CC79A7", "v"),
    "extreme_mean": ("Extreme mean", "#56B4E9", "P"),
    "consensus": ("Consensus", "#D55E00", "D"),
    "multiplex": ("Multiplex Leiden", "#332288", "X"),
    "snf_largest": ("SNF largest", "#332288", "<"),
    "snf_skip": ("SNF skip", "#0072B2", "o"),
    "snf_borrow": ("SNF borrow", "#AA4499", ">"),
    "mean_largest": ("Mean largest", "#8C510A", "p"),
    "single": ("One modality", GREY, "h"),
    "pca": ("PCA", "#332288", "<"),
    "nmf": ("NMF", "#999933", ">"),
    "cca": ("CCA", "#44AA99", "p"),
    "snfpy": ("snfpy", INK, "X"),
    "muon_wnn": ("muon WNN", GREY, "h"),
    "mofa": ("MOFA+", "#999933", "p"),
    "leiden": ("Leiden", "#444444", "o"),
    "stable": ("Stable Leiden", "#D55E00", "D"),
    "weighted_spectral": ("Weighted spectral", "#117733", "v"),
    "sbm": ("SBM", "#882255", "s"),
    "spectral": ("Spectral", "#999933", "^"),
}
_STYLES |= {style[0]: style for style in _STYLES.values()}
_SPARE_COLOURS = "#AA4499", "#117733", "#661100", "#6699CC", "#44AA99", "#CC6677", "#997700"
MIN_INTERVAL_INSTANCES = 3


def _get_style(name: str) -> tuple[str, str, str]:
    """Return a method's label, colour and marker. Those of an unknown method follow its name."""
    if name in _STYLES:
        return _STYLES[name]
    first, _, rest = name.replace("_", " ").strip().partition(" ")
    first = _STYLES[first][0] if first in _STYLES else first[:1].upper() + first[1:]
    label = f"{first} {rest}".strip()
    digest = zlib.crc32(label.encode())
    return label, _SPARE_COLOURS[digest % len(_SPARE_COLOURS)], "dH8*X"[digest % 5]


def method_label(name: str) -> str:
    """Return the display name of a method.

    Examples
    --------
    >>> method_label("snf"), method_label("snf_skip"), method_label("my_method")
    ('SNF', 'SNF skip', 'My method')
    """
    return _get_style(name)[0]


def method_colour(name: str) -> str:
    """Return a method's colour. An unknown method gets a spare one, the same on every run."""
    return _get_style(name)[1]


def method_marker(name: str) -> str:
    """Return a method's matplotlib marker."""
    return _get_style(name)[2]


def palette(methods: Iterable[str]) -> dict[str, str]:
    """Return seaborn's `palette` for these methods, keyed by name and by display name."""
    return {key: method_colour(name) for name in methods for key in (name, method_label(name))}


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Return an experiment's rows with the display names of their methods and clusterers."""
    columns = rows.columns.intersection(["method", "clustering"])
    return rows.assign(**{column: rows[column].map(method_label) for column in columns})


def method_style(rows: pd.DataFrame, kind: Literal["points", "lines"] = "points") -> dict[str, Any]:
    """Return the seaborn keywords that draw `labelled(rows)` in each method's colour and marker.

    Parameters
    ----------
    rows
        An experiment's rows, with the columns `method` and `instance`.
    kind
        "points" for `catplot`, or "lines" for `relplot`.

    Returns
    -------
    dict
        Keywords for means with 95% intervals or, below three instances, for the instances.
    """
    from mmcd.experiments import interval  # a report needs no experiment code

    check_choice("kind", kind, ("points", "lines"))
    markers = {method_label(name): method_marker(name) for name in rows["method"].unique()}
    style = {"hue": "method", "hue_order": list(markers), "palette": palette(markers)}
    has_interval = rows["instance"].nunique() >= MIN_INTERVAL_INSTANCES
    if kind == "lines":
        lines = {"kind": "line", "style": "method", "markers": markers, "dashes": False}
        instances = {"units": "instance", "estimator": None, "errorbar": None}
        summary = {"errorbar": interval} if has_interval else instances
        return {**style, **lines, **summary, "style_order": list(markers), "markersize": 5}
    if not has_interval:
        return {**style, "kind": "strip", "dodge": True, "jitter": False, "size": 4}
    points = {"kind": "point", "linestyle": "none", "markersize": 3, "linewidth": 1.2}
    dodge = 0.7 if len(markers) > 1 else False
    return {**style, **points, "markers": [*markers.values()], "dodge": dodge, "errorbar": interval}
