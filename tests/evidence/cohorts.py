"""Small cohorts whose answer is known."""

import numpy as np
import pandas as pd

import mmcd
from mmcd.pipeline import Config, Stage, compute_similarity, fit_embedding
from mmcd.similarity import choose_k


def generate_cohort(n=90, group_count=3, widths=(20, 20), separation=1.5, seed=0):
    """Return tables named rna, protein, x2..., and each sample's group."""
    rng = np.random.default_rng(seed)
    groups = pd.Series(np.arange(n) % group_count, [f"s{i}" for i in range(n)], name="group")
    names = ["rna", "protein", *(f"x{i}" for i in range(2, len(widths)))]
    tables = {
        name: pd.DataFrame(
            rng.normal(0, separation, (group_count, width))[groups] + rng.normal(size=(n, width)),
            groups.index,
            [f"{name}_{i}" for i in range(width)],
        )
        for name, width in zip(names, widths, strict=False)
    }
    return tables, groups


def build_result(tables, labels):
    """Return the default method's Result, as if it had found `labels`."""
    data = mmcd.Modalities(tables)
    stages = Stage.resolve("method", "consensus"), Stage.resolve("clustering", "stable")
    config = Config(*stages, choose_k(None, len(data.ids)))
    fitted = fit_embedding(data, config)
    network = mmcd.knn_network(compute_similarity(fitted[1], config), config.k)
    labels = pd.Series(labels).loc[data.ids].rename("community")
    return mmcd.Result(data, config, labels, network, fitted=fitted)


def assess_labels(tables, labels, /, **keywords):
    return mmcd.Study(build_result(tables, labels), **keywords)


def get_finding(assessment, topic):
    return "".join(line.text for line in assessment.verdict.findings if line.topic == topic)
