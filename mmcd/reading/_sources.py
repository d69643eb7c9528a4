"""Open whatever the user gives as data, as tables with distinct names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_option
from mmcd.formats import Part, ReadContext, Sheet, cbioportal, cell_ranger, open_object, open_path
from mmcd.formats.cells import find_text_columns, parse_frame
from mmcd.formats.paths import extract_sample_names, strip_compression
from mmcd.reading._survival import find_outcome_columns
from mmcd.types.table import Table, to_dense

_NOT_A_TABLE = re.compile(
    r"(readme|licen[cs]e|manifest)(\.\w+)?|[.~].*|metrics_summary\.csv|thumbs\.db|icon\r|__macosx"
    r"|.*\.(md|rst|pdf|docx?|pptx?|html|ipynb|ini|lnk|log|png|jpe?g|svg|r|rmd|rproj|py|sh|mmcd)",
    re.IGNORECASE,
)
_OUTCOME_NAME = re.compile(r"(labels?|groups|truth|survival|covariates)([\W_].*)?", re.IGNORECASE)
# Salmon, kallisto and the GDC give each sample a directory of its own.
_PER_SAMPLE_FILES = ("*/quant.sf", "*/abundance.tsv", "*/*.maf.gz", "*/*star_gene_counts.tsv")

type Item = tuple[str | None, Any]  # the user's name for it, and a path or an object


class _Entry(NamedTuple):
    """A table, its possible names in order of preference, and whether the user named it."""

    names: list[str]
    part: Part
    is_named: bool


def open_modalities(
    source: Any, get_context: Callable[[str], ReadContext], skipped_names: Collection[str] = ()
) -> dict[str, Part]:
    """Return the tables of `source`, but for unnamed outcomes. `skipped_names` are not opened.

    `get_context` gives the options for the file of each name.
    """
    context = get_context("")
    entries: list[_Entry] = []
    paths = set()
    for key, item in _expand_directories(_list_items(source), context):
        names = ["table", f"table{len(entries) + 1}"]
        if isinstance(item, Path):
            if key is None and item.resolve() in paths:
                raise InputError(f"{item} is given twice.")
            paths.add(item.resolve())
            stem = strip_compression(item).stem
            names = [stem, f"{item.absolute().parent.name}_{stem}", item.name, str(item)]
        origin = str(item) if isinstance(item, Path) else key or names[-1]
        parts: Mapping[str, Part] = {"": Sheet(context, origin, pd.DataFrame(), 0)}
        if (name := key or names[0]) not in skipped_names:
            is_path, options = isinstance(item, Path), get_context(name)
            parts = open_path(item, options) if is_path else open_object(origin, item, options)
        for name, part in parts.items():
            prefixes = names if key is None else [key]
            choices = [name, *(f"{prefix}_{name}" for prefix in prefixes)] if name else prefixes
            entries.append(_Entry(choices if key is None else choices[-1:], part, key is not None))
    if not entries:
        raise InputError("There is no table to read.")
    named_entries = _assign_names(_merge_sample_files(entries))
    outcomes = [name for name, entry in named_entries.items() if _is_outcome_table(name, entry)]
    for name in outcomes if len(outcomes) < len(named_entries) else ():
        origin = named_entries.pop(name).part.origin
        axis = "sheet" if ", sheet " in origin else "file"
        context.exclude(origin, axis, [name], "outcomes or known groups")
        context.notes.append(
            f"{name} was left out: it holds outcomes or known groups, which should test the "
            f"communities and not shape them. Give it as {format_option('labels')}, "
            f"{format_option('survival')} or {format_option('covariates')}; or name it, to make "
            "it a modality."
        )
    return {name: entry.part for name, entry in named_entries.items()}


def _is_outcome_table(name: str, entry: _Entry) -> bool:
    """A clinical format, a table with survival, or a few categories under a name like "labels"."""
    sheet = entry.part
    if entry.is_named or not isinstance(sheet, Sheet) or sheet.axis is not None:
        return False
    outcomes = find_outcome_columns(sheet.headings) if len(sheet.headings) < 200 else []
    if sheet.is_clinical or outcomes:
        # A clinical table has many words and codes; an assay has numbers with many values.
        probe = parse_frame(sheet.frame.iloc[:200, :200], sheet.decimal, [])
        is_measured = ~find_text_columns(probe) & (probe.nunique() > len(probe) / 2).to_numpy()
        is_measured &= ~np.isin(sheet.headings[:200], outcomes)
        return bool(is_measured.sum() < max(10, 0.7 * len(is_measured)))
    if not _OUTCOME_NAME.fullmatch(name) or min(sheet.frame.shape) > 10:
        return False
    frame = parse_frame(sheet.frame, sheet.decimal, [])
    frame = frame if len(frame) >= frame.shape[1] else frame.T
    has_fractions = frame.map(lambda cell: isinstance(cell, float) and cell % 1 > 0).any()
    return bool((~has_fractions & (frame.nunique() <= len(frame) / 2)).any())


def _list_items(source: Any) -> list[Item]:
    if isinstance(source, Mapping) and not hasattr(source, "obs_names"):
        return [(str(name), item) for name, item in source.items()]
    if isinstance(source, str | PathLike) or hasattr(source, "shape"):
        return [(None, source)]
    if not isinstance(source, Iterable):
        raise InputError(f"The data must be paths or tables, not a {type(source).__name__}.")
    items: list[Item] = []
    for item in source:
        items += _list_items(item) if isinstance(item, dict) else [(None, item)]
    return items


def _expand_directories(items: list[Item], context: ReadContext) -> Iterator[Item]:
    """Yield the items with each directory replaced by those of its files that are tables."""
    items = [(k, Path(x).expanduser() if isinstance(x, str | PathLike) else x) for k, x in items]
    unnamed_paths = [item for key, item in items if key is None and isinstance(item, Path)]
    reasons = _get_exclusion_reasons(unnamed_paths) if len(items) > 1 else {}
    for key, item in items:
        if not isinstance(item, Path) or (key is not None and not item.is_dir()):
            yield key, item
            continue
        is_expanded = item.is_dir() and item not in reasons
        files = _list_directory(item) if is_expanded else {item: reasons.get(item)}
        for path, reason in files.items():
            if reason is None:
                yield key, path
            elif reason:
                context.exclude(path, "file", [path.name], reason)


def _list_directory(directory: Path) -> dict[Path, str | None]:
    """Return the directory's files, each with the reason to exclude it, or None."""
    paths = sorted(directory.iterdir())
    reasons = {path: "a subdirectory" for path in paths if path.is_dir()}
    outputs = sorted(path for pattern in _PER_SAMPLE_FILES for path in directory.glob(pattern))
    if outputs := [matrix] if (matrix := cell_ranger.find_matrix(directory)) else outputs:
        parents = {parent for output in outputs for parent in (output, *output.parents)}
        reasons = {path: "not the measurements" for path in paths if path not in parents}
        paths = [*outputs, *reasons]
    reasons |= _get_exclusion_reasons(paths)
    return {path: reasons.get(path) for path in paths}


def _get_exclusion_reasons(paths: list[Path]) -> dict[Path, str]:
    """Return why each of `paths` is no modality; "" for a file that is read along with another."""
    paths = [path for path in paths if path.exists() and path.name != ".."]
    reasons = {path: "not a table" for path in paths if _NOT_A_TABLE.fullmatch(path.name)}
    meta_paths = list(filter(cbioportal.is_meta_file, paths))
    for directory in {path.parent for path in paths}:
        metas = cbioportal.read_meta_files(directory)
        if metas and any(path.parent == directory for path in meta_paths):  # the whole study
            declared = cbioportal.get_exclusion_reasons(directory, metas)
            for path in (path for path in paths if path.parent == directory):
                if reason := declared.get(path.name, "no meta file declares it as a profile"):
                    reasons[path] = "" if path.name == "case_lists" else reason
        for name, fields in metas.items():
            if fields.get("datatype") == "GENE_PANEL_MATRIX":
                reasons[directory / name] = ""
    return reasons | dict.fromkeys([*meta_paths, *filter(cell_ranger.is_label_file, paths)], "")


def _merge_sample_files(entries: list[_Entry]) -> list[_Entry]:
    """Merge the files that each hold one sample into one table."""
    groups: dict[tuple[str, bool], list[Sheet]] = defaultdict(list)
    merged = []
    for entry in entries:
        if isinstance(entry.part, Sheet) and entry.part.merge_name:
            name = entry.names[0] if entry.is_named else entry.part.merge_name
            groups[name, entry.is_named].append(entry.part)
        else:
            merged.append(entry)
    for (name, is_named), sheets in groups.items():
        tables = [sheet.content for sheet in sheets if isinstance(sheet.content, Table)]
        if tables:  # a MAF names its sample, and lists only its mutated genes
            columns = [pd.DataFrame(to_dense(t.values).T, t.features, t.ids) for t in tables]
            frame = pd.concat(columns, axis=1, sort=True).fillna(0)
        elif all(sheet.frame.index.equals(sheets[0].frame.index) for sheet in sheets):
            frame = pd.concat([sheet.frame for sheet in sheets], axis=1)
            frame.columns = extract_sample_names([sheet.origin for sheet in sheets])
        else:
            raise InputError(f"{sheets[0].origin} and the other files list different genes.")
        sheet = sheets[0].derive(frame, axis=1)
        sheet.notes.append(f"{len(sheets):,} file(s) of one sample each were joined.")
        merged.append(_Entry([name], sheet, is_named))
    return merged


def _assign_names(entries: list[_Entry]) -> dict[str, _Entry]:
    """Give each table the first of its possible names that no other table can take."""
    counts = Counter(name for entry in entries for name in set(entry.names))
    names = [next((n for n in entry.names if counts[n] == 1), entry.names[-1]) for entry in entries]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two tables are called {repeated[0]!r}. Give each a name of its own.")
    return dict(zip(names, entries, strict=True))
