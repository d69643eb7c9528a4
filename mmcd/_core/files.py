"""Atomic writes, checks of output paths, and a lock on the output directory."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mmcd._core.errors import InputError, format_option

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replace_atomically(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success. An OSError names `path`."""
    temporary_path = Path(path).with_name(f".mmcd-{uuid.uuid4().hex[:8]}.part")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or temporary_path) == str(temporary_path):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def replace_entries(directory: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a staging directory whose files replace `names` in `directory`: all of them or none.

    `names` are the relative paths of the previous output. The caller holds `lock_directory`.
    """
    work_directory = directory / ".mmcd-staging"
    staging, backup = work_directory / "new", work_directory / "old"
    shutil.rmtree(work_directory, ignore_errors=True)  # left by a killed process
    staging.mkdir(parents=True)
    try:
        yield staging
        staged = [path.relative_to(staging) for path in staging.rglob("*") if path.is_file()]
        moves = [(directory / name, backup / name) for name in (*map(Path, names), *staged)]
        moves += [(staging / name, directory / name) for name in staged]
        with ExitStack() as rollback:
            for source, target in moves:
                if source.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)  # Windows refuses if another program has it open
                    rollback.callback(target.replace, source)
            rollback.pop_all()
    finally:
        shutil.rmtree(work_directory, ignore_errors=True)


def write_atomically(path: str | PathLike[str], text: str) -> None:
    """Replace `path` with `text`, in UTF-8."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` atomically, with its index if that is named, and with formulas escaped."""
    table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biu":
            # to_csv's own float_format is slower.
            format_cell = "{:.6g}".format if dtype.kind == "f" else _escape_formula
            table.isetitem(index, table.iloc[:, index].astype(object).map(format_cell, "ignore"))
    header = [_escape_formula(name) for name in table]
    with replace_atomically(path) as file:
        table.to_csv(file, header=header, index=False, lineterminator="\n")


def _escape_formula(cell: object) -> str:
    text = str(cell)
    is_formula = text.startswith(_FORMULA_PREFIXES) and not text.removeprefix("-").isdecimal()
    return f"'{text}" if is_formula else text


def check_targets(targets: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise InputError if a target is unwritable, is an input, or exists without `overwrite`."""
    inputs = [path for path in inputs if path.exists()]
    for target in targets:
        directory = next(filter(Path.exists, target.absolute().parents), target.parent)
        if not directory.is_dir() or not os.access(directory, os.W_OK):
            raise InputError(f"{directory} is not a writable directory.")
        if not target.exists():
            continue
        if not target.is_file():
            raise InputError(f"{target} is not a file. Choose another path.")
        if any(target.samefile(path) for path in inputs):
            raise InputError(f"{target} is one of the inputs. Choose another path.")
        if not overwrite:
            option = format_option("overwrite", True)
            raise InputError(f"{target} exists. Choose another path, or set {option}.")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other runs from `directory`. It is created if absent, and removed if left empty."""
    from filelock import FileLock, SoftFileLock, Timeout

    with ExitStack() as stack:
        for path in reversed((directory, *directory.parents)):
            if not path.exists():
                path.mkdir(exist_ok=True)
                stack.callback(_remove_if_unused, path)
        lock_file = directory / ".mmcd.lock"
        try:
            try:
                stack.enter_context(FileLock(lock_file, blocking=False))
                stack.callback(_remove_if_unused, lock_file)
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP):
                    raise
                _remove_if_unused(lock_file)  # some network file systems have no flock
                stack.enter_context(SoftFileLock(directory / ".mmcd.pid", blocking=False))
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {directory}. Wait, or choose another directory. "
                f"If that run was killed, delete {error.lock_file}."
            ) from None
        yield


def _remove_if_unused(path: Path) -> None:
    with suppress(OSError):  # a directory with files; on Windows, an open file
        path.rmdir() if path.is_dir() else path.unlink()
