"""What every step does: select its modalities, and rebuild them with the step on record."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from mmcd._core.errors import InputError, check_choice, format_names
from mmcd.reading import read
from mmcd.types import Modalities, Modality, Settings, Step
from mmcd.types.table import Table


def to_modalities(data: object) -> Modalities:
    return data if isinstance(data, Modalities) else read(data)


def select_modalities[Value](
    data: Modalities, function: str, value: Value | Mapping[str, Value], kinds: Collection[str]
) -> dict[str, Value]:
    """Return the value for each modality. A single one applies to all those of these `kinds`."""
    requirement = f"`mmcd.prepare.{function}` needs a {' or '.join(kinds)} table"
    if not isinstance(value, Mapping):
        value = {name: value for name in data if data[name].kind in kinds}
        if not value:
            raise InputError(f"{requirement}; there is none.")
    for name in value:
        check_choice("modality", name, data)
        if data[name].kind not in kinds:
            raise InputError(f"{requirement}; {name} is {data[name].kind}.")
    return dict(value)


def record_step(modality: Modality, step: Step, table: Table, **implied: Any) -> Modality:
    """Return `modality` with the `table` that `step` gave, and the settings that it implies.

    The kind and the assay describe the original table, so they are not inferred again. They go in
    `defaults`, which keeps them apart from the user's settings.
    """
    defaults = Settings(kind=modality.kind, assay=modality.assay).merge(Settings(**implied))
    # A user's kind="count" or assay="intensity" no longer describes values that were logged.
    obsolete = dict.fromkeys(implied.keys() & {"kind", "assay"})
    return modality.replace(
        table,
        defaults=modality.defaults.merge(defaults),
        preparation=(*modality.preparation, step),
        **obsolete,
    )


def replace_modalities(
    data: Modalities, changed: Mapping[str, Modality], notes: Iterable[str] = ()
) -> Modalities:
    """Return `data` with the `changed` modalities, all its records, and these further `notes`."""
    prepared, notes = data.replace({**data, **changed}), [*data.notes, *notes]
    if len(lost_ids := data.ids.difference(prepared.ids)):
        notes.append(
            f"{len(lost_ids):,} sample(s) have no value in the features that were kept: "
            f"{format_names(lost_ids)}."
        )
    return prepared.annotate(notes=notes, excluded=data.excluded)
