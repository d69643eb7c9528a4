"""The recorded steps, repeated on new samples."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.prepare._log import apply_log
from mmcd.prepare._regression import NUMERIC_TERM, fit_effects, remove_effects
from mmcd.reading import deduplicate_names, match_ids
from mmcd.types import Modality, Step
from mmcd.types.covariates import to_categories, to_numbers
from mmcd.types.inference import is_non_negative
from mmcd.types.table import Table, take_columns


def match_features(fitted: pd.Index, new: pd.Index) -> np.ndarray:
    """Return the position in `new` of each `fitted` feature, or -1."""
    if new.equals(fitted):
        return np.arange(len(fitted))
    return match_ids(deduplicate_names(fitted, []), deduplicate_names(new, []), [])


def get_pending_steps(fitted: Modality, table: Table, source: object) -> list[Step]:
    """Return the steps of `fitted` that `table`, which was read from `source`, has not had."""
    parts = list(source.values()) if isinstance(source, Mapping) else source
    completed = {
        step.name
        for part in (parts if isinstance(parts, list | tuple) else ())
        if isinstance(part, Modality) and part.features.equals(table.features)
        for step in part.preparation
    }
    return [step for step in fitted.preparation if step.name not in completed]


def repeat_steps(
    steps: Iterable[Step],
    table: Table,
    covariates: pd.DataFrame | None,
    notes: list[str],
    *,
    is_cohort: bool,
) -> Table:
    """Return `table` after `steps`. A filter needs no work, as features are matched by name.

    With `is_cohort`, the table will be rescaled as a whole. It may then have batches of its own,
    and may be logged already.
    """
    for step in steps:
        positions = match_features(step.features, table.features)
        if not len(columns := np.flatnonzero(positions >= 0)):
            raise InputError(f"it has none of the fitted features: {format_names(step.features)}")
        table = take_columns(table, positions[columns], step.features[columns])
        if step.name == "log" and is_non_negative(table.values):
            table = apply_log(step, table, columns)
        elif step.name == "log" and is_cohort:
            notes.append("it has negative values, and so is taken to be logged already.")
        elif step.name == "log":
            raise InputError("the fitted table was logged, but the new one has negative values")
        elif step.name == "adjust" and is_cohort and covariates is None:
            notes.append(f"it was not adjusted in this cohort; see {format_option('covariates')}.")
        elif step.name == "adjust":
            own = _convert_covariates(step, table.ids, covariates)
            if is_cohort:
                table = remove_effects(fit_effects(table, own), table, np.arange(len(columns)), own)
            else:
                _check_categories(step, own)
                table = remove_effects(step.learned, table, columns, own)
    return table


def _convert_covariates(step: Step, ids: pd.Index, given: pd.DataFrame | None) -> pd.DataFrame:
    """Return the covariates of `ids`, each of the type that it had in `step`."""
    terms = dict(zip(step.learned["covariate"].tolist(), step.learned["category"], strict=True))
    if given is None:
        raise InputError(
            f"it was {step.description}, so give the new samples' {format_names(terms)} in "
            f"{format_option('covariates')}"
        )
    columns = {}
    for name, column in given.rename(columns=str).reindex(index=ids, columns=list(terms)).items():
        if column.hasnans:
            raise InputError(f"{name!r} is unknown for {format_names(ids[column.isna()])}")
        if terms[name] == NUMERIC_TERM and column.dtype.kind not in "biufmM":
            raise InputError(f"{name!r} was fitted as numbers, but now holds text")
        columns[name] = to_numbers(column) if terms[name] == NUMERIC_TERM else to_categories(column)
    return pd.DataFrame(columns, ids)


def _check_categories(step: Step, covariates: pd.DataFrame) -> None:
    for name, column in covariates.select_dtypes(exclude="number").items():
        fitted = step.learned["category"][step.learned["covariate"] == name]
        if len(unknown := column[~column.isin(fitted)].unique()):
            raise InputError(
                f"the effect of {name!r} was not learned for {format_names(unknown)}. Use "
                "validate, which puts a new batch on the fitted scale as a whole"
            )
