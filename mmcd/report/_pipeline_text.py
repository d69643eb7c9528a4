"""What `detect` did, in sentences generated from the Config and the fitted Preprocessors."""

from collections.abc import Iterator

import numpy as np

from mmcd.cluster._diffusion import MAX_DIFFUSION_SAMPLES
from mmcd.pipeline import Result, Stage, needs_embedding
from mmcd.prepare import Preprocessor
from mmcd.report.text import format_list

_NORMALISATIONS = {
    "log_depth": "normalised for depth and log-transformed",
    "tf_idf": "weighted by TF-IDF and log-transformed",
    "clr": "converted to centred log ratios",
    "log": "log-transformed",
    "proportions": "converted to proportions",
    "presence": "reduced to presence or absence",
}
_MISSING_VALUES = {
    "pairwise": "missing values not imputed, with each pair compared on its shared features",
    "rescaled": "missing values set to the feature's mean, with each sample rescaled for its share",
    "mean": "missing values imputed with the feature's mean",
    "minimum": "missing values imputed with the feature's minimum",
}
_DISTANCES = {"braycurtis": "Bray-Curtis", "cosine": "cosine", "correlation": "correlation"}
_INTEGRATORS = {
    "snf": "similarity network fusion (Wang et al., 2014)",
    "nemo": "NEMO (Rappoport and Shamir, 2019)",
    "mean": "the mean of their similarities (Marnane and Simpson, 2025)",
    "extreme_mean": "the mean of their extreme similarities (Marnane and Simpson, 2025)",
    "concatenate": "concatenating their features (Marnane and Simpson, 2025)",
}
# Each clusterer, and how it chooses the number of communities.
_CLUSTERERS = {
    "stable": (
        "the Leiden algorithm (Traag et al., 2019)",
        "had the highest score, J^p max(S, (1 - 1/c) r^4) max(1 - S, 0.1)^-0.15 (1 - c/n)^7 "
        "with p = 2 + 10 max(r J)^50, for c communities among n samples with mean Jaccard "
        "stability J under subsampling, "
        "Gini-Simpson diversity S and assortativity r. A level was excluded if "
        "a community was less stable than 0.1, or if Ashman's D was measured for a finer level "
        "and exceeded 4 by two standard errors between every two communities, and no level "
        "coarser than that one had a higher modularity",
    ),
    "leiden": (
        "the Leiden algorithm (Traag et al., 2019)",
        "was that of the partition with the highest modularity over a range of resolutions",
    ),
    "sbm": (
        "a stochastic block model (Peixoto, 2017)",
        "was that of the shortest description length found",
    ),
    "spectral": (
        "spectral clustering with cosine k-means",
        "was chosen by the largest ratio of successive Laplacian eigenvalues",
    ),
    "weighted_spectral": (
        "multiclass spectral clustering (Yu and Shi, 2003)",
        "was chosen by the eigengap of the normalised Laplacian",
    ),
}


def describe_pipeline(result: Result) -> Iterator[str]:
    """Yield a sentence for each stage that led to `result.labels`."""
    data, config = result.data, result.config
    preset = f", with its preset {config.preset}" if config.preset else ""
    yield (
        f"We searched {len(data.ids):,} samples, {data.present.all(axis=1).sum():,} of them with "
        f"every modality, for communities with mmcd{preset} (random seed {config.rng})."
    )
    if "origin" in result.tables:
        yield (
            f"An earlier version of mmcd found them, with the method {config.method.name} and the "
            f"clusterer {config.clustering.name}; its steps are not recorded. The checks below ran "
            "the present version of those methods."
        )
        return
    for name, modality in data.items():
        steps = [step.description for step in modality.preparation]
        if needs_embedding(config):  # the user's own function prepares the tables itself
            dimension = result.spaces[name].points.shape[1]
            steps += _describe_preprocessor(result.preprocessors[name], dimension)
        steps += [f"given a weight of {modality.weight:g}"] * (modality.weight != 1)
        size = f"{len(modality.ids):,} samples"
        size += "" if modality.kind == "precomputed" else f", {len(modality.features):,} features"
        yield f"Modality {name} ({size}): {'; '.join(steps) or 'as given'}."
    if any(step.name == "adjust" for modality in data.values() for step in modality.preparation):
        yield (
            "Adjustment removed each feature's linear regression on the covariates, and equalised "
            "the variance of any batches by empirical Bayes, after ComBat (Johnson et al., 2007)."
        )
    if config.method.name == "consensus":
        yield from _describe_default_method(result)
    else:
        method = _INTEGRATORS.get(config.method.name, f"the {config.method.name}")
        k = {"k": config.k} if config.method.accepts("k") else {}
        yield f"The modalities were integrated by {method}{_format_options(config.method, **k)}."
    yield from _describe_clustering(result)
    yield describe_level_choice(result)
    yield from result.approximations


def _describe_default_method(result: Result) -> Iterator[str]:
    """Yield the account of `integrate.consensus`."""
    omitted = result.config.method.options.get("without", ())
    omitted = {omitted} if isinstance(omitted, str) else set(omitted)
    views = {"full": "all the components", "leading": "the leading components"}
    scopes = {"late": "in each modality", "early": "in the concatenated modalities"}
    yield (
        "Each sample's nearest neighbours by cosine similarity were found "
        f"{format_list(text for part, text in scopes.items() if part not in omitted)}, using "
        f"{format_list(text for part, text in views.items() if part not in omitted)}. The lists "
        "were combined by reciprocal rank fusion (Cormack et al., 2009), with extra weight for "
        "mutual neighbours and less for links far longer than either sample's shortest."
    )
    if "weighting" not in omitted and len(result.data) > 1:
        weights = (f"{name} {weight:.2f}" for name, weight in result.weights.items())
        yield f"The modalities' learned weights were {format_list(weights, 30)}."


def _describe_preprocessor(preprocessor: Preprocessor, dimension: int) -> Iterator[str]:
    normaliser, scaler = preprocessor.normaliser, preprocessor.scaler
    distance = str(preprocessor.settings.distance)
    distance = _DISTANCES.get(distance, distance.capitalize())
    if preprocessor.settings.kind == "precomputed":
        scaling = f", and embedded in {dimension} dimensions by classical scaling"
        yield "given as distances" + scaling * bool(preprocessor.component_count)
        return
    if normaliser.method != "none":
        yield _NORMALISATIONS[normaliser.method]
    if normaliser.gene_indices is not None:
        yield f"restricted to {len(normaliser.gene_indices):,} highly variable genes"
    if normaliser.categories:
        yield f"{len(normaliser.categories):,} categorical features one-hot encoded"
    if preprocessor.missing != "none":
        yield _MISSING_VALUES[preprocessor.missing]
    if scaler.factors is None:
        yield "features not scaled"
    elif len(normaliser.categories) < len(preprocessor.features):
        yield f"numeric features scaled to unit {'range' if distance == 'Gower' else 'variance'}"
    if np.isfinite(scaler.max_norm):
        yield "the norms of outlying samples capped"
    if np.isfinite(scaler.max_value):
        yield f"values clipped at {scaler.max_value:g} standard deviations"
    if scaler.row_scaling == "centre":
        yield "each sample centred, since its mean rose with its share of missing values"
    if preprocessor.kept_components is not None:
        yield "components that followed the depth removed"
    if not preprocessor.component_count:
        yield f"compared by {distance} distance"
    elif distance in ("Euclidean", "Hamming") or scaler.is_angular:
        yield from {
            "cosine": ["samples scaled to unit norm"],
            "correlation": ["samples centred and scaled to unit norm"],
        }.get(scaler.row_scaling, [])
        yield f"projected on {dimension} principal components"
    else:
        yield f"embedded in {dimension} dimensions by classical scaling of the {distance} distance"


def _describe_clustering(result: Result) -> Iterator[str]:
    config, stage = result.config, result.config.clustering
    clusterer = _CLUSTERERS.get(stage.name, [f"the {stage.name}"])[0] + _format_options(stage)
    if stage.name == "weighted_spectral" and stage.options.get("dialect"):
        yield f"The whole similarity matrix was clustered by {clusterer}."
        return
    is_weighted = result.similarity.weighs_links
    count = min(2 * config.k, len(result.labels) - 1) if is_weighted else config.k
    yield (
        f"Each sample was linked to up to {count} of its most similar samples, and this "
        f"{'weighted' if is_weighted else 'unweighted'} network was clustered by {clusterer}."
    )
    if stage.name == "stable" and len(result.labels) <= MAX_DIFFUSION_SAMPLES:
        yield (
            "The communities were refined by kernel k-means on the samples' random-walk "
            "distributions (Dhillon et al., 2004)."
        )
    if config.recipe == "default" and stage.accepts("embedding"):
        yield (
            "Samples linked to several communities were then reassigned by regularised diagonal "
            "linear discriminant analysis (Dudoit et al., 2002)."
        )


def describe_level_choice(result: Result) -> str:
    """Return a sentence that says who or what chose the number of communities."""
    stage = result.config.clustering
    reason = _CLUSTERERS.get(stage.name, ["", f"was chosen by the {stage.name}"])[1]
    is_spectral = stage.name.endswith("spectral") and not stage.options.get("dialect")
    if result.config.communities or stage.options.get("communities"):
        reason = "was set by the analyst"
    elif stage.options.get("resolution"):
        reason = f"followed from the resolution, {stage.options['resolution']}, set by the analyst"
    elif "origin" in result.tables:
        reason = "was chosen by an earlier version of mmcd"
    elif is_spectral and result.network.components().nunique() > 1:
        reason = "followed from the network's connected components"
    return f"The number of communities, {len(result.sizes)}, {reason}."


def _format_options(stage: Stage, **defaults: object) -> str:
    options = (defaults | dict(stage.options)).items()
    return f", with {format_list((f'{k} = {v}' for k, v in options), 20)}" if options else ""
