"""The levels: why one was chosen, and a tab for each."""

import pandas as pd

from mmcd import plot
from mmcd._core.errors import format_option
from mmcd.pipeline import Result
from mmcd.plot._survival import compute_time_axis, format_time_label
from mmcd.plot._theme import get_line_style
from mmcd.report._blocks import FileLink, Picture, Row, Section, Tab, Table, Tabs, Widget
from mmcd.report._pipeline_text import describe_level_choice
from mmcd.report._prepare import Source, to_study
from mmcd.report.assessment import Assessment
from mmcd.report.text import format_p_value
from mmcd.survival import Survival, compare_survival

MAX_CURVE_STEPS = 300


def levels(source: Source) -> Section:
    """A switch between the levels, their scores, the clustering tree and the consensus matrix."""
    study = to_study(source)
    result, labels = study.result, study.result.levels
    candidates = result.candidates()
    shown = candidates.set_index("communities").dropna(axis=1, how="all")
    resampling = "from subsamples of the data"
    if result.config.clustering.name == "stable":
        resampling = "from subsamples of the fitted network, which is not rebuilt"
        shown = shown.rename(columns={"stability": "network_stability"})
    table = _summarise_levels(study)
    survivals = {
        level: compare_survival(study.outcomes, column, subjects=study.subjects, permute=False)
        for level, column in (labels.items() if study.survival else ())
    }
    curves = {
        level: survival.curves.set_index("community") for level, survival in survivals.items()
    }
    tabs = [_build_tab(level, result, table, survivals.get(level)) for level in labels]
    return Section(
        "How many communities?",
        _explain_choice(result, candidates),
        "The rest of this report is about that level. For a report on another, set "
        f"{format_option('communities')}.",
        Tabs("Communities", *tabs),
        FileLink("sample_levels", labels.rename_axis("sample"), "The labels at every level:"),
        FileLink("level_survival", pd.concat(curves, names=["level"]), "") if curves else None,
        Table(
            "levels",
            candidates,
            f"The scores of each level, {resampling}. Stability is the mean Jaccard index. PAC is "
            "the share of ambiguous pairs, so lower is better. Assortativity is modularity over "
            "its maximum for communities of those sizes. Diversity is the chance that two samples "
            "are in different communities. Separation is a lower bound on the distance between the "
            "closest two, in standard deviations.",
            shown,
            shaded=["score"],
        ),
        Row(
            "",
            Picture("level_stability", plot.level_stability(result), "The scores of each level."),
            Picture(
                "clustering_tree",
                plot.clustering_tree(result),
                "How the communities divide from level to level. A circle's area is its samples.",
            ),
        ),
        Picture(
            "consensus_matrix",
            plot.consensus_matrix(result),
            "How often each pair of samples shares a community in those subsamples.",
        ),
    )


def _explain_choice(result: Result, candidates: pd.DataFrame) -> str:
    sentence = describe_level_choice(result)
    scores = candidates["score"].dropna().sort_values(ascending=False, kind="stable")
    if len(scores) < 2 or result.level not in scores:
        return sentence
    rival = scores.drop(result.level).index[0]
    return (
        f"{sentence} It scores {scores[result.level]:z.2f}. The best other level, with {rival} "
        f"communities, scores {scores[rival]:z.2f}."
    )


def _summarise_levels(study: Assessment) -> pd.DataFrame:
    """Return the size, stability and top markers of every community at every level."""
    keys, markers = ["level", "community"], study.level_markers
    names = pd.Series(
        [
            f"{'↑' if row.effect > 0 else '↓'}\N{NO-BREAK SPACE}{row.feature} ({row.modality})"
            for row in markers.itertuples()
        ],
        pd.MultiIndex.from_frame(markers[keys]),
        dtype=object,
    )
    table = study.level_stability.set_index(keys)
    return table.assign(top_markers=names.groupby(keys).agg(", ".join))


def _build_tab(level: int, result: Result, table: pd.DataFrame, survival: Survival | None) -> Tab:
    is_chosen = level == result.level
    caption = (
        f"Level {level}{', the result' * is_chosen}. Stability is the Jaccard index with reruns of "
        "the analysis. An arrow says whether a marker is higher or lower than in the other samples."
    )
    return Tab(
        f"{level}{' (chosen)' * is_chosen}",
        Table("level_communities", table, caption, table.loc[level], shaded=["stability"]),
        _build_curves(survival) if survival else None,
        Widget("download", {"level": level}),
        is_selected=is_chosen,
    )


def _build_curves(survival: Survival) -> Widget:
    """Return the curves as inline SVG, since a matplotlib figure per level would be slow."""
    end, ticks = compute_time_axis(survival)
    colours, lines = plot.community_colours(survival.table.index), []
    values = survival.curves[["time", "survival", "censored"]].to_numpy() / [end, 1, 1]
    for community, rows in survival.curves.groupby("community").indices.items():
        points = values[rows].tolist()
        marks = [point for point in points if point[2] and len(points) <= MAX_CURVE_STEPS]
        steps = [*points[:: len(points) // MAX_CURVE_STEPS + 1], points[-1]]
        lines.append((community, colours[community], get_line_style(community), steps, marks))
    caption = "Kaplan-Meier curves. "
    if survival.df:
        caption += (
            f"Log-rank {format_p_value(survival.p_value)}, which is too small if a community is "
            "small, or if the level is chosen by it."
        )
    arguments = {"lines": lines, "label": format_time_label(survival), "caption": caption}
    return Widget("curves", arguments | {"ticks": [(f"{time:,g}", time / end) for time in ticks]})
