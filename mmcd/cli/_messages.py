"""The library's messages as the command prints them, with flags in place of keywords."""

import ast
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from functools import cache

import typer

from mmcd.cli._app import app

_STRING = r"'(?:[^'\\\n]|\\.)*'" r'|"(?:[^"\\\n]|\\.)*"'

# A quoted string is the user's text. It matches first, so that nothing inside it is translated.
_OPTION = re.compile(
    rf"(?<!\w)(?:{_STRING})(?!\w)"
    rf"|`(?P<keyword>\w+)=(?P<value>(?:{_STRING}|[^`])*+)`"
    r"|`mmcd\.(?:prepare\.)?(?P<function>\w+)`"
)

join_arguments = subprocess.list2cmdline if os.name == "nt" else shlex.join


def translate_options(text: str) -> str:
    """Replace each option that `format_option` marked with its flag, if the command has one."""
    return _OPTION.sub(_translate_match, text)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"Note: {translate_options(note)}")


@cache
def _get_flags() -> dict[str, str]:
    commands = typer.main.get_group(app).commands.values()
    options = [p for command in commands for p in command.params if p.param_type_name == "option"]
    return {str(option.name): option.opts[0] for option in options} | {"rng": "--seed"}


def _translate_match(match: re.Match[str]) -> str:
    flag = _get_flags().get(match["keyword"] or match["function"])
    if flag is None or match["value"] in (None, "", "True"):
        return flag or match[0]
    try:
        value = ast.literal_eval(match["value"])
    except ValueError, SyntaxError, TypeError:  # such as nan, or an abbreviated mapping
        value = match["value"]
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    items = value if isinstance(value, list) and value else [value]
    return " ".join(join_arguments([flag, str(item).replace("\t", "tab")]) for item in items)
