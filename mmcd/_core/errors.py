"""The exceptions that mmcd raises, the formatting of their messages, and argument checks."""

import importlib
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from types import ModuleType
from typing import Any

MAX_MESSAGE_LENGTH = 1600
MAX_MESSAGE_LINES = 20

_format_value = reprlib.Repr(maxlevel=2, maxstring=80, maxother=80).repr


def truncate_message(message: str) -> str:
    """Return `message` cut to one screen, keeping its start (the cause) and end (the remedy)."""
    lines = message.split("\n")
    if len(lines) > MAX_MESSAGE_LINES:
        message = "\n".join([*lines[: MAX_MESSAGE_LINES - 5], "[...]", *lines[-4:]])
    if len(message) > MAX_MESSAGE_LENGTH:
        message = f"{message[: MAX_MESSAGE_LENGTH - 507]} [...] {message[-500:]}"
    return message


class _TruncatedError(Exception):
    def __str__(self) -> str:
        return truncate_message(super().__str__())


class InputError(_TruncatedError, ValueError):
    """The data or an argument is invalid; the message names the parameter and the value."""


class TooLargeError(_TruncatedError, MemoryError):
    """The job exceeds the available memory; the message gives the estimate and an alternative."""


class MissingDependencyError(_TruncatedError, ImportError):
    """An optional package is unavailable; the message gives the command that installs it."""


def format_option(name: str, value: object = ...) -> str:
    """Return a keyword argument in Python's spelling, in the backticks that the command looks for.

    Examples
    --------
    >>> format_option("id_column", "MRN"), format_option("time")
    ("`id_column='MRN'`", '`time=`')
    """
    return f"`{name}={'' if value is ... else _format_value(value)}`"


def format_names(names: Iterable[object], max_count: int = 4) -> str:
    """Return the first `max_count` names, quoted, and the count of the others."""
    names = list(names)
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(_format_value(str(name)) for name in names[:max_count]) + remainder


def check_choice(parameter: str, value: Any, choices: Collection[str]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        option = format_option(parameter, value)
        raise InputError(f"{option} is not known. Choose from: {', '.join(choices)}.")


def check_count(parameter: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int, or raise InputError unless it is an integer within the bounds."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or value < minimum or (maximum is not None and value > maximum):
        bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise InputError(f"{format_option(parameter, value)} must be an integer {bounds}.")
    return int(value)


def check_number(parameter: str, value: Any, minimum: float, maximum: float = 1e12) -> float:
    """Return `value` as a float, or raise InputError unless it is a number within the bounds."""
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        option = format_option(parameter, value)
        raise InputError(f"{option} must be a number from {minimum:g} to {maximum:g}.")
    return float(value)


def resolve_function(
    parameter: str, value: str | Callable[..., Any], functions: Mapping[str, Callable[..., Any]]
) -> Callable[..., Any]:
    """Return `functions[value]`, or `value` itself if it is callable."""
    if callable(value):
        return value
    check_choice(parameter, value, functions)
    return functions[value]


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise MissingDependencyError that names the `extra` to install."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # incompatible package versions raise arbitrary exception types
        missing_module = error.name if isinstance(error, ModuleNotFoundError) else None
        is_missing = f"{module}.".startswith(f"{missing_module}.")
        state = "is not installed" if is_missing else f"is installed but does not load ({error})"
        raise MissingDependencyError(
            f"This needs {module}, which {state}. In a clone of mmcd, run: "
            f'pip install {"" if is_missing else "--upgrade "}".[{extra}]"'
        ) from error
