"""The tools that users have today, from Modalities to labels, each as its tutorial runs it.

The multi-modal ones get the same preparation: counts are normalised for depth and logged, then
every feature is z-scored. scanpy gets a sparse table of counts, and prepares it itself.
"""

import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from mmcd.book import load_snfpy

SNFPY_COUNTS = range(2, 16)  # its default stops at 5, which would rule out ten digits


def prepare_tables(data):
    tables = {}
    for name, modality in data.items():
        values = modality.values.toarray() if sparse.issparse(modality.values) else modality.values
        table = pd.DataFrame(values, modality.ids, dtype=float).add_prefix(f"{name}:")
        if modality.kind == "count":
            depth = table.sum(axis=1)
            table = np.log1p(table.div(depth / depth.median(), axis=0))
        tables[name] = ((table - table.mean()) / table.std()).dropna(axis=1, how="all").fillna(0)
    return tables


def prepare_complete_tables(data):
    """Give an absent sample the feature means, for a tool that cannot handle one."""
    return {
        name: table.reindex(data.ids, fill_value=0) for name, table in prepare_tables(data).items()
    }


def fuse_with_snfpy(tables, k):
    snf = load_snfpy()
    return snf.snf(snf.make_affinity(tables, metric="euclidean", K=k, mu=0.5), K=k, t=20)


def run_snfpy(data, rng):
    from sklearn.cluster import spectral_clustering

    fused = fuse_with_snfpy(
        [table.to_numpy() for table in prepare_complete_tables(data).values()], k=20
    )
    count, _ = load_snfpy().get_n_clusters(fused, SNFPY_COUNTS)
    return pd.Series(spectral_clustering(fused, n_clusters=count, random_state=rng), data.ids)


def _build_mudata(tables):
    import anndata
    import muon

    return muon.MuData({name: anndata.AnnData(table) for name, table in tables.items()})


def _run_scanpy_leiden(data, rng):
    import scanpy as sc

    sc.tl.leiden(data, flavor="igraph", n_iterations=2, random_state=rng)
    return data.obs["leiden"]


def run_muon_wnn(data, rng):
    import muon
    import scanpy as sc

    joined = _build_mudata(prepare_complete_tables(data))
    for modality in joined.mod.values():
        sc.pp.pca(modality, min(50, min(modality.shape) - 1), random_state=rng)
        sc.pp.neighbors(modality, random_state=rng)
        for name, matrix in list(modality.obsp.items()):
            modality.obsp[name] = sparse.csr_matrix(matrix)  # muon 0.2.0 fails on a csr_array
    muon.pp.neighbors(joined, n_multineighbors=min(200, joined.n_obs // 2), random_state=rng)
    return _run_scanpy_leiden(joined, rng)


def run_mofa(data, rng):
    import anndata
    import muon
    import scanpy as sc

    joined = _build_mudata(prepare_tables(data))
    with tempfile.TemporaryDirectory() as directory:
        model = str(Path(directory) / "model.hdf5")
        muon.tl.mofa(joined, use_obs="union", use_var=None, seed=rng + 1, outfile=model)
    factors = anndata.AnnData(joined.obsm["X_mofa"], pd.DataFrame(index=joined.obs_names))
    sc.pp.neighbors(factors, use_rep="X", random_state=rng)
    return _run_scanpy_leiden(factors, rng)


def run_scanpy(counts, rng):
    """Run scanpy's usual recipe: 2,000 variable genes, PCA, neighbours and Leiden."""
    import scanpy as sc

    sc.settings.n_jobs = numba.get_num_threads()
    cells = sc.AnnData(sparse.csr_matrix(counts))
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, random_state=rng)
    sc.pp.neighbors(cells, random_state=rng)
    return _run_scanpy_leiden(cells, rng)


# Each one's function, its clusterer and its environment.
PEERS = {
    "snfpy": (run_snfpy, "spectral", None),
    "muon_wnn": (run_muon_wnn, "leiden", "scverse"),
    "mofa": (run_mofa, "leiden", "scverse"),
}
