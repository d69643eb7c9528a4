"""The levels of a result, their scores and their figures."""

import numpy as np
import pandas as pd
import pytest
from default.groups import create_modalities
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import silhouette_score

import mmcd
from mmcd import cluster, plot
from mmcd.cluster._diffusion import compute_diffusion_kernel, run_kernel_kmeans
from mmcd.cluster._scan import _run_leiden, build_graph
from mmcd.cluster._separation import compute_separation
from mmcd.network import modularity

SUBGROUPS = pd.Series(np.repeat(np.arange(6), 30))


@pytest.fixture(scope="module")
def tables():
    """Two groups far apart, each of three subgroups."""
    rng, tables = np.random.default_rng(0), {}
    for name in "ab":
        centres = 3 * rng.normal(size=(2, 30))[SUBGROUPS // 3]
        centres += 0.6 * rng.normal(size=(6, 30))[SUBGROUPS]
        tables[name] = pd.DataFrame(centres + rng.normal(size=(len(SUBGROUPS), 30)))
    return tables


@pytest.fixture(scope="module")
def result(tables):
    return mmcd.detect(tables)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "snf"},
        {"method": "nemo", "clustering": "leiden"},
        {"method": "mean", "clustering": "spectral"},
        {"preset": "snftool"},
        {"preset": "nemo"},
    ],
    ids=str,
)
def test_the_levels_are_the_clusterers_own_partitions(tables, options):
    result = mmcd.detect(tables, **options)
    assert set(range(2, 11)) <= set(result.levels)
    assert result.levels[result.level].tolist() == result.labels.tolist()
    for count in {4, 7, result.level}:
        requested = mmcd.detect(tables, communities=count, **options)
        assert requested.labels.tolist() == result.levels[count].tolist()
        assert requested.labels.equals(result.select_level(count).labels)


def test_a_selected_level_is_a_result_that_its_settings_repeat(result):
    selected = result.select_level(3)
    assert selected.candidates().query("chosen").index.tolist() == [3]
    assert mmcd.detect(selected.data, **selected.settings).labels.equals(selected.labels)
    assert selected.predict(selected.data)["community"].nunique() == 3
    with pytest.raises(mmcd.InputError, match="communities=99"):
        result.select_level(99)


def test_the_levels_hold_both_the_groups_and_their_subgroups(result):
    scores = result.candidates()
    assert mmcd.ami(result.levels[2], SUBGROUPS // 3) == pytest.approx(1)
    assert mmcd.ami(result.levels[6], SUBGROUPS) > 0.95
    assert scores.loc[[2, 6], "stability"].min() > 0.9 > scores["stability"].iloc[-1]
    assert scores.loc[[2, 6], "pac"].max() < 0.05
    assert scores["score"].idxmax() == result.labels.nunique()


def test_subgroups_with_gaps_between_them_are_not_joined(result):
    scores = result.candidates()
    assert scores.loc[6, "separation"] > 4
    assert (scores.loc[:5, "score"] == 0).all()
    assert mmcd.ami(result.labels, SUBGROUPS) > 0.95


def test_subgroups_that_differ_between_modalities_are_joined():
    planted = mmcd.generate("Split", rng=100)
    assert mmcd.ami(mmcd.detect(planted.data).labels, planted.truth) > 0.95


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [("standard_normal", 2 / np.sqrt(np.pi / 2 - 1)), ("random", np.sqrt(12))],
)
def test_the_separation_of_a_distributions_halves_is_its_known_value(distribution, expected):
    points = getattr(np.random.default_rng(0), distribution)((200_000, 1))
    codes = (points[:, 0] > np.median(points)).astype(int)
    assert compute_separation(points, codes, 2) == pytest.approx(expected, abs=0.03)


def test_noise_in_many_features_has_no_separation():
    points = np.random.default_rng(0).normal(size=(40, 2000))
    assert compute_separation(points, np.arange(40) % 2, 2) < 1
    assert np.isnan(compute_separation(points, np.arange(40) % 5, 5))


def test_a_small_clique_leaves_the_community_that_it_starts_in():
    codes = np.repeat([0, 1], [40, 5])
    adjacency = (codes[:, None] == codes) & ~np.eye(45, dtype=bool)
    adjacency[39, 44] = adjacency[44, 39] = True
    graph = build_graph(sparse.csr_array(adjacency, dtype=float))
    found = np.zeros(45, np.int32)
    _run_leiden(graph, found, 0.5 / graph.degrees.sum())
    assert mmcd.ari(found, codes) == 1


def test_random_walks_return_a_misplaced_sample_to_its_community():
    truth = np.repeat([0, 1], 20)
    links = np.random.default_rng(0).random((40, 40)) < np.where(truth[:, None] == truth, 0.5, 0.03)
    kernel = compute_diffusion_kernel(sparse.csr_array(links | links.T))
    codes = np.where(np.arange(40) % 7 == 0, 1 - truth, truth)
    np.testing.assert_array_equal(run_kernel_kmeans(kernel, codes), truth)


def test_the_scores_are_those_of_the_final_labels():
    result = mmcd.detect(create_modalities(40, 40, 40, distance=3)[0])
    for level, scores in result.candidates().iterrows():
        labels = result.levels[level]
        assert scores["modularity"] == pytest.approx(modularity(result.network, labels))
        expected = silhouette_score(result.embedding, labels)
        assert scores["silhouette"] == pytest.approx(expected, abs=1e-5)


def test_any_number_of_communities_is_reached(tables):
    for count in 1, 13, 60, len(SUBGROUPS):
        assert mmcd.detect(tables, communities=count).labels.nunique() == count


def test_a_levels_resolution_gives_it_again(result):
    found = cluster.levels(result.network)
    for level, resolution in found.scores["resolution"].dropna().items():
        again = cluster.stable(result.network, resolution=resolution)
        assert again.tolist() == found.labels[level].tolist()


def test_given_labels_become_the_chosen_level(result):
    found = cluster.levels(result.network, labels=SUBGROUPS // 2)
    assert mmcd.ami(found.chosen, SUBGROUPS // 2) == pytest.approx(1)


def test_the_sweep_is_as_good_as_igraphs_leiden():
    network = mmcd.detect(mmcd.generate("Noisy", n=600).data, method="mean").network
    ours, theirs = (find(network, resolution=1) for find in (cluster.stable, cluster.leiden))
    assert modularity(network, ours) > modularity(network, theirs) - 0.01


def test_a_random_network_is_unstable():
    upper = np.triu(np.random.default_rng(0).uniform(size=(300, 300)) < 0.1, 1)
    assert cluster.levels(mmcd.Network(upper | upper.T)).scores["stability"].max() < 0.6


def test_a_coarsened_network_keeps_a_small_group():
    result = mmcd.detect(create_modalities(2000, 2000, 30, feature_count=8, names="abc")[0])
    assert result.sizes.tolist() == [2000, 2000, 30]
    assert len(result.consensus_matrix()) == 1000


def test_a_large_cohort_of_overlapping_groups_is_not_fragmented():
    tables, _ = create_modalities(*[1250] * 8, distance=3, feature_count=40)
    assert len(mmcd.detect(tables).sizes) == 8


def test_the_consensus_matrix_of_cliques_is_their_blocks():
    truth = np.repeat(np.arange(3), [12, 9, 6])
    matrix = cluster.consensus_matrix(mmcd.Network(truth[:, None] == truth), pd.Series(truth))
    np.testing.assert_array_equal(matrix, truth[:, None] == truth)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 3)), min_size=1, max_size=30))
def test_the_jaccard_index_is_that_of_sets(pairs):
    codes, rerun = np.array(pairs).T
    actual = cluster.compute_jaccard_stability(codes, rerun[None])[0]
    matches = [set(np.flatnonzero(rerun == code)) for code in range(4)]
    for code, index in enumerate(actual):
        members = set(np.flatnonzero((codes == code) & (rerun >= 0)))
        indices = [len(members & match) / len(members | match) for match in matches if members]
        assert index == pytest.approx(max(indices, default=np.nan), nan_ok=True)


def test_a_subsample_takes_each_group_whole():
    masks = cluster.draw_subsamples(30, 20, groups=np.repeat(np.arange(10), 3))
    assert (masks.sum(axis=1) == 24).all()
    assert (masks[:, ::3] == masks[:, 2::3]).all()


def test_the_figures_show_the_results_own_numbers(result):
    (tree,) = plot.clustering_tree(result).axes
    assert f"{len(result.sizes)} (chosen)" in [tick.get_text() for tick in tree.get_yticklabels()]
    stability = plot.level_stability(result).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(stability, result.candidates()["stability"])
    widths = [bar.get_width() for bar in plot.modality_weights(result).axes[0].patches]
    np.testing.assert_allclose(widths, result.weights)
    image = plot.consensus_matrix(result).axes[0].images[0].get_array()
    np.testing.assert_allclose(image, result.consensus_matrix())
