"""An invented cohort of three groups, and the text formats that users save its tables in."""

import csv

import numpy as np
import pandas as pd


def create_cohort(n=36, count=3, seed=0, **widths):
    """Return the tables by name, and each sample's group. The ids have dashes and are unsorted."""
    rng = np.random.default_rng(seed)
    numbers = rng.choice(10_000, n, replace=False)
    ids = pd.Index([f"PT-{number % 9:02d}-{number:04d}" for number in numbers], name="sample")
    groups = pd.Series(rng.permutation(n) % count, ids, name="group")
    tables = {}
    for name, width in (widths or {"rna": 12, "protein": 6}).items():
        raised = np.arange(width) % count == groups.to_numpy()[:, None]
        values = 8 + 4 * raised + rng.normal(0, 0.6, raised.shape)
        tables[name] = pd.DataFrame(values.round(2), ids, [f"{name}{i}" for i in range(width)])
    return tables, groups


def format_csv(table):
    return table.to_csv()


def format_features_in_rows(table):
    return table.T.rename_axis("feature").to_csv(sep="\t")


def format_r_table(table):
    return table.T.to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC, index_label=False)


def format_r_names(table):
    """Return the table as R rewrites it on Windows: sorted, quoted, with dots for dashes."""
    transposed = table.sort_index().rename(lambda name: name.replace("-", ".")).T
    return transposed.to_csv(
        sep="\t", quoting=csv.QUOTE_ALL, index_label=False, lineterminator="\r\n"
    )


def format_spreadsheet(table):
    margin = ";" * table.shape[1]
    return f"\ufeffCohort export{margin}\n{table.to_csv(sep=';', decimal=',')}{margin}\n"


def write_tables(directory, tables, formatter=format_csv):
    """Write each table as NAME.csv, and return the paths."""
    directory.mkdir(exist_ok=True)
    for name, table in tables.items():
        text = table if isinstance(table, str) else formatter(table)
        (directory / f"{name}.csv").write_text(text, encoding="utf-8", newline="")
    return [directory / f"{name}.csv" for name in tables]


def assert_table_equal(modality, table):
    """Assert that the ids, features and values are equal, in any order."""
    actual = modality.to_frame()
    assert (set(actual.index), set(actual.columns)) == (set(table.index), set(table.columns))
    np.testing.assert_allclose(actual.loc[table.index, table.columns], table, rtol=1e-6)


def get_excluded_names(excluded, *axes):
    return set(excluded.loc[excluded["axis"].isin(axes), "name"])
