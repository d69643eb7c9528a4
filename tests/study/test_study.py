"""Table 1, markers, mutations, gene sets, the methods paragraph, and saving them all."""

import numpy as np
import pandas as pd
import pytest
from evidence.cohorts import build_result, generate_cohort
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mmcd
from mmcd.evidence._markers import compute_fisher_p_values

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = generate_cohort(separation=0, widths=(60, 20))
TABLES["rna"].loc[GROUPS == 0, TABLES["rna"].columns[:30]] += 4
TABLES["protein"].loc[GROUPS == 0, "protein_0"] += 1.5
TABLES["mutations"] = pd.DataFrame(
    {"TP53": (GROUPS == 1) & (np.arange(90) < 60), "KRAS": np.arange(90) < 30}
).astype(int)
CLINICAL = pd.DataFrame(
    {"age": 40.5 + np.arange(90), "sex": np.where(GROUPS == 2, "f", "m")}, GROUPS.index
)
SURVIVAL = pd.DataFrame({"time": 30.0 * GROUPS + np.arange(90), "event": 1})


@pytest.fixture(scope="module")
def result():
    return build_result(TABLES, GROUPS)


def test_table_one(result):
    clinical = CLINICAL.assign(age=CLINICAL.age.mask(GROUPS.index == "s1"), empty=np.nan)
    table = mmcd.Study(result, clinical=clinical).table_one
    assert table.loc[("age", "median (quartiles)"), 0] == "84 (62.2 to 106)"
    assert table.loc[("age", "(unknown)")].tolist()[:4] == ["1", "0", "1", "0"]
    assert table.loc[("sex", "f")].tolist()[:4] == ["30 (33%)", "0 (0%)", "0 (0%)", "30 (100%)"]
    ages = [part.dropna() for _, part in clinical.age.groupby(GROUPS)]
    assert table.p_value.dropna().iloc[0] == pytest.approx(stats.kruskal(*ages).pvalue)


def test_markers_have_students_p_value_and_the_fdr_of_their_modality(result):
    study = mmcd.Study(result)
    protein = study.contrasts.query("modality == 'protein'")
    row = protein.query("community == 0").iloc[0]
    values = TABLES["protein"].protein_0
    assert row.p_value == pytest.approx(
        stats.ttest_ind(values[GROUPS == 0], values[GROUPS > 0]).pvalue
    )
    np.testing.assert_allclose(protein.fdr, stats.false_discovery_control(protein.p_value))
    assert study.markers.query("community == 0").modality[:30].eq("rna").all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_fishers_test_is_scipys(cells):
    a, b, c, d = cells
    p_values = compute_fisher_p_values(*np.c_[[a, a + b, a + c, sum(cells)]].astype(float))
    assert p_values[0] == pytest.approx(stats.fisher_exact([[a, b], [c, d]]).pvalue)


def test_the_planted_mutation_is_enriched_and_the_other_is_not(result):
    table = mmcd.Study(result).mutations
    assert table.iloc[0][["community", "feature", "mutated", "samples"]].tolist() == [
        1,
        "TP53",
        20,
        30,
    ]
    assert table.p_value[0] == pytest.approx(stats.fisher_exact([[20, 10], [0, 60]]).pvalue)
    assert table.query("feature == 'KRAS'").odds_ratio.tolist() == [1, 1, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_gene_sets_from_a_gmt_file(encoding, result, tmp_path):
    lines = {"up": range(12), "mixed": range(24, 36), "few": range(3)}
    text = "".join(
        "\t".join([name, "about", *(f"RNA_{index}" for index in genes), "other", "\r\n"])
        for name, genes in lines.items()
    )
    (tmp_path / "sets.gmt").write_text(text, encoding=encoding)
    table = mmcd.Study(result, gene_sets=tmp_path / "sets.gmt").enrichment
    first = table.query("community == 0").set_index("gene_set")
    assert first.genes.to_dict() == {"up": 12, "mixed": 12}
    assert first.effect["up"] > 1
    assert first.fdr["up"] < 0.01 < 0.5 < first.fdr["mixed"]


@pytest.mark.parametrize(
    "text, cause", [("a,b,c\n", "line 1: a GMT line"), ("a\tb\t7157\n", "No gene set has 5 genes")]
)
def test_a_useless_gmt_file_is_refused(text, cause, result, tmp_path):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(mmcd.InputError, match=cause):
        mmcd.Study(result, gene_sets=tmp_path / "sets.gmt")


def test_too_many_covariates_leave_the_plain_model_and_name_the_way_out(result):
    table = mmcd.Study(result, survival=SURVIVAL, covariates=TABLES["rna"]).hazard_ratios
    assert set(table.index.get_level_values("model")) == {"plain"}
    assert "cox=" in table.attrs["notes"][0]
    with pytest.raises(mmcd.InputError, match="`cox='stage'` must name a column"):
        mmcd.Study(result, clinical=CLINICAL, cox=["stage"])


def test_a_saved_study_comes_back_whole(result, tmp_path):
    clinical = CLINICAL.assign(seen=pd.date_range("2020", periods=90))[5:]
    clinical["age"] = np.random.default_rng(0).normal(60, 10, 85)
    sets = {"up": TABLES["rna"].columns[:9]}
    check = result.validate(TABLES, survival=SURVIVAL)
    known = {"clinical": clinical, "cox": ["age"], "survival": SURVIVAL, "gene_sets": sets}
    study = mmcd.Study(result, validation=check, **known)
    study.save(tmp_path / "result.mmcd")
    again = mmcd.Study(mmcd.load(tmp_path / "result.mmcd"))
    for part in "table_one", "hazard_ratios", "enrichment", "validation":
        pd.testing.assert_frame_equal(getattr(again, part), getattr(study, part))
    assert again.second_survival.p_value == check.survival.p_value
    assert not result.tables
    assert again.methods_text == study.methods_text
    assert "adjusted for age" in again.methods_text
