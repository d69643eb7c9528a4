"""Gaussian groups whose right answer is known."""

import numpy as np
import pandas as pd


def create_groups(*sizes, distance=8.0, feature_count=30, seed=0):
    """Return one table of groups whose centres are `distance` deviations apart, and the labels."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    axes = np.linalg.qr(rng.normal(size=(feature_count, len(sizes))))[0].T
    values = distance / np.sqrt(2) * axes[truth] + rng.normal(size=(len(truth), feature_count))
    return pd.DataFrame(values), pd.Series(truth)


def create_modalities(*sizes, names="ab", **options):
    tables = {
        name: create_groups(*sizes, seed=seed, **options)[0] for seed, name in enumerate(names)
    }
    return tables, create_groups(*sizes, **options)[1]


def create_log_expression(seed=0):
    """Return 120 samples by 200 genes, of which 40 tell two groups apart; the labels; the rng."""
    rng = np.random.default_rng(seed)
    truth = np.arange(120) % 2
    logs = rng.normal(4, 1.5, 200) + rng.normal(0, 0.4, (120, 200))
    logs[:, :40] += np.outer(truth, rng.choice([-0.7, 0.7], 40))
    return logs, pd.Series(truth), rng
