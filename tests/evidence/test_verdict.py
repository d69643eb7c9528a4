"""The verdict on cohorts whose answer is known, and each of its sentences against its table."""

import re

import numpy as np
import pandas as pd
import pytest
from evidence.cohorts import assess_labels, generate_cohort, get_finding

import mmcd
from mmcd.evidence import MIN_PURITY, STABLE

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = generate_cohort(n=150)
HALF = pd.Series(np.arange(150) < 75, GROUPS.index, name="batch")


def draw_counts(log_means, depths):
    rates = np.exp(log_means) * depths.to_numpy()[:, None]
    return pd.DataFrame(np.random.default_rng(0).poisson(rates), GROUPS.index)


def draw_gaussian(seed, width=60):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(150, 2)) @ rng.normal(0, 0.3, (2, width)) + rng.normal(0, 1, width)
    return pd.DataFrame(values + rng.normal(0, 0.4, values.shape), GROUPS.index)


def test_planted_groups_are_supported():
    verdict = assess_labels(TABLES, GROUPS).verdict
    assert verdict.level == "supported"
    assert "look real" in str(verdict)


def test_groups_that_repeat_without_a_gap_are_overlapping():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    table = rng.normal(size=(400, 60)) + 0.33 * labels[:, None]
    assessment = mmcd.Study(mmcd.detect({"rna": table}, communities=2))
    assert assessment.communities.verdict.tolist() == ["overlapping"] * 2
    assert assessment.verdict.level == "overlapping"
    assert "repeat, but no density gap" in assessment.verdict.headline


def test_stable_halves_of_a_long_gaussian_are_no_evidence():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(150, 20)) + rng.normal(0, 2, (150, 1))
    assessment = mmcd.Study(mmcd.detect({"rna": table}, communities=2))
    assert assessment.communities.verdict.tolist() == ["no evidence"] * 2
    assert assessment.verdict.level == "none"


@pytest.mark.parametrize("shape", ["horseshoe", "ring", "Dirichlet"])
def test_a_continuum_holds_no_real_groups(shape):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi if shape == "ring" else 4, 150)
    table = np.c_[np.cos(angles), np.sin(angles)] @ rng.normal(0, 3, (2, 20))
    table = rng.dirichlet(np.full(8, 0.5), 150) if shape == "Dirichlet" else rng.normal(table)
    assessment = mmcd.Study(mmcd.detect({"rna": table}))
    assert not assessment.has_structure
    assert assessment.verdict.level in ("none", "overlapping")
    assert "real" not in assessment.verdict.headline


def test_small_communities_are_untested():
    rng = np.random.default_rng(0)
    positions = np.r_[np.full(30, -10), np.full(30, -20), np.linspace(0, 12, 18)]
    table = rng.normal(0, 0.5, (78, 10)) + positions[:, None] * rng.normal(size=10)
    assessment = assess_labels({"rna": table}, np.repeat([0, 1, 2, 3], [30, 30, 9, 9]))
    table = assessment.communities
    assert table.verdict[2:].tolist() == ["untested"] * 2
    assert table.separate.isna().tolist() == [False, False, True, True]
    assert assessment.gaps[["community", "neighbour"]].max(axis=None) == 1
    assert "communities 2 and 3 are too small to test" in assessment.verdict.headline


def test_absence_by_group_is_confounding():
    assessment = assess_labels(TABLES | {"protein": TABLES["protein"][GROUPS != 0]}, GROUPS)
    assert assessment.missingness.loc["protein"].tolist()[:2] == [50, pytest.approx(1, abs=0.1)]
    assert assessment.missingness_ami > 0.6
    assert assessment.verdict.level == "confounded"
    assert "who lacks protein" in assessment.verdict.headline


def test_a_preset_that_drops_samples_says_so():
    tables = {"rna": TABLES["rna"][:90], "protein": TABLES["protein"][:41]}
    assessment = mmcd.assess(
        tables, mmcd.detect(tables, preset="snftool"), labels=list(GROUPS[:90])
    )
    assert "left out 49 of the 90 samples" in get_finding(assessment, "Missing data")
    assert assessment.agreement.samples.item() == 41


def test_halves_that_differ_in_depth_or_detection_are_confounded():
    table = draw_gaussian(0)
    censored = table.mask(HALF.to_numpy()[:, None] & (table < table.quantile(0.4)))
    for table in censored, draw_counts(draw_gaussian(0), HALF.map({True: 1, False: 20})):
        assessment = assess_labels({"assay": table}, HALF.astype(int))
        assert assessment.quality.follows.any()
        assert assessment.communities.verdict.eq("confounded").all()


def test_real_groups_survive_their_depth_and_their_missing_values():
    deep = draw_counts(TABLES["rna"] / 2, GROUPS.map({0: 5, 1: 20, 2: 80}))
    censored = TABLES["rna"].mask(GROUPS.eq(0).to_numpy()[:, None] & (TABLES["rna"] < -1))
    for table in deep, censored:
        assessment = assess_labels({"assay": table}, GROUPS)
        assert assessment.quality.follows.any()
        assert assessment.communities.verdict.eq("supported").all()


def test_a_split_by_plex_follows_the_pattern_of_missing_values():
    plexes = pd.Series(np.arange(150) // 15, GROUPS.index)
    is_missing = np.random.default_rng(0).random((10, 200)) < 0.2
    assessment = assess_labels({"tmt": draw_gaussian(0, 200).mask(is_missing[plexes])}, plexes // 5)
    assert assessment.communities.verdict.eq("confounded").all()
    assert "the pattern of missing values in tmt" in assessment.verdict.headline


def test_a_mutation_burden_is_not_called_depth():
    rates = 0.05 + 0.2 * GROUPS.to_numpy()[:, None] + np.zeros(80)
    mutations = pd.DataFrame(np.random.default_rng(0).poisson(rates), GROUPS.index)
    quality = assess_labels(TABLES | {"mutations": mutations}, GROUPS).quality
    assert quality.index.tolist() == ["the total count in mutations"]


def test_unrelated_mutations_leave_two_groups_separate():
    tables, groups = generate_cohort(n=150, group_count=2, widths=(30,))
    mutations = np.random.default_rng(0).random((150, 20)) < [0.45, 0.4, *[0.05] * 18]
    assessment = assess_labels(
        tables | {"mutations": pd.DataFrame(mutations, groups.index)}, groups
    )
    assert assessment.communities.separate.all()
    assert not assessment.modalities.has_groups["mutations"]


def test_a_covariate_counts_only_against_the_communities_that_need_it():
    purity = (np.random.default_rng(0).normal(0.5, 0.1, 150) + 0.1 * GROUPS).rename("purity")
    loose = assess_labels(TABLES, GROUPS, covariates=purity)
    assert loose.covariates.follows.all()
    assert loose.communities.verdict.eq("supported").all()
    exact = assess_labels(TABLES, GROUPS, covariates=GROUPS.eq(2).rename("batch"))
    assert exact.communities.verdict.tolist() == ["supported", "supported", "confounded"]
    assert "community 2 follows batch" in exact.verdict.headline
    assert "Communities 0 and 1 are supported" in exact.verdict.headline


def test_slices_of_a_covariate_do_not_survive():
    purity = pd.Series(np.random.default_rng(0).random(150), GROUPS.index, name="purity")
    tables = {name: table.add(4 * purity, axis=0) for name, table in TABLES.items()}
    slices = GROUPS.where(GROUPS.ne(0) | (purity < 0.5), 3)
    verdicts = assess_labels(tables, slices, covariates=purity).communities.verdict
    assert verdicts.eq("confounded").tolist() == [True, False, False, True]


def test_a_third_modality_holds_groups_of_its_own():
    batched = {name: draw_gaussian(i, 30).add(3 * HALF, axis=0) for i, name in enumerate("ab")}
    assessment = assess_labels(batched | {"protein": TABLES["protein"]}, HALF.astype(int))
    assert assessment.modalities.own_groups.tolist() == [False, False, True]
    assert "protein holds groups of its own" in assessment.verdict.headline


@pytest.mark.parametrize(("group_count", "separation"), [(2, 0), (3, 0.45), (5, 0.7), (4, 2)])
def test_every_sentence_is_true_of_its_table(group_count, separation):
    tables, groups = generate_cohort(120, group_count, (30, 8, 3), separation)
    rng = np.random.default_rng(0)
    facts = pd.DataFrame({f"c{i}": i * groups / 10 + rng.normal(size=120) for i in range(7)})
    times = pd.Series(rng.exponential(1 + separation * groups), groups.index)
    tables["x2"] = tables["x2"][10:]
    survival = pd.DataFrame({"time": times, "event": 1})
    study = mmcd.Study(mmcd.detect(tables), covariates=facts, survival=survival, labels=groups)
    table, verdict, structure = study.communities, study.verdict, study.structure

    assert structure.has_gap == get_finding(study, "Structure").startswith("The data has")
    assert ("real" in verdict.headline) == (verdict.level in ("supported", "partly"))
    assert "real" not in verdict.headline or (structure.has_gap and len(study.separated_groups) > 1)
    assert (verdict.level == "supported") == table.verdict.eq("supported").all()
    supported = table[table.verdict == "supported"]
    assert (supported.stability >= STABLE).all()
    assert (supported.gap_p_value <= 0.05).all()
    is_clustered = "is more clustered" in get_finding(study, "Gaussian null")
    assert is_clustered == (structure.gaussian_p_value <= 0.05)
    assert bool(get_finding(study, "Outliers")) == bool(len(study.outliers))

    stable_count = (table.stability >= STABLE).sum()
    openings = {0: "No community", len(table): "Every community"}
    opening = openings.get(stable_count, f"{stable_count} of {len(table)}")
    assert get_finding(study, "Stability").startswith(opening)

    rivals = study.methods.query("kind == 'integration'").drop("consensus").with_result
    assert get_finding(study, "Methods").startswith(f"{(rivals >= 0.6).sum()} of {len(rivals)} ")

    text = get_finding(study, "Covariates")
    for name, row in study.covariates.iterrows():
        assert (name in text.partition("no evidence that")[2]) == (row.p_value > 0.05)
        assert (f"{name} (strength {row.strength:.2f}" in text) == (row.p_value <= 0.05)
    is_denied = "no evidence" in get_finding(study, "Missing data")
    assert is_denied == (study.missingness.p_value["x2"] > 0.05)

    pattern = r"[,;] ([^;]+?) (?:shows|each show) (?:all )?(\w+)"
    for names, quantity in re.findall(pattern, get_finding(study, "Modalities")):
        for name in re.findall("rna|protein|x2", names):
            count = (study.support[name].round(2) >= MIN_PURITY).sum()
            assert str(count) == {"none": "0", "both": "2"}.get(quantity, quantity)

    least_p_value = min(study.survival.p_value, study.survival.permutation_p_value)
    assert get_finding(study, "Survival").startswith("There is no") == (least_p_value > 0.05)
    assert f"{study.agreement.ami.item():z.2f} with" in get_finding(study, "Known labels")
    assert bool(get_finding(study, "Network")) == (len(study.components) > 1)
