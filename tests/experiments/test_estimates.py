import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mmcd.experiments import difference, estimate
from mmcd.widgets import best, versus


def build_rows(problem="Easy", **scores):
    return pd.DataFrame(
        [
            {"problem": problem, "instance": index, "method": method, "ami": score}
            for method, values in scores.items()
            for index, score in enumerate(values)
        ]
    )


ROWS = build_rows(snf=[0.9, 0.5, 0.7], nemo=[0.8, 0.39, 0.61], mean=[0.95, 0.4, 0.7])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(3, 20), st.integers(0, 1000))
def test_a_difference_has_the_paired_t_interval_in_any_row_order(count, seed):
    first, second = np.random.default_rng(seed).uniform(size=(2, count))
    rows = build_rows(snf=first, nemo=second).sample(frac=1, random_state=seed)
    lead = difference(rows, "snf", "nemo")
    assert (lead.low, lead.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )


def test_two_instances_give_a_mean_without_an_interval():
    assert f"{estimate(build_rows(snf=[0.9, 0.5]))}" == "0.700"


def test_more_rows_of_one_instance_do_not_narrow_the_interval():
    once, thrice = estimate(ROWS), estimate(pd.concat([ROWS] * 3))
    assert thrice.low == pytest.approx(once.low)


def test_the_wording_agrees_with_the_interval():
    assert versus(ROWS, "snf", "nemo") == "SNF leads NEMO by 0.100 (0.075 to 0.125)"
    assert versus(ROWS, "nemo", "snf") == "NEMO trails SNF by 0.100 (0.075 to 0.125)"
    assert "can't be told from" in versus(ROWS, "snf", "mean")
    assert "does not compare" in versus(ROWS, "snf", "mean", problem="Split")
    assert best(ROWS) == "SNF or Mean"
