"""The runner: the same rows however a run is divided, stopped or broken."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pandas as pd
import psutil
import pytest

from mmcd import InputError, experiments
from mmcd.cli import main
from mmcd.experiments import FailedCellsError, _runner
from mmcd.experiments._spec import list_cells

SPEC = experiments.spec(
    "integration",
    n=120,
    k=8,
    problems=["Noisy", "Split"],
    instances=8,
    methods=["snf", "mean"],
    clusterings=["leiden", "spectral"],
)
SMALL_SPEC = replace(SPEC, instances=2, clusterings=["leiden"])
CELLS = list_cells(SPEC)

RUN_SCRIPT = """
import json, sys
from mmcd import experiments
spec, folder, options = map(json.loads, sys.argv[1:])
experiments.run(experiments.Spec(**spec), folder=folder, **options).to_csv(f"{folder}/rows.csv")
"""


def run(spec, **options):
    return experiments.run(spec, **{"jobs": 1, "progress": False} | options)


@pytest.fixture(scope="module")
def serial():
    return run(SPEC)


@pytest.fixture
def computed(monkeypatch):
    """The cells that this process runs, in order."""
    cells, run_task = [], _runner.run_task

    def record_task(task):
        cells.append(task.cell)
        return run_task(task)

    monkeypatch.setattr(_runner, "run_task", record_task)
    return cells


@contextmanager
def start_process(*arguments):
    """A Python process, killed with its children when the block ends."""
    started = psutil.Popen([sys.executable, *map(str, arguments)], stdin=subprocess.DEVNULL)
    try:
        yield started
    finally:
        if started.poll() is None:
            for member in started, *started.children(recursive=True):
                member.kill()
        started.wait()


def start_run(directory, **options):
    return start_process(
        "-c", RUN_SCRIPT, *map(json.dumps, (SPEC.to_json(), str(directory), options))
    )


def wait_until(condition, *processes):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        assert all(member.poll() is None for member in processes)
        time.sleep(0.01)


def list_cache_files(directory):
    return list(directory.glob(".cells/*/*.json"))


def count_cached_cells(directory):
    return len(list_cache_files(directory)) // (len(SPEC.methods) * len(SPEC.clusterings))


def test_there_is_a_row_for_each_cell_method_and_clusterer(serial):
    key = ["problem", "instance", "method", "clustering"]
    assert len(serial) == len(serial.drop_duplicates(key)) == 2 * 8 * 2 * 2
    assert serial["ami"].nunique() > len(serial) / 2


def test_a_row_does_not_depend_on_the_rest_of_the_grid(serial):
    alone = run(
        replace(SPEC, problems="Split", instances=2, methods="mean", clusterings="spectral")
    )
    among = serial.query("problem == 'Split' & instance < 2 & method == 'mean'")
    assert alone.to_csv(index=False) == among.query("clustering == 'spectral'").to_csv(index=False)


def test_an_unknown_method_is_refused_before_anything_runs(computed):
    with pytest.raises(InputError, match=r"'snff'.*snf"):
        run(replace(SPEC, methods=["mean", "snff"]))
    assert not computed


def test_another_seed_gives_other_instances():
    assert set(run(SMALL_SPEC)["modularity"]).isdisjoint(
        run(replace(SMALL_SPEC, seed=1))["modularity"]
    )


def test_a_killed_parallel_run_resumes_with_nothing_lost_or_repeated(serial, computed, tmp_path):
    with start_run(tmp_path, jobs=2) as first:
        wait_until(lambda: count_cached_cells(tmp_path) >= 3, first)
    cached_count = count_cached_cells(tmp_path)
    assert cached_count < len(CELLS)
    assert run(SPEC, folder=tmp_path).to_csv() == serial.to_csv()
    assert len(computed) == len(set(computed)) == len(CELLS) - cached_count


def test_another_spec_does_not_resume_these_cells(computed, tmp_path):
    for spec in SMALL_SPEC, replace(SMALL_SPEC, k=9), SMALL_SPEC:
        run(spec, folder=tmp_path)
    assert computed == 2 * list_cells(SMALL_SPEC)


def test_a_cell_that_a_power_cut_left_empty_is_run_again(computed, tmp_path):
    whole = run(SMALL_SPEC, folder=tmp_path)
    list_cache_files(tmp_path)[0].write_text("")
    computed.clear()
    pd.testing.assert_frame_equal(run(SMALL_SPEC, folder=tmp_path), whole)
    assert len(computed) == 1


def test_a_failed_cell_is_reported_and_is_the_only_one_retried(computed, monkeypatch, tmp_path):
    class FlakyInstance(_runner.Instance):
        def run(self, method):
            if len(computed) == 2 and method.name == "snf":
                raise OSError("no space left")
            return super().run(method)

    monkeypatch.setattr(_runner, "Instance", FlakyInstance)
    with pytest.raises(FailedCellsError, match=r"(?s)'snf'.*no space.*1 of 4.*Noisy.*instance=1"):
        experiments.run_and_store(SMALL_SPEC, tmp_path, jobs=1)
    assert not list(tmp_path.glob("*.csv"))
    experiments.run_and_store(SMALL_SPEC, tmp_path, jobs=1)
    assert computed[4:-1] == [computed[1]]  # the last one is the canary
    assert len(experiments.load("integration", tmp_path)) == 8


def test_a_cluster_that_loses_a_worker_gives_the_serial_rows(serial, tmp_path):
    from distributed import Client

    scheduler_file = tmp_path / "scheduler.json"
    dask = "-m", "dask"
    options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    options += "--scheduler-file", scheduler_file
    with ExitStack() as stack:
        scheduler = stack.enter_context(start_process(*dask, "scheduler", "--port", 0, *options))
        wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"), scheduler
        )
        address = json.loads(scheduler_file.read_text())["address"]
        # Several threads a worker, as `dask worker` has by default.
        worker = *dask, "worker", "--no-nanny", "--nthreads", 2, "--local-directory", tmp_path
        victim, _ = (
            stack.enter_context(start_process(*worker, "--name", name, *options))
            for name in ("victim", "survivor")
        )
        watcher = stack.enter_context(Client(address, set_as_default=False))
        watcher.wait_for_workers(2, timeout=600)
        workers = watcher.scheduler_info()["workers"]
        (victim_address,) = (key for key, info in workers.items() if info["name"] == "victim")

        client = stack.enter_context(start_run(tmp_path, scheduler=address))
        wait_until(
            lambda: count_cached_cells(tmp_path) and watcher.processing()[victim_address], client
        )
        victim.kill()
        assert count_cached_cells(tmp_path) < len(CELLS)
        assert client.wait(600) == 0
    assert (tmp_path / "rows.csv").read_text() == serial.to_csv()


def test_a_scheduler_that_dies_gives_a_message_and_the_run_resumes(
    serial, request, tmp_path, caplog
):
    scheduler_file = tmp_path / "scheduler.json"
    options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    options += "--scheduler-file", scheduler_file
    with (
        ThreadPoolExecutor(1) as pool,
        start_process("-m", "dask", "scheduler", "--port", 0, *options) as scheduler,
        start_process(
            "-m", "dask", "worker", "--no-nanny", "--local-directory", tmp_path, *options
        ),
    ):
        wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"), scheduler
        )
        address = json.loads(scheduler_file.read_text())["address"]
        running = pool.submit(run, SPEC, folder=tmp_path, scheduler=address)
        wait_until(lambda: count_cached_cells(tmp_path) or running.done(), scheduler)
        scheduler.kill()
        with pytest.raises(FailedCellsError, match=f"scheduler at {address} stopped"):
            running.result(600)
    assert "Traceback" not in caplog.text
    computed = request.getfixturevalue("computed")
    cached_count = count_cached_cells(tmp_path)
    assert run(SPEC, folder=tmp_path).to_csv() == serial.to_csv()
    assert len(computed) == len(CELLS) - cached_count < len(CELLS)


def test_the_command_shows_progress_and_never_overwrites_unasked(tmp_path, capsys):
    def run_command(directory, *arguments):
        options = "--size", "quick", "--jobs", "1", "--out", str(directory), *arguments
        with pytest.raises(SystemExit) as stop:
            main(["experiment", "embeddings", *options])
        return stop.value.code, capsys.readouterr().err

    code, progress = run_command(tmp_path, "--method", "pca")
    assert code == 0 and "30/30 [" in progress
    before = (tmp_path / "embeddings.csv").read_bytes()
    code, message = run_command(tmp_path)
    assert code == 1 and "--overwrite" in message
    assert (tmp_path / "embeddings.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": "huge"}, "size='huge'.*quick, paper"),
        ({"K": 5}, "'K'"),
        ({"problems": []}, "problems=.* is empty"),
        ({"n": 20, "k": 25}, "k=25"),
        ({"instances": 0}, "instances=0"),
        ({"fractions": [50]}, "50"),
        ({"partial_by": ["batch"]}, "'batch'"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_runs(changes, message):
    with pytest.raises(InputError, match=message):
        experiments.spec("partial", **changes)
