"""An experiment's rows for a notebook: stored rows where they exist, and a run for the rest."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mmcd._core.errors import check_choice
from mmcd._core.paths import get_resource_directory
from mmcd.experiments._methods import PAPER_METHODS, identify_integrator, list_usable_clusterings
from mmcd.experiments._notebooks import apply_changes, spec
from mmcd.experiments._runner import build_table, get_cache_directory, run_tasks
from mmcd.experiments._spec import SIZES, Cell, Spec, list_changed_fields
from mmcd.experiments._storage import read_manifest, read_table
from mmcd.experiments._task import Key, Rows, Task, create_tasks, select_tasks
from mmcd.pipeline import DEFAULT_CLUSTERING
from mmcd.similarity import choose_k
from mmcd.synthetic import PROBLEMS

# The environment variable in which a book build names a cache directory for all its chapters.
SHARED_CELLS = "MMCD_SHARED_CELLS"


def drop_unusable_clusterings(grid: Spec) -> Spec:
    """Return the grid without the clusterers that are not installed, unless it has no other."""
    usable = [name for name in grid.clusterings if name in list_usable_clusterings()]
    return replace(grid, clusterings=usable or grid.clusterings)


def _read_manifests() -> dict[str, dict[str, Any]]:
    paths = sorted(get_resource_directory("results").glob("*.json"))
    manifests = {path.stem: read_manifest(path.stem) for path in paths}
    return {name: manifest for name, manifest in manifests.items() if "canary" in manifest}


def find_stored_rows(grid: Spec, tasks: list[Task]) -> dict[Key, Rows]:
    """Return the tasks' rows that a stored table holds, the grid's own table first."""
    identifiers = {name: identify_integrator(function) for name, function, _ in tasks[0].methods}
    named_tasks = [task for task in tasks if task.source == PROBLEMS.get(task.cell.problem)]
    remaining = {key for task in named_tasks for key in task.list_keys()}
    settings = grid.n, choose_k(grid.k, grid.n), grid.seed
    unused_scores = {"ami_missing", "ami_complete"} - set(tasks[0].extra_scores)
    rows: dict[Key, Rows] = defaultdict(list)
    manifests = _read_manifests()
    for name in sorted(manifests, key=lambda name: name != grid.name):
        stored_spec, functions = manifests[name]["spec"], manifests[name].get("functions", {})
        if not remaining or settings != (stored_spec["n"], stored_spec["k"], stored_spec["seed"]):
            continue
        stored = read_table(name).drop(columns=unused_scores, errors="ignore")
        if not set(tasks[0].extra_scores) <= set(stored):
            continue
        for row in stored[stored["problem"].isin(grid.problems)].to_dict("records"):
            cell = Cell(**{axis: row.pop(axis) for axis in Cell._fields if axis in row})
            method = "single" if re.fullmatch(r"X\d+", row["method"]) else row.pop("method")
            for label, identifier in identifiers.items():
                key = cell, label, row["clustering"]
                if identifier == functions.get(method, method) and key in remaining:
                    rows[key].append(row)
        remaining -= rows.keys()
    return dict(rows)


def table(
    name: str | Spec, size: str = "stored", *, progress: bool = True, **changes: Any
) -> pd.DataFrame:
    """Return an experiment's rows. A run writes nothing, and skips clusterers not installed.

    Parameters
    ----------
    name
        A `Spec`, or the name of a stored table, whose manifest then gives the grid.
    size
        "stored" reads the stored rows and runs only the missing ones. "paper" runs them all.
        "quick" first shrinks the fields that have their stored values.
    changes
        New values for fields of `Spec`, such as `k=10`. None changes nothing.

    Returns
    -------
    DataFrame
        A row for each cell, method and clusterer. `attrs["caption"]` describes the run, and
        `attrs["stored"]` is true only for the whole, unchanged stored grid.
    """
    check_choice("size", size, ("stored", *SIZES))
    if not isinstance(name, Spec):
        manifest = read_manifest(name)
        functions = spec(name).functions if manifest.get("functions") else {}
        name = Spec(**manifest["spec"], functions=functions)
    grid = apply_changes(name, changes)
    stored_spec = _read_manifests().get(grid.name, {}).get("spec", {})
    changed = {field: getattr(grid, field) for field in list_changed_fields(grid, stored_spec)}
    if size == "quick":
        grid = replace(grid.quick(), **changed)

    tasks = create_tasks(grid)
    stored = find_stored_rows(grid, tasks) if size == "stored" else {}
    skipped = [c for c in grid.clusterings if c not in drop_unusable_clusterings(grid).clusterings]
    pending = select_tasks(tasks, lambda key: key not in stored and key[2] not in skipped)
    directory = get_cache_directory(os.environ.get(SHARED_CELLS), grid)
    fresh = run_tasks(pending, directory, progress=progress)
    rows = build_table(grid, tasks, stored | fresh)
    rows = rows.drop(columns=["seconds", "cpu_seconds"], errors="ignore")

    instances = f"{grid.instances} instance{'s' * (grid.instances > 1)} of each problem"
    origin = "Stored" if stored else "Fresh"
    caption = f"{origin} run: n = {grid.n:,}, K = {choose_k(grid.k, grid.n)}, {instances}."
    if stored and fresh:
        caption += f" Run afresh: {', '.join(sorted({key[1] for key in fresh}))}."
    if fresh and skipped:
        caption += f" Not installed, and so left out: {', '.join(skipped)}."
    is_stored = bool(stored_spec) and not changed and not fresh
    rows.attrs = {"caption": caption, "stored": is_stored, "size": size, "spec": grid.to_json()}
    return rows


def with_baselines(rows: pd.DataFrame, methods: Sequence[str], source: str) -> pd.DataFrame:
    """Append other methods' rows on the same instances, from the table `source` if it has them."""
    grid = Spec(**rows.attrs["spec"] | {"name": source, "methods": methods})
    baselines = table(grid, "stored" if rows.attrs["size"] == "stored" else "paper")
    baselines = baselines[~baselines["method"].isin(rows["method"])]
    combined = pd.concat([rows, baselines], ignore_index=True)
    combined.attrs = rows.attrs
    return combined


def usual(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one clusterer per method: Consensus's own, and Leiden for the others."""
    default_methods = set(rows.loc[rows["clustering"] == DEFAULT_CLUSTERING, "method"])
    is_default = rows["method"].isin(default_methods - set(PAPER_METHODS))
    return rows[rows["clustering"] == is_default.map({True: DEFAULT_CLUSTERING, False: "leiden"})]
