"""Missingness, covariates, neighbour purity, markers, survival and known labels."""

import numpy as np
import pandas as pd
import pytest
from evidence.cohorts import assess_labels, build_result, generate_cohort
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import mmcd
from mmcd.evidence._association import compute_associations

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = generate_cohort()


@pytest.mark.parametrize("kept", [60, 90])
def test_absence_at_random_is_not_followed(kept):
    assessment = assess_labels(
        TABLES | {"protein": TABLES["protein"].sample(kept, random_state=0)}, GROUPS
    )
    assert not assessment.follows_missingness
    assert abs(assessment.missingness_ami) < 0.05


def test_only_the_covariates_that_the_groups_follow_are_flagged():
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame(
        {
            "batch": GROUPS.map({0: "x", 1: "y", 2: "y"}),
            "plate": GROUPS.map({0: 5, 1: 1, 2: 9}),
            "age": 50 + 10 * GROUPS + rng.normal(0, 5, 90),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * GROUPS + np.arange(90), "D"),
            "sex": rng.choice(["f", "m", None], 90),
            "weight": rng.normal(size=90),
            "barcode": GROUPS.index,
            "site": "here",
            "blank": np.nan,
        }
    )
    assessment = assess_labels(TABLES, GROUPS, covariates=covariates[::-1])
    table = assessment.covariates
    assert table.index[table.follows].tolist() == ["batch", "plate", "age", "day"]
    assert table.type[["plate", "age"]].tolist() == ["categorical", "continuous"]
    assert assessment.communities.verdict.eq("confounded").all()
    assert (
        assess_labels(TABLES, GROUPS, covariates=covariates[["sex"]])
        .communities.verdict.eq("supported")
        .all()
    )


def test_unrelated_covariates_are_seldom_flagged_in_a_small_cohort():
    rng, labels = np.random.default_rng(0), pd.Series(np.arange(24) % 4)
    draws = (pd.DataFrame({"batch": rng.integers(3, size=24)}) for _ in range(100))
    assert sum(compute_associations(draw, labels, 0).follows.any() for draw in draws) <= 10


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-3, 3) | st.none()), min_size=1))
def test_any_association_lies_between_zero_and_one(rows):
    labels, values = zip(*rows, strict=True)
    variables = pd.DataFrame({"number": pd.Series(values, dtype=float), "text": map(str, values)})
    table = compute_associations(variables, pd.Series(labels), 0)
    assert table.strength.between(0, 1).all()
    assert table.p_value.between(0, 1).all()


def test_neighbour_purity_names_the_modality_behind_each_community():
    tables, _ = generate_cohort(separation=0, widths=(20, 20, 20))
    tables["rna"][GROUPS == 0] += 2
    tables["protein"][GROUPS == 1] += 2
    support = assess_labels(tables, GROUPS).support
    assert support.loc[0, "rna"] > 0.9 > 0.5 > support.loc[0, "protein"]
    assert support.loc[1, "protein"] > 0.9 > 0.5 > support.loc[1, "rna"]
    assert support["x2"].max() < 0.15


def test_planted_markers_come_first_with_their_sign_and_size():
    tables, _ = generate_cohort(separation=0)
    tables["rna"].loc[GROUPS == 0, "rna_7"] += 3
    tables["protein"].loc[GROUPS == 1, "protein_2"] -= 3
    tables["rna"].iloc[4, 7] = np.nan
    markers = assess_labels(tables, GROUPS).markers
    first = markers.groupby("community").first()
    assert first.feature[[0, 1]].tolist() == ["rna_7", "protein_2"]
    inside, outside = (tables["protein"].protein_2[(GROUPS == 1) == side] for side in (True, False))
    pooled = np.sqrt((29 * inside.var() + 59 * outside.var()) / 88)
    hedges = (inside.mean() - outside.mean()) / pooled * (1 - 3 / (4 * 90 - 9))
    assert first.effect[1] == pytest.approx(hedges)
    assert markers[~markers.feature.isin(["rna_7", "protein_2"])].effect.abs().max() < 1


def test_markers_of_categories_and_sparse_counts(monkeypatch):
    monkeypatch.setattr("mmcd.types.table.SMALL_TABLE", 0)
    rates = np.where(np.arange(30) == 10 * GROUPS.to_numpy()[:, None], 40, 1)
    counts = sparse.csr_array(np.random.default_rng(0).poisson(rates))
    clinical = pd.DataFrame({"grade": np.array(["low", "mid", "high"])[GROUPS]})
    assessment = assess_labels(
        {"counts": counts, "clinical": clinical}, GROUPS.reset_index(drop=True)
    )
    first = assessment.markers.groupby(["modality", "community"]).feature.first()
    assert first["counts"].tolist() == [0, 10, 20]
    assert first["clinical"].tolist() == ["grade = low", "grade = mid", "grade = high"]


def draw_outcomes(scale):
    rng = np.random.default_rng(1)
    columns = {"time": rng.exponential(scale, 90), "event": rng.random(90) < 0.8}
    return pd.DataFrame(columns, GROUPS.index)


def test_survival_differs_only_where_it_was_generate_cohort():
    differing = assess_labels(
        TABLES, GROUPS, survival=draw_outcomes(np.where(GROUPS == 0, 1, 8))
    ).survival
    assert differing.p_value < 1e-4
    assert differing.table["median"].idxmin() == 0
    assert assess_labels(TABLES, GROUPS, survival=draw_outcomes(3)).survival.p_value > 0.05
    assert assess_labels(TABLES, GROUPS).survival is None


def test_kaplan_meier_on_four_samples():
    few = pd.DataFrame({"time": [1, 2, 3, 4], "event": [1, 0, 1, 0]}, ["s0", "s3", "s6", "s9"])
    assessment = assess_labels(TABLES, GROUPS, survival=few)
    assert assessment.survival.curves.survival.tolist() == pytest.approx(
        [1, 0.75, 0.75, 0.375, 0.375]
    )
    assert np.isnan(assessment.survival.p_value)
    assert "survival: it covers 4 of the 90 samples." in assessment.notes


def test_each_known_labelling_is_scored(tmp_path):
    known = pd.DataFrame({"true": GROUPS.map("type {}".format), "other": np.arange(90) // 45})
    known[10:].to_csv(tmp_path / "labels.csv")
    assessment = assess_labels(TABLES, GROUPS, labels=tmp_path / "labels.csv")
    assert assessment.agreement.ami.tolist() == pytest.approx([1, 0], abs=0.05)
    assert assessment.cross_tables["true"].max(axis=1).sum() == 80


@pytest.mark.parametrize("form", [list, np.array, dict, pd.DataFrame, lambda s: s[::-1]])
def test_known_labels_in_any_form(form):
    assert assess_labels(TABLES, GROUPS, labels=form(GROUPS)).agreement.ari.item() == 1


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"labels": [0, 1]}, "labels has 2 rows for 90 samples"),
        ({"labels": GROUPS.add_prefix("x")}, "labels: it has no sample id in common"),
        (
            {"subjects": pd.DataFrame({"a": GROUPS, "b": GROUPS})},
            "`subjects=` must have one column",
        ),
        ({"covariate": GROUPS}, "covariate"),
        ({"covariates": 3}, "covariates must be a file"),
        ({"covariates": pd.concat([GROUPS, GROUPS])}, "covariates: sample id 's0'.* repeated"),
        ({"survival": draw_outcomes(1).assign(time=-1)}, "survival: 'time' must be zero or more"),
        ({"survival": draw_outcomes(1).assign(event=7)}, "survival: 'event' must be 1"),
    ],
)
def test_bad_annotations_are_refused_at_once(known, message):
    with pytest.raises(mmcd.InputError, match=message):
        assess_labels(TABLES, GROUPS, **known)


def test_a_result_of_other_data_is_refused():
    with pytest.raises(mmcd.InputError, match="not of this data"):
        mmcd.assess(generate_cohort(n=60)[0], build_result(TABLES, GROUPS))


def test_survival_takes_the_event_value_and_the_file_options(tmp_path):
    table = draw_outcomes(1)
    table.assign(status=table.pop("event") + 1).to_csv(tmp_path / "survival.txt", sep="|")
    options = {"event": "status", "event_value": 2, "delimiter": "|"}
    assessment = assess_labels(TABLES, GROUPS, survival=tmp_path / "survival.txt", **options)
    assert assessment.outcomes.event.sum() == draw_outcomes(1).event.sum()


def test_each_level_has_the_markers_of_that_level():
    assessment = assess_labels(TABLES, GROUPS)
    actual = assessment.level_markers.query("level == 5").drop(columns="level")
    expected = mmcd.Study(assessment.result.select_level(5)).markers.groupby("community").head(5)
    assert actual.feature.tolist() == expected.feature.tolist()
    np.testing.assert_allclose(actual.effect, expected.effect, rtol=1e-3)


def test_a_weak_but_significant_association_is_not_followed():
    rng, labels = np.random.default_rng(0), pd.Series(np.arange(600) % 3)
    stage = labels.where(rng.random(600) < 0.18, rng.integers(3, size=600))
    row = compute_associations(stage.to_frame(), labels, 0).iloc[0]
    assert row.p_value < 0.01 < row.strength < 0.3
    assert row.significant
    assert not row.follows


def test_table_one_gives_a_covariate_the_verdicts_p_value():
    values = np.random.default_rng(0).choice(list("abc"), (90, 2), p=[0.9, 0.05, 0.05])
    facts = pd.DataFrame(values, GROUPS.index, ["site", "stage"])
    study = assess_labels(TABLES, GROUPS, clinical=facts.site, covariates=facts.stage)
    assert study.table_one.p_value["stage"].iloc[0] == study.covariates.p_value["stage"]
