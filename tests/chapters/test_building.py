import json
import re
import shutil

import nbformat
import pytest
import yaml
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from mmcd import InputError, book
from mmcd._core.paths import get_resource_directory
from mmcd.book import _build, _optional
from mmcd.book._output import publish_pages
from mmcd.cli import main
from mmcd.experiments import _notebooks

NOTEBOOKS = sorted(get_resource_directory("notebooks").glob("*.ipynb"))


def write_chapter(path, *code):
    grid = "experiment = 'tiny'\nproblems = ['Easy']\ninstances = 1\nmethods = ['mean']"
    cells = [new_code_cell(f"{grid}\nsize = 'stored'", metadata={"tags": ["parameters"]})]
    cells = [new_markdown_cell("# Question"), *cells, *map(new_code_cell, code)]
    cells[-1].metadata["tags"] = ["answer"]
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def find_broken_links(notebook):
    text = "".join(cell.source for cell in nbformat.read(notebook, 4).cells)
    links = re.findall(r"\]\(([^):#]+\.(?:md|ipynb))", text)
    return [link for link in links if not (notebook.parent / link).exists()]


def write_directory(path, **files):
    path.mkdir(exist_ok=True)
    for name, text in files.items():
        (path / name).write_text(text)
    return path


@pytest.fixture
def tiny_book(tmp_path, monkeypatch):
    """The real configuration over one chapter and one experiment."""
    source = tmp_path / "jupyter_book"
    shutil.copytree(
        get_resource_directory("jupyter_book"), source, ignore=shutil.ignore_patterns("*.md")
    )
    (source / "_toc.yml").write_text("format: jb-book\nroot: index\nchapters:\n- file: one\n")
    (source / "index.md").write_text("# Front\n")
    write_chapter(tmp_path / "notebooks" / "one.ipynb", 'print("size is " + size)')
    monkeypatch.setattr(_build, "get_resource_directory", lambda name: tmp_path / name)
    monkeypatch.setattr(_notebooks, "get_resource_directory", lambda name: tmp_path / name)
    return source


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_clean_with_parameters_and_an_assertion(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in cells) == 1
    assert any("assert " in cell.source for cell in cells)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_shows_its_work_and_its_links_open_in_jupyterlab(path):
    assert not find_broken_links(path)
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    hiding = {"hide-input", "hide-cell", "remove-input", "remove-cell"}
    hidden = [cell for cell in cells if hiding & set(cell.metadata.get("tags", ()))]
    assert len(hidden) <= len(cells) / 4
    checks = [cell for cell in cells if "assert " in cell.source]
    assert all(cell.metadata.get("jupyter", {}).get("source_hidden") for cell in checks)


def test_the_contents_list_every_notebook_and_page():
    contents = yaml.safe_load((get_resource_directory("jupyter_book") / "_toc.yml").read_bytes())
    chapter_names = [chapter["file"] for part in contents["parts"] for chapter in part["chapters"]]
    pages = [
        path.stem for path in [*NOTEBOOKS, *get_resource_directory("jupyter_book").glob("*.md")]
    ]
    assert sorted([contents["root"], *chapter_names]) == sorted(pages)


def test_a_quick_build_without_the_optional_parts_says_so(tiny_book, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_optional, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="0"):
        main(["book", "--size", "quick", "--out", str(out := tmp_path / "out")])
    output, page = capsys.readouterr().out, (out / "one.html").read_text()
    assert str(out / "index.html") in output
    for part in "graph-tool", "snfpy":
        assert part in output and part in page
    assert "rerun at quick size" in page
    assert page.index("size is quick") < page.index("tag_parameters")
    assert not (out / ".cells").exists()


def test_a_warning_fails_the_build_and_keeps_the_previous_book(tiny_book, tmp_path):
    publish_pages(
        write_directory(tmp_path / "pages", **{"index.html": "earlier"}), out := tmp_path / "out"
    )
    (tiny_book / "index.md").write_text("# Front\n\n[A broken link](nowhere.md)\n")
    prose = "from IPython.display import Markdown\nMarkdown('[A computed link](absent.ipynb)')"
    write_chapter(tmp_path / "notebooks" / "one.ipynb", prose)
    with pytest.raises(book.BookError, match=r"(?s)nowhere\.md.*absent\.ipynb"):
        book.build(out)
    assert (out / "index.html").read_text() == "earlier"


def test_a_failing_chapter_is_named_with_its_error(tmp_path):
    chapter = write_chapter(tmp_path / "one.ipynb", "1 / 0")
    with pytest.raises(book.BookError, match=r"(?s)one\.ipynb failed.*ZeroDivisionError"):
        book.execute(chapter, tmp_path / "run.ipynb", {})
    with pytest.raises(InputError, match="'sise'` is not known"):
        book.execute(chapter, tmp_path / "run.ipynb", {"sise": "quick"})


def test_a_users_directory_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a book"):
        book.build(write_directory(tmp_path, **{"index.html": "mine"}))
    with pytest.raises(InputError, match="not a writable directory"):
        book.build(tmp_path / "index.html")
    with pytest.raises(InputError, match="stored, quick, paper"):
        book.build(tmp_path / "new", "huge")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("index.html", "mine")
    ]


def test_a_rebuild_replaces_the_books_files_and_no_others(tmp_path):
    record = json.dumps({"format": 1, "files": ["gone", "page"]})
    out = write_directory(
        tmp_path / "out", gone="1", page="1", notes="mine", **{".mmcd-book.json": record}
    )
    publish_pages(write_directory(tmp_path / "pages", page="2"), out)
    assert {path.name: path.read_text() for path in out.glob("[!.]*")} == {
        "page": "2",
        "notes": "mine",
    }
    with pytest.raises(InputError, match="would be overwritten"):
        publish_pages(write_directory(tmp_path / "pages", notes="theirs"), out)


def test_copying_the_notebooks_keeps_a_readers_edits(tmp_path, capsys):
    write_directory(tmp_path, **{"pipeline.ipynb": "edited"})
    with pytest.raises(SystemExit, match="0"):
        main(["notebooks", str(tmp_path)])
    assert "Kept your" in capsys.readouterr().out
    assert (tmp_path / "pipeline.ipynb").read_text() == "edited"
    assert len(list(tmp_path.glob("*.ipynb"))) == len(NOTEBOOKS)
    assert not [link for copy in tmp_path.glob("[!p]*.ipynb") for link in find_broken_links(copy)]
