"""Writing the built book, or copies of its sources, beside the user's own files."""

import json
import shutil
from pathlib import Path

from mmcd._core.errors import InputError
from mmcd._core.files import check_targets, replace_entries, write_atomically
from mmcd._core.paths import get_resource_directory

MANIFEST = ".mmcd-book.json"


def flatten_links(text: str) -> str:
    """Rewrite a notebook's links to the manual for a directory that holds both."""
    return text.replace("](../jupyter_book/", "](")


def read_manifest(directory: Path) -> list[str]:
    """Return the files of the book in `directory`; raise InputError if it holds anything else."""
    if (directory / MANIFEST).is_file():
        return json.loads((directory / MANIFEST).read_bytes())["files"]
    if any(not path.name.startswith(".mmcd") for path in directory.glob("*")):
        raise InputError(f"{directory} is not a book that mmcd built. Choose an empty directory.")
    return []


def write_manifest(directory: Path, names: list[str]) -> None:
    write_atomically(directory / MANIFEST, json.dumps({"format": 1, "files": names}))


def publish_pages(html_directory: Path, directory: Path) -> None:
    """Replace the book in `directory` with `html_directory`, keeping files that the user added."""
    previous_names = read_manifest(directory)
    files = filter(Path.is_file, html_directory.rglob("*"))
    names = sorted(file.relative_to(html_directory).as_posix() for file in files)
    for name in set(names).difference(previous_names):
        if (directory / name).exists():
            raise InputError(f"{directory / name} is not the book's, and would be overwritten.")
    with replace_entries(directory, previous_names) as staging:
        shutil.copytree(html_directory, staging, dirs_exist_ok=True)
        write_manifest(staging, names)


def copy_notebooks(directory: str | Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and the manual; return the files written and those that already exist."""
    check_targets([Path(directory, MANIFEST)], [], overwrite=True)
    Path(directory).mkdir(parents=True, exist_ok=True)
    sources = [*get_resource_directory("notebooks").glob("*.ipynb")]
    sources += get_resource_directory("jupyter_book").glob("*.md")
    targets = {Path(directory, file.name): file for file in sources if file.name != "index.md"}
    existing = sorted(target for target in targets if target.exists(follow_symlinks=False))
    written = sorted(targets.keys() - existing)
    for target in written:
        write_atomically(target, flatten_links(targets[target].read_text(encoding="utf-8")))
    return written, existing
