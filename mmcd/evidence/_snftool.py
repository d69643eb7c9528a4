"""SNFtool's summaries: how well each feature, and each modality, gives the communities alone."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, TooLargeError
from mmcd._core.progress import map_with_progress
from mmcd.cluster._weighted_spectral import DIALECTS, partition_weights
from mmcd.pipeline import Result
from mmcd.prepare import embed
from mmcd.similarity import create_kernel_tiles
from mmcd.similarity.tiles import fill_symmetric
from mmcd.types import Modality, Space
from mmcd.types.table import to_dense

MAX_SAMPLES = 5_000  # each clustering holds an n x n matrix
_FEATURE_K = 20


def rank_features(result: Result) -> pd.DataFrame:
    """Cluster the samples on each feature alone, and score that against the communities.

    This is SNFtool's `rankFeaturesByNMI`, with one spectral clustering for each feature. The
    report's markers are far quicker on large tables.

    Returns
    -------
    DataFrame
        By modality and feature, best first within each modality: `nmi`, and `rank` from 1. Text
        columns, precomputed distances and missing values are left out.
    """
    _check_size(result)
    tables = {
        name: _rank_modality(name, modality, result.labels)
        for name, modality in result.data.items()
        if modality.kind != "precomputed"
    }
    if not tables:
        raise InputError("Precomputed distances have no features to rank.")
    return pd.concat(tables, names=["modality", "feature"])


def _rank_modality(name: str, modality: Modality, labels: pd.Series) -> pd.DataFrame:
    rows = modality.ids.get_indexer(labels.index)
    labels, values = labels[rows >= 0], modality.values[rows[rows >= 0]]
    values = values.tocsc() if sparse.issparse(values) else values

    def score_feature(index: int) -> float:
        column = to_dense(values[:, [index]]).astype(float)
        is_known = ~np.isnan(column[:, 0])
        if len(np.unique(column[is_known])) < 2:
            return 0.0
        space = Space(labels.index[is_known], column[is_known] - column[is_known].mean())
        codes = _cluster_space(space, _FEATURE_K, labels.nunique(), squared=True)
        return _compute_nmi(codes, labels[is_known])

    indices = np.flatnonzero(~modality.features.isin(list(modality.levels)))
    scores = map_with_progress(f"Ranking {name}", score_feature, indices.tolist())
    table = pd.DataFrame({"nmi": scores}, modality.features[indices], dtype=float)
    table = table.sort_values("nmi", ascending=False, kind="stable")
    return table.assign(rank=np.arange(1, len(table) + 1))


def concordance(result: Result) -> pd.DataFrame:
    """Compare the result's communities with those of each modality's own kernel.

    This is SNFtool's `concordanceNetworkNMI`.

    Returns
    -------
    DataFrame
        The NMI of each pair, on the samples that both hold. "fused" is the result.
    """
    _check_size(result)
    config, count = result.config, result.labels.nunique()
    squared = config.method.options.get("squared", False)
    spaces = result.spaces if config.recipe == "paper" else embed(result.data, "paper")
    labellings = [result.labels]
    labellings += [_cluster_space(one, config.k, count, squared=squared) for one in spaces.values()]
    scores = np.eye(len(labellings))
    for row, column in combinations(range(len(labellings)), 2):
        first, second = labellings[row].align(labellings[column], join="inner")
        scores[row, column] = scores[column, row] = _compute_nmi(first, second)
    names = ["fused", *spaces]
    return pd.DataFrame(scores, names, names)


def _check_size(result: Result) -> None:
    if len(result.labels) > MAX_SAMPLES:
        raise TooLargeError(
            f"SNFtool's summaries take up to {MAX_SAMPLES:,} samples, and the result has "
            f"{len(result.labels):,}. mmcd.assess gives markers and each modality's purity."
        )


def _cluster_space(space: Space, k: int, count: int, *, squared: bool) -> pd.Series:
    tiles = create_kernel_tiles(space, k, squared=squared, tight=True)
    kernel = fill_symmetric(tiles, len(space.ids))
    codes = partition_weights(kernel, min(count, len(kernel)), DIALECTS["snftool"])
    return pd.Series(codes, space.ids)


def _compute_nmi(first: pd.Series, second: pd.Series) -> float:
    """Return the NMI with the geometric mean of the entropies, as SNFtool's `calNMI` does."""
    from sklearn.metrics import normalized_mutual_info_score

    if first.empty:
        return np.nan
    return float(normalized_mutual_info_score(first, second, average_method="geometric"))
