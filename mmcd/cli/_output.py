"""The directory that `mmcd detect` and `mmcd validate` write."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

import mmcd
from mmcd._core.files import (
    check_targets,
    lock_directory,
    replace_entries,
    write_atomically,
    write_csv,
)
from mmcd.cli._messages import translate_options

RESULT_FILE = "result.mmcd"
_CSV_NAMES = "labels.csv", "confidence.csv", "markers.csv", "validation.csv"


def _list_output_names() -> list[str]:
    return [RESULT_FILE, "network.graphml", "settings.json", *_CSV_NAMES, *mmcd.report.OUTPUT_NAMES]


@contextmanager
def reserve_directory(directory: Path, inputs: Iterable[Path], overwrite: bool) -> Iterator[None]:
    """Lock `directory`, and check before any work that the output may be written there."""
    check_targets([directory / RESULT_FILE], [], overwrite=True)
    with lock_directory(directory):
        check_targets([directory / name for name in _list_output_names()], inputs, overwrite)
        yield


def write_output(directory: Path, *writers: Callable[[Path], None]) -> None:
    """Run the `writers` on a staging directory. Previous output is replaced only if all succeed.

    Without previous output, each writer's files are kept even if another writer fails.
    """
    previous_names = [name for name in _list_output_names() if (directory / name).exists()]
    errors = []
    for batch in [writers] if previous_names else [[writer] for writer in writers]:
        try:
            with replace_entries(directory, previous_names) as staging:
                for write in batch:
                    write(staging)
                names = sorted(path.name + "/" * path.is_dir() for path in staging.iterdir())
            typer.echo(f"Wrote {', '.join(names)} in {directory}")
        except Exception as error:
            errors.append(f"{type(error).__name__}: {error}")
    if errors:
        outcome = "previous results are unchanged" if previous_names else "other files are complete"
        raise OSError(f"writing to {directory} failed ({errors[0]}). The {outcome}.")


def write_result(study: mmcd.Study, paths: list[Path], directory: Path) -> None:
    result = study.result
    write_csv(result.labels.rename_axis("sample").to_frame(), directory / "labels.csv")
    study.save(directory / RESULT_FILE)
    modalities = result.data.summary().to_dict("index")
    for name, modality in result.data.items():
        modalities[name]["components"] = modality.components
        modalities[name]["preparation"] = [step.description for step in modality.preparation]
    settings = {
        "format": 1,
        "mmcd": mmcd.__version__,
        "files": [path.name for path in paths],
        **result.config.to_json(),
        "modalities": modalities,
        "notes": [translate_options(note) for note in [*result.data.notes, *result.approximations]],
    }
    write_atomically(directory / "settings.json", json.dumps(settings, indent=2) + "\n")


def write_network(result: mmcd.Result, directory: Path) -> None:
    result.network.write_graphml(directory / "network.graphml", result.labels)


def write_report(study: mmcd.Study, title: str | None, pdf: bool, directory: Path) -> None:
    formats = ("svg", "pdf") if pdf else ("svg",)
    mmcd.report.write_files(study, directory, formats, title=title, format_text=translate_options)


def write_markers(study: mmcd.Study, directory: Path) -> None:
    confidence = study.result.labels.to_frame().assign(confidence=study.confidence)
    write_csv(confidence.rename_axis("sample"), directory / "confidence.csv")
    write_csv(study.markers, directory / "markers.csv")
