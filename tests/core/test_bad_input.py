"""Bad input gets an InputError that names the cause."""

import numpy as np
import pandas as pd
import pytest
from core.cases import blobs, cliques

import mmcd
from mmcd import Modalities, Modality, Network, Similarity, cluster, generate, integrate

TABLES, _ = blobs(n=12, modalities=2)
TABLE = TABLES["m0"]
NETWORK, TRUTH = cliques(4, 4, 4)


def with_cell(value):
    table = TABLE.astype(type(value) if isinstance(value, float) else object)
    table.loc["s003", 2] = value
    return {"rna": table}


CASES = {
    "no tables": (lambda: Modalities({}), "at least one table"),
    "a bare table": (lambda: Modalities(TABLE), "mapping"),
    "no rows": (lambda: Modalities({"rna": TABLE.iloc[:0]}), "rna.*empty"),
    "no columns": (lambda: Modalities({"rna": TABLE.iloc[:, :0]}), "rna.*empty"),
    "no values": (lambda: Modalities({"rna": TABLE * np.nan}), "rna.*empty"),
    "None for a table": (lambda: Modalities({"rna": None}), "rna"),
    "a path for a table": (lambda: Modalities({"rna": "rna.csv"}), "rna"),
    "ragged rows": (lambda: Modalities({"rna": [[1, 2], [3]]}), "rna"),
    "three dimensions": (lambda: Modalities({"rna": np.ones((2, 2, 2))}), "rna.*shape"),
    "a repeated id": (lambda: Modalities({"rna": TABLE.iloc[[0, 1, 1]]}), "rna.*'s001'"),
    "no id": (lambda: Modalities({"rna": TABLE.rename({"s001": None})}), "rna.*row 2"),
    "infinity": (lambda: Modalities(with_cell(np.inf)), "rna.*'s003'.*infinite"),
    "a word among numbers": (lambda: Modalities(with_cell("low")), "rna.*'s003'.*'low'"),
    "dates": (lambda: Modality(TABLE.assign(day=pd.Timestamp(0))), "'day'"),
    "uneven arrays": (lambda: Modalities({"a": np.eye(3), "b": np.eye(4)}), "number of rows"),
    "names that collide": (lambda: Modalities({1: TABLE, "1": TABLE}), "1"),
    "an unknown kind": (lambda: Modality(TABLE, kind="counts"), "kind='counts'.*count,"),
    "an unknown distance": (lambda: Modality(TABLE, distance="l2"), "distance='l2'.*euclidean"),
    "a word for scale": (lambda: Modality(TABLE, scale="no"), "scale='no'"),
    "negative counts": (lambda: Modality(TABLE, kind="count"), "negative"),
    "not distances": (lambda: Modality(TABLE, kind="precomputed"), "square"),
    "a negative weight": (lambda: Modality(TABLE, weight=-1), "weight=-1"),
    "no weight at all": (lambda: Modalities({"a": Modality(TABLE, weight=0)}), "weight=0"),
    "an unknown modality": (lambda: Modalities(TABLES).select("rna"), "'rna'.*m0, m1"),
    "an unknown sample": (lambda: Modalities(TABLES).take(["x"]), "'x'"),
    "one sample": (lambda: integrate.mean({"rna": TABLE.iloc[:1]}), "at least 2 samples"),
    "a dialect": (lambda: integrate.snf(TABLES, dialect="R"), "dialect='R'.*snfpy, snftool"),
    "no steps": (lambda: integrate.snf(TABLES, steps=0), "steps=0"),
    "SNF's rule": (lambda: integrate.snf(TABLES, absent="drop"), "absent='drop'"),
    "mean's rule": (lambda: integrate.mean(TABLES, absent="drop"), "absent='drop'"),
    "mu of zero": (lambda: integrate.nemo(TABLES, mu=0), "mu=0"),
    "a word for mu": (lambda: integrate.nemo(TABLES, mu="half"), "mu='half'"),
    "no threshold": (lambda: integrate.extreme_mean(TABLES, threshold=np.nan), "threshold=nan"),
    "an oblong similarity": (lambda: Similarity(np.ones((2, 3))), "square"),
    "a similarity's repeated id": (lambda: Similarity(np.eye(2), ["a", "a"]), "'a'"),
    "data for a similarity": (lambda: mmcd.knn_network(Modalities(TABLES)), "[Ss]imilarity"),
    "too many neighbours": (lambda: mmcd.knn_network(np.eye(4), 4), "k=4.*3 others"),
    "a directed network": (lambda: Network([[0, 1], [0, 0]]), "symmetric"),
    "a negative link": (lambda: Network([[0, -1], [-1, 0]]), "zero or more"),
    "a network's repeated id": (lambda: Network(np.ones((2, 2)), ["a", "a"]), "'a'"),
    "a resolution": (lambda: cluster.leiden(NETWORK, resolution=-1), "resolution=-1"),
    "a negative seed": (lambda: cluster.leiden(NETWORK, rng=-1), "rng=-1"),
    "a word for a seed": (lambda: generate(n=20, rng="a"), "rng='a'"),
    "too few labels": (lambda: mmcd.network.modularity(NETWORK, TRUTH[1:]), "11 labels for 12"),
    "uneven labellings": (lambda: mmcd.ami([0, 1], [0, 1, 1]), "3 labels for 2"),
    "empty labellings": (lambda: mmcd.ami([], []), "no "),
    "labels of others": (lambda: mmcd.ari(TABLE[0], pd.Series(TRUTH)), "no sample ids in common"),
    "an unknown problem": (lambda: generate("Eazy"), "'Eazy'.*Easy"),
    "an unknown code": (lambda: generate("G-0 G-7"), "'G-7'"),
    "too few samples": (lambda: generate(n=5), "n=5.*10 clusters"),
    "no features": (lambda: generate(features=0), "features=0"),
    "a percentage": (lambda: generate(partial=50), "partial=50"),
    "a word for partial": (lambda: generate(partial="half"), "partial='half'"),
    "no cluster sizes": (lambda: generate(clusters=[]), "clusters"),
    "negative cluster sizes": (lambda: generate(clusters=[-1, -2]), "clusters"),
    "partial by what": (lambda: generate(partial_by="batch"), "partial_by='batch'"),
    "nothing else to keep": (lambda: generate("G-0", partial=0.5), "two modalities"),
}


@pytest.mark.parametrize(("call", "message"), CASES.values(), ids=CASES)
def test_the_error_names_the_cause(call, message):
    with pytest.raises(mmcd.InputError, match=message):
        call()
