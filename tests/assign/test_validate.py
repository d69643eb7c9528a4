"""`Result.validate`."""

import numpy as np
import pandas as pd
import pytest
from assign.planted import build_result, generate_cohort
from scipy import sparse

import mmcd

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = generate_cohort(270, separation=0.8)
FIRST, SECOND = GROUPS[:180], GROUPS[180:]


RESULT = build_result(TABLES, FIRST)


def rescale_features(table):
    rng = np.random.default_rng(0)
    return table * rng.uniform(0.3, 3, table.shape[1]) + rng.normal(0, 5, table.shape[1])


def select_cohort(groups=SECOND, transform=rescale_features):
    return {name: transform(table.loc[groups.index]) for name, table in TABLES.items()}


@pytest.mark.parametrize(
    "transform", [pd.DataFrame, rescale_features, np.exp, lambda table: 9 * table + 50]
)
def test_another_scale_changes_nothing(transform):
    validation = RESULT.validate(select_cohort(transform=transform))
    assert (validation.labels == SECOND).mean() > 0.95
    assert validation.present.all()
    assert validation.communities.in_group_proportion.min() > 0.9
    assert "3 of 3" in str(validation)


@pytest.mark.parametrize("transform", [pd.DataFrame, rescale_features])
@pytest.mark.parametrize("absent_code", range(3))
def test_an_absent_community_gets_no_samples(absent_code, transform):
    rest = SECOND[SECOND.ne(absent_code)]
    validation = RESULT.validate(select_cohort(rest, transform))
    assert (validation.labels == rest).mean() > 0.95
    assert validation.communities.status.tolist() == [
        "absent" if community == absent_code else "present" for community in range(3)
    ]
    assert f"Absent: {absent_code}." in validation.headline


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_communities_stay_as_they_are_when_the_largest_is_absent(seed):
    rng = np.random.default_rng(seed)
    groups = pd.Series(rng.choice(3, 270, p=[0.5, 0.27, 0.23]), GROUPS.index)
    centres = rng.normal(0, 0.45, (3, 150)) * [[1], [1], [0.3]]
    shared = rng.normal(size=(270, 5)) @ rng.normal(0, 0.3, (5, 150))
    table = pd.DataFrame(centres[groups] + shared + rng.normal(size=(270, 150)), groups.index)
    result = build_result({"rna": table}, groups[:180])
    recurrence_count = 0
    for absent_code in 0, 1:
        validation = result.validate(
            {"rna": rescale_features(table[180:][groups[180:] != absent_code])}
        )
        absent = validation.communities.status == "absent"
        assert absent.tolist() == [community == absent_code for community in range(3)]
        recurrence_count += validation.communities.pattern_recurs.sum()
    assert recurrence_count >= 2  # of 4: on 35 samples, the test's power is about 0.85


def test_a_cohort_of_one_community_on_the_same_scale():
    validation = RESULT.validate(select_cohort(SECOND[SECOND == 1], pd.DataFrame))
    assert validation.communities.status.tolist() == ["absent", "present", "absent"]


@pytest.mark.parametrize("separation", [0, 0.8])
def test_noise_and_other_groups_show_no_community(separation):
    validations = (
        RESULT.validate(generate_cohort(90, separation=separation, seed=seed)[0])
        for seed in range(1, 4)
    )
    assert sum(validation.communities.pattern_recurs.sum() for validation in validations) <= 1


def test_a_few_samples_leave_a_rare_community_unclear():
    validation = RESULT.validate(select_cohort(SECOND[SECOND > 0][:12]))
    assert validation.communities.status[0] == "unclear"


def test_modalities_features_and_cells_may_be_missing():
    tables = select_cohort()
    rna = tables["rna"].iloc[:, 4:].mask(np.random.default_rng(0).random((90, 16)) < 0.1)
    validation = RESULT.validate({"rna": rna, "protein": tables["protein"][30:]})
    assert (validation.labels == SECOND).mean() > 0.9
    assert validation.communities.pattern_recurs.all()
    assert "rna: 4 of the fitted features are missing." in validation.notes


def test_reads_at_any_depth_against_logarithms():
    rng = np.random.default_rng(0)
    depth = rng.lognormal(3, 1, (90, 1))
    reads = select_cohort(transform=lambda table: table * 0 + rng.poisson(depth * np.exp(table)))
    assert (RESULT.validate(reads).labels == SECOND).mean() > 0.9


def test_sparse_counts_mutations_and_categories(monkeypatch):
    monkeypatch.setattr("mmcd.types.table.SMALL_TABLE", 0)
    reads = sparse.csr_array(np.random.default_rng(0).poisson(np.exp(TABLES["rna"])))
    tables = {
        "reads": pd.DataFrame.sparse.from_spmatrix(reads, GROUPS.index).add_prefix("gene"),
        "mutations": TABLES["protein"] > 1,
        "site": GROUPS.map("organ {}".format).to_frame(),
    }
    validation = build_result(tables, FIRST).validate(
        {name: table[180:] for name, table in tables.items()}
    )
    assert validation.labels.equals(SECOND)
    assert validation.communities.pattern_recurs.all()


def test_survival_is_compared_in_the_second_cohort(tmp_path):
    days = np.random.default_rng(0).exponential(np.where(SECOND == 0, 1, 10))
    outcomes = pd.DataFrame({"days": days, "state": np.where(days < 20, 7, 3)}, SECOND.index)
    outcomes.to_csv(path := tmp_path / "outcomes.csv", sep="|", index_label="patient")
    options = {"time": "days", "event": "state", "event_value": 7, "delimiter": "|"}
    validation = RESULT.validate(select_cohort(), survival=path, **options)
    assert validation.survival.table.events.sum() == (days < 20).sum()
    assert validation.survival.p_value < 1e-4
    assert RESULT.validate(select_cohort()).survival is None


def test_too_few_samples_are_referred_to_predict():
    with pytest.raises(mmcd.InputError, match="use predict"):
        RESULT.validate(select_cohort(SECOND[:5]))


def generate_gradients(positions, seed):
    """Return a table in which each column of `positions` drives the same features every time."""
    loadings = np.random.default_rng(0).normal(size=(positions.shape[1], 30))
    noise = np.random.default_rng(seed).normal(size=(len(positions), 30))
    return pd.DataFrame(positions @ loadings + noise).add_prefix("gene")


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("centres", [[[-3], [3]], [[-4], [0], [4]], [[3, 0], [-2, 3], [-2, -3]]])
def test_the_same_gradients_without_groups_are_not_present(centres, seed):
    groups, rng = pd.Series(np.arange(150) % len(centres)), np.random.default_rng(seed)
    positions = np.array(centres)[groups]
    result = build_result({"rna": generate_gradients(positions, 10)}, groups)
    assert result.validate({"rna": generate_gradients(positions, seed)}).present.all()
    unimodal = rng.normal(0, positions.std(axis=0), positions.shape)
    validation = result.validate({"rna": generate_gradients(unimodal, seed)})
    assert not validation.present.any()
    recurring = validation.communities.query("pattern_recurs")
    assert len(recurring) >= 2
    assert set(recurring.status) == {"overlapping"}
    assert "no density gap" in validation.headline


def test_a_gap_that_could_not_be_tested_is_not_reported_as_found():
    communities = RESULT.validate(select_cohort(SECOND[:24])).communities
    assert communities.pattern_recurs.all()
    assert communities.gap_recurs.isna().all()
    assert set(communities.status) == {"unclear"}


def test_groups_that_one_feature_defines_are_present():
    tables, groups = generate_cohort(160, 2, widths=[1], separation=0)
    rna = tables["rna"].add(10 * groups, axis=0)
    assert build_result({"rna": rna}, groups[:80]).validate({"rna": rna[80:]}).present.all()
