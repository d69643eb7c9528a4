"""compare_methods: any function, generated or labelled data, and a cache that is never stale."""

import importlib
import linecache
import sys
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import mmcd
from mmcd import InputError, experiments
from mmcd.experiments import FailedCellsError, _runner
from mmcd.experiments._fingerprint import Fingerprint

CELL = """
import functools
import numpy as np
WIDTH = 50

@functools.cache
def get_sign():
    return 1

class Scaler:
    power = 1
    def __call__(self, values):
        return values ** self.power

scale = Scaler()

def select_features(data):
    return data["X1"].values[:, :WIDTH]

def integrate(data, offset=0):
    return get_sign() * np.corrcoef(scale(select_features(data))) + offset
"""


def define_function(source, filename="<cell>"):
    """Return `integrate` as a notebook kernel would define it."""
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace := {"__name__": "__main__"})
    return namespace["integrate"]


def join_features(data):
    return np.hstack([modality.values for modality in data.values()])


def correlate(data):
    return np.corrcoef(join_features(data))


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(experiments.compare_methods, n=80, instances=2, jobs=1, progress=False)


@pytest.fixture
def computed(monkeypatch):
    """The keys that this process computes."""
    keys, run_task = [], _runner.run_task

    def record_task(task):
        keys.extend(task.list_keys())
        return run_task(task)

    monkeypatch.setattr(_runner, "run_task", record_task)
    return keys


def test_a_name_its_function_and_its_array_get_the_same_scores(compare):
    methods = {"name": "nemo", "function": mmcd.integrate.nemo}
    methods["array"] = lambda data, k: mmcd.integrate.nemo(data, k=k).to_numpy()
    rows = compare(["noisy", "G-0 S-1"], methods)
    assert rows["dataset"].unique().tolist() == ["Noisy", "G-0 S-1"]
    scores = rows.pivot_table("ami", ["dataset", "instance"], "method")
    assert scores.shape == (4, 3) and scores["name"].equals(scores["function"])
    assert scores["array"].tolist() == pytest.approx(scores["name"].tolist(), abs=0.1)
    assert (rows["seconds"] > 0).all() and not rows["stored"].any()


def test_labelled_data_runs_once_and_is_scored_by_sample_id(compare, computed):
    planted = mmcd.generate("C-0 C-0", n=90, clusters=3)
    tables = {name: modality.to_frame() for name, modality in planted.data.items()}
    datasets = {
        "shuffled": (planted.data, planted.truth.sample(frac=1, random_state=0)),
        "half labelled": (tables, planted.truth.astype(str).where(np.arange(90) % 2 == 0)),
        "array": (planted.data, planted.truth.to_numpy()),
    }
    rows = compare(datasets, [correlate, "consensus"])
    assert rows["method"].tolist() == ["correlate", "consensus"] * 3
    assert rows["clustering"].tolist() == ["leiden", "stable"] * 3
    assert rows["ami"].tolist() == [1.0] * 6
    pd.testing.assert_frame_equal(compare(datasets, [correlate, "consensus"]), rows)
    assert len(computed) == 6
    datasets["array"] = planted.data, np.arange(90) % 3
    assert compare(datasets, [correlate])["ami"].iloc[-1] < 0.1


def test_seconds_include_the_integrator(compare):
    rows = compare(["Easy"], {"slow": lambda data: time.sleep(0.05) or correlate(data)})
    assert (rows["seconds"] >= 0.05).all()


def test_stored_rows_are_used_on_their_grid_and_claim_no_time(compare, computed):
    rows = compare(["Split"], {"baseline": "concatenate"}, n=2500, instances=3)
    stored = experiments.load("integration").query("problem == 'Split' and clustering == 'leiden'")
    expected = stored.query("method == 'concatenate' and instance < 3")["ami"].tolist()
    assert rows["ami"].tolist() == pytest.approx(expected, abs=0.03)
    assert rows["ami"].tolist()[1:] == expected[1:] and len(computed) == 1
    assert rows["stored"].tolist() == rows["seconds"].isna().tolist() == [False, True, True]


def test_a_second_call_runs_only_the_new_and_the_changed(compare, computed):
    compare(["Easy"], {"mine": define_function(CELL), "mean": "mean"})
    computed.clear()
    moved = define_function("\n\n# A comment\n" + CELL, "<another kernel>")
    compare(["Easy"], {"mine": moved, "mean": "mean"}, instances=3)
    assert [(cell.instance, method) for cell, method, _ in computed] == [(2, "mine"), (2, "mean")]
    computed.clear()
    compare(["Easy"], {"mine": define_function(CELL.replace("50", "3")), "mean": "mean"})
    assert [method for _, method, _ in computed] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("WIDTH = 50", "WIDTH = 49"),
        ("return 1", "return 2"),
        ("power = 1", "power = 3"),
        ("values **", "values *"),
        ('"X1"', '"X2"'),
        ("offset=0", "offset=1"),
        ("np.corrcoef", "np.cov"),
        ("+ offset", "- offset"),
    ],
)
def test_the_fingerprint_covers_all_that_a_function_refers_to(old, new):
    first, second, edited = map(define_function, (CELL, CELL, CELL.replace(old, new)))
    assert Fingerprint(first).digest == Fingerprint(second).digest != Fingerprint(edited).digest


@given(st.integers(0, 9), st.integers(0, 9))
def test_the_fingerprint_covers_closures_and_partial_arguments(first, second):
    for bind in (lambda x: lambda: np.full(3, x)), (lambda x: partial(mmcd.integrate.snf, k=x)):
        is_same = Fingerprint(bind(first)).digest == Fingerprint(bind(second)).digest
        assert is_same == (first == second)


def test_a_function_that_cannot_be_pickled_is_never_cached(compare, computed):
    lock = threading.Lock()
    methods = {"mine": lambda data: lock and correlate(data)}
    compare(["Easy"], methods)
    compare(["Easy"], methods)
    assert len(computed) == 4
    with pytest.raises(InputError, match="jobs=1"):
        compare(["Easy"], methods, jobs=2)


def test_workers_run_the_current_code_of_a_reloaded_module(compare, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    scores = []
    for source in CELL, CELL.replace("WIDTH = 50", "WIDTH = 3"):
        (tmp_path / "own_method.py").write_text(source.replace("@functools.cache", ""))
        monkeypatch.delitem(sys.modules, "own_method", raising=False)
        methods = {"mine": importlib.import_module("own_method").integrate}
        parallel = compare(["Easy"], methods, jobs=2)["ami"].tolist()
        assert parallel == compare(["Easy"], methods, cache_directory=None)["ami"].tolist()
        scores.append(parallel)
    assert scores[0] != scores[1]


def test_a_dask_cluster_gives_the_serial_rows(compare):
    from distributed import LocalCluster

    datasets = {"Easy": "Easy", "own": mmcd.generate("Noisy", n=60, clusters=3)}
    methods = {"mine": define_function(CELL.replace("@functools.cache", "")), "mean": "mean"}
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        rows = compare(datasets, methods, scheduler=cluster.scheduler_address)
    serial = compare(datasets, methods, cache_directory=None)
    pd.testing.assert_frame_equal(rows.drop(columns="seconds"), serial.drop(columns="seconds"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_names_the_method_and_the_line(compare, jobs):
    broken = define_function(CELL.replace('"X1"', '"rna"').replace("@functools.cache", ""))
    with pytest.raises(FailedCellsError) as raised:
        compare(["Easy"], {"mine": broken}, jobs=jobs, instances=50)
    message = str(raised.value)
    assert "'mine' failed with KeyError" in message and "select_features, line 18" in message
    assert 'return data["rna"].values' in message and len(message.splitlines()) < 8


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("problem", ["Easy", "Noisy", "2Rand"])
def test_distances_are_refused_and_a_zero_diagonal_is_not(compare, metric, problem):
    def compute_distances(data):
        return cdist(join_features(data), join_features(data), metric)

    def compute_affinities(data):
        return (1 - np.eye(len(data.ids))) / (1 + compute_distances(data))

    with pytest.raises(FailedCellsError, match=r"'compute_distances'.*looks like distances"):
        compare([problem], [compute_distances], instances=1)
    assert len(compare([problem], [compute_affinities], instances=1)) == 1


PLANTED = mmcd.generate(n=30, clusters=2)


@pytest.mark.parametrize(
    ("datasets", "methods", "options", "message"),
    [
        (["Eazy"], ["snf"], {}, "'Eazy'"),
        (["Easy"], {"mine": "snff"}, {}, "'snff'"),
        (["Easy"], [], {}, "methods=.* is empty"),
        (["Easy"], [lambda data: 0, lambda data: 1], {}, "distinct name"),
        ({"own": PLANTED.data}, ["snf"], {}, r"not a problem or \(data, labels\)"),
        ({"own": (PLANTED.data, [0, 1])}, ["snf"], {}, "2 labels for 30 samples"),
        ({"own": (PLANTED.data, PLANTED.groups)}, ["snf"], {}, "one column"),
        ({"own": (PLANTED.data, pd.Series(range(30)))}, ["snf"], {}, "share no sample id"),
        ({"own": PLANTED}, ["snf"], {"fractions": [0.5]}, "only to generated problems"),
    ],
)
def test_bad_arguments_are_refused(compare, datasets, methods, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compare(datasets, methods, **options)
    assert not list(tmp_path.iterdir())
