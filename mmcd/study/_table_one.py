"""The clinical table by community."""

import pandas as pd

from mmcd.types.covariates import MOST_CODES, is_measurement, to_categories


def build_table_one(facts: pd.DataFrame, labels: pd.Series, p_values: pd.Series) -> pd.DataFrame:
    """Return a row for each measurement and category, with a column of text for each community."""
    members = {"all": labels.index, **labels.groupby(labels).groups}
    rows = {("samples", ""): [f"{len(ids):,}" for ids in members.values()]}
    row_p_values = {}
    for name, column in facts.reindex(labels.index).items():
        parts = [column.loc[ids] for ids in members.values()]
        lines = _summarise_numbers(parts) if is_measurement(column) else _count_categories(parts)
        if column.hasnans:
            lines["(unknown)"] = [f"{part.isna().sum():,}" for part in parts]
        rows |= {(str(name), value): cells for value, cells in lines.items()}
        if column.nunique() > 1:
            row_p_values[str(name), next(iter(lines))] = p_values[name]
    index = pd.MultiIndex.from_tuples(rows, names=["variable", "value"])
    table = pd.DataFrame(rows.values(), index, list(members))
    return table.assign(p_value=[row_p_values.get(row, float("nan")) for row in rows])


def _summarise_numbers(parts: list[pd.Series]) -> dict[str, list[str]]:
    def format_quartiles(values: pd.Series) -> str:
        quartiles = map(_format_number, values.quantile([0.5, 0.25, 0.75]))
        return "{} ({} to {})".format(*quartiles) if values.count() else ""

    return {"median (quartiles)": [format_quartiles(part) for part in parts]}


def _format_number(value: float | pd.Timestamp | pd.Timedelta) -> str:
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value.round("D")).removesuffix(" 00:00:00")
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _count_categories(parts: list[pd.Series]) -> dict[str, list[str]]:
    """The first of `parts` is every sample. Percentages are of those whose category is known."""
    all_values = parts[0].dropna()
    is_common = all_values.isin(all_values.value_counts().index[:MOST_CODES])
    names = to_categories(all_values[is_common].drop_duplicates().sort_values()).tolist()
    known_parts = [to_categories(part.dropna()) for part in parts]
    matches = {name: [part == name for part in known_parts] for name in names}
    if not is_common.all():
        matches["(any other)"] = [~part.isin(names) for part in known_parts]
    return {
        name: [f"{mask.sum():,} ({mask.mean():.0%})" if len(mask) else "" for mask in masks]
        for name, masks in matches.items()
    }
