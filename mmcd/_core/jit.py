"""Compilation with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compile_kernel[Function: Callable[..., object]](
    **options: Any,
) -> Callable[[Function], Function]:
    """Return numba's `njit` decorator with `nogil`, and a disk cache if a directory is writable."""

    def decorate(function: Function) -> Function:
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no writable directory: each process compiles again
            kernel.enable_caching()
        return kernel  # type: ignore[no-any-return]

    return decorate
