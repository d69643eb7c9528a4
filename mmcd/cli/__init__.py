"""The `mmcd` command. It imports the library only after the arguments are parsed."""

import gc
import io
import sys
from collections.abc import Sequence

import typer

from mmcd._core.errors import InputError, MissingDependencyError, truncate_message
from mmcd.cli._app import LazyHelpCommand, app
from mmcd.cli._assign import predict, validate
from mmcd.cli._detect import detect
from mmcd.cli._messages import join_arguments, translate_options
from mmcd.cli._resources import book, example, experiment, notebooks

for command in detect, predict, validate, example, book, notebooks, experiment:
    app.command(cls=LazyHelpCommand)(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. An error that the user can correct is printed without a traceback."""
    gc.set_threshold(50_000)  # frequent collections take a tenth of a typical run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cp1252, for one, has no Greek letters
    command_line = join_arguments(["mmcd", *(sys.argv[1:] if arguments is None else arguments)])
    try:
        app(arguments, prog_name="mmcd", obj=command_line)
    except (InputError, MissingDependencyError, MemoryError, OSError) as error:
        message = translate_options(truncate_message(str(error))) or "out of memory."
        typer.echo(f"Error: {message}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # skips the collection at exit
