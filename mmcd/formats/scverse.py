"""AnnData and MuData, in memory or as .h5ad and .h5mu.

Only the selected matrix is read from a file. An .h5mu is a group of AnnData in HDF5, so it is read
without mudata, each of whose versions supports only some of anndata's.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option, import_optional
from mmcd.formats.cell_ranger import ASSAYS
from mmcd.formats.context import ReadContext
from mmcd.formats.sheet import Sheet
from mmcd.types import Settings
from mmcd.types.table import iterate_cells, to_table


class LazyAnnData(NamedTuple):
    """`get_element` loads "obs_names", "var_names", or one of `keys`, such as "layers/counts"."""

    context: ReadContext
    origin: str
    keys: list[str]
    get_element: Callable[[str], Any]

    def load_sheet(self, layer: str | None, obsm: str | None) -> Sheet:
        if layer and obsm:
            raise InputError(f"set {format_option('layer')} or {format_option('obsm')}, not both")
        layers, embeddings = self._list_names("layers/"), self._list_names("obsm/")
        notes = []
        if not (layer or obsm or "X" in self.keys) and len(layers) == 1:
            layer = layers[0]
            notes.append(f"X is empty, so its one layer, {layer!r}, was read.")
        key = f"layers/{layer}" if layer else f"obsm/{obsm}" if obsm else "X"
        if key not in self.keys:
            raise InputError(
                f"it has no {key}. Set {format_option('layer')} to one of its layers "
                f"({format_names(layers, 10) or 'none'}), or {format_option('obsm')} to one of "
                f"its embeddings ({format_names(embeddings, 10) or 'none'})"
            )
        ids = pd.Index(self.get_element("obs_names"))
        table = to_table(self.get_element(key))._replace(ids=ids)
        if obsm:  # the axes of an embedding differ in variance by design
            defaults = Settings(scale=False if isinstance(table.features, pd.RangeIndex) else None)
        else:
            table = table._replace(features=pd.Index(self.get_element("var_names")))
            defaults = Settings(assay=self._get_assay(table.values))
        return Sheet(self.context, self.origin, table, 0, notes=notes, defaults=defaults)

    def _list_names(self, prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in self.keys if key.startswith(prefix)]

    def _get_assay(self, values: Any) -> str | None:
        """Return the assay that the feature type declares, if `values` are still counts."""
        if "var/feature_types" not in self.keys:
            return None
        types = set(self.get_element("var/feature_types"))
        are_counts = not (next(iterate_cells(values), np.zeros(1)) % 1).any()
        return ASSAYS.get(types.pop()) if len(types) == 1 and are_counts else None


def wrap_object(origin: str, data: Any, context: ReadContext) -> dict[str, LazyAnnData]:
    """Return the modalities of a MuData by name, or an AnnData under the name ""."""
    if hasattr(data, "mod"):
        _check_axis(data.axis)
        return {name: wrap_object(name, table, context)[""] for name, table in data.mod.items()}

    def get_element(key: str) -> Any:
        slot, _, name = key.partition("/")
        value = getattr(data, slot)[name] if name else getattr(data, slot)
        if key == "X" and data.isbacked:
            return value.to_memory() if hasattr(value, "to_memory") else np.asarray(value)
        return value

    keys = [f"layers/{name}" for name in data.layers if name is not None]
    if data.X is not None and not (keys and getattr(data.X, "nnz", 1) == 0):
        keys.append("X")
    keys += [f"{slot}/{name}" for slot in ("obsm", "var") for name in getattr(data, slot)]
    return {"": LazyAnnData(context, origin, keys, get_element)}


def read_h5ad(path: Path, context: ReadContext) -> dict[str, LazyAnnData]:
    with import_optional("h5py", "formats").File(path) as file:
        if hasattr(file["obs"], "keys"):
            return {"": _wrap_group(str(path), path, file, context)}
    with warnings.catch_warnings(action="ignore"):  # anndata's layout before version 0.7
        data = import_optional("anndata", "formats").read_h5ad(path)
    return wrap_object(str(path), data, context)


def read_h5mu(path: Path, context: ReadContext) -> dict[str, LazyAnnData]:
    with import_optional("h5py", "formats").File(path) as file:
        _check_axis(file.attrs.get("axis", 0))
        groups = file["mod"]
        names = dict.fromkeys([*groups.attrs.get("mod-order", ()), *groups])
        return {name: _wrap_group(f"{path}, {name}", path, groups[name], context) for name in names}


def _check_axis(axis: int) -> None:
    if axis == 1:
        raise InputError(
            "this MuData has axis=1: its tables are different samples with the same features, "
            "and not modalities. Join them with anndata.concat, and give that AnnData"
        )


def _wrap_group(origin: str, path: Path, group: Any, context: ReadContext) -> LazyAnnData:
    keys = [f"{slot}/{name}" for slot in ("layers", "obsm", "var") for name in group.get(slot, ())]
    has_x = "X" in group and group["X"].attrs.get("encoding-type") != "null"
    if has_x and len(group.get("layers", ())) and hasattr(group["X"], "keys"):
        has_x = group["X/data"].size > 0
    keys += ["X"] if has_x else []
    return LazyAnnData(context, origin, keys, partial(_read_element, path, group.name))


def _read_element(path: Path, group_name: str, key: str) -> Any:
    read_elem = import_optional("anndata.io", "formats").read_elem
    h5py = import_optional("h5py", "formats")
    with h5py.File(path) as file, warnings.catch_warnings(action="ignore"):
        if key in ("obs_names", "var_names"):
            frame = file[group_name][key.removesuffix("_names")]
            return np.asarray(read_elem(frame[frame.attrs["_index"]]), object)
        return read_elem(file[group_name][key])
