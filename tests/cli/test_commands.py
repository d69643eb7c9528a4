"""The commands detect, predict, validate and example."""

import io
import json
import re
import subprocess
import sys

import igraph
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.cohort import (
    create_cohort,
    format_csv,
    format_features_in_rows,
    format_r_names,
    format_r_table,
    format_spreadsheet,
    write_tables,
)

import mmcd
from mmcd._core.errors import format_names, format_option
from mmcd._core.files import lock_directory
from mmcd.cli import main
from mmcd.cli._messages import translate_options

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, GROUPS = create_cohort()
RNA, PROTEIN = TABLES.values()
NO_REPORT = "--out", "out", "--no-report"


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Run the command beside rna.csv and protein.csv, and return its output."""
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path, TABLES)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        output = "".join(capsys.readouterr())
        assert exit_info.value.code == status, output
        return output

    return command


def read_table(path):
    return pd.read_csv(path, index_col=0, dtype={"sample": str}, keep_default_na=False)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.rglob("*.*")}


def format_with_na(frame):
    masked = frame.mask(np.outer(np.arange(36) < 6, [frame is PROTEIN] * frame.shape[1]))
    masked.iloc[9, 2] = np.nan
    return masked.T.to_csv(na_rep="NA")


def format_with_mixed_ids(frame):
    return format_r_names(frame) if frame is PROTEIN else format_r_table(frame)


@pytest.mark.parametrize(
    "style",
    [
        format_csv,
        format_features_in_rows,
        format_r_table,
        format_with_mixed_ids,
        format_with_na,
        format_spreadsheet,
    ],
)
def test_the_groups_are_found_however_the_files_were_saved(style, run_command, tmp_path):
    run_command("detect", *write_tables(tmp_path, TABLES, style), *NO_REPORT)
    labels = read_table("out/labels.csv")
    assert [labels.index.name, *labels] == ["sample", "community"]
    assert sorted(labels.index) == sorted(GROUPS.index)
    assert mmcd.ami(labels["community"], GROUPS) == pytest.approx(1)


def test_what_was_read_is_printed_before_the_result(run_command, tmp_path):
    output = run_command("detect", *write_tables(tmp_path, TABLES, format_with_na), *NO_REPORT)
    before = " ".join(output[: output.index("3 communities")].split())
    assert "36 samples, 30 of them in every modality" in before
    assert re.search(r"rna 36 12 continuous \S* ?1 ", before)
    assert "rna 36 30 protein 30 30" in before


def test_the_whole_job_with_ids_that_look_like_formulas_and_markup(run_command, tmp_path):
    ids = dict(zip(RNA.index, ["007", "=1+1", "<b>x</b>"], strict=False))
    survival = pd.DataFrame({"time": 10 * GROUPS + RNA["rna0"], "event": 1})
    tables = {"rna": RNA.add_prefix("@"), "protein": PROTEIN, "outcome": survival}
    tables |= {"known": GROUPS.to_frame(), "batch": (RNA[["rna1"]] > 8).astype(int)}
    files = write_tables(tmp_path, {name: frame.rename(ids) for name, frame in tables.items()})
    annotations = "--survival", "outcome.csv", "--labels", "known.csv", "--covariates", "batch.csv"
    assert "Verdict" in run_command("detect", *files, *annotations, "--out", "out")
    result = mmcd.load("out/result.mmcd")
    assert list(result.data) == ["rna", "protein"]
    for name in "labels", "confidence":
        written = read_table(f"out/{name}.csv")
        assert written.index[:3].tolist() == ["007", "'=1+1", "<b>x</b>"]
        assert written["community"].tolist() == result.labels.tolist()
    assert read_table("out/confidence.csv")["confidence"].between(0, 1).all()
    assert "'@rna0" in read_table("out/markers.csv")["feature"].tolist()
    graph = igraph.Graph.Read_GraphML("out/network.graphml")
    assert dict(zip(graph.vs["name"], graph.vs["community"], strict=True)) == dict(result.labels)
    assert 2 * graph.ecount() == result.network.adjacency.nnz
    assert "<b>x</b>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    run_command("detect", *files[:2], "--labels", "out/labels.csv", "--out", "again", "--no-report")
    run_command("detect", *files[:2], *NO_REPORT, "--overwrite")
    assert not {"report.html", "confidence.csv", "markers.csv"} & set(read_files(tmp_path / "out"))


def test_settings_are_applied_and_recorded(run_command, tmp_path):
    arguments = "--method snf --method-option steps=3 --method-option exact=yes --k 8 --seed 4 "
    arguments += "--distance genes=correlation --scale no --weight protein=0.5"
    run_command("detect", "genes=rna.csv", "protein.csv", *arguments.split(), *NO_REPORT)
    settings = json.loads((tmp_path / "out/settings.json").read_text())
    assert (settings["method"], settings["k"], settings["rng"]) == ("snf", 8, 4)
    assert settings["method_options"] == {"steps": 3, "exact": True}
    actual = [(m["distance"], m["scaled"], m["weight"]) for m in settings["modalities"].values()]
    assert actual == [("correlation", False, 1), ("euclidean", False, 0.5)]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("absent.csv", "absent.csv does not exist"),
        ("--method best", f"Choose from: {', '.join(mmcd.integrate.METHODS)}"),
        ("--method mean --method-option steps=3", "the options of mean are: absent"),
        ("--clustering-option resolution=high", "must be a number"),
        ("--k 36", "only 35 others"),
        ("--weight rna=heavy", "must be a number"),
        ("--weight lipid=2", "the modalities are: rna"),
        ("--scale maybe", "yes or no"),
        ("--distance taxi", "Choose from: euclidean"),
        ("--survival protein.csv", "Name it with --time"),
        ("--covariates protein.csv:age", "has no column 'age'"),
        ("--adjust batch", "a file, or a column of --covariates"),
        ("--cox age", "--cox age must name a column"),
        ("--min-frequency 0.1", "--min-frequency needs a binary table"),
    ],
)
def test_an_invalid_argument_is_named_and_nothing_is_written(
    arguments, cause, run_command, tmp_path
):
    assert cause in run_command("detect", "rna.csv", *arguments.split(), *NO_REPORT, status=1)
    assert not (tmp_path / "out").exists()


def raise_disk_full(*arguments, **keywords):
    raise OSError("No space left on device")


@pytest.mark.parametrize("failing_function", ["Study.save", "report.write_files"])
def test_previous_results_survive_a_second_run_and_a_failed_one(
    failing_function, run_command, tmp_path, monkeypatch
):
    run_command("detect", "rna.csv", *NO_REPORT)
    (tmp_path / "out/report.html").write_text("previous")
    previous_files = read_files(tmp_path / "out")
    assert "--overwrite" in run_command("detect", "protein.csv", *NO_REPORT, status=1)
    monkeypatch.setattr(f"mmcd.{failing_function}", raise_disk_full)
    output = run_command("detect", "protein.csv", "--out", "out", "--overwrite", status=1)
    assert "No space" in output and "previous results are unchanged" in output
    assert read_files(tmp_path / "out") == previous_files


def test_an_input_is_never_overwritten(run_command):
    GROUPS.to_csv("labels.csv")
    arguments = "--labels", "labels.csv", "--out", ".", "--overwrite"
    assert "one of the inputs" in run_command("detect", "rna.csv", *arguments, status=1)


def test_a_failed_report_in_a_new_directory_keeps_the_other_files(
    run_command, tmp_path, monkeypatch
):
    monkeypatch.setattr("mmcd.report.write_files", raise_disk_full)
    assert "are complete" in run_command("detect", "rna.csv", "--out", "out", status=1)
    assert len(read_table("out/labels.csv")) == 36
    assert {"result.mmcd", "network.graphml", "markers.csv"} <= set(read_files(tmp_path / "out"))


@pytest.mark.parametrize("preset", [None, "nemo"])
def test_the_command_finds_what_the_library_finds(preset, run_command):
    run_command(
        "detect", "rna.csv", "protein.csv", *(["--preset", preset] if preset else []), *NO_REPORT
    )
    expected, actual = (
        mmcd.detect(["rna.csv", "protein.csv"], preset=preset),
        mmcd.load("out/result.mmcd"),
    )
    assert actual.config == expected.config
    assert actual.labels.equals(expected.labels)


def test_a_second_run_into_a_locked_directory_is_refused(run_command, tmp_path):
    with lock_directory(tmp_path / "out"):
        assert "Another run" in run_command(
            "detect", "rna.csv", *NO_REPORT, "--overwrite", status=1
        )
    run_command("detect", "rna.csv", *NO_REPORT)


@pytest.mark.parametrize("adjust", ["facts.csv:batch", "batch --covariates facts.csv"])
def test_a_batch_is_removed_from_fitted_and_new_samples(adjust, run_command, tmp_path):
    annotations = pd.DataFrame({"batch": GROUPS.groupby(GROUPS).cumcount() % 2, "age": range(36)})
    shifted = RNA + np.outer(annotations.batch, 30 * np.cos(range(12)))
    write_tables(tmp_path, {"rna": shifted, "facts": annotations})
    run_command("detect", "rna.csv", "--adjust", *adjust.split(), "--most-variable", 10, *NO_REPORT)
    labels = read_table("out/labels.csv")["community"]
    assert mmcd.ami(labels, GROUPS) == pytest.approx(1)
    assert "--covariates" in run_command("predict", "out", "rna.csv", "--out", "new.csv", status=1)
    run_command("predict", "out", "rna.csv", "--covariates", "facts.csv", "--out", "new.csv")
    assert read_table("new.csv")["community"].equals(labels)


def test_validate_reports_on_a_rescaled_cohort_beside_the_saved_study(run_command, tmp_path):
    survival = pd.DataFrame({"time": 10 * GROUPS + RNA["rna0"], "event": 1})
    write_tables(tmp_path, {"second": 3 * RNA + 50, "outcome": survival})
    run_command("detect", "rna.csv", "--survival", "outcome.csv", *NO_REPORT)
    run_command(
        "validate", "out", "second.csv", "--survival", "outcome.csv", "--out", "checked", "--pdf"
    )
    assert read_table("checked/labels.csv")["community"].equals(
        read_table("out/labels.csv")["community"]
    )
    assert read_table("checked/validation.csv")["status"].tolist() == ["present"] * 3
    page = (tmp_path / "checked/report.html").read_text(encoding="utf-8")
    for fact in "Command: mmcd detect rna.csv", "Command: mmcd validate out", "in group proportion":
        assert fact in page
    assert {"survival.svg", "second_survival.pdf"} <= set(read_files(tmp_path / "checked"))


def test_predict_uses_the_saved_result(run_command, tmp_path):
    run_command(
        "detect",
        *write_tables(tmp_path, {name: frame[:30] for name, frame in TABLES.items()}),
        *NO_REPORT,
    )
    PROTEIN.iloc[30:, ::-1].to_csv("new.csv")
    run_command("predict", "out", "new.csv", "--out", "predicted.csv")
    predicted = read_table("predicted.csv")
    assert list(predicted) == ["community", "confidence", "unfamiliar"]
    combined = pd.concat([read_table("out/labels.csv"), predicted])["community"]
    assert len(combined) == 36
    assert mmcd.ami(combined, GROUPS) == pytest.approx(1)
    assert "--overwrite" in run_command(
        "predict", "out", "new.csv", "--out", "predicted.csv", status=1
    )


def test_the_example_is_written_and_an_edited_copy_is_kept(run_command, tmp_path):
    run_command("example")
    run_command("detect", *sorted((tmp_path / "nutrimouse").iterdir()), *NO_REPORT)
    assert list(mmcd.load("out/result.mmcd").data) == ["gene", "lipid"]
    (tmp_path / "nutrimouse/gene.csv").write_text("mine")
    assert "already exists" in run_command("example", status=1)


def test_help_lists_the_commands_and_the_methods(run_command):
    for command in "detect", "predict", "validate", "example", "book", "notebooks", "experiment":
        assert f"  {command} " in run_command("--help")
    output = " ".join(run_command("detect", "--help").split())
    for choices in mmcd.pipeline.PRESETS, mmcd.types.settings.DISTANCES, mmcd.reading.ORIENTATIONS:
        assert f"One of: {', '.join(choices)}." in output
    for methods, default in [
        (mmcd.integrate.METHODS, mmcd.pipeline.DEFAULT_METHOD),
        (mmcd.cluster.METHODS, mmcd.pipeline.DEFAULT_CLUSTERING),
    ]:
        assert f"One of: {', '.join(methods)}. The first is the default." in output
        assert next(iter(methods)) == default
    assert ", ".join(mmcd.examples.NAMES) in run_command("example", "--help")
    for command in "detect", "predict", "validate", "example":
        assert ".py:" not in run_command(command, "--help")


@pytest.mark.parametrize(
    "arguments", [["--help"], ["detect", "--help"], ["detect", "rna.csv", "--metod", "snf"]]
)
def test_help_and_a_mistyped_option_import_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from mmcd.cli import main; main()"]
    process = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert "Usage: mmcd" in process.stdout + process.stderr
    assert "typer" in process.stderr and "numpy" not in process.stderr


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            f"Set {format_option('time')}, or {format_option('exact_ids', True)}.",
            "Set --time, or --exact-ids.",
        ),
        (
            format_option("id_column", {"rna": "a `b`", "x": "y"}),
            "--id-column 'rna=a `b`' --id-column x=y",
        ),
        (
            f"It can't use {format_option('rng', -1)}; it's low.",
            "It can't use --seed -1; it's low.",
        ),
        (format_option("delimiter", "\t"), "--delimiter tab"),
        ("Use `mmcd.adjust` or `mmcd.prepare.max_gaps`.", "Use --adjust or --max-gaps."),
        ("time=3 in k=v.csv, and `no_flag=1`", "time=3 in k=v.csv, and `no_flag=1`"),
    ],
)
def test_marked_options_become_flags(message, expected):
    assert translate_options(message) == expected


@given(
    st.lists(
        st.sampled_from(["`time=`", "`k=3`", "'", '"', "\\", "`", " ", "\n", "β"]), max_size=30
    )
)
def test_a_users_names_are_never_translated(parts):
    names = format_names(["".join(parts)] * 2)
    assert (
        translate_options(f"Of {names}, set {format_option('time')}") == f"Of {names}, set --time"
    )


def test_output_in_cp1252_escapes_other_characters(run_command, tmp_path, monkeypatch):
    RNA.to_csv("β-cells.csv")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        run_command("detect", "β-cells.csv", *NO_REPORT)
    assert rb"\u03b2-cells" in stream.buffer.getvalue()


def test_reading_options_reach_the_modalities_and_the_annotations(run_command):
    RNA.to_csv("piped.txt", sep="|")
    with pd.ExcelWriter("book.xlsx") as workbook:
        PROTEIN.to_excel(workbook, sheet_name="Peak Area")
        (PROTEIN + 1).to_excel(workbook, sheet_name="Retention")
    clinical = pd.DataFrame({"weeks": RNA["rna0"].abs() + 1, "state": [1, 2, 2] * 12})
    clinical.assign(donor=[f"D{index // 2}" for index in range(36)]).to_csv("clinical.txt", sep="!")
    arguments = (
        "piped.txt book.xlsx --missing minimum --zero-rows keep --assay piped=none "
        "--survival clinical.txt:weeks,state --event-value 1 --subjects clinical.txt:donor "
        "--delimiter piped=| --delimiter survival=! --delimiter subjects=!"
    )
    output = run_command("detect", *arguments.split(), "--sheet", "Peak Area", *NO_REPORT)
    assert any("Excluded" in line and "Retention" in line for line in output.splitlines())
    result = mmcd.load("out/result.mmcd")
    modality = result.data["piped"]
    assert (modality.missing, modality.zero_rows, modality.assay) == ("minimum", "keep", "none")
    assert len(result.data) == 2
    assert result.tables["survival"]["event"].sum() == 12
    assert mmcd.Study(result).subjects.nunique() == 18
