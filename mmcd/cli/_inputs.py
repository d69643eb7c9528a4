"""The files that a command reads, and what it prints and records about them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from mmcd import reading
from mmcd._core.errors import format_names
from mmcd.cli._messages import print_notes
from mmcd.types import Modalities


class Inputs:
    """The modalities' `files`, each FILE or NAME=FILE, and the `annotations` files by role."""

    def __init__(self, files: Iterable[str], annotations: Mapping[str, str | None]) -> None:
        self.annotations = {role: text for role, text in annotations.items() if text}
        self.annotation_paths = {
            role: reading.split_column_selector(text)[0] for role, text in self.annotations.items()
        }
        roles = {path.resolve(): role for role, path in self.annotation_paths.items()}
        self.sources: list[Any] = []
        self.table_paths: list[Path] = []
        for file in files:
            name, separator, path = file.partition("=")
            if name and separator and Path(name).name == name and not Path(file).exists():
                self.table_paths.append(Path(path).expanduser())
                self.sources.append({name: self.table_paths[-1]})
            elif role := roles.get(Path(file).resolve()):  # DIRECTORY/* matches annotations too
                print_notes([f"{file} is the {role} file, so not a modality."])
            else:
                self.table_paths.append(Path(file))
                self.sources.append(Path(file))
        self.paths = [*self.table_paths, *self.annotation_paths.values()]

    def get_options(self, options: Mapping[str, Any], role: str | None = None) -> dict[str, Any]:
        """Return the `options` for one role's file, or for the modalities. NAME may be a role."""
        selected = dict(options)
        for keyword, value in options.items():
            if isinstance(value, dict) and role:
                selected[keyword] = value.get(role)
            elif isinstance(value, dict):
                roles = self.annotations.keys() - {path.stem for path in self.table_paths}
                selected[keyword] = {n: v for n, v in value.items() if n not in roles} or None
        return selected

    def to_frame(self, command_line: str, table_role: str) -> pd.DataFrame:
        """Return the command and its files, for `result.tables["inputs"]`."""
        files = [*((table_role, path) for path in self.table_paths), *self.annotation_paths.items()]
        rows = [
            (r, str(path), path.stat().st_size if path.is_file() else None) for r, path in files
        ]
        rows.insert(0, ("command", command_line, None))
        return pd.DataFrame(rows, columns=["role", "given", "bytes"]).astype({"bytes": "Int64"})


def print_data(data: Modalities) -> None:
    complete_count = data.present.all(axis=1).sum()
    typer.echo(f"\n{len(data.ids):,} samples, {complete_count:,} of them in every modality\n")
    typer.echo(data.summary().rename_axis(None).to_string() + "\n")
    if len(data) > 1:
        typer.echo(f"Overlap: the samples that each pair shares\n{data.overlap().to_string()}\n")
    print_notes(data.notes)
    print_excluded(data.excluded)


def print_excluded(excluded: pd.DataFrame, max_lines: int = 12) -> None:
    groups = list(excluded.groupby(["source", "axis", "reason"], sort=False)["name"])
    for (source, axis, reason), names in groups[:max_lines]:
        typer.echo(
            f"Excluded from {source}: {len(names):,} {axis}(s), {format_names(names, 3)}: {reason}"
        )
    if len(groups) > max_lines:
        remaining_count = sum(len(names) for _, names in groups[max_lines:])
        typer.echo(f"Excluded: {remaining_count:,} more; the result's data.excluded lists all.")
