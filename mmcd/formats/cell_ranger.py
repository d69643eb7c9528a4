"""Feature-barcode matrices, as a directory or an .h5 file: one modality per feature type."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, format_names, import_optional
from mmcd.formats.context import ReadContext
from mmcd.formats.headings import normalise_heading
from mmcd.formats.sheet import Sheet
from mmcd.formats.text import open_text
from mmcd.types import Settings
from mmcd.types.table import to_table

ASSAYS = {"Gene Expression": "single_cell_rna", "Antibody Capture": "antibody", "Peaks": "atac"}
# GEO prefixes the sample's name to each of the three files.
_MEMBER = re.compile(r"(.*)(matrix\.mtx|(?:barcodes|features|genes)\.tsv)(\.gz)?")
# In order of preference: the directory itself, then the outputs of count, version 2, and multi.
_MATRIX_PATTERNS = (
    "matrix.mtx*",
    "*filtered_*_bc_matrix/matrix.mtx*",
    "filtered_gene_bc_matrices/*/matrix.mtx*",
    "per_sample_outs/*/**/sample_filtered_feature_bc_matrix/matrix.mtx*",
    "umi_count/matrix.mtx*",
)
_SAMPLE_TAG = r"(?:hto|cmo)[\W_\d].*|.*hashtag.*"


def find_matrix(directory: Path) -> Path | None:
    """Return the filtered matrix of an output directory, or None for any other directory."""
    for pattern in _MATRIX_PATTERNS:
        paths = sorted([*directory.glob(pattern), *directory.glob(f"outs/{pattern}")])
        if len(parents := dict.fromkeys(path.parent for path in paths)) > 1:
            names = format_names(parent.relative_to(directory) for parent in parents)
            raise InputError(f"{directory} holds several matrices; give one of {names}.")
        if paths:
            return paths[0]
    return None


def is_label_file(path: Path) -> bool:
    """Return whether `path` names the rows or columns of a matrix in its directory."""
    return ".tsv" in path.name and _find_sibling(path, "matrix.mtx") is not None


def _find_sibling(path: Path, *names: str) -> Path | None:
    if not (member := _MEMBER.fullmatch(path.name)):
        return None
    paths = (path.with_name(member[1] + name + end) for name in names for end in (".gz", ""))
    return next(filter(Path.exists, paths), None)


def read_mtx(path: Path, context: ReadContext) -> dict[str, Sheet]:
    from scipy.io import mmread

    barcode_path = _find_sibling(path, "barcodes.tsv")
    feature_path = _find_sibling(path, "features.tsv", "genes.tsv")
    if barcode_path is None or feature_path is None:
        raise InputError("a matrix.mtx needs barcodes.tsv and features.tsv in its directory")
    ids = [row[0] for row in _read_rows(barcode_path, context)]
    rows = _read_rows(feature_path, context)
    names = [row[:2][-1] for row in rows]
    # Version 2 has only genes. CITE-seq-Count has only tags, and a last row of unmapped reads.
    default_type = "Gene Expression" if "genes.tsv" in feature_path.name else ""
    default_type = "Antibody Capture" if names[-1] == "unmapped" else default_type
    types = [row[2] if len(row) > 2 else default_type for row in rows]
    with warnings.catch_warnings(action="ignore"):  # about the sparse class that it returns
        counts = sparse.csr_array(mmread(path).T, dtype=np.float32)
    return _split_by_type(path, context, counts, ids, names, types)


def _read_rows(path: Path, context: ReadContext) -> list[list[str]]:
    with open_text(path, context.encoding) as lines:
        return [line.rstrip("\n").split("\t") for line in lines if line.strip()]


def read_h5(path: Path, context: ReadContext) -> dict[str, Sheet]:
    with import_optional("h5py", "formats").File(path) as file:
        groups = [g for g in file.values() if hasattr(g, "keys") and "barcodes" in g]
        if len(groups) != 1:
            raise InputError("it is not Cell Ranger's feature-barcode matrix of one genome")
        group = groups[0]
        ids = group["barcodes"].asstr()[:]
        if "features" in group:
            names, types = (group["features"][key].asstr()[:] for key in ("name", "feature_type"))
        else:  # version 2
            names = group["gene_names"].asstr()[:]
            types = ["Gene Expression"] * len(names)
        # Compressed columns of features by cells are compressed rows of cells by features.
        arrays = group["data"].astype(np.float32)[:], group["indices"][:], group["indptr"][:]
    counts = sparse.csr_array(arrays, (len(ids), len(names)))
    return _split_by_type(path, context, counts, ids, names, types)


def _split_by_type(
    path: Path, context: ReadContext, counts: Any, ids: Any, names: Any, types: Any
) -> dict[str, Sheet]:
    if counts.shape != (len(ids), len(names)):
        raise InputError(
            f"it has {counts.shape[0]:,} barcodes and {counts.shape[1]:,} features, but "
            f"{len(ids):,} and {len(names):,} are named"
        )
    names, types = pd.Index(names), np.asarray(types, object)
    is_tag = (types == "Antibody Capture") & names.str.fullmatch(_SAMPLE_TAG, case=False)
    is_tag |= types == "Multiplexing Capture"
    context.exclude(path, "feature", names[is_tag], "a sample tag")
    if is_tag.all():
        raise InputError("every feature is a sample tag")
    sheets = {}
    for feature_type in pd.unique(types[~is_tag]):
        mask = (types == feature_type) & ~is_tag
        table = to_table(counts if mask.all() else counts[:, mask])
        table = table._replace(ids=pd.Index(ids), features=names[mask])
        name = "" if mask.all() else normalise_heading(feature_type).replace(" ", "_")
        defaults = Settings(kind="count", assay=ASSAYS.get(feature_type))
        origin = f"{path}, {feature_type}" if name else str(path)
        sheets[name] = Sheet(context, origin, table, 0, layout="Cell Ranger", defaults=defaults)
    return sheets
