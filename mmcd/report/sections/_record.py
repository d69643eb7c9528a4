"""What a reader needs to check or repeat the work."""

import pandas as pd

from mmcd.reading import get_excluded
from mmcd.report._blocks import Bullets, Section, Table, Widget
from mmcd.report._prepare import Source, to_study
from mmcd.report._tables import format_cell
from mmcd.report.assessment import Assessment
from mmcd.report.methods import describe_versions
from mmcd.report.text import format_list


def samples(source: Source) -> Section:
    """Each sample's community and item consensus, with a search box on the page."""
    study = to_study(source)
    table = study.result.labels.to_frame().assign(confidence=study.confidence).rename_axis("sample")
    is_absent = ~study.data.present.loc[table.index]
    if is_absent.any(axis=None):
        names = is_absent.columns.to_numpy()
        table["lacks"] = [", ".join(names[row]) for row in is_absent.to_numpy()]
    shown = table.rename(columns={"confidence": "item_consensus"})
    least_certain = shown.dropna(subset="item_consensus").nsmallest(10, "item_consensus")
    return Section(
        "Look up a sample",
        Widget("search", {"index": _build_search_index(study, table)}),
        Table("samples", table, "By sample id.", shown.sort_index(key=lambda ids: ids.map(str))),
        Table("samples", table, "The samples with the lowest item consensus.", least_certain),
    )


def _build_search_index(study: Assessment, table: pd.DataFrame) -> dict[str, object]:
    """Return what page.js reads. An excluded sample has a row too, which says why."""
    rows = [[str(sample), *map(format_cell, cells)] for sample, *cells in table.itertuples()]
    indices, aliases = {row[0]: index for index, row in enumerate(rows)}, dict[int, list[str]]()
    for record in _collect_exclusions(study).query("axis == 'sample'").itertuples():
        if indices.setdefault(record.name, len(rows)) == len(rows):
            rows.append([record.name, f"excluded from {record.source}: {record.reason}"])
    for sample, alias in study.data.aliases.astype(str).itertuples(index=False):
        if sample in indices:
            aliases.setdefault(indices[sample], []).append(alias)
    levels = study.result.levels.loc[table.index].to_dict("list")
    return {"rows": rows, "aliases": aliases, "levels": levels}


def methods_text(source: Source) -> Section:
    """A paragraph for a paper's methods, with its references."""
    paragraph, *references = filter(None, to_study(source).methods_text.splitlines())
    return Section("Methods, for a paper", paragraph, Bullets(references))


def inputs(source: Source) -> Section:
    """The command, what was read, excluded and assumed, the settings and the versions."""
    study = to_study(source)
    data, config = study.data, study.result.config.to_json()
    settings = [f"{name} = {value}" for name, value in config.items() if value is not None]
    record = study.result.tables.get("inputs", pd.DataFrame(columns=["role", "given"]))
    files = record[record.role != "command"].set_index("given").dropna(axis=1, how="all")
    overlap = data.overlap().rename_axis("modality")
    steps = [f"{name}: {step.description}." for name in data for step in data[name].preparation]
    return Section(
        "What was read and assumed",
        *(f"Command: {command}" for command in record.given[record.role == "command"]),
        Table("inputs", record, "The input files.", files.rename_axis("file")),
        Table("modalities", data.summary(), f"{len(data.ids):,} samples in all."),
        Table("modality_overlap", overlap, "The samples that each pair shares.", None, (), True)
        if not data.present.all(axis=None)
        else None,
        _summarise_exclusions(_collect_exclusions(study)),
        Bullets([*steps, *study.notes]),
        f"Settings: {', '.join(settings)}.",
        f"Made by {describe_versions()}.",
    )


def _collect_exclusions(study: Assessment) -> pd.DataFrame:
    annotations = study.given_covariates, study.clinical, study.outcomes, study.known_labels
    records = [study.data.excluded, *map(get_excluded, annotations)]
    return pd.concat(records).astype(str).drop_duplicates(ignore_index=True)


def _summarise_exclusions(excluded: pd.DataFrame) -> Table | None:
    if excluded.empty:
        return None
    names = excluded.groupby(["source", "axis", "reason"], sort=False)["name"]
    summary = names.agg(count="size", names=lambda group: format_list(group, 3))
    shown = summary.reset_index(["axis", "reason"])[["axis", "count", "reason", "names"]]
    return Table("excluded", excluded, "What was left out of the input.", shown, max_rows=60)
