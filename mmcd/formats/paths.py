"""File suffixes, and sample ids from the file paths that tools write as sample names."""

import bz2
import gzip
import lzma
import re
import unicodedata
from collections.abc import Callable, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import IO, Any

DECOMPRESSORS: dict[str, Callable[..., IO[Any]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_DATA_FILE = re.compile(
    r".+\.(bam|sam|cram|f(ast)?q|raw|d|dia|htrms|wiff|mzx?ml|cel|idat|fcs)(\.gz)?", re.IGNORECASE
)
_PIPELINE_SUFFIX = re.compile(
    r"_?(Aligned|ReadsPerGene)$|(_(sorted|dedup|markdup|trimmed|counts?))+$"
)


def strip_compression(path: Path) -> Path:
    """Return the file name without its compression suffix, with macOS's accents composed."""
    name = path.stem if path.suffix.lower() in DECOMPRESSORS else path.name
    return Path(unicodedata.normalize("NFC", name))


def get_suffix(path: Path) -> str:
    return strip_compression(path).suffix.lower()


def is_data_file(label: object) -> bool:
    return isinstance(label, str) and bool(_DATA_FILE.fullmatch(label))


def extract_sample_names(paths: Sequence[str]) -> list[str]:
    """Return the last component that differs between all `paths`, without shared extensions.

    Examples
    --------
    >>> extract_sample_names(["bam/P-1.sorted.bam", "bam/P-2.sorted.bam"])
    ['P-1', 'P-2']
    >>> extract_sample_names(["P1/Aligned.out.bam", "P2/Aligned.out.bam"])
    ['P1', 'P2']
    """
    components = [re.split(r"[\\/]", unicodedata.normalize("NFC", path))[::-1] for path in paths]
    levels = zip(*components, strict=False)
    names = next((level for level in levels if len(set(level)) == len(paths)), paths)
    shared_suffix = commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    # A number after a dot is part of the name, as in R's spelling of TCGA-OR-A5J1-01.
    match = re.search(r"\.[A-Za-z].*", shared_suffix)
    extensions = match[0] if match else ""
    return [_PIPELINE_SUFFIX.sub("", name.removesuffix(extensions)) for name in names]
