"""Compare any integrators on generated problems or labelled data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, check_choice, check_count, format_names, format_option
from mmcd.experiments._methods import get_integrators
from mmcd.experiments._runner import build_table, run_tasks
from mmcd.experiments._spec import Source, Spec
from mmcd.experiments._table import find_stored_rows
from mmcd.experiments._task import create_tasks, select_tasks
from mmcd.reading import read
from mmcd.synthetic import Planted, Problem, find_problem, resolve_problem_name
from mmcd.types import Modalities


def compare_methods(
    datasets: Iterable[str | Problem] | Mapping[str, Any],
    methods: Iterable[str | Callable[..., Any]] | Mapping[str, str | Callable[..., Any]],
    *,
    instances: int = 5,
    n: int = 2500,
    k: int | None = None,
    fractions: Sequence[float] = (0.0,),
    partial_by: Sequence[str] = ("random",),
    clustering: str | None = None,
    rng: int = 0,
    cache_directory: str | Path | None = ".mmcd-cache",
    **options: Any,
) -> pd.DataFrame:
    """Run every method on every data set, and score its communities against the labels.

    Parameters
    ----------
    datasets
        Problems, as `mmcd.generate` takes them; or a mapping from names to problems or to pairs
        `(data, labels)`. Labelled data runs once, and is scored on the samples that have a label.
    methods
        Functions, as `mmcd.detect` takes them, or names in `variants()`; or a mapping to these.
    instances, n, fractions, partial_by
        For each problem: the number of instances, their sample count, the shares of samples that
        lack a modality, and whether they lack it at "random" or by "cluster".
    k, clustering
        The number of neighbours, by default that of `detect`; and the clusterer, by default Leiden
        for all but Consensus, which has its own.
    cache_directory
        Where finished runs are kept, so that a later call resumes; None keeps nothing. A function
        runs again when its code, or a function or value that it refers to, has changed.
    options
        `jobs`, `scheduler` and `progress`, as in `run`.

    Returns
    -------
    DataFrame
        A row per run, with `dataset`, `instance`, `method`, `ami`, `ari` and `seconds`, the time on
        one thread from tables to labels. `stored` marks a built-in method's row from the book's
        tables. Its `seconds` is NaN, so each problem's first instance is always run here.
    """
    sources = {
        name: _to_source(name, value) for name, value in _name_values("datasets", datasets).items()
    }
    if any(fractions) and (labelled := [x for x in sources if not isinstance(sources[x], Problem)]):
        raise InputError(
            f"{format_option('fractions', fractions)} applies only to generated problems, "
            f"not to {format_names(labelled)}."
        )
    functions, integrators = _name_values("methods", methods), get_integrators()
    for name, function in functions.items():
        if not callable(function):
            check_choice("method", function, integrators)
            functions[name] = integrators[function]
    settings: dict[str, Any] = {"n": n, "k": k, "partial_by": partial_by, "fractions": fractions}
    settings |= {"functions": functions, "datasets": sources, "seed": check_count("rng", rng, 0)}
    clusterings = [clustering or "leiden"]
    grid = Spec("comparison", list(sources), instances, list(functions), clusterings, **settings)

    tasks = [
        task._replace(warm_up=True)
        for task in create_tasks(grid, default_clustering=not clustering)
    ]
    timed_cells = {task.cell.problem: task.cell for task in reversed(tasks)}.values()
    stored = {
        key: rows
        for key, rows in find_stored_rows(grid, tasks).items()
        if key[0] not in timed_cells
    }
    pending = select_tasks(tasks, lambda key: key not in stored)
    directory = None if cache_directory is None else Path(cache_directory)
    fresh = run_tasks(pending, directory, fail_fast=True, **options)
    table = build_table(grid, tasks, stored | fresh).rename(columns={"problem": "dataset"})
    return table.assign(stored=table.pop("cpu_seconds").isna())


def _name_values(parameter: str, values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        return {str(name): value for name, value in values.items()}
    named = {}
    for value in values if pd.api.types.is_list_like(values) else [values]:
        if isinstance(value, Problem):
            name = " ".join(view.code for view in value.views)
        elif isinstance(value, str):
            name = resolve_problem_name(value) if parameter == "datasets" else value
        else:
            name = getattr(value, "__name__", "")
        if not name or name in named:
            raise InputError(
                f"`{parameter}` has a {type(value).__name__} without a distinct name. "
                "Pass a mapping from names."
            )
        named[name] = value
    return named


def _to_source(name: str, value: Any) -> Source:
    if isinstance(value, str | Problem):
        return find_problem(value)
    if isinstance(value, Planted):
        return value.data, value.truth
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(
            f"datasets[{name!r}] is a {type(value).__name__}, not a problem or (data, labels)."
        )
    data = value[0] if isinstance(value[0], Modalities) else read(value[0])
    labels = value[1].squeeze(axis=1) if isinstance(value[1], pd.DataFrame) else value[1]
    if np.ndim(labels) != 1 and not isinstance(labels, Mapping):
        raise InputError(
            f"The labels of {name!r} must be one column; their shape is {np.shape(labels)}."
        )
    if not isinstance(labels, pd.Series | Mapping):
        if len(labels) != len(data.ids):
            raise InputError(f"{name!r} has {len(labels)} labels for {len(data.ids)} samples.")
        labels = pd.Series(labels, data.ids)
    labels = pd.Series(labels).dropna()
    if not len(labels.index.intersection(data.ids)):
        raise InputError(
            f"The labels of {name!r} share no sample id with its data: "
            f"they have {format_names(labels.index)}."
        )
    return data, labels
