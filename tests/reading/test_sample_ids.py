"""Which column and which axis hold the samples: the right ones, or a stop that names the option."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading.cohort import assert_table_equal, create_cohort, get_excluded_names, write_tables

import mmcd

TABLES, GROUPS = create_cohort()
RNA, PROTEIN = TABLES.values()
ORDER = np.random.default_rng(0).permutation(36)


def write_csv_files(directory, frames):
    return write_tables(directory, {name: frame.to_csv() for name, frame in frames.items()})


def write_parquet_files(directory, frames):
    for name, frame in frames.items():
        frame.to_parquet(directory / f"{name}.parquet")
    return [directory / f"{name}.parquet" for name in frames]


def create_pandas_source(index_col):
    def source(directory, frames):
        return {
            p.stem: pd.read_csv(p, index_col=index_col) for p in write_csv_files(directory, frames)
        }

    return source


SOURCES = pytest.mark.parametrize(
    "source",
    [
        write_csv_files,
        write_parquet_files,
        lambda _, frames: frames,
        create_pandas_source(None),
        create_pandas_source(0),
    ],
    ids=["csv", "parquet", "frames", "read_csv", "index_col"],
)


def with_text_ids(modality):
    return mmcd.Modality(modality.to_frame().rename(str))


@SOURCES
@pytest.mark.parametrize(
    "heading, numbers",
    [("record_id", np.arange(1, 37)), ("SEQN", 93700 + 7 * ORDER), ("Nr", 5 + ORDER**2)],
)
@pytest.mark.parametrize("rows", ["renumbered", "filtered", "counts"])
def test_numeric_ids_join_the_tables_and_row_numbers_never_do(
    source, heading, numbers, rows, tmp_path
):
    tables = {name: t.set_axis(pd.Index(numbers, name=heading)) for name, t in TABLES.items()}
    if rows == "counts":
        tables = {name: (2**table).round().astype(int) for name, table in tables.items()}
    frames = {
        "rna": tables["rna"].reset_index(),
        "protein": tables["protein"].iloc[ORDER].reset_index(),
    }
    if rows == "filtered":
        frames = {name: frame.drop([3, 9]) for name, frame in frames.items()}
    data = mmcd.read(source(tmp_path, frames))
    for name, frame in frames.items():
        assert_table_equal(with_text_ids(data[name]), frame.set_index(heading).rename(str))


@SOURCES
@pytest.mark.parametrize("first", [100, 100_000])
def test_row_numbers_do_not_replace_unmatched_ids(source, first, tmp_path):
    frames = {
        name: table.set_axis(pd.Index(first * at + ORDER, name="MRN")).reset_index()
        for at, (name, table) in enumerate(TABLES.items(), 1)
    }
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read(source(tmp_path, frames))


@pytest.mark.parametrize("counter", ["No", "id"])
def test_ids_are_preferred_to_a_named_row_counter(counter, tmp_path):
    frames = {"rna": RNA, "protein": PROTEIN.iloc[ORDER]}
    frames = {n: t.reset_index(names="code").rename_axis(counter) for n, t in frames.items()}
    assert_table_equal(mmcd.read(write_csv_files(tmp_path, frames))["protein"], PROTEIN)


def test_two_columns_that_pair_the_rows_differently_are_named_with_the_option(tmp_path):
    wells = [f"A{number}" for number in range(36)]
    frames = {"rna": RNA.assign(well=wells), "protein": PROTEIN.assign(well=wells[::-1])}
    paths = write_csv_files(
        tmp_path, {name: frame.rename_axis("code") for name, frame in frames.items()}
    )
    with pytest.raises(mmcd.InputError, match=r"'code', 'well'.*id_column='code'"):
        mmcd.read(paths)
    assert_table_equal(mmcd.read(paths, id_column="code")["protein"], PROTEIN)
    with pytest.raises(mmcd.InputError, match="not a column of"):
        mmcd.read(paths, id_column="barcode")


@SOURCES
def test_two_visits_that_share_their_proteins_are_never_clustered_by_protein(source, tmp_path):
    frames = {"before": RNA.T, "after": RNA.T.iloc[:, ORDER] + 1}
    given = source(tmp_path, {n: t.rename_axis(columns=None) for n, t in frames.items()})
    with pytest.raises(mmcd.InputError, match="orientation='features_in_rows'"):
        mmcd.read(given)
    assert_table_equal(mmcd.read(given, orientation="features_in_rows")["after"], RNA + 1)


@SOURCES
@pytest.mark.parametrize("shared", [["age"], ["age", "bmi", "weight"]])
def test_a_few_shared_columns_do_not_join_two_cohorts(source, shared, tmp_path):
    frames = {"rna": RNA, "protein": PROTEIN.rename("other {}".format)}
    frames = {
        n: t.assign(**dict.fromkeys(shared, 50.5)).rename_axis(None) for n, t in frames.items()
    }
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read(source(tmp_path, frames))


@pytest.mark.parametrize("heading", ["sample", "eid", "Name", "code", "Patient ID", "country"])
def test_a_single_table_with_an_ordinary_heading_has_samples_in_rows(heading, tmp_path):
    assert_table_equal(
        mmcd.read(write_csv_files(tmp_path, {"x": RNA.rename_axis(heading)}))["x"], RNA
    )


NAMED = RNA.set_axis([f"{letter}ase" for letter in "ABCDEFGHIJKL"], axis=1) + 3 * np.arange(12)


@SOURCES
def test_a_single_table_of_ids_by_variables_needs_no_heading(source, tmp_path):
    assert_table_equal(mmcd.read(source(tmp_path, {"x": NAMED.rename_axis(None)}))["x"], NAMED)


@SOURCES
@pytest.mark.parametrize("heading", [None, "X", "Analyt", "tracking_id"])
def test_many_names_under_a_row_of_codes_are_not_taken_for_samples(source, heading, tmp_path):
    frame = pd.concat([NAMED.T.rename(index=f"{{}} {kind}".format) for kind in "abcd"])
    with pytest.raises(mmcd.InputError, match="orientation="):
        mmcd.read(source(tmp_path, {"x": frame.rename_axis(index=heading, columns=None)}))


def test_survival_beside_an_assay_is_left_out_and_the_assay_is_not(tmp_path):
    frames = {"rna": RNA.assign(OS_MONTHS=ORDER + 0.5, OS_STATUS=ORDER % 2), "protein": PROTEIN}
    assert_table_equal(mmcd.read(write_csv_files(tmp_path, frames))["rna"], RNA)


def test_rows_with_distinct_means_are_not_assumed_to_be_samples(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 3, (500, 1)) + rng.normal(size=(500, 36))
    frame = pd.DataFrame(values, pd.Index([f"m{i}" for i in range(500)], name="Name"), RNA.index)
    with pytest.raises(mmcd.InputError, match="orientation="):
        mmcd.read(write_csv_files(tmp_path, {"x": frame}))


def test_dataframes_with_the_same_variables_keep_their_samples_in_rows():
    for columns in list("abcdefghijkl"), [f"x{i}" for i in range(12)], range(12):
        frame = RNA.rename_axis(None).set_axis(columns, axis=1)
        assert_table_equal(mmcd.read({"a": frame, "b": frame * 2})["b"], frame * 2)


def test_feature_annotation_is_recognised_by_its_heading_pattern(tmp_path):
    extra = {"mass": 1.5, "Formula": "C6H12O6", "score": range(12)}
    frame = pd.concat([pd.DataFrame(extra, RNA.columns), RNA.T], axis=1).assign(padj=0.1)
    frame["MS2 score"] = 0.5
    data = mmcd.read(write_csv_files(tmp_path, {"rna": frame, "protein": PROTEIN}))
    assert_table_equal(data["rna"], RNA)


PATIENTS = pd.Index([f"TCGA-ZZ-A{number:03d}" for number in range(36)])


def test_barcodes_join_at_the_sample_and_keep_tumour_and_normal_apart(tmp_path):
    rna = RNA.set_axis(PATIENTS + "-01A-11R-A00Z-07")
    normal = (RNA[:2] + 5).set_axis(PATIENTS[:2] + "-11A-01R-A00Z-07")
    duplicate = (RNA[:1] + 9).set_axis(PATIENTS[:1] + "-01B-11R-A00Z-07")
    frames = {
        "rna": pd.concat([duplicate, normal, rna]).T,
        "protein": PROTEIN.set_axis((PATIENTS + "-01").str.replace("-", ".")).T,
        "by_patient": PROTEIN.set_axis(PATIENTS),
    }
    data = mmcd.read(write_csv_files(tmp_path, frames))
    samples = PATIENTS + "-01"
    both = samples.append(PATIENTS[:2] + "-11")
    assert_table_equal(data["rna"], pd.concat([RNA, RNA[:2] + 5]).set_axis(both))
    assert_table_equal(data["protein"], PROTEIN.set_axis(samples))
    assert_table_equal(data["by_patient"], pd.concat([PROTEIN, PROTEIN[:2]]).set_axis(both))
    assert get_excluded_names(data.excluded, "sample") == set(duplicate.index)
    assert [samples[0], rna.index[0]] in data.aliases.to_numpy().tolist()


def test_a_file_is_not_left_out_for_its_name_alone(tmp_path):
    outcome = pd.DataFrame({"OS_MONTHS": 5.5, "OS_STATUS": GROUPS % 2})
    tables = {"rna": RNA, "groups_metabolites": PROTEIN, "labels": RNA * 2, "clinic": outcome}
    assert list(mmcd.read(write_tables(tmp_path, tables))) == [
        "rna",
        "groups_metabolites",
        "labels",
    ]


@pytest.mark.parametrize("heading", ["Name", "tube"])
def test_a_few_scattered_numbers_are_ids_if_they_join_the_tables(heading, tmp_path):
    ids = pd.Index(1000 + np.random.default_rng(0).choice(9000, 36, replace=False)).astype(str)
    protein = PROTEIN.set_axis(ids).rename_axis(heading)[::-2]
    data = mmcd.read(write_csv_files(tmp_path, {"rna": RNA.set_axis(ids), "protein": protein}))
    assert_table_equal(mmcd.Modality(data["protein"].to_frame().rename(str)), protein)


SAVE_OPTIONS = st.fixed_dictionaries(
    {
        "is_transposed": st.booleans(),
        "heading": st.sampled_from([None, "id", "Name", "code", "own"]),
        "row_numbers": st.booleans(),
        "dotted": st.booleans(),
        "dropped": st.integers(0, 8),
        "container": st.sampled_from([",", "\t", ";", "utf-16", "parquet", "frame"]),
    }
)


@settings(max_examples=30)
@given(
    all_options=st.tuples(SAVE_OPTIONS, SAVE_OPTIONS),
    id_style=st.sampled_from(["PT-{}", "{}", "K{}b", "sample_{}"]),
    features=st.sampled_from([("a{}", "b{}"), ("Q{}X", "Q{}X"), ("gene{}", "gene{}")]),
    seed=st.integers(0, 99),
)
def test_any_serialisation_yields_the_same_samples_or_an_error(
    all_options, id_style, features, seed, tmp_path_factory
):
    directory, rng = tmp_path_factory.mktemp("saved"), np.random.default_rng(seed)
    ids = [id_style.format(number) for number in 1000 + rng.choice(9000, 36, replace=False)]
    source, expected = {}, {}
    for name, options, feature in zip(TABLES, all_options, features, strict=True):
        table = TABLES[name].set_axis(ids).iloc[rng.permutation(36)[options["dropped"] :]]
        expected[name] = table = table.set_axis(
            map(feature.format, range(7, 7 + table.shape[1])), axis=1
        )
        table = table.rename(lambda one: one.replace("-", ".")) if options["dotted"] else table
        table = table.T if options["is_transposed"] else table
        own = "feature" if options["is_transposed"] else "sample"
        table = table.rename_axis(own if options["heading"] == "own" else options["heading"])
        table = table.reset_index() if options["row_numbers"] else table
        source[name] = write_container(table, directory / name, options["container"])
    try:
        data = mmcd.read(source)
    except mmcd.InputError as error:
        assert "orientation=" in str(error)
        assert features[0] == features[1], "only the samples are shared, so the join settles it"
        return
    for name, table in expected.items():
        actual = data[name].to_frame().rename(lambda one: str(one).replace(".", "-"))
        assert_table_equal(mmcd.Modality(actual), table)


def write_container(table, path, container):
    if container == "frame":
        return table
    if container == "parquet":
        table.to_parquet(path := path.with_suffix(".parquet"))
    elif container == "utf-16":
        table.to_csv(path, sep="\t", encoding="utf-16")
    else:
        table.to_csv(path, sep=container, decimal="," if container == ";" else ".")
    return path


def test_two_cohorts_with_correlated_feature_means_are_not_transposed(tmp_path):
    table = (RNA + 10 * np.arange(12)).rename_axis(None).add_suffix("Q")
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.read(write_csv_files(tmp_path, {"a": table[:18], "b": table[18:]}))


@pytest.mark.parametrize("heading", ["patient", "code"])
def test_repeated_measures_are_not_taken_for_samples(heading, tmp_path):
    visits = pd.concat([RNA.assign(visit="first"), RNA.assign(visit="second")])
    with pytest.raises(mmcd.InputError, match="appears more than once"):
        mmcd.read(write_csv_files(tmp_path, {"x": visits.rename_axis(heading)}))


def test_a_files_ids_are_text_in_whatever_column(tmp_path):
    frame = RNA.reset_index(drop=True).assign(MRN=7_000_000 + ORDER)
    assert mmcd.read(write_csv_files(tmp_path, {"x": frame})).ids.tolist() == list(
        map(str, frame["MRN"])
    )


def test_the_samples_ids_are_preferred_to_their_patients(tmp_path):
    frame = RNA.reset_index().set_axis(pd.Index([f"P{i // 2}" for i in range(36)], name="patient"))
    assert_table_equal(mmcd.read(write_csv_files(tmp_path, {"x": frame}))["x"], RNA)
