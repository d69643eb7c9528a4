"""The committed tables: whole, of the paper's size, and made by today's methods."""

import json
import shutil
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd
import pytest

from mmcd import InputError, experiments, integrate
from mmcd._core.paths import get_resource_directory
from mmcd.experiments._spec import Cell, list_cells
from mmcd.experiments._storage import compute_canary, read_manifest

each_experiment = pytest.mark.parametrize("name", experiments.list_notebooks())
TINY = experiments.spec(
    "integration", n=80, k=6, problems="Easy", instances=2, methods="mean", clusterings="leiden"
)

# Another processor's rounding can swap a few neighbours. The network's statistics barely change,
# , so they are the sharp check; but a clusterer's search can then end somewhere else.
NETWORK_DRIFT = pd.Series({"modularity": 0.003, "mean_degree": 0.04, "assortativity": 0.015})
AMI_DRIFT, AMI_DRIFT_AFTER_A_SWAP = 0.03, 0.2


def find_drift(stored, current):
    """The methods whose canary has drift by more than rounding explains."""
    # A clusterer that a method does not run counts as -1, so that losing one is a move too.
    drift = abs(pd.DataFrame(current).fillna(-1) - pd.DataFrame(stored).fillna(-1)).T
    network, scores = drift[NETWORK_DRIFT.index], drift.drop(columns=NETWORK_DRIFT.index)
    allowed = network.any(axis=1).map({False: AMI_DRIFT, True: AMI_DRIFT_AFTER_A_SWAP})
    is_stable = (network <= NETWORK_DRIFT).all(axis=1) & scores.le(allowed, axis=0).all(axis=1)
    return drift[~is_stable]


def read_spec(name):
    return experiments.Spec(**read_manifest(name)["spec"])


def store_table(spec, directory, **options):
    return experiments.run_and_store(spec, directory, jobs=1, progress=False, **options)


def test_every_table_matches_its_checksum():
    tables = sorted(get_resource_directory("results").glob("*.csv"))
    assert {table.stem for table in tables} >= set(experiments.list_notebooks())
    for table in tables:
        assert len(experiments.read_table(table.stem))


@each_experiment
def test_a_table_has_one_row_for_each_cell_method_and_clusterer(name):
    table, spec = experiments.load(name), read_spec(name)
    methods = set(table["method"])
    singles = {"X1", "X2", "X3"} if "single" in spec.methods else set()
    assert methods == set(spec.methods) - {"single"} | singles
    key = [*(field for field in Cell._fields if field in table), "method", "clustering"]
    assert not table.duplicated(key).any()
    default_methods = set(table.loc[table["clustering"] == "stable", "method"])
    runs = table.groupby(["method", "clustering"]).size()
    assert set(runs) == {len(list_cells(spec))}
    assert set(product(methods - default_methods, spec.clusterings)) <= set(runs.index)
    assert table["ami"].between(-0.1, 1).all()
    assert {"versions", "cpu_seconds"} <= set(table.attrs)


def test_the_papers_experiments_have_the_papers_size():
    integration, absences = read_spec("integration"), read_spec("partial")
    assert (len(integration.problems), integration.instances, integration.n) == (15, 20, 2500)
    assert {*experiments.PAPER_METHODS, "single"} <= set(integration.methods)
    assert {"leiden", "sbm", "spectral"} <= set(integration.clusterings)
    assert (len(absences.problems), absences.instances, absences.n) == (5, 5, 2500)
    assert absences.fractions == (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
    assert set(experiments.PAPER_PARTIAL_METHODS) <= set(absences.methods)
    assert {"partial_by", "fraction", "ami_missing"} <= set(experiments.load("partial"))
    assert read_spec("modalities").modalities == (2, 3, 5, 10, 20)


@each_experiment
def test_todays_methods_repeat_the_canary(name):
    drift = find_drift(read_manifest(name)["canary"], compute_canary(experiments.spec(name)))
    methods = " ".join(f"--method {method}" for method in drift.index)
    assert drift.empty, f"{drift}\nRerun: mmcd experiment {name} --out results {methods}"


@pytest.mark.parametrize("change", [{"steps": 10}, {"mu": 0.45}, {"absent": "borrow"}])
def test_the_canary_detects_a_small_change_to_a_method(change, monkeypatch):
    spec = replace(TINY, methods=["snf", "mean"])
    before = compute_canary(spec)
    monkeypatch.setitem(integrate.METHODS, "snf", partial(integrate.snf, **change))
    assert find_drift(before, compute_canary(spec)).index.tolist() == ["snf"]


def test_an_edited_table_is_refused(tmp_path):
    file = store_table(TINY, tmp_path)
    file.write_text(file.read_text().replace("Easy", "Noisy", 1))
    with pytest.raises(InputError, match="checksum"):
        experiments.load("integration", tmp_path)


def test_windows_line_ends_from_a_checkout_keep_the_checksum(tmp_path):
    file = store_table(TINY, tmp_path)
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert len(experiments.load("integration", tmp_path)) == 2


def test_an_absent_table_is_an_error_and_not_a_long_run(tmp_path):
    with pytest.raises(InputError, match="no stored table"):
        experiments.load("integration", tmp_path)


def test_a_later_format_is_refused(tmp_path):
    shutil.copy(get_resource_directory("results") / "integration.csv", tmp_path)
    later = read_manifest("integration") | {"format": 99}
    (tmp_path / "integration.json").write_text(json.dumps(later))
    with pytest.raises(InputError, match="upgrade"):
        experiments.load("integration", tmp_path)


def test_adding_a_method_gives_the_table_of_running_both(tmp_path):
    both = store_table(replace(TINY, methods=["mean", "nemo"]), tmp_path / "both")
    store_table(TINY, tmp_path)
    added = store_table(replace(TINY, methods="nemo"), tmp_path, update=True)
    assert added.read_text() == both.read_text()
    assert list(read_manifest("integration", tmp_path)["canary"]) == ["mean", "nemo"]
    with pytest.raises(InputError, match="differs in k"):
        store_table(replace(TINY, k=7), tmp_path, update=True)


def test_renewing_a_method_replaces_only_its_rows_and_canary(tmp_path):
    both = replace(TINY, methods=["mean", "own"], functions={"own": integrate.nemo})
    store_table(both, tmp_path)
    before = experiments.load("integration", tmp_path)
    renewed = replace(TINY, methods="own", functions={"own": integrate.concatenate})
    store_table(renewed, tmp_path, update=True)
    after = experiments.load("integration", tmp_path)
    assert (before == after).all(axis=1).tolist() == (before["method"] == "mean").tolist()
    assert after.attrs["canary"]["mean"] == before.attrs["canary"]["mean"]
    assert after.attrs["canary"]["own"] != before.attrs["canary"]["own"]


def test_a_changed_parameter_runs_afresh_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = {file: file.read_bytes() for file in get_resource_directory("results").glob("*.csv")}
    fresh = experiments.table("harder", n=60, k=5, problems=["Small"], instances=1)
    assert "n = 60" in fresh.attrs["caption"]
    assert set(fresh["method"]) == set(read_spec("harder").methods)
    assert all(file.read_bytes() == text for file, text in before.items())
    assert not list(tmp_path.iterdir())
