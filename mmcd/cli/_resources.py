"""The commands for the example data, the book and its experiments."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import mmcd
from mmcd.cli._messages import join_arguments
from mmcd.cli._options import Overwrite


def example(
    name: Annotated[
        str, Argument(help="One of: {examples/_examples.py:_MODALITIES}.")
    ] = "nutrimouse",
    out: Annotated[Path | None, Option(help="The directory; by default, NAME.")] = None,
) -> None:
    """Write an example data set as CSV files to try."""
    directory = out or Path(name)
    paths = mmcd.examples.write(name, directory).values()
    command = ["mmcd", "detect", *paths, "--labels", directory / "labels.csv", "--out", "results"]
    typer.echo(f"Wrote {name} to {directory}. Next:\n\n  {join_arguments(map(str, command))}")


def book(
    out: Annotated[Path, Option(help="A new directory, or a previous book.")] = Path("_build/book"),
    size: Annotated[str, Option(help="stored, or quick or paper to run again.")] = "stored",
) -> None:
    """Execute the notebooks and build the book."""
    from mmcd.book import BookError, build, list_omissions

    try:
        front_page = build(out, size)
    except BookError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None
    typer.echo("\n".join([*list_omissions(), f"The book is built. Open {front_page}"]))


def notebooks(directory: Annotated[Path, Argument(help="The output directory.")]) -> None:
    """Copy the book's notebooks out for editing. Nothing is overwritten."""
    from mmcd.book import copy_notebooks

    written, existing = copy_notebooks(directory)
    for file in existing:
        typer.echo(f"Kept your {file}")
    count = sum(file.suffix == ".ipynb" for file in written)
    typer.echo(f"Copied {count} notebooks and the manual to {directory}. Open them in jupyter lab.")


def experiment(
    name: Annotated[str, Argument(help="Such as integration, or a notebook that holds a grid.")],
    size: Annotated[str, Option(help="quick or paper.")] = "paper",
    out: Annotated[Path, Option(help="The directory for the table.")] = Path("mmcd-results"),
    jobs: Annotated[int | None, Option(help="Processes; by default, one per core.")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.")] = None,
    method: Annotated[list[str] | None, Option(help="Replace only its rows. Repeatable.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run an experiment and write its table. If interrupted, the same command resumes."""
    spec = mmcd.experiments.spec(name, size, methods=method or None)
    try:
        file = mmcd.experiments.run_and_store(
            spec, out, overwrite=overwrite, update=bool(method), jobs=jobs, scheduler=scheduler
        )
    except mmcd.experiments.FailedCellsError as error:
        typer.echo(f"{error}\nThe same command retries them, and keeps the rest.", err=True)
        raise typer.Exit(1) from None
    typer.echo(f"Wrote {file}")
