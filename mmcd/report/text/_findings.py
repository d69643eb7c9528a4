"""Each part of the evidence, in a sentence or two."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mmcd._core.errors import format_option
from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.evidence import MIN_PURITY, SIGNIFICANCE_LEVEL, STABLE, Evidence, Finding
from mmcd.evidence._evidence import ABSENCE_PREFIX
from mmcd.evidence._verdict import Status
from mmcd.report.text._formatting import (
    format_clause,
    format_communities,
    format_list,
    format_p_value,
    format_sentence,
    select_inflection,
)

type Statement = tuple[Status, str] | None

MIN_AGREEMENT = 0.6
MIN_SCORE_ADVANTAGE = 0.05
_SMALL_COHORT_SIZE = 60


def select_communities(evidence: Evidence, verdict: str) -> pd.Index:
    return evidence.communities.index[evidence.communities["verdict"] == verdict]


def _describe_gaps(evidence: Evidence) -> Statement:
    structure, table = evidence.structure, evidence.communities
    p_value = format_p_value(structure.gap_p_value)
    status: Status = "good" if table["separate"].fillna(False).all() else "caution"
    if structure.has_gap:
        sentences = [f"The data has density gaps ({p_value})."]
        if pairs := evidence.blending:
            count = len(evidence.separated_groups)
            examples = format_list((f"{first}-{second}" for first, second in pairs), 3)
            sentences.append(
                f"They divide the tested communities into {count} sets; there is none between "
                f"{examples}."
                if count > 1
                else "None of them separates two of these communities."
            )
    else:
        status = "caution" if structure.is_clustered else "bad"
        sentences = [f"No density gap is shown ({p_value} after correction for multiple tests)."]
        if structure.samples < _SMALL_COHORT_SIZE:
            sentences.append(f"With {structure.samples} samples, only a wide one could be seen.")
    if len(table) > 1 and len(untested := table.index[table["separate"].isna()]):
        unit = "subjects" if "subjects" in table else "samples"
        predicate = f"not tested for a gap, which takes two of {MIN_COMMUNITY_SIZE} {unit} or more"
        sentences.append(format_sentence(format_clause(untested, predicate)))
    for _, best in structure.classes[:1].iterrows():
        sentences.append(
            f"The samples with {best['feature']} in {best['modality']} lie {best['distance']:.1f} "
            f"standard deviations from the others in {best['seen_in']} (Hotelling's test, "
            f"{format_p_value(best['p_value'])})."
        )
    return status, " ".join(sentences)


def _describe_gaussian_test(evidence: Evidence) -> Statement:
    structure = evidence.structure
    test = f"one Gaussian (SigClust, {format_p_value(structure.gaussian_p_value)})"
    if structure.gaussian_p_value <= SIGNIFICANCE_LEVEL:
        return "note", f"The data is more clustered than {test}, as skewed or curved data is too."
    if structure.found:
        return "note", f"k-means alone does not tell the data from {test}."
    return "bad", f"The data is no more clustered than {test}."


def _describe_subjects(evidence: Evidence) -> Statement:
    subjects, labels = evidence.subjects, evidence.result.labels
    repeated = subjects[subjects.duplicated(keep=False)]
    if repeated.empty:
        return None
    status: Status = "note"
    text = (
        f"The {len(subjects):,} samples come from {subjects.nunique():,} subjects. Reruns leave "
        "out whole subjects, and each test counts a subject once."
    )
    if not evidence.subjects_given:
        status = "caution"
        text = (
            f"{len(repeated):,} samples form {repeated.nunique():,} small "
            f"{select_inflection(repeated.unique(), 'set', 'sets')} "
            "of near-duplicates, as repeated measures "
            f"do, and each set counts once. Give each sample's subject with "
            f"{format_option('subjects')}, since other repeats may have been missed."
        )
    by_community = subjects.groupby(labels)
    largest = by_community.agg(lambda members: members.value_counts().max())
    if len(single := largest.index[(largest > 1) & (2 * largest > by_community.size())]):
        predicate = f"mostly one {'subject' if evidence.subjects_given else 'such set'}"
        return "caution", f"{text} {format_sentence(format_clause(single, predicate))}"
    return status, text


def _describe_outliers(evidence: Evidence) -> Statement:
    if (table := evidence.outliers).empty:
        return None
    text = (
        f"{len(table)} "
        f"{select_inflection(table, 'sample is an outlier', 'samples are outliers')}, far from "
        f"all the rest in {format_list(table['modality'].unique(), 4)}: "
        f"{format_list(table.index)}. So few are no sign of a subtype, and the tests for structure "
        "left them out there. Check for a mix-up, a failed assay or a rare condition."
    )
    if len(outlying := select_communities(evidence, "outliers")):
        text += f" They are most of {format_communities(outlying)}."
    return "caution", text


def _describe_stability(evidence: Evidence) -> Statement:
    table = evidence.communities
    if table["stability"].isna().all():
        return "caution", "Not measured: the method could not be run again on part of the samples."
    if len(table) == 1:
        return None
    unstable = table.index[~(table["stability"] >= STABLE)]
    condition = (
        f"when a fifth of the {'subjects' if 'subjects' in table else 'samples'} is left out "
        f"(Jaccard index of {STABLE} or more)"
    )
    if len(unstable) == len(table):
        return "bad", f"No community comes back {condition}."
    if len(unstable):
        return "caution", (
            f"{len(table) - len(unstable)} of {len(table)} communities "
            f"{select_inflection(table.drop(unstable), 'comes', 'come')} back {condition}; "
            f"{format_communities(unstable)} {select_inflection(unstable, 'does', 'do')} not."
        )
    text = f"Every community comes back {condition}."
    if evidence.structure.has_gap:
        return "good", text
    return "note", f"{text} So do the parts of a long continuum."


def _describe_methods(evidence: Evidence) -> Statement:
    comparison = evidence.comparison
    if (rivals := comparison.rivals).empty:
        return None
    agreeing = rivals.index[rivals["with_result"] >= MIN_AGREEMENT]
    counts = rivals["best_communities"]
    text = (
        f"{len(agreeing)} of {len(rivals)} "
        f"other methods {select_inflection(agreeing, 'finds', 'find')} much "
        f"the same communities (AMI of {MIN_AGREEMENT} or more). At their own best levels they "
        f"find {format_list(sorted(counts.unique()), conjunction='or')}."
    )
    scores, best = comparison.scores, comparison.best
    if best and evidence.structure.is_clustered:
        if not comparison.table["best_stability"][scores.index].max() >= STABLE:
            text += " No integrator is stable here."
        elif scores[best] - scores.get(comparison.own_method, -np.inf) <= MIN_SCORE_ADVANTAGE:
            text += " None does clearly better there on stability and agreement."
        else:
            text += (
                f" Try {format_option('method', best)} too: its {counts[best]} communities do best "
                "on stability and agreement."
            )
    return ("good" if 2 * len(agreeing) >= len(rivals) else "caution"), text


def _format_strengths(table: pd.DataFrame) -> str:
    return format_list(
        f"{name} (strength {row['strength']:.2f} of 1, {format_p_value(row['p_value'])})"
        for name, row in table.sort_values("strength", ascending=False, kind="stable").iterrows()
    )


def _describe_associations(evidence: Evidence, table: pd.DataFrame, advice: str) -> Statement:
    """Say what the communities follow, what they differ in, and what they show no sign of."""
    status: Status = "note" if table["significant"].any() else "good"
    sentences = []
    if len(strong := table[table["follows"]]):
        sentences.append(f"The communities follow {_format_strengths(strong)}.")
        verdicts = evidence.communities["verdict"]
        is_affected = evidence.communities["follows"].map(
            lambda names: any(f", {name}, " in f", {names}, " for name in strong.index)
        )
        lost = verdicts.index[is_affected & (verdicts == "confounded")]
        kept = verdicts.index[is_affected & ~verdicts.isin(["confounded", "outliers"])]
        clauses = [f"{format_communities(lost)} can no longer be told from another"] * bool(
            len(lost)
        )
        if len(kept) == len(verdicts):
            clauses.append("they can all still be told apart")
        elif len(kept):
            clauses.append(f"{format_communities(kept)} can still be told apart")
        if clauses:
            sentences.append(f"After adjustment, {'; '.join(clauses)}.")
        if len(lost):
            status = "bad"
            sentences.append(advice)
    if len(weak := table[table["significant"] & ~table["follows"]]):
        sentences.append(
            f"The communities differ in {_format_strengths(weak)}, but that is too weak to explain "
            "them, or may come from testing many."
        )
    if len(others := table.index[~table["significant"]]):
        names = [others[0], *(str(name).removeprefix(ABSENCE_PREFIX) for name in others[1:])]
        listed = format_list(names, conjunction="or")
        sentences.append(f"There is no evidence that the communities follow {listed}.")
    return status, " ".join(sentences)


def _describe_missingness(evidence: Evidence) -> Statement:
    excluded, sample_count = evidence.data.excluded, len(evidence.data.ids)
    if dropped_count := int(
        ((excluded["source"] == "preset") & (excluded["axis"] == "sample")).sum()
    ):
        return "caution", (
            f"The preset left out {dropped_count:,} of the {dropped_count + sample_count:,} "
            f"samples, which lack a modality. The verdict covers the other {sample_count:,}."
        )
    if evidence.missingness.empty:
        return "good", f"Each of the {sample_count:,} clustered samples has every modality."
    advice = (
        "Either that is an artefact of the missing data, or the assay was done for some subtypes "
        "only. To tell which, run again without that modality, or on the samples that have it."
    )
    table = evidence.missingness.add_prefix(ABSENCE_PREFIX, axis=0)
    return _describe_associations(evidence, table, advice)


def _describe_quality(evidence: Evidence) -> Statement:
    if evidence.quality.empty:
        return None
    advice = "If that is technical, leave out the poorly measured samples or features."
    return _describe_associations(evidence, evidence.quality, advice)


def _describe_covariates(evidence: Evidence) -> Statement:
    if evidence.covariates.empty:
        return None
    advice = "If that is technical, as a batch is, remove it with `mmcd.adjust` and run again."
    return _describe_associations(evidence, evidence.covariates, advice)


def describe_own_groups(evidence: Evidence) -> str:
    """Return a sentence on the modalities whose groups the result misses; empty if none does."""
    names = evidence.modalities.index[evidence.modalities["own_groups"]]
    if names.empty:
        return ""
    predicate = select_inflection(names, "holds groups of its own", "hold groups of their own")
    text = f"{format_list(names, 4)} {predicate}"
    if len(select_communities(evidence, "confounded")):
        pronoun = select_inflection(names, "it", "them")
        return f"{text}, free of what these communities follow: run {pronoun} alone."
    return f"{text}, which these communities do not reflect."


def _describe_modalities(evidence: Evidence) -> Statement:
    total, counts = len(evidence.communities), evidence.modalities["shows"]
    if min(total, len(counts)) < 2 or not evidence.structure.is_clustered:
        return None
    counts = counts.sort_values(ascending=False, kind="stable")
    quantities = {0: "none", total: f"all {total}" if total > 2 else "both"}
    clauses = [
        f"{format_list(group.index, 4)} {select_inflection(group, 'shows', 'each show')} "
        + quantities.get(count, f"{count} of the {total}")
        for count, group in counts.groupby(counts, sort=False)
    ]
    text = f"Of the communities, at a neighbour purity of {MIN_PURITY}, {'; '.join(clauses)}."
    if not counts.any():
        text = "No modality shows any community clearly by itself."
    own_groups = describe_own_groups(evidence)
    return ("caution", f"{text} Also, {own_groups}") if own_groups else ("note", text)


def _describe_network(evidence: Evidence) -> Statement:
    sizes = evidence.components["samples"]
    if len(sizes) == 1:
        return None
    return "note", (
        f"The network is disconnected: its {len(sizes):,} components have "
        f"{format_list(f'{size:,}' for size in sizes)} samples, and no link between them."
    )


def _describe_survival(evidence: Evidence) -> Statement:
    if (survival := evidence.survival) is None:
        return None
    if pd.isna(survival.p_value):
        return "note", "Not tested: that needs two communities and at least one event."
    test = f"log-rank test, {format_p_value(survival.p_value)}"
    if pd.notna(survival.permutation_p_value):
        test += f"; by permutation, {format_p_value(survival.permutation_p_value)}"
    test += f"; {survival.table['events'].sum():,} events"
    p_values = [survival.p_value, survival.permutation_p_value]
    if np.nanmax(p_values) <= SIGNIFICANCE_LEVEL:
        return "good", f"The communities differ in survival ({test})."
    if np.nanmin(p_values) <= SIGNIFICANCE_LEVEL:
        return "note", f"The communities may differ in survival ({test})."
    return "note", f"There is no evidence that the communities differ in survival ({test})."


def _describe_known_labels(evidence: Evidence) -> Statement:
    if (scores := evidence.agreement["ami"].dropna()).empty:
        return None
    listed = format_list(f"{score:z.2f} with “{name}”" for name, score in scores.items())
    return "note", f"Agreement (AMI; 0 is chance and 1 is identical) is {listed}."


_TOPICS: dict[str, Callable[[Evidence], Statement]] = {
    "Structure": _describe_gaps,
    "Gaussian null": _describe_gaussian_test,
    "Repeated measures": _describe_subjects,
    "Outliers": _describe_outliers,
    "Stability": _describe_stability,
    "Methods": _describe_methods,
    "Missing data": _describe_missingness,
    "Data quality": _describe_quality,
    "Covariates": _describe_covariates,
    "Modalities": _describe_modalities,
    "Network": _describe_network,
    "Survival": _describe_survival,
    "Known labels": _describe_known_labels,
}


def compose_findings(evidence: Evidence) -> tuple[Finding, ...]:
    """Return a finding for each topic that applies."""
    statements = {topic: describe(evidence) for topic, describe in _TOPICS.items()}
    return tuple(Finding(topic, *one) for topic, one in statements.items() if one)
