"""One table of measurements, checked, with the settings that say how to compare its rows."""

import copy
import dataclasses
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, check_choice
from mmcd._core.ordering import create_sample_index
from mmcd.types.inference import resolve_settings
from mmcd.types.settings import Settings
from mmcd.types.step import Step
from mmcd.types.table import (
    Matrix,
    Table,
    count_nonzero_by_row,
    iterate_cells,
    to_dense,
    to_table,
)

MAX_VALUE = 1e18  # single precision can still hold its square


@dataclasses.dataclass(frozen=True, init=False, eq=False, repr=False)
class Modality:
    """One table, with samples in rows. A row with no values at all is an absent sample.

    A setting that you leave out is inferred from the table. The attribute of each name holds the
    value in force, and `settings` only those that you gave.

    Parameters
    ----------
    table
        A DataFrame, array, sparse matrix or AnnData.
    kind
        "continuous", "count", "binary", "categorical", "mixed", or "precomputed" for a square
        matrix of distances.
    assay
        The normalisation: "rna", "single_cell_rna", "atac", "antibody", "microbiome",
        "intensity", or "none" for that of the kind alone.
    distance
        "euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming", "gower" or
        "braycurtis". By default, cosine for binary tables and Euclidean for the rest.
    scale
        Whether to z-score each feature. By default, yes for continuous and mixed tables, unless
        their columns are principal components.
    weight
        How much this modality counts beside the others: 1 by default. Zero leaves it out.
    components
        Compare the rows on this many principal components; 0 keeps every feature. By default 100,
        but the paper's methods keep every feature up to 5,000 samples or 300 features.
    missing
        "ignore", the default, compares two samples on the features that both have. "mean" and
        "minimum" impute that value of the feature; the minimum suits a detection limit.
    zero_rows
        Whether a row of zeros is an "absent" sample, or a measurement to "keep". By default it is
        absent if the table has no negative value and too few zeros to explain it.
    defaults
        `Settings` that the file's format or an earlier step implies. The keywords override them.
    preparation
        The steps of `mmcd.prepare` that the table has had.
    """

    values: Matrix
    ids: pd.Index
    features: pd.Index
    levels: dict[Any, tuple[str, ...]]
    settings: Settings
    defaults: Settings
    preparation: tuple[Step, ...]
    zero_row_ids: pd.Index  # the samples whose rows of zeros were removed as absent
    kind: str
    assay: str
    distance: str
    scale: bool
    weight: float
    components: int | None
    missing: str
    zero_rows: str

    def __init__(
        self,
        table: Any,
        *,
        kind: str | None = None,
        assay: str | None = None,
        distance: str | None = None,
        scale: bool | None = None,
        weight: float | None = None,
        components: int | None = None,
        missing: str | None = None,
        zero_rows: str | None = None,
        defaults: Settings | None = None,
        preparation: tuple[Step, ...] = (),
    ) -> None:
        settings = Settings(
            kind=kind,
            assay=assay,
            distance=distance,
            scale=scale,
            weight=weight,
            components=components,
            missing=missing,
            zero_rows=zero_rows,
        )
        checked = _check_table(to_table(table))
        defaults = defaults or Settings()
        resolved = resolve_settings(checked, defaults.merge(settings))
        vars(self).update(checked._asdict(), **dataclasses.asdict(resolved))
        vars(self).update(
            settings=settings,
            defaults=defaults,
            preparation=tuple(preparation),
            zero_row_ids=checked.ids[:0],
        )

    @property
    def table(self) -> Table:
        return Table(self.values, self.ids, self.features, self.levels)

    @property
    def resolved(self) -> Settings:
        """The settings in force, whether given or inferred."""
        names = (field.name for field in dataclasses.fields(Settings))
        return Settings(**{name: getattr(self, name) for name in names})

    @property
    def table_as_given(self) -> Table:
        """The table with the rows of zeros that were removed as absent, which come last."""
        if self.zero_row_ids.empty:
            return self.table
        zeros = np.zeros((len(self.zero_row_ids), len(self.features)), self.values.dtype)
        stack = partial(sparse.vstack, format="csr") if sparse.issparse(self.values) else np.vstack
        ids = self.ids.append(self.zero_row_ids)
        return Table(stack([self.values, zeros]), ids, self.features, self.levels)

    @property
    def gaps(self) -> int:
        """The number of missing values among the present samples."""
        return sum(int(np.isnan(cells).sum()) for cells in iterate_cells(self.values))

    def replace(self, table: Any = None, **changes: Any) -> Modality:
        """Return a copy with another table, or other keywords of the constructor.

        Whatever is in neither `settings` nor `defaults` is inferred again.
        """
        keywords = dataclasses.asdict(self.settings)
        keywords |= {"defaults": self.defaults, "preparation": self.preparation}
        for name in changes:
            check_choice("setting", name, keywords)
        return Modality(self.table_as_given if table is None else table, **keywords | changes)

    def take(self, ids: pd.Index) -> Modality:
        """Return the rows of those of `ids` that are present, with the same settings."""
        rows = self.ids.get_indexer(ids)
        rows = rows[rows >= 0]
        part = copy.copy(self)
        zero_row_ids = self.zero_row_ids[ids.get_indexer_for(self.zero_row_ids) >= 0]
        vars(part).update(values=self.values[rows], ids=self.ids[rows], zero_row_ids=zero_row_ids)
        if self.kind == "precomputed":
            columns = self.features.get_indexer(part.ids)
            vars(part).update(values=part.values[:, columns], features=part.ids)
        return part

    def blank_samples(self) -> pd.Index:
        """Return the ids of the rows that hold only zeros."""
        return self.ids[count_nonzero_by_row(self.values) == 0]

    def _drop_zero_rows(self, ids: pd.Index) -> Modality:
        part = self.take(self.ids.difference(ids, sort=False))
        vars(part).update(zero_row_ids=self.zero_row_ids.append(ids))
        return part

    def to_frame(self) -> pd.DataFrame:
        """Return the table as a dense DataFrame, with its text restored."""
        frame = pd.DataFrame(to_dense(self.values), self.ids, self.features, copy=True)
        for feature, names in self.levels.items():
            frame[feature] = pd.Categorical.from_codes(frame[feature].fillna(-1).astype(int), names)
        return frame

    def __repr__(self) -> str:
        return f"Modality({len(self.ids)} samples x {len(self.features)} features, {self.kind})"


def _check_table(table: Table) -> Table:
    """Refuse a table that can't be used, and drop the rows that hold no value."""
    values, ids, features, levels = table
    if 0 in values.shape:
        raise InputError(f"the table is empty: {len(ids)} samples by {len(features)} features")
    if ids.hasnans:
        raise InputError(f"row {np.flatnonzero(ids.isna())[0] + 1} has no sample id")
    create_sample_index(ids)
    if levels and features.has_duplicates:
        raise InputError(f"column {features[features.duplicated()][0]!r} appears more than once")
    if all((abs(cells) < MAX_VALUE).all() for cells in iterate_cells(values)):
        return table
    rows, columns = (abs(values) >= MAX_VALUE).nonzero()
    if len(rows):
        raise InputError(
            f"the value for sample {ids.tolist()[rows[0]]!r}, feature "
            f"{features.tolist()[columns[0]]!r} is infinite, or over {MAX_VALUE:g}"
        )
    measured = (values != values).sum(axis=1) < len(features)
    if not measured.any():
        raise InputError("the table is empty: no cell holds a value")
    return table if measured.all() else Table(values[measured], ids[measured], features, levels)
