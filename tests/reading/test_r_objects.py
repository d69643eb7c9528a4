"""R's .rds and .rda files: those that R wrote, and further objects in its XDR serialisation."""

import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading.cohort import assert_table_equal, create_cohort, get_excluded_names
from scipy import sparse

import mmcd

COUNTS = (create_cohort(gene=12)[0]["gene"] - 8).clip(0).round()
NULL = struct.pack(">i", 254)
# A closure in the global environment, with no attributes, no arguments and the body NULL.
FUNCTION = struct.pack(">ii", 3 | 1 << 10, 253) + NULL * 2


def encode_string(text):
    return struct.pack(">ii", 9 | 64 << 12, len(text)) + text.encode()


def encode_pairs(pairs):
    tag = struct.pack(">ii", 2 | 1 << 10, 1)
    return b"".join(tag + encode_string(name) + encode(x) for name, x in pairs.items()) + NULL


def encode(value, **attributes):
    """Serialise a list, a vector, or None for an S4 object. Bytes are already serialised."""
    if isinstance(value, bytes):
        return value
    if value is None:
        type_code, items = 25, None
    elif isinstance(value, list):
        type_code, items = 19, list(map(encode, value))
    elif (value := np.atleast_1d(value)).dtype.kind in "OU":
        type_code, items = 16, list(map(encode_string, value))
    else:
        type_code, code = (14, ">d") if value.dtype.kind == "f" else (13, ">i")
        items = [struct.pack(code, item) for item in value.ravel("F")]
    flags = type_code | ("class" in attributes) << 8 | bool(attributes) << 9
    body = b"" if items is None else struct.pack(">i", len(items)) + b"".join(items)
    return struct.pack(">i", flags) + body + (encode_pairs(attributes) if attributes else b"")


def encode_matrix(table):
    return encode(table.to_numpy(), dim=table.shape, dimnames=[table.index, table.columns])


def write_r_file(path, content):
    magic = b"" if path.suffix == ".rds" else b"RDX2\n"
    path.write_bytes(magic + b"X\n" + struct.pack(">iii", 2, 0x40000, 0x20300) + content)
    return path


@pytest.mark.parametrize("class_name", ["dgC", "dgR", "dgT", "ngC", "lgT"])
@pytest.mark.parametrize("table", [COUNTS, COUNTS.T], ids=["samples in rows", "in columns"])
def test_sparse_matrices_stay_sparse(class_name, table, tmp_path):
    values = table if class_name[0] == "d" else (table > 0).astype(int)
    coo = sparse.coo_array(values.to_numpy())
    csc, csr = coo.tocsc(), coo.tocsr()
    slots = {
        "C": {"i": csc.indices, "p": csc.indptr, "x": csc.data},
        "R": {"j": csr.indices, "p": csr.indptr, "x": csr.data},
        "T": {"i": coo.row, "j": coo.col, "x": coo.data},
    }[class_name[2]]
    slots |= {"Dim": table.shape, "Dimnames": [*table.axes], "class": f"{class_name}Matrix"}
    if class_name[0] == "n":
        del slots["x"]
    modality = mmcd.read(write_r_file(tmp_path / "x.rds", encode(None, **slots)))["x"]
    assert sparse.issparse(modality.values)
    assert_table_equal(modality, values if table is COUNTS else values.T)


def test_functions_in_a_workspace_are_excluded(tmp_path):
    objects = {"plot": FUNCTION, "rna": encode_matrix(COUNTS), "options": [FUNCTION]}
    data = mmcd.read(write_r_file(tmp_path / "x.RData", encode_pairs(objects)))
    assert_table_equal(data["x"], COUNTS)
    assert get_excluded_names(data.excluded, "sheet") == {"plot", "options$table1"}


def test_a_dgelist_yields_only_its_counts(tmp_path):
    samples = pd.DataFrame({"lib.size": 1e6, "norm.factors": 1.0}, COUNTS.index)
    elements = [encode_matrix(COUNTS.T), encode_matrix(samples)]
    content = encode(elements, names=("counts", "samples"), **{"class": "DGEList"})
    data = mmcd.read(write_r_file(tmp_path / "x.rds", content))
    assert list(data) == ["x"]
    assert_table_equal(data["x"], COUNTS)
    assert get_excluded_names(data.excluded, "sheet") == {"samples"}


def test_matrices_data_frames_and_lists_that_r_wrote_are_read():
    directory, ids = Path(__file__).parent / "r", [f"PT-{n}" for n in (11, 25, 32, 47, 53, 68)]
    rna = pd.DataFrame(np.arange(1.5, 25).reshape(6, 4), ids, ["TP53", "EGFR", "MYC", "KRAS"])
    assert_table_equal(mmcd.read(directory / "matrix.rds")["matrix"], rna)
    data = mmcd.read(directory / "list.rds")
    assert_table_equal(data["rna"], rna)
    assert_table_equal(data["counts"], (rna - 0.5).replace(1, np.nan))
    assert_table_equal(data["tidy"], pd.DataFrame({"weight": np.arange(1.5, 7)}, ids))
    assert (data["clinic"].levels, data["clinic"].gaps) == ({"sex": ("F", "M")}, 2)
    views = mmcd.read(directory / "workspace.rda").values()
    np.testing.assert_array_equal([view.values for view in views], [rna, rna * 2])
