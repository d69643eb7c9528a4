"""The paper's equations on whole matrices, as plainly as they can be written.

Each integrator takes a list of arrays with the same rows. A row of NaN is an absent sample.
"""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist


def arrays_of(data):
    return [modality.to_frame().reindex(data.ids).to_numpy() for modality in data.values()]


def compute_z_scores(table):
    return stats.zscore(table, ddof=1, nan_policy="omit")


def compute_distances(table):
    return cdist(compute_z_scores(table), compute_z_scores(table))


def impute_largest(distance):
    filled = np.nan_to_num(distance, nan=np.nanmax(distance))
    np.fill_diagonal(filled, 0)
    return filled


def compute_kernel(distance, k, mu=0.5):
    scale = np.sort(distance, axis=1)[:, 1 : k + 1].mean(axis=1)
    return stats.norm.pdf(distance, scale=mu * (scale[:, None] + scale + distance) / 3)


def standardise(matrix, over):
    pairs = over[np.triu_indices(len(over), 1)]
    return (matrix - np.nanmean(pairs)) / np.nanstd(pairs)


def average_known(matrices):
    return np.ma.masked_invalid(matrices).mean(axis=0).filled(np.nan)


def normalise_rows(matrix):
    return matrix / matrix.sum(axis=1, keepdims=True)


def normalise_to_halves(matrix):
    identity = np.eye(len(matrix))
    return (normalise_rows(matrix * (1 - identity)) + identity) / 2


def symmetrise(matrix):
    return (matrix + matrix.T) / 2


def keep_largest(matrix, k):
    kept = np.argsort(np.argsort(-matrix, axis=1), axis=1) < k
    return normalise_rows(np.where(kept, matrix, 0))


def concatenate(tables, k):
    joined = np.nan_to_num(np.hstack([compute_z_scores(table) for table in tables]))
    return -cdist(joined, joined)


def mean(tables, k, absent="ignore"):
    known = [compute_distances(table) for table in tables]
    used = [impute_largest(distance) for distance in known] if absent == "largest" else known
    return -average_known(list(map(standardise, used, known, strict=False)))


def extreme_mean(tables, k):
    kernels = [compute_kernel(compute_distances(table), k) for table in tables]
    scores = np.array(list(map(standardise, kernels, kernels, strict=False)))
    return average_known(np.where(abs(scores) >= 1, scores, np.nan))


def nemo(tables, k):
    relative = []
    for table in tables:
        values = compute_kernel(compute_distances(table), k)
        shares = keep_largest(values * (1 - np.eye(len(values))), k)
        relative.append(np.where(np.isnan(values), np.nan, shares + shares.T))
    return average_known(relative)


def snf(tables, k, dialect, steps=20):
    """With the paper's rule for absent samples."""
    identity = np.eye(len(tables[0]))
    normalise, after_step, added = {
        "snfpy": (normalise_rows, lambda matrix: matrix + identity, identity / 2),
        "snftool": (normalise_to_halves, normalise_to_halves, 0),
    }[dialect]
    current = [
        symmetrise(normalise(compute_kernel(impute_largest(compute_distances(table)), k)))
        for table in tables
    ]
    walks = [keep_largest(matrix, k) for matrix in current]
    for _ in range(steps):
        others = [(sum(current) - matrix) / (len(current) - 1) for matrix in current]
        current = [
            symmetrise(after_step(walk @ matrix @ walk.T))
            for walk, matrix in zip(walks, others, strict=True)
        ]
    return symmetrise(normalise(np.mean(current, axis=0))) + added


def compute_beta(adjacency, gamma):
    """The share of the sum of |A - gamma P| that comes from the pairs with A < gamma P."""
    degrees = adjacency.sum(axis=1)
    excess = adjacency - gamma * np.outer(degrees, degrees) / degrees.sum()
    excess = excess[np.triu_indices(len(adjacency), 1)]
    return -excess[excess < 0].sum() / abs(excess).sum()
