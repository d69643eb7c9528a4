"""`assess`, `Study` and a saved study give equal results."""

import tempfile
from pathlib import Path

import pandas as pd
import pytest
from evidence.cohorts import generate_cohort
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mmcd

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLE_NAMES = "communities", "stability", "gaps", "covariates", "markers", "level_stability"


@pytest.mark.parametrize("options", [{}, {"preset": "snftool"}, {"preset": "nemo"}])
@settings(max_examples=1, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(1, 100), absent_count=st.integers(1, 10))
def test_assess_study_and_a_saved_study_agree(options, seed, absent_count):
    tables, groups = generate_cohort(48, widths=(8, 6), separation=1, seed=seed)
    tables["protein"] = tables["protein"][absent_count:]
    subjects = pd.Series(range(48), groups.index) % 42
    keywords = {"covariates": groups.eq(0).rename("batch"), "subjects": subjects, "rng": seed}
    result = mmcd.detect(tables, **options)
    assessment, study = mmcd.assess(tables, result, **keywords), mmcd.Study(result, **keywords)
    with tempfile.TemporaryDirectory() as directory:
        study.save(Path(directory, "result.mmcd"))
        loaded = mmcd.Study(mmcd.load(Path(directory, "result.mmcd")))
    assert not result.tables
    for other, names in (study, TABLE_NAMES[::-1]), (loaded, TABLE_NAMES):
        for name in names:
            pd.testing.assert_frame_equal(getattr(other, name), getattr(assessment, name))
        pd.testing.assert_series_equal(other.confidence, assessment.confidence)
        assert other.p_value == assessment.p_value
