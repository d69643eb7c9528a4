"""Checks of an installed mmcd. Run in an empty directory: installed.py CHECK..."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RESOURCE_DIRECTORIES = ("notebooks", "results", "jupyter_book")


def run_command(arguments, expected_error=None):
    print("mmcd", arguments, flush=True)
    # Windows gives redirected output this encoding.
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(
        ["mmcd", *arguments.split()], capture_output=True, encoding="cp1252", env=environment
    )
    assert process.returncode == (1 if expected_error else 0), process.stderr
    assert (expected_error or "") in process.stderr, process.stderr
    assert "Traceback" not in process.stderr, process.stderr


def count_lines(path):
    return len(Path(path).read_bytes().splitlines())


def check_contents():
    """The wheel has each of the checkout's files that a user needs, and no build product."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "mmcd"]
    sources = subprocess.check_output([*command, *RESOURCE_DIRECTORIES], cwd=CHECKOUT, text=True)
    expected = {
        name if name.startswith("mmcd/") else f"mmcd/_shipped/{name}"
        for name in sources.splitlines()
    }
    (wheel,) = Path("../dist").glob("*.whl")
    actual = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("mmcd/")}
    assert actual == expected, f"missing: {expected - actual}; extra: {actual - expected}"


def check_core():
    """The commands that need no extra."""
    run_command("detect --help")
    run_command("example nutrimouse")
    Path("nutrimouse/lipid.csv").rename("β-lipid.csv")
    run_command("detect nutrimouse/gene.csv β-lipid.csv --preset nemo --no-report --out output")
    run_command("detect nutrimouse/gene.csv β-lipid.csv --out output --overwrite")
    assert count_lines("output/labels.csv") == 41
    assert "β-lipid" in Path("output/report.html").read_text(encoding="utf-8")
    run_command("predict output β-lipid.csv --out predicted.csv")
    assert count_lines("predicted.csv") == 41
    run_command("notebooks copies")
    copied = {notebook.name for notebook in Path("copies").glob("*.ipynb")}
    assert copied == {notebook.name for notebook in CHECKOUT.glob("notebooks/*.ipynb")}
    script = "import mmcd; assert len(mmcd.experiments.load('integration'))"
    subprocess.run([sys.executable, "-c", script], check=True)


def check_missing_extras():
    """A feature whose extra is absent names the command that installs it. Run after `core`."""
    detect = "detect nutrimouse/gene.csv --out refused"
    Path("table.parquet").write_bytes(b"PAR1")
    run_command(f"{detect} --clustering sbm", "conda install -c conda-forge graph-tool")
    run_command(f"{detect} table.parquet", "[formats]")
    run_command("book --out book", "[book]")
    run_command("experiment harder --scheduler unused", "[cluster]")


def check_extras():
    """A table in each format of the extra, a preset, and survival. Run after `core`."""
    import anndata
    import pandas as pd

    genes = pd.read_csv("nutrimouse/gene.csv", index_col=0)
    anndata.AnnData(genes.iloc[:, :60]).write_h5ad("first.h5ad")
    genes.iloc[:, 60:].to_parquet("second.parquet")
    pd.read_csv("β-lipid.csv", index_col=0).to_excel("lipid.xlsx")
    months = [1 + 7 * mouse % 40 for mouse in range(40)]
    pd.DataFrame({"time": months, "event": [1, 1, 1, 0] * 10}, genes.index).to_csv("survival.csv")
    options = "--preset snftool --survival survival.csv --out extras"
    run_command(f"detect first.h5ad second.parquet lipid.xlsx {options}")
    assert count_lines("extras/labels.csv") == 41
    assert count_lines("extras/tables/hazard_ratios.csv") > 1


for check_name in sys.argv[1:]:
    globals()[f"check_{check_name}"]()
