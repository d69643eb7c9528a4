"""One instance of a problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from mmcd._core.errors import InputError, check_choice, check_count, check_number, format_option
from mmcd._core.resources import check_memory
from mmcd.synthetic._distributions import DISTRIBUTIONS, draw_noise
from mmcd.synthetic._labels import INFORMATION, draw_labels, regroup_labels
from mmcd.synthetic._problems import Problem, View, find_problem
from mmcd.types import Modalities, Modality, Seed, create_generator


@dataclass(frozen=True)
class Planted:
    """Generated data, with its ground truth.

    Attributes
    ----------
    truth
        Each sample's true cluster.
    groups
        The groups that each modality (column) was drawn from.
    """

    data: Modalities
    truth: pd.Series
    groups: pd.DataFrame

    @property
    def missing(self) -> pd.Series:
        """Which modalities each sample lacks, or "none"."""
        absent = ~self.data.present.reindex(columns=self.groups.columns, fill_value=False)
        modalities = absent.columns.to_numpy()
        names = ["+".join(modalities[row]) or "none" for row in absent.to_numpy()]
        return pd.Series(names, index=self.data.ids, name="missing")

    def __repr__(self) -> str:
        return f"{self.truth.nunique()} planted clusters (.truth) in .data: {self.data!r}"

    def _repr_html_(self) -> str:
        return f"<p>{self.truth.nunique()} planted clusters</p>{self.data._repr_html_()}"


def generate(
    problem: str | Problem = "Easy",
    *,
    n: int | None = None,
    clusters: int | Sequence[float] | None = None,
    features: int | None = None,
    modalities: int | None = None,
    partial: float = 0.0,
    partial_by: str = "random",
    rng: Seed = 0,
) -> Planted:
    """Draw an instance of a problem. The settings left at None are the problem's own.

    Parameters
    ----------
    problem
        A name from Table 1 or among the harder problems, codes such as "G-0 G-1 S-2", or a Problem.
    n, features, modalities
        The numbers of samples, of features per modality, and of modalities.
    clusters
        The number of equal clusters, or their relative sizes.
    partial
        The fraction of samples that lose one modality. The same `rng` gives the same features at
        every fraction.
    partial_by
        Whether the modality that a sample loses is "random" or depends on its "cluster".

    Returns
    -------
    Planted
        The data and its true clusters.

    Examples
    --------
    >>> generate("Merged", n=100).groups.nunique().tolist()
    [5, 5, 5]
    """
    problem = find_problem(problem)
    n = check_count("n", problem.n if n is None else n, 2)
    modalities = len(problem.views) if modalities is None else modalities
    views = problem.first_views(check_count("modalities", modalities, 1))
    if features is not None:
        views = [replace(view, features=features, informative=None) for view in views]
    check_choice("partial_by", partial_by, ("random", "cluster"))
    check_number("partial", partial, 0, 1)
    check_number("dropout", problem.dropout, 0, 1)
    if partial and (modalities < 2 or problem.dropout):
        raise InputError(
            f"{format_option('partial', partial)} needs at least two modalities and no dropout; "
            f"the problem has {modalities}, and a dropout of {problem.dropout}."
        )
    check_memory(24 * n * sum(view.features for view in views), "This problem", "Lower n.")

    rng = create_generator(rng)
    truth = draw_labels(n, _to_shares(problem.clusters if clusters is None else clusters), rng)
    ids = pd.Index([f"s{index:0{len(str(n))}}" for index in range(n)], name="sample")
    named_views = {f"X{index + 1}": view for index, view in enumerate(views)}
    groups = {name: INFORMATION[view.information](truth, rng) for name, view in named_views.items()}
    values = {name: _draw_view(view, groups[name], rng) for name, view in named_views.items()}
    present = _draw_presence(truth, modalities, partial, partial_by, problem.dropout, rng)
    tables = {}
    for name, is_present in zip(values, present.T, strict=True):
        if is_present.any():
            table = pd.DataFrame(values[name][is_present], ids[is_present]).add_prefix("f")
            # The paper z-scores its categorical codes like any other feature.
            tables[name] = Modality(table, kind="continuous")
    data = Modalities(tables, ids=ids)
    return Planted(data, pd.Series(truth, ids, name="truth"), pd.DataFrame(groups, ids))


def _to_shares(clusters: int | Sequence[float]) -> Sequence[float]:
    if np.ndim(clusters) == 0:
        return [1] * check_count("clusters", clusters, 1)
    check_count("len(clusters)", np.size(clusters), 1)
    return [check_number("clusters", share, 1e-9) for share in np.ravel(clusters)]


def _draw_view(view: View, labels: np.ndarray, rng: Generator) -> np.ndarray:
    informative = view.informative or view.features
    signal = DISTRIBUTIONS[view.distribution](labels, informative, rng)
    table = np.hstack([signal, draw_noise(labels, view.features - informative, rng)])
    if view.distribution == "categorical":
        return table
    return (table - table.mean(axis=0)) / table.std(axis=0)


def _draw_presence(
    truth: np.ndarray, count: int, partial: float, partial_by: str, dropout: float, rng: Generator
) -> np.ndarray:
    """Return a boolean mask of samples by `count` modalities. Each sample keeps at least one."""
    n = len(truth)
    partial_rows = rng.permutation(n)[: round(partial * n)]
    is_random = partial_by == "random"
    lost_columns = rng.integers(count, size=n) if is_random else regroup_labels(truth, count, rng)
    present = rng.uniform(size=(n, count)) >= dropout
    empty_rows = np.flatnonzero(~present.any(axis=1))
    present[empty_rows, rng.integers(count, size=len(empty_rows))] = True
    present[partial_rows, lost_columns[partial_rows]] = False
    return present
