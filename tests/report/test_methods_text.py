"""The methods paragraph says what ran, and nothing else."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from report.cohorts import make_cohort, make_outcomes

import mmcd
from mmcd.report._pipeline_text import describe_pipeline

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, TRUTH = make_cohort(36)
INCOMPLETE = TABLES["rna"].mask(np.eye(36, 20, dtype=bool))
COUNTS = np.exp(TABLES["rna"] / 2 + 3).round()


def correlate_samples(data):
    return np.corrcoef(data["rna"].values)


def configure_rna(table=TABLES["rna"], **settings):
    return {"rna": mmcd.Modality(table, **settings)}


@pytest.mark.parametrize(
    "tables, settings, expected, unexpected",
    [
        (TABLES, {}, ["reciprocal rank", "principal components", "highest score"], ["Euclidean"]),
        (TABLES, {"communities": 4}, ["4, was set by the analyst"], ["highest score"]),
        (
            TABLES,
            {"method": "snf", "clustering": "weighted_spectral", "k": 7},
            ["Euclidean distance", "k = 7", "unweighted network was clustered", "eigen|components"],
            ["whole similarity", "reciprocal", "principal components", "reassign"],
        ),
        (TABLES, {"preset": "nemo"}, ["preset nemo", "whole similarity"], ["linked", "k = 6"]),
        (
            TABLES,
            {"method": "mean", "clustering": partial(mmcd.cluster.leiden, resolution=2)},
            ["followed from the resolution, 2"],
            ["highest modularity"],
        ),
        (TABLES, {"method": correlate_samples}, ["function correlate_samples"], ["scaled", "k ="]),
        (configure_rna(INCOMPLETE), {}, ["not imputed"], ["imputed with"]),
        (configure_rna(INCOMPLETE, missing="minimum"), {}, ["feature's minimum"], ["not imputed"]),
        (configure_rna(missing="mean"), {}, ["unit variance"], ["imputed"]),
        (configure_rna(scale=False), {}, ["not scaled"], ["unit variance"]),
        (configure_rna(COUNTS, assay="microbiome"), {}, ["centred log ratios"], ["depth"]),
        (configure_rna(COUNTS, distance="braycurtis"), {}, ["Bray-Curtis"], ["log-transformed"]),
    ],
)
def test_pipeline_sentences_follow_the_config(tables, settings, expected, unexpected):
    text = " ".join(describe_pipeline(mmcd.detect(tables, **settings)))
    assert [phrase for phrase in expected if not re.search(phrase, text)] == []
    assert [phrase for phrase in unexpected if phrase in text] == []


def test_result_of_an_earlier_version_is_not_described_as_the_present_method():
    result = mmcd.load(next(Path(__file__).parents[1].glob("*/format2.mmcd")))
    text = " ".join(describe_pipeline(result))
    assert "An earlier version of mmcd found them" in text
    assert not re.search("principal components|reciprocal rank|highest score", text)


def test_every_citation_has_its_reference_and_every_test_ran():
    result = mmcd.detect(TABLES)
    paragraph, _, *references = mmcd.Study(
        result, survival=make_outcomes(TRUTH)
    ).methods_text.splitlines()
    assert "Cox model" in paragraph
    for author, year in re.findall(r"([A-Z]\w+)(?: et al\.)?, (\d{4})[);]", paragraph):
        assert any(author in line and year in line for line in references)
    text = mmcd.Study(result, survival=make_outcomes(TRUTH).assign(event=0)).methods_text
    assert not re.search("Cox|log-rank|Kruskal|Gene sets|second cohort", text)
