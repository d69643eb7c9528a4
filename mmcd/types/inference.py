"""The settings that a table's values and feature names imply."""

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, format_option
from mmcd.types.settings import Settings
from mmcd.types.table import (
    Matrix,
    Table,
    count_nonzero_by_row,
    get_stored_cells,
    iterate_cells,
    to_dense,
)

MIN_COUNT_FEATURES = 10
MIN_SINGLE_CELL_FEATURES = 5_000
SPARSE_ZERO_SHARE = 0.75
_MAX_INSPECTED_CELLS = 200_000
_FEATURE_PATTERNS = {
    "atac": r"(?:chr)?(?:\d{1,2}|[XY])[:_-]\d{3,}[_-]\d{3,}$",
    "microbiome": r"(?:.*[;|] ?)?[dkpcofgs]__|(?:otu|asv)[_ ]?\d+$",
    "antibody": r".*(?:totalseq.?|[_-]adt)$|adt[_-]",
}


def resolve_settings(table: Table, given: Settings) -> Settings:
    """Return `given` with every setting but `components` filled in."""
    _check_assay(table, given.assay)
    kind = given.kind or _infer_kind(table, given.assay)
    _check_kind(table, kind)
    assay = given.assay or _infer_assay(table, kind, given.distance)
    distance = given.distance or ("cosine" if kind == "binary" and assay == "none" else "euclidean")
    if distance == "braycurtis" and not is_non_negative(table.values):
        raise InputError(f"{format_option('distance', distance)} needs values of zero or more")
    scalable = distance not in ("jaccard", "hamming", "gower", "braycurtis")
    scalable &= kind in ("continuous", "mixed") and assay in ("none", "intensity")
    inferred = Settings(
        kind=kind,
        assay=assay,
        distance=distance,
        scale=scalable and not are_principal_components(table.values),
        weight=1.0,
        missing="ignore",
        zero_rows="absent" if _is_zero_row_implausible(table.values, kind) else "keep",
    )
    return inferred.merge(given)


def is_non_negative(values: Matrix) -> bool:
    return bool(np.fmin.reduce(get_stored_cells(values), axis=None, initial=0) >= 0)


def compute_zero_share(values: Matrix) -> float:
    return float(1 - count_nonzero_by_row(values).sum() / np.prod(values.shape))


def _are_integers(values: Matrix) -> bool:
    return not any((cells > np.floor(cells)).any() for cells in iterate_cells(values))


def _sample_rows(values: Matrix) -> pd.DataFrame:
    """Return evenly spaced rows and columns, enough to show the shape of the distribution."""
    row_step = values.shape[0] // 300 + 1
    rows = values[::row_step]
    column_step = int(np.prod(rows.shape)) // _MAX_INSPECTED_CELLS + 1
    return pd.DataFrame(to_dense(rows[:, ::column_step]), dtype=float)


def _infer_kind(table: Table, assay: str | None) -> str:
    values, _, features, levels = table
    if levels:
        return "categorical" if len(levels) == len(features) else "mixed"
    if assay not in (None, "none"):
        return "continuous" if assay == "intensity" else "count"
    if len(features) > 2 and _is_distance_matrix(table):
        return "precomputed"
    if not is_non_negative(values):
        return "continuous"
    are_integers = _are_integers(values)
    if are_integers and not any((cells > 1).any() for cells in iterate_cells(values)):
        return "binary"
    if len(features) >= MIN_COUNT_FEATURES and _are_counts(_sample_rows(values), are_integers):
        return "count"
    return "continuous"


def _are_counts(sample: pd.DataFrame, are_integers: bool) -> bool:
    """Return whether non-negative values are read counts, exact or estimated.

    Counts are right-skewed, unlike scores and genotypes, and reach down to a few reads, unlike
    volumes and intensities. Estimated counts also vary at least as much as Poisson counts, and
    either are mostly integers or rise and fall together with the sequencing depth.
    """
    cells = sample.to_numpy().ravel()
    cells = cells[~np.isnan(cells)]
    if cells.max(initial=0) <= 2 or pd.Series(cells).skew() <= 1:
        return False
    positive = cells[cells > 0]
    means, variances = sample.mean(), sample.var()
    varies_widely = (np.sqrt(variances) / means).median() > 0.25
    if are_integers:
        return bool(np.quantile(positive, 0.25) < 100 or (varies_widely and positive.min() < 500))
    is_overdispersed = (variances > means / 2)[means > 0].mean() > 0.8
    if not (is_overdispersed and positive.min() < 10 and positive.max() > 100):
        return False
    logs = np.log1p(sample)
    depth_share = (logs - logs.mean()).mean(axis=1).var() / logs.var().mean()
    integer_share = np.mean(positive[positive < 100] % 1 == 0)
    return bool(integer_share > 0.3 or depth_share > 0.15)


def _infer_assay(table: Table, kind: str, distance: str | None) -> str:
    if kind not in ("count", "binary", "continuous") or distance in ("jaccard", "hamming"):
        return "none"
    if not is_non_negative(table.values):
        return "none"
    if kind == "continuous":
        return "intensity" if _are_log_normal(_sample_rows(table.values)) else "none"
    names = table.features[:: len(table.features) // 200 + 1].astype(str)
    for assay, pattern in _FEATURE_PATTERNS.items():
        if names.str.match(pattern, case=False).mean() > 0.5:
            return assay if kind == "count" or assay == "atac" else "none"
    is_wide = kind == "count" and len(table.features) >= MIN_SINGLE_CELL_FEATURES
    if is_wide and compute_zero_share(table.values) > SPARSE_ZERO_SHARE:
        return "single_cell_rna"
    return "none"


def _are_log_normal(sample: pd.DataFrame) -> bool:
    """Return whether most features' positive values are right-skewed, and less so once logged."""
    if sample.shape[1] < MIN_COUNT_FEATURES or (sample == 0).mean(axis=None) > SPARSE_ZERO_SHARE:
        return False
    positive = sample.iloc[:, :: sample.shape[1] // 500 + 1].where(lambda cells: cells > 0)
    skewness = positive.skew().median()
    return bool(skewness > 1 and abs(np.log(positive).skew().median()) < skewness / 2)


def are_principal_components(values: Matrix) -> bool:
    """Return whether the columns are less correlated than chance allows, by falling variance.

    Scaled to one variance, the last components, which are noise, would count as much as the first.
    """
    if sparse.issparse(values) or values.shape[1] < 3 or len(values) < 10:
        return False
    leading = values[:, :30].astype(float)
    leading -= leading.mean(axis=0)
    products = leading.T @ leading
    norms = np.sqrt(products.diagonal())
    if not (norms.all() and norms[-1] < 0.99 * norms[0]):
        return False
    correlations = (products / np.outer(norms, norms))[np.triu_indices(len(norms), 1)]
    ratio_to_chance = np.sqrt(np.mean(correlations**2) * len(values))
    # Many columns settle it even when some of the samples have been dropped since.
    return bool(ratio_to_chance < (0.6 if len(norms) >= 10 else 0.01))


def _is_zero_row_implausible(values: Matrix, kind: str) -> bool:
    """Zero is an ordinary value of a signed measurement, such as a copy-number change."""
    feature_count = values.shape[1]
    if kind not in ("continuous", "count") or feature_count < 5 or not is_non_negative(values):
        return False
    nonzero_counts = count_nonzero_by_row(values)
    if not nonzero_counts.any():
        return False
    zero_share = 1 - nonzero_counts[nonzero_counts > 0].mean() / feature_count
    return bool(zero_share**feature_count < 1e-6)


def _is_distance_matrix(table: Table) -> bool:
    values, ids, features, levels = table
    if levels or sparse.issparse(values) or len(ids) != len(features):
        return False
    if features.has_duplicates or (features.get_indexer(ids) < 0).any():
        return False
    square = values[:, features.get_indexer(ids)]
    tolerance = 1e-6 * abs(square).max()
    return bool(
        abs(square.diagonal()).max() <= tolerance
        and square.min() >= -tolerance
        and np.allclose(square, square.T, rtol=1e-4, atol=tolerance)
    )


def _check_kind(table: Table, kind: str) -> None:
    option = format_option("kind", kind)
    if table.levels and kind not in ("categorical", "mixed"):
        raise InputError(f"{option} needs numbers, but {next(iter(table.levels))!r} is text")
    if kind == "count" and not is_non_negative(table.values):
        raise InputError(f"{option} needs values of zero or more, but some are negative")
    if kind == "precomputed" and not _is_distance_matrix(table):
        raise InputError(
            f"{option} needs a square, symmetric matrix of distances with the same ids on both "
            "axes, zeros on the diagonal, and no missing or negative values"
        )


def _check_assay(table: Table, assay: str | None) -> None:
    if assay not in (None, "none") and (table.levels or not is_non_negative(table.values)):
        raise InputError(
            f"{format_option('assay', assay)} needs raw numbers of zero or more. For a table that "
            f"is normalised already, set {format_option('assay', 'none')}"
        )
