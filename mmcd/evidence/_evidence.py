"""The tables behind the verdict, each computed when it is first read."""

from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from mmcd import cluster
from mmcd._core.scores import ami, information_shared
from mmcd.cluster.views import Views, build_views, measure_community_gaps
from mmcd.evidence._adjustment import adjust_communities
from mmcd.evidence._agreement import compare_labels, cross_tabulate, score_shared
from mmcd.evidence._association import SIGNIFICANCE_LEVEL, compute_associations
from mmcd.evidence._comparison import Comparison, compare_methods
from mmcd.evidence._markers import compute_contrasts, find_level_markers, select_markers
from mmcd.evidence._purity import MIN_PURITY, compute_neighbour_purity
from mmcd.evidence._quality import Measure, compute_quality_measures
from mmcd.evidence._sampling import draw_stratified_sample, draw_uniform_sample, shuffle_samples
from mmcd.evidence._stability import (
    compute_community_silhouettes,
    compute_item_consensus,
    compute_stability,
    rerun_subsamples,
)
from mmcd.evidence._structure import Structure, compute_structure
from mmcd.evidence._subjects import encode_subjects, find_near_duplicates
from mmcd.evidence._verdict import classify_communities
from mmcd.pipeline import Result, scale_neighbour_count
from mmcd.survival import Survival, compare_survival
from mmcd.types import Modalities

MAX_TEST_SAMPLES = 2_000
MAX_RERUN_SAMPLES = 1_250
MAX_COMPARED_SAMPLES = 400
MAX_MARKER_SAMPLES = 3_000
RERUN_COUNT = 20
LARGE_RERUN_COUNT = 8  # above MAX_COMPARED_SAMPLES
MAX_FULL_SIZE_MODALITIES = 6
MIN_SHARED_INFORMATION = 0.3
ABSENCE_PREFIX = "who lacks "  # before a modality's name, it names absence as a variable


class Evidence:
    """The evidence for and against a result. `mmcd.assess` reads the tables, and adds the verdict.

    Attributes
    ----------
    result, data
        The result, and the Modalities that it clustered.
    given_covariates, outcomes, known_labels, given_subjects
        Tables by sample id, with no columns if they were not given.
    seed
        The seed of every random step.
    """

    def __init__(
        self,
        result: Result,
        covariates: pd.DataFrame,
        outcomes: pd.DataFrame,
        known_labels: pd.DataFrame,
        subjects: pd.DataFrame,
        seed: int,
    ) -> None:
        self.result, self.data, self.seed = result, result.data, seed
        self.given_covariates, self.outcomes, self.known_labels = covariates, outcomes, known_labels
        self.given_subjects, self.subjects_given = subjects, bool(subjects.shape[1])
        if self.subjects_given:
            self.subjects = encode_subjects(subjects, self.data.ids)

    def _create_generator(self, step: str) -> np.random.Generator:
        """Each step has its own stream, so the order in which tables are read changes nothing."""
        return np.random.default_rng([self.seed, *step.encode()])

    @cached_property
    def near_duplicates(self) -> pd.DataFrame:
        """The `group` of each sample with near-duplicates. Given subjects take their place."""
        if self.subjects_given:
            return pd.DataFrame({"group": np.empty(0, int)}, self.data.ids[:0])
        return find_near_duplicates(self.result)

    @cached_property
    def subjects(self) -> pd.Series:
        """Each sample's subject as a number: as given, or else its group of `near_duplicates`."""
        return encode_subjects(self.near_duplicates, self.data.ids)

    @cached_property
    def independent_labels(self) -> pd.Series:
        """The communities of one random sample of each subject, which every test uses."""
        subjects = shuffle_samples(self.subjects, self._create_generator("subjects"))
        return self.result.labels.loc[subjects.drop_duplicates().index]

    @cached_property
    def _views(self) -> Views:
        rng = self._create_generator("views")
        ids = draw_uniform_sample(self.independent_labels, MAX_TEST_SAMPLES, rng)
        views = build_views(self.data, self.result.preprocessors, self.result.spaces.take(ids))
        views.outliers.insert(0, "community", self.result.labels.loc[views.outliers.index])
        return views

    @cached_property
    def principal_axes(self) -> pd.DataFrame:
        """The tested samples on the leading principal components of the joined modalities."""
        points = self._views.joint.reduce().points
        return pd.DataFrame(points, self._views.joint.ids, range(1, points.shape[1] + 1))

    @property
    def outliers(self) -> pd.DataFrame:
        """The tested samples whose `distance` from the rest, in some `modality`, is extreme."""
        return self._views.outliers

    @cached_property
    def _gap_tests(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return measure_community_gaps(self._views, self.result.labels, self.seed)

    @property
    def gaps(self) -> pd.DataFrame:
        """The counts behind the gap test of each two neighbouring communities, in each `view`."""
        return self._gap_tests[0]

    @cached_property
    def structure(self) -> Structure:
        """The tests for a density gap, and against one Gaussian."""
        return compute_structure(self.data, self._views, self._gap_tests[1], self.seed)

    @property
    def has_structure(self) -> bool:
        """Whether the data has a density gap, or a class that a 0/1 feature marks."""
        return self.structure.found

    @property
    def p_value(self) -> float:
        """The p-value behind `has_structure`."""
        return self.structure.p_value

    @cached_property
    def _is_joined(self) -> pd.DataFrame:
        """Whether two tested communities lack a gap. None counts unless the data has one."""
        p_values = self._gap_tests[1]
        return p_values > (SIGNIFICANCE_LEVEL if self.structure.has_gap else -1)

    @property
    def blending(self) -> list[tuple[int, int]]:
        """The pairs of tested communities that no density gap separates."""
        communities = self._is_joined.index.to_numpy()
        return list(map(tuple, communities[np.argwhere(np.triu(self._is_joined))].tolist()))

    @property
    def separated_groups(self) -> list[list[int]]:
        """The sets into which density gaps divide the tested communities."""
        components = scipy.sparse.csgraph.connected_components(self._is_joined.to_numpy())[1]
        groups = pd.Series(components, self._is_joined.index)[self._gap_tests[1].notna().any()]
        return [members.index.tolist() for _, members in groups.groupby(groups)]

    def _draw_ids(self, labels: pd.Series, count: int) -> pd.Index:
        """There are fewer with many modalities, since a run's time grows with both."""
        count = round(count * min(1, MAX_FULL_SIZE_MODALITIES / len(self.data)) ** 0.5)
        return draw_stratified_sample(labels, count, self._create_generator("sample"))

    def sample(self, count: int) -> tuple[Modalities, int]:
        """Return up to about `count` samples, from every community, and the `k` that suits them."""
        ids = self._draw_ids(self.result.labels, count)
        part = self.data if len(ids) == len(self.data.ids) else self.data.take(ids)
        return part, scale_neighbour_count(self.result.config.k, len(ids), len(self.data.ids))

    @cached_property
    def _rerun_ids(self) -> pd.Index:
        return self._draw_ids(self.result.labels, MAX_RERUN_SAMPLES)

    def _rerun_levels(self, levels: list[int]) -> dict[int, np.ndarray]:
        """Every call uses the same subsamples."""
        ids = self._rerun_ids
        count = RERUN_COUNT if len(ids) <= MAX_COMPARED_SAMPLES else LARGE_RERUN_COUNT
        rng, groups = self._create_generator("reruns"), self.subjects.loc[ids].to_numpy()
        masks = cluster.draw_subsamples(len(ids), count, rng, groups=groups)
        return rerun_subsamples(self.result, ids, masks, levels)

    @cached_property
    def _reruns(self) -> dict[int, np.ndarray]:
        """The default clustering finds every level at once. Any other pays for each."""
        finds_all_levels = self.result.config.clustering.function is cluster.stable
        levels = list(self.result.levels) if finds_all_levels else [self.result.level]
        return self._rerun_levels(levels)

    @property
    def reruns(self) -> list[pd.Series]:
        """The labels from the result's own settings, on random four fifths of the subjects."""
        ids = self._rerun_ids
        return [pd.Series(codes, ids)[codes >= 0] for codes in self._reruns[self.result.level]]

    def _tabulate_stability(self, labels: pd.Series, reruns: np.ndarray) -> pd.DataFrame:
        stability = compute_stability(labels.loc[self._rerun_ids], reruns)
        table = pd.DataFrame({"samples": labels.value_counts(), "stability": stability})
        return table.sort_index().rename_axis("community")

    @cached_property
    def _own_stability(self) -> pd.DataFrame:
        return self._tabulate_stability(self.result.labels, self._reruns[self.result.level])

    @cached_property
    def stability(self) -> pd.DataFrame:
        """Each community's `samples`, Jaccard `stability`, `item_consensus` and `silhouette`."""
        return self._own_stability.assign(
            item_consensus=self.confidence.groupby(self.result.labels).mean(),
            silhouette=compute_community_silhouettes(self.result, self._rerun_ids),
        )

    @cached_property
    def level_stability(self) -> pd.DataFrame:
        """The `samples` and `stability` of each `community` at each `level`."""
        levels, reruns = self.result.levels, self._reruns
        if other_levels := [level for level in levels if level not in reruns]:
            reruns = reruns | self._rerun_levels(other_levels)
        tables = {level: self._tabulate_stability(levels[level], reruns[level]) for level in levels}
        return pd.concat(tables, names=["level"]).reset_index()

    @cached_property
    def pac(self) -> float:
        """The share of pairs that the reruns put together between 10% and 90% of the time."""
        return cluster.compute_pac(cluster.compute_consensus(self._reruns[self.result.level]))

    @cached_property
    def confidence(self) -> pd.Series:
        """Each sample's item consensus: how often a rerun keeps it with its community's others."""
        result, reruns = self.result, self._reruns[self.result.level]
        return compute_item_consensus(result.labels, self._rerun_ids, reruns, result.network)

    @cached_property
    def comparison(self) -> Comparison:
        """Every integrator, multiplex Leiden and each single modality, on this data."""
        ids = self._draw_ids(self.result.labels, MAX_COMPARED_SAMPLES)
        return compare_methods(self.result, ids, self.known_labels)

    @property
    def methods(self) -> pd.DataFrame:
        """The table of `comparison`, with a row for each method."""
        return self.comparison.table

    @property
    def candidates(self) -> pd.DataFrame:
        """`Result.candidates`."""
        return self.result.candidates()

    def _associate(self, variables: pd.DataFrame) -> pd.DataFrame:
        return compute_associations(variables, self.independent_labels, self.seed)

    @cached_property
    def missingness(self) -> pd.DataFrame:
        """For each modality that some samples lack, whether the communities `follows` who does."""
        is_absent = ~self.data.present
        table = self._associate(is_absent.loc[:, is_absent.any()])
        table = table.drop(columns=["type", "samples"]).rename_axis("modality")
        table.insert(0, "absent", is_absent.sum().loc[table.index])
        return table

    @property
    def follows_missingness(self) -> bool:
        """Whether the communities follow which modalities the samples lack."""
        return bool(self.missingness["follows"].any())

    @cached_property
    def missingness_ami(self) -> float:
        """The AMI between the communities and the samples' patterns of absent modalities."""
        present = self.data.present
        patterns = present.groupby(list(present)).ngroup()
        return ami(self.result.labels, patterns) if patterns.any() else 0.0

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """Each covariate's `strength` of association, and whether the communities `follows` it."""
        return self._associate(self.given_covariates).rename_axis("covariate")

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        return compute_quality_measures(self.data, self.independent_labels.index)

    @property
    def _measure_values(self) -> pd.DataFrame:
        columns = {name: measure.values for name, measure in self._measures.items()}
        return pd.DataFrame(columns, self.data.ids)

    @cached_property
    def quality(self) -> pd.DataFrame:
        """As `covariates`, for the samples' totals, and share and pattern of missing values."""
        return self._associate(self._measure_values).drop(columns="type").rename_axis("measure")

    @cached_property
    def _followed_variables(self) -> pd.DataFrame:
        is_absent = ~self.data.present[self.missingness.index[self.missingness["follows"]]]
        parts = [
            is_absent.add_prefix(ABSENCE_PREFIX),
            self._measure_values.loc[:, self.quality["follows"]],
            self.given_covariates.loc[:, self.covariates["follows"]],
        ]
        return pd.concat([part.reindex(self.data.ids) for part in parts], axis=1)

    @cached_property
    def communities(self) -> pd.DataFrame:
        """Each community's `verdict`, and what it rests on.

        That is its `samples`, its `subjects` if some repeat, and its `stability`; its largest
        `gap_p_value` with another community, and whether it is `separate` from them all; what it
        `follows`; and `after_adjustment`, the least share of its separation from another community
        that is left when that is removed.
        """
        table = self._own_stability.copy()
        subject_counts = self.subjects.groupby(self.result.labels).nunique()
        if self.subjects.duplicated().any():
            table.insert(1, "subjects", subject_counts)
        table["gap_p_value"] = self._gap_tests[1].max()
        is_separate = ~self._is_joined.any()
        table["separate"] = is_separate.astype("boolean").mask(table["gap_p_value"].isna())
        views, variables = self._views, self._followed_variables
        labels = self.result.labels.loc[views.joint.ids]
        table = table.join(
            adjust_communities(self.data, views.by_modality, labels, variables, self._measures)
        )
        table["follows"] = table["follows"].fillna("").astype(str)
        verdicts = classify_communities(table, subject_counts, self.outliers, self.structure)
        return table.assign(verdict=verdicts)

    @cached_property
    def modalities(self) -> pd.DataFrame:
        """What each modality holds by itself.

        `p_value` is its own test for a gap, and `has_groups` allows for testing them all. It
        `shows` so many of the communities. Its own communities have an `agreement` with the
        result's, and may be those that `follows` a confounder. It has `own_groups` if they follow
        none, and the result either misses them or is confounded.
        """
        table = self.structure.by_modality.reindex(self.support.columns).to_frame()
        is_significant = table["p_value"] * len(table) <= SIGNIFICANCE_LEVEL
        table["has_groups"] = is_significant & self.structure.has_gap
        table["shows"] = (self.support.round(2) >= MIN_PURITY).sum()
        table = table.assign(agreement=np.nan, follows="")
        is_confounded = (self.communities["verdict"] == "confounded").any()
        for name in table.index:
            if (labels := self.comparison.best_labels.get(f"{name} alone")) is None:
                continue
            labels = labels.dropna().astype(int)
            agreement = score_shared(labels, self.result.labels, information_shared)
            table.loc[name, "agreement"] = agreement
            if is_confounded and table["has_groups"][name]:
                labels = labels[self.independent_labels.index.get_indexer(labels.index) >= 0]
                follows = compute_associations(self._followed_variables, labels, self.seed)[
                    "follows"
                ]
                table.loc[name, "follows"] = ", ".join(map(str, follows.index[follows]))
        is_missed = table["agreement"] < (np.inf if is_confounded else MIN_SHARED_INFORMATION)
        return table.assign(own_groups=table["has_groups"] & (table["follows"] == "") & is_missed)

    @cached_property
    def support(self) -> pd.DataFrame:
        """The neighbour purity of each community in each modality (column), from 0 to 1."""
        ids = self._draw_ids(self.independent_labels, MAX_RERUN_SAMPLES)
        purity = compute_neighbour_purity(self.result.spaces, self.result.labels.loc[ids])
        return purity.reindex(self._own_stability.index)

    @cached_property
    def _marker_ids(self) -> pd.Index:
        rng = self._create_generator("markers")
        return draw_stratified_sample(self.independent_labels, MAX_MARKER_SAMPLES, rng)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """As `markers`, but for every feature."""
        return compute_contrasts(self.result, self._marker_ids)

    @cached_property
    def markers(self) -> pd.DataFrame:
        """Each community's marker features, strongest first, with `effect`, `p_value` and `fdr`."""
        return select_markers(self.contrasts)

    @cached_property
    def level_markers(self) -> pd.DataFrame:
        """The five features with the largest `effect` in each `community` at each `level`."""
        return find_level_markers(self.result, self._marker_ids)

    @cached_property
    def survival(self) -> Survival | None:
        """Kaplan-Meier curves and the log-rank test, if survival was given."""
        if self.outcomes.empty:
            return None
        return compare_survival(self.outcomes, self.result.labels, subjects=self.subjects)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """The `ami` and `ari` with each known labelling; no rows if none was given."""
        return compare_labels(self.known_labels, self.result.labels)

    @cached_property
    def cross_tables(self) -> dict[object, pd.DataFrame]:
        """For each known labelling, how many of each community's samples have each label."""
        labels = self.result.labels
        return {name: cross_tabulate(known, labels) for name, known in self.known_labels.items()}

    @cached_property
    def components(self) -> pd.DataFrame:
        """The `samples` and `communities` of the network's connected components, largest first."""
        parts = self.result.labels.groupby(self.result.network.components())
        rows = [(len(part), sorted(part.unique().tolist())) for _, part in parts]
        rows.sort(key=lambda row: (-row[0], row[1]))
        return pd.DataFrame(rows, columns=["samples", "communities"]).rename_axis("component")

    @property
    def subsample_sizes(self) -> dict[str, int]:
        """The number of samples of each step that could not take all that it might."""
        subject_count, sample_count = len(self.independent_labels), len(self.data.ids)
        tested_count = len(self._views.joint.ids.union(self.outliers.index, sort=False))
        sizes = {
            "structure": (tested_count, subject_count),
            "stability": (len(self._rerun_ids), sample_count),
            "comparison": (len(self.comparison.labels), sample_count),
            "markers": (len(self._marker_ids), subject_count),
        }
        return {step: size for step, (size, available) in sizes.items() if size < available}
