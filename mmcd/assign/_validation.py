"""Whether each community's pattern, and its density gap, recur in a second cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd.assign._classifier import Classifier, Reference, sample_stratified
from mmcd.assign._pattern import MIN_MEMBERS, compute_pattern_tests
from mmcd.assign._quantiles import QuantileMap, normalise_cohort
from mmcd.assign._query import read_clinical_table, read_query
from mmcd.cluster.views import build_views, measure_community_gaps
from mmcd.prepare import Preprocessor
from mmcd.reading import read_survival
from mmcd.survival import Survival, compare_survival
from mmcd.types import Embedding, Modality, Seed, Space, create_generator
from mmcd.types.table import Table

MIN_COHORT_SAMPLES = 10
MAX_PERMUTATION_SAMPLES = 400
MAX_GAP_SAMPLES = 2_000
MAX_UNFAMILIAR_SHARE = 0.2  # of a modality that counts as being on the fitted scale
SIGNIFICANCE_LEVEL, MARKER_SIGNIFICANCE_LEVEL = 0.05, 0.01
MIN_AGREEMENT = 0.6
MIN_EXPECTED_MEMBERS = 5


@dataclass(frozen=True)
class Validation:
    """A second cohort's communities, and whether each fitted community is there.

    Attributes
    ----------
    assignments
        By sample id: `community` and `confidence`, as from `Result.predict`.
    communities
        For each fitted community: its size here, the tests of its pattern and of its density gap,
        `pattern_recurs`, `gap_recurs`, and its `status`. That is "present" if both recur,
        "overlapping" if only the pattern does, "absent" if the pattern does not, and "unclear" if
        the samples are too few to tell. The manual's "Saved results" defines each column.
    survival
        The second cohort's survival by community, if it was given.
    notes
        What was assumed, in plain sentences.
    """

    assignments: pd.DataFrame
    communities: pd.DataFrame
    survival: Survival | None
    notes: list[str]

    @property
    def labels(self) -> pd.Series:
        """Each new sample's community, by sample id."""
        return self.assignments.community

    @property
    def present(self) -> pd.Series:
        """Whether each community is a distinct group in the second cohort."""
        return (self.communities.status == "present").rename("present")

    @property
    def headline(self) -> str:
        """The answer in a few sentences."""
        status = self.communities.status
        text = (
            f"Communities present as distinct groups in the second cohort of {len(self.labels):,} "
            f"samples: {self.present.sum()} of {len(status)}."
        )
        captions = {
            "overlapping": "The pattern recurs, but with no density gap",
            "absent": "Absent",
            "unclear": "Unclear",
        }
        for value, caption in captions.items():
            if len(communities := status.index[status == value]):
                text += f" {caption}: {', '.join(map(str, communities))}."
        if self.survival and not np.isnan(self.survival.p_value):
            text += f" Log-rank test of their survival: p = {self.survival.p_value:.2g}."
        return text

    def __repr__(self) -> str:
        return "\n".join([self.headline, self.communities.round(3).to_string(), *self.notes])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(self.headline)}'
            f"</strong></p>{self.communities.round(3).to_html()}<ul>{items}</ul></div>"
        )


def validate(
    reference: Reference,
    source: object,
    *,
    covariates: object = None,
    survival: object = None,
    survival_options: Mapping[str, Any],
    rng: Seed = 0,
    **options: Any,
) -> Validation:
    """Return what `Result.validate` describes."""
    generator = create_generator(rng)
    tables, ids, notes = read_query(reference.data, source, covariates, is_cohort=True, **options)
    if len(ids) < MIN_COHORT_SAMPLES:
        raise InputError(
            f"A second cohort needs at least {MIN_COHORT_SAMPLES} samples to show its own scale, "
            f"and this one has {len(ids)}. To assign a few samples, use predict."
        )
    outcomes = read_clinical_table(
        "survival", survival, ids, read_survival, options, **survival_options
    )
    classifier = Classifier.fit(reference, tables)
    maps = {name: QuantileMap.fit(classifier.models[name], tables[name]) for name in tables}
    on_scale = [
        name
        for name, table in tables.items()
        if classifier.find_unfamiliar({name: table}, table.ids)[0].mean() <= MAX_UNFAMILIAR_SHARE
    ]
    mapped_tables = normalise_cohort(classifier, maps, ids, on_scale)
    probabilities = classifier.compute_probabilities(mapped_tables, ids)
    codes = probabilities.idxmax(axis=1)
    tested = sample_stratified(codes, MAX_PERMUTATION_SAMPLES)
    if len(tested) < len(codes):
        notes.append(f"The pattern was tested on {len(tested):,} of the {len(codes):,} samples.")
    sizes = np.bincount(codes, minlength=len(classifier.communities))
    columns = {"samples": sizes, "share": sizes / len(codes), "fitted_share": classifier.shares}
    columns |= compute_pattern_tests(classifier, mapped_tables, tested, generator)
    columns["gap_p_value"] = _test_gaps(classifier, tables, codes, int(generator.integers(2**32)))
    is_on_scale = len(on_scale) == len(tables)
    communities = _add_status(pd.DataFrame(columns, classifier.communities), is_on_scale, notes)
    assignments = classifier.build_assignments(probabilities)
    if outcomes is None:
        return Validation(assignments, communities, None, notes)
    comparison = compare_survival(outcomes, assignments.community, generator)
    return Validation(assignments, communities, comparison, notes + outcomes.attrs.get("notes", []))


def _test_gaps(
    classifier: Classifier, tables: Mapping[str, Table], codes: pd.Series, seed: int
) -> np.ndarray:
    """Return each community's largest p-value for a density gap from another community.

    This is the verdict's test. It sees the cohort on its own scale, since quantiles that are
    mapped to a feature with two modes have two modes, whatever they had before.
    """
    modalities, preprocessors, spaces = {}, {}, {}
    for name, table in tables.items():
        fitted = classifier.models[name]
        if fitted.modality.kind == "precomputed":
            modalities[name], preprocessors[name] = fitted.modality, fitted.model.preprocessor
            spaces[name] = Space(table.ids, fitted.model.project(table))
        else:
            is_categorical = fitted.modality.kind == "categorical"
            modalities[name] = Modality(table, kind="categorical" if is_categorical else None)
            preprocessors[name], spaces[name] = Preprocessor.fit_transform(modalities[name])
    tested = sample_stratified(codes, MAX_GAP_SAMPLES)
    views = build_views(
        modalities, preprocessors, Embedding(spaces, codes.index).take(tested.index)
    )
    _, p_values = measure_community_gaps(views, tested, seed)
    return p_values.max().reindex(range(len(classifier.communities))).to_numpy()


def _add_status(table: pd.DataFrame, is_on_scale: bool, notes: list[str]) -> pd.DataFrame:
    sample_count = table.samples.sum()
    agrees = table.marker_agreement >= MIN_AGREEMENT
    has_share = 2 * table.share >= table.fitted_share
    has_gap = table.gap_p_value <= SIGNIFICANCE_LEVEL
    # A large community's members are each other's neighbours even by chance, so its markers count.
    # So does its gap, since permuting can't disturb groups that one or two markers define.
    has_markers = has_share & (has_gap | (table.marker_p_value <= MARKER_SIGNIFICANCE_LEVEL))
    recurs = agrees & (has_markers | (table.p_value <= SIGNIFICANCE_LEVEL))
    is_whole_cohort = is_on_scale & (sample_count - table.samples < MIN_MEMBERS)
    if is_whole_cohort.any():
        notes.append(
            "The cohort is all of one community, so no test could run. It counts as present "
            "because its samples are like the fitted members."
        )
    elif not recurs.any() and not is_on_scale:
        notes.append(
            "A cohort that is all of one community would look the same, since putting it on the "
            "fitted scale removes whatever all its samples share."
        )
    is_rare = table.fitted_share * sample_count < MIN_EXPECTED_MEMBERS
    # Where the cohort has the fitted structure, a test that falls short is no proof of absence.
    has_structure = (table[["p_value", "marker_p_value"]] <= SIGNIFICANCE_LEVEL).any(axis=None)
    conditions = {
        "present": (recurs & has_gap) | is_whole_cohort,
        "overlapping": recurs & table.gap_p_value.notna(),
        "unclear": recurs | is_rare | (agrees & has_share & has_structure),
    }
    return table.assign(
        pattern_recurs=recurs | is_whole_cohort,
        gap_recurs=has_gap.astype("boolean").mask(table.gap_p_value.isna()),
        status=np.select(list(conditions.values()), list(conditions), "absent"),
    )
