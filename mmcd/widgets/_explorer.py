"""Controls over the whole pipeline, on a small generated instance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from mmcd import integrate, plot
from mmcd._core.errors import InputError, check_choice, format_option, import_optional
from mmcd._core.scores import ami, ari
from mmcd.experiments import list_usable_clusterings, variants
from mmcd.network import modularity
from mmcd.pipeline import DEFAULT_CLUSTERING, DEFAULT_METHOD, Result, detect
from mmcd.synthetic import PROBLEMS, Planted, find_problem, generate, resolve_problem_name
from mmcd.widgets._display import format_caption
from mmcd.widgets._frames import frames
from mmcd.widgets._live import create_panel
from mmcd.widgets._names import format_control_label, format_settings, readable

if TYPE_CHECKING:
    from IPython.display import HTML
    from ipywidgets import ValueWidget, VBox

DEFAULTS: dict[str, Any] = {
    "problem": "Easy",
    "method": DEFAULT_METHOD,
    "clustering": DEFAULT_CLUSTERING,
    "k": 15,
    "partial": 0.0,
    "partial_by": "random",
}
_SLIDER_VALUES = {
    "k": range(5, 41),
    "partial": [i / 10 for i in range(11)],
    "modalities": range(2, 21),
}


def explorer(
    *, live: bool = True, n: int = 400, rng: int = 0, **choices: Sequence[Any] | Mapping[str, Any]
) -> VBox | HTML:
    """Redraw the network, the sorted similarity and the scores as the controls change.

    Parameters
    ----------
    live
        True gives ipywidgets with every control at its full range, starting from the first of
        each of the `choices`. False pre-renders the `choices`, and needs no kernel.
    choices
        Lists of values for `problem`, `method`, `clustering`, `k`, `partial`, `partial_by` or
        `modalities`. `method` may also map names to your own integrators.
    """
    integrators = dict(variants())
    if isinstance(custom_integrators := choices.get("method"), Mapping):
        integrators |= custom_integrators
        choices["method"] = list(custom_integrators)
    grid = {name: _check_values(name, values) for name, values in choices.items()}
    for method in grid.get("method", ()):
        check_choice("method", method, integrators)
    initial = DEFAULTS | {name: values[0] for name, values in grid.items()}
    if initial["method"] != DEFAULT_METHOD and "clustering" not in grid:
        initial["clustering"] = "leiden"  # as in the experiments

    def draw_instance(method: str, clustering: str, k: int, **problem: Any) -> tuple[Figure, str]:
        planted = _generate_instance(**problem, n=n, rng=rng)
        k = min(k, len(planted.truth) - 1)
        result = detect(planted.data, method=integrators[method], clustering=clustering, k=k)
        return _plot_result(result, planted), (
            f"{readable(method)} and {readable(clustering)} on {problem['problem']}, "
            f"n = {len(planted.truth)}, K = {k}: {result.labels.nunique()} communities, "
            f"AMI {ami(result.labels, planted.truth):z.3f}"
        )

    if live:
        return create_panel(draw_instance, _create_controls(initial, grid))
    page = frames(lambda **values: draw_instance(**initial | values)[0], **grid)
    names = "problem", "method", "clustering", "k"
    constants = {name: initial[name] for name in names if len(grid.get(name, ())) < 2}
    page.data += format_caption(
        f"One instance of at most {n} samples. {format_settings(constants)}{'.' * bool(constants)} "
        "Each community has the colour of the true cluster that it matches, and the matrix is "
        "sorted by true cluster. In JupyterLab, every control has its full range."
    )
    return page


def _check_values(name: str, values: Any) -> list[Any]:
    check_choice("control", name, [*DEFAULTS, "modalities"])
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{format_option(name, values)} must be a list of one or more values.")
    return list(map(resolve_problem_name, values) if name == "problem" else values)


@lru_cache(maxsize=4)
def _generate_instance(problem: str, n: int, partial: float, **options: Any) -> Planted:
    recipe = find_problem(problem)
    # A problem with dropout defines its own absent samples.
    return generate(recipe, n=min(n, recipe.n), partial=0 if recipe.dropout else partial, **options)


def _create_controls(initial: dict[str, Any], grid: dict[str, list[Any]]) -> dict[str, ValueWidget]:
    ipywidgets = import_optional("ipywidgets", "notebooks")
    ranges: dict[str, Any] = {
        "problem": PROBLEMS,
        "method": integrate.METHODS,
        "clustering": list_usable_clusterings(),
        "partial_by": ("random", "cluster"),
        **_SLIDER_VALUES,
    }
    controls = {}
    for name, initial_value in initial.items():
        values = list(dict.fromkeys([*ranges[name], *grid.get(name, ())]))
        is_slider = name in _SLIDER_VALUES
        controls[name] = (ipywidgets.SelectionSlider if is_slider else ipywidgets.Dropdown)(
            options=[
                (readable(value), value) for value in (sorted(values) if is_slider else values)
            ],
            value=initial_value,
            description=format_control_label(name),
            style={"description_width": "8.5em"},
            **({"continuous_update": False} if is_slider else {}),
        )

    def update_disabled(_: object = None) -> None:
        has_dropout = bool(find_problem(controls["problem"].value).dropout)
        controls["partial"].disabled = has_dropout
        controls["partial_by"].disabled = has_dropout or not controls["partial"].value

    for name in "problem", "partial":
        controls[name].observe(update_disabled, "value")
    update_disabled()
    return controls


@plot.themed
def _plot_result(result: Result, planted: Planted) -> Figure:
    figure, (network_ax, matrix_ax, scores_ax) = plot.subplots(1, 3, size=(8, 3.2))
    figure.set_layout_engine("none")  # automatic layout would draw everything twice
    network_ax.set_position((0.01, 0.02, 0.36, 0.88))
    matrix_ax.set_position((0.39, 0.02, 0.352, 0.88))
    scores_ax.set_position((0.77, 0.02, 0.22, 0.88))
    labels, truth = result.labels, planted.truth
    scores = {"AMI": ami(labels, truth), "ARI": ari(labels, truth)}
    scores["Modularity"] = modularity(result.network, labels)
    if not planted.data.present.all(axis=None):
        scores["AMI with absence"] = ami(labels, planted.missing)
    plot.thumbnail(network_ax, result.network, plot.matched(labels, truth), 14)
    network_ax.set_title(f"Network: {labels.nunique()} communities found")
    plot.sorted_similarity(result.similarity, truth, matrix_ax)
    matrix_ax.set(title=f"Similarity: {truth.nunique()} true clusters", yticks=[], xlabel="")
    scores_ax.barh(range(len(scores)), 1, 0.3, color="#eeeeee")
    scores_ax.barh(range(len(scores)), list(scores.values()), 0.3, color=plot.PALETTE[0])
    for index, (name, score) in enumerate(scores.items()):
        scores_ax.text(0, index - 0.22, f"{name} {score:z.2f}")
    scores_ax.set(title="Scores", xlim=(0, 1), ylim=(len(scores) - 0.4, -0.7))
    scores_ax.set_axis_off()
    return figure
