"""However a text table was saved, the same values come back, or an error that says why not."""

import bz2
import csv
import gzip
import lzma
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.cohort import (
    assert_table_equal,
    create_cohort,
    format_csv,
    format_features_in_rows,
    format_r_names,
    format_r_table,
    format_spreadsheet,
    write_tables,
)

import mmcd
from mmcd.formats import blocks, text

TABLES, GROUPS = create_cohort()
RNA = TABLES["rna"]
HEADER, BODY = format_csv(RNA).split("\n", 1)
TRANSPOSED = RNA.T.rename_axis("gene")


def format_annotated(**columns):
    return pd.concat([pd.DataFrame(columns, TRANSPOSED.index), TRANSPOSED], axis=1).to_csv(sep="\t")


SAME_TABLE = {
    "features in rows": format_features_in_rows(RNA),
    "write.table": format_r_table(RNA),
    "write.csv": RNA.rename_axis("").to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "write.csv2": RNA.T.to_csv(sep=";", decimal=","),
    "R's names": format_r_names(RNA),
    "snake case": format_csv(RNA.rename(lambda name: name.lower().replace("-", "_"))),
    "spreadsheet": format_spreadsheet(RNA),
    "old Mac": RNA.to_csv(lineterminator="\r"),
    "bars": RNA.to_csv(sep="|"),
    "aligned": RNA.rename_axis(None).to_string(),
    "quoted decimal commas": RNA.to_csv(decimal=","),
    "exponents": RNA.to_csv(float_format="%.3E"),
    "padded": format_csv(RNA).replace(",", " , "),
    "trailing delimiters": format_csv(RNA).replace("\n", ",\n"),
    "blank lines": format_csv(RNA).replace("\n", "\n\n"),
    "sep line": "sep=;\n" + RNA.to_csv(sep=";"),
    "comments": '# made on Monday, by "export\n# version 2\n' + format_csv(RNA),
    "code fence": f"```csv\n{format_csv(RNA)}```\n",
    "units": f"{HEADER}\n{',TPM' * 12}\n{BODY}",
    "dashes for units": f"{HEADER}\n{',-' * 12}\n{BODY}",
    "group names above": f"Details,Values{',' * 11}\n{format_csv(RNA)}",
    "tabs in a .csv, below a title": "Cohort, May; final\n" + RNA.to_csv(sep="\t"),
    "totals": format_csv(pd.concat([RNA, RNA.sum().to_frame("Total").T])),
    "footnote": format_csv(RNA) + "Values are log2 intensities\n",
    "remarks": format_csv(RNA.assign(Remarks="checked")),
    "known subtype": format_csv(RNA.assign(subtype="type " + GROUPS.astype(str))),
    "numbered classes": format_csv(RNA.assign(label=GROUPS)),
    "a row of subtypes": format_features_in_rows(RNA.assign(subtype="type " + GROUPS.astype(str))),
    "second id": format_csv(RNA.assign(tube=[f"tube {i}" for i in range(36)])),
    "row numbers": RNA.reset_index().to_csv(),
    "row numbers after a sort": RNA.reset_index().sort_values("rna0").to_csv(),
    "row numbers twice": RNA.reset_index(names="tumour").reset_index(names="Unnamed: 0").to_csv(),
    "row numbers of genes": TRANSPOSED.reset_index()[::-1].to_csv(),
    "ids last": RNA.reset_index().iloc[:, ::-1].to_csv(index=False),
    "full-width digits": format_csv(RNA).replace(",7.", ",\uff17\uff0e"),
    "GCT": "#1.2\n12\t36\n" + format_annotated(Description="na").replace("gene", "Name", 1),
    "cBioPortal": format_annotated(Entrez_Gene_Id=range(100, 112)),
    "featureCounts": "# Program:featureCounts\n"
    + format_annotated(Chr="chr1", Strand="+", Length=900),
    "GEO": (
        '!Series_title\t"A study"\n!Sample_title' + '\t"tumour"' * 36 + "\n"
        "!series_matrix_table_begin\n"
        + RNA.T.rename_axis("ID_REF").to_csv(sep="\t", quoting=csv.QUOTE_NONNUMERIC)
        + "!series_matrix_table_end\n"
    ),
}


def read_rna(directory, text, **options):
    return mmcd.read(
        write_tables(directory, {"rna": text, "protein": TABLES["protein"]}), **options
    )


@pytest.mark.parametrize("formatter", SAME_TABLE)
def test_each_text_dialect_yields_the_same_table(formatter, tmp_path):
    data = read_rna(tmp_path, SAME_TABLE[formatter])
    assert_table_equal(data["rna"], RNA)
    assert len(data.ids) == 36


@pytest.mark.parametrize("formatter", ["features in rows", "spreadsheet", "cBioPortal", "footnote"])
def test_many_blocks_and_single_precision_give_the_same_table(formatter, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(text, "_PROBE_LINES", 9)
    monkeypatch.setattr(blocks, "_MAX_NARROW_COLUMNS", 10)
    monkeypatch.setattr(blocks, "SMALL_TABLE", 200)
    assert_table_equal(read_rna(tmp_path, SAME_TABLE[formatter])["rna"], RNA)


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_is_read_unless_truncated(suffix, module, tmp_path):
    path, compressed = tmp_path / f"rna.csv.{suffix}", module.compress(format_csv(RNA).encode())
    path.write_bytes(compressed)
    assert_table_equal(mmcd.read(path)["rna"], RNA)
    path.write_bytes(compressed[:-40])
    with pytest.raises(mmcd.InputError, match=r"rna\.csv"):
        mmcd.read(path)


@pytest.mark.parametrize("marker", ["", "NA", "nan", "n/a", "#DIV/0!", "-", "?", "NULL", "-999"])
@pytest.mark.parametrize("formatter", [format_csv, format_features_in_rows])
def test_a_missing_value_drops_neither_sample_nor_feature(marker, formatter, tmp_path):
    written, expected = RNA.astype(object), RNA.copy()
    written.iloc[4, 3], expected.iloc[4, 3] = marker, np.nan
    data = read_rna(tmp_path, formatter(written))
    assert_table_equal(data["rna"], expected)
    assert data.summary().loc["rna", "gaps"] == 1


def replace_cell(value):
    table = RNA.astype(object)
    table.iloc[4, 3] = value
    return table


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        (HEADER, "empty"),
        (format_csv(RNA.iloc[[0, 1, 2, 1]]), f"{RNA.index[1]}' appears more than once"),
        (
            format_features_in_rows(RNA.iloc[[0, 1, 2, 1]]),
            f"{RNA.index[1]}' appears more than once",
        ),
        (format_csv(RNA.rename(lambda name: f"other{name}")), "no sample ids in common"),
        (format_csv(replace_cell("inf")), f"{RNA.index[4]}', feature 'rna3' is infinite"),
        (
            format_features_in_rows(replace_cell("-Inf")),
            f"{RNA.index[4]}', feature 'rna3' is infinite",
        ),
        (format_features_in_rows(replace_cell("failed")), f"{RNA.index[4]}' has 'failed'"),
        (format_csv(RNA.assign(rna3=RNA["rna3"].astype(str) + " mg")), "Remove any units"),
        (format_csv(RNA)[:-30], "line 37 .* cut short"),
        (format_csv(RNA).replace(RNA.index[4], '"' + RNA.index[4]), "line 6 opens a quote"),
        (format_csv(RNA.rename({RNA.index[4]: ""})), "row 5 of the values has no sample id"),
        (format_csv(RNA.rename({RNA.index[4]: "a\x1bb"})), "control character"),
        (RNA.to_csv(index=False), "has no sample ids"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_the_error_names_the_file_and_the_cause(text, message, tmp_path):
    with pytest.raises(mmcd.InputError, match=message) as error:
        read_rna(tmp_path, text)
    assert "rna.csv" in str(error.value)


def test_an_ambiguous_decimal_mark_needs_the_option(tmp_path):
    paths = write_tables(tmp_path, {"x": "sample;a;b\ns1;1.234;7\ns2;2.500;12\ns3;15;1.000\n"})
    with pytest.raises(mmcd.InputError, match="decimal=','"):
        mmcd.read(paths)
    assert mmcd.read(paths, decimal=",")["x"].values[:, 0].tolist() == [1234, 2500, 15]
    assert mmcd.read(paths, decimal=".")["x"].values[:, 0].tolist() == [1.234, 2.5, 15]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["Zoë", "é", "5 µg", "€"])
def test_each_files_encoding_is_detected(encoding, name, tmp_path):
    rna, protein = (table.rename({RNA.index[0]: name}) for table in TABLES.values())
    (path := tmp_path / "rna.csv").write_text(format_csv(rna), encoding=encoding)
    data = mmcd.read([path, *write_tables(tmp_path, {"protein": protein})])
    assert_table_equal(data["rna"], rna)
    assert len(data.ids) == 36


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_a_late_non_ascii_character_determines_the_encoding(encoding, tmp_path):
    table = create_cohort(3000)[0]["rna"]
    table = table.rename({table.index[-1]: "Zoë"})
    (path := tmp_path / "rna.csv").write_text(format_csv(table), encoding=encoding)
    assert_table_equal(mmcd.read(path)["rna"], table)


def test_any_other_encoding_can_be_named(tmp_path):
    table = RNA.rename({RNA.index[0]: "患者"})
    (path := tmp_path / "rna.csv").write_text(format_csv(table), encoding="shift_jis")
    assert_table_equal(mmcd.read(path, encoding="shift_jis")["rna"], table)


@pytest.mark.parametrize("formatter", [format_csv, format_features_in_rows, format_spreadsheet])
def test_a_censored_value_is_read_as_its_limit_and_counted(formatter, tmp_path):
    limited = RNA.clip(7.4, 11.8)
    text = formatter(limited.astype(object).mask(RNA < 7.4, "<7.4").mask(RNA > 11.8, "> 11.8"))
    data = read_rna(tmp_path, text.replace(".", ",") if formatter is format_spreadsheet else text)
    assert_table_equal(data["rna"], limited)
    assert f"{(limited != RNA).sum().sum()} value(s)" in " ".join(data.notes)


def test_ranges_stay_categorical(tmp_path):
    table = pd.DataFrame({"age": ["<65", ">=65"] * 18}, RNA.index)
    data = mmcd.read(write_tables(tmp_path, {"x": table}))
    assert data["x"].levels == {"age": ("<65", ">=65")}


def test_a_category_is_the_same_however_its_accent_or_space_is_stored(tmp_path):
    sites = ["São Paulo", unicodedata.normalize("NFD", "São Paulo"), "São\u00a0Paulo ", "Oslo"]
    table = pd.DataFrame({"site": sites * 9}, RNA.index)
    assert mmcd.read(write_tables(tmp_path, {"x": table}))["x"].levels == {
        "site": ("Oslo", "São Paulo")
    }


@pytest.mark.parametrize("sep", [",", "\t"])
def test_a_table_of_one_column_has_its_values(sep, tmp_path):
    assert_table_equal(read_rna(tmp_path, RNA[["rna0"]].to_csv(sep=sep))["rna"], RNA[["rna0"]])


def test_repeated_gene_names_are_all_kept(tmp_path):
    data = read_rna(tmp_path, format_features_in_rows(RNA.rename(columns={"rna1": "rna0"})))
    assert_table_equal(data["rna"], RNA.rename(columns={"rna1": "rna0 (2)"}))


@given(
    shape=st.tuples(st.integers(4, 40), st.integers(2, 40)),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    is_transposed=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gaps=st.sampled_from([0, 0.1]),
    seed=st.integers(0, 999),
)
def test_any_table_round_trips(
    shape, sep, decimal, is_transposed, quoting, gaps, seed, tmp_path_factory
):
    rng = np.random.default_rng(seed)
    other = create_cohort(shape[0], seed=seed)[0]["protein"]
    table = pd.DataFrame(rng.normal(0, 50, shape).round(4), other.index).add_prefix("x y")
    table.iloc[:, 1:] = table.iloc[:, 1:].mask(rng.random((shape[0], shape[1] - 1)) < gaps)
    text = (table.T if is_transposed else table).to_csv(sep=sep, decimal=decimal, quoting=quoting)
    data = mmcd.read(write_tables(tmp_path_factory.mktemp("trip"), {"x": text, "other": other}))
    assert_table_equal(data["x"], table)


@pytest.mark.parametrize("name", ["k__Bacteria;p__P{0};g__G{0}", "G{0}|{0}", "a, b {0}"])
@pytest.mark.parametrize("suffix, sep", [("tsv", "\t"), ("csv", ","), ("txt", "\t"), ("txt", ",")])
def test_delimiters_inside_labels_do_not_split_them(name, suffix, sep, tmp_path):
    table = create_cohort(rna=400)[0]["rna"].set_axis(map(name.format, range(400)), axis=1)
    for index, layout in enumerate([table, table.T.rename_axis("feature")]):
        layout.to_csv(path := tmp_path / f"x{index}.{suffix}", sep=sep)
        assert_table_equal(mmcd.read(path)[path.stem], table)


def test_any_other_delimiter_can_be_named(tmp_path):
    assert_table_equal(read_rna(tmp_path, RNA.to_csv(sep="^"), delimiter={"rna": "^"})["rna"], RNA)
    with pytest.raises(mmcd.InputError, match="names no table"):
        read_rna(tmp_path, format_csv(RNA), delimiter={"RNA": ","})
    with pytest.raises(mmcd.InputError, match="delimiter='ab'` must be one"):
        read_rna(tmp_path, format_csv(RNA), delimiter="ab")


@pytest.mark.parametrize("trimmed_count", [2, 30])
@pytest.mark.parametrize("sep", [",", "\t"])
def test_omitted_trailing_cells_are_missing_values(trimmed_count, sep, tmp_path):
    table = RNA.copy()
    table.iloc[:trimmed_count, -1] = table.iloc[1, -3:] = np.nan
    lines = table.to_csv(sep=sep).splitlines()
    data = read_rna(tmp_path, "".join(line.rstrip(sep) + "\n" for line in lines))
    assert_table_equal(data["rna"], table)
    assert f"{trimmed_count} row(s) end early" in " ".join(data.notes)


@pytest.mark.parametrize("offset", range(-3, 2))
def test_a_character_across_a_sampled_boundary_is_decoded(offset, tmp_path):
    content = "#" * (text._CHUNK_BYTES + offset) + "\U0001f9ec\u03b2\n"
    (path := tmp_path / "x.txt").write_text(content, encoding="utf-8")
    with text.open_text(path) as stream:
        assert stream.read() == content


def test_a_file_with_too_many_rows_is_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "parse_text", None)
    member = gzip.compress(b"s,1\n" * 1_000_000)
    (path := tmp_path / "x.csv.gz").write_bytes(member * 150)
    with pytest.raises(mmcd.TooLargeError, match=r"x\.csv\.gz has over 100,000,000 rows"):
        mmcd.read(path)
