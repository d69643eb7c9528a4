"""The manual's examples work as they are printed.

Each page runs from top to bottom in an empty directory: its `python` blocks in one new namespace,
and the `mmcd` commands of its `bash` blocks. .ci/check-wheel runs the installed executable.
"""

import inspect
import re
import shlex
from contextlib import chdir
from pathlib import Path
from types import CodeType

import numba
import pytest
import yaml
from markdown_it import MarkdownIt

import mmcd
from mmcd.cli import main

pytestmark = pytest.mark.usefixtures("reduce_resampling")

ROOT = Path(__file__).parents[1]
# `mmcd book` takes minutes, and the book's own tests already build it.
COMMAND = re.compile(r"^(?:\./run )?mmcd ((?!book).*)", re.MULTILINE)


def list_examples(page):
    """Return the page's `python` blocks as code objects, and its commands as argument lists."""
    examples = []
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if block.info == "python":
            padding = "\n" * (block.map[0] + 1)  # so that a traceback gives the page's line
            examples.append(compile(padding + block.content, page, "exec"))
        elif block.info == "bash":
            commands = COMMAND.findall(block.content.replace("\\\n", ""))
            examples += [shlex.split(command, comments=True) for command in commands]
    return examples


def run_examples(page, directory):
    namespace = {"__name__": "__main__"}
    with chdir(directory):
        for example in list_examples(page):
            if isinstance(example, CodeType):
                exec(example, namespace)
            else:
                with pytest.raises(SystemExit) as exit_info:
                    main(example)
                assert exit_info.value.code == 0, example


@pytest.fixture
def compile_lazily(monkeypatch):
    """Ignore numba signatures: with them, importing muon compiles all of UMAP, which takes 90 s."""
    njit = numba.njit

    def njit_without_signatures(*arguments, **options):
        return njit(*filter(inspect.isfunction, arguments), **options)

    monkeypatch.setattr(numba, "njit", njit_without_signatures)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("jupyter_book/*.md"))]


@pytest.mark.parametrize("page", list(filter(list_examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, compile_lazily):
    run_examples(page, tmp_path)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\n1 / 0", ZeroDivisionError),
        ("bash\n./run mmcd \\\n  --no-such-option", AssertionError),
    ],
)
def test_a_broken_example_is_noticed(block, error, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(error):
        run_examples(page, tmp_path)


def test_the_citation_and_the_changelog_are_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == mmcd.__version__
    assert f"## {mmcd.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
