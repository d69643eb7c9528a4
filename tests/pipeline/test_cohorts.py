"""The cohorts that users really have, through `detect` with its defaults."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from reading.cohort import create_cohort

import mmcd
from mmcd import cluster, integrate

TABLES, GROUPS = create_cohort(60)
RNA, PROTEIN = TABLES.values()
RNG = partial(np.random.default_rng, 0)
RAISED = np.arange(30) % 3 == GROUPS.to_numpy()[:, None]
every_method = pytest.mark.parametrize("method", integrate.METHODS)
every_clusterer = pytest.mark.parametrize("clustering", cluster.METHODS)


def frame(values):
    return pd.DataFrame(values, GROUPS.index)


def assert_finds(groups, data, **options):
    result = mmcd.detect(data, **options)
    assert len(result.labels) == len(groups)
    assert mmcd.ami(result.labels, groups) == pytest.approx(1)
    return result


def test_the_order_of_the_rows_changes_no_label():
    tables = {name: table + RNG().normal(0, 3, table.shape) for name, table in TABLES.items()}
    mixed = {
        "rna": tables["rna"].sample(frac=1, random_state=0),
        "protein": tables["protein"][::-1],
    }
    assert mmcd.detect(mixed).labels.to_dict() == mmcd.detect(tables).labels.to_dict()


def test_tables_that_overlap_in_part_label_everyone_and_link_nobody_without_evidence():
    result = assert_finds(GROUPS, {"rna": RNA[:40], "protein": PROTEIN[20:]}, communities=3)
    assert result.network.adjacency[:20, 40:].nnz == 0


def counts():
    depth = RNG().uniform(0.2, 5, (60, 1))
    return frame(RNG().poisson(depth * np.where(RAISED, 60, 10)))


def categories():
    return frame(np.where(RAISED, "high", "low")[:, :6]).assign(sex=RNG().choice(["f", "m"], 60))


def clinical():
    numbers = {
        "age": 40 + 15 * GROUPS + RNG().normal(0, 2, 60),
        "platelets": RNG().random(60) * 1e5,
    }
    return categories().assign(**numbers)


@pytest.mark.parametrize(
    "kind, table",
    [
        ("count", counts()),
        ("binary", frame(RAISED & (RNG().random(RAISED.shape) < 0.9)).astype(int)),
        ("mixed", clinical()),
    ],
)
def test_each_kind_of_table_shows_its_groups_alone(kind, table):
    assert assert_finds(GROUPS, {"x": table}, k=15).data["x"].kind == kind


def test_a_table_of_categories_is_divided_by_its_categories():
    result = mmcd.detect({"x": categories()}, k=15)
    assert result.data["x"].kind == "categorical"
    kinds_of_sample = categories().agg("".join, axis=1)
    assert mmcd.ami(result.labels, kinds_of_sample) == pytest.approx(1)


def test_an_all_zero_row_of_a_binary_table_is_a_measurement():
    mutations = frame(RAISED & (np.arange(60) > 0)[:, None])
    result = assert_finds(GROUPS, TABLES | {"mutations": mutations})
    assert len(result.data["mutations"].ids) == 60


def test_principal_components_can_be_left_unscaled():
    components = frame(np.hstack([RNA.iloc[:, :3], RNG().normal(0, 0.01, (60, 400))]))
    assert_finds(GROUPS, mmcd.read({"pcs": components}, scale={"pcs": False}), k=15)


def test_one_column_counts_beside_twenty_thousand():
    wide = RNG().normal(size=(60, 20_000)) + (GROUPS == 0).to_numpy()[:, None]
    wide[:, :50] = 7
    column = frame(10.0 * (GROUPS == 1) + RNG().normal(size=60))
    # Only the column tells group 1 from group 2.
    assert_finds(GROUPS, {"wide": frame(wide), "column": column})


@every_method
def test_more_than_k_identical_rows_give_finite_affinities_and_no_loops(method):
    tables = {
        name: table.mask(GROUPS == 0, table[GROUPS == 0].mean(), axis=1)
        for name, table in TABLES.items()
    }
    result, again = (mmcd.detect(tables, method=method, k=10) for _ in range(2))
    assert not result.network.adjacency.diagonal().any()
    assert abs(result.similarity.to_numpy()).max() < 1e3
    assert result.labels.equals(again.labels)


def test_the_default_k_adapts_and_an_impossible_one_names_the_limit():
    tables, groups = create_cohort(12)
    assert_finds(groups, tables)
    with pytest.raises(mmcd.InputError, match="from 1 to 11"):
        mmcd.detect(tables, k=25)


def test_a_modality_may_cover_a_tenth_of_the_samples():
    tables, groups = create_cohort(100)
    assert_finds(groups, tables | {"protein": tables["protein"][:10]})


@every_method
def test_one_modality_works(method):
    assert_finds(GROUPS, RNA, method=method)


@every_clusterer
def test_an_isolated_trio_stays_together(clustering):
    if clustering == "sbm":
        pytest.importorskip("graph_tool")
    tables = {name: table.copy() for name, table in TABLES.items()}
    for table in tables.values():
        table.iloc[:3] = 40 + RNG().normal(0, 0.1, (3, table.shape[1]))
    result = mmcd.detect(tables, clustering=clustering, k=2)
    assert result.network.components().nunique() > 1
    assert result.labels[:3].nunique() == 1


def test_an_exact_number_is_delivered_even_below_the_networks_components():
    assert len(mmcd.detect(TABLES, communities=5).sizes) == 5
    assert mmcd.detect(TABLES, communities=2, method="mean").sizes.tolist() == [40, 20]


def test_eight_groups_are_found_and_each_number_has_its_score():
    tables, groups = create_cohort(200, 8, rna=24, protein=16)
    scores = assert_finds(groups, tables).candidates()
    assert scores.index[scores["chosen"]].tolist() == [8]
    assert scores["score"].idxmax() == scores["modularity"].idxmax() == 8


@every_method
def test_a_weight_of_zero_leaves_a_modality_out(method):
    noise = pd.DataFrame(RNG().normal(size=(61, 5)), [*GROUPS.index, "only here"])
    zero = mmcd.detect(mmcd.read(TABLES | {"noise": noise}, weight={"noise": 0}), method=method)
    without = mmcd.detect(TABLES, method=method)
    assert zero.labels.equals(without.labels)
    assert (zero.network.adjacency != without.network.adjacency).nnz == 0


def test_the_digits_are_found():
    data, known = mmcd.examples.load("mfeat")
    assert mmcd.ami(mmcd.detect(data).labels, known["digit"]) >= 0.88
