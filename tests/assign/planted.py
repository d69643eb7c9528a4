"""Cohorts with planted groups, and results that have those groups as their labels."""

import numpy as np
import pandas as pd

import mmcd
from mmcd.pipeline import Config, Stage

CONFIG = Config(Stage.resolve("method", "consensus"), Stage.resolve("clustering", "stable"), k=5)


def generate_cohort(sample_count, group_count=3, widths=(20, 20), separation=1.5, seed=0):
    """Return the tables rna and protein, and each sample's group."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"s{index}" for index in range(sample_count)])
    groups = pd.Series(np.arange(sample_count) % group_count, ids, name="group")
    tables = {}
    for name, width in zip(("rna", "protein"), widths, strict=False):
        means = rng.normal(0, separation, (group_count, width))
        values = means[groups] + rng.normal(size=(sample_count, width))
        tables[name] = pd.DataFrame(values, ids).add_prefix(f"{name}_")
    return tables, groups


def build_result(tables, labels):
    """Return a Result of the samples in `labels`, as if `detect` had found those."""
    return mmcd.Result(mmcd.Modalities(tables).take(labels.index), CONFIG, labels, network=None)
