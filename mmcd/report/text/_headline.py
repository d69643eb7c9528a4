"""The verdict's answer, in a sentence or two."""

import pandas as pd

from mmcd._core.errors import format_option
from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.evidence import Evidence, Verdict
from mmcd.evidence._verdict import Level, choose_level
from mmcd.report.text._findings import compose_findings, describe_own_groups, select_communities
from mmcd.report.text._formatting import (
    format_clause,
    format_communities,
    format_list,
    format_sentence,
    select_inflection,
)


def compose_verdict(evidence: Evidence) -> Verdict:
    """Return the level, its headline and the findings."""
    level = choose_level(evidence.communities, evidence.structure, len(evidence.separated_groups))
    sentences = [_describe_level(evidence, level)]
    if len(outlying := select_communities(evidence, "outliers")):
        sentences.append(format_sentence(format_clause(outlying, "a few outliers, not counted")))
    if own_groups := describe_own_groups(evidence):
        sentences.append(f"Note that {own_groups}")
    if len(evidence.near_duplicates):
        sentences.append(
            "Some samples are near-duplicates: if subjects were measured more than once, give "
            f"{format_option('subjects')}, or a community may be only a few of them."
        )
    return Verdict(level, " ".join(sentences), compose_findings(evidence))


def _describe_level(evidence: Evidence, level: Level) -> str:
    count = int((evidence.communities["verdict"] != "outliers").sum())
    has_gap = evidence.structure.has_gap
    if level == "none":
        return _describe_absence(evidence, count)
    if level == "confounded":
        return _describe_confounding(evidence, count)
    if level == "supported":
        return f"The {count} communities look real: density gaps separate them, and each is stable."
    if level == "partly":
        return f"The data holds real groups. {_list_verdicts(evidence, count)}"
    if level == "overlapping":
        repeating = select_communities(evidence, "overlapping")
        subject = (
            f"The {count} communities" if len(repeating) == count else "Some of the communities"
        )
        text = (
            f"{subject} repeat, but no density gap separates them. They may be subtypes that "
            "overlap or parts of one continuum, and no test can tell which."
        )
        text += " The data has a gap that they do not follow." * has_gap
        return text if len(repeating) == count else f"{text} {_list_verdicts(evidence, count)}"
    opening = "The data has density gaps" if has_gap else "A 0/1 feature divides the samples"
    if not evidence.structure.found:
        opening = "The data is more clustered than one Gaussian"
    if count <= 1:
        return f"{opening}, but this result has only one community."
    verdicts = _list_verdicts(evidence, count)
    return f"{opening}, but none of these communities is shown to be reliable. {verdicts}"


def _describe_absence(evidence: Evidence, count: int) -> str:
    text = "There is no evidence of distinct groups in this data"
    text += "." if evidence.outliers.empty else ", once its outliers are set aside."
    untested = select_communities(evidence, "untested")
    if count > 1 and len(untested) == count:
        text += f" {_list_verdicts(evidence, count)}"
    elif count > 1:
        text += f" The {count} communities may be arbitrary parts of one distribution."
    if len(confounded := select_communities(evidence, "confounded")):
        predicate = f"told apart mainly by {_list_confounders(evidence)}"
        text += f" {format_sentence(format_clause(confounded, predicate))}"
    return text


def _describe_confounding(evidence: Evidence, count: int) -> str:
    confounded = select_communities(evidence, "confounded")
    subject = format_communities(confounded)
    subject = f"the {count} communities" if len(confounded) == count else subject
    doubt = select_inflection(confounded, "it may not be a subtype", "they may not be subtypes")
    text = (
        f"Take care: {subject} {select_inflection(confounded, 'follows', 'follow')} "
        f"{_list_confounders(evidence)}, and {select_inflection(confounded, 'does', 'do')} "
        "not survive "
        f"adjustment, so {doubt}."
    )
    if len(supported := select_communities(evidence, "supported")):
        text += f" {format_sentence(format_clause(supported, 'supported'))}"
    return text


def _list_confounders(evidence: Evidence) -> str:
    follows = evidence.communities["follows"][select_communities(evidence, "confounded")]
    return format_list(dict.fromkeys(", ".join(follows).split(", ")), 3)


def _list_verdicts(evidence: Evidence, count: int) -> str:
    table = evidence.communities
    is_small = table.get("subjects", table["samples"]) < MIN_COMMUNITY_SIZE
    predicates = {
        "supported": "supported",
        "overlapping": "stable, but with no gap from some other",
        "unstable": "unstable",
        "confounded": f"told apart mainly by {_list_confounders(evidence)}",
        "untested": "untested",
    }
    descriptions: pd.Series = table["verdict"].map(predicates)
    descriptions[is_small & (table["verdict"] == "untested")] = "too small to test"
    if (descriptions == descriptions.iloc[0]).all():
        return f"All {count} are {descriptions.iloc[0]}."
    clauses = [
        format_clause(descriptions.index[descriptions == predicate], predicate)
        for predicate in [*predicates.values(), "too small to test"]
        if (descriptions == predicate).any()
    ]
    return f"Of the {count} found, {'; '.join(clauses)}."
