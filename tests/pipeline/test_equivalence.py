"""Calls that mean the same give equal results."""

import numpy as np
import pandas as pd
import pytest
from assign.planted import generate_cohort
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mmcd
from mmcd import prepare

pytestmark = pytest.mark.usefixtures("reduce_resampling")

SEEDS = st.integers(0, 1000)
METHODS = st.sampled_from(["consensus", "snf", "mean", "nemo"])
# A smaller seed is no simpler a case, so nothing is shrunk.
few_examples = settings(max_examples=3, phases=[Phase.generate])


def generate_tables(seed):
    """Return fitted and new tables of weak groups, whose labels any difference would change."""
    rng = np.random.default_rng(seed)
    tables, _ = generate_cohort(66, separation=0.4, seed=seed)
    depths = rng.uniform(0.5, 3, (66, 1))
    tables["mutations"] = (tables["protein"] + rng.normal(size=(66, 20)) > 1).add_suffix("_m")
    tables["rna"] = tables["rna"] * 0 + rng.poisson(depths * np.exp(2 + tables["rna"]))
    tables["protein"] = tables["protein"].mask(rng.random((66, 20)) < 0.05)[5:]
    fitted = {name: table[:-6] for name, table in tables.items()}
    return fitted, {name: table[-6:] for name, table in tables.items()}


def assert_equal_results(first, second, new):
    assert first.labels.to_dict() == second.labels.to_dict()
    pd.testing.assert_series_equal(first.weights, second.weights, rtol=1e-4)
    pd.testing.assert_frame_equal(first.predict(new), second.predict(new), atol=1e-3)


@few_examples
@given(SEEDS, METHODS)
def test_a_step_that_changes_nothing(seed, method):
    tables, new = generate_tables(seed)
    data = mmcd.read(tables)
    prepared = prepare.most_variable(prepare.min_frequency(prepare.max_gaps(data, 1.0), 0), 20)
    prepared = mmcd.adjust(prepared, pd.Series("the only batch", data.ids))
    first, second = (mmcd.detect(source, method=method) for source in (data, prepared))
    assert_equal_results(first, second, new)


@few_examples
@given(SEEDS, METHODS)
def test_a_mapping_or_modalities(seed, method):
    tables, new = generate_tables(seed)
    data = prepare.most_variable(mmcd.read(tables, weight={"rna": 2}), {"rna": 15})
    first, second = (mmcd.detect(source, method=method) for source in (data, dict(data)))
    assert len(second.data["rna"].preparation) == 2
    assert_equal_results(first, second, new)
    pd.testing.assert_frame_equal(first.predict(dict(data)), first.predict(data))


@pytest.mark.parametrize("method", mmcd.integrate.METHODS)
def test_a_name_or_its_function(method):
    tables, new = generate_tables(0)
    by_name = mmcd.detect(tables, method=method, clustering="stable")
    function = mmcd.integrate.METHODS[method]
    by_function = mmcd.detect(tables, method=function, clustering=mmcd.cluster.stable)
    assert by_name.config == by_function.config
    assert_equal_results(by_name, by_function, new)


@pytest.mark.parametrize(
    "options", [{}, {"method": "snf", "clustering": "leiden"}, {"preset": "snftool"}], ids=str
)
@settings(few_examples, max_examples=2)
@given(seed=SEEDS)
def test_before_and_after_saving(tmp_path_factory, options, seed):
    tables, new = generate_tables(seed)
    result = mmcd.detect(prepare.most_variable(tables, {"rna": 15}), rng=seed, **options)
    result.save(path := tmp_path_factory.getbasetemp() / "equivalent.mmcd")
    loaded = mmcd.load(path)
    assert_equal_results(result, loaded, new)
    assert_equal_results(result, mmcd.detect(loaded.data, **loaded.settings), new)
    pd.testing.assert_frame_equal(loaded.levels, result.levels)
    pd.testing.assert_frame_equal(loaded.embedding, result.embedding)


@few_examples
@given(SEEDS, METHODS)
def test_the_order_of_the_rows(seed, method):
    tables, new = generate_tables(seed)
    shuffled = {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}
    first, second = (mmcd.detect(source, method=method) for source in (tables, shuffled))
    assert_equal_results(first, second, new)


def test_the_order_of_a_second_cohorts_rows():
    tables, _ = generate_tables(0)
    result = mmcd.detect(tables, communities=3)
    reversed_tables = {name: table[::-1] for name, table in tables.items()}
    first, second = result.validate(tables), result.validate(reversed_tables)
    assert first.labels.to_dict() == second.labels.to_dict()
    pd.testing.assert_frame_equal(first.communities, second.communities, atol=1e-4)
