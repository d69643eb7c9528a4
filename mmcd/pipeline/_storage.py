"""The saved result: a zip of one JSON description and NumPy arrays, with no pickle.

A change to the layout takes a new `FORMAT`, and `load` must go on reading every earlier one.
"""

import json
import math
import zipfile
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, check_count
from mmcd._core.files import replace_atomically
from mmcd.cluster import Levels
from mmcd.pipeline._config import Config
from mmcd.types import Modalities, Modality, Network, Settings, Step
from mmcd.types.table import Matrix, Table

FORMAT = 3
_DESCRIPTION_NAME = "result.json"
_SPARSE_PARTS = ("data", "indices", "indptr")


class Contents(NamedTuple):
    """The arguments of `Result` that a file holds."""

    data: Modalities
    config: Config
    labels: pd.Series
    network: Network
    approximations: tuple[str, ...]
    tables: dict[str, pd.DataFrame]
    levels: Levels | None
    weights: pd.Series | None


def save_contents(contents: Contents, path: str | PathLike[str]) -> None:
    data, config, labels, network, approximations, tables, levels, weights = contents
    if not Path(path).parent.is_dir():
        raise InputError(f"{path} can't be written: its directory does not exist.")
    description = {
        "format": FORMAT,
        "mmcd": version("mmcd"),
        "settings": config.to_json(),
        "approximations": approximations,
        "notes": data.notes,
        "excluded": _encode_table(data.excluded),
        "aliases": _encode_table(data.aliases),
        "ids": data.ids.tolist(),
        "id_dtype": str(data.ids.dtype),
        "modalities": [_encode_modality(name, modality) for name, modality in data.items()],
        "tables": {name: _encode_table(table) for name, table in tables.items()},
        "weights": None if weights is None else weights.to_dict(),
        "levels": levels and _encode_table(levels.scores),
    }
    arrays = {
        "labels": labels.loc[network.ids].to_numpy(np.int64),
        "network/samples": data.ids.get_indexer(network.ids),
        **_encode_matrix("network", network.adjacency),
    }
    if levels:
        arrays["levels"] = levels.labels.loc[network.ids].to_numpy(np.int32)
    for index, modality in enumerate(data.values()):
        table = modality.table_as_given if modality.zero_row_ids.isin(data.ids).all() else modality
        arrays[f"{index}/samples"] = data.ids.get_indexer(table.ids)
        arrays |= _encode_matrix(str(index), table.values)
        for order, step in enumerate(modality.preparation):
            arrays |= {f"{index}/step{order}/{name}": array for name, array in step.learned.items()}
    text = json.dumps(description, default=_encode_scalar)
    with replace_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION_NAME), text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _encode_scalar(value: object) -> object:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def _encode_modality(name: str, modality: Modality) -> dict[str, object]:
    return {
        "name": name,
        "features": modality.features.tolist(),
        "levels": list(modality.levels.items()),
        "settings": modality.resolved.to_dict(),
        "chosen": modality.settings.to_dict(),
        "defaults": modality.defaults.to_dict(),
        "preparation": [
            (step.name, step.description, step.features.tolist(), list(step.learned))
            for step in modality.preparation
        ],
    }


def _encode_table(table: pd.DataFrame) -> dict[str, object]:
    columns = []
    for name, column in table.items():
        dtype: object = str(column.dtype)
        if dtype == "category":
            dtype = {"categories": column.cat.categories.tolist(), "ordered": column.cat.ordered}
        columns.append((name, dtype, column.astype(object).where(column.notna(), None).tolist()))
    index = table.index.name, table.index.tolist(), str(table.index.dtype)
    return {"index": index, "columns": columns, "attrs": table.attrs}


def _encode_matrix(prefix: str, matrix: Matrix) -> dict[str, np.ndarray]:
    if not sparse.issparse(matrix):
        return {f"{prefix}/values": matrix}
    return {f"{prefix}/{part}": getattr(matrix, part) for part in _SPARSE_PARTS}


def load_contents(path: str | PathLike[str]) -> Contents:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file.")
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            description = json.loads(archive.read(_DESCRIPTION_NAME))
            if check_count("format", description["format"], 1) <= FORMAT:
                return _decode_contents(description, archive)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json, NumPy and pandas each raise their own kinds
            raise InputError(
                f"{path} is damaged, or is not a saved mmcd result ({error})."
            ) from error
    raise InputError(
        f"{path} was saved by a newer mmcd ({description.get('mmcd')}), in format "
        f"{description['format']}; this one reads up to format {FORMAT}. Upgrade mmcd."
    )


def _decode_contents(description: dict[str, Any], archive: zipfile.ZipFile) -> Contents:
    ids = _decode_index(description["ids"], description.get("id_dtype")).rename("sample")
    modalities = {
        entry["name"]: _decode_modality(entry, archive, str(index), ids)
        for index, entry in enumerate(description["modalities"])
    }
    records = {
        key: _decode_table(description[key]) for key in {"excluded", "aliases"} & {*description}
    }
    data = Modalities(modalities, ids=ids, notes=map(str, description["notes"]), **records)
    network_ids = ids[_read_array(archive, "network/samples")]
    network = Network(_read_matrix(archive, "network", (len(network_ids),) * 2), network_ids)
    labels = pd.Series(_read_array(archive, "labels"), network.ids, np.int64, "community")
    config = Config.from_json(description["settings"])
    check_count("k", config.k, 1)
    check_count("rng", config.rng, 0)
    tables = {name: _decode_table(entry) for name, entry in description.get("tables", {}).items()}
    if description["format"] < 3:  # their default method was another, which a report must say
        tables["origin"] = pd.DataFrame([{key: description[key] for key in ("format", "mmcd")}])
    levels = weights = None
    if description.get("levels"):
        scores = _decode_table(description["levels"])
        level_labels = pd.DataFrame(_read_array(archive, "levels"), network.ids, scores.index)
        levels = Levels(level_labels.astype(np.int64), scores)
        if not levels.chosen.equals(labels):
            levels = None  # formats 1 and 2 could hold the levels of labels that were replaced
    if description.get("weights"):
        weights = pd.Series(description["weights"], dtype=float, name="weight").loc[list(data)]
        weights = weights.rename_axis("modality")
    approximations = tuple(map(str, description["approximations"]))
    return Contents(data, config, labels, network, approximations, tables, levels, weights)


def _decode_modality(
    entry: dict[str, Any], archive: zipfile.ZipFile, prefix: str, all_ids: pd.Index
) -> Modality:
    ids = all_ids[_read_array(archive, f"{prefix}/samples")]
    features = _decode_index(entry["features"])
    levels = {_decode_label(feature): tuple(names) for feature, names in entry["levels"]}
    table = Table(_read_matrix(archive, prefix, (len(ids), len(features))), ids, features, levels)
    steps = []
    for order, (name, description, inputs, keys) in enumerate(entry.get("preparation", ())):
        learned = {key: _read_array(archive, f"{prefix}/step{order}/{key}") for key in keys}
        steps.append(Step(name, description, _decode_index(inputs), learned))
    entry = entry if "defaults" in entry else _upgrade_settings(entry)
    defaults, resolved = Settings(**entry["defaults"]), Settings(**entry["settings"])
    modality = Modality(table, defaults=defaults, preparation=tuple(steps), **entry["chosen"])
    if modality.resolved.merge(resolved) == modality.resolved:
        return modality
    # What was inferred at the time stands, so that another version's rules change nothing.
    return modality.replace(defaults=defaults.merge(resolved))


def _upgrade_settings(entry: dict[str, Any]) -> dict[str, Any]:
    """Convert the settings of formats 1 and 2, which had no assay and no `defaults`."""
    # They stored these two whether or not the user had set them.
    implicit = ("weight", 1), ("zero_rows", "absent")
    chosen = dict(item for item in entry["chosen"].items() if item not in implicit)
    resolved = dict(item for item in entry["settings"].items() if item not in implicit)
    defaults = {"assay": "none", "missing": "mean", "kind": resolved["kind"]}
    if entry.get("preparation"):  # a step recorded every inferred setting as the user's
        defaults, chosen = defaults | chosen, {"weight": chosen.get("weight")}
    return {"settings": resolved, "chosen": chosen, "defaults": defaults}


def _decode_table(entry: dict[str, Any]) -> pd.DataFrame:
    index_name, *index_parts = entry["index"]
    index, columns = _decode_index(*index_parts).rename(index_name), {}
    for name, dtype, cells in entry["columns"]:
        column_dtype = pd.CategoricalDtype(**dtype) if isinstance(dtype, dict) else dtype
        columns[_decode_label(name)] = pd.Series(cells, index, column_dtype)
    table = pd.DataFrame(columns, index)
    table.attrs = entry["attrs"] if "attrs" in entry else {"notes": entry["notes"]}
    return table


def _decode_label(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _decode_index(values: list[object], dtype: str | None = None) -> pd.Index:
    return pd.Index([_decode_label(value) for value in values], dtype, tupleize_cols=False)


def _read_matrix(archive: zipfile.ZipFile, prefix: str, shape: tuple[int, ...]) -> Matrix:
    if f"{prefix}/values.npy" in archive.namelist():
        return _read_array(archive, f"{prefix}/values").reshape(shape)
    parts = tuple(_read_array(archive, f"{prefix}/{part}") for part in _SPARSE_PARTS)
    matrix = sparse.csr_array(parts, shape)
    matrix.check_format()
    return matrix


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read a member to its end, which verifies its checksum."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # A damaged header must not decide how much memory is allocated.
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if size != archive.getinfo(f"{name}.npy").file_size:
            raise ValueError(f"the size of {name} does not match its shape")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
