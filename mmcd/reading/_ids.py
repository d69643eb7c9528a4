"""Match sample ids that R, a spreadsheet or a pipeline has respelled."""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from itertools import combinations

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats.sheet import to_text
from mmcd.reading._barcodes import are_barcodes, get_patient

_INVALID_IN_R_NAMES = re.compile(r"[^\w.]")
_INTEGER = re.compile(r"X?0*(\d+)(?:\.0)?")
_PUNCTUATION_TO_DOTS = str.maketrans(dict.fromkeys(string.punctuation + " ", "."))
_LEADING_PADDING = re.compile(r"\n(?:x(?=[\d.])|\.|0(?=\d))+")
_ADDED_PREFIX = re.compile(r"^(?:X(?=[\W\d_])|'(?=[-=+@]))")


def normalise_id(name: str, numeric: bool = True, caseless: bool = True) -> str:
    """Return what survives R's `make.names`, Excel if `numeric`, and snake_case if `caseless`."""
    if numeric and (match := _INTEGER.fullmatch(name)):
        return match[1]
    name = _ADDED_PREFIX.sub("", unicodedata.normalize("NFC", name.strip()))
    return _INVALID_IN_R_NAMES.sub(".", name.casefold().replace("_", ".") if caseless else name)


def compute_keys(labels: pd.Index) -> set[str]:
    """Return keys that are equal for the same samples, however two tables spell them."""
    names = to_text(labels)
    # One pass over the joined names is ten times as fast as one pass per name.
    text = "\n".join(map(get_patient, names) if are_barcodes(names) else names.tolist())
    text = unicodedata.normalize("NFC", f"\n{text}").casefold().translate(_PUNCTUATION_TO_DOTS)
    return set(_LEADING_PADDING.sub("\n", text).split("\n")) - {""}


def remove_shared_suffixes(labels: pd.Index) -> dict[str, pd.Index]:
    """Return `labels` without each suffix that most of them share, by that suffix."""
    names = to_text(labels).rename(labels.name)
    example = names[len(names) * 2 // 3]
    suffixes = (example[separator.start() :] for separator in re.finditer(r"[\W_]", example))
    shared = (suffix for suffix in suffixes if names[1:].str.endswith(suffix).mean() > 0.7)
    return {suffix: names.str.removesuffix(suffix) for suffix in shared}


def strip_suffix(labels: pd.Index, known_keys: Set[str], notes: list[str]) -> pd.Index:
    """Return `labels` without the shared suffix that hides their match with `known_keys`."""
    variants = remove_shared_suffixes(labels)
    counts = {suffix: len(compute_keys(names) & known_keys) for suffix, names in variants.items()}
    suffix = max(sorted(counts, key=len), key=counts.__getitem__, default="")
    if counts.get(suffix, 0) <= max(2, 2 * len(compute_keys(labels) & known_keys)):
        return labels
    notes.append(f"the ids were matched without their shared suffix {suffix!r}.")
    return variants[suffix]


def _is_case_changed(tables: list[set[str]], numeric: bool) -> bool:
    """Return whether case hides most of the ids that two tables share."""

    def count_shared(pair: tuple[set[str], set[str]], caseless: bool) -> int:
        left, right = ({normalise_id(name, numeric, caseless) for name in ids} for ids in pair)
        return len(left & right)

    pairs = (p for p in combinations(tables, 2) if len(p[0] & p[1]) < min(map(len, p)) / 2)
    return any(count_shared(pair, True) > 2 * count_shared(pair, False) for pair in pairs)


def _rank_spelling(name: str) -> tuple[bool, bool, int, int, str]:
    """The least altered spelling has the lowest rank."""
    return name != name.strip(), bool(_ADDED_PREFIX.match(name)), name.count("."), -len(name), name


def unify_ids(
    tables: Mapping[str, pd.Index], notes: list[str], *, exact: bool = False, preferred: str = ""
) -> dict[str, pd.Index]:
    """Return each table's ids in their least altered spelling, or in that of table `preferred`."""
    types = {ids.inferred_type for ids in tables.values()}
    if len(types) == 1 and types != {"string"}:
        return dict(tables)
    texts = {name: to_text(ids) for name, ids in tables.items()}
    id_sets = [set(ids.tolist()) for ids in texts.values()]
    largest = max(id_sets, key=len)
    if exact or all(ids <= largest for ids in id_sets):
        return texts
    # Only a column of nothing but numbers loses its zeros; elsewhere 007 and 7 are two samples.
    numeric = any(all(map(_INTEGER.fullmatch, ids)) for ids in id_sets)
    caseless = _is_case_changed(id_sets, numeric)
    keys = {name: normalise_id(name, numeric, caseless) for name in set().union(*id_sets)}
    key_counts = Counter(keys.values())
    groups: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for table, ids in zip(texts, id_sets, strict=True):
        for name in sorted(name for name in ids if key_counts[keys[name]] > 1):
            groups[keys[name]].setdefault(table, set()).add(name)
    respelled: dict[str, str] = {}
    collisions = []
    for group in groups.values():
        spellings = set().union(*group.values())
        if len(group) == 1 or all(names == spellings for names in group.values()):
            continue
        if table := next((table for table in group if len(group[table]) > 1), ""):
            collisions.append((table, group[table], spellings))
        else:
            best = min(group.get(preferred, spellings), key=_rank_spelling)
            respelled |= dict.fromkeys(spellings - {best}, best)
    for table, names, spellings in collisions:
        if respelled or names != spellings:
            raise InputError(
                f"{table} has the ids {format_names(sorted(names))}, which collide once dots, "
                "dashes and leading zeros count as the same, as joining the tables needs. Rename "
                f"one, or set {format_option('exact_ids', True)} to join only identical ids."
            )
    if respelled:
        before, after = min(respelled.items())
        notes.append(
            f"{len(respelled):,} id(s) were matched across spellings, such as {before!r} to "
            f"{after!r}. Set {format_option('exact_ids', True)} to keep them apart."
        )
    _note_case_differences(keys.keys() - respelled.keys(), id_sets, notes)
    return {table: ids.map(lambda name: respelled.get(name, name)) for table, ids in texts.items()}


def match_ids(
    names: pd.Index, known: pd.Index, notes: list[str], exact: bool = False
) -> np.ndarray:
    """Return the index of each of `names` in `known` under the rules of `unify_ids`, or -1."""
    if known.is_unique and ((indices := known.get_indexer(names)) >= 0).all():
        return indices
    tables = {"the data": known, "the table": names}
    unified = unify_ids(tables, notes, exact=exact, preferred="the data")
    return unified["the data"].get_indexer(unified["the table"])


def _note_case_differences(names: set[str], tables: list[set[str]], notes: list[str]) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(names):
        other = spellings.setdefault(name.casefold(), name)
        if other != name and not any({name, other} <= ids for ids in tables):
            notes.append(f"Ids that differ in case, such as {other!r}, {name!r}, are not joined.")
            return
