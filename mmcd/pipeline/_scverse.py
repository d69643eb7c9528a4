"""A result in a MuData or AnnData, by scverse's conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, format_names, format_option
from mmcd._core.resources import split_range
from mmcd.pipeline._config import Config
from mmcd.reading import match_ids
from mmcd.types import Network


def write_to(
    target: Any,
    key: str,
    columns: Mapping[str, pd.Series],
    embedding: pd.DataFrame,
    network: Network,
    config: Config,
    overwrite: bool,
) -> None:
    """Store what `Result.write_to` describes. `columns` has the labels for `obs`, by name."""
    if not hasattr(target, "obsp"):
        raise InputError(f"write_to needs a MuData or an AnnData, not a {type(target).__name__}.")
    graph_keys = {f"{name}_key": f"{key}_{name}" for name in ("connectivities", "distances")}
    slots = {"obs": columns, "obsm": [f"X_{key}"], "obsp": graph_keys.values(), "uns": [key]}
    used = [
        name for slot, names in slots.items() for name in names if name in getattr(target, slot)
    ]
    if used and not overwrite:
        raise InputError(
            f"The target already has {format_names(dict.fromkeys(used))}. Choose another "
            f"{format_option('key')}, or set {format_option('overwrite', True)}."
        )
    rows = match_ids(target.obs_names, network.ids, [])
    if not (is_found := rows >= 0).any():
        raise InputError("The target's obs_names hold none of the result's sample ids.")
    cells = np.ones(is_found.sum(), np.float32), (np.flatnonzero(is_found), rows[is_found])
    selection = sparse.csr_matrix(cells, (len(rows), len(network.ids)))
    points = embedding.loc[network.ids].to_numpy()
    graphs = network.adjacency, _compute_link_distances(points, network)
    for name, graph in zip(graph_keys.values(), graphs, strict=True):
        target.obsp[name] = selection @ graph @ selection.T
    # A sample that the result lacks lies at the origin, since scanpy's tools refuse NaN.
    target.obsm[f"X_{key}"] = selection @ points
    for name, labels in columns.items():
        codes, communities = pd.factorize(labels.loc[network.ids], sort=True)
        target_codes = np.where(is_found, codes[rows], -1)
        target.obs[name] = pd.Categorical.from_codes(target_codes, communities.map(str))
    target.uns[key] = graph_keys | {"params": _build_parameters(config) | {"use_rep": f"X_{key}"}}


def _build_parameters(config: Config) -> dict[str, Any]:
    """Return the settings under scanpy's names, in types that HDF5 can hold."""
    scanpy_names = {"k": "n_neighbors", "rng": "random_state"}
    return {
        scanpy_names.get(name, name): str(value) if isinstance(value, dict) else value
        for name, value in config.to_json().items()
        if value is not None
    }


def _compute_link_distances(points: np.ndarray, network: Network) -> sparse.csr_matrix:
    links = sparse.triu(network.adjacency, format="coo")
    distances = np.empty(links.nnz, np.float32)
    for block in split_range(links.nnz, 4096):
        differences = points[links.row[block]] - points[links.col[block]]
        distances[block] = np.linalg.norm(differences, axis=1)
    links.data = np.maximum(distances, np.finfo(np.float32).tiny)  # a stored zero would be dropped
    return sparse.csr_matrix(links + links.T)
