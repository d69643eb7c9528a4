"""The generator, against section 3 and Table 1 of the paper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import mmcd
from mmcd.synthetic import HARDER_PROBLEMS, PAPER_PROBLEMS, Problem, View, find_problem
from mmcd.synthetic._distributions import _draw_centres

TABLE_1 = {
    "Cat": "C0 C0 C0",
    "Easy": "G0 G0 G0",
    "Single Merged": "G0 G0 G1",
    "Single Noisy": "G0 G0 S0",
    "Split": "G2 G2 G2",
    "Mixed Normal": "G1 G1 G2",
    "Merged": "G1 G1 G1",
    "Mixed All": "C1 G1 S2",
    "Noisy": "S0 S0 S0",
    "1Rand": "G0 G0 G3",
    "Mixed Noisy": "S1 S1 S2",
    "Mixed 1Rand": "G1 G2 G3",
    "Noisy 1Rand": "S0 S0 S3",
    "Mixed Noisy 1Rand": "S1 S2 S3",
    "2Rand": "G0 G3 G3",
}


def classify_distribution(table):
    if np.isin(table, range(5)).all():
        return "C"
    return "S" if stats.kurtosis(table, axis=None) > 3 else "G"


def classify_information(groups, truth):
    shared = pd.crosstab(truth, groups) > 0
    one_group_each, one_cluster_each = (shared.sum(axis=axis).max() == 1 for axis in (1, 0))
    return {(True, True, 10): 0, (True, False, 5): 1, (False, True, 20): 2, (False, False, 10): 3}[
        one_group_each, one_cluster_each, groups.nunique()
    ]


def compute_residuals(planted):
    table = planted.data["X1"].to_frame()
    return table - table.groupby(planted.groups["X1"]).transform("mean")


def test_table_1_has_its_fifteen_problems_in_order():
    assert list(PAPER_PROBLEMS) == list(TABLE_1)


@pytest.mark.parametrize(("name", "codes"), TABLE_1.items())
def test_each_problems_data_is_what_table_1_says(name, codes):
    planted = mmcd.generate(name, n=300)
    actual = [
        classify_distribution(table.values)
        + str(classify_information(planted.groups[name], planted.truth))
        for name, table in planted.data.items()
    ]
    assert actual == codes.split()


def test_the_default_is_the_papers_size_with_shuffled_rows_and_z_scores():
    planted = mmcd.generate("Easy")
    assert planted.truth.index.equals(planted.data.ids)
    assert planted.truth.value_counts().tolist() == [250] * 10
    assert abs(np.corrcoef(planted.truth, np.arange(2500))[0, 1]) < 0.08
    tables = np.array([table.values for table in planted.data.values()])
    assert tables.shape == (3, 2500, 50)
    np.testing.assert_allclose(tables.mean(axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(tables.std(axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("name", ["mixed noisy 1rand", "MIXED_NOISY-1Rand", "MixedNoisy1Rand"])
def test_a_name_ignores_case_spaces_hyphens_and_underscores(name):
    assert find_problem(name) is PAPER_PROBLEMS["Mixed Noisy 1Rand"]


def test_a_seed_repeats_and_another_differs():
    first, again, other = (mmcd.generate("Mixed All", n=60, rng=seed) for seed in (0, 0, 1))
    for name in first.data:
        np.testing.assert_array_equal(first.data[name].values, again.data[name].values)
        assert not np.array_equal(first.data[name].values, other.data[name].values)


def test_a_seed_gives_the_instance_that_the_stored_rows_were_computed_on():
    planted = mmcd.generate("C-1 G-2 S-3 A-0 N-0", n=60, partial=0.5, partial_by="cluster", rng=0)
    sums = [table.values[:3, :3].sum() for table in planted.data.values()]
    assert sums == pytest.approx([17.0, 0.2829, 2.3298, -0.9489, -7.3741], abs=1e-4)
    assert planted.truth.iloc[:8].tolist() == [2, 4, 3, 1, 7, 5, 8, 0]
    assert planted.missing.iloc[:4].tolist() == ["none", "none", "X2", "X3"]


def test_generated_data_displays_as_a_summary():
    planted = mmcd.generate("Easy", n=300, clusters=4)
    assert "4 planted clusters" in repr(planted) and len(repr(planted).splitlines()) < 10
    assert "4 planted clusters" in planted._repr_html_() and "X3" in planted._repr_html_()


def test_a_split_cluster_is_divided_evenly():
    planted = mmcd.generate("Split", n=1000)
    for _, groups in planted.groups["X1"].groupby(planted.truth):
        assert np.ptp(groups.value_counts()) <= 1


def test_gaussian_features_are_independent_within_a_group():
    correlations = compute_residuals(mmcd.generate("G-0")).corr().to_numpy()
    assert abs(correlations - np.eye(50)).max() < 0.1


def test_students_t_has_one_scale_a_sample_and_two_degrees_of_freedom():
    table = mmcd.generate("S-0", clusters=1, features=200).data["X1"].to_frame()
    sizes = (table - table.median()).abs()
    first, second = sizes.iloc[:, :100].median(axis=1), sizes.iloc[:, 100:].median(axis=1)
    assert stats.spearmanr(first, second).statistic > 0.9
    low, high = np.quantile(first, [0.25, 0.75])
    assert high / low == pytest.approx(np.sqrt(np.divide(*stats.chi2.ppf([0.75, 0.25], 2))), 0.1)


def test_most_categorical_features_are_informative():
    planted = mmcd.generate("C-0", n=600, clusters=4, features=300)
    table = planted.data["X1"].values.astype(int)
    counts = (stats.contingency.crosstab(planted.truth, column).count for column in table.T)
    informative = np.mean([stats.chi2_contingency(count).pvalue < 1e-3 for count in counts])
    assert informative == pytest.approx(stats.beta.sf(0.5, 5, 1), abs=0.025)


@given(st.integers(2, 30), st.integers(1, 60), st.integers(0, 99))
def test_centres_keep_their_distance_but_stay_a_step_from_another(clusters, features, seed):
    centres = _draw_centres(np.arange(clusters), features, np.random.default_rng(seed))
    assert pdist(centres).min() >= 3 / np.sqrt(features)
    steps = abs(centres[:, None] - centres).max(axis=2) + np.diag(np.full(clusters, np.inf))
    assert steps.min(axis=1).max() <= 7 / np.sqrt(features)


def test_any_number_of_modalities_features_and_cluster_sizes():
    planted = mmcd.generate("1Rand", n=120, clusters=(3, 2, 1), features=7, modalities=5)
    assert planted.truth.value_counts().tolist() == [60, 40, 20]
    assert [table.values.shape for table in planted.data.values()] == [(120, 7)] * 5


def test_only_the_informative_features_carry_the_clusters():
    planted = mmcd.generate(Problem((View(features=40, informative=4),), n=500, clusters=6))
    residual_variance = compute_residuals(planted).var()
    assert residual_variance.iloc[:4].max() < 0.8 < 0.9 < residual_variance.iloc[4:].min()


@given(st.floats(0, 1), st.sampled_from(["random", "cluster"]), st.integers(2, 12))
def test_the_requested_fraction_loses_exactly_one_modality(fraction, by, modalities):
    options = {"n": 100, "features": 2, "modalities": modalities}
    planted = mmcd.generate("Easy", partial=fraction, partial_by=by, **options)
    lost = modalities - planted.data.present.sum(axis=1)
    assert lost.max() <= 1
    assert lost.sum() == round(100 * fraction) == (planted.missing != "none").sum()
    complete = mmcd.generate("Easy", **options).data
    for name, table in planted.data.items():
        np.testing.assert_array_equal(table.values, complete[name].take(table.ids).values)


def test_absence_depends_on_the_cluster_only_on_request():
    random, by_cluster = (
        mmcd.generate("Easy", n=600, partial=1, partial_by=by) for by in ("random", "cluster")
    )
    assert abs(mmcd.ami(random.missing, random.truth)) < 0.02
    assert by_cluster.missing.groupby(by_cluster.truth).nunique().max() == 1
    assert set(by_cluster.missing) == {"X1", "X2", "X3"}


@pytest.mark.parametrize("name", HARDER_PROBLEMS)
def test_each_harder_problem_labels_every_sample_and_leaves_it_a_modality(name):
    planted = mmcd.generate(name, n=100)
    assert len(planted.truth) == 100
    assert planted.data.present.loc[planted.truth.index].any(axis=1).all()
    assert all(np.isfinite(table.values).all() for table in planted.data.values())
