"""Named tables, aligned by sample id."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mmcd._core.errors import InputError, check_choice, format_names, format_option
from mmcd.types.modality import Modality

EXCLUDED_COLUMNS = ["source", "axis", "name", "reason"]
ALIAS_COLUMNS = ["sample", "alias"]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Modalities(Mapping[str, Modality]):
    """Named tables aligned by sample id, and who is present in which.

    DataFrames and AnnData are joined by their index; arrays by their row number. A sample need
    not be in every table. Wrap a table in `Modality` to set its kind, distance, scaling or weight.

    Attributes
    ----------
    ids
        Every sample: in the order of the argument `ids`, or else of first appearance.
    aliases
        The other spellings of each `sample` in the input files, one `alias` to a row.

    Examples
    --------
    >>> rna = pd.DataFrame({"gene": [0.1, 0.2, 5.0]}, index=["a", "b", "c"])
    >>> protein = pd.DataFrame({"p53": [1.5, 0.3]}, index=["d", "c"])
    >>> list(Modalities({"rna": rna, "protein": protein}).ids)
    ['a', 'b', 'c', 'd']
    """

    ids: pd.Index
    aliases: pd.DataFrame
    _tables: dict[str, Modality]
    _notes: tuple[str, ...]
    _excluded: pd.DataFrame

    def __init__(
        self,
        tables: Mapping[str, Any],
        *,
        ids: pd.Index | None = None,
        notes: Iterable[str] = (),
        excluded: pd.DataFrame | None = None,
        aliases: pd.DataFrame | None = None,
    ) -> None:
        modalities = _convert_tables(tables)
        notes = list(notes)
        for name in [name for name, modality in modalities.items() if not modality.weight]:
            notes.append(f"{name} has weight 0 and is left out.")
            del modalities[name]
        if not modalities:
            raise InputError(f"Every modality has {format_option('weight', 0)}; one must count.")
        first, *rest = (modality.ids for modality in modalities.values())
        all_ids = first.append(rest).unique()
        if ids is not None:
            all_ids = ids[all_ids.get_indexer(ids) >= 0].append(all_ids).unique()
        if isinstance(tables, Modalities):
            notes = [*tables._notes, *notes]
            excluded = _concatenate_records([tables._excluded, excluded], EXCLUDED_COLUMNS)
            aliases = _concatenate_records([tables.aliases, aliases], ALIAS_COLUMNS)
        vars(self).update(
            ids=all_ids.rename("sample"),
            aliases=_concatenate_records([aliases], ALIAS_COLUMNS),
            _tables=_drop_zero_rows(modalities),
            _notes=tuple(notes),
            _excluded=_concatenate_records([excluded], EXCLUDED_COLUMNS),
        )

    def __getitem__(self, name: str) -> Modality:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    @property
    def notes(self) -> list[str]:
        """What was assumed about the input, in plain sentences."""
        zero_row_notes = [
            f"{name}: {len(modality.zero_row_ids):,} sample(s) are all zero and are treated as "
            f"absent ({format_names(modality.zero_row_ids)}). If they were measured, set "
            f"{format_option('zero_rows', 'keep')}."
            for name, modality in self.items()
            if len(modality.zero_row_ids)
        ]
        return list(dict.fromkeys([*self._notes, *zero_row_notes]))

    @property
    def excluded(self) -> pd.DataFrame:
        """All that reading left out: its `source`, `axis`, `name` and `reason`."""
        zero_rows = [
            (name, "sample", str(sample), "every value is zero")
            for name, modality in self.items()
            for sample in modality.zero_row_ids
        ]
        records = [self._excluded, pd.DataFrame(zero_rows, columns=EXCLUDED_COLUMNS)]
        return _concatenate_records(records, EXCLUDED_COLUMNS)

    @property
    def present(self) -> pd.DataFrame:
        """True where a sample (row) was measured in a modality (column)."""
        columns = {name: modality.ids.get_indexer(self.ids) >= 0 for name, modality in self.items()}
        return pd.DataFrame(columns, index=self.ids)

    @property
    def weights(self) -> np.ndarray:
        """The modalities' weights, scaled to a mean of 1."""
        weights = np.array([modality.weight for modality in self.values()], float)
        return weights / weights.mean()

    def annotate(
        self,
        *,
        notes: Iterable[str] = (),
        excluded: pd.DataFrame | None = None,
        aliases: pd.DataFrame | None = None,
    ) -> Modalities:
        """Return a copy with these records added."""
        return Modalities(self, ids=self.ids, notes=notes, excluded=excluded, aliases=aliases)

    def replace(self, tables: Mapping[str, Any], *, ids: pd.Index | None = None) -> Modalities:
        """Return `tables` as Modalities that keep these records and this order of samples."""
        return Modalities(
            tables,
            ids=self.ids if ids is None else ids,
            notes=self._notes,
            excluded=self._excluded,
            aliases=self.aliases,
        )

    def configure(self, name: str, **settings: Any) -> Modalities:
        """Return a copy with other settings for one modality. They are those of `Modality`."""
        check_choice("modality", name, self)
        return self.replace({**self, name: _build(name, partial(self[name].replace, **settings))})

    def select(self, names: Iterable[str]) -> Modalities:
        """Return only these modalities, and the samples that they cover."""
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            check_choice("modality", name, self)
        return self.replace({name: self[name] for name in names})

    def take(self, ids: Iterable[Any]) -> Modalities:
        """Return only these samples, in this order. A modality that has none of them is dropped."""
        requested_ids = pd.Index(ids).unique()
        if len(unknown_ids := requested_ids.difference(self.ids)):
            raise InputError(f"Sample {unknown_ids[0]!r} is not in the data.")
        parts = {name: modality.take(requested_ids) for name, modality in self.items()}
        parts = {name: part for name, part in parts.items() if len(part.ids)}
        return self.replace(parts, ids=requested_ids)

    def summary(self) -> pd.DataFrame:
        """Return each modality's samples, features, type, missing values and settings."""
        rows = {
            name: {
                "samples": len(modality.ids),
                "features": len(modality.features),
                "type": modality.kind,
                "assay": modality.assay,
                "gaps": modality.gaps,
                "distance": "given" if modality.kind == "precomputed" else modality.distance,
                "scaled": bool(modality.scale),
                "weight": float(modality.weight),
            }
            for name, modality in self.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("modality")

    def overlap(self) -> pd.DataFrame:
        """Return how many samples each pair of modalities shares."""
        present = self.present.astype(int)
        return present.T @ present

    def check_joined(self) -> None:
        """Refuse tables that no chain of shared samples connects."""
        count, components = connected_components(self.overlap().to_numpy())
        if count > 1:
            names = list(self)
            first, other = names[0], names[np.argmax(components != components[0])]
            raise InputError(
                f"{first} and {other} have no sample ids in common: {first} has "
                f"{self[first].ids[:3].tolist()} and {other} has {self[other].ids[:3].tolist()}."
            )

    def __repr__(self) -> str:
        return f"Modalities of {len(self.ids)} samples\n{self.summary()}"

    def _repr_html_(self) -> str:
        return f"<p>{len(self.ids):,} samples</p>{self.summary().to_html(index_names=False)}"


def _concatenate_records(frames: list[pd.DataFrame | None], columns: list[str]) -> pd.DataFrame:
    filled = [frame[columns] for frame in frames if frame is not None and len(frame)]
    if not filled:
        return pd.DataFrame(columns=columns)
    return pd.concat(filled).drop_duplicates(ignore_index=True)


def _drop_zero_rows(modalities: dict[str, Modality]) -> dict[str, Modality]:
    """Remove the rows of zeros that mark absence, unless the sample has no other modality."""
    result = dict(modalities)
    for name, modality in modalities.items():
        if modality.zero_rows == "keep" or (zero_ids := modality.blank_samples()).empty:
            continue
        is_elsewhere = np.zeros(len(zero_ids), bool)
        for other_name in result.keys() - {name}:
            is_elsewhere |= result[other_name].ids.get_indexer(zero_ids) >= 0
        if 0 < is_elsewhere.sum() < len(modality.ids):
            result[name] = modality._drop_zero_rows(zero_ids[is_elsewhere])
    return result


def _build(name: str, constructor: Callable[[], Modality]) -> Modality:
    try:
        return constructor()
    except InputError as error:
        raise InputError(f"{name}: {str(error).rstrip('.')}.") from None


def _convert_tables(tables: Mapping[str, Any]) -> dict[str, Modality]:
    if not isinstance(tables, Mapping) or not tables:
        raise InputError(
            "The data must be a mapping from names to at least one table, such as {'rna': frame}; "
            f"got a {type(tables).__name__} with no named table. mmcd.read opens files."
        )
    modalities = {}
    for name, table in tables.items():
        if str(name) in modalities:
            raise InputError(f"Two modalities have the same name, as text: {str(name)!r}.")
        is_converted = isinstance(table, Modality)
        modalities[str(name)] = table if is_converted else _build(name, partial(Modality, table))
        _check_id_column(name, table, modalities[str(name)])
    _check_row_counts(tables)
    return modalities


def _check_id_column(name: str, table: Any, modality: Modality) -> None:
    """A frame read without `index_col` would be joined by row number, to the wrong samples."""
    if not isinstance(table, pd.DataFrame) or modality.ids.dtype.kind != "i" or table.index.name:
        return
    for column, levels in modality.levels.items():
        if len(levels) == len(table) > 10:
            raise InputError(
                f"{name}: column {column!r} seems to hold the sample ids. Call "
                f"set_index({column!r}) on the table, or pass the tables to mmcd.read."
            )


def _check_row_counts(tables: Mapping[str, Any]) -> None:
    row_counts = {
        name: np.shape(table)[0]
        for name, table in tables.items()
        if not isinstance(table, Modality | pd.DataFrame | pd.Series | tuple)
        and not hasattr(table, "obs_names")
    }
    if len(set(row_counts.values())) > 1:
        raise InputError(
            f"Arrays are joined by row, so they need the same number of rows; got {row_counts}. "
            "Use DataFrames indexed by sample id, or a row of NaN for an absent sample."
        )
