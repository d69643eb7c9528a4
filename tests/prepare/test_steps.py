"""Logarithms, filters and adjustment, and the same for new samples."""

import numpy as np
import pandas as pd
import pytest
from assign.planted import generate_cohort
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import mmcd
from mmcd import prepare

TABLES, TRUTH = generate_cohort(120)
BATCH = pd.Series(np.where(np.arange(120) // 3 % 2, "a", "b"), TRUTH.index, name="batch")


def add_batch_effects(scale=1.0):
    rng, second = np.random.default_rng(1), (BATCH == "a").to_numpy()[:, None]
    return {
        name: table * np.where(second, scale, 1) + second * rng.normal(0, 6, 20)
        for name, table in TABLES.items()
    }


def generate_counts():
    rng = np.random.default_rng(0)
    rates = np.exp(2 + TABLES["rna"] / 2 + np.outer(BATCH == "a", rng.normal(0, 1.5, 20)))
    return rates.apply(lambda rate: rng.poisson(rate * (1 + np.arange(120) % 4)))


@pytest.mark.parametrize("scale", [1, 3])
def test_adjusting_uncovers_the_groups_under_a_batch(scale):
    tables = add_batch_effects(scale)
    before = tables["rna"].copy()
    assert mmcd.ami(mmcd.detect(tables, method="mean").labels, TRUTH) < 0.8
    adjusted = mmcd.adjust(tables, BATCH[::-1])
    assert mmcd.ami(mmcd.detect(adjusted, method="mean").labels, TRUTH) == pytest.approx(1)
    spreads = adjusted["rna"].to_frame().groupby(BATCH).std().mean(axis=1)
    assert spreads["a"] == pytest.approx(spreads["b"], rel=0.05)
    assert tables["rna"].equals(before)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([0, 0.2]))
def test_a_measurement_is_regressed_out_of_each_features_known_cells(seed, missing_share):
    rng = np.random.default_rng(seed)
    age = pd.Series(rng.normal(60, 10, 120), TRUTH.index, name="age")
    table = TABLES["rna"].add(age, axis=0).mask(rng.random((120, 20)) < missing_share)
    adjusted = mmcd.adjust({"rna": table}, age)["rna"].to_frame()
    assert adjusted.isna().equals(table.isna())
    known = table.rna_3.dropna()
    slope = np.polyfit(age[known.index], known, 1)[0]
    np.testing.assert_allclose(adjusted.rna_3, table.rna_3 - slope * (age - age.mean()))


def test_mutations_text_and_constants_are_left_as_they_are():
    mixed = TABLES["rna"].assign(grade=TRUTH.map("abc".__getitem__), same=0.1)
    data = mmcd.Modalities({"mixed": mixed, "mutations": (TABLES["rna"] > 2).astype(int)})
    adjusted = mmcd.adjust(data, BATCH)
    assert adjusted["mutations"] is data["mutations"]
    assert "mutations is binary, and was not adjusted" in adjusted.notes[-1]
    assert adjusted["mixed"].to_frame().grade.tolist() == mixed.grade.tolist()
    assert adjusted["mixed"].to_frame().same.nunique() == 1


def test_a_batch_that_is_confounded_with_a_known_grouping_is_named():
    with pytest.warns(UserWarning, match="'batch' is confounded with .* 'group'"):
        adjusted = mmcd.adjust(TABLES, (TRUTH == 0).rename("batch"), labels=TRUTH)
    assert "strength 1.00" in adjusted.notes[-1]
    assert not mmcd.adjust(TABLES, BATCH, labels=TRUTH).notes


@pytest.mark.parametrize("value, message", [(None, "unknown for 's0'"), ("c", "one sample only")])
def test_a_sample_without_a_usable_batch_is_refused_or_left_unadjusted(value, message):
    batch = BATCH.mask(BATCH.index == "s0", value)
    with pytest.raises(mmcd.InputError, match=message):
        mmcd.adjust(TABLES, batch)
    adjusted = mmcd.adjust(TABLES, batch, allow_gaps=True)
    np.testing.assert_allclose(adjusted["rna"].values[0], TABLES["rna"].iloc[0])


def test_the_filters_keep_what_they_say():
    table = pd.DataFrame(
        {"wide": [0, 9, 18, 3.5], "narrow": [1, 2, 1, 2], "incomplete": [1, None, None, 99]}
    )
    mutations = pd.DataFrame({"common": [1, 1, 0, 0], "rare": [1, 0, 0, 0]})
    data = prepare.min_frequency(prepare.max_gaps({"x": table, "mutations": mutations}, 0.25), 0.5)
    assert [list(modality.features) for modality in data.values()] == [
        ["wide", "narrow"],
        ["common"],
    ]
    assert list(prepare.most_variable(data, {"x": 1})["x"].features) == ["wide"]
    with pytest.raises(mmcd.InputError, match="leaves mutations with no feature"):
        prepare.min_frequency(data, 0.9)
    with pytest.raises(mmcd.InputError, match="negative"):
        prepare.log(TABLES, "rna")


def test_sparse_counts_stay_sparse_and_give_what_dense_ones_give(monkeypatch):
    dense = prepare.most_variable({"rna": generate_counts().to_numpy()}, 8)["rna"]
    monkeypatch.setattr("mmcd.types.table.SMALL_TABLE", 0)
    kept = prepare.most_variable({"rna": sparse.csr_array(generate_counts().to_numpy(float))}, 8)[
        "rna"
    ]
    np.testing.assert_allclose(kept.values.toarray(), dense.values)


@pytest.fixture
def saved(tmp_path):
    data = prepare.most_variable(mmcd.adjust({"rna": generate_counts()[:90]}, BATCH), 12)
    mmcd.detect(data.configure("rna", weight=2), method="mean").save(tmp_path / "result.mmcd")
    return mmcd.load(tmp_path / "result.mmcd")


def test_new_samples_get_the_saved_preparation(saved):
    raw, fitted = mmcd.Modality(generate_counts().iloc[:90, ::-1]).table, saved.data["rna"]
    table = prepare.repeat_steps(fitted.preparation, raw, BATCH.to_frame(), [], is_cohort=False)
    repeated = pd.DataFrame(table.values, columns=table.features)
    np.testing.assert_allclose(repeated[fitted.features], fitted.values)
    predicted = saved.predict({"rna": generate_counts()[90:]}, covariates=BATCH).community
    assert mmcd.ami(pd.concat([saved.labels, predicted]), TRUTH) > 0.9
    assert saved.predict(saved.data).community.eq(saved.labels).mean() > 0.95


def test_new_samples_need_a_batch_that_was_learned_but_a_cohort_does_not(saved):
    new = {"rna": generate_counts()[90:]}
    with pytest.raises(mmcd.InputError, match="'batch' in `covariates=`"):
        saved.predict(new)
    with pytest.raises(mmcd.InputError, match="not learned for 'bx', 'ax'"):
        saved.predict(new, covariates=BATCH + "x")
    assert saved.validate(new, covariates=BATCH + "x").communities.pattern_recurs.all()


def test_the_variance_keeps_its_precision_beside_a_large_mean():
    deviations = np.random.default_rng(0).permutation(np.geomspace(0.01, 1000, 10))
    values = 1e9 + np.random.default_rng(1).normal(size=(200, 10)) * deviations
    kept = prepare.most_variable({"x": values}, 8)["x"].features
    assert set(kept) == set(np.argsort(deviations)[2:])


def test_no_step_records_an_inferred_setting_as_the_users():
    data = mmcd.read({"rna": generate_counts()}, weight=2)
    filtered = prepare.most_variable(data, 12)
    for prepared in prepare.log(data, "rna"), filtered, mmcd.adjust(filtered, BATCH):
        assert prepared["rna"].settings.to_dict() == {"weight": 2}
        assert prepared["rna"].kind == "continuous"


def test_a_filtered_table_keeps_its_kind():
    counts = generate_counts().astype(float)
    counts.iloc[0, 4:] = np.nan
    assert prepare.max_gaps({"rna": counts}, 0)["rna"].kind == "count"


@pytest.mark.parametrize("assay", ["rna", "atac", "antibody", "intensity"])
def test_a_step_normalises_as_the_preprocessor_does(assay):
    data = mmcd.Modalities({"x": mmcd.Modality(generate_counts() + 1, assay=assay)})
    expected = prepare.Preprocessor.fit(data["x"]).normalise(data["x"].table) / np.log(2)
    filtered = prepare.most_variable(data, 12)["x"]
    columns = data["x"].features.get_indexer(filtered.features)
    np.testing.assert_allclose(filtered.values, expected[:, columns])
    assert filtered.assay == "none"


def test_a_filtered_array_predicts_from_all_its_columns():
    values = TABLES["rna"].to_numpy()
    result = mmcd.detect(prepare.most_variable({"rna": values}, 12), communities=3)
    assert result.predict({"rna": values}).community.tolist() == result.labels.tolist()


def test_a_step_keeps_the_record_of_what_was_excluded():
    counts = generate_counts()
    counts.iloc[0] = 0
    data = mmcd.Modalities({"rna": counts, "protein": TABLES["protein"]})
    assert data.excluded.name.tolist() == ["s0"]
    assert prepare.log(data, "rna").excluded.name.tolist() == ["s0"]
