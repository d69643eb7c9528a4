"""The R packages' whole recipes, as settings of mmcd's own stages."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from mmcd._core.errors import InputError, format_option
from mmcd.cluster import weighted_spectral
from mmcd.integrate import nemo, snf
from mmcd.types import Modalities, Modality, Settings

SNFTOOL_K = 20


class Preset(NamedTuple):
    """The data as the package would take it, and the defaults that it has for `detect`."""

    data: Modalities
    method: str | Callable[..., Any]
    clustering: str | Callable[..., Any]
    k: int | None


def _apply_snftool(data: Modalities, k: int | None, *, squared: bool) -> Preset:
    data = _keep_complete_samples(_configure_z_scores(data))
    if k is None and len(data.ids) <= SNFTOOL_K:
        raise InputError(
            f"SNFtool's {SNFTOOL_K} neighbours need more samples than the {len(data.ids)} that are "
            f"in every table. Set a smaller {format_option('k')}, or use "
            f"{format_option('preset', 'nemo')}."
        )
    method = partial(snf, dialect="snftool", squared=squared, ties="last", exact=True)
    clustering = partial(weighted_spectral, dialect="snftool")
    return Preset(data, method, clustering, SNFTOOL_K if k is None else k)


def _apply_nemo(data: Modalities, k: int | None) -> Preset:
    # Fixing k at None leaves each modality its own, whatever the network that is drawn has.
    options: dict[str, Any] = {"k": None} if k is None else {}
    method = partial(nemo, dialect="nemo", **options)
    return Preset(_configure_z_scores(data), method, partial(weighted_spectral, dialect="nemo"), k)


PRESETS: dict[str, Callable[[Modalities, int | None], Preset]] = {
    "snftool": partial(_apply_snftool, squared=False),
    "snftool_squared": partial(_apply_snftool, squared=True),
    "nemo": _apply_nemo,
}


def _keep_complete_samples(data: Modalities) -> Modalities:
    ids = data.ids[data.present.all(axis=1)]
    if len(ids) == len(data.ids):
        return data
    if ids.empty:
        option = format_option("preset", "nemo")
        raise InputError(f"No sample is in every table, as SNFtool needs. Use {option}.")
    note = (
        f"SNFtool takes only the {len(ids):,} samples that are in every table. result.predict "
        f"can assign the other {len(data.ids) - len(ids):,}."
    )
    dropped_ids = data.ids.difference(ids, sort=False).astype(str)
    reason = "SNFtool needs every modality"
    excluded = {"source": "preset", "axis": "sample", "name": dropped_ids, "reason": reason}
    return data.take(ids).annotate(notes=[note], excluded=pd.DataFrame(excluded))


def _configure_z_scores(data: Modalities) -> Modalities:
    """Z-score every feature and do nothing else, wherever the user has not said otherwise."""
    return data.replace(
        {
            name: modality.replace(defaults=modality.defaults.merge(_get_preset_defaults(modality)))
            for name, modality in data.items()
        }
    )


def _get_preset_defaults(modality: Modality) -> Settings:
    if modality.kind not in ("continuous", "count", "binary") or modality.settings.assay:
        return Settings(components=0, zero_rows="keep")
    return Settings(
        kind="continuous",
        assay="none",
        distance="euclidean",
        scale=modality.settings.distance not in ("jaccard", "hamming", "gower", "braycurtis"),
        components=0,
        zero_rows="keep",
    )
