"""The unit of work: one instance, and the scores of several methods on it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mmcd import cluster, integrate
from mmcd._core.errors import InputError
from mmcd._core.scores import ami, ari
from mmcd.experiments._fingerprint import compute_digest
from mmcd.experiments._methods import Integrator, identify_integrator, variants
from mmcd.experiments._spec import Cell, Source, Spec, list_cells
from mmcd.network import knn_network, statistics
from mmcd.pipeline import (
    DEFAULT_CLUSTERING,
    Config,
    Stage,
    cluster_network,
    compute_similarity,
    needs_embedding,
)
from mmcd.prepare import embed
from mmcd.similarity import choose_k
from mmcd.synthetic import Problem, generate
from mmcd.types import Embedding, Modalities, Similarity

type Rows = list[dict[str, Any]]
type Key = tuple[Cell, str, str]  # the cell, the method and the clustering


class Method(NamedTuple):
    name: str
    integrator: Integrator
    clusterers: dict[str, Callable[..., Any]]


class Task(NamedTuple):
    """All that a worker needs, so that it looks up no name in its own tables."""

    cell: Cell
    source: Source
    methods: Sequence[Method]
    n: int
    k: int | None
    seed: int
    extra_scores: tuple[str, ...]
    warm_up: bool = False

    def list_keys(self) -> list[Key]:
        return [(self.cell, m.name, name) for m in self.methods for name in m.clusterers]


def select_tasks(tasks: list[Task], predicate: Callable[[Key], bool]) -> list[Task]:
    """Return the tasks with only the methods and clusterers whose key satisfies `predicate`."""
    selected = []
    for task in tasks:
        methods = []
        for name, integrator, clusterers in task.methods:
            if kept := {c: clusterers[c] for c in clusterers if predicate((task.cell, name, c))}:
                methods.append(Method(name, integrator, kept))
        if methods:
            selected.append(task._replace(methods=methods))
    return selected


def create_tasks(spec: Spec, *, default_clustering: bool = True) -> list[Task]:
    """Return a task per cell. With `default_clustering`, Consensus gets its own clusterer."""
    methods = []
    for name in spec.methods:
        integrator = spec._get_integrator(name)
        clusterings = spec.clusterings
        if default_clustering and getattr(integrator, "func", integrator) is integrate.consensus:
            clusterings = [DEFAULT_CLUSTERING]
        methods.append(Method(name, integrator, {c: cluster.METHODS[c] for c in clusterings}))
    axes = {"ami_missing": spec.fractions, "ami_complete": spec.drop_partial}
    extra_scores = tuple(score for score in axes if any(axes[score]))
    sources = {problem: spec._get_source(problem) for problem in spec.problems}
    return [
        Task(cell, sources[cell.problem], methods, spec.n, spec.k, spec.seed, extra_scores)
        for cell in list_cells(spec)
    ]


class Instance:
    """A task's data, and the embeddings that its methods share."""

    def __init__(self, task: Task) -> None:
        self.task, cell, self.k = task, task.cell, task.k
        self._embeddings: dict[tuple[str, ...], tuple[Embedding, float]] = {}
        if isinstance(task.source, Problem):
            planted = generate(
                task.source,
                n=task.n if task.source.n == Problem.n else min(task.source.n, task.n),
                modalities=cell.modalities or None,
                partial=cell.fraction,
                partial_by=cell.partial_by,
                rng=self._create_seed(),
            )
            self.truth, self.missing = planted.truth, planted.missing
            self.complete_ids = planted.data.ids[planted.data.present.all(axis=1)]
            self.data = planted.data.take(self.complete_ids) if cell.drop_partial else planted.data
            if self.k and len(self.data.ids) != task.n:
                self.k = min(self.k, choose_k(None, len(self.data.ids)))
        else:
            self.data, self.truth = task.source

    def _create_seed(self, *stage: str) -> np.random.SeedSequence:
        """The seed ignores the masking, so that all fractions and all experiments are paired."""
        digest = compute_digest(self.task.cell.problem, self.task.cell.instance, *stage)
        return np.random.SeedSequence([self.task.seed, int(digest, 16)])

    def run(self, method: Method) -> Iterator[tuple[Key, dict[str, Any]]]:
        """Yield a row for each clusterer, and for each modality if they are clustered alone."""
        if self.task.warm_up:
            _warm_up(identify_integrator(method.integrator), *method.clusterers)
        for modality in [None] if method.integrator else self.data:
            data = self.data.select(modality) if modality else self.data
            config = Config(
                Stage.resolve("method", method.integrator or integrate.concatenate),
                Stage.resolve("clustering", DEFAULT_CLUSTERING),
                choose_k(self.k, len(data.ids)),
                rng=int(self._create_seed("integrate").generate_state(1)[0]),
            )
            embedding, embedding_seconds = None, 0.0
            if needs_embedding(config):
                embedding, embedding_seconds = self._embed(data, config.recipe)
            start = time.perf_counter() - embedding_seconds
            if learn_weights := getattr(config.method.function, "learn_weights", None):
                embedding = learn_weights(embedding, **config.method.options)
            similarity = compute_similarity(embedding or data, config)
            network = knn_network(similarity, config.k)
            network_seconds = time.perf_counter() - start
            _check_not_distances(similarity)
            shared = {"method": modality} if modality else {}
            if isinstance(self.task.source, Problem):
                shared |= statistics(network, self.truth).to_dict()
            for name, clusterer in method.clusterers.items():
                start = time.perf_counter() - network_seconds
                stage = Stage.resolve("clustering", clusterer)
                config = replace(config, clustering=stage, rng=self._create_seed(name))
                labels = cluster_network(network, similarity, embedding, config)
                timing = {"seconds": time.perf_counter() - start}
                yield (self.task.cell, method.name, name), self._score(labels) | shared | timing

    def _embed(self, data: Modalities, recipe: str) -> tuple[Embedding, float]:
        """Return the embedding and its fitting time, which counts for each method that uses it."""
        if (key := (recipe, *data)) not in self._embeddings:
            start = time.perf_counter()
            self._embeddings[key] = embed(data, recipe), time.perf_counter() - start
        return self._embeddings[key]

    def _score(self, labels: pd.Series) -> dict[str, Any]:
        scores: dict[str, Any] = {"communities": labels.nunique()}
        scores |= {"ami": ami(labels, self.truth), "ari": ari(labels, self.truth)}
        if "ami_missing" in self.task.extra_scores:
            scores["ami_missing"] = ami(labels, self.missing) if self.task.cell.fraction else 0.0
        if "ami_complete" in self.task.extra_scores:
            scores["ami_complete"] = ami(labels.reindex(self.complete_ids), self.truth)
        return scores


@cache
def _warm_up(method: str, clustering: str) -> None:
    """Load a built-in method's libraries and compiled kernels, so that `seconds` excludes them."""
    method = method if method in variants() else "mean"
    spec = Spec("warm-up", ["Easy"], 1, [method], [clustering], n=200)
    (task,) = create_tasks(spec, default_clustering=False)
    list(Instance(task).run(task.methods[0]))


def _check_not_distances(similarity: Similarity) -> None:
    """Raise an InputError if a dense matrix holds distances.

    A similarity may have a zero diagonal too. But after double centring, as in classical scaling,
    its dominant eigenvalue is positive, while that of distances is negative.
    """
    if not isinstance(similarity.values, np.ndarray):
        return
    step = len(similarity.ids) // 200 + 1
    block = similarity.values[::step, ::step]
    if (block.diagonal() > np.nanmedian(block, axis=1)).all():
        return
    ranks = stats.rankdata(np.where(np.eye(len(block)), np.nan, block), nan_policy="omit")
    ranks = np.nan_to_num(ranks.reshape(block.shape) - np.nanmean(ranks))
    centring = np.eye(len(block)) - 1 / len(block)
    eigenvalues = np.linalg.eigvalsh(centring @ (ranks + ranks.T) @ centring)
    if -eigenvalues[0] > 1.5 * eigenvalues[-1]:
        raise InputError("The result looks like distances. Larger must mean closer, so negate it.")
