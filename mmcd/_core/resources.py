"""Limits on threads and memory."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from mmcd._core.errors import TooLargeError

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
# The file with a cgroup's limit, and the fields of memory.stat that count towards it.
_CGROUP_V1 = "memory.limit_in_bytes", "total_(?:rss|shmem)"
_CGROUP_V2 = "memory.max", "(?:anon|shmem)"


@cache
def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _get_native_pools(user_api: str) -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded for the controller to see it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=user_api)


class _BlasLimit:
    """The BLAS has one setting for the whole process, so the last thread to exit restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: list[int] = []
        self._original: Any = None

    @contextmanager
    def _lock_setting(self) -> Iterator[None]:
        """threadpoolctl reserves OpenBLAS for the thread that last set it, until it is cleared."""
        from threadpoolctl import OpenBLASController

        with self._lock:
            yield
            OpenBLASController.clear_controlling_thread()

    @contextmanager
    def apply(self, count: int) -> Iterator[None]:
        with self._lock_setting():
            limiter = _get_native_pools("blas").limit(limits=min([count, *self._counts]))
            self._original = self._original if self._counts else limiter
            self._counts.append(count)
        try:
            yield
        finally:
            with self._lock_setting():
                self._counts.remove(count)
                if self._counts:
                    _get_native_pools("blas").limit(limits=min(self._counts))
                else:
                    self._original.restore_original_limits()


_blas_limit = _BlasLimit()


def get_thread_count() -> int:
    """Return the number of cores, unless `limit_threads` or OMP_NUM_THREADS sets fewer."""
    variable = os.environ.get("OMP_NUM_THREADS", "")
    requested = int(variable) if variable.isdigit() else _count_cores()
    return _thread_limit.get() or max(1, min(_count_cores(), requested))


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Limit mmcd, OpenMP and the BLAS to `count` threads inside the block."""
    openmp = _get_native_pools("openmp")
    with _thread_limit.set(count), openmp.limit(limits=count), _blas_limit.apply(count):
        yield


@contextmanager
def share_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Reuse one pool for every `map_threads` in the block, and limit the BLAS to one thread."""
    if running := _pool.get():
        yield running
        return
    pool = ThreadPoolExecutor(get_thread_count(), initializer=_thread_limit.set, initargs=(1,))
    with _pool.set(pool), _blas_limit.apply(1), pool:
        yield pool


def split_range(stop: int, step: int) -> list[slice]:
    """Return the slices of at most `step` indices that cover range(stop)."""
    return [slice(start, min(start + step, stop)) for start in range(0, stop, step)]


def map_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> list[Output]:
    """Map in threads, preserving order. It is faster only if `function` releases the GIL."""
    items = list(items)
    if min(get_thread_count(), len(items)) <= 1:
        return [function(item) for item in items]
    with share_thread_pool() as pool:
        return list(pool.map(function, items))


def get_available_memory() -> int:
    """Return the bytes that this process can allocate, within its ulimit and cgroup limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    available = [psutil.virtual_memory().available, *_read_cgroup_available()]
    if hasattr(psutil, "RLIMIT_AS"):
        for resource, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(resource)[0]) > 0:
                available.append(limit - size)
    return int(max(min(available), 0))


def _read_cgroup_available(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under each cgroup limit, which psutil does not read.

    A limit covers its group and all descendants. The page cache is reclaimable, so it is excluded.
    """
    memberships = _read_or_empty(root / "proc/self/cgroup")
    for controllers, group in re.findall(r"^\d+:(.*?):(.*)", memberships, re.M):
        if controllers and "memory" not in controllers.split(","):
            continue
        limit_file, field = _CGROUP_V1 if controllers else _CGROUP_V2
        for level in (Path(group), *Path(group).parents):
            directory = root / f"sys/fs/cgroup/{controllers}{level}"
            if (limit := _read_or_empty(directory / limit_file).strip()).isdigit():
                usage = _read_or_empty(directory / "memory.stat")
                yield int(limit) - sum(map(int, re.findall(rf"^{field} (\d+)", usage, re.M)))


def _read_or_empty(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def check_memory(required_bytes: float, job: str, remedy: str) -> None:
    """Raise TooLargeError if `required_bytes` exceeds the available memory."""
    if required_bytes > 1e7 and required_bytes > (available := get_available_memory()):
        sizes = f"{required_bytes / 1e9:.2f} GB, and {available / 1e9:.2f} GB is free"
        raise TooLargeError(f"{job} needs about {sizes}. {remedy}")
