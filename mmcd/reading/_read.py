"""Read files or containers as Modalities."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, check_choice, format_names, format_option
from mmcd.formats import Part, ReadContext, Sheet, add_error_context
from mmcd.formats.sheet import to_text
from mmcd.reading._barcodes import join_barcodes
from mmcd.reading._candidates import Candidate
from mmcd.reading._ids import match_ids, unify_ids
from mmcd.reading._orientation import ORIENTATIONS, find_placements, is_square
from mmcd.reading._sample_ids import select_sample_ids
from mmcd.reading._shape import check_families, drop_p_value_columns, select_quantity
from mmcd.reading._sources import open_modalities
from mmcd.reading._tidy import build_table
from mmcd.types import Modalities, Modality, Settings
from mmcd.types.inference import is_non_negative
from mmcd.types.modalities import ALIAS_COLUMNS, EXCLUDED_COLUMNS
from mmcd.types.table import Table, iterate_cells

type PerModality[Value] = Value | Mapping[str, Value] | None


class _Loaded(NamedTuple):
    """The joined tables, and by name the sheet and the user's settings of each."""

    tables: dict[str, Table]
    sheets: dict[str, Sheet]
    settings: dict[str, dict[str, Any]]
    aliases: list[tuple[Any, str]]
    context: ReadContext


def read(
    source: Any,
    *,
    kind: PerModality[str] = None,
    assay: PerModality[str] = None,
    distance: PerModality[str] = None,
    scale: PerModality[bool] = None,
    weight: PerModality[float] = None,
    components: PerModality[int] = None,
    missing: PerModality[str] = None,
    zero_rows: PerModality[str] = None,
    orientation: PerModality[str] = None,
    id_column: PerModality[str] = None,
    layer: PerModality[str] = None,
    obsm: PerModality[str] = None,
    delimiter: PerModality[str] = None,
    sheet: PerModality[str | list[str]] = None,
    exact_ids: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Modalities:
    """Read one table per modality, and join the tables by sample id.

    Every option up to `sheet` is one value for all modalities, or a mapping from some of their
    names. If the input is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    source
        A file, a directory, a table, a MuData, a list of those, or a mapping from names to them.
        The manual's "Input formats" lists the formats.
    kind, assay, distance, scale, weight, components, missing, zero_rows
        As in `Modality`.
    orientation
        "samples_in_rows" or "features_in_rows". By default, the axis that joins the tables.
    id_column
        The heading of the sample ids. By default, the column that joins the tables.
    layer
        The layer of an AnnData to use in place of `X`; or, in a table with several columns for each
        sample, the prefix or suffix of the columns to use.
    obsm
        The embedding of an AnnData to use in place of `X`.
    delimiter
        That of a text file. By default, what its extension declares or its first lines show.
    sheet
        The name of a workbook's sheet, or a list of names. By default, every visible table.
    exact_ids
        Take the ids exactly as spelled. By default "A-1" joins R's "A.1", "007" joins a
        spreadsheet's 7, and TCGA barcodes join at the sample.
    decimal
        "." or ",". By default it is inferred from the values.
    encoding
        That of text files. By default it is detected for each file.

    Returns
    -------
    Modalities
        Its `notes` say how each table was read, and `excluded` lists all that was left out.
    """
    settings: dict[str, Any] = {"kind": kind, "assay": assay, "distance": distance, "scale": scale}
    settings.update(weight=weight, components=components, missing=missing, zero_rows=zero_rows)
    loaded = _load_tables(
        source,
        settings,
        orientation=orientation,
        id_column=id_column,
        layer=layer,
        obsm=obsm,
        delimiter=delimiter,
        sheet=sheet,
        exact_ids=exact_ids,
        decimal=decimal,
        encoding=encoding,
    )
    modalities, notes = {}, loaded.context.notes
    for name, table in loaded.tables.items():
        with add_error_context(loaded.sheets[name].origin):
            modality = _build_modality(loaded.sheets[name], table, loaded.settings[name])
        modalities[name] = modality
        if modality.kind != "precomputed" and is_square(table.ids, table.features):
            notes.append(
                f"{name}: both axes name the samples, but the values are not distances (symmetric, "
                "complete, zero on the diagonal), so each column is used as a feature."
            )
    data = source.replace(modalities) if isinstance(source, Modalities) else Modalities(modalities)
    try:
        data.check_joined()
    except InputError as error:
        origins = ", ".join(one.origin for one in loaded.sheets.values())
        raise InputError(
            f"{error} Check the ids in {origins}; if those are not the samples, set "
            f"{format_option('id_column')} or {format_option('orientation')}."
        ) from None
    return data.annotate(
        notes=[*notes, *([] if isinstance(source, Modalities) else _describe_unshared_ids(data))],
        excluded=pd.DataFrame(loaded.context.excluded, columns=EXCLUDED_COLUMNS),
        aliases=pd.DataFrame(loaded.aliases, columns=ALIAS_COLUMNS),
    )


def read_tables(
    source: Any, features: Collection[pd.Index], **options: Any
) -> tuple[dict[str, Table], list[str]]:
    """Read new samples with the file options of `read`, and return the tables and the notes.

    The fitted `features` show the orientation. No setting is inferred, since one row can't show its
    kind, and the tables need share no sample.
    """
    names = frozenset(str(name) for index in features for name in index)
    loaded = _load_tables(source, {"kind": "mixed"}, names, **options)
    excluded = pd.DataFrame(loaded.context.excluded, columns=EXCLUDED_COLUMNS)
    summary = [
        f"{origin}: {len(group):,} {axis}(s) were left out ({reason}): {format_names(group)}."
        for (origin, axis, reason), group in excluded.groupby(["source", "axis", "reason"])["name"]
    ]
    return loaded.tables, loaded.context.notes + summary


def _load_tables(
    source: Any,
    settings: Mapping[str, Any],
    features: Collection[str] = (),
    /,
    *,
    orientation: PerModality[str] = None,
    id_column: PerModality[str] = None,
    layer: PerModality[str] = None,
    obsm: PerModality[str] = None,
    delimiter: Any = None,
    sheet: Any = None,
    exact_ids: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
) -> _Loaded:
    id_headings = id_column.values() if isinstance(id_column, Mapping) else [id_column]
    context = ReadContext(decimal, encoding, id_headings=list(id_headings))

    file_names = set()

    def get_context(name: str) -> ReadContext:
        file_names.add(name)
        values = (x.get(name) if isinstance(x, Mapping) else x for x in (delimiter, sheet))
        return replace(context, delimiter=next(values), sheet=next(values))

    weights = settings["weight"] if isinstance(settings.get("weight"), Mapping) else {}
    skipped = [name for name, weight in weights.items() if weight == 0]
    parts = open_modalities(source, get_context, skipped)
    for option, value in ("delimiter", delimiter), ("sheet", sheet):
        _expand_option(option, value, sorted({*file_names, *skipped} - {""}))
    by_setting = {key: _expand_option(key, value, parts) for key, value in settings.items()}
    if all(by_setting.get("weight", {}).get(name) == 0 for name in parts):
        raise InputError(f"Every modality has {format_option('weight', 0)}; one must count.")
    for name in skipped:
        context.notes.append(f"{name} has weight 0 and is left out.")
        context.exclude(parts[name].origin, "file", [name], "its weight is 0")
    sheets = _load_sheets(parts, layer, obsm, skipped)
    orientations = _expand_option("orientation", orientation, parts)
    for value in orientations.values():
        check_choice("orientation", value, ORIENTATIONS)
    id_columns = _check_id_columns(id_column, sheets, parts)
    placements = {
        name: find_placements(one, orientations.get(name), id_columns.get(name), features)
        for name, one in sheets.items()
    }
    ids = select_sample_ids(placements, exact=exact_ids, are_new_samples=bool(features))
    given = {name: {k: v[name] for k, v in by_setting.items() if name in v} for name in sheets}
    tables, aliases = _join_tables(sheets, ids, given, exact_ids, context.notes)
    return _Loaded(tables, sheets, given, aliases, context)


def _expand_option(option: str, value: Any, names: Collection[str]) -> dict[str, Any]:
    """Return the value of a per-modality option for each modality that it applies to."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    for name in value.keys() - set(names):
        raise InputError(
            f"{format_option(option, {name: value[name]})} names no table; the modalities are: "
            f"{', '.join(names)}."
        )
    return {name: one for name, one in value.items() if one is not None}


def _load_sheets(
    parts: Mapping[str, Part], layer: PerModality[str], obsm: PerModality[str], skipped: list[str]
) -> dict[str, Sheet]:
    layers, embeddings = _expand_option("layer", layer, parts), _expand_option("obsm", obsm, parts)
    sheets, layered, lazy = {}, set(skipped), set(skipped)
    for name, part in parts.items():
        if name in skipped:
            continue
        with add_error_context(part.origin):
            if not isinstance(part, Sheet):
                sheets[name] = part.load_sheet(layers.get(name), embeddings.get(name))
                lazy.add(name)
            elif name in layers and (selected := select_quantity(part, layers[name])):
                sheets[name] = selected
                layered.add(name)
            else:
                sheets[name] = drop_p_value_columns(part)
    for option, value, names in ("layer", layer, layered | lazy), ("obsm", obsm, lazy):
        is_unused = value.keys() - names if isinstance(value, Mapping) else not names
        if value is not None and is_unused:
            raise InputError(f"{format_option(option, value)} matches no AnnData and no heading.")
    if all(sheet.modality is not None for sheet in sheets.values()):
        for sheet in sheets.values():  # integers are ids like any other, even if they count rows
            sheet.is_numbered = False
    return sheets


def _check_id_columns(
    id_column: PerModality[str], sheets: Mapping[str, Sheet], names: Collection[str]
) -> dict[str, str]:
    """Return each table's id column. One heading for all applies to the tables that have it."""
    requested = _expand_option("id_column", id_column, names)
    requested = {n: requested[n] for n in sheets if n in requested and sheets[n].axis is None}
    present = {
        name: heading
        for name, heading in requested.items()
        if heading in (*sheets[name].headings, sheets[name].frame.columns.name)
    }
    for name in requested:
        if name not in present and (isinstance(id_column, Mapping) or not present):
            raise InputError(
                f"{format_option('id_column', requested[name])} is not a column of "
                f"{sheets[name].origin}, which has {format_names(sheets[name].headings, 8)}."
            )
    return present


def _join_tables(
    sheets: Mapping[str, Sheet],
    ids: Mapping[str, Candidate],
    settings: Mapping[str, Mapping[str, Any]],
    exact: bool,
    notes: list[str],
) -> tuple[dict[str, Table], list[tuple[Any, str]]]:
    """Return the tables with one id for each sample, and the other spellings of the ids."""
    if all(c.is_row_number for c in ids.values()):
        notes.append("The tables have no sample ids, so the samples are numbered by row.")
        labels = next(iter(ids.values())).labels
        for candidate in ids.values():
            candidate.labels = candidate.original_labels = labels
    # Annotation that two transposed tables share is still annotation.
    has_transposed = any(c.axis for c in ids.values())
    sample_keys = set().union(*(c.keys for c in ids.values() if has_transposed and not c.axis))
    tables = {}
    for name, sheet in sheets.items():
        keep_text = settings[name].get("kind") in ("mixed", "categorical")
        with add_error_context(sheet.origin):
            tables[name] = build_table(sheet, ids[name], sample_keys, keep_text=keep_text)
            if not exact and isinstance(sheet.content, pd.DataFrame):
                check_families(tables[name], ids[name].axis == 1, sheet.notes)
        notes += [f"{name}: {note}" for note in sheet.notes]
    barcodes = {} if exact else join_barcodes({name: t.ids for name, t in tables.items()})
    if any(not labels.equals(tables[name].ids[rows]) for name, (rows, labels) in barcodes.items()):
        notes.append("TCGA barcodes were joined at the sample, such as TCGA-OR-A5J1-01.")
    selections = {name: (np.arange(len(t.ids)), t.ids) for name, t in tables.items()} | barcodes
    selected_ids = {name: labels for name, (_, labels) in selections.items()}
    unified = unify_ids(selected_ids, notes, exact=exact)
    aliases = []
    for name, table in tables.items():
        rows = selections[name][0]
        sheets[name].exclude("sample", table.ids.delete(rows), "a further aliquot of its sample")
        aliases += _list_aliases(ids[name], table.ids[rows], unified[name])
        tables[name] = _rename_samples(table, rows, unified[name], sheets[name])
    return tables, aliases


def _list_aliases(candidate: Candidate, labels: pd.Index, ids: pd.Index) -> list[tuple[Any, str]]:
    if candidate.labels is not candidate.original_labels:
        labels = labels.map(dict(zip(candidate.labels, candidate.original_labels, strict=True)))
    if labels.equals(ids):
        return []
    names = to_text(labels)
    is_alias = names != to_text(ids)
    return list(zip(ids[is_alias], names[is_alias], strict=True))


def _rename_samples(table: Table, rows: np.ndarray, ids: pd.Index, sheet: Sheet) -> Table:
    """Return `rows` under `ids`. The columns of a square table are samples too, and follow."""
    values = table.values if np.array_equal(rows, np.arange(len(table.ids))) else table.values[rows]
    if sheet.is_numbered and sheet.defaults.kind == "precomputed":
        return Table(values, ids, ids, {})
    is_unchanged = sheet.modality is not None and ids.equals(table.ids)
    if not (is_unchanged or table.levels) and is_square(table.ids, table.features):
        columns = match_ids(table.ids, table.features, [])
        if len(columns) == len(table.features) and (columns >= 0).all():
            return Table(values[:, columns[rows]], ids, ids, {})
    return table._replace(values=values, ids=ids)


def _build_modality(sheet: Sheet, table: Table, settings: dict[str, Any]) -> Modality:
    if (original := sheet.modality) is not None:
        is_unchanged = not settings and table.ids.equals(sheet.content[1])
        return original if is_unchanged else original.replace(table, **settings)
    defaults = sheet.defaults
    # A format's assay describes its raw values, and not values that were transformed since.
    if defaults.assay not in (None, "none"):
        expected_kind = "continuous" if defaults.assay == "intensity" else "count"
        is_raw = not table.levels and is_non_negative(table.values)
        is_raw = is_raw and any((cells > 1).any() for cells in iterate_cells(table.values))
        if not is_raw or settings.get("kind", expected_kind) != expected_kind:
            defaults = Settings()
    modality = Modality(table, defaults=defaults, **settings)
    if len(modality.ids) < len(table.ids):
        sheet.exclude("sample", table.ids.difference(modality.ids, sort=False), "it has no values")
    return modality


def _describe_unshared_ids(data: Modalities) -> list[str]:
    """A few ids that only one table has are often typing errors, or not samples at all."""
    present = data.present
    unshared = present[(present.sum(axis=1) == 1) & (len(data) > 1)]
    return [
        f"{name}: no other table has {format_names(unshared.index[unshared[name]], 5)}."
        for name in data
        if 0 < unshared[name].sum() <= 5
    ]
