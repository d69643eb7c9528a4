"""What the default method promises beyond the integrators' contract."""

import numpy as np
import pandas as pd
import pytest
from default.groups import create_groups, create_modalities
from hypothesis import given, settings
from hypothesis import strategies as st

import mmcd
from mmcd.experiments import PAPER_METHODS
from mmcd.integrate import CONSENSUS_PARTS, consensus


def score_default(tables, truth, **options):
    return mmcd.ami(mmcd.detect(tables, **options).labels, truth)


def test_consensus_and_stable_are_the_defaults():
    settings = mmcd.detect(create_modalities(20, 20)[0]).settings
    assert (settings["method"], settings["clustering"]) == ("consensus", "stable")


def test_it_beats_each_of_the_five_over_problems_that_favour_different_ones():
    problems = "Merged", "Split", "1Rand", "Noisy"
    instances = [mmcd.generate(problem, n=800, rng=11) for problem in problems]

    def score_all(**options):
        return np.mean([score_default(one.data, one.truth, **options) for one in instances])

    assert score_all() > max(score_all(method=m, clustering="leiden") for m in PAPER_METHODS)


def test_the_network_ignores_the_seed_and_the_order_of_the_tables():
    tables, _ = create_modalities(30, 30, 30, names="abc", distance=3)
    first = mmcd.detect(tables).network
    second = mmcd.detect(dict(reversed(tables.items())), rng=5, communities=4).network
    assert (first.adjacency != second.adjacency).nnz == 0


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_levels_ignore_the_spelling_of_the_ids_and_the_order_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    tables = {name: pd.DataFrame(rng.normal(size=(70, 20))) for name in "ab"}
    tables["a"].iloc[::3, :5] = np.nan
    tables["b"] = tables["b"].iloc[10:]
    renamed = {
        name: table.rename(index="patient {}".format).sample(frac=1, random_state=seed)
        for name, table in tables.items()
    }
    expected = mmcd.detect(tables)
    actual = mmcd.detect(renamed)
    assert actual.level == expected.level
    ids = expected.levels.index.map("patient {}".format)
    np.testing.assert_array_equal(actual.levels.loc[ids], expected.levels)


def test_a_gradient_links_only_close_samples_and_shows_no_boundary():
    rng = np.random.default_rng(0)
    position = np.sort(rng.uniform(size=600))
    tables = {
        name: np.outer(12 * position, rng.normal(size=30)) + rng.normal(size=(600, 30))
        for name in "abc"
    }
    links = mmcd.detect(tables).network.adjacency.tocoo()
    assert np.average(abs(position[links.row] - position[links.col]), weights=links.data) < 0.15
    cuts = [links.data[(links.row < cut) & (links.col >= cut)].sum() for cut in range(100, 500)]
    assert min(cuts) > 0.4 * np.median(cuts)


@pytest.mark.parametrize(
    ("sizes", "feature_count", "distance"),
    [
        ((20, 20), 30, 8),
        ((400, 400), 30, 8),
        ((20,) * 8, 30, 8),
        ((450, 35, 15), 30, 8),
        ((100, 100), 2, 8),
        ((200, 200), 3, 8),
        ((490, 10), 5, 15),
        ((490, 10), 20, 12),
    ],
    ids=str,
)
def test_separated_groups_are_recovered_whole(sizes, feature_count, distance):
    scores = []
    for seed in range(3):
        table, truth = create_groups(
            *sizes, feature_count=feature_count, distance=distance, seed=seed
        )
        scores.append(score_default({"rna": table}, truth))
    assert np.median(scores) > 0.95


def test_two_groups_with_shared_latent_factors_are_not_divided():
    table, truth = create_groups(100, 100, feature_count=200, distance=70)
    rng = np.random.default_rng(1)
    table += 0.6 * rng.normal(size=(200, 3)) @ rng.normal(size=(3, 200))
    assert score_default({"rna": table}, truth) == pytest.approx(1)


@pytest.mark.parametrize(("feature_count", "step"), [(1, 10), (30, 2), (200, 1)])
def test_groups_on_a_line_are_recovered(feature_count, step):
    truth = np.repeat(np.arange(4), 60)
    noise = np.random.default_rng(0).normal(size=(240, feature_count))
    assert score_default({"dose": step * truth[:, None] + noise}, truth) > 0.95


def test_unrelated_mutations_get_no_weight():
    table, truth = create_groups(60, 60)
    frequencies = np.r_[0.45, 0.35, [0.05] * 18]
    mutations = np.random.default_rng(0).uniform(size=(120, 20)) < frequencies
    result = mmcd.detect({"rna": table, "mutations": pd.DataFrame(mutations)})
    assert result.weights["mutations"] < 0.05
    assert mmcd.ami(result.labels, truth) > 0.95


def test_one_informative_modality_is_found_among_noise():
    tables, _ = create_modalities(200, names="abcd", feature_count=40)
    tables["c"], truth = create_groups(70, 70, 60, distance=10, feature_count=40, seed=9)
    result = mmcd.detect(tables)
    assert result.weights["c"] > 0.9
    assert result.weights.sum() == pytest.approx(1)
    assert mmcd.ami(result.labels, truth) > 0.95


@pytest.mark.parametrize("method", ["consensus", "mean"])
def test_a_users_weight_multiplies_the_learned_one(method):
    data = mmcd.Modalities(create_modalities(30, 30, names="abc")[0]).configure("b", weight=2)
    assert mmcd.detect(data, method=method).weights.tolist() == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize("size", [1e2, 1e9])
def test_an_extreme_sample_changes_no_other_label(size):
    table, _ = create_groups(40, 40, 40, distance=6)
    expected = mmcd.detect({"rna": table}).labels
    table.loc[120] = size * np.random.default_rng(1).normal(size=30)
    assert score_default({"rna": table}, expected) > 0.95


def test_cohorts_that_only_overlap_are_joined():
    tables, truth = create_modalities(80, 80, 80)
    order = np.random.default_rng(0).permutation(240)
    partial = {"a": tables["a"].loc[order[:140]], "b": tables["b"].loc[order[100:]]}
    assert score_default(partial, truth) > 0.95


def test_reassignment_helps_overlapping_groups():
    tables, truth = create_modalities(*[150] * 4, names="abc", distance=2.8, feature_count=40)
    result = mmcd.detect(tables)
    labels = mmcd.cluster.stable(result.network, communities=4)
    reassigned = mmcd.cluster.reassign(labels.to_frame(), result.network, result.spaces)
    assert mmcd.ami(reassigned["community"], truth) > mmcd.ami(labels, truth)


@pytest.mark.parametrize("seed", [4, 5, 6])
def test_a_community_that_lacks_a_modality_attracts_no_samples(seed):
    planted = mmcd.generate("Noisy", n=200, clusters=3, rng=seed)
    tables = {name: modality.to_frame() for name, modality in planted.data.items()}
    tables["X2"] = tables["X2"][planted.truth != 0]
    result = mmcd.detect(tables, communities=3)
    before = mmcd.cluster.stable(result.network, communities=3)
    assert mmcd.ami(result.labels, planted.truth) > mmcd.ami(before, planted.truth) - 0.03


@pytest.mark.parametrize("part", CONSENSUS_PARTS)
def test_it_works_without_any_one_part(part):
    tables, truth = create_modalities(30, 30, 30)
    network = mmcd.knn_network(consensus(tables, without=part))
    assert mmcd.ami(mmcd.cluster.leiden(network), truth) > 0.95


@pytest.mark.parametrize(
    ("without", "message"), [("votes", "'votes'"), (("early", "late"), "must keep one")]
)
def test_an_invalid_choice_of_parts_is_named(without, message):
    with pytest.raises(mmcd.InputError, match=message):
        consensus(create_modalities(20, 20)[0], without=without)
