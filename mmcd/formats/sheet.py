"""The intermediate table between a file and a modality."""

import re
import string
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError
from mmcd.formats.context import ReadContext
from mmcd.types import Modality, Settings
from mmcd.types.table import Table

type Row = list[str]
# The names that pandas, readr and Parquet give to a column without a heading.
_PLACEHOLDER_HEADING = re.compile(r"Unnamed: \d+(\.\d+)?|\.{3}\d+|__index_level_\d+__")
_REMOVE_PUNCTUATION = str.maketrans("", "", string.punctuation + " ")


@dataclass
class Sheet:
    """A table as its source stores it. Its methods record whatever they drop in `context`.

    Attributes
    ----------
    content
        A DataFrame whose text is not yet parsed, or a container's Table.
    axis
        The axis of the samples, if the format gives it; the index then labels the rows. If it is
        None, any labels are in a column.
    row_prior
        The format's evidence for samples in rows (positive) or in columns (negative). If it is
        not zero, `axis` is only a convention.
    preamble, subheaders
        The lines above the header, and those between the header and the values.
    has_index_column
        The first column is the index of the user's DataFrame.
    is_numbered
        The sample ids are only row numbers.
    merge_name
        The format has one file per sample; sheets with the same `merge_name` are one modality.
    declared_types
        "categorical" or "numeric", by heading.
    modality
        The user's own Modality, whose settings and preparation are kept.
    """

    context: ReadContext
    origin: str
    content: pd.DataFrame | Table
    axis: int | None = None
    row_prior: int = 0
    preamble: list[Row] = field(default_factory=list)
    subheaders: list[Row] = field(default_factory=list)
    decimal: str = "."
    layout: str = ""
    in_memory: bool = False
    has_index_column: bool = False
    is_numbered: bool = False
    is_clinical: bool = False
    merge_name: str = ""
    declared_types: dict[str, str] = field(default_factory=dict)
    defaults: Settings = field(default_factory=Settings)
    modality: Modality | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def frame(self) -> pd.DataFrame:
        assert isinstance(self.content, pd.DataFrame)
        return self.content

    @cached_property
    def headings(self) -> Row:
        is_placeholder = _PLACEHOLDER_HEADING.fullmatch
        names = to_text(self.frame.columns).tolist()
        return ["" if name[:1] in "U._" and is_placeholder(name) else name for name in names]

    @cached_property
    def keys(self) -> Row:
        """The headings without case or punctuation, which R and cleaning scripts change."""
        return _to_key("\0".join(self.headings)).split("\0")

    @cached_property
    def _key_set(self) -> set[str]:
        return set(self.keys)

    def has(self, *headings: str) -> bool:
        return self._key_set.issuperset(map(_to_key, headings))

    def find_heading(self, *headings: str) -> str:
        """Return the sheet's own spelling of the first of `headings` that it has, or ""."""
        heading = next(filter(self.has, headings), None)
        return self.headings[self.get_index(heading)] if heading else ""

    def get_index(self, heading: str) -> int:
        if heading in self.headings:
            return self.headings.index(heading)
        return self.keys.index(_to_key(heading))

    def mask_other_than(self, *headings: str) -> list[bool]:
        """Return, for each column, whether it has a heading that is not among `headings`."""
        excluded_keys = {"", *map(_to_key, headings)}
        return [key not in excluded_keys for key in self.keys]

    def get_column(self, heading: str) -> pd.Series:
        return self.frame.iloc[:, self.get_index(heading)]

    def get_text(self, heading: str) -> pd.Series:
        """Return a column as text, or "" for every row if the sheet lacks it."""
        if not self.has(heading):
            return pd.Series("", self.frame.index, object)
        codes, labels = pd.factorize(self.get_column(heading), use_na_sentinel=False)
        return pd.Series(to_labels(labels).to_numpy()[codes], self.frame.index, object, heading)

    def derive(self, content: pd.DataFrame | Table, **changes: Any) -> Sheet:
        """Return a sheet of the same origin, with its own list of notes."""
        return replace(self, content=content, notes=[*self.notes], **changes)

    def exclude(self, axis: str, names: Iterable[object], reason: str) -> None:
        self.context.exclude(self.origin, axis, names, reason)

    def exclude_unused_columns(self, used_headings: Collection[str], reason: str) -> None:
        is_unused = self.mask_other_than(*used_headings)
        self.exclude("column", np.array(self.headings, object)[is_unused], reason)

    def drop_rows(
        self, mask: Any, reason: str, label: str | None = None, axis: str = "row"
    ) -> Sheet:
        """Return the sheet without the rows in `mask`, recorded by column `label` or by number."""
        mask = np.asarray(mask, bool)
        if not mask.any():
            return self
        if mask.all():
            raise InputError(f"every row is {reason}, so no measurement is left")
        names = self.frame.index[mask] if label is None else self.get_text(label)[mask].unique()
        self.exclude(axis, names, reason)
        return self.derive(self.frame[~mask])

    def select_sample_columns(
        self, label: str, mask: Iterable[bool], reason: str = "feature annotation", **changes: Any
    ) -> Sheet:
        """Return the columns in `mask` as samples, with the features named by column `label`."""
        is_sample = np.array(list(mask), bool)
        is_dropped = ~is_sample & self.mask_other_than(label)
        self.exclude("column", self.frame.columns[is_dropped], reason)
        frame = select_columns(self.frame, is_sample)
        frame.index = pd.Index(self.get_text(label))
        return self.derive(frame, axis=1, **changes)


def _to_key(heading: str) -> str:
    return heading.lower().translate(_REMOVE_PUNCTUATION)


def select_columns(frame: pd.DataFrame, mask: Any) -> pd.DataFrame:
    """Return the columns in `mask`, without a copy if they are adjacent."""
    indices = np.flatnonzero(mask)
    are_adjacent = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return frame.iloc[:, slice(indices[0], indices[-1] + 1) if are_adjacent else indices]


def to_labels(cells: Iterable[Any]) -> pd.Index:
    return pd.Index(strip_cells(to_text(cells).tolist()), dtype=object)


def strip_cells(cells: Row) -> Row:
    """Return `cells` without padding, in Unicode's composed form."""
    stripped = list(map(str.strip, cells))
    if "".join(stripped).isascii():
        return stripped
    return [unicodedata.normalize("NFC", cell) for cell in stripped]


def to_text(labels: Iterable[Any]) -> pd.Index:
    """Return `labels` as a file would hold them: 7.0 is "7", and a missing label is ""."""
    items = labels.tolist() if isinstance(labels, pd.Index | pd.Series) else list(labels)
    types = set(map(type, items))
    if types != {str}:
        items = list(map(str if types == {int} else _format_label, items))
    return pd.Index(np.array(items, object), dtype=object, copy=False)


def _format_label(label: Any) -> str:
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return "" if label is None or label is pd.NA or label != label else str(label)
