"""New tables, matched to the fitted modalities and given their preparation."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.prepare import get_pending_steps, match_features, repeat_steps
from mmcd.reading import add_error_context, align_annotations, read_annotations, read_tables
from mmcd.types import Modalities, Modality
from mmcd.types.inference import is_non_negative
from mmcd.types.table import Table, count_nonzero_by_row, take_columns, take_rows

MIN_FEATURE_SHARE = 0.5
FILE_OPTIONS = {"id_column", "exact_ids", "delimiter", "decimal", "encoding", "sheet"}


class QueryData(NamedTuple):
    """The new samples. Each table has a fitted modality's name and some of its features."""

    tables: dict[str, Table]
    ids: pd.Index
    notes: list[str]


def read_query(
    data: Modalities, source: object, covariates: object, *, is_cohort: bool, **options: Any
) -> QueryData:
    """Read `source`, and repeat on it the steps of `mmcd.prepare` that `data` has had."""
    tables, notes = read_tables(source, [_get_input_features(m) for m in data.values()], **options)
    tables = _match_modalities(tables, data, notes)
    all_ids = _collect_ids(table.ids for table in tables.values())
    tables = _drop_absent_rows(tables, data, notes)
    is_adjusted = any(step.name == "adjust" for name in tables for step in data[name].preparation)
    covariates = covariates if is_adjusted else None
    frame = read_clinical_table("covariates", covariates, all_ids, read_annotations, options)
    for name, table in tables.items():
        fitted, step_notes = data[name], list[str]()
        with add_error_context(name):
            Modality(table, kind="mixed", zero_rows="keep")  # refuses infinite values
            steps = get_pending_steps(fitted, table, source)
            table = _name_features(table, steps[0].features if steps else fitted.features)
            table = repeat_steps(steps, table, frame, step_notes, is_cohort=is_cohort)
            tables[name] = _align_features(table, fitted)
        if missing_count := len(fitted.features) - len(tables[name].features):
            step_notes.append(f"{missing_count:,} of the fitted features are missing.")
        notes += [f"{name}: {note}" for note in step_notes]
    tables = _drop_absent_rows(tables, data, notes)  # a row may have had only extra features
    ids = all_ids.intersection(_collect_ids(table.ids for table in tables.values()), sort=False)
    if len(empty_ids := all_ids.difference(ids)):
        notes.append(f"{len(empty_ids):,} sample(s) have no values: {format_names(empty_ids)}.")
    return QueryData(tables, ids, notes)


def read_clinical_table(
    parameter: str,
    source: object,
    ids: pd.Index,
    reader: Callable[..., pd.DataFrame],
    options: Mapping[str, Any],
    **reader_options: Any,
) -> pd.DataFrame | None:
    """Read a clinical table of `ids`. A file takes those `options` that name no modality."""
    if source is None:
        return None
    if isinstance(source, str | PathLike):
        shared = FILE_OPTIONS & options.keys()
        reader_options |= {k: options[k] for k in shared if not isinstance(options[k], Mapping)}
    samples = Modalities({"new": pd.Series(1.0, ids)})
    return align_annotations(parameter, source, samples, reader, **reader_options)


def _get_input_features(modality: Modality) -> pd.Index:
    return modality.preparation[0].features if modality.preparation else modality.features


def _collect_ids(indices: Iterable[pd.Index]) -> pd.Index:
    first, *rest = indices
    return first.append(rest).unique().rename("sample")


def _is_unnamed(table: Table) -> bool:
    return table.features.equals(pd.RangeIndex(len(table.features)))


def _has_features_of(table: Table, fitted: Modality) -> bool:
    if _is_unnamed(table):
        return len(table.features) == len(_get_input_features(fitted))
    is_shared = match_features(fitted.features, table.features) >= 0
    return bool(is_shared.mean() >= MIN_FEATURE_SHARE)


def _match_modalities(
    tables: Mapping[str, Table], data: Modalities, notes: list[str]
) -> dict[str, Table]:
    """Match by name, and otherwise by features, since a new file seldom has the old one's name."""
    matched = {name: table for name, table in tables.items() if name in data}
    for name, table in tables.items():
        if name in data:
            continue
        candidates = [fitted for fitted in data if _has_features_of(table, data[fitted])]
        candidates = [fitted for fitted in candidates if fitted in name] or candidates
        if not candidates:
            notes.append(f"{name} has neither the name nor the features of a fitted modality.")
            continue
        if len(candidates) > 1 or candidates[0] in matched:
            raise InputError(
                f"The features of {name} don't identify its modality. Give each table one of the "
                f"fitted names: {format_names(data, 12)}."
            )
        matched[candidates[0]] = table
        notes.append(f"{name} was matched to {candidates[0]} by its features.")
    if not matched:
        raise InputError(
            f"None of the new tables ({format_names(tables)}) has the name or the features of a "
            f"fitted modality ({format_names(data, 12)})."
        )
    return {name: matched[name] for name in data if name in matched}


def _drop_absent_rows(
    tables: Mapping[str, Table], data: Modalities, notes: list[str]
) -> dict[str, Table]:
    """Drop empty rows, and rows of zeros that mark absence if the sample has another modality."""
    has_values, is_measured = {}, {}
    for name, table in tables.items():
        has_values[name] = (table.values != table.values).sum(axis=1) < len(table.features)
        keeps_zeros = data[name].zero_rows == "keep"
        is_nonzero = count_nonzero_by_row(table.values) > 0
        is_measured[name] = has_values[name] & (is_nonzero | keeps_zeros)
    measured_ids = _collect_ids(table.ids[is_measured[name]] for name, table in tables.items())
    present = {}
    for name, table in tables.items():
        is_elsewhere = measured_ids.get_indexer(table.ids) >= 0
        is_absent = has_values[name] & ~is_measured[name] & is_elsewhere
        if is_absent.any():
            notes.append(f"{name}: all zero, and so absent: {format_names(table.ids[is_absent])}.")
        if len(ids := table.ids[has_values[name] & ~is_absent]):
            present[name] = take_rows(table, ids)
    if not present:
        raise InputError("The new tables are empty: no cell holds a value.")
    return present


def _name_features(table: Table, features: pd.Index) -> Table:
    """Name an array's columns by position, which requires all of them."""
    if not _is_unnamed(table):
        return table
    if len(table.features) != len(features):
        raise InputError(
            f"the new table has {len(table.features):,} unnamed columns for {len(features):,} "
            "fitted features"
        )
    return take_columns(table, np.arange(len(features)), features)


def _align_features(table: Table, fitted: Modality) -> Table:
    """Return the fitted features that `table` has, in the fitted order and spelling."""
    columns = match_features(fitted.features, table.features)
    is_shared = columns >= 0
    if is_shared.mean() < MIN_FEATURE_SHARE:
        raise InputError(
            f"the new table has {is_shared.sum():,} of the {len(is_shared):,} fitted features, and "
            f"needs at least half; it lacks {format_names(fitted.features[~is_shared])}"
        )
    table = take_columns(table, columns[is_shared], fitted.features[is_shared])
    for feature, levels in table.levels.items():
        if feature not in fitted.levels and fitted.kind != "categorical":
            raise InputError(f"{feature!r} was fitted as numbers, but now holds {levels[-1]!r}")
    if fitted.kind in ("count", "precomputed") and not is_non_negative(table.values):
        kind = format_option("kind", fitted.kind)
        raise InputError(f"it was fitted with {kind}, but now has negative values")
    if fitted.kind == "precomputed" and (table.values != table.values).sum():
        raise InputError("some distances to the fitted samples are missing")
    return table
