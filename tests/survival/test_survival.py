"""Survival, against the values of R's survival 3.8, statsmodels and SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import mmcd
from mmcd.survival import compare_survival, hazard_ratios, log_rank

survfunc = pytest.importorskip("statsmodels.duration.survfunc")
ACC = pd.read_csv(Path(__file__).with_name("acc_outcomes.csv"), comment="#")


def make_cohort(seed, sample_count=40, group_count=3):
    rng = np.random.default_rng(seed)
    outcomes = pd.DataFrame(
        {"time": rng.integers(1, 15, sample_count), "event": rng.random(sample_count) < 0.7}
    )
    return outcomes.astype(int), pd.Series(np.arange(sample_count) % group_count)


def test_log_rank_p_value_matches_r():
    assert log_rank(ACC, ACC.label).p_value == pytest.approx(0.000162168, rel=1e-5)


def test_group_that_is_never_at_risk_adds_no_degree_of_freedom():
    time = [1, 2, 3, 10, 12, 15, 20, 22, 25, 30, 35, 40, 45, 50, 55]
    outcomes = pd.DataFrame({"time": time, "event": [*map(int, "000111101110101")]})
    test = log_rank(outcomes, pd.Series(list("aaabbbbbbcccccc")))
    assert (test.df, test.p_value) == (1, pytest.approx(0.00231943, rel=1e-5))


@pytest.mark.parametrize(
    "covariates, expected",
    [
        (None, [[5.61598, 1.48866, 21.1863], [9.45584, 2.71918, 32.8823]]),
        (ACC[["age", "gender"]], [[6.10565, 1.60477, 23.2301], [11.29094, 3.14263, 40.5665]]),
    ],
)
def test_hazard_ratios_match_r(covariates, expected):
    table = hazard_ratios(ACC, ACC.label, covariates)
    assert table.hazard_ratio["COC1"] == 1
    actual = table.loc[["COC2", "COC3"], ["hazard_ratio", "lower", "upper"]]
    np.testing.assert_allclose(actual, expected, rtol=2e-5)


@pytest.mark.parametrize("size, true_ratio", [(6, 10), (10, 10), (20, 10), (6, 5), (4, 50)])
def test_small_high_risk_community_gets_the_maximum_likelihood_ratio(size, true_ratio):
    is_high_risk = np.arange(200) < size
    time = np.random.default_rng(size).exponential(np.where(is_high_risk, 1, true_ratio))
    is_high_risk, time = is_high_risk[np.argsort(time)], np.sort(time)
    high, low = (group[::-1].cumsum()[::-1] for group in (is_high_risk, ~is_high_risk))
    # With no ties and no censoring, the score equation has this closed form.
    expected = scipy.optimize.brentq(
        lambda ratio: size - (ratio * high / (ratio * high + low)).sum(), 1e-3, 1e4
    )
    table = hazard_ratios(pd.DataFrame({"time": time, "event": 1}), pd.Series(is_high_risk * 1))
    assert table.hazard_ratio[1] == pytest.approx(expected, rel=1e-5)
    assert table.lower[1] < expected < table.upper[1]


def test_community_without_events_has_no_ratio_and_changes_no_other():
    extended = pd.concat([ACC, ACC[:5].assign(event=0, label="COC0")], ignore_index=True)
    table = hazard_ratios(extended, extended.label)
    assert np.isnan(table.hazard_ratio["COC0"])
    assert table.hazard_ratio["COC2"] == pytest.approx(5.61598, rel=1e-5)


def test_groups_that_never_overlap_in_time_have_no_ratio():
    outcomes = pd.DataFrame({"time": np.arange(1, 41), "event": 1})
    assert np.isnan(hazard_ratios(outcomes, pd.Series(np.arange(40) // 20)).hazard_ratio[1])


def test_covariate_that_orders_the_events_perfectly_is_rejected():
    labels, ages = pd.Series(np.arange(90) % 3), pd.DataFrame({"age": 40.5 + np.arange(90)})
    outcomes = pd.DataFrame({"time": 30 * labels + np.arange(90), "event": 1})
    with pytest.raises(mmcd.InputError, match="no maximum"):
        hazard_ratios(outcomes, labels, ages)


def test_covariate_that_duplicates_the_communities_is_rejected():
    with pytest.raises(mmcd.InputError, match="rank 2 for 4 columns"):
        hazard_ratios(ACC, ACC.label, ACC[["label"]])


def test_replicates_of_a_subject_count_once():
    repeated = ACC.loc[ACC.index.repeat(3)].reset_index(names="subject")
    labels = repeated.label.mask(repeated.index % 12 == 0, "COC1")  # a minority within a subject
    actual = compare_survival(repeated, labels, subjects=repeated.subject)
    expected = compare_survival(ACC, ACC.label)
    assert actual.p_value == pytest.approx(expected.p_value)
    pd.testing.assert_frame_equal(actual.table, expected.table)
    pd.testing.assert_frame_equal(
        hazard_ratios(repeated, labels, subjects=repeated.subject), hazard_ratios(ACC, ACC.label)
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_curves_and_tests_match_other_libraries_on_tied_times(seed):
    outcomes, labels = make_cohort(seed)
    actual = compare_survival(outcomes, labels, permute=False)
    time, event = outcomes.time, outcomes.event
    assert actual.p_value == pytest.approx(survfunc.survdiff(time, event, labels)[1])
    pair_test = survfunc.survdiff(time[labels < 2], event[labels < 2], labels[labels < 2])
    assert actual.pairwise.p_value[0] == pytest.approx(pair_test[1])
    censored = scipy.stats.CensoredData.right_censored(time[labels == 0], event[labels == 0] == 0)
    estimate = scipy.stats.ecdf(censored).sf
    curve = actual.curves.query("community == 0 and 0 < survival < 1")
    expected = estimate, *estimate.confidence_interval(method="log-log")
    for column, function in zip(["survival", "lower", "upper"], expected, strict=True):
        np.testing.assert_allclose(curve[column], function.evaluate(curve.time))


def test_medians_and_numbers_at_risk():
    outcomes = pd.DataFrame({"time": [1, 2, 3, 4, 5, 6], "event": [1, 1, 1, 1, 0, 0]})
    survival = compare_survival(outcomes, pd.Series(list("aaaabb")))
    assert survival.table["median"].tolist() == [2.5, np.inf]
    assert survival.at_risk(np.array([0, 3, 6])).to_numpy().tolist() == [[4, 2, 0], [2, 2, 1]]


def test_permutation_p_value_is_exact_where_the_asymptotic_one_is_too_small():
    outcomes = pd.DataFrame({"time": np.arange(1, 31), "event": 1})
    survival = compare_survival(outcomes, pd.Series(np.arange(30) == 0))
    assert survival.p_value < 1e-6
    assert survival.permutation_p_value == pytest.approx(1 / 30, rel=0.2)


@pytest.mark.parametrize("event, group_count", [(0, 2), (1, 1)])
def test_p_values_are_nan_without_a_comparison(event, group_count):
    outcomes, labels = make_cohort(0, group_count=group_count)
    survival = compare_survival(outcomes.assign(event=event), labels)
    assert np.isnan([survival.p_value, survival.permutation_p_value]).all()
    assert survival.table.samples.sum() == 40
