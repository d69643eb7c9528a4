"""The rules of the verdict, and the value that holds it. Its sentences are in `report.text`."""

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.evidence._adjustment import MIN_RETAINED_SHARE
from mmcd.evidence._stability import STABLE
from mmcd.evidence._structure import Structure

type Level = Literal["supported", "partly", "overlapping", "doubtful", "confounded", "none"]
type Status = Literal["good", "caution", "bad", "note"]

MIN_CONFOUNDED_SHARE = 0.25  # of the samples, from which the result as a whole is confounded
_LINE_WIDTH = 96
# A symbol backs up each colour, for readers who can't tell the colours apart.
_MARKS = {
    "good": ("✓", "#00795a"),
    "caution": ("?", "#9a6200"),
    "bad": ("✗", "#b3361b"),
    "note": ("i", "#666666"),
}
_LEVEL_STATUSES = {"supported": "good", "partly": "caution", "overlapping": "caution"}


def classify_communities(
    table: pd.DataFrame, subject_counts: pd.Series, outliers: pd.DataFrame, structure: Structure
) -> np.ndarray:
    """Return each community's verdict: the first of these conditions that holds."""
    outlier_counts = outliers["community"].value_counts().reindex(table.index)
    conditions = {
        "outliers": 2 * outlier_counts > subject_counts,
        "confounded": table["after_adjustment"] < MIN_RETAINED_SHARE,
        "untested": (subject_counts < MIN_COMMUNITY_SIZE) | table["stability"].isna(),
        "no evidence": np.full(len(table), not structure.is_clustered),
        "unstable": table["stability"] < STABLE,
        "overlapping": ~table["separate"].fillna(True).astype(bool),
        "supported": table["separate"].fillna(False).astype(bool),
    }
    return np.select(list(conditions.values()), list(conditions), "untested")


def choose_level(communities: pd.DataFrame, structure: Structure, group_count: int) -> Level:
    """Return the verdict on the whole result. Survival and known labels have no part in it.

    `group_count` is the number of sets into which density gaps divide the communities.
    """
    judged = communities[communities["verdict"] != "outliers"]
    verdicts = set(judged["verdict"])
    is_confounded = judged["verdict"] == "confounded"
    confounded_share = judged["samples"][is_confounded].sum() / communities["samples"].sum()
    repeats = "overlapping" in verdicts or (judged["stability"][is_confounded] >= STABLE).any()
    if not structure.found and not (structure.is_clustered and repeats):
        return "none"
    if len(judged) <= 1:
        return "doubtful"
    has_credible_community = bool(verdicts & {"supported", "overlapping"})
    if confounded_share >= (MIN_CONFOUNDED_SHARE if has_credible_community else 1e-9):
        return "confounded"
    if verdicts == {"supported"}:
        return "supported"
    if group_count > 1:
        return "partly" if has_credible_community else "doubtful"
    return "overlapping" if "overlapping" in verdicts else "doubtful"


class Finding(NamedTuple):
    """One line of the verdict. Its `status` is "good", "caution", "bad" or "note"."""

    topic: str
    status: Status
    text: str


@dataclass(frozen=True)
class Verdict:
    """The answer, and the findings behind it. `print` it, or show it in a notebook.

    Attributes
    ----------
    level
        "supported", "partly", "overlapping", "doubtful", "confounded" or "none".
    headline
        The answer, in a sentence or two.
    findings
        A `topic`, a `status` and a `text` for each check.
    """

    level: Level
    headline: str
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        wrapper = textwrap.TextWrapper(_LINE_WIDTH, initial_indent="- ", subsequent_indent="  ")
        lines = [wrapper.fill(f"{topic}: {text}") for topic, _, text in self.findings]
        return "\n".join([textwrap.fill(f"Verdict: {self.headline}", _LINE_WIDTH), *lines])

    def _repr_html_(self) -> str:
        _, colour = _MARKS[_LEVEL_STATUSES.get(self.level, "bad")]
        return (
            '<div class="mmcd-verdict tex2jax_ignore mathjax_ignore" style="overflow-wrap: '
            f'anywhere; border-left: 6px solid {colour}; padding: 0.1em 0 0.1em 1em">'
            f'<p style="font-size: 1.25em; margin: 0.3em 0 0.7em"><b>Verdict:</b> '
            f"{escape(self.headline)}</p>{''.join(map(_render_finding, self.findings))}</div>"
        )


def _render_finding(finding: Finding) -> str:
    symbol, colour = _MARKS[finding.status]
    return (
        f'<p style="display: flex; gap: 0.6em; margin: 0.45em 0"><span role="img" '
        f'aria-label="{finding.status}" style="flex: none; width: 1.5em; height: 1.5em; '
        f"line-height: 1.5em; text-align: center; border-radius: 50%; color: white; "
        f'background: {colour}">{symbol}</span>'
        f"<span><b>{finding.topic}.</b> {escape(finding.text)}</span></p>"
    )
