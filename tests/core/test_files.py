"""Atomic writes and directory locks."""

import errno
import os
from pathlib import Path

import pytest

from mmcd import InputError
from mmcd._core.files import lock_directory, replace_atomically, replace_entries

PREVIOUS_OUTPUT = {"labels.csv": "old", "figures/stale.svg": "old", "figures/mine.png": "user"}
OUTPUT_NAMES = "labels.csv", "figures/stale.svg", "report.html"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def test_a_failed_write_names_its_target(tmp_path):
    with pytest.raises(OSError, match=r"No space.*a\.csv"), replace_atomically(tmp_path / "a.csv"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert not read_files(tmp_path)


def test_staged_files_replace_the_previous_output_only(tmp_path):
    write_files(tmp_path, PREVIOUS_OUTPUT)
    staged = {"labels.csv": "new", "tables/levels.csv": "new"}
    with replace_entries(tmp_path, OUTPUT_NAMES) as staging:
        write_files(staging, staged)
        assert (tmp_path / "labels.csv").read_text() == "old"
    assert read_files(tmp_path) == staged | {"figures/mine.png": "user"}


@pytest.mark.parametrize("failing_move", range(4))
def test_a_failed_move_restores_the_previous_output(failing_move, tmp_path, monkeypatch):
    move_indices, replace = iter(range(100)), Path.replace

    def replace_or_fail(source, target):
        if next(move_indices) == failing_move:
            raise PermissionError("The file is open in another program")
        return replace(source, target)

    write_files(tmp_path, PREVIOUS_OUTPUT)
    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(PermissionError), replace_entries(tmp_path, OUTPUT_NAMES) as staging:
        write_files(staging, {"labels.csv": "new", "report.html": "new"})
    assert read_files(tmp_path) == PREVIOUS_OUTPUT


@pytest.mark.parametrize("flock_error", [None, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_lock_excludes_a_second_run_and_leaves_no_file(flock_error, tmp_path, monkeypatch):
    def fail_flock(*arguments):
        raise OSError(flock_error, os.strerror(flock_error))

    if flock_error:
        monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_flock)
    directory = tmp_path / "parent" / "output"
    with lock_directory(directory):
        for _ in range(2):
            with pytest.raises(InputError, match="Another run"), lock_directory(directory):
                pass
    assert not list(tmp_path.iterdir())
