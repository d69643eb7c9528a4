"""Every integrator and every single modality, side by side on the same samples."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd import cluster, integrate
from mmcd._core.errors import InputError, MissingDependencyError, import_optional
from mmcd._core.progress import map_with_progress
from mmcd.evidence._agreement import score_shared
from mmcd.network import knn_network
from mmcd.pipeline import (
    DEFAULT_CLUSTERING,
    Config,
    Result,
    Stage,
    compute_similarity,
    fit_embedding,
    needs_embedding,
    scale_neighbour_count,
)
from mmcd.pipeline._stages import select_reassignment_embedding
from mmcd.types import Embedding, Modalities, Network
from mmcd.types.network import build_igraph

RERUN_COUNT = 8  # of each network, to choose and score its level
_MULTIPLEX_RERUN_COUNT = 3


@dataclass(frozen=True)
class Comparison:
    """The methods side by side. A single modality is named "rna alone", for example.

    Attributes
    ----------
    table
        For each method: its `kind`, and the `samples` that it labels. Then, at the result's number
        of `communities`: their `stability` when the network is resampled, and their AMI
        `with_result` and, on average, `with_others` (the other integrations). Each known labelling
        adds its AMI, as "known: NAME". The columns that start with `best_` hold the same at the
        level that the method chooses for itself.
    agreement
        The AMI of each pair of methods.
    labels, best_labels
        Each method's labels by sample: at the result's number of communities, and at its own.
    skipped
        Why a method is not in the table.
    own_method
        The row that is the result itself.
    """

    table: pd.DataFrame
    agreement: pd.DataFrame
    labels: pd.DataFrame
    best_labels: pd.DataFrame
    skipped: dict[str, str]
    own_method: str

    @property
    def rivals(self) -> pd.DataFrame:
        """The rows of the integrations other than the result's."""
        return self.table[self.table["kind"] == "integration"].drop(self.own_method)

    @property
    def scores(self) -> pd.Series:
        """Each integrator's mean of `best_stability` and `best_with_others`."""
        table = self.table[self.table.index.isin([*integrate.METHODS, self.own_method])]
        return ((table["best_stability"] + table["best_with_others"]) / 2).dropna().rename("score")

    @property
    def best(self) -> str | None:
        """The integrator with the highest of the `scores`. No known label counts."""
        return str(self.scores.idxmax()) if len(self.scores) else None


class _Partition(NamedTuple):
    labels: pd.Series
    stability: float


type _Run = tuple[_Partition, _Partition]  # at the result's level, and at the method's own


def compare_methods(result: Result, ids: pd.Index, known_labels: pd.DataFrame) -> Comparison:
    """Run the other methods on the samples `ids`, as `mmcd.detect` would run them."""
    k = scale_neighbour_count(result.config.k, len(ids), len(result.labels))
    base = Config(
        result.config.method,
        Stage.resolve("clustering", DEFAULT_CLUSTERING),
        k,
        rng=result.config.rng,
    )
    own_method, spaces = base.method.name, result.spaces.take(ids)
    configs = {
        name: replace(base, method=Stage.resolve("method", name)) for name in integrate.METHODS
    }
    data = result.data if len(ids) == len(result.labels) else result.data.take(ids)
    embeddings = {result.config.recipe: spaces}
    for config in configs.values():
        if config.recipe not in embeddings:
            embeddings[config.recipe] = fit_embedding(data, config)[1].take(ids)
    layers = {name: spaces.select(name) for name in spaces if len(spaces[name].ids) > 2}
    layer_networks = {
        name: _build_network(layer, configs["concatenate"], len(ids))
        for name, layer in layers.items()
    }

    def run_integrator(config: Config) -> _Run:
        embedding = embeddings[config.recipe]
        network = _build_network(embedding if needs_embedding(config) else data, config, len(ids))
        return _cluster(network, select_reassignment_embedding(embedding, config), result)

    jobs = {name: partial(run_integrator, config) for name, config in configs.items()}
    jobs[own_method] = partial(_score_result, result, ids)
    jobs["multiplex"] = partial(_run_multiplex, layer_networks, spaces, result)
    single_jobs = {
        f"{name} alone": partial(_cluster, network, None, result)
        for name, network in layer_networks.items()
        if len(spaces) > 1
    }
    jobs |= single_jobs
    skipped = {}

    def run_job(name: str) -> _Run | None:
        try:
            return jobs[name]()
        except (InputError, MissingDependencyError) as error:
            skipped[name] = str(error)
            return None

    outputs = map_with_progress("Comparing methods", run_job, jobs)
    runs = {name: run for name, run in zip(jobs, outputs, strict=True) if run}
    names = pd.Index(list(runs), name="method")
    is_single = names.isin(list(single_jobs))
    references = {"with_result": result.labels}
    references |= {f"known: {name}": column for name, column in known_labels.items()}
    matched, best = zip(*runs.values(), strict=True)
    table, agreement, labels = _tabulate(matched, names, is_single, references)
    best_table, _, best_labels = _tabulate(best, names, is_single, {"with_result": result.labels})
    table.insert(0, "samples", labels.count())
    table.insert(0, "kind", np.where(is_single, "single modality", "integration"))
    table = table.join(best_table.add_prefix("best_"))
    skipped = {name: skipped[name] for name in jobs if name in skipped}
    return Comparison(table, agreement, labels, best_labels, skipped, own_method)


def _build_network(data: Modalities | Embedding, config: Config, sample_count: int) -> Network:
    config = replace(config, k=scale_neighbour_count(config.k, len(data.ids), sample_count))
    return knn_network(compute_similarity(data, config), config.k)


def _cluster(network: Network, embedding: Embedding | None, result: Result) -> _Run:
    levels = cluster.levels(
        network, embedding=embedding, rng=result.config.rng, rerun_count=RERUN_COUNT
    )
    scores = levels.scores
    nearest_level = abs(np.log(scores["communities"] / max(result.level, 2))).idxmin()
    matched, best = (
        _Partition(levels.labels[level], scores["stability"][level])
        for level in (nearest_level, scores["chosen"].idxmax())
    )
    return matched, best


def _score_result(result: Result, ids: pd.Index) -> _Run:
    """Return the result's own labels, with their stability measured as the other methods' is."""
    rows = result.network.ids.get_indexer(ids)
    search = cluster.LevelSearch(Network(result.network.adjacency[rows][:, rows], ids))
    codes, communities = pd.factorize(result.labels.loc[ids[search.order]])
    reruns = search.resample([len(communities)], result.config.rng, RERUN_COUNT)[0]
    partition = _Partition(result.labels.loc[ids], cluster.compute_mean_stability(codes, reruns))
    return partition, partition


def _run_multiplex(networks: dict[str, Network], spaces: Embedding, result: Result) -> _Run:
    """Return the partition that maximises the sum of the modalities' own modularities."""
    leidenalg = import_optional("leidenalg", "multiplex")
    if not networks:
        raise InputError("No modality has three samples.")
    layers = []
    for network in networks.values():
        edges, rows = network.adjacency.tocoo(), spaces.ids.get_indexer(network.ids)
        entries = edges.data, (rows[edges.row], rows[edges.col])
        layers.append(type(network.adjacency)(entries, shape=(len(spaces.ids),) * 2))
    masks = cluster.draw_subsamples(len(spaces.ids), _MULTIPLEX_RERUN_COUNT, result.config.rng)
    masks = np.vstack([np.ones(len(spaces.ids), bool), masks])
    codes = np.full(masks.shape, -1)
    for row, is_kept in zip(codes, masks, strict=True):
        row[is_kept], _ = leidenalg.find_partition_multiplex(
            [build_igraph(layer[is_kept][:, is_kept]) for layer in layers],
            leidenalg.ModularityVertexPartition,
            layer_weights=[spaces[name].weight for name in networks],
            n_iterations=1,
            seed=0,
        )
    stability = cluster.compute_mean_stability(codes[0], codes[1:])
    partition = _Partition(pd.Series(codes[0], spaces.ids), stability)
    return partition, partition


def _tabulate(
    partitions: tuple[_Partition, ...],
    names: pd.Index,
    is_single: np.ndarray,
    references: dict[str, pd.Series],
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the partitions' scores, their AMI with each other, and their labels by sample."""
    labellings = [partition.labels for partition in partitions]
    scores = np.eye(len(names))
    for first, second in combinations(range(len(names)), 2):
        score = score_shared(labellings[first], labellings[second])
        scores[first, second] = scores[second, first] = score
    agreement = pd.DataFrame(scores, names, names)
    with_others = agreement.mask(np.eye(len(names), dtype=bool)).loc[:, ~is_single]
    columns = {
        "communities": [labels.nunique() for labels in labellings],
        "stability": [partition.stability for partition in partitions],
        "with_others": with_others.mean(axis=1),
    }
    for heading, reference in references.items():
        columns[heading] = [score_shared(labels, reference) for labels in labellings]
    labels = pd.concat(labellings, axis=1, keys=names).astype("Int64")
    return pd.DataFrame(columns, names), agreement, labels
