"""Run tasks on local processes or a Dask cluster, and cache their rows."""

import asyncio
import json
import linecache
import logging
import pickle
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import pandas as pd

from mmcd._core.errors import InputError, check_count, import_optional, truncate_message
from mmcd._core.files import write_atomically
from mmcd._core.resources import get_thread_count, limit_threads
from mmcd.experiments._fingerprint import (
    Fingerprint,
    compute_digest,
    compute_package_digest,
    is_library_file,
)
from mmcd.experiments._spec import Cell, Spec
from mmcd.experiments._task import Instance, Key, Rows, Task, create_tasks, select_tasks

# A Dask worker has several threads, and a task sets the BLAS thread count of the whole process.
_task_lock = threading.Lock()


class FailedCellsError(RuntimeError):
    """Some cells raised an error. The others are cached, and the next run retries only these."""


class _Failure(NamedTuple):
    """An exception, and its last frame in the user's code. Only the parent has a cell's source."""

    message: str
    frame: tuple[str, int, str] | None = None

    def __str__(self) -> str:
        if self.frame is None:
            return self.message
        path, line_number, function = self.frame
        line = linecache.getline(path, line_number).strip()
        return f"{self.message}\n  in {function}, line {line_number} of {path}\n    {line}"


class _Outcome(NamedTuple):
    cell: Cell
    rows: dict[Key, Rows]
    failures: list[_Failure]


def _describe_failure(method: str, error: Exception) -> _Failure:
    message = f"Method {method!r} failed with {type(error).__name__}: {str(error)[:300]}"
    for frame, line_number in reversed(list(traceback.walk_tb(error.__traceback__))):
        code = frame.f_code
        if not is_library_file(frame.f_globals.get("__file__") or code.co_filename):
            return _Failure(message, (code.co_filename, line_number, code.co_name))
    return _Failure(message)


def run_task(task: Task | bytes) -> _Outcome:
    """Run on one thread, so that the rows don't depend on the machine's core count."""
    task = task if isinstance(task, Task) else pickle.loads(task)
    outcome = _Outcome(task.cell, defaultdict(list), [])
    with _task_lock, limit_threads(1):
        instance = Instance(task)
        for method in task.methods:
            try:
                start = time.process_time()
                rows = list(instance.run(method))
                cpu_seconds = (time.process_time() - start) / len(rows)
                for key, row in rows:
                    outcome.rows[key].append(row | {"cpu_seconds": cpu_seconds})
            except Exception as error:
                outcome.failures.append(_describe_failure(method.name, error))
    return outcome


def _serialise_tasks(tasks: Iterable[Task], modules: set) -> Iterator[bytes]:
    """Pickle the user's `modules` by value: a worker may lack them, or hold an older import."""
    for task in tasks:
        with ExitStack() as stack:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                payload = cloudpickle.dumps(task)
            except (pickle.PicklingError, TypeError) as error:
                raise InputError(
                    f"A method can't be sent to a worker: {error}. Set `jobs=1`."
                ) from None
        yield payload


def _run_on_processes(tasks: Iterable[bytes], jobs: int) -> Iterator[_Outcome]:
    from joblib import Parallel, delayed

    pool = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    try:
        yield from pool(delayed(run_task)(task) for task in tasks)
    except BrokenExecutor as error:
        raise FailedCellsError("A worker was killed, perhaps for lack of memory.") from error


def _run_on_cluster(tasks: Iterable[bytes], scheduler: str) -> Iterator[_Outcome]:
    distributed = import_optional("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    log = logging.getLogger("distributed.client")
    log.addFilter(_is_not_cancellation)
    killed_error = None
    try:
        with client:
            futures = [client.submit(run_task, task, pure=False) for task in tasks]
            for future in distributed.as_completed(futures):
                try:
                    yield future.result()
                except distributed.KilledWorker as error:
                    killed_error = error
    except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
        raise FailedCellsError(f"The Dask scheduler at {scheduler} stopped answering.") from error
    finally:
        log.removeFilter(_is_not_cancellation)
    if killed_error:
        raise FailedCellsError(str(killed_error))


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """Filter out the traceback that a client logs when it is closed while reconnecting."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def get_cache_directory(output_directory: str | Path | None, spec: Spec) -> Path | None:
    return None if output_directory is None else Path(output_directory, ".cells", spec.name)


def _get_cache_paths(tasks: list[Task], directory: Path) -> tuple[dict[Key, Path], set]:
    """Return a path for each key, named by all that its rows depend on, and the user's modules."""
    fingerprints: dict[int, Fingerprint] = {}
    paths = {}
    for task in tasks:
        for method in task.methods:
            for name, clusterer in method.clusterers.items():
                inputs = task.source, method.integrator, clusterer
                fingerprints |= {id(x): Fingerprint(x) for x in inputs if id(x) not in fingerprints}
                key = task.cell, method.name, name
                digests = [compute_package_digest(), *(fingerprints[id(x)].digest for x in inputs)]
                digest = compute_digest(key, digests, task.n, task.k, task.seed, task.extra_scores)
                paths[key] = directory / f"{digest}.json"
    return paths, {module for value in fingerprints.values() for module in value.modules}


def run_tasks(
    tasks: list[Task],
    cache_directory: Path | None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    fail_fast: bool = False,
) -> dict[Key, Rows]:
    """Return the rows of every key, from the cache or from a run."""
    from tqdm.auto import tqdm

    jobs = get_thread_count() if jobs is None else check_count("jobs", jobs, 1)
    paths, modules = _get_cache_paths(tasks, cache_directory or Path())
    rows: dict[Key, Rows] = {}
    if cache_directory:
        cache_directory.mkdir(parents=True, exist_ok=True)
        for key, path in paths.items():
            with suppress(FileNotFoundError, ValueError):  # a power cut can leave a file empty
                rows[key] = json.loads(path.read_bytes())
    pending = select_tasks(tasks, lambda key: key not in rows)
    if not pending:
        return rows

    failures: dict[_Failure, list[Cell]] = defaultdict(list)
    queue = takewhile(lambda _: not (fail_fast and failures), pending)
    if scheduler:
        outcomes = _run_on_cluster(_serialise_tasks(queue, modules), scheduler)
    elif (jobs := min(jobs, len(pending))) > 1:
        outcomes = _run_on_processes(_serialise_tasks(queue, modules), jobs)
    else:
        outcomes = map(run_task, queue)
    counts = {"total": len(tasks), "initial": len(tasks) - len(pending)}
    for outcome in tqdm(outcomes, **counts, unit="cell", smoothing=0, disable=not progress):
        rows |= outcome.rows
        for key in outcome.rows if cache_directory else ():
            write_atomically(paths[key], json.dumps(rows[key]))
        for failure in outcome.failures:
            failures[failure].append(outcome.cell)
    if failures:
        reports = [
            f"{failure}\n  on {len(cells)} of {len(tasks)} cells, first on {min(cells)}"
            for failure, cells in failures.items()
        ]
        raise FailedCellsError(truncate_message("\n".join(reports)))
    return rows


def build_table(spec: Spec, tasks: list[Task], rows: Mapping[Key, Rows]) -> pd.DataFrame:
    """Return the rows in grid order, with a column for each axis that the grid uses."""
    keys = (key for task in tasks for key in task.list_keys())
    table = pd.DataFrame(
        key[0]._asdict() | {"method": key[1], "clustering": key[2]} | row
        for key in keys
        for row in rows.get(key, ())
    )
    is_used = {"modalities": any(spec.modalities), "drop_partial": any(spec.drop_partial)}
    is_used |= dict.fromkeys(("partial_by", "fraction"), any(spec.fractions))
    return table.drop(columns=[axis for axis in is_used if not is_used[axis]]).round(5)


def run(
    spec: Spec,
    *,
    folder: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run every cell of a grid.

    Parameters
    ----------
    folder
        The directory that caches finished cells, so that a later call resumes. By default none.
    jobs, scheduler
        The number of processes, by default one per core; or the address of a Dask scheduler.

    Returns
    -------
    DataFrame
        A row for each cell, method and clusterer.
    """
    tasks = create_tasks(spec)
    cache_directory = get_cache_directory(folder, spec)
    rows = run_tasks(tasks, cache_directory, jobs=jobs, scheduler=scheduler, progress=progress)
    table = build_table(spec, tasks, rows)
    table.attrs["cpu_seconds"] = round(table["cpu_seconds"].sum())
    return table.drop(columns=["seconds", "cpu_seconds"])
