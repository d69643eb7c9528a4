"""GraphML for Gephi and Cytoscape. igraph's writer would make every number a double."""

import re
from collections.abc import Iterator
from html import escape
from os import PathLike, fspath
from typing import Any

import pandas as pd
from scipy import sparse

from mmcd._core.files import replace_atomically

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EDGE_BLOCK_SIZE = 100_000


def write_graphml(
    path: str | PathLike[str], adjacency: Any, ids: pd.Index, labels: pd.Series | None
) -> None:
    """The file is whole or untouched. Gephi shows a node's `label`, and Cytoscape its `name`."""
    nodes = {"label": ids, "name": ids}
    if labels is not None:
        nodes["community"] = labels.reindex(ids).convert_dtypes()
    try:
        with replace_atomically(path) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(_generate_lines(sparse.triu(adjacency, format="coo"), nodes))
    except OSError as error:
        raise OSError(error.errno, error.strerror, fspath(path)) from None


def _generate_lines(links: Any, nodes: dict[str, Any]) -> Iterator[str]:
    weighted = (links.data != 1).any()
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for name, column in nodes.items():
        kind = "int" if name == "community" and column.dtype.kind in "iu" else "string"
        yield f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
    if weighted:
        yield '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
    yield '<graph id="G" edgedefault="undirected">\n'
    for index, values in enumerate(zip(*nodes.values(), strict=True)):
        cells = "".join(
            f'<data key="{name}">{escape(_NOT_XML.sub(" ", str(value)))}</data>'
            for name, value in zip(nodes, values, strict=True)
            if value is not pd.NA
        )
        yield f'<node id="n{index}">{cells}</node>\n'
    weight = '<data key="weight">{2!r}</data>' if weighted else ""
    edge = '<edge source="n{0}" target="n{1}">' + weight + "</edge>\n"
    for start in range(0, links.nnz, _EDGE_BLOCK_SIZE):
        part = slice(start, start + _EDGE_BLOCK_SIZE)
        ends = links.row[part].tolist(), links.col[part].tolist()
        yield "".join(map(edge.format, *ends, links.data[part].tolist(), strict=True))
    yield "</graph>\n</graphml>\n"
