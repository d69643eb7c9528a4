"""Tables on disk: one long CSV and one JSON manifest each."""

import hashlib
import io
import json
import shutil
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from mmcd._core.errors import InputError, format_option
from mmcd._core.files import write_atomically
from mmcd._core.paths import get_resource_directory
from mmcd.experiments._methods import identify_integrator
from mmcd.experiments._runner import run
from mmcd.experiments._spec import Cell, Spec, list_changed_fields

FORMAT = 1
_LIBRARIES = {"mmcd", "numpy", "scipy", "pandas", "numba", "igraph", "scikit-learn"}
_CANARY_STATISTICS = ["modularity", "mean_degree", "assortativity"]


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_manifest(name: str, directory: str | Path | None = None) -> dict[str, Any]:
    path = Path(directory or get_resource_directory("results"), f"{name}.json")
    if not path.exists():
        raise InputError(f"There is no stored table {name!r} in {path.parent}.")
    manifest = dict(json.loads(path.read_bytes()))
    if manifest["format"] > FORMAT:
        raise InputError(f"{path} has format {manifest['format']}; upgrade mmcd to read it.")
    return manifest


def read_table(name: str, folder: str | Path | None = None) -> pd.DataFrame:
    """Return a stored table, the package's by default, with its manifest in `attrs`."""
    manifest = read_manifest(name, folder)
    path = Path(folder or get_resource_directory("results"), f"{name}.csv")
    text = path.read_text(encoding="utf-8")
    if _compute_checksum(text) != manifest["sha256"]:
        raise InputError(f"{path} does not match its manifest's checksum. Restore it or rerun it.")
    table = pd.read_csv(io.StringIO(text))
    table.attrs = manifest
    return table


def load(name: str, folder: str | Path | None = None) -> pd.DataFrame:
    """Return an experiment's stored table, as `read_table` does. It never starts a run."""
    return read_table(name, folder)


def write_table(name: str, table: pd.DataFrame, folder: str | Path, **entries: object) -> Path:
    """Write a table, and a manifest of its checksum, the library versions and `entries`."""
    text = table.to_csv(index=False, lineterminator="\n")
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = {library: installed[library] for library in sorted(_LIBRARIES & set(installed))}
    manifest = {"format": FORMAT, "sha256": _compute_checksum(text), "versions": versions}
    path = Path(folder, f"{name}.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    write_atomically(path.with_suffix(".json"), json.dumps(manifest | entries, indent=1) + "\n")
    return path


def compute_canary(spec: Spec) -> dict[str, dict[str, float]]:
    """Return each method's scores on one small, hard instance. They drift if the method changes."""
    methods = [method for method in spec.methods if method != "single"] or spec.methods
    canary = Spec(spec.name, ["Mixed Normal"], 1, methods, spec.clusterings, n=400, k=15)
    # A user's function may accept only complete data.
    fraction = 0.3 if any(spec.fractions) or not spec.functions else 0
    rows = run(replace(canary, fractions=[fraction], functions=spec.functions), progress=False)
    return {
        method: runs[_CANARY_STATISTICS].iloc[0].to_dict()
        | runs.set_index("clustering")["ami"].to_dict()
        for method, runs in rows.groupby("method", sort=False)
    }


def run_and_store(
    experiment: Spec,
    folder: str | Path,
    *,
    overwrite: bool = False,
    update: bool = False,
    **options: Any,
) -> Path:
    """Run a grid resumably, write NAME.csv and NAME.json in `folder`, and return the CSV's path.

    Parameters
    ----------
    overwrite, update
        Whether to replace an existing table, or only its rows of the grid's methods.
    options
        Keywords of `run`.
    """
    name, path = experiment.name, Path(folder, f"{experiment.name}.csv")
    if path.exists() and not (overwrite or update):
        raise InputError(f"{path} exists. Set {format_option('overwrite', True)} to replace it.")
    previous = read_table(name, folder) if path.exists() and update else None
    changed = [] if previous is None else list_changed_fields(experiment, previous.attrs["spec"])
    if changed := [field for field in changed if field != "methods"]:
        raise InputError(f"{path} can't be updated: its grid differs in {', '.join(changed)}.")

    rows = run(experiment, folder=folder, **options)
    functions = {
        m: experiment.functions[m] for m in experiment.methods if m in experiment.functions
    }
    entries: dict[str, Any] = {
        "spec": experiment.to_json(),
        "cpu_seconds": {" ".join(experiment.methods): rows.attrs.pop("cpu_seconds")},
        "canary": compute_canary(experiment),
        "functions": {method: identify_integrator(functions[method]) for method in functions},
    }
    if previous is not None:
        methods = list(dict.fromkeys([*previous.attrs["spec"]["methods"], *experiment.methods]))
        for key in previous.attrs.keys() - {"format", "sha256", "versions"}:
            entries[key] = previous.attrs[key] | entries.get(key, {})
        entries["spec"]["methods"] = methods
        rows = pd.concat([previous[~previous["method"].isin(rows["method"])], rows])
        cell_indices = rows.groupby(
            [axis for axis in Cell._fields if axis in rows], sort=False
        ).ngroup()
        rows = rows.iloc[cell_indices.to_numpy().argsort(kind="stable")]
    write_table(name, rows, folder, **entries)
    shutil.rmtree(Path(folder, ".cells", name))
    return path
