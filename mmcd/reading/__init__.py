"""Read files, AnnData and MuData as Modalities, and clinical tables under their sample ids."""

from mmcd.formats import add_error_context
from mmcd.reading._annotations import (
    align_annotations,
    get_excluded,
    read_annotations,
    read_covariates,
    read_labels,
    read_survival,
    split_column_selector,
)
from mmcd.reading._ids import match_ids
from mmcd.reading._orientation import ORIENTATIONS
from mmcd.reading._read import read, read_tables
from mmcd.reading._tidy import deduplicate_names

__all__ = [
    "ORIENTATIONS",
    "add_error_context",
    "align_annotations",
    "deduplicate_names",
    "get_excluded",
    "match_ids",
    "read",
    "read_annotations",
    "read_covariates",
    "read_labels",
    "read_survival",
    "read_tables",
    "split_column_selector",
]
