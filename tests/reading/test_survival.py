"""Which columns are the survival, and when reading must stop and ask."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from reading.cohort import create_cohort, write_tables

import mmcd
from mmcd.reading import align_annotations, get_excluded, read_covariates, read_survival

TABLES, GROUPS = create_cohort()
DATA = mmcd.Modalities(TABLES)
TIME = pd.Series(np.random.default_rng(0).permutation(36) * 30.0 + 10, GROUPS.index)
DIED = GROUPS % 2
VITAL = DIED.map({0: "Alive", 1: "Dead"})
DEATH, VISIT = TIME.where(DIED == 1), TIME.where(DIED == 0)
OTHER = {"PFI": 1 - DIED, "PFI.time": TIME / 3}


def read_columns(directory, columns, **options):
    table = pd.DataFrame({"years_to_birth": 60 + GROUPS} | columns)
    return read_survival(*write_tables(directory, {"clinical": table[::-1]}), DATA, **options)


def assert_survival_equal(survival, time=TIME, event=DIED):
    assert survival["time"].tolist() == pytest.approx(time.tolist())
    assert survival["event"].tolist() == event.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"time": TIME, "status": DIED + 1},
        {"futime": TIME, "fustat": DIED},
        {"Survival": TIME, "Death": DIED},
        {"OS": DIED, "OS.time": TIME} | OTHER,
        {"OS": TIME, "OS_event": DIED == 1},
        {"os_days": TIME, "os_months": (TIME / 30.4).round(2), "vital_status": VITAL},
        {"Overall Survival (Months)": TIME, "Overall Survival Status": DIED.astype(str) + ":X"},
        {"follow_up_years": TIME, "died": DIED.map({0: "no", 1: "yes"})},
        {"vital_status": VITAL, "days_to_death": DEATH, "days_to_last_follow_up": VISIT},
        {"vital_status": DIED, "days_to_death": DEATH, "days_to_last_followup": TIME - DIED},
        {"days_to_death.demographic": DEATH, "days_to_last_follow_up.diagnoses": VISIT},
        {"vital_status": VITAL, "death_days_to": DEATH, "last_contact_days_to": VISIT},
        {"vital_status": VITAL, "days_to_death": DEATH, "days_to_last_known_alive": VISIT},
        {
            "days_to_death": DEATH,
            "days_to_last_followup": VISIT[::2],
            "days_to_last_known_alive": VISIT[1::2],
        },
        {"surv_time": TIME, "surv_status": DIED},
        {"AVAL": TIME, "CNSR": (1 - DIED) * (1 + GROUPS)},
        {"time": TIME, "censoring": DIED.map({0: "censored", 1: "dead"})},
        {"_PATIENT": "P" + TIME.index, "_EVENT": DIED, "_TIME_TO_EVENT": TIME, "_cohort": "x"},
        {"_PATIENT": "P" + TIME.index, "_OS": TIME, "_OS_IND": DIED},
        {
            "OS_MONTHS": None,
            "OS_STATUS": VITAL,
            "DAYS_TO_DEATH": DEATH,
            "DAYS_LAST_FOLLOWUP": VISIT,
        },
    ],
    ids=" ".join,
)
def test_overall_survival_is_found(columns, tmp_path):
    assert_survival_equal(read_columns(tmp_path, columns))


@pytest.mark.parametrize(
    "options", [{"endpoint": "PFI"}, {"endpoint": "pfi"}, {"time": "PFI.time"}]
)
def test_another_endpoint_can_be_chosen(options, tmp_path):
    assert_survival_equal(
        read_columns(tmp_path, {"OS": DIED, "OS.time": TIME} | OTHER, **options), TIME / 3, 1 - DIED
    )


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"vital_status": DIED}, "survival time. Name it with `time="),
        ({"vital_status": DIED, "age_years": TIME, "year": 2001}, "Name it with `time="),
        ({"time": TIME, "censored": 1 - DIED}, "1 or yes usually means censored"),
        ({"time": TIME, "days": TIME[::-1].to_numpy(), "event": DIED}, "'time', 'days' could"),
        (OTHER, "endpoint=` from 'PFI'"),
        ({"vital_status": VITAL, "days_to_death": DEATH}, "follow-up"),
        ({"days_to_death": DEATH}, "follow-up"),
        ({"time": DEATH, "event": DIED}, "follow-up"),
        ({"vital_status": VITAL, "days_to_death": DEATH.fillna(0)}, "follow-up"),
        ({"vital_status": VITAL, "days_to_last_follow_up": VISIT}, "time to death"),
    ],
)
def test_ambiguous_headings_name_the_option(columns, message, tmp_path):
    with pytest.raises(mmcd.InputError, match=message):
        read_columns(tmp_path, columns)


def test_columns_under_any_name_can_be_named(tmp_path):
    columns = {"tod": DEATH, "seen": VISIT, "outcome": VITAL}
    assert_survival_equal(read_columns(tmp_path, columns, time="tod,seen", event="outcome"))
    with pytest.raises(mmcd.InputError, match="event='x'` is not one of its columns"):
        read_columns(tmp_path, columns, time="tod", event="x")


@pytest.mark.parametrize("tables", [("", ""), ("demographic.", "diagnoses.")])
def test_the_gdcs_row_for_each_treatment_counts_once(tables, tmp_path):
    columns = {"vital_status": VITAL, "days_to_death": DEATH}
    frame = pd.DataFrame(columns).add_prefix(tables[0])
    frame[f"{tables[1]}days_to_last_follow_up"] = VISIT
    frame = frame.reset_index(names="cases.submitter_id" if tables[0] else "case_submitter_id")
    rows = pd.concat([frame.assign(treatment_type=kind) for kind in ("Drug", "Radiation")])
    (path,) = write_tables(tmp_path, {"clinical": rows.to_csv(sep="\t", index=False, na_rep="'--")})
    assert_survival_equal(read_survival(path, DATA))


@pytest.mark.parametrize("own, given", [("-01A-11R", ""), ("", "-01"), ("-01A-11R", "-01B")])
def test_barcodes_match_by_sample_or_patient(own, given, tmp_path):
    patients = pd.Index([f"TCGA-ZZ-A{number:03d}" for number in range(36)], name="sample")
    table = pd.DataFrame({"OS": DIED, "OS.time": TIME}).set_axis(patients + given)
    normals = [table[:3].set_axis(patients[:3] + "-11") * 0] if given else []
    (path,) = write_tables(
        tmp_path, {"clinical": pd.concat([*normals, table]).assign(_PATIENT="x")}
    )
    data = mmcd.Modalities({"rna": TABLES["rna"].set_axis(patients + own)})
    assert_survival_equal(read_survival(path, data))


def test_numeric_ids_match_and_row_numbers_do_not(tmp_path):
    numbers = pd.Index(range(1, 37), name="RID")
    data = mmcd.read(write_tables(tmp_path, {"rna": TABLES["rna"].set_axis(numbers)}))
    table = pd.DataFrame({"time": TIME, "event": DIED}).set_axis(numbers)[::-1].reset_index()
    for source in table, *write_tables(tmp_path, {"clinical": table.set_axis(range(1, 37))}):
        assert_survival_equal(read_survival(source, data))


def test_one_table_gives_the_covariates_without_the_outcomes(tmp_path):
    columns = {"age": 60 + GROUPS, "OS": DIED, "OS.time": TIME, "vital_status": VITAL} | OTHER
    table = pd.DataFrame(columns | {"uuid": GROUPS.index + "x", "sex": "F"})
    assert list(read_covariates(*write_tables(tmp_path, {"clinical": table}), DATA)) == [
        "age",
        "sex",
    ]


def test_a_table_of_only_survival_gives_no_covariates_however_often_it_is_read():
    covariates = read_covariates(pd.DataFrame({"OS": DIED, "OS.time": TIME}), DATA)
    assert covariates.shape == read_covariates(covariates, DATA).shape == (36, 0)


@pytest.mark.parametrize("heading", ["censorship", "os_cens", "Censored", "is_alive", "survived"])
@pytest.mark.parametrize("flags", [(0, 1), ("no", "yes"), (False, True)], ids=str)
def test_a_censoring_flag_is_never_read_as_the_event(heading, flags, tmp_path):
    columns = {"time": TIME, heading: DIED.map({1: flags[0], 0: flags[1]})}
    with pytest.raises(mmcd.InputError, match=r"means censored.*event_value="):
        read_columns(tmp_path, columns, event=heading)
    assert_survival_equal(read_columns(tmp_path, columns, event=heading, event_value=flags[0]))
    frame = pd.DataFrame(columns)
    assert_survival_equal(read_survival(frame, DATA, event=heading, event_value=flags[0]))


@pytest.mark.parametrize("event_value, expected", [(2, [2]), ("2", [2]), ([1, 2], [1, 2])])
def test_three_statuses_need_the_event_value(event_value, expected, tmp_path):
    columns = {"time": TIME, "status": GROUPS}
    with pytest.raises(mmcd.InputError, match="event_value="):
        read_columns(tmp_path, columns)
    with pytest.raises(mmcd.InputError, match="event_value=7` is not in 'status'"):
        read_columns(tmp_path, columns, event_value=7)
    survival = read_columns(tmp_path, columns, event_value=event_value)
    assert_survival_equal(survival, event=GROUPS.isin(expected))


@pytest.mark.parametrize("unknown", ["-Inf", "Inf", "NA", "not reported"])
def test_samples_with_an_unknown_time_are_excluded(unknown, tmp_path):
    times = TIME.astype(object).mask(np.arange(36) < 2, unknown)
    survival = read_columns(tmp_path, {"time": times, "event": DIED})
    assert_survival_equal(survival, TIME[2:], DIED[2:])
    assert get_excluded(survival)["name"].tolist() == TIME.index[:2].tolist()


@pytest.mark.parametrize(
    "columns, unit",
    [
        ({"OS_MONTHS": TIME, "OS_STATUS": DIED}, "months"),
        ({"days_to_death": DEATH, "days_to_last_follow_up": VISIT}, "days"),
        ({"AVAL": TIME, "AVALU": "YEARS", "CNSR": 1 - DIED}, "years"),
        ({"OS.time": TIME, "OS": DIED}, None),
    ],
)
def test_the_time_unit_and_the_records_survive_a_second_alignment(columns, unit, tmp_path):
    survival = read_columns(tmp_path, columns)
    assert survival.attrs["time_unit"] == unit
    assert align_annotations("survival", survival, DATA, read_survival).attrs == survival.attrs
    assert len(pd.concat([survival, survival])) == 72


def test_a_column_selector_names_the_time_and_the_event(tmp_path):
    (path,) = write_tables(tmp_path, {"clinical": pd.DataFrame({"a": TIME, "b:c": DIED})})
    assert_survival_equal(read_survival(f"{path}:a,b:c", DATA))
    assert list(read_covariates(f"{path}:b:c", DATA)) == ["b:c"]
    with pytest.raises(mmcd.InputError, match="has no column 'd'"):
        read_covariates(f"{path}:d", DATA)


def test_the_only_sheet_that_fits_is_used_and_two_need_the_option(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "clinical.xlsx") as workbook:
        pd.DataFrame({"Column": ["OS", "age"], "Meaning": "x"}).to_excel(workbook, sheet_name="Key")
        pd.DataFrame({"OS": DIED, "OS.time": TIME, "age": 50}).to_excel(workbook, sheet_name="Main")
        pd.DataFrame(OTHER | {"bmi": 20.5}).to_excel(workbook, sheet_name="More")
    assert_survival_equal(read_survival(path, DATA))
    assert_survival_equal(read_survival(path, DATA, endpoint="PFI"), TIME / 3, 1 - DIED)
    with pytest.raises(mmcd.InputError, match=r"'Key', 'Main', 'More'.*sheet="):
        read_covariates(path, DATA)
    assert list(read_covariates(path, DATA, sheet="More")) == ["bmi"]


@pytest.mark.parametrize("suffix, writer", [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_statistics_packages_files_are_read(suffix, writer, tmp_path):
    frame = pd.DataFrame({"time": TIME, "status": DIED, "site": GROUPS}).reset_index()
    labels = {"status": {0: "Alive", 1: "Dead"}, "site": dict(enumerate("abc"))}
    options = {} if suffix == "xpt" else {"variable_value_labels": labels}
    path = tmp_path / f"clinical.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(frame, str(path), **options)
    assert_survival_equal(read_survival(path, DATA))
    assert set(read_covariates(path, DATA)["site"]) == (set("abc") if options else {0, 1, 2})
