"""Rank one table's candidate ids, and score its own evidence for samples in rows."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmcd.formats import Sheet
from mmcd.formats.cells import find_text_columns
from mmcd.formats.headings import FEATURES, SAMPLES, is_feature_heading, is_sample_heading
from mmcd.formats.paths import is_data_file
from mmcd.formats.sheet import to_text
from mmcd.reading import _candidates
from mmcd.reading._candidates import Candidate
from mmcd.reading._ids import compute_keys

# The index of each is the axis of the samples.
ORIENTATIONS = ("samples_in_rows", "features_in_rows")
_GENERIC_HEADING = re.compile(r"|(row.?)?(id|names?)", re.IGNORECASE)
_NUMBER = r"[\W_]*\d+"
# Positive for samples. An accession outweighs a heading, since Xena writes "sample" above genes.
_LABEL_SCORES = {
    r"(tcga|target|gtex)\W.*|(gsm|[sed]r[rsx]|ach-)\d+.*|.*(?-i:[ACGT]{12,}-\d+)": 3,
    r"ens[a-z]*[gtp]\d{6,}.*|(cg|rs|ilmn_|mimat|nm_|hmdb)\d+.*|(hsa|mmu)\W.*|.*\d_(._)?at"
    r"|chr\w+[:_-]\d.*|[opq]\d[a-z\d]{3}\d[-;].*|[dk]__.*": -3,
    f"({SAMPLES}){_NUMBER}": 2,
    f"({FEATURES}|feat|prot|var|pc){_NUMBER}": -2,
    f"s{_NUMBER}": 1,
    f"[fg]{_NUMBER}": -1,
}
# Gene symbols have no pattern, but nearly any set of them has two of these.
_COMMON_GENES = re.compile(
    r"^(A1BG|A2M|ACTB|AKT1|CD4|EGFR|ERBB2|ESR1|GAPDH|IL6|KRAS|MYC|PTEN|STAT3|TP53|VIM)(?:\||$)",
    re.MULTILINE,
)


class Placements(NamedTuple):
    """A sheet's candidate ids, best first. `row_score` is positive for samples in rows.

    `prefers_rows` holds if the rows have an ordinary heading, are an index, or have no labels.
    """

    sheet: Sheet
    candidates: list[Candidate]
    row_score: int = 0
    prefers_rows: bool = False

    def get_best(self, axis: int) -> Candidate:
        return next((c for c in self.candidates if c.axis == axis), self.candidates[0])

    @property
    def has_both_axes(self) -> bool:
        return len({candidate.axis for candidate in self.candidates}) > 1

    @property
    def has_variables_in_columns(self) -> bool:
        if not self.prefers_rows:
            return False
        rows = self.get_best(0)
        names = [name for index, name in enumerate(self.sheet.headings) if index != rows.column]
        is_indexed = self.sheet.has_index_column or rows.column is None
        return not _resemble_ids(names) or (is_indexed and _are_serial(names))


def find_placements(
    sheet: Sheet, orientation: str | None, id_column: str | None, features: Collection[str]
) -> Placements:
    """Return the candidates that the format and the options allow. `features` are fitted ones."""
    axis = None if orientation is None else ORIENTATIONS.index(orientation)
    feature_keys = compute_keys(pd.Index(list(features), object))
    if sheet.axis is not None:
        if axis is None and sheet.row_prior and not sheet.is_numbered:
            rows, columns = (_candidates.get_axis_candidate(sheet, axis) for axis in (0, 1))
            scores = [_score_labels(x.labels, feature_keys) for x in (rows, columns)]
            return Placements(sheet, [rows, columns], scores[0] - scores[1] or sheet.row_prior)
        axis = sheet.axis if sheet.layout or axis is None else axis
        return Placements(sheet, [_candidates.get_axis_candidate(sheet, axis)])
    # The second key of a long table names its header.
    if axis == 1 or (id_column is not None and id_column not in sheet.headings):
        return Placements(sheet, [_candidates.get_header_candidate(sheet)])
    if id_column is not None:
        named = _candidates.get_column_candidate(sheet, sheet.headings.index(id_column))
        named.is_likely, named.is_counter, named.is_unnamed = True, False, False
        return Placements(sheet, [named])
    candidates = _rank_id_columns(sheet, features)
    rows = candidates[0]
    if axis == 0 or is_square(rows.labels, sheet.headings) or _lacks_header(sheet, rows):
        return Placements(sheet, candidates, prefers_rows=True)
    header = _candidates.get_header_candidate(sheet)
    score = sheet.row_prior - _score_labels(header.original_labels, feature_keys)
    score -= _score_heading(sheet.frame.columns.name)
    if not rows.is_unnamed:
        score += _score_labels(rows.labels, feature_keys) + _score_heading(rows.heading)
    # Numbered features have a generic or a feature heading; any other is a registry's.
    if not score and rows.is_likely and rows.is_integer:
        score = int(not _GENERIC_HEADING.fullmatch(rows.heading))
    return Placements(sheet, [*candidates, header], score, _prefers_rows(sheet, rows))


def _rank_id_columns(sheet: Sheet, features: Collection[str]) -> list[Candidate]:
    candidates = _candidates.find_id_columns(sheet, features, knows_all_features=bool(features))
    index_column = 0 if sheet.has_index_column else -1
    if any(c.is_likely and not c.is_counter for c in candidates):
        candidates = [
            c
            for c in candidates
            if not c.is_unnamed or (c.column == index_column and not c.is_counter)
        ]
    elif not any(c.is_unnamed or c.is_likely for c in candidates):
        candidates.append(_candidates.create_row_numbers(sheet.frame.index))

    def rank(c: Candidate) -> tuple[bool, ...]:
        is_declared = is_sample_heading(c.heading) or c.column == index_column
        has_repeats = c.labels[:300].duplicated().mean() > 0.2  # a patient with several samples
        return not c.is_likely, has_repeats, not c.is_unnamed, c.is_counter, not is_declared

    return sorted(candidates, key=rank)


def _prefers_rows(sheet: Sheet, rows: Candidate) -> bool:
    columns = sheet.headings[1:]
    are_codes = len(columns) >= 10 and len(set(map(len, columns))) == 1
    are_codes = are_codes and _resemble_ids(columns) and not _are_serial(columns)
    # Features in rows look like this: more rows than columns, below codes such as PT-08-5134.
    is_tall = len(rows.labels) > len(columns) and are_codes
    has_row_ids = _resemble_ids(to_text(rows.labels[:1000]))
    if sheet.has_index_column or sheet.frame.columns.name:
        return sheet.has_index_column and (has_row_ids or not is_tall)
    if rows.is_unnamed:  # the numbers may count features, or be their Entrez ids
        return not (are_codes if rows.is_counter else _resemble_ids(columns))
    if rows.heading in _candidates.INDEX_HEADINGS:
        if _resemble_ids(columns) or not has_row_ids:
            return False
        row_share, column_share = compute_variance_shares(sheet)
        return len(rows.labels) <= len(columns) or column_share > row_share
    if _GENERIC_HEADING.fullmatch(rows.heading):
        return not is_tall
    # A sample heading already counts in the row score.
    return (has_row_ids or not is_tall) and not is_sample_heading(rows.heading)


def _lacks_header(sheet: Sheet, rows: Candidate) -> bool:
    """Columns labelled 0, 1, 2... were never named, so they are not samples."""
    names = [name for index, name in enumerate(sheet.headings) if index != rows.column]
    are_numbered = all(map(str.isdigit, names)) and (not names or _are_serial(names))
    return are_numbered and not is_feature_heading(rows.heading)


def is_square(rows: pd.Index, columns: Collection[object]) -> bool:
    """Return whether both axes name the same samples, as in a distance matrix."""
    if not 2 < len(rows) <= len(columns) <= len(rows) + 1:
        return False
    return rows.dtype.kind == "O" and compute_keys(rows) <= compute_keys(pd.Index(columns))


def _score_heading(heading: object) -> int:
    return 2 * (is_sample_heading(heading) - is_feature_heading(heading))


def _score_labels(labels: pd.Index, feature_keys: set[str]) -> int:
    if feature_keys and labels.dtype.kind == "O":
        shared_count = sum(not key.isdigit() for key in compute_keys(labels) & feature_keys)
        if shared_count >= min(len(labels), len(feature_keys)) / 2:
            return -6
    names = to_text(labels[1:][:: len(labels) // 200 + 1]).tolist()
    if names and all(map(is_data_file, names[len(names) // 2 :])):
        return 3
    for pattern, score in _LABEL_SCORES.items():
        if sum(map(bool, map(re.compile(pattern, re.I).fullmatch, names))) > 0.7 * len(names):
            return score
    genes = _COMMON_GENES.findall("\n".join(map(str, labels[:100_000].tolist())).upper())
    return -3 if len(set(genes)) > 1 else 0


def _resemble_ids(labels: Collection[str]) -> bool:
    """Nearly all ids hold a digit, unlike variables such as age, BMI and VIM."""
    probe = list(labels)[:: len(labels) // 1000 + 1]
    return sum(bool(re.search(r"\d", label)) for label in probe) > 0.85 * len(probe)


def _are_serial(labels: Collection[str]) -> bool:
    """Return whether `labels` only count, as x1, x2, x3 do, so that unrelated tables share them."""
    stem = next(iter(labels)).rstrip("0123456789")
    numbers = [label.removeprefix(stem).lstrip("0") or "0" for label in labels]
    return _candidates.are_row_numbers(pd.Index(numbers, object))


def compute_variance_shares(sheet: Sheet) -> tuple[float, float]:
    """Return the shares of the variance of the ranks between rows and between columns.

    Features differ in their mean far more than samples do.
    """
    probe = sheet.frame.iloc[:: len(sheet.frame) // 1000 + 1, 1:200]
    values = probe.loc[:, ~find_text_columns(probe)].to_numpy(float, na_value=np.nan)
    ranks = pd.Series(values.ravel()).rank()
    table, total = pd.DataFrame(ranks.to_numpy().reshape(values.shape)), ranks.var() or np.nan
    return float(table.mean(axis=1).var() / total), float(table.mean().var() / total)
