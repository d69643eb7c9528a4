"""Check that a table's samples are samples, and not rows of a report or quantities of a sample."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import Sheet
from mmcd.formats.cells import LIMIT_NOTE
from mmcd.formats.headings import is_feature_heading, is_sample_heading, normalise_heading
from mmcd.formats.sheet import select_columns
from mmcd.types.table import Table, to_dense

_P_VALUE = re.compile(
    r"(?<![a-z])(?:[pq] ?val(?:ue)?s?|detection(?: ?p)?(?: ?val(?:ue)?)?|det ?p|padj|fdr)(?![a-z])"
)
_QUANTITY = re.compile(
    r"\b(raw|normali[sz]ed|counts?|reads|tpm|[fr]pkm|cpm|intensity|area|height|signal|beta|mean"
    r"|median|sd|se|std(err|ev)?|error|cv|score|ratio|abundances?|quantity|peptides|psms?|log2?"
    rf"|rt|snr|coverage|flag|calls?|n ?beads|(un)?methylated)\b|{_P_VALUE.pattern}"
)
_MAX_CHECKED_SAMPLES = 20_000


def drop_p_value_columns(sheet: Sheet) -> Sheet:
    """Drop the columns that give a p-value for each column of measurements."""
    if sheet.axis == 0 or not isinstance(sheet.content, pd.DataFrame):
        return sheet
    if sum(bool(_P_VALUE.search(normalise_heading(name))) for name in sheet.headings[-100:]) < 2:
        return sheet
    mask = np.array([bool(_P_VALUE.search(normalise_heading(name))) for name in sheet.headings])
    if not 0.1 <= mask.mean() <= 0.7:
        return sheet
    sheet.exclude("column", sheet.frame.columns[mask], "a p-value")
    sheet.notes[:] = [note for note in sheet.notes if not note.endswith(LIMIT_NOTE)]  # "<1E-16"
    return sheet.derive(select_columns(sheet.frame, ~mask))


def select_quantity(sheet: Sheet, quantity: str) -> Sheet | None:
    """Return the columns whose heading has the affix `quantity`, or None if there are none."""
    if sheet.axis == 0 or not isinstance(sheet.content, pd.DataFrame):
        return None
    affix = re.escape(quantity)
    pattern = re.compile(rf"(.+?)[\W_]+{affix}|{affix}[\W_]+(.+)")
    matches = list(map(pattern.fullmatch, sheet.headings))
    is_selected = np.array(list(map(bool, matches)))
    if not is_selected.any():
        return None
    if sheet.axis is None:
        sheet = sheet.select_sample_columns(sheet.headings[0], is_selected, "another quantity")
    else:
        sheet.exclude("column", sheet.frame.columns[~is_selected], "another quantity")
        sheet = sheet.derive(select_columns(sheet.frame, is_selected))
    return sheet.derive(sheet.frame.set_axis([m[1] or m[2] for m in matches if m], axis=1))


def check_row_numbers(table: Table) -> None:
    """Raise InputError if the samples are row numbers, and a text column repeats ids."""
    for name, labels in table.levels.items():
        have_digits = all(re.search(r"\d", label) for label in labels)
        are_ids = is_sample_heading(name) or is_feature_heading(name)
        are_ids |= len(labels) > (5 if have_digits else 20)
        if are_ids and 1 < len(labels) <= len(table.ids) / 2:
            raise InputError(
                f"its {len(table.ids):,} rows have no ids of their own, and the column {name!r} "
                f"repeats {format_names(labels, 3)}. If it has a row for each measurement, keep "
                "three columns, headed sample, feature and value. If each row is a sample, set "
                f"{format_option('kind', 'mixed')}"
            )


def check_families(table: Table, are_columns: bool, notes: list[str]) -> None:
    """Raise InputError if the samples form families, such as S1_raw and S1_tpm, of quantities.

    Families with comparable values, such as S1_before and S1_after, are only noted.
    """
    if table.ids.dtype.kind != "O" or len(table.ids) > _MAX_CHECKED_SAMPLES:
        return
    if not (families := _find_families(list(map(str, table.ids.tolist())))):
        return
    values = to_dense(table.values[:, :: len(table.features) // 1000 + 1])
    pooled = (pd.Series(values[rows].ravel()) for rows in families.values())
    quartiles = np.array([cells.quantile([0.25, 0.75]) for cells in pooled])
    examples = format_names(table.ids[[rows[0] for rows in families.values()]])
    description = f"the samples form {len(families)} families of names, as in {examples}"
    is_quantity = any(_QUANTITY.search(normalise_heading(affix)) for affix in families)
    if not is_quantity and not quartiles[:, 0].max() > quartiles[:, 1].min():
        notes.append(f"{description}; each was kept as a sample.")
        return
    advice = "Keep the rows of one"
    if are_columns and "" not in families:
        example = next(iter(families)).strip(" ._-:")
        advice = f"Select one, such as {format_option('layer', example)}"
    elif are_columns:
        advice = "Keep the columns of one"
    raise InputError(
        f"{description}, and seem to be different quantities. {advice}; or set "
        f"{format_option('exact_ids', True)} if all are samples"
    )


def _find_families(ids: list[str]) -> dict[str, list[int]]:
    """Return the rows of each affix, if the same stems occur with each of several affixes."""
    rows: dict[str, dict[str, int]] = defaultdict(dict)
    for index, name in enumerate(ids):
        for separator in re.finditer(r"[ ._:-]", name):
            rows[name[separator.start() :]][name[: separator.start()]] = index
            rows[name[: separator.end()]][name[separator.end() :]] = index
    indices = {name: index for index, name in enumerate(ids)}
    groups: dict[frozenset[str], dict[str, list[int]]] = defaultdict(dict)
    for affix, stems in rows.items():
        if len(stems) > 2 and re.search(r"[^\W\d_]", affix):
            groups[frozenset(stems)][affix] = [stems[stem] for stem in sorted(stems)]
            if stems.keys() <= indices.keys():
                groups[frozenset(stems)][""] = [indices[stem] for stem in sorted(stems)]
    # WT_1 and KO_1 share only a replicate number, so such affixes must name quantities.
    complete = [
        (len(stems), families)
        for stems, families in groups.items()
        if len(families) > 1 and len(stems) * len(families) > 0.6 * len(ids)
        if not "".join(stems).isdigit()
        or any(_QUANTITY.search(normalise_heading(a)) for a in families)
    ]
    return max(complete, key=lambda pair: pair[0], default=(0, {}))[1]
