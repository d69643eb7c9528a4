"""AMI and ARI."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from mmcd._core.scores import ami, ari, information_shared


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("xyz")), min_size=5))
def test_series_are_matched_by_id(pairs):
    first, second = map(pd.Series, zip(*pairs, strict=True))
    reordered = pd.concat([second.iloc[::-1], pd.Series({-1: "x"})])
    expected = metrics.adjusted_mutual_info_score(first, second)
    assert ami(first, reordered) == pytest.approx(expected, abs=1e-9)
    assert ari(first, reordered) == pytest.approx(metrics.adjusted_rand_score(first, second))


@pytest.mark.parametrize("score", [ami, ari])
@pytest.mark.parametrize("labels", [[0], [0, 0, 0], [0, 1, 2, 3]])
def test_identical_trivial_partitions_score_one(score, labels):
    assert score(labels, [f"c{label}" for label in labels]) == 1


def test_a_refinement_shares_all_information():
    fine = [0, 1, 2, 3] * 10
    assert information_shared(fine, [group // 2 for group in fine]) == pytest.approx(1)
