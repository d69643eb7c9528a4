"""Covariates, known labels and survival."""

import pandas as pd
import pytest
from reading.cohort import (
    create_cohort,
    format_csv,
    format_r_names,
    format_spreadsheet,
    write_tables,
)

import mmcd
from mmcd.reading import (
    align_annotations,
    get_excluded,
    read_annotations,
    read_covariates,
    read_labels,
    read_survival,
)
from mmcd.types.covariates import is_measurement

TABLES, GROUPS = create_cohort()
DATA = mmcd.Modalities(TABLES)
SURVIVAL = pd.DataFrame({"time": range(100, 136), "event": GROUPS % 2}, GROUPS.index)


def format_cbioportal(table):
    status = table["event"].map({0: "0:LIVING", 1: "1:DECEASED"})
    named = pd.DataFrame({"OS_STATUS": status, "OS_MONTHS": table["time"], "SEX": "Female"})
    above = (
        "#Patient Identifier\tStatus\tMonths\tSex\n#STRING\tSTRING\tNUMBER\tSTRING\n#1\t1\t1\t1\n"
    )
    return above + named.rename_axis("PATIENT_ID").to_csv(sep="\t")


def format_two_headers(table):
    return f"Details,Values{',' * (table.shape[1] - 1)}\n{format_csv(table)}"


@pytest.mark.parametrize(
    "formatter",
    [format_csv, format_r_names, format_spreadsheet, format_cbioportal, format_two_headers],
)
def test_survival_is_aligned_by_id_in_every_layout(formatter, tmp_path):
    (path,) = write_tables(tmp_path, {"survival": SURVIVAL[::-1]}, formatter)
    pd.testing.assert_frame_equal(read_survival(path, DATA), SURVIVAL, check_dtype=False)


@pytest.mark.parametrize(
    "formatter", [format_csv, format_r_names, format_spreadsheet, format_two_headers]
)
@pytest.mark.parametrize("known", [GROUPS, "type " + GROUPS.astype(str)], ids=["numbers", "words"])
def test_labels_are_text_by_id(known, formatter, tmp_path):
    (path,) = write_tables(tmp_path, {"labels": known.to_frame()[::-1]}, formatter)
    assert read_labels(path, DATA)["group"].to_dict() == known.astype(str).to_dict()


@pytest.mark.parametrize(
    "table, message",
    [
        (SURVIVAL.assign(event=GROUPS), "1 for an event or 0"),
        (SURVIVAL.assign(time=-1), "zero or more"),
        (SURVIVAL.rename(columns={"time": "age"}), "the survival time. Name it with `time="),
        (SURVIVAL.iloc[[0, 1, 1]], "is repeated"),
        (SURVIVAL.rename(lambda name: f"other{name}"), "no sample id in common"),
    ],
)
def test_invalid_survival_is_refused(table, message, tmp_path):
    with pytest.raises(mmcd.InputError, match=rf"survival\.csv: .*{message}"):
        read_survival(*write_tables(tmp_path, {"survival": table}), DATA)


def test_a_table_without_a_header_does_not_lose_its_first_sample(tmp_path):
    (path,) = write_tables(
        tmp_path, {"labels": ("type " + GROUPS.astype(str)).to_csv(header=False)}
    )
    with pytest.raises(mmcd.InputError, match="add a header"):
        read_labels(path, DATA)


def test_covariates_keep_their_dtypes_and_note_their_coverage(tmp_path):
    table = pd.DataFrame({"batch": ["a", "b"] * 18, "age": range(36)}, GROUPS.index)[:30]
    covariates = read_annotations(*write_tables(tmp_path, {"covariates": table}), DATA)
    pd.testing.assert_frame_equal(covariates, table)
    assert "covers 30 of the 36" in covariates.attrs["notes"][0]


CODES = pd.DataFrame({"cage": 101 + GROUPS * 7, "day": GROUPS * 7}).rename_axis("PATIENT_ID")
HEADER, BODY = CODES.to_csv(sep="\t").split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        f"#a\tb\tc\n#a\tb\tc\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\n{HEADER}\n{BODY}",
        f"sample-id\tcage\tday\n#q2:types\tcategorical\tnumeric\n{BODY}",
        f"#SampleID\tcage\tday\n#q2:types\tCategorical\tNumeric\n#a comment\t\t\n{BODY}",
    ],
    ids=["cBioPortal", "QIIME 2", "QIIME 1"],
)
def test_declared_types_override_inferred_ones(text, tmp_path):
    covariates = read_covariates(*write_tables(tmp_path, {"clinical": text}), DATA)
    for table in covariates, align_annotations("covariates", covariates, DATA, read_covariates):
        assert table.dtypes.astype(str).to_dict() == {"cage": "category", "day": "Float64"}
        assert table.astype(int).to_numpy().tolist() == CODES.to_numpy().tolist()
        assert [is_measurement(table[name]) for name in table] == [False, True]


@pytest.mark.parametrize(
    "flag, values",
    [
        ("diagnoses.diagnosis_is_primary_disease", ("true", "false")),
        ("classification_of_tumor", ("primary", "metastasis")),
    ],
)
def test_gdc_covariates_are_those_of_the_primary_diagnosis(flag, values, tmp_path):
    primary = pd.DataFrame({"vital_status": "Alive", "age": 40 + GROUPS, flag: values[0]})
    diagnoses = pd.concat([primary[:2].assign(age=99, **{flag: values[1]}), primary])
    rows = pd.concat([diagnoses.assign(treatment=name) for name in ("Drug", "Radiation")])
    (path,) = write_tables(tmp_path, {"clinical": rows.rename_axis("cases.submitter_id")})
    covariates = read_covariates(path, DATA)
    assert covariates["age"].tolist() == primary["age"].tolist()
    assert get_excluded(covariates)["axis"].tolist() == ["row"] * 4 + ["column"]


def test_geo_characteristics_are_matched_by_name_and_need_no_matrix(tmp_path):
    characteristics = [[f"age: {40 + group}", "sex: F"] for group in GROUPS]
    characteristics[0] = ["sex: M", ""]
    rows = [["!Sample_title", *GROUPS.index], ["!Sample_geo_accession", *("GSM" + GROUPS.index)]]
    rows += [
        ["!Sample_characteristics_ch1", *cells] for cells in zip(*characteristics, strict=True)
    ]
    text = '!Series_title\t"A"\n\n' + pd.DataFrame(rows).to_csv(sep="\t", header=False, index=False)
    covariates = read_covariates(*write_tables(tmp_path, {"series": text}), DATA)
    assert covariates["sex"].tolist() == ["M"] + ["F"] * 35
    assert covariates["age"].dropna().tolist() == (40 + GROUPS[1:]).tolist()


def test_redcap_events_collapse_to_one_row_per_record(tmp_path):
    baseline = pd.DataFrame({"redcap_event_name": "baseline", "age": 40 + GROUPS, "weight": 70})
    later = pd.DataFrame({"redcap_event_name": "month_6", "score": GROUPS, "weight": 72})
    (path,) = write_tables(tmp_path, {"export": pd.concat([baseline, later])})
    covariates = read_covariates(path, DATA)
    assert covariates.to_dict() == {"age": (40 + GROUPS).to_dict(), "score": GROUPS.to_dict()}
    assert "weight" in get_excluded(covariates)["name"].tolist()


def test_repeated_headings_are_numbered(tmp_path):
    table = CODES.set_axis(["Term", "Term"], axis=1)
    covariates = read_covariates(*write_tables(tmp_path, {"study": table}), DATA)
    assert list(covariates) == ["Term", "Term (2)"]


@pytest.mark.parametrize("heading, options", [("SampleID", {}), ("tube", {"id_column": "tube"})])
def test_decimal_ids_stay_distinct(heading, options, tmp_path):
    ids = [f"2.{number}" for number in range(1, 37)]
    text = pd.DataFrame({"age": range(40, 76), heading: ids})[::-1].to_csv(index=False)
    data = mmcd.Modalities({"rna": TABLES["rna"].set_axis(ids)})
    covariates = read_covariates(*write_tables(tmp_path, {"clinical": text}), data, **options)
    assert covariates["age"].tolist() == list(range(40, 76))


@pytest.mark.parametrize("data_suffix, table_suffix", [("-1", ""), ("", "_clin.v2")])
def test_a_shared_suffix_does_not_block_the_alignment(data_suffix, table_suffix):
    data = mmcd.Modalities({"rna": TABLES["rna"].add_suffix(data_suffix, axis=0)})
    covariates = read_covariates(CODES[::-1].add_suffix(table_suffix, axis=0), data)
    assert covariates.index.equals(data.ids)
    assert covariates["day"].tolist() == CODES["day"].tolist()


def test_categories_that_differ_only_in_case_are_noted():
    table = pd.DataFrame({"sex": ["MALE", *["male"] * 35], "empty": None}, GROUPS.index)
    assert "'MALE', 'male' in 'sex'" in read_annotations(table, DATA).attrs["notes"][0]
