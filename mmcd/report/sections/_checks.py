"""The communities, and the checks behind the verdict."""

from mmcd import plot
from mmcd._core.errors import format_option
from mmcd.evidence import MIN_PURITY
from mmcd.report._blocks import Details, FileLink, Picture, Row, Section, Table
from mmcd.report._prepare import Source, to_study
from mmcd.report.assessment import Assessment

HIGH_CONSENSUS = 0.8


def _get_findings(study: Assessment, *topics: str) -> str:
    return " ".join(line.text for line in study.verdict.findings if line.topic in topics)


def each_community(source: Source) -> Section:
    """Each community's own verdict, and the evidence for it."""
    table = to_study(source).communities
    shown = table[["verdict", *table.columns.drop("verdict")]]
    caption = (
        "Stability is the Jaccard index with reruns on subsamples. A community is separate if a "
        "density gap divides it from every other; a dash means that it was not tested."
    )
    if (table.follows == "").all():
        shown = shown.drop(columns=["follows", "after_adjustment"])
    else:
        caption += (
            " If it follows a confounder, the last column is the share of its separation that "
            "remains after adjusting for that."
        )
    return Section("Which communities to believe", Table("communities", table, caption, shown))


def communities(source: Source) -> Section:
    """The network, the sorted similarity, and the network's connected components."""
    study = to_study(source)
    components = study.components.assign(
        communities=[", ".join(map(str, members)) for members in study.components.communities]
    )
    caption = f"The network is disconnected: it has {len(components):,} components."
    return Section(
        "The communities",
        "Similar samples are linked in a network, and a community is a set with many links inside "
        "it. These figures show what the method found. They are no evidence that it is real.",
        Row(
            "",
            Picture("network", plot.network(study), "The network. Each point is a sample."),
            Picture(
                "similarity",
                plot.sorted_similarity(study),
                "The similarity of each pair of samples, sorted by community.",
            ),
        ),
        Table("components", components, caption) if len(components) > 1 else None,
    )


def structure(source: Source) -> Section:
    """The tests for density gaps and against one Gaussian, and the principal components."""
    study = to_study(source)
    by_modality = study.structure.by_modality.to_frame()
    return Section(
        "Is there structure?",
        "Any method divides the samples, even if they are one group. So two things are tested: "
        "whether a density gap separates the communities, and whether the data is more clustered "
        "than one Gaussian. A continuum can pass the second test.",
        _get_findings(study, "Structure"),
        _get_findings(study, "Gaussian null"),
        Row(
            "",
            Picture(
                "principal_axes",
                plot.scatter(study.principal_axes, study.result.labels),
                "The first two principal components. Communities that overlap here may separate "
                "on later ones.",
            ),
            Table("structure", by_modality, "The density-gap test of each modality alone.")
            if len(study.data) > 1
            else None,
        ),
        Details(
            "The density-gap test of each pair",
            Table(
                "gaps",
                study.gaps,
                "The samples at the lower of two peaks, and in the valley between them.",
                study.gaps.set_index(["community", "neighbour"]),
            ),
        ),
        Table("classes", study.structure.classes, "Binary features that divide the samples."),
        _get_findings(study, "Repeated measures", "Outliers"),
        Table("outliers", study.outliers, "The outliers, with distances in standard deviations."),
    )


def stability(source: Source) -> Section:
    """Each community's stability, and each sample's item consensus."""
    study = to_study(source)
    finding = _get_findings(study, "Stability")
    if not study.reruns:
        return Section("Stability", finding)
    consensus = study.confidence
    return Section(
        "Stability",
        f"The analysis was rerun {len(study.reruns)} times on subsamples, blind to the result's "
        "labels. A community's stability is its mean Jaccard index with its best match in a rerun. "
        "A sample's item consensus is how often the reruns keep it with the rest of its community.",
        finding,
        Table("stability", study.stability, f"Over those reruns, PAC is {study.pac:.2f}."),
        Row(
            "",
            Picture(
                "stability",
                plot.stability(study.stability),
                "Stability over the reruns, for the 30 largest communities at most.",
            ),
            Picture(
                "confidence",
                plot.confidence(consensus),
                f"{(consensus >= HIGH_CONSENSUS).sum():,} of {consensus.count():,} samples have an "
                f"item consensus of {HIGH_CONSENSUS} or more.",
            ),
        ),
    )


def methods(source: Source) -> Section:
    """Every integrator and every single modality, side by side."""
    study = to_study(source)
    table, own, pairs = study.methods, study.comparison.own_method, study.comparison.agreement
    shown = table.drop(columns="kind").rename(index={own: f"{own} (used)"})
    is_best = shown.columns.str.startswith("best_")
    parts = {
        "Each method at the result's number of communities.": shown.loc[:, ~is_best],
        "Each method at the level that it chooses itself.": shown.loc[:, is_best],
    }
    tables = []
    for caption, part in parts.items():
        part = part.rename(columns=lambda name: name.removeprefix("best_"))
        part = part.rename(columns={"stability": "network_stability"})
        tables.append(Table("methods", table, caption, part, part.select_dtypes(float).columns))
    return Section(
        "Methods side by side",
        "Each integrator, and each modality alone, was run on this data. Agreement is adjusted "
        "mutual information (AMI): 1 for the same groups, and about 0 for unrelated ones.",
        _get_findings(study, "Methods"),
        *tables,
        Details(
            "Agreement between each pair of methods",
            Table("method_agreement", pairs, "AMI.", shaded=pairs.columns, has_user_headings=True),
        ),
    )


def confounders(source: Source) -> Section:
    """Which samples have which modality, and whether the communities follow that or a covariate."""
    study = to_study(source)
    caption = (
        "Whether the communities follow the absence of a modality. Their AMI with the whole "
        f"pattern of absence is {study.missingness_ami:z.2f}."
    )
    return Section(
        "Missing data and covariates",
        "Samples can group by which assays they lack, or by batch, and not by biology. The "
        "strength of such an association runs from 0 to 1.",
        _get_findings(study, "Missing data"),
        Picture(
            "overlap",
            plot.overlap(study.data, study.result.labels),
            "Modality overlap, by community.",
        ),
        Table("missingness", study.missingness, caption, shaded=["strength"]),
        _get_findings(study, "Data quality"),
        Table("quality", study.quality, "Technical measures of each sample.", shaded=["strength"]),
        _get_findings(study, "Covariates")
        or f"No covariates were given, so no batch was checked. See {format_option('covariates')}.",
        Table("covariates", study.covariates, "The covariates.", shaded=["strength"]),
    )


def support(source: Source) -> Section:
    """Each modality's weight, and its neighbour purity in each community."""
    study = to_study(source)
    purity, is_learned = study.support, bool(study.result.spaces.learned_weights)
    caption = "Each modality's weight. " + (
        "The method learned these, and multiplied them by any that you set."
        if is_learned
        else "None was learned, so they are equal unless you set them."
    )
    return Section(
        "What each modality contributes",
        _get_findings(study, "Modalities"),
        Picture("modality_weights", plot.modality_weights(study), caption),
        FileLink("modality_weights", study.result.weights.to_frame("weight"), "The weights:"),
        Table(
            "support",
            purity,
            "Neighbour purity: how often a sample's nearest neighbours in one modality are in its "
            f"community, from 0 for chance to 1. From {MIN_PURITY}, the modality shows it.",
            shaded=purity.columns,
            has_user_headings=True,
        ),
        Table(
            "modality_checks",
            study.modalities if len(study.data) > 1 else study.modalities[:0],
            "Each modality alone: its test for structure, and how far its own communities agree "
            "with the result or follow a confounder.",
        ),
    )
