"""An experiment's grid."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from mmcd import cluster
from mmcd._core.errors import InputError, check_choice, check_count, check_number, format_option
from mmcd.experiments._methods import Integrator, get_integrators
from mmcd.synthetic import Problem, find_problem, resolve_problem_name
from mmcd.types import Modalities

SIZES = ("quick", "paper")

type Source = Problem | tuple[Modalities, pd.Series]


class Cell(NamedTuple):
    """One instance of a grid."""

    problem: str
    instance: int
    modalities: int = 0
    partial_by: str = "random"
    fraction: float = 0.0
    drop_partial: bool = False

    def __str__(self) -> str:
        axes = {name: getattr(self, name) for name in self._fields[1:]}
        changed = [name for name in axes if axes[name] != self._field_defaults.get(name)]
        return ", ".join([self.problem, *(f"{name}={axes[name]!r}" for name in changed)])


@dataclass(frozen=True)
class Spec:
    """A grid of instances, and the methods and clusterers to run on each.

    Attributes
    ----------
    methods
        Names in `variants()` or `functions`, or "single" for each modality alone.
    clusterings
        The clusterers of every method but Consensus, which runs with its own, as in `detect`.
    n, modalities
        The maximum sample count, and the modality counts, where 0 is the problem's own.
    drop_partial
        Whether to remove the samples that lack a modality.
    functions, datasets
        Your own integrators and problems, by the names that `methods` and `problems` use.
    """

    name: str
    problems: Sequence[str]
    instances: int
    methods: Sequence[str]
    clusterings: Sequence[str] = ("leiden",)
    n: int = 2500
    k: int | None = 25
    seed: int = 0
    modalities: Sequence[int] = (0,)
    partial_by: Sequence[str] = ("random",)
    fractions: Sequence[float] = (0.0,)
    drop_partial: Sequence[bool] = (False,)
    functions: Mapping[str, Integrator] = field(default_factory=dict, compare=False)
    datasets: Mapping[str, Source] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        converters: dict[str, Any] = {
            "problems": lambda name: name if name in self.datasets else resolve_problem_name(name),
            "fractions": lambda fraction: check_number("fractions", fraction, 0, 1),
        }
        for axis in (entry.name for entry in fields(self) if "Sequence" in str(entry.type)):
            given = getattr(self, axis)
            values = list(given) if pd.api.types.is_list_like(given) else [given]
            if not values:
                raise InputError(f"{format_option(axis, given)} is empty.")
            values = list(map(converters[axis], values)) if axis in converters else values
            object.__setattr__(self, axis, tuple(dict.fromkeys(values)))
        if not re.fullmatch(r"\w[\w .-]*", str(self.name)):
            raise InputError(f"{format_option('experiment', self.name)} is not a valid file name.")
        for clustering in self.clusterings:
            check_choice("clustering", clustering, cluster.METHODS)
        for kind in self.partial_by:
            check_choice("partial_by", kind, ("random", "cluster"))
        check_count("instances", self.instances, 1)
        check_count("n", self.n, 2)
        check_count("seed", self.seed, 0)
        if self.k is not None:
            check_count("k", self.k, 1, self.n - 1)

    def to_json(self) -> dict[str, Any]:
        """Return the grid as JSON values, without `functions` and `datasets`."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.compare}
        return dict(json.loads(json.dumps(values)))

    def quick(self) -> Spec:
        """Return the same grid, small enough to run in a minute or two."""
        fractions = self.fractions[::5] if len(self.fractions) > 5 else self.fractions
        small = replace(self, n=min(self.n, 300), k=self.k and min(self.k, 10))
        return replace(small, instances=min(self.instances, 2), fractions=fractions)

    def _get_integrator(self, method: str) -> Integrator:
        integrators = {**get_integrators(), **self.functions}
        check_choice("method", method, integrators)
        return integrators[method]

    def _get_source(self, problem: str) -> Source:
        return self.datasets.get(problem) or find_problem(problem)


def list_cells(spec: Spec) -> list[Cell]:
    """Return the grid's cells. Labelled data has one instance."""
    axes = spec.modalities, spec.partial_by, spec.fractions, spec.drop_partial
    cells = map(Cell._make, product(spec.problems, range(spec.instances), *axes))
    labelled = {name for name, source in spec.datasets.items() if not isinstance(source, Problem)}
    return [cell for cell in cells if cell.instance == 0 or cell.problem not in labelled]


def list_changed_fields(spec: Spec, stored: Mapping[str, Any]) -> list[str]:
    """Return the fields in which a stored spec differs. The order within a list is ignored."""
    values = spec.to_json()
    return [
        name
        for name, value in stored.items()
        if (set(value) != set(values[name]) if isinstance(value, list) else value != values[name])
    ]
