"""Reruns, subjects and the comparison of methods."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from evidence.cohorts import assess_labels, generate_cohort, get_finding

import mmcd
from mmcd.cluster import compute_consensus
from mmcd.evidence import _evidence
from mmcd.evidence._stability import compute_stability

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = generate_cohort()
NOISE, _ = generate_cohort(separation=0)


def repeat_samples(tables, noise=0.2):
    """Return three measurements of each sample, and their subjects."""
    rng, subjects = np.random.default_rng(0), tables["rna"].index.repeat(3)
    repeated = {
        name: pd.DataFrame(rng.normal(table.loc[subjects], noise)) for name, table in tables.items()
    }
    return repeated, pd.Series(subjects)


def test_stability_is_the_mean_jaccard_index_of_the_best_match():
    reruns = np.array([[0, 0, 1, 1, -1], [-1, 1, 1, 0, 0]])
    stability = compute_stability(pd.Series([0, 0, 0, 1, 1]), reruns)
    assert stability.tolist() == pytest.approx([(2 / 3 + 1) / 2, (1 / 2 + 1) / 2])


def test_reruns_do_not_depend_on_the_labels():
    result = mmcd.detect(NOISE, communities=3)
    own, unrelated = assess_labels(NOISE, result.labels), assess_labels(NOISE, GROUPS)
    for first, second in zip(own.reruns, unrelated.reruns, strict=True):
        pd.testing.assert_series_equal(first, second, check_names=False)
    assert own.stability.stability.max() < 0.75
    assert own.pac > 0.05


def test_one_set_of_reruns_serves_every_level():
    assessment = assess_labels(TABLES, GROUPS)
    table = assessment.level_stability.set_index(["level", "community"])
    assert set(table.index.get_level_values("level")) == set(assessment.result.levels)
    assert table.loc[3].equals(assessment.stability[["samples", "stability"]])
    assert table.stability[3].min() > 0.95 > table.stability[8].mean()
    other = mmcd.Study(assessment.result.select_level(8))
    assert table.stability[8].equals(other.stability.stability)
    assert assessment.pac == 0


def test_confidence_is_item_consensus():
    assessment = assess_labels(NOISE, GROUPS)
    reruns = pd.DataFrame(assessment.reruns).reindex(columns=GROUPS.index).fillna(-1).to_numpy(int)
    is_peer = (GROUPS.to_numpy()[:, None] == GROUPS.to_numpy()) & ~np.eye(90, dtype=bool)
    weights = (reruns >= 0).T.astype(int) @ (reruns >= 0) * is_peer
    together = (np.nan_to_num(compute_consensus(reruns)) * weights).sum(axis=1)
    is_held = weights.any(axis=1)
    expected = together[is_held] / weights.sum(axis=1)[is_held]
    np.testing.assert_allclose(assessment.confidence[is_held], expected, rtol=1e-5)


@pytest.mark.parametrize("max_samples", [3000, 60])
def test_a_mislabelled_sample_is_the_least_sure(monkeypatch, max_samples):
    monkeypatch.setattr(_evidence, "MAX_RERUN_SAMPLES", max_samples)
    labels = GROUPS.copy()
    labels.iloc[:2] = 2
    confidence = assess_labels(TABLES, labels).confidence
    assert confidence.iloc[:2].max() < 0.3 < 0.8 < confidence.iloc[2:].min()


def test_a_method_that_cannot_run_again_is_not_called_stable():
    fixed = mmcd.integrate.mean(mmcd.Modalities(TABLES)).to_numpy()
    assessment = mmcd.Study(mmcd.detect(TABLES, method=lambda _: fixed, communities=3))
    assert assessment.communities.verdict.eq("untested").all()
    assert assessment.verdict.level == "doubtful"
    assert get_finding(assessment, "Stability").startswith("Not measured")


@pytest.mark.parametrize("is_given", [True, False])
def test_replicates_of_one_gaussian_are_no_subtypes(is_given):
    tables, subjects = repeat_samples(generate_cohort(30, separation=0)[0])
    assessment = mmcd.Study(mmcd.detect(tables), subjects=subjects if is_given else None)
    assert mmcd.ari(assessment.subjects, subjects) == 1
    assert assessment.structure.samples == 30
    assert assessment.verdict.level == "none"
    assert ("`subjects=`" in get_finding(assessment, "Repeated measures")) != is_given
    for rerun in assessment.reruns:
        assert subjects[rerun.index].value_counts().eq(3).all()


def test_replicates_keep_real_groups_and_count_once_in_every_test():
    tables, groups = generate_cohort(60)
    tables, subjects = repeat_samples(tables)
    labels = subjects.map(groups)
    survival = pd.DataFrame({"time": 1 + labels + subjects.factorize()[0], "event": 1})
    assessment = assess_labels(
        tables, labels, subjects=subjects, survival=survival, covariates=survival.time.rename("age")
    )
    assert assessment.communities.verdict.eq("supported").all()
    assert assessment.communities.subjects.tolist() == [20] * 3
    assert assessment.covariates.samples.item() == assessment.survival.table.samples.sum() == 60


def test_a_community_of_one_subject_is_untested_and_named():
    subjects = pd.Series(GROUPS.index, GROUPS.index).mask(GROUPS == 2, "one")
    assessment = assess_labels(TABLES, GROUPS, subjects=subjects)
    assert assessment.communities.verdict.tolist() == ["supported", "supported", "untested"]
    assert "Community 2 is mostly one subject" in get_finding(assessment, "Repeated measures")


@pytest.mark.parametrize("width", [1, 2, 5, 200])
def test_independent_samples_have_no_near_duplicates(width):
    tables, groups = generate_cohort(200, widths=(width,))
    assert assess_labels(tables, groups).near_duplicates.empty


def test_every_method_and_modality_is_compared_at_both_levels():
    tables = {"rna": TABLES["rna"], "protein": TABLES["protein"], "noise": NOISE["rna"]}
    assessment = mmcd.Study(mmcd.detect(tables, communities=9), labels=GROUPS)
    table = assessment.methods
    singles = [f"{name} alone" for name in tables]
    assert table.index.tolist() == [*mmcd.integrate.METHODS, "multiplex", *singles]
    assert table.loc["snf", ["communities", "best_communities"]].tolist() == [9, 3]
    assert mmcd.ami(assessment.comparison.best_labels["snf"], GROUPS) > 0.9
    assert table.loc["noise alone", "known: group"] < 0.1 < table.loc["rna alone", "known: group"]
    assert table.with_result["consensus"] == 1
    assert "Try `method=" in get_finding(assessment, "Methods")
    assert assessment.comparison.agreement.equals(assessment.comparison.agreement.T)


def test_the_own_method_is_no_rival_and_multiplex_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "leidenalg", None)
    tables, _ = generate_cohort(n=30)
    assessment = mmcd.Study(mmcd.detect(tables, method=partial(mmcd.integrate.nemo)))
    assert set(assessment.comparison.rivals.index) == set(mmcd.integrate.METHODS) - {"nemo"}
    assert list(assessment.comparison.skipped) == ["multiplex"]
    assert any("pip install" in note for note in assessment.notes)


def test_multiplex_joins_what_no_layer_shows_alone():
    (rna, first), (protein, second) = generate_cohort(96, 2), generate_cohort(96, 2, seed=1)
    order = np.arange(96).reshape(-1, 4)[:, [0, 2, 1, 3]].ravel()
    second = second.iloc[order].set_axis(first.index)
    tables = {"rna": rna["rna"], "protein": protein["protein"].iloc[order].set_axis(first.index)}
    labels = assess_labels(tables, 2 * first + second).comparison.labels
    assert mmcd.ami(labels["multiplex"], 2 * first + second) > 0.6
    assert mmcd.ami(labels["rna alone"], second) < 0.1
