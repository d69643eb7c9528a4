"""Run each job of a benchmark in a fresh process, and store its rows in one table."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import psutil
from filelock import FileLock
from threadpoolctl import threadpool_info

from mmcd.experiments import read_table, write_table

DIRECTORY = Path(__file__).resolve().parent
CACHE_DIRECTORY = Path.home() / ".cache" / "mmcd-benchmarks"
# These restrict the BLAS to an older processor, or make each import compile its source again.
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass
class Job:
    """`function(**key)` yields rows, which get `key` as their first columns.

    `environment` names a file in requirements/, for a peer that mmcd's environment lacks.
    """

    function: Callable[..., Iterable[dict]]
    key: dict
    environment: str | None = None

    @property
    def name(self):
        return "/".join(map(str, self.key.values()))


def create_parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="the jobs whose name matches")
    parser.add_argument("--again", action="store_true", help="repeat jobs that have rows")
    parser.add_argument("--list", action="store_true", help="print the jobs and run none")
    parser.add_argument("--max-samples", type=int, help="limit each job's n, for a smoke test")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count())
    parser.add_argument("--out", type=Path, default=DIRECTORY.parent / "results")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    return parser


def run_jobs(name, jobs, options, arguments=""):
    """Run the selected jobs. The table is stored after each, so an interrupted run resumes."""
    jobs = {job.name: job for job in (_limit_samples(job, options.max_samples) for job in jobs)}
    if options.child:
        job_name, output_file = options.child
        rows = list(jobs[job_name].function(**jobs[job_name].key))
        Path(output_file).write_text(json.dumps(rows, default=float))
        return
    command = f"./run python benchmarks/{name}.py {arguments}".strip()
    lock = FileLock(CACHE_DIRECTORY / f"{name}.lock")  # two runs may fill in one table
    failed = []
    for job in jobs.values():
        with lock:
            is_stored = job.name in set(_read_stored(name, options.out)["job"])
        if not re.search(options.only, job.name) or (is_stored and not options.again):
            continue
        print(job.name, flush=True)
        if options.list:
            continue
        try:
            rows = _run_in_subprocess(job, options.threads)
        except subprocess.CalledProcessError as error:
            print(error.output, file=sys.stderr, flush=True)
            failed.append(job.name)
            continue
        print(rows.drop(columns=["job", *job.key]).to_string(index=False), flush=True)
        with lock:
            _store_rows(name, rows, jobs, options.out, command)
    if failed:
        sys.exit(f"These jobs failed, and their rows were not renewed: {', '.join(failed)}")


def _limit_samples(job, max_samples):
    if max_samples is None or "n" not in job.key:
        return job
    return replace(job, key=job.key | {"n": min(job.key["n"], max_samples)})


def _read_stored(name, directory):
    exists = (directory / f"{name}.csv").exists()
    return read_table(name, directory) if exists else pd.DataFrame({"job": []})


def _store_rows(name, rows, jobs, directory, command):
    """Replace one job's rows, and drop the rows and columns of jobs that no longer exist."""
    stored = _read_stored(name, directory)
    kept = stored[stored["job"].isin(jobs.keys() - set(rows["job"]))].dropna(axis=1, how="all")
    table = pd.DataFrame([*kept.to_dict("records"), *rows.to_dict("records")])
    table = table.sort_values("job", key=lambda names: names.map(list(jobs).index), kind="stable")
    keys = ["job", *(column for job in jobs.values() for column in job.key)]
    table = table.reindex(columns=list(dict.fromkeys([*keys, *table])))
    environments = sorted({job.environment for job in jobs.values()} - {None})
    peers = [line for environment in environments for line in _read_requirements(environment)]
    manifest = {"command": command, "hardware": _describe_hardware(), "peers": peers}
    write_table(name, table.round(5).convert_dtypes(), directory, **manifest)


def _run_in_subprocess(job, threads):
    variables = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    variables |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    python = sys.executable
    if job.environment:
        requirements = _read_requirements(job.environment)
        python = create_environment("-".join(requirements), requirements)
    # A run changes results/, which must not mark its own later rows as dirty.
    is_dirty = call_git("status", "--porcelain", "--", "mmcd", "benchmarks")
    commit = call_git("rev-parse", "--short", "HEAD") + ("-dirty" if is_dirty else "")
    with tempfile.NamedTemporaryFile("r") as file:
        _check_output(python, *sys.argv, "--child", job.name, file.name, env=variables)
        rows = [{"job": job.name} | job.key | row for row in json.load(file)]
    return pd.DataFrame(rows).assign(threads=threads, commit=commit)


def _check_output(*command, env=None):
    return subprocess.check_output(command, env=env, stderr=subprocess.STDOUT, text=True)


def call_git(*arguments):
    return _check_output("git", "-C", DIRECTORY.parent, *arguments).strip()


def _read_requirements(environment):
    lines = (DIRECTORY / "requirements" / f"{environment}.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def create_environment(name, requirements):
    """Return the Python of a cached virtual environment that shares mmcd's NumPy and BLAS."""
    directory = CACHE_DIRECTORY / name
    python, marker = directory / "bin" / "python", directory / "installed"
    if not marker.exists():
        venv.create(directory, system_site_packages=True, clear=True, symlinks=True)
        _check_output(python, "-m", "pip", "install", *requirements)
        marker.touch()
    return python


def _describe_hardware():
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return (
        f"{psutil.cpu_count()} cores of {processor or os.uname().machine}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux, "
        f"{blas['internal_api']} {blas['version']}"
    )
