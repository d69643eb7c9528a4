"""Find the totals and annotations that a table keeps beside its measurements."""

import re
from collections import Counter
from collections.abc import Set

import numpy as np
import pandas as pd

from mmcd.formats import Sheet
from mmcd.formats.cells import are_mostly_words, find_text_columns
from mmcd.formats.headings import is_feature_heading, is_id_heading, normalise_heading
from mmcd.formats.sheet import to_text
from mmcd.reading._ids import compute_keys
from mmcd.reading._survival import find_outcome_columns

DECORATED_NUMBER = re.compile(r"[-+<>=~($€£\s]*\d[\d.,\s]*(?:[%)$€£]|\s[^\W\d][\w/]{0,5})?")
# These can hold numbers, so only their headings distinguish them from measurements.
_TOTAL = re.compile(r"(grand )?totals?|sum|mean|average")
_FEATURE_PROPERTY = re.compile(
    r"chr|chrom|chromosome|start|end|length|m ?z|rt|log2 ?f(c|old change)"
)
_GROUPING = re.compile(
    r"(label|class|group|cluster|subtype|cell.?type|condition|diagnosis|target|batch|remark|note)s?"
    r"|.*[ _.]id",
    re.IGNORECASE,
)


def drop_totals(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the last rows if they summarise the others, and rows with no label and no value."""
    if frame.index.dtype.kind != "O":
        return frame
    if (is_blank := np.array(frame.index == "")).any():
        is_blank[is_blank] = frame[is_blank].isna().all(axis=1).to_numpy(bool)
        sheet.exclude("row", np.flatnonzero(is_blank) + 1, "no label and no value")
        frame = frame[~is_blank]
    while len(frame) > 1 and _TOTAL.fullmatch(normalise_heading(frame.index[-1])):
        sheet.exclude("row", frame.index[-1:], "a summary of the other rows")
        frame = frame.iloc[:-1]
    return frame


def find_feature_annotation(sheet: Sheet, names: pd.Index, sample_keys: Set[str]) -> np.ndarray:
    """Return a mask of the columns that are not samples, in a table with features in rows."""
    indices = np.flatnonzero(find_text_columns(sheet.frame))[:100]
    text_indices = [i for i in indices if are_mostly_words(to_text(sheet.frame.iloc[:200, i]))]
    mask = np.zeros(len(names), bool)
    # If most columns hold words, they are the values, as genotypes are.
    mask[text_indices] = len(text_indices) < min(100, 0.8 * len(names))
    if sheet.axis is not None:
        return mask | list(map(_is_annotation_heading, names))
    has_label_heading = not names[0] or is_id_heading(names[0])
    mask[0] |= 0 in text_indices or sheet.has_index_column or has_label_heading
    # Sample ids tend to follow one pattern, such as "a-9" for "PT-104".
    patterns = [re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", name)) for name in names]
    id_pattern, count = Counter(patterns).most_common(1)[0]
    has_id_pattern = "9" in id_pattern and count >= 0.8 * (~mask).sum()
    last_text = max((i for i in np.flatnonzero(mask) if i < len(names) / 2), default=-1)
    for index, (name, pattern) in enumerate(zip(names, patterns, strict=True)):
        if pattern != id_pattern or not has_id_pattern:
            is_prose = "9" not in pattern or (" " in name and " " not in id_pattern)
            if has_id_pattern and is_prose and name:
                is_among_ids = id_pattern in patterns[:index] and id_pattern in patterns[index:]
                mask[index] |= not is_among_ids
            mask[index] |= _is_annotation_heading(name) or index < last_text
    mask[mask] = [compute_keys(names[[i]]).isdisjoint(sample_keys) for i in np.flatnonzero(mask)]
    return mask


def _is_annotation_heading(name: object) -> bool:
    words = normalise_heading(name)
    return is_feature_heading(name) or any(p.fullmatch(words) for p in (_FEATURE_PROPERTY, _TOTAL))


def find_sample_annotation(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the columns, such as a diagnosis, that would leak into the communities."""
    is_text = find_text_columns(frame)
    if frame.shape[1] < 10 or is_text.mean() > 0.5:
        return np.zeros_like(is_text)
    # A stray word among numbers is an error, which is raised later.
    for index in np.flatnonzero(is_text):
        cells = to_text(frame.iloc[:1000, index].dropna())
        number_count = sum(bool(DECORATED_NUMBER.fullmatch(cell)) for cell in cells)
        is_text[index] = number_count < len(cells) / 2
    # A table with much text may be a clinical one, whose text is data.
    mask = is_text & (is_text.mean() <= 0.05)
    # Matching every heading of a wide table is slow, and annotation is added at its edges.
    edges = np.union1d(np.arange(frame.shape[1])[:100], np.arange(frame.shape[1])[-100:])
    names = to_text(frame.columns[edges])
    mask[edges] |= names.isin(find_outcome_columns(names.tolist()))
    for index, name in zip(edges, names, strict=True):
        if is_text.mean() <= 0.1 and _GROUPING.fullmatch(name):
            mask[index] |= frame.iloc[:, index].nunique() <= len(frame) / 2
    return mask
