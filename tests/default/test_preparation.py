"""Each kind of table gives its groups with no option set."""

import numpy as np
import pandas as pd
import pytest
from default.groups import create_groups, create_log_expression
from scipy import sparse
from sklearn.decomposition import PCA

import mmcd

both_recipes = pytest.mark.parametrize("method", ["consensus", "mean"])


def score_table(table, truth, method="consensus", **settings):
    data = mmcd.Modalities({"table": mmcd.Modality(table, **settings)})
    return mmcd.ami(mmcd.detect(data, method=method).labels, truth)


@both_recipes
def test_estimated_counts_are_normalised_for_depth(method):
    logs, truth, rng = create_log_expression()
    counts = rng.poisson(np.exp(logs) * rng.choice([1, 8], (120, 1))) * rng.uniform(0.9, 1, 200)
    assert score_table(counts, truth, method) > 0.95


@both_recipes
def test_a_few_abundant_genes_do_not_dominate(method):
    logs, truth, rng = create_log_expression()
    logs[:, -2:] += 8 + 1.5 * rng.integers(2, size=(120, 1))
    assert score_table(np.exp(logs), truth, method) > 0.95


@both_recipes
def test_principal_components_keep_their_variances(method):
    logs, truth, _ = create_log_expression()
    assert score_table(PCA().fit_transform(logs).round(4), truth, method) > 0.95


@pytest.mark.parametrize("noise_count", [44, 45, 300])
def test_informative_features_in_smaller_units_count_at_any_width(noise_count):
    informative, truth = create_groups(50, 50, 50, distance=14, feature_count=20)
    noise = np.random.default_rng(1).normal(size=(150, noise_count))
    assert score_table(np.hstack([informative / 1000, noise]), truth) > 0.95


@both_recipes
@pytest.mark.parametrize("share", [0.25, 0.5])
@pytest.mark.parametrize("axis", [None, 0])
def test_values_below_a_detection_limit_make_no_community(method, share, axis):
    logs, truth, rng = create_log_expression()
    is_lost = (logs < np.quantile(logs, 0.3, axis=axis)) & (rng.uniform(size=(120, 1)) < share)
    assert score_table(np.where(is_lost, np.nan, logs), truth, method) > 0.85


@both_recipes
def test_features_that_are_missing_by_batch_make_no_community(method):
    table, truth = create_groups(40, 40, 40, distance=12, feature_count=600)
    rng = np.random.default_rng(0)
    batches = rng.permutation(120) % 12
    assert score_table(table.mask(rng.uniform(size=(12, 600))[batches] < 0.4), truth, method) > 0.9


def create_cells(feature_count, mean_count):
    """Return sparse counts of three cell types whose depth varies tenfold, and the types."""
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    rates = rng.gamma(0.7, mean_count / 0.7, feature_count) * np.ones((3, 1))
    rates *= np.where(rng.uniform(size=rates.shape) < 0.05, 5, 1)
    depths = np.exp(rng.uniform(-1.15, 1.15, (300, 1)))
    return sparse.csr_array(rng.poisson(depths * rates[truth])), pd.Series(truth)


@pytest.mark.parametrize("assay", ["single_cell_rna", "atac", "microbiome", "rna"])
def test_each_assays_recipe_finds_cell_types_whatever_their_depth(assay):
    counts, truth = create_cells(6000, 0.15)
    assert score_table(counts, truth, assay=assay) > 0.95


def test_zero_copy_number_profiles_are_a_community():
    table, truth = create_groups(40, 40, 40)
    table[truth == 2] = 0
    result = mmcd.detect({"cnv": table, "rna": create_groups(40, 40, 40, seed=1)[0]})
    assert result.data.present.all(axis=None)
    assert mmcd.ami(result.labels, truth) > 0.95
