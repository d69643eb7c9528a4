"""The Typer application, and help that lists the choices of the library's own tables."""

import ast
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from mmcd import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class LazyHelpCommand(TyperCommand):
    """Expands `{FILE:NAME}` in help text, on display, to the choices in that table of mmcd."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for parameter in self.params:
            if text := getattr(parameter, "help", None):
                vars(parameter)["help"] = re.sub(r"\{(\S+\.py):(\w+)\}", _format_choices, text)
        super().format_help(ctx, formatter)


def _format_choices(match: re.Match[str]) -> str:
    return ", ".join(_read_choices(*match.groups()))


def _read_choices(file: str, name: str) -> list[str]:
    """Return the items of the tuple, or the keys of the dict, that `file` assigns to `name`.

    The source is parsed, since importing it would load pandas, SciPy and numba.
    """
    source = (Path(__file__).parents[1] / file).read_bytes()
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(target)], ast.Tuple(items)) if target == name:
                return [ast.literal_eval(item) for item in items]
            case ast.Assign([ast.Name(target)], ast.Dict(keys)) | ast.AnnAssign(
                ast.Name(target), _, ast.Dict(keys)
            ) if target == name:
                return [ast.literal_eval(key) for key in keys if key]
    raise LookupError(f"mmcd/{file} assigns no tuple or dict literal to {name}.")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"mmcd {__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Show the version."
)


@app.callback()
def _parse_global_options(version: Annotated[bool, _VERSION] = False) -> None:
    """Find communities in multi-modal data through similarity networks."""
