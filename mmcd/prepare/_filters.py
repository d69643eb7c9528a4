"""Filters of features."""

from collections.abc import Mapping

import numpy as np

from mmcd._core.errors import InputError, check_count, check_number, format_option
from mmcd.prepare._log import normalise_assay
from mmcd.prepare._moments import compute_column_moments
from mmcd.prepare._steps import record_step, replace_modalities, select_modalities, to_modalities
from mmcd.types import Modalities, Modality, Step
from mmcd.types.table import take_columns

NUMERIC_KINDS = ("continuous", "count", "binary")


def most_variable(data: object, count: int | Mapping[str, int]) -> Modalities:
    """Keep the features of largest variance.

    Parameters
    ----------
    data
        Modalities, or anything that `mmcd.read` takes.
    count
        How many to keep: in every numeric table, or by modality name.

    Returns
    -------
    Modalities
        A filtered table of counts or intensities holds their normalised logarithms, since their
        raw variance follows their mean. A table with `count` features or fewer is unchanged.
    """
    data, changed = to_modalities(data), {}
    for name, limit in select_modalities(data, "most_variable", count, NUMERIC_KINDS).items():
        if check_count("most_variable", limit, 1) < len(data[name].features):
            modality = normalise_assay(data[name])
            deviations = compute_column_moments(modality.values).deviations
            # Rounding depends on the order of the rows, and must not break a tie.
            ranks = np.argsort(np.argsort(-deviations.astype(np.float32), kind="stable"))
            changed[name] = _keep_features(modality, ranks < limit, "with the largest variance")
    return replace_modalities(data, changed)


def max_gaps(data: object, share: float | Mapping[str, float]) -> Modalities:
    """Drop the features that have too many missing values.

    Parameters
    ----------
    data
        Modalities, or anything that `mmcd.read` takes.
    share
        The largest share of a table's samples in which a feature may be missing: for every table,
        or by modality name.

    Returns
    -------
    Modalities
    """
    data, changed = to_modalities(data), {}
    kinds = (*NUMERIC_KINDS, "categorical", "mixed")
    for name, limit in select_modalities(data, "max_gaps", share, kinds).items():
        modality, limit = data[name], check_number("max_gaps", limit, 0, 1)
        is_kept = _count_missing(modality) / len(modality.ids) <= limit
        _check_any_kept(is_kept, name, format_option("max_gaps", limit))
        criterion = f"that are missing in at most {100 * limit:g}% of samples"
        changed[name] = _keep_features(modality, is_kept, criterion)
    return replace_modalities(data, changed)


def min_frequency(data: object, share: float | Mapping[str, float]) -> Modalities:
    """Drop the features that are seldom nonzero, such as rare mutations.

    Parameters
    ----------
    data
        Modalities, or anything that `mmcd.read` takes.
    share
        The smallest share of a feature's measured values that must be nonzero: for every 0/1
        table, or by modality name for any numeric table.

    Returns
    -------
    Modalities
    """
    data, changed = to_modalities(data), {}
    kinds = NUMERIC_KINDS if isinstance(share, Mapping) else ("binary",)
    for name, limit in select_modalities(data, "min_frequency", share, kinds).items():
        modality, limit = data[name], check_number("min_frequency", limit, 0, 1)
        missing_counts = _count_missing(modality)
        nonzero_counts = (modality.values != 0).sum(axis=0) - missing_counts
        is_kept = nonzero_counts / np.maximum(len(modality.ids) - missing_counts, 1) >= limit
        _check_any_kept(is_kept, name, format_option("min_frequency", limit))
        criterion = f"that are nonzero in at least {100 * limit:g}% of samples"
        changed[name] = _keep_features(modality, is_kept, criterion)
    return replace_modalities(data, changed)


def _count_missing(modality: Modality) -> np.ndarray:
    return (modality.values != modality.values).sum(axis=0)


def _check_any_kept(is_kept: np.ndarray, name: str, option: str) -> None:
    if not is_kept.any():
        raise InputError(f"{option} leaves {name} with no feature.")


def _keep_features(modality: Modality, is_kept: np.ndarray, criterion: str) -> Modality:
    if is_kept.all():
        return modality
    description = f"kept the {is_kept.sum():,} of {len(is_kept):,} features {criterion}"
    table = take_columns(modality.table, np.flatnonzero(is_kept))
    return record_step(modality, Step("filter", description, modality.features, {}), table)
