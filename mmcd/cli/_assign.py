"""The commands that apply a saved result to new samples."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mmcd
from mmcd._core.files import check_targets, write_csv
from mmcd.cli._messages import print_notes, translate_options
from mmcd.cli._options import (
    FILE_OPTIONS,
    MATRIX_OPTIONS,
    SURVIVAL_OPTIONS,
    TABLE_METAVAR,
    Files,
    Overwrite,
    Pdf,
    Report,
    Seed,
    Title,
    add_options,
    parse_options,
)
from mmcd.cli._output import RESULT_FILE, reserve_directory, write_output, write_report

Saved = Annotated[Path, Argument(help=f"The directory that detect wrote, or its {RESULT_FILE}.")]
Covariates = Annotated[
    str | None, Option(help="These samples' values of --adjust.", metavar=TABLE_METAVAR)
]


@add_options(FILE_OPTIONS, MATRIX_OPTIONS)
def predict(
    result: Saved,
    files: Files,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    covariates: Covariates = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Assign new samples to the communities of a saved result."""
    from mmcd.cli._inputs import Inputs

    result_path = result / RESULT_FILE if result.is_dir() else result
    inputs = Inputs(files, {"covariates": covariates})
    keywords = parse_options(options, FILE_OPTIONS, MATRIX_OPTIONS)
    check_targets([out], [result_path, *inputs.paths], overwrite)
    predicted = mmcd.load(result_path).predict(inputs.sources, covariates=covariates, **keywords)
    print_notes(predicted.attrs["notes"])
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(predicted.rename_axis("sample"), out)
    typer.echo(
        f"Assigned {len(predicted):,} sample(s); {predicted['unfamiliar'].sum():,} unfamiliar, "
        f"like no fitted sample.\nWrote {out}"
    )


@add_options(SURVIVAL_OPTIONS, FILE_OPTIONS, MATRIX_OPTIONS)
def validate(
    context: typer.Context,
    result: Saved,
    files: Files,
    out: Annotated[Path, Option(help="A new directory for the results.")],
    covariates: Covariates = None,
    seed: Seed = 0,
    title: Title = None,
    pdf: Pdf = False,
    report: Report = True,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Test whether each community of a saved result recurs in a second cohort."""
    import pandas as pd

    from mmcd._core.progress import report_progress
    from mmcd.cli._inputs import Inputs

    result_path = result / RESULT_FILE if result.is_dir() else result
    annotations = {"survival": options["survival"], "covariates": covariates}
    inputs = Inputs(files, {f"second cohort's {role}": text for role, text in annotations.items()})
    keywords = parse_options(options, SURVIVAL_OPTIONS, FILE_OPTIONS, MATRIX_OPTIONS)
    with reserve_directory(out, [result_path, *inputs.paths], overwrite):
        fitted = mmcd.load(result_path)
        with report_progress("Validating"):
            validation = fitted.validate(
                inputs.sources, covariates=covariates, rng=seed, **keywords
            )
        typer.echo(translate_options(str(validation)))
        records = fitted.tables.get("inputs"), inputs.to_frame(context.obj, "second cohort")
        fitted.tables["inputs"] = pd.concat(records, ignore_index=True)
        study = mmcd.Study(fitted, validation=validation)

        def write_validation(directory: Path) -> None:
            write_csv(validation.assignments.rename_axis("sample"), directory / "labels.csv")
            write_csv(validation.communities, directory / "validation.csv")
            study.save(directory / RESULT_FILE)

        report_writers = [partial(write_report, study, title, pdf)] if report else []
        write_output(out, write_validation, *report_writers)
