"""Ids, orientation, and which tables count as modalities."""

import numpy as np
import pandas as pd
import pytest
from reading.cohort import (
    assert_table_equal,
    create_cohort,
    format_features_in_rows,
    format_r_names,
    get_excluded_names,
    write_tables,
)

import mmcd

TABLES, GROUPS = create_cohort()
RNA, PROTEIN = TABLES.values()


def join_notes(data):
    return " ".join(data.notes)


def rename_first_ids(table, *names):
    return table.rename(dict(zip(table.index, names, strict=False)))


def test_ambiguous_orientation_names_the_option(tmp_path):
    table = RNA.rename(lambda name: name.replace("PT", "Q"))
    paths = write_tables(tmp_path, {"rna": table.T.to_csv()})
    with pytest.raises(mmcd.InputError, match="orientation='features_in_rows'"):
        mmcd.read(paths)
    assert_table_equal(mmcd.read(paths, orientation="features_in_rows")["rna"], table)


def test_a_single_table_of_genes_is_transposed(tmp_path):
    table = RNA.set_axis([f"ENSG{i:011d}" for i in range(12)], axis=1)
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"rna": table.T.to_csv()}))["rna"], table)


def test_tables_that_share_genes_as_well_as_samples_are_joined_by_sample(tmp_path):
    table = RNA.set_axis(["TP53", "EGFR", *RNA.columns[2:]], axis=1)
    data = mmcd.read(
        write_tables(tmp_path, {"rna": table.T.to_csv(), "cnv": (table / 2).T.to_csv()})
    )
    assert_table_equal(data["cnv"], table / 2)


def test_two_cohorts_with_the_same_genes_are_not_transposed(tmp_path):
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read(write_tables(tmp_path, {"a": RNA[:18], "b": RNA[18:]}))


def test_ids_are_kept_as_typed(tmp_path):
    special_ids = ["007", "7", "=1+1", "<b>x</b>", "NA", "1e5", "a,b", 'say "hi"', "#3", "Zoë"]
    tables = {name: rename_first_ids(table, *special_ids) for name, table in TABLES.items()}
    assert mmcd.read(write_tables(tmp_path, tables)).ids.tolist() == tables["rna"].index.tolist()


def test_numeric_ids_join_those_that_lost_their_zeros_or_gained_an_x(tmp_path):
    ids = [f"{number:03d}" for number in range(5, 41)]
    tables = {
        "rna": rename_first_ids(RNA, *ids),
        "protein": rename_first_ids(PROTEIN, *map(int, ids)),
        "from_r": format_r_names(rename_first_ids(PROTEIN, *(f"X{name}" for name in ids))),
    }
    data = mmcd.read(write_tables(tmp_path, tables))
    assert data.ids.tolist() == ids
    assert data.present.all(axis=None)


def test_colliding_ids_name_the_exact_ids_option(tmp_path):
    tables = {
        "rna": rename_first_ids(RNA, "A-1", "A.1"),
        "protein": format_r_names(rename_first_ids(PROTEIN, "A-1")),
    }
    with pytest.raises(mmcd.InputError, match=r"'A-1', 'A\.1'.*exact_ids=True"):
        mmcd.read(write_tables(tmp_path, tables))
    assert mmcd.read(write_tables(tmp_path, tables), exact_ids=True).overlap().iloc[0, 1] == 1


def test_a_few_ids_that_differ_in_case_stay_apart_and_are_noted():
    data = mmcd.read(
        {"rna": rename_first_ids(RNA, "ab"), "protein": rename_first_ids(PROTEIN, "AB")}
    )
    assert len(data.ids) == 37
    assert "differ in case" in join_notes(data)


def test_samples_that_are_all_na_or_all_zero_are_absent(tmp_path):
    protein = PROTEIN.copy()
    protein.iloc[:6], protein.iloc[6] = np.nan, 0
    data = mmcd.read(
        write_tables(tmp_path, {"rna": RNA, "protein": protein}, format_features_in_rows)
    )
    assert_table_equal(data["protein"], PROTEIN[7:])
    assert get_excluded_names(data.excluded, "sample") == set(PROTEIN.index[:7])


def test_tables_without_ids_are_joined_by_row(tmp_path):
    data = mmcd.read(write_tables(tmp_path, TABLES, lambda t: t.to_csv(index=False, header=False)))
    assert data["rna"].values.tolist() == RNA.to_numpy().tolist()
    assert "numbered by row" in join_notes(data)


def test_outcomes_and_documents_do_not_become_modalities(tmp_path):
    *_, labels = write_tables(tmp_path, TABLES | {"labels": GROUPS.to_frame()})
    (tmp_path / "README.md").write_text("About these files\n")
    data = mmcd.read(sorted(tmp_path.iterdir()))
    assert list(data) == ["protein", "rna"]
    assert "labels was left out" in join_notes(data)
    assert list(mmcd.read({"rna": RNA, "labels": labels})) == ["rna", "labels"]


def test_files_of_one_name_are_named_by_directory(tmp_path):
    paths = [write_tables(tmp_path / name, {"table": table})[0] for name, table in TABLES.items()]
    assert list(mmcd.read(paths)) == ["rna_table", "protein_table"]
    with pytest.raises(mmcd.InputError, match="given twice"):
        mmcd.read([paths[0], paths[0]])


def test_settings_reach_the_modality_that_they_name(tmp_path):
    paths = write_tables(tmp_path, TABLES)
    data = mmcd.read(paths, distance={"rna": "cosine"}, scale=False, weight={"protein": 3})
    expected = [["cosine", False, 1], ["euclidean", False, 3]]
    assert data.summary()[["distance", "scaled", "weight"]].to_numpy().tolist() == expected
    with pytest.raises(mmcd.InputError, match="the modalities are: rna, protein"):
        mmcd.read(paths, weight={"RNA": 2})


@pytest.mark.parametrize("formatter", [pd.DataFrame.to_csv, format_r_names])
def test_a_file_of_distances_is_recognised(formatter, tmp_path):
    distances = abs(RNA.to_numpy()[:, None] - RNA.to_numpy()).sum(axis=2).round(2)
    table = pd.DataFrame(distances, RNA.index, RNA.index.rename(None))
    data = mmcd.read(write_tables(tmp_path, {"protein": PROTEIN, "given": formatter(table)}))
    assert data["given"].kind == "precomputed"
    assert_table_equal(data["given"], table)


@pytest.mark.parametrize("has_header", [False, True])
def test_a_distance_matrix_without_row_labels_is_recognised(has_header, tmp_path):
    distances = abs(RNA.to_numpy()[:, None] - RNA.to_numpy()).sum(axis=2).round(2)
    text = pd.DataFrame(distances, columns=RNA.index).to_csv(index=False, header=has_header)
    modality = mmcd.read(write_tables(tmp_path, {"given": text}))["given"]
    assert (modality.kind, modality.values.tolist()) == ("precomputed", distances.tolist())
    assert modality.ids.equals(RNA.index) == has_header


@pytest.mark.parametrize("suffixes", [("", "-1"), ("", "_db1.metaphlan"), ("_rna", "_protein")])
def test_a_suffix_of_every_id_does_not_block_the_join(suffixes, tmp_path):
    rna, protein = RNA.add_suffix(suffixes[0], axis=0), PROTEIN.add_suffix(suffixes[1], axis=0)
    paths = write_tables(tmp_path, {"rna": rna, "protein": format_features_in_rows(protein)})
    data = mmcd.read(paths)
    assert_table_equal(data["protein"], PROTEIN)
    assert data.present.all(axis=None)
    assert [RNA.index[0], protein.index[0]] in data.aliases.to_numpy().tolist()
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read(paths, exact_ids=True)


def test_different_numeric_suffixes_are_different_samples():
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read({"a": RNA.add_suffix("-1", axis=0), "b": PROTEIN.add_suffix("-2", axis=0)})


def test_modalities_keep_their_settings_preparation_and_records():
    tables = {"rna": RNA.assign(batch=GROUPS), "protein": PROTEIN}
    prepared = mmcd.prepare.most_variable(mmcd.read(tables, distance="cosine"), 5)
    for source in prepared, dict(prepared), {"rna": prepared["rna"], "protein": PROTEIN}:
        modality = mmcd.read(source, missing="mean")["rna"]
        assert (modality.distance, modality.missing) == ("cosine", "mean")
        assert modality.preparation == prepared["rna"].preparation != ()
    assert mmcd.read(prepared)["rna"] is prepared["rna"]
    assert mmcd.read(prepared).excluded["name"].tolist() == ["batch"]
    assert mmcd.read(prepared).notes == prepared.notes


def test_modalities_with_integer_ids_may_cover_different_samples():
    tables = {"rna": RNA.reset_index(drop=True), "protein": PROTEIN[:20].reset_index(drop=True)}
    data = mmcd.Modalities(tables)
    assert mmcd.read(data).present.equals(data.present)
