"""The tests for structure, and a quick version of their error rates."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evidence.cohorts import assess_labels, generate_cohort
from scipy import stats

import mmcd
from mmcd.evidence import _structure
from mmcd.experiments import read_table

pytestmark = pytest.mark.usefixtures("reduce_resampling")

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "null_test.py"))


def count_structured(draw_tables, draw_count, seed, is_unimodal):
    data_sets = (
        BENCHMARK["to_modalities"](draw_tables(np.random.default_rng([seed, i]), 100, [20]))
        for i in range(draw_count)
    )
    return BENCHMARK["count_findings"](data_sets, is_unimodal)["structured"]


def test_false_alarms_on_every_kind_of_unimodal_data(monkeypatch):
    monkeypatch.setattr(_structure, "GAUSSIAN_DRAW_COUNT", 0)
    cases = BENCHMARK["UNIMODAL_CASES"].values()
    counts = [count_structured(case, 3, seed, True) for seed, case in enumerate(cases)]
    assert sum(counts) <= 0.05 * 3 * len(cases)
    assert max(counts) <= 1


def test_power_on_planted_groups(monkeypatch):
    monkeypatch.setattr(_structure, "GAUSSIAN_DRAW_COUNT", 0)
    cases = [case for name, case in BENCHMARK["PLANTED_CASES"].items() if name[0] in "68"]
    counts = [count_structured(case, 3, seed, False) for seed, case in enumerate(cases)]
    assert sum(counts) >= 0.75 * 3 * len(cases)
    assert min(counts) >= 1


def test_the_stored_error_rates():
    table = read_table("null_test").set_index(["kind", "case"]).sort_index()
    rates = table.structured / table.tried
    assert table.structured["unimodal"].sum() <= 0.05 * table.tried["unimodal"].sum()
    unimodal = table.loc["unimodal"]
    excess_p_values = stats.binom.sf(unimodal.structured - 1, unimodal.tried, 0.05)
    assert excess_p_values.min() * len(unimodal) > 0.05
    assert rates["planted", "8 deviations apart"] >= 0.9
    assert rates["fitted group"].max() <= 0.05
    assert rates["new group", "new group, 8 apart"] > 0.5


def test_sigclust_accepts_a_long_gaussian_and_rejects_overlapping_groups():
    rng = np.random.default_rng(0)

    def is_rejected(shifts):
        points = rng.normal(size=(200, 4)) + np.outer(shifts, np.eye(4)[0])
        return _structure.compute_sigclust_p_value(points, 2, rng) <= 0.05

    assert sum(is_rejected(rng.normal(0, 3, 200)) for _ in range(20)) <= 3
    assert sum(is_rejected(rng.choice([0, 3.2], 200)) for _ in range(10)) >= 9


def test_one_informative_modality_is_found_among_noise():
    tables, groups = generate_cohort(widths=(20,))
    noise = generate_cohort(widths=(50,) * 4, separation=0, seed=1)[0].values()
    structure = assess_labels(tables | dict(zip("abcd", noise, strict=True)), groups).structure
    assert structure.has_gap
    assert structure.by_modality.idxmin() == "rna"


@pytest.mark.parametrize("separation", [0, 1.5])
def test_absences_neither_make_nor_hide_structure(separation):
    tables, groups = generate_cohort(separation=separation)
    partial = {"rna": tables["rna"][:60], "protein": tables["protein"][30:]}
    assert assess_labels(partial, groups).has_structure == bool(separation)


def test_a_gap_is_found_without_the_labels_and_in_any_row_order():
    tables, groups = generate_cohort(separation=0.9)
    structure = assess_labels(tables, groups * 0).structure
    assert structure.has_gap
    backwards = {name: table[::-1] for name, table in tables.items()}
    assert assess_labels(backwards, groups).structure.together == pytest.approx(structure.together)


def test_halves_of_one_group_blend_and_true_groups_do_not():
    tables, groups = generate_cohort(n=160, group_count=2)
    position = np.random.default_rng(1).normal(size=160)
    tables = {name: table + np.outer(position, np.ones(20)) for name, table in tables.items()}
    halved = assess_labels(tables, groups.where((groups == 0) | (position < 0), 2))
    assert halved.blending == [(1, 2)]
    assert halved.separated_groups == [[0], [1, 2]]
    assert halved.communities.separate.tolist() == [True, False, False]
    assert assess_labels(tables, groups).blending == []


def test_a_rare_distant_group_survives_the_subsample():
    labels = (np.arange(5000) >= 4970).astype(int)
    table = np.random.default_rng(0).normal(size=(5000, 20)) + 3 * labels[:, None]
    assessment = assess_labels({"rna": table}, labels)
    assert assessment.structure.has_gap
    assert assessment.communities.separate.all()
    assert assessment.stability.stability.min() > 0.9
    assert assessment.confidence.groupby(labels).mean().min() > 0.7


def test_a_hundred_groups_of_ten_have_gaps():
    tables, groups = generate_cohort(1000, 100, widths=(30,), separation=3)
    assessment = assess_labels(tables, groups)
    assert assessment.structure.has_gap
    assert assessment.near_duplicates.empty
    assert len(assessment.separated_groups) > 90


def test_a_mutation_that_shifts_overlapping_responses_is_a_class_and_no_gap():
    rng = np.random.default_rng(1)
    is_carrier = np.arange(150) < 75
    mutations = pd.DataFrame(rng.random((150, 30)) < 0.1).assign(IGHV=is_carrier).astype(float)
    mutations.loc[::10, "IGHV"] = np.nan
    responses = rng.normal(size=(150, 2)) @ rng.normal(0, 0.3, (2, 60))
    responses += rng.normal(0, 0.4, responses.shape)
    labels = is_carrier.astype(int)
    shifted = {"drugs": responses + 0.15 * labels[:, None], "mutations": mutations}
    structure = assess_labels(shifted, labels).structure
    assert structure.classes.feature.tolist() == ["IGHV"]
    assert structure.basis == "classes"
    assert not assess_labels({"drugs": responses, "mutations": mutations}, labels).has_structure


@pytest.mark.parametrize("separation", [0, 1.5])
def test_outliers_are_named_and_the_rest_are_judged(separation):
    tables, groups = generate_cohort(n=150, separation=separation)
    tables["rna"].iloc[:6] += np.random.default_rng(1).normal(0, 6, 20)
    assessment = assess_labels(tables, groups)
    assert sorted(assessment.outliers.index) == groups.index[:6].tolist()
    assert assessment.has_structure == bool(separation)


def test_small_groups_are_not_outliers():
    assert assess_labels(*generate_cohort(n=120, group_count=12, separation=3)).outliers.empty


def test_constant_data_has_no_structure():
    constant = {"a": pd.DataFrame(np.full((30, 4), 2.5))}
    assessment = mmcd.assess(constant, mmcd.detect(constant, method="mean"))
    assert assessment.p_value == 1
    assert assessment.verdict.level == "none"
