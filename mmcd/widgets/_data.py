"""Controls over the whole pipeline, on the user's own data."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from mmcd import integrate, plot
from mmcd._core.errors import InputError, format_option, import_optional
from mmcd._core.scores import ami
from mmcd.experiments import list_usable_clusterings
from mmcd.pipeline import Result, detect, scale_neighbour_count
from mmcd.report.assessment import Assessment
from mmcd.types import compute_hash_order
from mmcd.widgets._frames import frames
from mmcd.widgets._live import create_panel
from mmcd.widgets._names import readable

if TYPE_CHECKING:
    from IPython.display import HTML
    from ipywidgets import Dropdown, ValueWidget, VBox

MAX_PREVIEW_SAMPLES, MAX_COLOURS = 1000, 16


def data_explorer(assessment: Result | Assessment, *, live: bool = True) -> VBox | HTML:
    """Redraw your network as the method, its settings and the modalities change.

    The live explorer's `result()` returns the Result of its current settings, numbered as in the
    legend, and `call()` the code that repeats it. Above 1,000 samples the image previews a
    subsample, whose communities have letters, since `result()` clusters all the samples anew.

    Parameters
    ----------
    assessment
        A Result, or an Assessment, whose labels and covariates can then colour the samples.
    live
        True gives ipywidgets. False pre-renders each method, and needs no kernel.
    """
    original = assessment.result if isinstance(assessment, Assessment) else assessment
    if not isinstance(original, Result):
        option = format_option("assessment", assessment)
        raise InputError(f"{option} must be a Result or an Assessment.")
    data, settings = original.data, original.config.to_settings()
    preview_ids = data.ids[compute_hash_order(data.ids)[:MAX_PREVIEW_SAMPLES]]
    is_subsampled = len(preview_ids) < len(data.ids)

    @lru_cache(32)
    def compute_result(subsample: bool, modalities: tuple[str, ...], **changes: Any) -> Result:
        if not modalities:
            raise InputError("Choose at least one modality.")
        subset, keywords = data.take(preview_ids) if subsample else data, settings | changes
        if subsample:
            keywords["k"] = scale_neighbour_count(keywords["k"], len(preview_ids), len(data.ids))
        return detect(
            subset.select(modalities) if len(modalities) < len(data) else subset, **keywords
        )

    def draw_method(method: str) -> Figure:
        preview = compute_result(is_subsampled, tuple(data), method=method)
        return _plot_result(preview, original, is_subsampled)

    if not live:
        if original.config.clustering.function is None:  # a saved file holds no user function
            settings["clustering"] = None
        methods = sorted(integrate.METHODS, key=lambda name: name != settings["method"])
        return frames(draw_method, method=methods)
    colourings = _list_colourings(assessment, original)
    controls = _create_controls(settings, list(data), len(preview_ids), colourings)

    def get_values() -> dict[str, Any]:
        values = {name: control.value for name, control in controls.items() if name != "colour"}
        return values | {"communities": values["communities"] or None}

    def format_call() -> str:
        keywords = settings | get_values()
        modalities = list(keywords.pop("modalities"))
        selection = f".select({modalities!r})" if len(modalities) < len(data) else ""
        arguments = [
            f"{name}=result.settings[{name!r}]" if callable(value) else f"{name}={value!r}"
            for name, value in keywords.items()
            if value is not None
        ]
        return f"mmcd.detect(result.data{selection}, {', '.join(arguments)})"

    def draw_preview(colour: str, **_: Any) -> tuple[Figure, str]:
        preview = compute_result(is_subsampled, **get_values())
        text = f"{preview!r}\n{format_call()}"
        if is_subsampled:
            text += (
                f"\nThis previews a subsample. That call, and result(), use all {len(data.ids):,}."
            )
        return _plot_result(preview, original, is_subsampled, colourings[colour]), text

    panel = create_panel(draw_preview, controls)
    panel.result = lambda: compute_result(False, **get_values())
    panel.call = format_call
    return panel


def _list_colourings(source: Result | Assessment, result: Result) -> dict[str, pd.Series | None]:
    colourings = {"these communities": None, "the result's communities": result.labels}
    columns = [
        (f"has {name}", mask) for name, mask in result.data.present.items() if not mask.all()
    ]
    if isinstance(source, Assessment):
        columns = [*source.known_labels.items(), *source.given_covariates.items(), *columns]
    for name, values in columns:
        if values.nunique() > MAX_COLOURS and values.dtype.kind in "iuf":
            values = pd.qcut(values, 4, duplicates="drop")
        colourings[str(name)] = values.rename(name)
    return colourings


def _create_controls(
    settings: dict[str, Any], modalities: list[str], sample_count: int, colourings: Collection[str]
) -> dict[str, ValueWidget]:
    ipywidgets = import_optional("ipywidgets", "notebooks")

    def create_menu(initial: Any, names: Collection[str]) -> Dropdown:
        options = [("As in the result", initial)] if callable(initial) else []
        options += [(readable(name), name) for name in names]
        return ipywidgets.Dropdown(
            options=options, **{"value": initial} if initial in names else {}
        )

    k, community_count = settings["k"], settings["communities"] or 0
    counts = sorted({0, community_count, *range(2, min(21, sample_count))})
    max_k = max(k, min(60, sample_count - 1))
    controls = {
        "method": create_menu(settings["method"], integrate.METHODS),
        "clustering": create_menu(settings["clustering"], list_usable_clusterings()),
        "k": ipywidgets.IntSlider(k, min(k, 2), max_k, continuous_update=False),
        "communities": ipywidgets.Dropdown(
            options=[(str(count or "automatic"), count) for count in counts], value=community_count
        ),
        "colour": ipywidgets.Dropdown(options=list(colourings)),
        "modalities": ipywidgets.SelectMultiple(
            options=modalities, value=modalities, rows=min(len(modalities), 6)
        ),
    }
    titles = "Method", "Clusterer", "K", "Communities", "Colour by", "Modalities"
    for control, title in zip(controls.values(), titles, strict=True):
        control.description, control.style.description_width = title, "7.5em"
    return controls


@plot.themed
def _plot_result(
    result: Result, original: Result, is_subsampled: bool, colouring: pd.Series | None = None
) -> Figure:
    figure, (network_ax, matrix_ax) = plot.subplots(1, 2, size=(9, 4))
    figure.set_layout_engine("none")  # automatic layout would draw everything twice
    network_ax.set_position((0.01, 0.07, 0.41, 0.85))
    matrix_ax.set_position((0.615, 0.07, 0.378, 0.85))
    labels = result.labels
    if is_subsampled:  # A to Z, then AA, BB and so on
        labels = labels.map(lambda index: chr(ord("A") + index % 26) * (1 + index // 26))
    plot.network(result.network, labels if colouring is None else colouring, network_ax)
    plot.sorted_similarity(result.similarity, labels, matrix_ax)
    score = ami(result.labels, original.labels)
    network_ax.set_title(f"{len(result.sizes)} communities; AMI {score:z.2f} with the result")
    if is_subsampled:
        matrix_ax.set_title(f"A subsample: {len(labels):,} of {len(original.labels):,}")
    return figure
