"""What the communities are: their patients, markers, mutations and gene sets."""

import pandas as pd

from mmcd import plot
from mmcd._core.errors import format_option
from mmcd.report._blocks import Details, Picture, Section, Table
from mmcd.report._prepare import Source, to_study
from mmcd.report.assessment import Assessment

MAX_LISTED_ROWS, MAX_HEATMAP_ROWS, MAX_OPEN_TABLES, MAX_FDR = 10, 50, 3, 0.05
SELECTION_CAVEAT = (
    "The p-values and FDR are optimistic: these same features made the communities, so even "
    "noise has some that pass. Confirm them in other samples."
)


def clinical(source: Source) -> Section:
    """Table 1: the clinical variables by community."""
    title, study = "Table 1: the samples by community", to_study(source)
    if study.facts.empty:
        return Section(title, f"No clinical table was given. See {format_option('clinical')}.")
    table = study.table_one
    rows = []
    for variable, values in table.groupby(level="variable", sort=False):
        p_value = values["p_value"].max()
        cells = [(key[1], counts) for key, *counts in values.drop(columns="p_value").itertuples()]
        heading = [""] * (table.shape[1] - 1) if cells[0][0] else cells.pop(0)[1]
        rows.append([variable, *heading, "" if pd.isna(p_value) else p_value])
        rows += [[f"\N{EM SPACE}{value}", *counts, ""] for value, counts in cells]
    headings = {name: f"community {name}" for name in study.result.sizes.index}
    columns = ["variable", *table.columns.drop("p_value"), "p_value"]
    shown = pd.DataFrame(rows, columns=columns).set_index("variable").rename(columns=headings)
    caption = (
        "Percentages are of the known values. Measurements have the Kruskal-Wallis test, and "
        "categories the chi-squared test, by permutation if counts are small. The p-values are not "
        "adjusted for the number of variables."
    )
    return Section(title, Table("table_one", table, caption, shown))


def markers(source: Source) -> Section:
    """The heatmap, and each community's strongest features."""
    title, study = "Marker features", to_study(source)
    if (table := study.markers).empty:
        return Section(title, "There are no markers: that takes features, and two communities.")
    annotations = pd.concat([study.known_labels, study.given_covariates, study.clinical], axis=1)
    annotations = annotations.loc[:, ~annotations.columns.duplicated()]
    count = max(3, min(MAX_LISTED_ROWS, 10 * MAX_LISTED_ROWS // len(study.result.sizes)))
    top = table.groupby("community").head(count).set_index("feature")
    means = {name: top[name].map("{:z.4g}".format) for name in ("mean_inside", "mean_outside")}
    values = _select_heatmap_values(study)
    return Section(
        title,
        "The effect is the difference between a feature's mean in the community and in the other "
        f"samples, in standard deviations, after normalisation. {SELECTION_CAVEAT}",
        Picture(
            "heatmap",
            plot.heatmap(values, study.result.labels, annotations),
            "Each community's top markers. A column is a sample.",
        )
        if values
        else None,
        Table("markers", table, f"Each community's {count} largest effects.", top.assign(**means)),
    )


def _select_heatmap_values(study: Assessment) -> dict[str, pd.DataFrame]:
    """Return a table of values for each community's top markers, from whichever modality."""
    community_count = len(study.result.sizes)
    count = max(1, min(MAX_LISTED_ROWS, MAX_HEATMAP_ROWS // community_count))
    values, tables = study.marker_values(count * community_count), {}
    for community, rows in study.markers.groupby("community"):
        columns = {
            f"{row.feature} ({row.modality})": values[row.modality][row.feature]
            for row in rows.head(count).itertuples()
            if row.feature in values.get(row.modality, ())
        }
        if columns:
            tables[f"Markers of community {community}"] = pd.DataFrame(columns)
    return tables


def mutations(source: Source) -> Section:
    """The oncoprint, and the mutations that are enriched or depleted in a community."""
    title, study = "Mutations", to_study(source)
    if all(modality.kind != "binary" for modality in study.data.values()):
        return Section(title, "No modality is a table of zeros and ones.")
    table = study.mutations
    significant_count = (table.fdr <= MAX_FDR).sum()
    return Section(
        title,
        f"Of {len(table):,} tests of a feature in a community, {significant_count:,} have an FDR "
        f"of 5% or less. A feature in under three samples is not tested. {SELECTION_CAVEAT}"
        if len(table)
        else "Nothing was tested: that takes two communities, and a feature in three samples.",
        Picture(
            "oncoprint",
            plot.oncoprint(study.data, study.result.labels),
            "The oncoprint: the most frequent features of the 0/1 tables. A column is a sample.",
        ),
        Table(
            "mutations",
            table,
            "The smallest p-values of Fisher's exact test, of a community against the rest.",
            table[: max(significant_count, MAX_LISTED_ROWS)].set_index("feature"),
        ),
    )


def gene_sets(source: Source) -> Section:
    """The gene sets that are raised or lowered in each community."""
    title, study = "Gene sets", to_study(source)
    if study.gene_sets is None:
        return Section(title, f"No gene sets were given. See {format_option('gene_sets')}.")
    if (table := study.enrichment).empty:
        return Section(
            title, "No set was tested: that takes two communities, and genes outside it."
        )
    top = table.groupby("community").head(5).set_index("gene_set")
    return Section(
        title,
        "A set's effect is the mean effect size of its genes, less that of the modality's other "
        f"genes. Of {len(table):,} tests, {(table.fdr <= MAX_FDR).sum():,} have an FDR of 5% or "
        f"less. {SELECTION_CAVEAT}",
        Table("gene_sets", table, "Each community's five smallest p-values.", top),
    )


def known_labels(source: Source) -> Section:
    """The communities against each known labelling."""
    title, study = "Known labels", to_study(source)
    if study.agreement.empty:
        return Section(title, f"No known labels were given. See {format_option('labels')}.")
    stacked = pd.concat({name: table.stack() for name, table in study.cross_tables.items()})
    counts = stacked.rename_axis(["labelling", "community", "label"]).to_frame("samples")
    tables = [
        Table("known_label_counts", counts, f"Samples, by {name}.", table, table.columns, True)
        for name, table in study.cross_tables.items()
    ]
    return Section(
        title,
        Table("known_labels", study.agreement, "Agreement: 1 for the same groups, 0 for chance."),
        *tables[:MAX_OPEN_TABLES],
        Details("The other labellings", *tables[MAX_OPEN_TABLES:]),
    )
