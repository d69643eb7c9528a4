"""What the assessment assumed and ran, for the notes and the methods paragraph."""

import pandas as pd

from mmcd.cluster.density import MIN_COMMUNITY_SIZE
from mmcd.evidence import STABLE, Evidence
from mmcd.evidence._structure import GAUSSIAN_DRAW_COUNT
from mmcd.evidence._subjects import MAX_SEARCHED_SAMPLES

_STEP_NAMES = {
    "structure": "The tests for structure and outliers",
    "stability": "The reruns",
    "comparison": "The comparison of methods",
    "markers": "The search for markers",
}
_REFERENCES = {
    "Burman and Polonik, 2009": "Multivariate mode hunting: data analytic tools with measures of "
    "significance. Journal of Multivariate Analysis 100.",
    "Hennig, 2007": "Cluster-wise assessment of cluster stability. Computational Statistics and "
    "Data Analysis 52.",
    "Liu et al., 2008": "Statistical significance of clustering for high-dimension, low-sample "
    "size data. Journal of the American Statistical Association 103.",
    "Monti et al., 2003": "Consensus clustering. Machine Learning 52.",
}


def compose_notes(evidence: Evidence, tables: list[pd.DataFrame]) -> list[str]:
    """Return the notes of the data, the result and the `tables`, and those on what was left out."""
    data = evidence.data
    notes = [*data.notes, *evidence.result.approximations]
    notes += [note for table in tables for note in table.attrs.get("notes", [])]
    notes += [
        f"{name} has {count:,} missing value(s). No sample or feature was dropped for them."
        for name, modality in data.items()
        if (count := modality.gaps)
    ]
    notes += [
        f"{_STEP_NAMES[step]} used a random {count:,} of the {len(data.ids):,} samples."
        for step, count in evidence.subsample_sizes.items()
    ]
    if len(data.ids) > MAX_SEARCHED_SAMPLES and not evidence.subjects_given:
        notes.append(f"Near-duplicates are not sought above {MAX_SEARCHED_SAMPLES:,} samples.")
    skipped = evidence.comparison.skipped
    notes += [f"{name} was not compared. {reason}" for name, reason in skipped.items()]
    return list(dict.fromkeys(notes))


def describe_evidence(evidence: Evidence) -> tuple[list[str], dict[str, str]]:
    """Return the methods paragraph's sentences on the verdict's tests, and their references."""
    sentences, unit = [], "samples"
    if evidence.subjects.duplicated().any():
        unit = "subjects"
        if not evidence.subjects_given:
            sentences.append("Each set of near-duplicate samples was taken to be one subject.")
        subject_count = evidence.subjects.nunique()
        sentences.append(f"Tests used one random sample of each of the {subject_count:,} subjects.")
    if reruns := evidence.reruns:
        sentences.append(
            f"Integration and clustering were repeated on {len(reruns)} random subsamples of four "
            f"fifths of the {unit}, with the same preprocessing and without sight of the labels. A "
            "community's stability was its mean Jaccard index with its best match, and counted as "
            f"stable from {STABLE} (Hennig, 2007); a sample's confidence was its item consensus "
            "(Monti et al., 2003)."
        )
    tested = f"neighbouring communities of {MIN_COMMUNITY_SIZE} {unit} or more, and between "
    sentences += [
        f"Density gaps were tested between {tested * bool(len(evidence.gaps))}k-means cells, as "
        "antimodes on the line between two centroids (after Burman and Polonik, 2009), by a "
        "binomial test of cross-fitted projections.",
        "The leading principal components were compared with one Gaussian by SigClust (Liu et "
        f"al., 2008), with the k-means index of {GAUSSIAN_DRAW_COUNT} simulated data sets.",
    ]
    return sentences, _REFERENCES
