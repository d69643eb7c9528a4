"""What Gephi and Cytoscape need of the GraphML."""

from xml.etree import ElementTree

import igraph
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mmcd

PATH = mmcd.Network([[0, 1, 0], [1, 0, 1], [0, 1, 0]], ["a", "b", "c"])


def types_in(file):
    keys = ElementTree.parse(file).findall("{*}key")
    return {key.get("attr.name"): key.get("attr.type") for key in keys}


def test_nodes_have_a_label_and_the_community_is_a_whole_number(tmp_path):
    PATH.write_graphml(file := tmp_path / "net.graphml", pd.Series({"c": 1, "a": 0}))
    assert types_in(file) == {"label": "string", "name": "string", "community": "int"}
    nodes = ElementTree.parse(file).findall(".//{*}node")
    assert [[cell.text for cell in node] for node in nodes] == [
        ["a", "a", "0"],
        ["b", "b"],
        ["c", "c", "1"],
    ]


def test_named_communities_stay_text(tmp_path):
    PATH.write_graphml(file := tmp_path / "net.graphml", pd.Series([*"xxy"], PATH.ids))
    assert igraph.Graph.Read_GraphML(str(file)).vs["community"] == [*"xxy"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.text(), min_size=3, max_size=3, unique=True))
def test_any_ids_give_well_formed_xml(tmp_path_factory, ids):
    file = tmp_path_factory.mktemp("xml") / "net.graphml"
    mmcd.Network(PATH.adjacency, ids).write_graphml(file)
    found = [cell.text or "" for cell in ElementTree.parse(file).findall(".//*[@key='label']")]
    assert all(text == name for text, name in zip(found, ids, strict=True) if name.isprintable())


def test_a_failure_names_the_file_and_leaves_nothing_behind(tmp_path):
    (taken := tmp_path / "net.graphml").mkdir()
    with pytest.raises(OSError, match=r"directory: '[^']*/net\.graphml'$"):
        PATH.write_graphml(taken)
    assert list(tmp_path.iterdir()) == [taken]
