"""A paragraph for a paper's methods, generated from what ran."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

import mmcd
from mmcd._core.errors import InputError, MissingDependencyError
from mmcd.report._pipeline_text import describe_pipeline
from mmcd.report._references import REFERENCES
from mmcd.report.text import describe_evidence, format_list
from mmcd.study import GENE_CORRELATION, StudyTables

_LIBRARIES = "numpy", "scipy", "pandas", "numba", "igraph", "scikit-learn", "matplotlib"


def describe_versions() -> str:
    """Return the versions of mmcd, Python and the main libraries."""
    libraries = [f"{name} {version(name)}" for name in _LIBRARIES]
    python = f"Python {platform.python_version()}"
    return f"mmcd {mmcd.__version__}, on {format_list([python, *libraries], 20)}"


def describe_methods(study: StudyTables) -> str:
    """Return the paragraph, a blank line, and a line for each reference it cites."""
    evidence_sentences, evidence_references = describe_evidence(study)
    sentences = [
        *describe_pipeline(study.result),
        *evidence_sentences,
        *_describe_survival(study),
        *_describe_tables(study),
        f"The software was {describe_versions()}.",
    ]
    paragraph = " ".join(" ".join(sentences).split())
    references = sorted((REFERENCES | evidence_references).items())
    cited = [f"{citation}. {title}" for citation, title in references if citation in paragraph]
    return "\n".join([paragraph, "", *cited, ""])


def _describe_survival(study: StudyTables) -> Iterator[str]:
    if study.survival is None or not study.survival.df:
        return
    count = study.survival.permutations
    permutations = f", also with {count:,} permutations" if count else ""
    yield f"Kaplan-Meier curves were compared by the log-rank test{permutations}."
    with suppress(InputError, MissingDependencyError):
        is_adjusted = "adjusted" in study.hazard_ratios.index
        models = f", unadjusted and adjusted for {format_list(study.cox, 30)}" * is_adjusted
        yield (
            f"Hazard ratios came from the Cox model (Cox, 1972) in statsmodels "
            f"{version('statsmodels')}, with Efron's method for ties{models}."
        )
    if study.subjects.duplicated().any():
        yield "For survival, each subject counted once, in its most frequent community."


def _describe_tables(study: StudyTables) -> Iterator[str]:
    if not study.facts.empty:
        yield (
            "Clinical variables were compared by the Kruskal-Wallis test if continuous, "
            "and otherwise by the chi-squared test, with permutations if counts were small."
        )
    if len(study.markers):
        yield (
            "Markers were ranked by Hedges' g against all other samples, and tested by Student's t "
            "test or, for 0/1 features, Fisher's exact test, with the false discovery rate "
            "(Benjamini and Hochberg, 1995) taken within each modality. These p-values are "
            "optimistic, since the same features made the communities."
        )
    if study.gene_sets is not None and len(study.enrichment):
        yield (
            "Gene sets were tested on those effect sizes as in camera (Wu and Smyth, 2012), with a "
            f"correlation of {GENE_CORRELATION} between genes."
        )
    if study.second_cohort is not None and study.validation is not None:
        yield (
            f"A second cohort of {len(study.second_cohort):,} samples was assigned to the "
            "communities, which were judged there by their in-group proportion (Kapp and "
            "Tibshirani, 2007) and the agreement of their markers"
            f"{', and tested for density gaps' * ('gap_p_value' in study.validation)}."
        )
