"""A reader edits a chapter and saves it. That chapter, and the others, must still run."""

import linecache
import re
import shutil

import IPython.display
import matplotlib as mpl
import matplotlib.pyplot as plt
import nbformat
import pytest

import mmcd.book
from mmcd import InputError, experiments, plot, synthetic, widgets
from mmcd._core.paths import get_resource_directory
from mmcd.experiments import _notebooks, _runner

pytestmark = [
    pytest.mark.usefixtures("reduce_resampling"),
    pytest.mark.filterwarnings(
        "error::FutureWarning", "error::UserWarning", "error::RuntimeWarning"
    ),
]


class Book:
    """A copy of the notebooks, which run in this process. Figures are built but not rendered."""

    def __init__(self, directory):
        self.directory = shutil.copytree(get_resource_directory("notebooks"), directory)
        self.outputs = []

    def edit(self, chapter, **parameters):
        notebook = nbformat.read(path := self.directory / f"{chapter}.ipynb", 4)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
        cell.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        nbformat.write(notebook, path)

    def run(self, chapter):
        """Execute every cell, and return the variables and the displayed text."""
        namespace = {"__name__": "__main__"}
        self.outputs.clear()
        for cell in nbformat.read(self.directory / f"{chapter}.ipynb", 4).cells:
            if cell.cell_type == "code":
                filename, lines = f"<{cell.id}>", cell.source.splitlines(keepends=True)
                linecache.cache[filename] = len(cell.source), None, lines, filename
                exec(compile(cell.source, filename, "exec"), namespace)
        return namespace, " ".join(output for output in self.outputs if isinstance(output, str))


@pytest.fixture
def book(tmp_path, monkeypatch):
    book, show = Book(tmp_path / "notebooks"), widgets.show

    def show_without_rendering(subject, caption, *sources):
        if hasattr(subject, "to_csv"):
            show(subject, caption, *sources)
        plt.close("all")

    def generate_small(*arguments, n, **options):
        return synthetic.generate(*arguments, n=min(n, 80), **options)

    # The worked examples and the layout of figures don't depend on the grid, and are slow.
    monkeypatch.setattr(mmcd, "generate", generate_small)
    monkeypatch.setattr(plot, "networks", lambda panels: None)
    monkeypatch.setattr(plt.Figure, "tight_layout", lambda *_, **__: None)
    monkeypatch.setattr(mmcd.book, "load_snfpy", lambda: None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(_notebooks, "get_resource_directory", lambda name: tmp_path / name)
    monkeypatch.setattr(widgets, "explorer", lambda **_: None)
    monkeypatch.setattr(widgets, "show", show_without_rendering)
    monkeypatch.setattr(IPython.display, "display", lambda x, **_: book.outputs.append(x.data))
    with mpl.rc_context():
        yield book


@pytest.fixture
def forbid_runs(monkeypatch):
    monkeypatch.setattr(_runner, "run_task", lambda task: pytest.fail(f"{task.cell} was run."))


@pytest.mark.parametrize("chapter", ["guide", "embeddings", "absent_samples", "scorecard"])
def test_a_saved_edit_does_not_affect_another_chapter(chapter, book, forbid_runs):
    book.edit("integration", n=500, methods=["snf", "correlation"], problems=["Uneven"])
    book.edit("partial", k=9, fractions=[0.25])
    assert experiments.spec("partial").k == 9
    _, text = book.run(chapter)
    assert "Stored run: n = 2,500, K = 25" in text and "afresh" not in text


@pytest.mark.parametrize(
    ("chapter", "changes"),
    [
        ("integration", {"methods": ["nemo", "extreme_mean", "snf"]}),
        ("integration", {"methods": ["consensus"]}),
        ("partial", {"methods": ["snf", "consensus"]}),
        ("partial", {"methods": ["nemo"], "fractions": [0.0], "clusterings": ["sbm"]}),
        ("harder", {"methods": ["consensus"], "problems": ["Small"]}),
        ("keep_or_drop", {"methods": ["snf"], "partial_by": ["cluster"]}),
    ],
)
def test_a_chapter_shows_a_part_of_its_stored_grid(chapter, changes, book, forbid_runs):
    book.edit(chapter, **{"problems": ["Easy"], "instances": 3} | changes)
    variables, text = book.run(chapter)
    assert set(variables["rows"]["method"]) == set(changes["methods"])
    assert not re.search(r"\bnan\b", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("chapter", "changes"),
    [
        (
            "partial",
            {
                "problems": ["Merged"],
                "methods": ["snf", "nemo"],
                "clusterings": ["leiden"],
                "fractions": [0.5],
            },
        ),
        ("modalities", {"problems": ["Easy"], "methods": ["mean"], "modalities": [2, 4]}),
        ("absent_samples", {"problems": ["Split"], "fractions": [0.5]}),
        ("embeddings", {"problems": ["Easy"]}),
    ],
)
def test_a_chapter_runs_at_the_quick_size(chapter, changes, book):
    book.edit(chapter, size="quick", n=80, k=6, **changes)
    variables, text = book.run(chapter)
    assert "Fresh run: n = 80, K = 6, 2 instances" in text and "Stored run" not in text
    assert not re.search(r"\bnan\b", text, re.IGNORECASE)
    assert variables["rows"]["ami"].notna().all()


def test_an_own_method_is_in_table_2_and_the_paired_differences(book):
    changes = {"problems": ["Easy", "Uneven"], "methods": ["snf", "mean", "correlation"]}
    book.edit("integration", size="quick", n=80, k=6, clusterings=["leiden"], **changes)
    variables, _ = book.run("integration")
    assert variables["tabulate"]("mean")["correlation"].notna().tolist() == [True, False]
    assert len(variables["differences"].loc["Uneven", "correlation - snf"].values) == 2
    low, high = variables["draw_accuracy"](variables["rows"]).axes.flat[0].get_xlim()
    assert -0.2 < low < high < 1.2


def test_an_unknown_method_is_refused_with_the_valid_names(book):
    book.edit("pipeline", method="fns", n=60, k=5)
    with pytest.raises(InputError, match=r"'fns'.* is not known.*snf"):
        book.run("pipeline")


def test_a_verdict_changes_when_the_methods_swap_their_scores(book, monkeypatch):
    swap = {"snf": "mean", "mean": "snf", "nemo": "concatenate", "concatenate": "nemo"}
    table = experiments.table

    def read_swapped(*arguments, **options):
        rows = table(*arguments, **options).replace({"method": swap})
        rows.attrs["stored"] = False
        return rows

    monkeypatch.setattr(experiments, "table", read_swapped)
    variables, _ = book.run("scorecard")
    claims = variables["claims"]
    assert [claims[number]["verdict"] for number in (4, 5)] == ["not reproduced"] * 2
    summary = variables["format_claims"](5, 5).data
    assert 'href="#claim-5">0 of 4 hold' in summary and "\N{MINUS SIGN}0." in summary
    assert 'id="claim-5"' in variables["format_evidence"](5, claims[5])
    for outcomes, verdict in [
        ("holds holds holds holds", "reproduced"),
        ("holds holds fails fails", "partly"),
        ("holds open open open", "inconclusive"),
        ("holds open open fails", "not reproduced"),
    ]:
        variables["record_claim"](0, "", "", [{"outcome": outcome} for outcome in outcomes.split()])
        assert claims[0]["verdict"] == verdict
