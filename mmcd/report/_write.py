"""The report as one HTML file, and the write-up: that page, with its figures and tables."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from markupsafe import Markup

from mmcd._core.errors import InputError, format_option
from mmcd._core.files import (
    check_targets,
    lock_directory,
    replace_atomically,
    replace_entries,
    write_atomically,
    write_csv,
)
from mmcd.pipeline import Result
from mmcd.report import sections
from mmcd.report._blocks import FileLink, Picture, Section, Table, render_template
from mmcd.report._files import FORMATS, METHODS, OUTPUT_NAMES, REPORT
from mmcd.report._prepare import to_study, track_steps
from mmcd.report.assessment import Assessment


def write_report(
    result: Result | Assessment,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    progress: bool = True,
    **annotations: Any,
) -> Assessment:
    """Assess a result, and write the report as one HTML file that needs no network.

    Parameters
    ----------
    result
        A Result, an Assessment or a Study.
    path
        An existing file is replaced once the new one is complete.
    annotations
        Keywords of `mmcd.Study`, such as `covariates`, `survival` and `labels`, for a Result.

    Returns
    -------
    Study
    """
    if Path(path).is_dir() or not Path(path).parent.is_dir():
        option = format_option("path", str(path))
        raise InputError(f"{option} must name a file, in a directory that exists.")
    study = to_study(result, **annotations)
    write_atomically(path, _render_page(study, _build_sections(study, progress), title))
    return study


def write_up(
    study: Result | Assessment,
    folder: str | PathLike[str],
    *,
    title: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> None:
    """Write report.html, methods.txt, each figure as SVG and PDF, and each table as CSV.

    Parameters
    ----------
    folder
        The output directory. It is created if need be.
    overwrite
        Whether to replace an earlier write-up. That stays until the new one is complete.
    """
    study, directory = to_study(study), Path(folder)
    check_targets([directory / REPORT], [], overwrite=True)
    with lock_directory(directory):
        check_targets([directory / name for name in OUTPUT_NAMES], [], overwrite)
        with replace_entries(directory, OUTPUT_NAMES) as staging_directory:
            write_files(study, staging_directory, FORMATS, title, progress=progress)


def write_files(
    study: Assessment,
    directory: Path,
    formats: Sequence[str] = ("svg",),
    title: str | None = None,
    format_text: Callable[[str], str] = str,
    progress: bool = True,
) -> None:
    """Write the write-up into a staging `directory`, with `format_text` applied to sentences."""
    built = _build_sections(study, progress)
    blocks = [block for section in built.values() for block in section.walk()]
    (directory / "figures").mkdir(exist_ok=True)
    (directory / "tables").mkdir(exist_ok=True)
    for picture in (block for block in blocks if isinstance(block, Picture)):
        for suffix in formats:
            with replace_atomically(directory / f"figures/{picture.name}.{suffix}") as file:
                file.write_bytes(picture.svg if suffix == "svg" else picture.render(suffix))
    tables = {block.name: block.frame for block in blocks if isinstance(block, Table | FileLink)}
    for name, frame in tables.items():
        write_csv(frame, directory / f"tables/{name}.csv")
    write_atomically(directory / METHODS, format_text(study.methods_text))
    write_atomically(directory / REPORT, _render_page(study, built, title, formats, format_text))


def _build_sections(study: Assessment, progress: bool) -> dict[str, Section]:
    builders = {build.__name__: build for build in sections.ALL}
    return {name: builders[name](study) for name in track_steps(builders, progress)}


def _render_page(
    study: Assessment,
    built: dict[str, Section],
    title: str | None,
    formats: Sequence[str] = (),
    format_text: Callable[[str], str] = str,
) -> str:
    findings = [line._replace(text=format_text(line.text)) for line in study.verdict.findings]
    headline = format_text(study.verdict.headline)
    verdict = replace(study.verdict, headline=headline, findings=tuple(findings))
    script = (Path(__file__).with_name("templates") / "page.js").read_text(encoding="utf-8")
    return render_template(
        "page.html",
        formats,
        format_text,
        title=title or f"Communities among {len(study.data.ids):,} samples",
        verdict=Markup(verdict._repr_html_()),
        sections=built,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
