"""Each assay's usual normalisation, and indicators for categories."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.linalg import invert_or_zero
from mmcd._core.resources import check_memory
from mmcd.prepare._moments import (
    compute_column_means,
    compute_known_shares,
    fill_missing_with_zero,
    replace_cells,
    scale_columns_in_place,
    scale_rows_in_place,
)
from mmcd.types import Modality
from mmcd.types.table import Matrix, Table, get_stored_cells, to_dense

VARIABLE_GENE_COUNT = 2_000  # as in Seurat and scanpy
DISPERSION_BIN_COUNT = 20  # likewise
TF_IDF_SCALE = 1e4  # as in Signac

_ASSAY_METHODS = {
    "rna": "log_depth",
    "single_cell_rna": "log_depth",
    "atac": "tf_idf",
    "antibody": "clr",
    "microbiome": "clr",
    "intensity": "log",
}


def compute_size_factors(counts: Matrix, means: np.ndarray) -> np.ndarray:
    """Return each row's depth as a multiple of that of `means`, over the cells that it has.

    Abundant features are weighted down, since in a plain total a few of them would set the depth.
    """
    weights = 1 / (means + max(1, np.median(means)))
    totals = fill_missing_with_zero(counts) @ weights.astype(counts.dtype)
    expected = (means @ weights) * compute_known_shares(counts, means * weights)
    return totals * invert_or_zero(expected)


@dataclass(frozen=True, eq=False)
class Normaliser:
    """The steps that come before scaling.

    Attributes
    ----------
    method
        "log_depth" for the logarithm of depth-normalised counts, "tf_idf", "clr" for centred log
        ratios, "log", "proportions", "presence" or "none".
    means
        Each feature's mean, which depth and TF-IDF are measured against.
    offset
        What is added before a logarithm, in the table's own units.
    gene_indices
        The highly variable genes, if only those are kept.
    categories
        The values of each categorical column, by its index. Each gives one indicator.
    """

    method: str
    means: np.ndarray
    offset: float | np.ndarray
    gene_indices: np.ndarray | None
    categories: dict[int, np.ndarray]

    @classmethod
    def fit(cls, modality: Modality, rows: np.ndarray) -> Normaliser:
        """Learn from the samples at `rows`, and the categories from all the samples."""
        method = _choose_method(modality)
        normaliser = cls(method, np.empty(0), 1.0, None, _find_categories(modality))
        if method in ("none", "presence", "proportions", "clr"):
            return normaliser
        values = modality.values if len(rows) == len(modality.ids) else modality.values[rows]
        if method == "log":
            return replace(normaliser, offset=_find_smallest_positives(values))
        means = compute_column_means(values)
        size_factors = compute_size_factors(values, means)
        median_size = np.median(size_factors[size_factors > 0]) if size_factors.any() else 1.0
        normaliser = replace(normaliser, means=means, offset=1 / float(median_size))
        if modality.assay == "single_cell_rna" and len(means) > VARIABLE_GENE_COUNT:
            return replace(normaliser, gene_indices=_find_variable_genes(values, size_factors))
        return normaliser

    def transform(self, table: Table, dtype: type, *, dense: bool) -> Matrix:
        """Return a new matrix: the numeric features in order, and then the indicators."""
        values = table.values if self.gene_indices is None else table.values[:, self.gene_indices]
        dense = dense or bool(self.categories) or self.method == "clr"
        check_memory(
            12 * values.nnz if sparse.issparse(values) and not dense else 8 * np.prod(values.shape),
            f"Preparing a table of {values.shape[0]:,} by {values.shape[1]:,}",
            "Keep only its most variable features.",
        )
        values = values.astype(dtype)
        values = self._normalise(to_dense(values) if dense else values, table.values)
        if not self.categories:
            return values
        indicators = [
            np.where(np.isnan(values[:, [index]]), np.nan, _to_text(table, index)[:, None] == names)
            for index, names in self.categories.items()
        ]
        numbers = np.delete(values, list(self.categories), axis=1)
        return np.hstack([numbers, *indicators], dtype=dtype)

    def _normalise(self, values: Matrix, all_features: Matrix) -> Matrix:
        cells = get_stored_cells(values)
        if self.method == "presence":
            return replace_cells(values, abs(np.sign(cells)))
        if self.method in ("proportions", "tf_idf"):
            totals = fill_missing_with_zero(values).sum(axis=1)
            scale_rows_in_place(values, invert_or_zero(totals))
        if self.method == "tf_idf":
            scale_columns_in_place(values, TF_IDF_SCALE * invert_or_zero(self.means))
        if self.method == "log_depth":
            size_factors = compute_size_factors(all_features, self.means)
            scale_rows_in_place(values, invert_or_zero(size_factors * self.offset))
        if self.method == "log":
            scale_columns_in_place(values, 1 / np.asarray(self.offset))
        if self.method not in ("none", "proportions"):
            np.log1p(np.maximum(cells, 0, out=cells), out=cells)
        if self.method == "clr":
            known_counts = np.maximum((~np.isnan(values)).sum(axis=1), 1)
            values -= (np.nansum(values, axis=1) / known_counts)[:, None]
        return values

    def get_feature_names(self, features: pd.Index) -> pd.Index:
        """Return the names of the columns that `transform` gives for these `features`."""
        if self.gene_indices is not None:
            return features[self.gene_indices]
        if not self.categories:
            return features
        indicator_names = [
            f"{features[index]} = {name}"
            for index, names in self.categories.items()
            for name in names
        ]
        return features.delete(list(self.categories)).append(pd.Index(indicator_names))


def _choose_method(modality: Modality) -> str:
    if modality.distance == "jaccard":
        return "presence"
    if modality.distance == "braycurtis":
        return "proportions" if modality.kind == "count" else "none"
    if modality.distance == "hamming":
        return "none"
    return _ASSAY_METHODS.get(modality.assay, "log_depth" if modality.kind == "count" else "none")


def _find_smallest_positives(values: Matrix) -> np.ndarray:
    """Return each feature's smallest positive value, which stands for its detection limit."""
    dense = to_dense(values)
    smallest = np.min(dense, axis=0, where=dense > 0, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 1.0)


def _find_variable_genes(counts: Matrix, size_factors: np.ndarray) -> np.ndarray:
    """Return the genes whose dispersion is highest for their mean (Satija et al., 2015)."""
    counts = fill_missing_with_zero(counts)
    factors = invert_or_zero(size_factors).astype(counts.dtype)
    squares = replace_cells(counts, np.square(get_stored_cells(counts)))
    means = factors @ counts / len(factors)
    variances = factors**2 @ squares / len(factors) - means**2
    varying = np.flatnonzero(variances > 1e-6 * means**2)
    if len(varying) <= VARIABLE_GENE_COUNT:
        return varying if len(varying) else np.arange(1)
    dispersions = pd.Series(np.log(variances[varying] / means[varying]), varying)
    bins = dispersions.groupby(pd.cut(np.log1p(means[varying]), DISPERSION_BIN_COUNT, labels=False))
    scores = (dispersions - bins.transform("mean")) / bins.transform("std")
    return np.sort(scores.fillna(1).nlargest(VARIABLE_GENE_COUNT).index)


def _to_text(table: Table, index: int) -> np.ndarray:
    """Return a column as text, so that two tables agree on a category whatever its code."""
    column = np.nan_to_num(to_dense(table.values[:, [index]]).ravel())
    if names := table.levels.get(table.features[index]):
        return np.array(names)[column.astype(int)]
    return np.char.mod("%.12g", column)


def _find_categories(modality: Modality) -> dict[int, np.ndarray]:
    """Return each categorical column's values. One that a single sample has links nobody."""
    if modality.kind == "categorical" or modality.distance == "hamming":
        indices = list(range(len(modality.features)))
    else:
        indices = modality.features.get_indexer_for(list(modality.levels)).tolist()
    min_count = 1 if modality.distance == "gower" else 2
    categories = {}
    for index in indices:
        names, counts = np.unique(_to_text(modality.table, index), return_counts=True)
        categories[index] = names[counts >= min(min_count, int(counts.max()))]
    width = sum(map(len, categories.values()))
    check_memory(16 * width * len(modality.ids), f"{width:,} categories", "Drop id-like columns.")
    return categories
