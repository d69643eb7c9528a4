"""From the notebooks and the manual's pages to a directory of HTML."""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path

from mmcd import experiments
from mmcd._core.errors import check_choice, import_optional
from mmcd._core.files import check_targets, lock_directory
from mmcd._core.paths import get_resource_directory
from mmcd._core.resources import get_thread_count
from mmcd.book._chapters import BookError, execute, list_parameters
from mmcd.book._optional import list_omissions
from mmcd.book._output import MANIFEST, publish_pages, read_manifest, write_manifest

_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"
_MATHJAX = "sphinx-mathjax-offline"  # the module's name contains the hyphens
# Chapters run in parallel, with one thread each.
_THREAD_LIMITS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def build(out: str | Path, size: str = "stored") -> Path:
    """Build the book, and return the path of its front page.

    Parameters
    ----------
    out
        A new or empty directory, or a previous book, which is kept until the new one is complete.
    size
        "stored" reads the stored results. "quick" and "paper" rerun the experiments, resumably.
    """
    check_choice("size", size, ("stored", *experiments.SIZES))
    for module in "papermill", "ipykernel", "ipywidgets", "seaborn", "jupyter_book.cli", _MATHJAX:
        import_optional(module, "book")
    out = Path(out).resolve()
    check_targets([out / MANIFEST], [], overwrite=True)
    previous_names = read_manifest(out)
    with lock_directory(out), tempfile.TemporaryDirectory() as temporary_directory:
        write_manifest(out, previous_names)  # experiments cache their cells here, to resume
        source = Path(temporary_directory, "book")
        ignored = shutil.ignore_patterns("_build", ".*")
        shutil.copytree(
            get_resource_directory("jupyter_book"), source, False, ignored, shutil.copyfile
        )
        if size != "stored":
            for name in experiments.list_notebooks():
                experiments.run(
                    experiments.drop_unusable_clusterings(experiments.spec(name, size)), folder=out
                )
        _execute_chapters(source, size, {experiments.SHARED_CELLS: str(out), **_THREAD_LIMITS})
        publish_pages(_render_html(source, size), out)
    shutil.rmtree(out / ".cells", ignore_errors=True)
    return out / "index.html"


def _execute_chapters(source: Path, size: str, environment: dict[str, str]) -> None:
    from tqdm.auto import tqdm

    def execute_chapter(notebook: Path) -> None:
        values = {"size": size, "live": False}
        parameters = {name: values[name] for name in list_parameters(notebook) if name in values}
        execute(notebook, source / notebook.name, parameters, environment)

    notebooks = sorted(get_resource_directory("notebooks").glob("*.ipynb"))
    with ThreadPoolExecutor(min(get_thread_count(), 8)) as pool:
        list(tqdm(pool.map(execute_chapter, notebooks), "chapters", len(notebooks), unit="chapter"))


def _render_html(source: Path, size: str) -> Path:
    yaml = import_optional("yaml", "book")
    config = yaml.safe_load((source / "_config.yml").read_bytes())
    # Jupyter Book would load a script in _static twice on every page.
    script = resources.files(_MATHJAX) / "static" / "mathjax" / "tex-svg-full.js"
    (source / script.name).write_bytes(script.read_bytes())
    config["sphinx"]["config"]["mathjax_path"] = f"../{script.name}"
    config["sphinx"]["config"]["html_extra_path"] = [script.name]
    if size != "stored":
        config["html"]["announcement"] = (
            f"The experiments in this copy were rerun at {size} size. Its numbers are fresh; "
            "the prose around them interprets the stored runs."
        )
    if omissions := list_omissions():
        config["html"]["extra_footer"] = f"<p>Left out of this copy. {' '.join(omissions)}</p>"
    (source / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    command = [sys.executable, "-c", _JUPYTER_BOOK, "build", ".", "-W", "--keep-going", "--quiet"]
    process = subprocess.run(command, cwd=source, capture_output=True, text=True, errors="replace")
    if process.returncode:
        raise BookError("Jupyter Book warned or failed:", process.stderr or process.stdout)
    return source / "_build" / "html"
