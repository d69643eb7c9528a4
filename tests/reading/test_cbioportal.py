"""A cBioPortal study is read as its meta files, case lists and gene panels declare."""

import numpy as np
import pandas as pd
import pytest
from reading.cohort import assert_table_equal, create_cohort, get_excluded_names

import mmcd
from mmcd.reading import read_covariates, read_survival

TABLES, GROUPS = create_cohort(mrna=12, mirna=6)
MUTATED = (TABLES["mrna"] > 10).astype(float)
IDS = MUTATED.index


def write_profile(directory, name, alteration, datatype, table, preamble="", **fields):
    text = preamble + table.to_csv(sep="\t", index=False)
    (directory / f"data_{name}.txt").write_text(text)
    fields |= {"cancer_study_identifier": "study", "genetic_alteration_type": alteration}
    fields |= {"datatype": datatype, "data_filename": f"data_{name}.txt"}
    lines = (f"{key}: {value}\n" for key, value in fields.items())
    (directory / f"meta_{name}.txt").write_text("".join(lines))


def write_matrix(directory, name, alteration, datatype, table, **fields):
    matrix = table.T.reset_index(names="Hugo_Symbol")
    write_profile(directory, name, alteration, datatype, matrix, **fields)


def write_mutations(directory, mutated):
    pairs = mutated.rename_axis(index="Tumor_Sample_Barcode", columns="Hugo_Symbol").stack()
    maf = pairs[pairs == 1].index.to_frame()
    write_profile(directory, "mutations", "MUTATION_EXTENDED", "MAF", maf, stable_id="mutations")


def test_a_study_yields_one_profile_of_each_assay(tmp_path):
    write_matrix(tmp_path, "a", "MRNA_EXPRESSION", "CONTINUOUS", TABLES["mirna"], stable_id="mirna")
    write_matrix(tmp_path, "b", "MRNA_EXPRESSION", "CONTINUOUS", TABLES["mrna"], stable_id="mrna")
    write_matrix(tmp_path, "z", "MRNA_EXPRESSION", "Z-SCORE", TABLES["mrna"])
    write_matrix(tmp_path, "segments", "COPY_NUMBER_ALTERATION", "SEG", TABLES["mrna"])
    ancestry = {"generic_assay_type": "GENETIC_ANCESTRY"}
    write_matrix(tmp_path, "g", "GENERIC_ASSAY", "LIMIT-VALUE", TABLES["mrna"], **ancestry)
    write_mutations(tmp_path, MUTATED)
    for source in tmp_path, sorted(tmp_path.iterdir()):
        data = mmcd.read(source)
        assert list(data) == ["data_a", "data_b", "data_mutations"]
        expected = {"data_z.txt", "data_segments.txt", "data_g.txt"}
        assert get_excluded_names(data.excluded, "file") == expected


def test_sequenced_samples_without_a_variant_are_all_zero(tmp_path):
    mutated = MUTATED.mul(np.arange(36) >= 5, axis=0)
    write_mutations(tmp_path, mutated)
    write_matrix(tmp_path, "rna", "MRNA_EXPRESSION", "CONTINUOUS", TABLES["mrna"])
    (tmp_path / "case_lists").mkdir()
    for name, ids in ("sequenced", IDS[1:]), ("all", IDS):
        text = f"stable_id: study_{name}\ncase_list_ids: {'\t'.join(ids)}\n"
        (tmp_path / "case_lists" / f"cases_{name}.txt").write_text(text)
    for source in tmp_path, sorted(tmp_path.iterdir()), tmp_path / "data_mutations.txt":
        assert_table_equal(mmcd.read(source)["data_mutations"], mutated[1:])


@pytest.mark.parametrize("has_panel_file", [True, False])
def test_a_gene_outside_a_samples_panel_is_missing(has_panel_file, tmp_path):
    expected = MUTATED.copy()
    expected.iloc[:18, 6:] = np.nan
    write_mutations(tmp_path, expected)
    panels = pd.DataFrame({"SAMPLE_ID": IDS, "mutations": ["SMALL"] * 18 + ["WES"] * 18})
    write_profile(tmp_path, "gene_matrix", "GENE_PANEL_MATRIX", "GENE_PANEL_MATRIX", panels)
    if has_panel_file:
        expected.iloc[:18, 6] = 0
        text = f"stable_id: SMALL\ngene_list: {'\t'.join(MUTATED.columns[:7])}\n"
        (tmp_path / "data_gene_panel_small.txt").write_text(text)
    data = mmcd.read(tmp_path)
    assert_table_equal(data["data_mutations"], expected)
    assert ("'SMALL' are unknown" in " ".join(data.notes)) != has_panel_file


def test_the_clinical_files_that_the_meta_files_name_are_joined(tmp_path):
    patients = "P" + IDS.str[-4:]
    preamble = "#a\tb\tc\n#a\tb\tc\n#STRING\tSTRING\t{}\n#1\t1\t1\n"
    outcomes = {"PATIENT_ID": patients, "OS_STATUS": "1:DECEASED", "OS_MONTHS": range(36)}
    samples = pd.DataFrame({"PATIENT_ID": patients, "SAMPLE_ID": IDS, "TMB": 2})
    outcomes = pd.DataFrame(outcomes)[::-1]
    write_profile(
        tmp_path, "p", "CLINICAL", "PATIENT_ATTRIBUTES", outcomes, preamble.format("STRING")
    )
    write_profile(
        tmp_path, "s", "CLINICAL", "SAMPLE_ATTRIBUTES", samples, preamble.format("NUMBER")
    )
    data = mmcd.Modalities(TABLES)
    for source in tmp_path, tmp_path / "data_p.txt":
        assert read_survival(source, data)["time"].tolist() == list(range(36))
        assert read_covariates(source, data).dtypes.to_dict() == {"TMB": "Float64"}
