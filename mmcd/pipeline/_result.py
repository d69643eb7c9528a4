"""What `detect` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from mmcd import assign, cluster
from mmcd._core.errors import InputError, format_option
from mmcd.cluster._silhouette import compute_silhouettes
from mmcd.network import modularity
from mmcd.pipeline import _storage
from mmcd.pipeline._candidates import resample_levels
from mmcd.pipeline._config import Config
from mmcd.pipeline._scverse import write_to
from mmcd.pipeline._stages import (
    cluster_at_counts,
    compute_similarity,
    fit_embedding,
    needs_embedding,
)
from mmcd.prepare import Preprocessor
from mmcd.types import Embedding, Modalities, Network, Seed, Similarity

_CANDIDATE_COLUMNS = [
    "communities",
    "resolution",
    "modularity",
    "assortativity",
    "stability",
    "min_stability",
    "diversity",
    "separation",
    "pac",
    "silhouette",
    "score",
    "chosen",
]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Result:
    """The communities, with the data, the settings and all that was fitted to find them.

    Attributes
    ----------
    data
        The Modalities, as any preset configured them.
    config
        All that `detect` resolved.
    labels
        Each sample's community, numbered from 0 by falling size.
    network
        Each sample's links to its nearest neighbours.
    approximations
        A sentence for each way in which the size of the data made the method inexact.
    tables
        DataFrames by name that are saved with the result. `mmcd.Study` keeps its inputs here.
    """

    data: Modalities
    config: Config
    labels: pd.Series
    network: Network
    approximations: tuple[str, ...]
    tables: dict[str, pd.DataFrame]

    def __init__(
        self,
        data: Modalities,
        config: Config,
        labels: pd.Series,
        network: Network,
        *,
        approximations: Iterable[str] = (),
        tables: dict[str, pd.DataFrame] | None = None,
        levels: cluster.Levels | None = None,
        weights: pd.Series | None = None,
        fitted: tuple[dict[str, Preprocessor], Embedding] | None = None,
        similarity: Similarity | None = None,
    ) -> None:
        vars(self).update(data=data, config=config, labels=labels, network=network)
        vars(self).update(approximations=tuple(approximations), tables=dict(tables or {}))
        # A part that is not given is computed from `data` and `config` on first use.
        parts = {"_levels": levels, "weights": weights, "_fitted": fitted, "similarity": similarity}
        vars(self).update({name: part for name, part in parts.items() if part is not None})

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make `detect` repeat this result."""
        return self.config.to_settings()

    @property
    def sizes(self) -> pd.Series:
        """How many samples each community has."""
        return self.labels.value_counts().sort_index().rename("samples")

    @cached_property
    def _fitted(self) -> tuple[dict[str, Preprocessor], Embedding]:
        return fit_embedding(self.data, self.config)

    @property
    def preprocessors(self) -> dict[str, Preprocessor]:
        """Each modality's fitted `Preprocessor`, by name."""
        return self._fitted[0]

    @property
    def spaces(self) -> Embedding:
        """Each modality's samples as points, by name."""
        return self._fitted[1]

    @property
    def integrator_input(self) -> Modalities | Embedding:
        """What the integrator was given: `spaces`, or `data` for a plain function."""
        return self.spaces if needs_embedding(self.config) else self.data

    @cached_property
    def embedding(self) -> pd.DataFrame:
        """The joint representation by sample id: the weighted modalities' points, side by side."""
        columns = [
            f"{name}_{index + 1}"
            for name, space in self.spaces.items()
            for index in range(space.points.shape[1])
        ]
        return pd.DataFrame(self.spaces.join(), self.spaces.ids, columns, copy=False)

    @cached_property
    def weights(self) -> pd.Series:
        """Each modality's share: the user's weight, times the one that `consensus` learns."""
        weights = self.integrator_input.weights / len(self.data)
        return pd.Series(weights, pd.Index(list(self.data), name="modality"), name="weight")

    @cached_property
    def similarity(self) -> Similarity:
        """The integrated similarity.

        A loaded result computes it again on first use, with the method as it is now. If that was
        the user's own function, which no file holds, the network's links stand in for it.
        """
        if self.config.method.function is None:
            return Similarity(self.network.adjacency, self.network.ids)
        return compute_similarity(self.integrator_input, self.config)

    @property
    def level(self) -> int:
        """The column of `levels` that is `labels`."""
        return self.config.communities or int(self.labels.nunique())

    @cached_property
    def _levels(self) -> cluster.Levels:
        embedding = self.spaces if needs_embedding(self.config) else None
        counts = [count for count in cluster.LEVEL_COUNTS if count != self.level]
        labels = cluster_at_counts(self.network, self.similarity, embedding, self.config, counts)
        labels[self.level] = self.labels
        labels = labels.sort_index(axis=1)
        scores = {"communities": labels.nunique(), "chosen": labels.columns == self.level}
        return cluster.Levels(labels, pd.DataFrame(scores))

    @property
    def levels(self) -> pd.DataFrame:
        """The clusterer's communities at every level, by sample id, from coarse to fine.

        A column is named by its number of communities. Every number from 2 to 10 that the
        clusterer can reach is there, and one column is `labels`.
        """
        return self._levels.labels.copy()

    def select_level(self, communities: int) -> Result:
        """Return the Result whose labels are the column `communities` of `levels`."""
        labels, scores = self._levels
        if communities not in list(labels):
            raise InputError(
                f"{format_option('communities', communities)} is not a level. The levels are "
                f"{', '.join(map(str, labels))}; pass any other number to mmcd.detect."
            )
        levels = cluster.Levels(labels, scores.assign(chosen=scores.index == communities))
        return Result(
            self.data,
            replace(self.config, communities=int(communities)),
            levels.chosen,
            self.network,
            approximations=self.approximations,
            tables=self.tables,
            levels=levels,
            weights=self.weights,
            fitted=vars(self).get("_fitted"),
            similarity=vars(self).get("similarity"),
        )

    @cached_property
    def _reruns(self) -> tuple[pd.Index, np.ndarray]:
        counts = list(self._levels.labels)
        return resample_levels(self.integrator_input, self.network, self.config, counts)

    def candidates(self) -> pd.DataFrame:
        """Return a row of scores for each of `levels`.

        Returns
        -------
        DataFrame
            `communities`; `modularity` on the network; `stability`, the communities' mean Jaccard
            index with reruns on 80% of the samples; `pac`, the share of pairs that those reruns
            leave ambiguous; `silhouette` in `embedding`; and `chosen`. The default clustering adds
            its `resolution`, `assortativity`, `min_stability`, `diversity`, `separation` and
            `score`: see `mmcd.cluster.levels`.
        """
        labels, scores = self._levels
        ids, reruns = self._reruns
        sampled = labels.loc[ids]
        measured = pd.DataFrame(index=scores.index)
        measured["modularity"] = [modularity(self.network, labels[level]) for level in labels]
        measured["stability"] = [
            cluster.compute_mean_stability(sampled[level].to_numpy(), own)
            for level, own in zip(labels, reruns, strict=True)
        ]
        measured["pac"] = [cluster.compute_pac(cluster.compute_consensus(own)) for own in reruns]
        points = self.embedding.loc[ids].to_numpy()
        measured["silhouette"] = compute_silhouettes(points, sampled).mean()
        table = pd.concat([scores, measured.drop(columns=scores.columns, errors="ignore")], axis=1)
        return table.reindex(columns=_CANDIDATE_COLUMNS)

    def consensus_matrix(self) -> pd.DataFrame:
        """Return how often two samples share a community in the reruns of `candidates`.

        The samples come sorted by label. Of more than 1,000, a random 1,000 are shown.
        """
        ids, reruns = self._reruns
        order = np.argsort(self.labels.loc[ids].to_numpy(), kind="stable")
        own = reruns[np.argmax(self._levels.scores["chosen"])]
        return pd.DataFrame(cluster.compute_consensus(own[:, order]), ids[order], ids[order])

    def predict(
        self, new_data: object, *, covariates: object = None, **options: Any
    ) -> pd.DataFrame:
        """Assign new samples to the communities, without refitting.

        Each sample is assigned by itself, whatever else is in the batch. It may lack modalities.
        Features are matched by name; extra ones are ignored, and up to half may be missing.

        Parameters
        ----------
        new_data
            Anything that `mmcd.read` takes. Tables are matched to the modalities by name, or
            failing that by their features.
        covariates
            The new samples' covariates, if the fitted data was adjusted for some.
        options
            How to read the files, as in `mmcd.read`: `orientation`, `layer`, `obsm`, `id_column`,
            `exact_ids`, `delimiter`, `decimal`, `encoding` and `sheet`. A single value applies to
            a file of covariates too; a mapping by modality name applies to those tables alone.

        Returns
        -------
        DataFrame
            By sample id: `community`; `confidence`, the estimated chance that this is the right
            one; and `unfamiliar`, true for a sample that fits no community. Under 5% of samples
            like the fitted ones are marked so by chance. What was assumed is in `attrs["notes"]`.

        References
        ----------
        Ledoit and Wolf (2004), J Multivar Anal 88:365, for the discriminants' covariance.
        Vovk (2015), Cross-conformal predictors, Ann Math Artif Intell 74:9, for `unfamiliar`.
        """
        return assign.predict(self._get_reference(), new_data, covariates=covariates, **options)

    def validate(
        self,
        second_cohort: object,
        *,
        covariates: object = None,
        survival: object = None,
        time: str | None = None,
        event: str | None = None,
        event_value: object = None,
        endpoint: str | None = None,
        rng: Seed = 0,
        **options: Any,
    ) -> assign.Validation:
        """Assign a second cohort, and test whether each community's pattern and density gap recur.

        Each feature is first put on the fitted scale, by its ranks within the second cohort. So,
        unlike in `predict`, a sample's community depends on the others, and it takes ten or more.

        Parameters
        ----------
        second_cohort, covariates, options
            As in `predict`.
        survival
            The second cohort's survival: a file, or a table by sample id.
        time, event, endpoint
            Which of its columns to use, if their names don't show it.
        event_value
            The value of `event`, or a list of values, that marks an event.
        rng
            A seed for the permutations.

        Returns
        -------
        Validation

        References
        ----------
        Kapp and Tibshirani (2007), Biostatistics 8:9, for the in-group proportion.
        """
        columns = {"time": time, "event": event, "event_value": event_value, "endpoint": endpoint}
        return assign.validate(
            self._get_reference(),
            second_cohort,
            covariates=covariates,
            survival=survival,
            survival_options=columns,
            rng=rng,
            **options,
        )

    def _get_reference(self) -> assign.Reference:
        return assign.Reference(self.data, self.labels, self.preprocessors, self.spaces)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, with the data in it, that `mmcd.load` opens in any later version."""
        parts = self.data, self.config, self.labels, self.network, self.approximations, self.tables
        contents = _storage.Contents(*parts, vars(self).get("_levels"), self.weights)
        _storage.save_contents(contents, path)

    def write_to(
        self, target: object, key: str = "mmcd", *, levels: bool = False, overwrite: bool = False
    ) -> None:
        """Add the result to a MuData or AnnData, where scanpy and muon look for it.

        Parameters
        ----------
        target
            Gets the labels in `obs[key]`, `embedding` in `obsm["X_" + key]`, the network in
            `obsp[key + "_connectivities"]`, its links' lengths in `obsp[key + "_distances"]`, and
            the settings in `uns[key]`.
        key
            The name of those entries.
        levels
            Also store each of `levels` in `obs`, as in "mmcd_4".
        overwrite
            Replace entries that exist.
        """
        columns = {key: self.labels}
        if levels:
            columns |= {f"{key}_{level}": labels for level, labels in self.levels.items()}
        write_to(target, key, columns, self.embedding, self.network, self.config, overwrite)

    def __getstate__(self) -> dict[str, object]:
        """For joblib and scikit-learn, which pickle. What is dropped is computed again on use."""
        return {name: part for name, part in vars(self).items() if name != "similarity"}

    def _format_headline(self) -> str:
        count, config = len(self.sizes), self.config
        how = f"{config.method.name}, {config.clustering.name}"
        how = f"preset {config.preset}: {how}" if config.preset else f"{how}, k={config.k}"
        return (
            f"{count} {'community' if count == 1 else 'communities'} among {len(self.labels):,} "
            f"samples ({how})"
        )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:,}" for size in self.sizes.iloc[:20])
        more = ", ..." if len(self.sizes) > 20 else ""
        return "\n".join([self._format_headline(), f"Sizes: {sizes}{more}", *self.approximations])

    def _repr_html_(self) -> str:
        notes = [*self.data.notes, *self.approximations]
        items = "".join(f"<li>{escape(note)}</li>" for note in notes)
        # The classes stop MathJax from typesetting a name that has dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self._format_headline())}</strong></p>"
            f"{self.sizes.to_frame().T.to_html(max_cols=20)}"
            f"{self.data.summary().to_html(index_names=False)}"
            f"{f'<ul>{items}</ul>' if items else ''}</div>"
        )


def load(path: str | PathLike[str]) -> Result:
    """Open a result that `Result.save` or `mmcd detect` wrote. No code in the file is run."""
    return Result(**_storage.load_contents(path)._asdict())
