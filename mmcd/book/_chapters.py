"""Executing one notebook, and preparing it for rendering."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mmcd._core.errors import check_choice, import_optional, truncate_message
from mmcd.book._output import flatten_links

if TYPE_CHECKING:
    from nbformat import NotebookNode

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


class BookError(RuntimeError):
    """A chapter raised an exception, or the renderer warned. The message ends with their log."""

    def __init__(self, summary: str, log: str) -> None:
        lines = re.sub(r"\x1b\[[\d;]*m", "", log).strip().splitlines()
        super().__init__(truncate_message("\n".join([summary, *lines[-18:]])))


def list_parameters(notebook: Path) -> list[str]:
    """Return the names that the notebook's parameters cell assigns."""
    return list(import_optional("papermill", "notebooks").inspect_notebook(str(notebook)))


def execute(
    notebook: Path,
    target: Path,
    parameters: Mapping[str, object],
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run `notebook` with papermill in an empty directory, and write the result to `target`."""
    papermill = import_optional("papermill", "notebooks")
    nbformat = import_optional("nbformat", "notebooks")
    for name in parameters:  # papermill only warns of an unknown name
        check_choice("parameter", name, list_parameters(notebook))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        try:
            executed = papermill.execute_notebook(
                notebook,
                None,
                dict(parameters),
                kernel_name="python3",
                kernel_manager_class=_create_kernel_manager(directory, environment or {}),
                progress_bar=False,
                request_save_on_cell_execute=False,
            )
        except (papermill.PapermillExecutionError, RuntimeError) as error:  # or the kernel died
            raise BookError(f"{notebook.name} failed:", str(error)) from None
    title, *cells = [c for c in executed.cells if "injected-parameters" not in c.metadata.tags]
    # The computed answer runs after the parameters, but is read directly after the title.
    executed.cells = [title, *sorted(cells, key=lambda cell: "answer" not in cell.metadata.tags)]
    executed.metadata = nbformat.read(notebook, 4).metadata
    for cell in executed.cells:
        _clean_cell(cell)
    nbformat.write(executed, target)


def _create_kernel_manager(directory: str, environment: Mapping[str, str]) -> type:
    """Return a manager that runs this interpreter; the user's "python3" kernel may be another."""
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    class LocalKernelManager(AsyncKernelManager):
        async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            await super().start_kernel(
                **options | {"cwd": directory, "env": os.environ | environment}
            )

    return LocalKernelManager


def _clean_cell(cell: NotebookNode) -> None:
    """Remove widgets, stderr and run-time metadata, and give each image alternative text."""
    for key in "papermill", "execution", "jupyter":
        cell.metadata.pop(key, None)
    if cell.cell_type != "code":
        cell.source = flatten_links(cell.source)
        return
    cell.outputs = [
        output
        for output in cell.outputs
        if output.get("name") != "stderr" and _WIDGET_MIME_TYPE not in output.get("data", {})
    ]
    for output in reversed(cell.outputs):
        if "text/markdown" in output.get("data", {}):
            output.data["text/markdown"] = flatten_links(output.data["text/markdown"])
        if "image/png" in output.get("data", {}):
            alt_text = output.metadata.get("alt", "The figure that the code above draws.")
            cell.metadata.setdefault("mystnb", {})["image"] = {"alt": alt_text}
