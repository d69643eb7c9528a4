"""Read what else is known about each sample: covariates, known labels and survival."""

import glob
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import ReadContext, Sheet, add_error_context
from mmcd.formats.cells import find_text_columns
from mmcd.formats.context import Exclusion
from mmcd.formats.headings import is_id_heading
from mmcd.formats.sheet import to_text
from mmcd.reading._clinical import align_sheet, open_clinical_sheets
from mmcd.reading._survival import extract_survival, find_outcome_columns
from mmcd.types import Modalities
from mmcd.types.covariates import to_categories
from mmcd.types.modalities import EXCLUDED_COLUMNS

type Converter = Callable[[Sheet, pd.DataFrame], pd.DataFrame]


class _Exclusions(tuple[Exclusion, ...]):
    """pandas deep-copies `attrs` in every operation, which immutable records don't need."""

    def __deepcopy__(self, memo: object) -> _Exclusions:
        return self


def get_excluded(table: pd.DataFrame) -> pd.DataFrame:
    """Return what reading a clinical `table` left out, in the columns of `Modalities.excluded`."""
    return pd.DataFrame(list(table.attrs.get("excluded", ())), columns=EXCLUDED_COLUMNS)


def split_column_selector(source: str | PathLike[str]) -> tuple[Path, tuple[str, ...]]:
    """Split "FILE:column,column" into the path and the columns. Either part may hold a colon."""
    text, path = str(source), Path(source).expanduser()
    for index in range(len(path.drive), len(text)):
        file = Path(text[:index]).expanduser() if text[index] == ":" else None
        if file and file.exists() and not any(file.parent.glob(glob.escape(path.name))):
            return file, tuple(text[index + 1 :].split(","))
    return path, ()


def read_annotations(source: Any, data: Modalities, **options: Any) -> pd.DataFrame:
    """Read a clinical table under the sample ids of `data`.

    Parameters
    ----------
    source
        A file, "FILE:column,column", a cBioPortal study's directory, or a DataFrame. Its ids are
        the column, or the header, that matches those of `data`.
    options
        `columns` to select; and `id_column`, `exact_ids`, `decimal`, `encoding`, `delimiter` and
        `sheet`, as in `read`.

    Returns
    -------
    DataFrame
        The samples that both hold, in the order of `data`. `attrs["notes"]` says what was assumed,
        and `get_excluded` lists what was left out.
    """
    return _read_table(source, data, lambda _, frame: frame, **options)


def read_covariates(source: Any, data: Modalities, **options: Any) -> pd.DataFrame:
    """Read a table as `read_annotations` does, without survival, other ids and empty columns.

    Columns that are selected by name are all kept.
    """
    return _read_table(source, data, lambda _, frame: frame, _select_covariates, **options)


def _select_covariates(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    names = to_text(frame.columns)
    is_label = find_text_columns(frame) & [dtype.kind not in "mM" for dtype in frame.dtypes]
    is_label |= list(map(is_id_heading, names))
    masks = {
        "a survival column": names.isin(find_outcome_columns(names.tolist())),
        "another id": is_label & (frame.nunique() > max(10, 0.9 * len(frame))).to_numpy(),
        "it has no values": frame.isna().all().to_numpy(),
    }
    for reason, mask in masks.items():
        sheet.exclude("column", names[mask], f"not a covariate: {reason}")
    return frame.loc[:, ~np.any(list(masks.values()), axis=0)]


def read_labels(source: Any, data: Modalities, **options: Any) -> pd.DataFrame:
    """Read known groupings as `read_annotations` does: one per column, as text."""

    def convert_labels(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.isna().all(axis=None):
            raise InputError("it has no label for any sample")
        return frame.apply(to_categories)

    return _read_table(source, data, convert_labels, **options)


def read_survival(
    source: Any,
    data: Modalities,
    *,
    time: str | Sequence[str] | None = None,
    event: str | None = None,
    endpoint: str | None = None,
    event_value: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Read each sample's survival.

    Parameters
    ----------
    source, data, options
        As in `read_annotations`. "FILE:time,event" names the two columns.
    time, event
        Their columns, if the headings don't show them. Given two times, such as
        "days_to_death,last_seen", a sample takes the first that it has.
    endpoint
        "PFS", "PFI", "DSS" or any other that heads a time and an event. By default, "OS".
    event_value
        The value, or the list of values, that marks an event. Any other is a censored time.

    Returns
    -------
    DataFrame
        `time`, and `event`: 1 for an event, 0 for a censored time. A sample that lacks either is
        excluded. `attrs` gains the `columns` that were used, and their `time_unit` or None.
    """
    columns: tuple[str, ...] = tuple(options.pop("columns", None) or ())
    if isinstance(source, str | PathLike):
        source, selected = split_column_selector(source)
        columns = selected or columns
    if len(columns) > 1:
        time, event = time or columns[:-1], event or columns[-1]

    def convert_survival(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
        return extract_survival(sheet, frame, time or columns, event, endpoint, event_value)

    return _read_table(source, data, convert_survival, **options)


def _read_table(
    source: Any,
    data: Modalities,
    convert: Converter,
    select_default_columns: Converter | None = None,
    /,
    *,
    columns: str | Sequence[str] | None = None,
    id_column: str | None = None,
    exact_ids: bool = False,
    **file_options: Any,
) -> pd.DataFrame:
    """Return the converted table of the only sheet of `source` that yields one."""
    context = ReadContext(id_headings=[id_column], **file_options)
    # A table that was read before keeps the records of its file.
    attrs: dict[str, Any] = {"origin": "The annotation"} | getattr(source, "attrs", {})
    if isinstance(source, str | PathLike):
        source, selected = split_column_selector(source)
        attrs["origin"], columns = str(source), selected or columns
    elif isinstance(source, pd.DataFrame) and source.columns.empty:
        return align_annotations(attrs["origin"], None, data, read_annotations)

    def read_sheet(sheet: Sheet) -> pd.DataFrame:
        with add_error_context(sheet.origin):
            frame = align_sheet(sheet, data.ids, id_column, exact_ids)
            if columns:
                frame = _select_columns(frame, [columns] if isinstance(columns, str) else columns)
            elif select_default_columns:
                frame = select_default_columns(sheet, frame)
            return convert(sheet, frame)

    sheets = open_clinical_sheets(source, attrs["origin"], context)
    sheet = sheets[0] if len(sheets) == 1 else _select_sheet(sheets, read_sheet)
    frame = read_sheet(sheet)
    is_reread = frame.attrs.get("columns") == ["time", "event"]
    frame.attrs = frame.attrs | attrs if is_reread else attrs | frame.attrs
    notes = [*context.notes, *(f"{sheet.origin}: {note}" for note in sheet.notes)]
    frame.attrs |= {"origin": sheet.origin, "notes": attrs.get("notes", notes)}
    frame.attrs["excluded"] = _Exclusions([*attrs.get("excluded", ()), *context.excluded])
    return frame


def _select_sheet(sheets: list[Sheet], read_sheet: Callable[[Sheet], pd.DataFrame]) -> Sheet:
    """Return the only sheet that yields a table, and record the others as excluded."""
    names = [sheet.origin.rpartition(", ")[2].removeprefix("sheet ") for sheet in sheets]
    path, fits, errors = sheets[0].origin.rpartition(", ")[0], [], []
    for index, sheet in enumerate(sheets):
        try:
            if not read_sheet(sheet.derive(sheet.frame, context=ReadContext())).empty:
                fits.append(index)
        except InputError as error:
            errors.append(str(error))
    if len(fits) != 1:
        raise InputError(
            f"{path} has the tables {format_names(names, 9)}, of which {len(fits)} fit. Select one "
            f"with {format_option('sheet')}. {'' if fits else ''.join(errors[:1])}".rstrip()
        )
    del names[fits[0]]
    sheets[0].context.exclude(path, "sheet", names, "another sheet was used")
    return sheets[fits[0]]


def _select_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if unknown := [name for name in names if name not in frame]:
        raise InputError(
            f"it has no column {format_names(unknown)}. It has {format_names(frame, 40)}"
        )
    return frame[list(dict.fromkeys(names))]


def align_annotations(
    argument: str, given: Any, data: Modalities, reader: Callable[..., pd.DataFrame], **options: Any
) -> pd.DataFrame:
    """Return the value `given` for `argument` under the ids of `data`; no columns if it is None.

    It is a file, a DataFrame, a Series, a mapping, or a sequence in the order of the samples.
    `reader` is one of the `read_` functions, and takes the `options`.
    """
    if isinstance(given, str | PathLike):
        return reader(given, data, **options)
    if given is None:
        frame = pd.DataFrame(index=data.ids)
        frame.attrs = {"origin": argument, "notes": [], "excluded": ()}
        return frame
    if isinstance(given, dict) and all(map(np.isscalar, given.values())):
        given = pd.Series(given)
    try:
        frame = pd.DataFrame(given)
    except TypeError, ValueError:
        raise InputError(
            f"{argument} must be a file, or a DataFrame or Series indexed by sample id; got a "
            f"{type(given).__name__}."
        ) from None
    parts = given.values() if isinstance(given, dict) else [given]
    if not any(isinstance(part, pd.Series | pd.DataFrame | dict) for part in parts):
        if len(frame) != len(data.ids):
            raise InputError(f"{argument} has {len(frame)} rows for {len(data.ids)} samples.")
        frame.index = data.ids
    if np.ndim(given) == 1 and getattr(given, "name", None) is None:
        frame.columns = [argument.removesuffix("s")]
    frame.attrs = {"origin": argument} | getattr(given, "attrs", {})
    return reader(frame, data, **options)
