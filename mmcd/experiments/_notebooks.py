"""Read an experiment's grid from the notebook that defines it."""

import ast
import json
import linecache
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from mmcd._core.errors import InputError, check_choice
from mmcd._core.paths import get_resource_directory
from mmcd.experiments._methods import get_integrators
from mmcd.experiments._spec import SIZES, Spec

_PARAMETERS = [entry.name for entry in fields(Spec)][1:]


def _read_cells(notebook: Path, tag: str) -> str:
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        tagged = [cell for cell in cells if tag in cell["metadata"].get("tags", ())]
        return "\n".join("".join(cell["source"]) for cell in tagged)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{notebook} can't be read as a notebook: {error}") from error


def _read_parameters(notebook: Path) -> dict[str, Any]:
    """Return the literals that the parameters cell assigns. The cell is parsed, not executed."""
    parameters, context = {}, "the cell"
    try:
        for statement in ast.parse(_read_cells(notebook, "parameters")).body:
            if isinstance(statement, ast.Assign):
                context = ast.unparse(statement)
                parameters[ast.unparse(statement.targets[0])] = ast.literal_eval(statement.value)
    except InputError:
        raise
    except SyntaxError, ValueError:
        raise InputError(f"The parameters of {notebook} must be literals; see {context}.") from None
    if absent := [name for name in ("experiment", *_PARAMETERS[:3]) if name not in parameters]:
        raise InputError(f"The parameters of {notebook} must set {', '.join(absent)}.")
    return parameters


def _load_functions(notebook: Path) -> dict[str, Any]:
    """Execute the cell tagged "functions", and return its variable `functions`."""
    source, filename = _read_cells(notebook, "functions"), f"<{notebook.name}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return dict(namespace.get("functions", {}))


def list_notebooks() -> dict[str, Path]:
    """Return the notebook that defines each of the book's experiments."""
    return {
        name: path
        for path in sorted(get_resource_directory("notebooks").glob("*.ipynb"))
        for name in re.findall(
            r"^experiment = ['\"](.+?)['\"]", _read_cells(path, "parameters"), re.M
        )
    }


def spec(name: str, size: str = "paper", **changes: Any) -> Spec:
    """Return the grid that a notebook defines.

    Parameters
    ----------
    name
        One of the book's experiments, or the path of a notebook.
    size
        "paper" or "quick".
    changes
        New values for fields of `Spec`. None changes nothing.
    """
    check_choice("size", size, SIZES)
    if not str(name).endswith(".ipynb"):
        check_choice("experiment", name, notebooks := list_notebooks())
        name = str(notebooks[name])
    parameters = _read_parameters(Path(name))
    grid = Spec(
        parameters["experiment"], **{p: parameters[p] for p in _PARAMETERS if p in parameters}
    )
    grid = apply_changes(grid.quick() if size == "quick" else grid, changes)
    if set(grid.methods) - {*get_integrators(), *grid.functions}:
        grid = replace(grid, functions=_load_functions(Path(name)))
    return grid


def apply_changes(grid: Spec, changes: dict[str, Any]) -> Spec:
    for name in changes:
        check_choice("parameter", name, _PARAMETERS)
    return replace(grid, **{name: value for name, value in changes.items() if value is not None})
