"""Digests that change whenever a function's code, or anything that it refers to, changes."""

import dis
import hashlib
import inspect
import json
import pickle
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

_PACKAGE = Path(__file__).parents[1]
_STAGES = "_core types prepare synthetic similarity integrate network cluster pipeline experiments"
_LIBRARY_DIRECTORIES = (
    str(_PACKAGE),
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def compute_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


@cache
def compute_package_digest() -> str:
    paths = sorted(path for stage in _STAGES.split() for path in (_PACKAGE / stage).rglob("*.py"))
    return compute_digest([path.read_text(encoding="utf-8") for path in paths])


def is_library_file(path: str) -> bool:
    return any(Path(path).is_relative_to(directory) for directory in _LIBRARY_DIRECTORIES)


def _iterate_names(code: CodeType, opname: str) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == opname)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant, opname)


class Fingerprint(pickle.Pickler):
    """A pickle's `digest`, with the user's code by value and a library's by name and file time.

    File names and line numbers are left out, because they differ between notebook kernels. A value
    that can't be pickled gets a random digest. `modules` holds the user's modules that it reached.
    """

    def __init__(self, value: object) -> None:
        checksum = hashlib.sha256()
        super().__init__(SimpleNamespace(write=checksum.update), protocol=5)
        self.fast = True  # disables the memo, which depends on object identity
        self.modules: set[ModuleType] = set()
        self._visited: dict[object, int] = {}
        try:
            self.dump(value)
        except pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError:
            checksum.update(uuid.uuid4().bytes)
        self.digest = checksum.hexdigest()

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
        if isinstance(value, FunctionType | type | ModuleType):
            return self._describe_definition(value)
        if callable(value) and hasattr(value, "__wrapped__"):  # such as a cached function
            return [value.__wrapped__]
        return [value.fget] if isinstance(value, property) else None

    def _describe_definition(self, value: Any) -> object:
        if value in self._visited:
            return self._visited[value]
        self._visited[value] = len(self._visited)
        is_function = isinstance(value, FunctionType)
        module = sys.modules.get(value.__globals__.get("__name__")) if is_function else None
        module = module if is_function else inspect.getmodule(value)
        path = getattr(module, "__file__", None)
        if module and module.__name__ != "__main__":
            if not path or is_library_file(path) or not path.endswith(".py"):
                modified = path and Path(path).stat().st_mtime
                # A decorator keeps the user's function, and its own settings, as attributes.
                attributes = vars(value).values() if is_function else ()
                decorated = [x for x in attributes if callable(x) or isinstance(x, str)]
                return [module.__name__, value.__name__, modified, decorated]
            self.modules.add(module)
        if not is_function:
            members = [
                item for item in vars(value).items() if callable(item[1]) or item[0][:2] != "__"
            ]
            return [members, getattr(value, "__bases__", ())]
        code = value.__code__
        return [
            code,
            value.__defaults__,
            value.__kwdefaults__,
            [cell.cell_contents for cell in value.__closure__ or ()],
            [value.__globals__.get(name) for name in _iterate_names(code, "LOAD_GLOBAL")],
            [_read_module_time(name) for name in _iterate_names(code, "IMPORT_NAME")],
        ]


def _read_module_time(name: str) -> float | None:
    """Return the modification time of a module that a function imports in its body."""
    try:
        return Path(find_spec(name).origin).stat().st_mtime  # type: ignore[arg-type, union-attr]
    except ImportError, OSError, AttributeError, TypeError, ValueError:
        return None
