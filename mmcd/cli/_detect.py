"""The command that finds communities."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import mmcd
from mmcd._core.errors import InputError, format_names
from mmcd.cli import _output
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
    bind_options,
    declare_list,
    declare_text,
    parse_options,
)

if TYPE_CHECKING:
    import pandas as pd

    from mmcd.cli._inputs import Inputs

_METHOD_OPTIONS = {
    "method": declare_text(
        "One of: {integrate/__init__.py:METHODS}. The first is the default.", "NAME"
    ),
    "clustering": declare_text(
        "One of: {cluster/__init__.py:METHODS}. The first is the default.", "NAME"
    ),
    "preset": declare_text(
        "An R package's recipe. One of: {pipeline/_presets.py:PRESETS}.", "NAME"
    ),
    "method_option": declare_list("Such as exact=yes for snf.", "NAME=VALUE"),
    "clustering_option": declare_list("Such as resolution=2.", "NAME=VALUE"),
}
_ANNOTATION_OPTIONS = {
    "covariates": declare_text("Possible confounders, such as the batch.", TABLE_METAVAR),
    "clinical": declare_text("Variables that only describe the samples.", TABLE_METAVAR),
    "labels": declare_text("Known groups to compare with.", TABLE_METAVAR),
    "subjects": declare_text("Each sample's subject, for repeated measures.", "FILE[:COLUMN]"),
    "gene_sets": declare_text("A GMT file of sets to test.", "FILE"),
    "cox": declare_list("Adjust the Cox model for these only.", "COLUMN,..."),
}
_STEP_OPTIONS = {
    "log": declare_list("Take this modality's logarithms.", "NAME"),
    "max_gaps": declare_list("Drop features with more missing values.", "[NAME=]SHARE"),
    "min_frequency": declare_list("Drop rarer mutations.", "[NAME=]SHARE"),
    "adjust": declare_text("Remove these, or these columns of --covariates.", TABLE_METAVAR),
    "allow_gaps": Annotated[bool | None, Option("--allow-gaps", help="Allow missing covariates.")],
    "most_variable": declare_list("The number of features to keep.", "[NAME=]N"),
}
_MODALITY_OPTIONS = {
    "kind": declare_list("One of: {types/settings.py:KINDS}."),
    "assay": declare_list("One of: {types/settings.py:ASSAYS}."),
    "distance": declare_list("One of: {types/settings.py:DISTANCES}."),
    "missing": declare_list("One of: {types/settings.py:MISSING_RULES}."),
    "zero_rows": declare_list("One of: {types/settings.py:ZERO_ROW_RULES}."),
    "scale": declare_list("Whether to z-score each feature.", "[NAME=]yes|no"),
    "weight": declare_list("The modality's weight; 0 excludes it.", "[NAME=]X"),
    "components": declare_list("Principal components to keep.", "[NAME=]N"),
}
_READ_OPTIONS = _MODALITY_OPTIONS | FILE_OPTIONS | MATRIX_OPTIONS


@add_options(_METHOD_OPTIONS, _ANNOTATION_OPTIONS, SURVIVAL_OPTIONS, _STEP_OPTIONS, _READ_OPTIONS)
def detect(
    context: typer.Context,
    files: Files,
    out: Annotated[Path, Option(help="The directory for the results.")],
    title: Title = None,
    pdf: Pdf = False,
    report: Report = True,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    k: Annotated[int | None, Option(help="Neighbours; by default up to 25.")] = None,
    communities: Annotated[int | None, Option(help="Ask for exactly this many.")] = None,
    exact: Annotated[bool | None, Option("--exact", help="Never approximate large data.")] = None,
    **options: Any,
) -> None:
    """Find the communities in your tables, and report how far to trust them."""
    from mmcd._core.progress import report_progress
    from mmcd.cli._inputs import Inputs, print_data

    stages = _resolve_stages(options)
    steps = parse_options(options, _STEP_OPTIONS)
    roles = ["covariates", "clinical", "labels", "subjects", "survival", "gene_sets"]
    if "adjust" in steps and mmcd.reading.split_column_selector(steps["adjust"])[0].exists():
        roles.append("adjust")
    inputs = Inputs(files, {role: options[role] for role in roles})
    read_options = inputs.get_options(parse_options(options, _READ_OPTIONS))
    with _output.reserve_directory(out, inputs.paths, overwrite):
        with report_progress("Reading"):
            data = mmcd.read(inputs.sources, **read_options)
        print_data(data)
        data, tables = _read_annotations(inputs, data, options)
        cox = options["cox"] and list(_select_columns(tables, "--cox", ",".join(options["cox"])))
        data = _prepare_data(data, steps, tables)
        gene_sets = options["gene_sets"] and mmcd.study.read_gene_sets(options["gene_sets"], data)
        with report_progress("Finding communities"):
            result = mmcd.detect(
                data, k=k, communities=communities, exact=exact, rng=seed, **stages
            )
        print_notes(note for note in result.data.notes if note not in data.notes)
        typer.echo(result)
        result.tables["inputs"] = inputs.to_frame(context.obj, "table")
        tables.pop("adjust", None)
        study = mmcd.Study(result, cox=cox or None, gene_sets=gene_sets, **tables)
        writers = [partial(_output.write_result, study, inputs.table_paths)]
        if report:
            writers.append(partial(_output.write_report, study, title, pdf))
            writers.append(partial(_output.write_markers, study))
        _output.write_output(out, *writers, partial(_output.write_network, result))
        if report:
            typer.echo(f"\n{translate_options(str(study.verdict))}\n\nOpen {out / 'report.html'}")


def _resolve_stages(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `detect`'s preset, and its method and clustering if they were given."""
    stages = {"preset": options["preset"]}
    for stage, functions, default in (
        ("method", mmcd.integrate.METHODS, mmcd.pipeline.DEFAULT_METHOD),
        ("clustering", mmcd.cluster.METHODS, mmcd.pipeline.DEFAULT_CLUSTERING),
    ):
        name, items = options[stage], options[f"{stage}_option"] or []
        if items and not name and options["preset"]:
            raise InputError(f"With --preset, --{stage}-option needs --{stage} too.")
        if name or items:
            stages[stage] = bind_options(stage, name or default, functions, items)
    return stages


def _read_annotations(
    inputs: Inputs, data: mmcd.Modalities, options: Mapping[str, Any]
) -> tuple[mmcd.Modalities, dict[str, Any]]:
    """Return `data` with the annotation files' notes and exclusions, and their tables by role."""
    from mmcd.cli._inputs import print_excluded

    survival_options = parse_options(options, SURVIVAL_OPTIONS)
    survival_options.pop("survival", None)
    readers: dict[str, Any] = {
        "survival": partial(mmcd.reading.read_survival, **survival_options),
        "covariates": mmcd.reading.read_covariates,
        "clinical": mmcd.reading.read_covariates,
        "labels": mmcd.reading.read_labels,
        "subjects": mmcd.reading.read_labels,
        "adjust": mmcd.reading.read_annotations,
    }
    tables: dict[str, Any] = {}
    for role in filter(inputs.annotations.get, readers):
        file_options = inputs.get_options(parse_options(options, FILE_OPTIONS), role)
        table = readers[role](inputs.annotations[role], data, **file_options)
        if role in ("covariates", "clinical") and "survival" in tables:
            table = table.drop(columns=list(tables["survival"].attrs["columns"]), errors="ignore")
        typer.echo(f"{role.capitalize()}: {format_names(table, 12)} ({len(table):,} samples)")
        print_notes(table.attrs["notes"])
        print_excluded(excluded := mmcd.reading.get_excluded(table))
        data = data.annotate(notes=table.attrs["notes"], excluded=excluded)
        tables[role] = table
    return data, tables


def _select_columns(tables: Mapping[str, Any], flag: str, names: str) -> pd.DataFrame:
    """Return the comma-separated columns `names` of the covariates or the clinical table."""
    import pandas as pd

    columns = dict(tables.get("clinical", {}).items()) | dict(tables.get("covariates", {}).items())
    if unknown := [name for name in names.split(",") if name not in columns]:
        raise InputError(
            f"{flag} {unknown[0]} must name {'a file, or ' * (flag == '--adjust')}a column of "
            f"--covariates or --clinical. They have: {format_names(columns, 12) or 'none'}."
        )
    return pd.DataFrame({name: columns[name] for name in names.split(",")})


def _prepare_data(
    data: mmcd.Modalities, steps: Mapping[str, Any], tables: Mapping[str, Any]
) -> mmcd.Modalities:
    printed_notes = data.notes
    for step in filter(steps.__contains__, ("log", "max_gaps", "min_frequency")):
        data = getattr(mmcd.prepare, step)(data, steps[step])
    if "adjust" in steps:
        covariates = tables.get("adjust")
        if covariates is None:
            covariates = _select_columns(tables, "--adjust", steps["adjust"])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # also in the notes
            data = mmcd.adjust(
                data, covariates, labels=tables.get("labels"), allow_gaps="allow_gaps" in steps
            )
    if "most_variable" in steps:
        data = mmcd.prepare.most_variable(data, steps["most_variable"])
    for name, modality in data.items():
        for applied_step in modality.preparation:
            typer.echo(f"Prepared {name}: {applied_step.description}.")
    print_notes(note for note in data.notes if note not in printed_notes)
    return data
