"""Removal of a batch effect or a covariate."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.prepare._log import normalise_assay
from mmcd.prepare._regression import fit_effects, remove_effects
from mmcd.prepare._steps import record_step, replace_modalities, to_modalities
from mmcd.reading import add_error_context, align_annotations, read_annotations, read_labels
from mmcd.types import Modalities, Modality, Step
from mmcd.types.covariates import convert_covariates

ADJUSTABLE_KINDS = ("continuous", "count", "mixed")
SIGNIFICANCE_LEVEL = 0.05
MIN_CONFOUNDING = 0.3


def adjust(
    data: object,
    covariates: object,
    *,
    labels: object = None,
    allow_gaps: bool = False,
    **options: Any,
) -> Modalities:
    """Remove a batch or a covariate from every table of measurements.

    Each feature loses its linear regression on the covariates, and the categories of a covariate
    are given the same variance, as in ComBat. Whatever is correlated with a covariate goes with it,
    real or not.

    Parameters
    ----------
    data
        Modalities, or anything that `mmcd.read` takes.
    covariates
        A file, DataFrame or Series by sample id. Text, and a few repeated integers, are categories;
        other numbers are measurements.
    labels
        Known groupings. They change no value, but one that is confounded with a covariate gives a
        warning, which is kept in the notes.
    allow_gaps
        Leave a sample unadjusted for a covariate that it lacks, and do not refuse it.
    options
        How to read `covariates` and `labels`: `id_column`, `exact_ids`, `delimiter`, `decimal`,
        `encoding` and `sheet`, as in `mmcd.read`.

    Returns
    -------
    Modalities
        Counts and intensities have become normalised logarithms. Tables of 0/1, categories or
        distances are unchanged.

    References
    ----------
    Johnson, Li and Rabinovic (2007), Adjusting batch effects in microarray expression data using
    empirical Bayes methods. Biostatistics 8:118.
    """
    data = to_modalities(data)
    given = align_annotations("covariates", covariates, data, read_annotations, **options)
    known_labels = align_annotations("labels", labels, data, read_labels, **options)
    frame = convert_covariates(given).reindex(data.ids)
    if frame.empty:
        raise InputError(f"{format_option('covariates')} has no column to adjust for.")
    if not any(modality.kind in ADJUSTABLE_KINDS for modality in data.values()):
        raise InputError("`mmcd.adjust` needs a table of measurements or counts; there is none.")
    notes, changed = [*given.attrs["notes"], *_check_covariates(frame, allow_gaps)], {}
    for name, modality in data.items():
        own = _mask_singletons(frame.loc[modality.ids])
        if modality.kind not in ADJUSTABLE_KINDS:
            notes.append(
                f"{name} is {modality.kind}, and was not adjusted for {format_names(own)}."
            )
        elif own.nunique().max() < 2:
            notes.append(f"{name} was not adjusted: {format_names(own)} does not vary in it.")
        else:
            with add_error_context(name):
                changed[name] = _adjust_modality(normalise_assay(modality), own)
    for message in _describe_confounding(frame, known_labels):
        warnings.warn(message, stacklevel=2)
        notes.append(message)
    return replace_modalities(data, changed, notes)


def _check_covariates(covariates: pd.DataFrame, allow_gaps: bool) -> Iterator[str]:
    """Refuse the samples that can't be adjusted, or with `allow_gaps` yield notes on them."""
    advice = f"set {format_option('allow_gaps', True)} to leave those samples unadjusted for it"
    for name, column in covariates.items():
        if len(missing_ids := column.index[column.isna()]):
            if not allow_gaps:
                ids = format_names(missing_ids)
                raise InputError(f"{name!r} is unknown for {ids}. Fill it in, or {advice}.")
            yield f"{len(missing_ids):,} sample(s) lack {name!r}, and were not adjusted for it."
        singletons = column.drop_duplicates(keep=False).dropna()
        if column.dtype.kind != "f" and len(singletons):
            if not allow_gaps:
                raise InputError(
                    f"{name!r} has one sample only in {format_names(singletons)}, whose values "
                    f"would be erased. Merge such categories, or {advice}."
                )
            yield f"{len(singletons):,} sample(s) alone in their {name!r} were not adjusted for it."


def _mask_singletons(covariates: pd.DataFrame) -> pd.DataFrame:
    categorical = covariates.select_dtypes(exclude="number").items()
    masked = {name: column.where(column.duplicated(keep=False)) for name, column in categorical}
    return covariates.assign(**masked)


def _adjust_modality(modality: Modality, covariates: pd.DataFrame) -> Modality:
    terms = ", ".join(
        f"{name} (linear)"
        if column.dtype.kind == "f"
        else f"{name} ({column.nunique()} categories)"
        for name, column in covariates.items()
    )
    learned = fit_effects(modality.table, covariates)
    step = Step("adjust", f"adjusted for {terms}", modality.features, learned)
    table = remove_effects(learned, modality.table, np.arange(len(modality.features)), covariates)
    return record_step(modality, step, table, scale=modality.scale, zero_rows=modality.zero_rows)


def _describe_confounding(covariates: pd.DataFrame, labels: pd.DataFrame) -> Iterator[str]:
    for name, covariate in covariates.items():
        for grouping, groups in labels.items():
            pair = pd.concat([covariate, groups], axis=1, keys=[0, 1]).dropna()
            strength, p_value = _measure_association(pair)
            if strength >= MIN_CONFOUNDING and p_value <= SIGNIFICANCE_LEVEL:
                yield (
                    f"{name!r} is confounded with the known grouping {grouping!r} (strength "
                    f"{strength:.2f} of 1), so adjusting for it also removes differences between "
                    "those groups."
                )


def _measure_association(pair: pd.DataFrame) -> tuple[float, float]:
    """Return Cramér's V or a measurement's correlation ratio, and Pillai's p-value."""
    if pair.nunique().min() < 2:
        return 0.0, 1.0
    designs = (pd.get_dummies(pair[[side]], drop_first=True).astype(float) for side in pair)
    first, second = (np.linalg.qr(design - design.mean()).Q for design in designs)
    trace, widths = np.square(first.T @ second).sum(), (first.shape[1], second.shape[1])
    p_value = scipy.special.chdtrc(np.prod(widths), len(pair) * trace)
    return float(np.sqrt(trace / min(widths))), float(p_value)
