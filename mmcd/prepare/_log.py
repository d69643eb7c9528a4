"""Logarithms as a recorded step. The arithmetic is the `Preprocessor`'s."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mmcd._core.errors import InputError, check_number
from mmcd._core.linalg import invert_or_zero
from mmcd.prepare._moments import fill_missing_with_zero, scale_rows_in_place
from mmcd.prepare._normalisation import Normaliser
from mmcd.prepare._steps import record_step, replace_modalities, select_modalities, to_modalities
from mmcd.types import Modalities, Modality, Step
from mmcd.types.inference import is_non_negative
from mmcd.types.table import Table

_DESCRIPTIONS = {
    "log": "log2(1 + x / the feature's smallest positive value)",
    "log_depth": "scaled to the median depth, then log2(1 + x)",
    "clr": "centred log2 ratios",
    "tf_idf": "log2(1 + TF-IDF)",
}


def log(data: object, modalities: str | Iterable[str], *, offset: float = 1.0) -> Modalities:
    """Replace each value x by log2(1 + x / offset). Counts are first scaled to the median depth.

    Parameters
    ----------
    data
        Modalities, or anything that `mmcd.read` takes.
    modalities
        The names of the tables to transform.
    offset
        The pseudocount. The result is log2(x + offset) less a constant, so zeros stay zero and a
        sparse table stays sparse.

    Returns
    -------
    Modalities

    Examples
    --------
    >>> log({"rna": np.array([[0.0, 1], [3, 7]])}, "rna")["rna"].values
    array([[0., 1.],
           [2., 3.]])
    """
    data, offset, changed = to_modalities(data), check_number("offset", offset, 1e-12), {}
    offsets = dict.fromkeys([modalities] if isinstance(modalities, str) else modalities, offset)
    formula = "log2(1 + x)" if offset == 1 else f"log2(1 + x / {offset:g})"
    selected: dict[str, float] = select_modalities(data, "log", offsets, ("continuous", "count"))
    for name in selected:
        modality = data[name]
        if not is_non_negative(modality.values):
            raise InputError(f"{name} has negative values, and so no logarithm. Is it one already?")
        normaliser, description = Normaliser("log", np.empty(0), 1.0, None, {}), formula
        if modality.kind == "count":
            normaliser = _fit_normaliser(Modality(modality.table, kind="count", assay="none"))
            description = f"scaled to the median depth, then {formula}"
        normaliser = replace(normaliser, offset=normaliser.offset * offset)
        changed[name] = _record_normaliser(modality, normaliser, description)
    return replace_modalities(data, changed)


def normalise_assay(modality: Modality) -> Modality:
    """Take the logarithms that `detect` would take, while the table is still whole and raw."""
    normaliser = _fit_normaliser(modality)
    if normaliser.method not in _DESCRIPTIONS:
        return modality
    return _record_normaliser(modality, normaliser, _DESCRIPTIONS[normaliser.method])


def _fit_normaliser(modality: Modality) -> Normaliser:
    return Normaliser.fit(modality, np.arange(len(modality.ids)))


def _record_normaliser(modality: Modality, normaliser: Normaliser, description: str) -> Modality:
    learned = {name: np.array(getattr(normaliser, name)) for name in ("method", "means", "offset")}
    step = Step("log", description, modality.features, learned)
    table = apply_log(step, modality.table, np.arange(len(modality.features)))
    implied = {"scale": modality.scale, "zero_rows": modality.zero_rows}
    return record_step(modality, step, table, kind="continuous", assay="none", **implied)


def apply_log(step: Step, table: Table, columns: np.ndarray) -> Table:
    """Transform `table`, which has the step's features at `columns`."""
    learned = {
        name: array[columns] if array.shape == step.features.shape else array
        for name, array in step.learned.items()
    }
    if "usual" in learned:  # files of formats 1 and 2 measure depth by the plain total
        totals = fill_missing_with_zero(table.values).sum(axis=1)
        table = table._replace(values=table.values.copy())
        scale_rows_in_place(table.values, learned["usual"].sum() * invert_or_zero(totals))
    method, means = str(learned.get("method", "log")), learned.get("means", np.empty(0))
    offsets = learned["offset"]
    if method == "log":
        offsets = np.broadcast_to(offsets, len(columns))
    normaliser = Normaliser(method, means, offsets, None, {})
    values = normaliser.transform(table, table.values.dtype.type, dense=False)
    values /= np.log(2)
    return table._replace(values=values)
