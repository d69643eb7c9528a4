"""A copy of ./run, with a stub in place of micromamba."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

# The sixth argument is the prefix.
MICROMAMBA_STUB = """#!/bin/sh
echo call >>calls.log
sleep 0.5
test ! -e fail && mkdir "$6" && echo ready >"$6/state"
"""


@pytest.fixture
def start_run(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "run", tmp_path)
    (tmp_path / "environment.yml").write_text("name: mmcd\n")
    (tmp_path / "micromamba").write_text(MICROMAMBA_STUB)
    (tmp_path / "micromamba").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    command = ["./run", "grep", "-q", "ready", ".conda/state"]
    return lambda: subprocess.Popen(command, cwd=tmp_path, env=environment)


@pytest.mark.parametrize("has_stale_lock", [False, True])
def test_simultaneous_first_calls_create_one_environment(has_stale_lock, start_run, tmp_path):
    if has_stale_lock:
        (finished := subprocess.Popen(["true"])).wait()
        (tmp_path / ".conda.lock").symlink_to(f"{socket.gethostname()}:{finished.pid}")
    processes = [start_run() for _ in range(3)]
    assert [process.wait(timeout=60) for process in processes] == [0, 0, 0]
    assert (tmp_path / "calls.log").read_text() == "call\n"
    assert not list(tmp_path.glob(".conda.lock*"))


def test_a_failed_creation_releases_the_lock_and_is_retried(start_run, tmp_path):
    (tmp_path / "fail").touch()
    assert start_run().wait(timeout=60) == 1
    assert not list(tmp_path.glob(".conda.lock*"))
    (tmp_path / "fail").unlink()
    assert start_run().wait(timeout=60) == 0
