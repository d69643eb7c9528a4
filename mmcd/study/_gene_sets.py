"""Gene sets: reading a GMT file, and testing which are raised or lowered in a community."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from mmcd._core.errors import InputError, format_names
from mmcd.formats import add_error_context
from mmcd.formats.text import open_text
from mmcd.types import Modalities

type GeneSets = str | PathLike[str] | Mapping[str, Iterable[str]] | pd.DataFrame
MIN_GENES = 5
LEADING_GENE_COUNT = 5
GENE_CORRELATION = 0.01  # assumed within a set, as limma's camera does by default
_COLUMNS = ["community", "modality", "gene_set", "genes", "effect", "p_value", "fdr", "leading"]


def read_gene_sets(source: GeneSets, data: Modalities) -> pd.DataFrame:
    """Read gene sets, and match their genes to the features without regard to case.

    Parameters
    ----------
    source
        A GMT file, or a mapping from each set's name to its genes.
    data
        The tables whose features are the genes.

    Returns
    -------
    DataFrame
        A row for each `gene_set` and `gene` that the data has.
    """
    if not isinstance(source, pd.DataFrame):
        sets = source if isinstance(source, Mapping) else _read_gmt(Path(source))
        pairs = [(str(name), str(gene)) for name, genes in sets.items() for gene in genes]
        source = pd.DataFrame(pairs, columns=["gene_set", "gene"])
    keys = _normalise_names(source["gene"])
    table = source.assign(gene=keys).drop_duplicates()
    matches = [
        table["gene"].isin(_normalise_names(modality.features)) for modality in data.values()
    ]
    if not any((one.groupby(table["gene_set"]).sum() >= MIN_GENES).any() for one in matches):
        features = [name for modality in data.values() for name in modality.features[:1]]
        raise InputError(
            f"No gene set has {MIN_GENES} genes in one table. The sets have "
            f"{format_names(source['gene'][:3])}, and the tables {format_names(features)}."
        )
    return table[np.any(matches, axis=0)].reset_index(drop=True)


def _normalise_names(names: Iterable[object]) -> list[str]:
    return [str(name).strip().casefold() for name in names]


def _read_gmt(path: Path) -> dict[str, list[str]]:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    sets: dict[str, list[str]] = {}
    with add_error_context(str(path)), open_text(path) as stream:
        # A spreadsheet may have put quotes round the fields, but no field holds a tab.
        lines = [[field.strip().strip('"') for field in line.split("\t")] for line in stream]
    for number, (name, *rest) in enumerate(lines, 1):
        if not name and not any(rest):
            continue
        if not rest:
            raise InputError(
                f"{path}, line {number}: a GMT line has a name, a description and then the genes, "
                "with tabs between them."
            )
        if name in sets:
            raise InputError(f"{path}, line {number}: the set {name!r} is repeated.")
        sets[name] = [gene for gene in rest[1:] if gene]
    return sets


def compute_enrichment(contrasts: pd.DataFrame, sets: pd.DataFrame) -> pd.DataFrame:
    """Test whether a set's genes have other effect sizes than the rest of their modality.

    `effect` is the set's mean effect size less that of the other genes, and `leading` names those
    that contribute most.

    References
    ----------
    Wu and Smyth (2012), Camera: a competitive gene set test accounting for inter-gene correlation,
    Nucleic Acids Research 40.
    """
    tables = [
        _run_camera(part, sets).assign(community=community, modality=modality)
        for (community, modality), part in contrasts.groupby(["community", "modality"])
    ]
    if not (tables := [table for table in tables if len(table)]):
        return pd.DataFrame(columns=_COLUMNS)
    table = pd.concat(tables, ignore_index=True)
    table["fdr"] = scipy.stats.false_discovery_control(table["p_value"])
    return table[_COLUMNS].sort_values(["community", "p_value"], ignore_index=True)


def _run_camera(contrasts: pd.DataFrame, sets: pd.DataFrame) -> pd.DataFrame:
    ranked = contrasts.sort_values("effect", ascending=False, kind="stable")
    effects, features = ranked["effect"].to_numpy(), ranked["feature"].to_numpy().astype(str)
    total = len(effects)
    pairs = sets.merge(pd.DataFrame({"gene": _normalise_names(features), "rank": range(total)}))
    pairs = pairs[pairs.groupby("gene_set").transform("size").between(MIN_GENES, total - MIN_GENES)]
    if pairs.empty:
        return pd.DataFrame()
    codes, names = pd.factorize(pairs["gene_set"])
    membership = sparse.csr_array(
        (np.ones(len(codes)), (codes, pairs["rank"])), (len(names), total)
    )
    membership.sort_indices()
    sizes = membership.sum(axis=1)
    differences = (membership @ effects / sizes - effects.mean()) * total / (total - sizes)
    between_squares = differences**2 * sizes * (total - sizes) / total
    pooled_variances = np.maximum((total * effects.var() - between_squares) / (total - 2), 1e-24)
    inflation = 1 + (sizes - 1) * GENE_CORRELATION
    errors = np.sqrt(pooled_variances * (inflation / sizes + 1 / (total - sizes)))
    set_ranks = np.split(membership.indices, membership.indptr[1:-1])
    leading_genes = [
        ", ".join(features[ranks[:: 1 if difference > 0 else -1][:LEADING_GENE_COUNT]])
        for ranks, difference in zip(set_ranks, differences, strict=True)
    ]
    columns = {
        "gene_set": names,
        "genes": sizes.astype(int),
        "effect": differences,
        "p_value": 2 * scipy.special.stdtr(total - 2, -abs(differences) / errors),
        "leading": leading_genes,
    }
    return pd.DataFrame(columns)
