"""From a user's argument, or the report notebook's parameters, to a study."""

from collections.abc import Collection, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from mmcd import examples
from mmcd._core.errors import InputError, format_option
from mmcd._core.progress import report_progress
from mmcd.pipeline import Result, detect, load
from mmcd.report.assessment import Assessment, Study

type Source = Result | Assessment

_SLOW_PARTS = "structure", "stability", "comparison", "markers", "verdict"


def prepare(
    source: object = None,
    *,
    settings: dict[str, Any] | None = None,
    progress: bool = True,
    **annotations: Any,
) -> Study:
    """Find the communities unless they are given, and compute the slow parts of their study.

    Parameters
    ----------
    source
        A Result, a saved one (.mmcd), or anything that `mmcd.read` takes. None is the nutrimouse
        example, with its known labels.
    settings
        Keywords for `mmcd.detect`.
    annotations
        Keywords for `mmcd.Study`, such as `covariates`, `survival` and `labels`.
    """
    if source is None:
        source, labels = examples.load("nutrimouse")
        if annotations.get("labels") is None:
            annotations["labels"] = labels
    if isinstance(source, str | PathLike) and Path(source).suffix == ".mmcd":
        source = load(source)
    if isinstance(source, Result) and settings:
        option = format_option("settings", settings)
        raise InputError(f"{option} can't change a finished result. Give its tables as `source=`.")
    result = source if isinstance(source, Result) else detect(source, **settings or {})
    study = Study(result, **annotations)
    for name in track_steps(_SLOW_PARTS, progress):
        getattr(study, name)
    return study


def to_study(source: Source, **annotations: Any) -> Assessment:
    """Return an Assessment as it is, and the Study of a Result."""
    if isinstance(source, Assessment) and not annotations:
        return source
    return Study(source, **annotations)  # type: ignore[arg-type]


def track_steps(names: Collection[str], progress: bool) -> Iterator[str]:
    """Yield each name, under a progress bar if `progress` is set."""
    if not progress:
        yield from names
        return
    with report_progress("Assessing", len(names)) as advance:
        for name in names:
            with report_progress(name.replace("_", " ")):
                yield name
            advance()
