"""The SNFtool and NEMO recipes on whole matrices, as plainly as they can be written.

Each takes a list of DataFrames with samples in rows. benchmarks/presets.py times them too.
"""

import numpy as np
import pandas as pd
from scipy import linalg

EPS = np.finfo(float).eps


def compute_z_scores(table):
    return (table - table.mean()) / table.std().replace(0, 1)


def compute_squared_distances(points):
    lengths = (points**2).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * points @ points.T
    squares[squares < 1e-13 * lengths] = 0  # identical rows, but for rounding
    return squares


def compute_affinity(distance, k):
    scale = np.sort(distance, axis=1)[:, 1 : k + 1].mean(axis=1) + EPS
    deviation = 0.5 * ((scale[:, None] + scale + distance) / 3 + EPS)
    return np.exp(-0.5 * (distance / deviation) ** 2) / (deviation * np.sqrt(2 * np.pi))


def normalise_to_halves(matrix):
    matrix = matrix / (2 * (matrix.sum(axis=1) - matrix.diagonal()))[:, None]
    np.fill_diagonal(matrix, 0.5)
    return (matrix + matrix.T) / 2


def keep_largest(matrix, k):
    kept = matrix.copy()
    rounded = matrix.view(np.int64) >> 18  # so that rounding errors break no tie
    np.put_along_axis(kept, np.argsort(rounded, axis=1, kind="stable")[:, :-k], 0, axis=1)
    return kept / kept.sum(axis=1, keepdims=True)


def fuse_as_snftool(tables, k=20, squared=False):
    ids = tables[0].index
    for table in tables:
        ids = ids[ids.isin(table.index)]
    squares = [
        compute_squared_distances(compute_z_scores(table.loc[ids]).to_numpy()) for table in tables
    ]
    current = [
        normalise_to_halves(compute_affinity(s if squared else np.sqrt(s), k)) for s in squares
    ]
    walks = [keep_largest(matrix, k) for matrix in current]
    for _ in range(20):
        total = sum(current)
        current = [
            normalise_to_halves(walk @ ((total - matrix) / (len(walks) - 1)) @ walk.T)
            for walk, matrix in zip(walks, current, strict=True)
        ]
    return pd.DataFrame(normalise_to_halves(sum(current) / len(current)), ids, ids)


def fuse_as_nemo(tables, k=None):
    ids = tables[0].index.append([table.index for table in tables[1:]]).unique()
    total, shared = np.zeros((2, len(ids), len(ids)))
    for table in tables:
        count = k or round(len(table) / 6)
        kernel = compute_affinity(
            compute_squared_distances(compute_z_scores(table).to_numpy()), count
        )
        kernel[kernel < (1 - 1e-12) * np.sort(kernel, axis=1)[:, [-count]]] = 0
        kernel /= kernel.sum(axis=1, keepdims=True)
        pairs = np.ix_(*[ids.get_indexer(table.index)] * 2)
        total[pairs] += kernel + kernel.T
        shared[pairs] += 1
    total /= np.maximum(shared, 1)
    total[shared == 0] = total[np.tril(shared > 0, -1)].mean()
    return pd.DataFrame(total, ids, ids)


def decompose_laplacian(matrix):
    scale = matrix.sum(axis=1) ** -0.5
    return linalg.eigh(np.eye(len(matrix)) - scale[:, None] * matrix * scale, driver="evr")


def choose_cluster_count(matrix, max_count, times_number):
    values, _ = decompose_laplacian(matrix - np.diag(matrix.diagonal()))
    counts = np.arange(2, max_count + 1)
    return counts[(np.diff(values)[counts - 1] * (counts if times_number else 1)).argmax()]


def cluster_spectrally(matrix, count):
    points = decompose_laplacian(matrix)[1][:, :count]
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    axes = [points[round(len(points) / 2) - 1]]
    while len(axes) < count:
        axes.append(points[abs(points @ np.transpose(axes)).sum(axis=1).argmin()])
    rotation, emptied = np.transpose(axes), False
    for _ in range(20):
        labels = (points @ rotation).argmax(axis=1)
        left, _, right = np.linalg.svd(np.eye(count)[labels].T @ points)
        rotation, emptied = (left @ right).T, emptied or len(set(labels)) < count
    labels = pd.Series(labels)
    labels.attrs["emptied"] = emptied  # then the labels depend on rounding, in R too
    return labels


def compute_labels(preset, tables, communities=None):
    nemo = preset == "nemo"
    fused = fuse_as_nemo(tables) if nemo else fuse_as_snftool(tables, squared=preset != "snftool")
    count = communities or choose_cluster_count(fused.to_numpy(), 15 if nemo else 5, nemo)
    return cluster_spectrally(fused.to_numpy(), count).set_axis(fused.index)
