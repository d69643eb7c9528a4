"""What is kept and what is excluded add up to the input, and implausible samples are refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.cohort import assert_table_equal, create_cohort, get_excluded_names, write_tables

import mmcd
from mmcd.reading import get_excluded, read_covariates

TABLES, GROUPS = create_cohort(rna=24, protein=6)
RNA, PROTEIN = TABLES.values()
TABLE_AXES = "row", "column", "sample", "feature"
EXTRA_COLUMNS = {
    "batch": GROUPS,
    "tube": "T" + GROUPS.index,
    "N_unmapped": 1e6,
    "P.Value": 0.5,
    "OS_MONTHS": GROUPS + 0.5,
    "OS_STATUS": GROUPS % 2,
    "empty": np.nan,
}


def assert_partition(labels, kept, excluded):
    assert kept | excluded == set(labels)
    assert not kept & excluded


@given(
    columns=st.lists(st.sampled_from(list(EXTRA_COLUMNS)), unique=True),
    rows=st.lists(st.sampled_from(["Total", "Mean"]), unique=True),
    titles=st.lists(st.sampled_from(["# exported in May", "Cohort A"]), unique=True),
    absent_count=st.integers(0, 3),
    is_transposed=st.booleans(),
)
def test_kept_and_excluded_labels_partition_a_modality(
    columns, rows, titles, absent_count, is_transposed, tmp_path_factory
):
    table = RNA.assign(**{name: EXTRA_COLUMNS[name] for name in columns if name != "tube"})
    table.iloc[:absent_count] = np.nan
    if is_transposed:
        table = table.T.assign(Description="a gene").rename_axis("gene")
    elif "tube" in columns:
        table["tube"] = EXTRA_COLUMNS["tube"]
    table = pd.concat([table, table.iloc[[5] * len(rows)].set_axis(rows)])
    text = "".join(f"{title}\n" for title in titles) + table.to_csv()
    directory = tmp_path_factory.mktemp("accounting")
    data = mmcd.read(write_tables(directory, {"rna": text, "protein": PROTEIN}))
    kept = {*data["rna"].ids, *data["rna"].features}
    excluded = get_excluded_names(data.excluded, *TABLE_AXES)
    assert_partition([*table.index, *table.columns, *titles], kept, excluded)


@given(
    columns=st.lists(st.sampled_from(list(EXTRA_COLUMNS)), unique=True),
    sample_count=st.integers(20, 36),
)
def test_kept_and_excluded_labels_partition_a_clinical_table(columns, sample_count):
    table = pd.DataFrame({"age": 50 + GROUPS} | {name: EXTRA_COLUMNS[name] for name in columns})
    covariates = read_covariates(table, mmcd.Modalities({"rna": RNA[:sample_count]}))
    excluded = get_excluded_names(get_excluded(covariates), *TABLE_AXES)
    assert_partition([*table.index, *table], {*covariates.index, *covariates}, excluded)


def test_kept_and_excluded_files_partition_a_directory(tmp_path):
    write_tables(tmp_path, TABLES | {"labels": GROUPS.to_frame(), "unused": RNA})
    for name in "desktop.ini", "Thumbs.db", ".DS_Store", "._rna.csv", "~$rna.xlsx", "README.md":
        (tmp_path / name).write_bytes(b"\xff\xfe[\x00")
    (tmp_path / "figures").mkdir()
    data = mmcd.read(tmp_path, weight={"unused": 0})
    assert_partition(
        map(str, tmp_path.iterdir()),
        {str(tmp_path / f"{name}.csv") for name in data},
        set(data.excluded["source"]),
    )
    assert list(data) == ["protein", "rna"]


def test_the_rows_of_an_unknown_long_report_are_not_samples(tmp_path):
    rows = RNA.rename_axis(index="Injection", columns="Target").stack().rename("A").reset_index()
    rows = pd.concat([rows, rows]).assign(B=lambda frame: frame["A"] / 3, C=0.5)
    (path,) = write_tables(tmp_path, {"report": rows.to_csv(index=False)})
    with pytest.raises(mmcd.InputError, match=rf"'Injection' repeats '{min(RNA.index)}'"):
        mmcd.read(path)
    assert len(mmcd.read(path, kind="mixed").ids) == len(rows)


def write_families(directory, families):
    table = pd.concat([values.rename(name.format) for name, values in families.items()])
    return write_tables(directory, {"x": table.T.rename_axis("gene").to_csv()})


@pytest.mark.parametrize(
    "families, layer",
    [
        ({"{}_raw": RNA, "{}_TPM": RNA + 0.1}, "raw"),
        ({"Area.{}": RNA, "Height.{}": RNA + 0.1}, "Area"),
        ({"{} u": RNA, "{} v": RNA / 100}, "u"),
    ],
)
def test_families_of_quantities_stop_until_one_is_selected(families, layer, tmp_path):
    paths = write_families(tmp_path, families)
    with pytest.raises(mmcd.InputError, match=f"2 families.*{min(RNA.index)}.*layer='{layer}'"):
        mmcd.read(paths)
    data = mmcd.read(paths, layer=layer)
    assert_table_equal(data["x"], RNA)
    assert len(data.excluded) == 36
    assert len(mmcd.read(paths, exact_ids=True).ids) == 72


def test_families_of_comparable_samples_are_kept_and_noted(tmp_path):
    data = mmcd.read(write_families(tmp_path, {"{}_tumour": RNA, "{}_normal": RNA + 0.5}))
    assert len(data.ids) == 72
    assert "2 families" in " ".join(data.notes)
