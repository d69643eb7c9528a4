"""A notebook's grid: where it is defined, and which rows it gets."""

from dataclasses import replace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from mmcd import InputError, experiments, integrate, synthetic
from mmcd.cli import main
from mmcd.experiments import Spec, _methods, _table

TINY = {"problems": ["Easy"], "n": 60, "k": 5, "instances": 1, "methods": ["mean", "single"]}


@pytest.fixture
def tasks(monkeypatch):
    """The tasks that would have been run. Each gets a row of zeros."""
    recorded = []

    def record_tasks(pending, *_, **__):
        recorded.extend(pending)
        return {key: [{"ami": 0.0}] for task in pending for key in task.list_keys()}

    monkeypatch.setattr(_table, "run_tasks", record_tasks)
    return recorded


def write_notebook(directory, **sources):
    cells = [new_code_cell(source, metadata={"tags": [tag]}) for tag, source in sources.items()]
    nbformat.write(new_notebook(cells=cells), path := directory / "own.ipynb")
    return str(path)


@pytest.mark.parametrize("name", experiments.list_notebooks())
def test_a_notebooks_grid_is_stored_whole(name, tasks):
    assert experiments.table(experiments.spec(name)).attrs["stored"]
    assert not tasks


def test_a_part_of_the_stored_grid_is_read_and_not_run(tasks):
    rows = experiments.table("integration", problems=["Split"], instances=2, methods=["single"])
    stored = experiments.load("integration").query("problem == 'Split' and instance < 2")
    expected = stored[stored["method"].isin(["X1", "X2", "X3"])]
    assert sorted(rows.to_numpy().tolist()) == sorted(expected.to_numpy().tolist())
    assert not tasks and not rows.attrs["stored"]


def test_only_an_added_method_runs(tasks):
    rows = experiments.table("harder", methods=["snf", "mean_near"])
    assert {method.name for task in tasks for method in task.methods} == {"mean_near"}
    assert set(rows["method"]) == {"snf", "mean_near"}
    assert rows.attrs["caption"].endswith("Run afresh: mean_near.")


def test_a_function_does_not_get_the_stored_rows_of_its_name(tasks):
    experiments.table("embeddings", functions={"pca": lambda data: None}, methods=["pca"])
    assert len(tasks) == 15 * 5


def test_a_replaced_built_in_method_does_not_get_the_stored_rows(tasks, monkeypatch):
    monkeypatch.setitem(integrate.METHODS, "snf", lambda data: None)
    experiments.table("harder", methods=["snf"], problems=["Small"])
    assert len(tasks) == 10


def test_quick_keeps_what_the_reader_changed(tasks):
    experiments.table(replace(experiments.spec("partial"), k=15), "quick")
    assert {(task.n, task.k) for task in tasks} == {(300, 15)}
    assert {task.cell.instance for task in tasks} == {0, 1}
    assert {task.cell.fraction for task in tasks} == {0, 0.5, 1}


def test_a_fresh_run_names_the_clusterer_that_it_lacks(monkeypatch):
    monkeypatch.setattr(_methods, "find_spec", lambda name: None)
    rows = experiments.table("integration", **TINY)
    assert set(rows["clustering"]) == {"leiden", "spectral"}
    assert rows.attrs["caption"].startswith("Fresh run: n = 60, K = 5")
    assert rows.attrs["caption"].endswith("left out: sbm.")


def test_baselines_are_on_the_same_instances():
    rows = experiments.with_baselines(experiments.table("absent_rules"), ["nemo"], "partial")
    scores = rows.pivot_table("ami", ["problem", "instance", "partial_by", "fraction"], "method")
    assert scores.shape == (60, 4) and scores.notna().all(axis=None)


def test_the_default_runs_with_its_own_clusterer_and_the_rest_with_leiden():
    rows = experiments.table("harder", **TINY | {"methods": ["consensus", "mean"]})
    runs = rows[["method", "clustering"]].to_numpy().tolist()
    assert runs == [["consensus", "stable"], ["mean", "leiden"]]
    assert experiments.usual(rows).equals(rows)


def test_a_method_and_a_problem_can_be_registered_by_name(monkeypatch):
    monkeypatch.setitem(integrate.METHODS, "own", lambda data: integrate.mean(data).to_numpy())
    monkeypatch.setitem(synthetic.PROBLEMS, "Own", synthetic.Problem.from_codes("G-0", clusters=2))
    rows = experiments.run(Spec("trial", ["Own"], 2, ["own", "mean"], n=60, k=5), jobs=1)
    scores = rows.pivot_table("modularity", "instance", "method")
    assert scores["own"].tolist() == scores["mean"].tolist()


def test_the_command_runs_a_readers_notebook_with_its_functions(tmp_path):
    values = TINY | {"experiment": "own", "methods": ["own", "single"]}
    parameters = "\n".join(f"{name} = {value!r}" for name, value in values.items())
    functions = (
        "import numpy as np\nfunctions = {'own': lambda data: np.corrcoef(data['X1'].values)}"
    )
    notebook = write_notebook(tmp_path, parameters=parameters, functions=functions)
    with pytest.raises(SystemExit, match="0"):
        main(["experiment", notebook, "--out", str(tmp_path)])
    assert experiments.load("own", tmp_path)["method"].tolist() == ["own", "X1", "X2", "X3"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("n = 3", "must set experiment"),
        ("experiment = 'own'\nn = 3", "must set problems, instances, methods"),
        ("experiment = 'own'\nproblems = list(ALL)", "literals; see problems = list"),
        ("experiment = ", "must be literals"),
        ("experiment='../up'\nproblems='Easy'\ninstances=1\nmethods='snf'", "valid file name"),
    ],
)
def test_a_notebook_without_a_literal_grid_is_refused(parameters, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.spec(write_notebook(tmp_path, parameters=parameters))
