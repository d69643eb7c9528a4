"""Evidence from outside the clustered data: survival, and a second cohort."""

import numpy as np

from mmcd import plot
from mmcd._core.errors import InputError, MissingDependencyError, format_option
from mmcd.report._blocks import Block, Picture, Section, Table
from mmcd.report._prepare import Source, to_study
from mmcd.report.assessment import Assessment
from mmcd.report.text import format_list, format_p_value
from mmcd.survival import Survival


def survival(source: Source) -> Section:
    """The Kaplan-Meier curves, the log-rank tests and the Cox model."""
    study = to_study(source)
    if study.survival is None:
        return Section("Survival", f"No survival was given. See {format_option('survival')}.")
    pairs = study.survival.pairwise
    caption = "The log-rank test of each pair, among the 20 largest communities at most."
    shown = pairs.sort_values("p_value").set_index(["community", "against"])
    return Section(
        "Survival",
        None
        if study.subjects.is_unique
        else "Each subject counts once, in its commonest community.",
        *_describe_curves(study.survival, "survival"),
        Table("survival_pairs", pairs, caption, shown, max_rows=21) if len(pairs) > 1 else None,
        *_describe_hazards(study),
    )


def _describe_curves(survival: Survival, name: str) -> list[Block]:
    test = "Not tested: that needs two communities and at least one event."
    if survival.df:
        test = (
            f"The log-rank test gives chi-squared = {survival.statistic:.2f} (df = {survival.df}), "
            f"and {format_p_value(survival.p_value)}."
        )
    if survival.permutations:
        test += (
            f" That p-value is too small when a community is small. {survival.permutations:,} "
            f"permutations of the labels give p = {survival.permutation_p_value:.2g}, and could "
            f"give no less than {1 / (survival.permutations + 1):.2g}."
        )
    caption = "Kaplan-Meier curves. A vertical mark is a censored sample"
    caption += "." if len(survival.table) > 3 else ", and a band is a 95% confidence interval."
    medians = [
        "not reached" if np.isinf(time) else f"{time:,g}" for time in survival.table["median"]
    ]
    unit = survival.time_unit or "the units of your file"
    shown = survival.table.assign(median=medians)
    return [
        test,
        Picture(name, plot.survival(survival), caption),
        Table(name, survival.table, f"Events, and the median time in {unit}.", shown),
    ]


def _describe_hazards(study: Assessment) -> list[Block]:
    try:
        table = study.hazard_ratios
    except (InputError, MissingDependencyError) as error:
        return [f"The Cox model was not fitted. {error}"]
    caption = "Hazard ratios from the Cox model, which takes them to be constant over time."
    if "adjusted" in table.index:
        adjusted = table.loc["adjusted"]
        caption += (
            f" The adjusted model holds {format_list(study.cox, 30)} fixed, in the "
            f"{adjusted.samples.sum():,} samples ({adjusted.events.sum():,} events) that have them."
        )
    return [
        *table.attrs["notes"],
        Picture("forest", plot.forest(table), caption),
        Table("hazard_ratios", table, "With 95% confidence intervals.", table.swaplevel()),
    ]


def validation(source: Source) -> Section:
    """Whether each community is present in a second cohort."""
    title, study = "A second cohort", to_study(source)
    if (table := study.validation) is None or study.second_cohort is None:
        return Section(title, "No second cohort was given. `mmcd validate` tests one.")
    statuses = "; ".join(
        f"{status}: {format_list(rows.index, 30)}"
        for status, rows in table.groupby("status", sort=False)
    )
    return Section(
        title,
        f"The {len(study.second_cohort):,} samples of a second cohort were put on the first one's "
        "scale and assigned to its communities. A community is present if both its pattern and "
        "its density gap recur there, and overlapping if only its pattern does.",
        f"Communities that are {statuses}.",
        Table(
            "validation",
            table,
            "The in-group proportion is how often a sample's nearest neighbour in that cohort was "
            "assigned to the same community. The agreement of markers says whether the same "
            "features distinguish the community in both cohorts.",
        ),
        *table.attrs["notes"],
        *(
            _describe_curves(study.second_survival, "second_survival")
            if study.second_survival
            else ()
        ),
    )
