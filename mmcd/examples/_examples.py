"""Load the example data as tables, or write it as files."""

import lzma
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmcd._core.errors import InputError, check_choice
from mmcd._core.files import replace_atomically
from mmcd.types import Modalities

_DATA_DIRECTORY = Path(__file__).parent
_MODALITIES = {
    "nutrimouse": ("gene", "lipid"),
    "mfeat": ("fou", "fac", "kar", "pix", "zer", "mor"),
}
NAMES = tuple(_MODALITIES)


class Example(NamedTuple):
    """The modalities, and the known labels by sample id."""

    data: Modalities
    labels: pd.DataFrame


def _get_paths(name: str) -> dict[str, Path]:
    check_choice("example", name, NAMES)
    return {
        table: _DATA_DIRECTORY / name / f"{table}.csv.xz"
        for table in (*_MODALITIES[name], "labels")
    }


def load(name: str) -> Example:
    """Load an example data set.

    Parameters
    ----------
    name
        "nutrimouse" has 40 mice in two modalities, labelled by `genotype` and `diet`. "mfeat" has
        2,000 handwritten digits in six, labelled by `digit`.

    Returns
    -------
    Example
        The pair of its `data` and its known `labels` by sample id.

    Examples
    --------
    >>> list(load("nutrimouse").data)
    ['gene', 'lipid']
    """
    tables = {table: pd.read_csv(path, index_col=0) for table, path in _get_paths(name).items()}
    labels = tables.pop("labels")
    return Example(Modalities(tables), labels)


def write(name: str, folder: str | PathLike[str]) -> dict[str, Path]:
    """Write a CSV file per modality, labels.csv and CREDITS.md; return the modalities' paths.

    A file of the same name with other contents is never replaced.
    """
    directory = Path(folder)
    files = {
        directory / path.stem: lzma.decompress(path.read_bytes())
        for path in _get_paths(name).values()
    }
    files[directory / "CREDITS.md"] = (_DATA_DIRECTORY / "CREDITS.md").read_bytes()
    for path, contents in files.items():
        if path.exists() and path.read_bytes() != contents:
            raise InputError(
                f"{path} already exists with other contents. Choose another directory."
            )
    directory.mkdir(parents=True, exist_ok=True)
    for path, contents in files.items():
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(contents)
    return {table: directory / f"{table}.csv" for table in _MODALITIES[name]}
