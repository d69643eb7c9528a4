"""scanpy's own tools, on what `write_to` stores."""

import os
import subprocess
import sys

import anndata
import mudata
import numpy as np
import pytest
import scanpy as sc
from core.cases import blobs, with_absences
from scipy.spatial.distance import cdist

import mmcd

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, TRUTH = blobs(n=120)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    cells = anndata.AnnData(TABLES["m0"].rename(columns=str)[::-1])
    mmcd.detect(with_absences(TABLES), communities=3).write_to(cells)
    cells.write_h5ad(file := tmp_path_factory.mktemp("scanpy") / "cells.h5ad")
    return anndata.read_h5ad(file)


def test_paga(cells):
    sc.tl.paga(cells, groups="mmcd", use="obsp.mmcd_connectivities")
    between = cells.uns["paga"]["connectivities"].toarray()
    assert between.shape == (3, 3)
    assert between.max() < 0.1


def test_leiden(cells):
    sc.tl.leiden(cells, 0.2, use="obsp.mmcd_connectivities", flavor="igraph", n_iterations=2)
    assert mmcd.ami(cells.obs["leiden"], TRUTH) == pytest.approx(1)


UMAP = """
import mudata, scanpy as sc
from sklearn.metrics import silhouette_score
for cells in sc.read_h5ad("cells.h5ad"), mudata.read_h5mu("cells.h5mu"):
    sc.tl.umap(cells, neighbors_key="mmcd", maxiter=30)
    labelled = cells.obs["mmcd"].notna().to_numpy()
    print(silhouette_score(cells.obsm["X_umap"][labelled], cells.obs["mmcd"][labelled]))
"""


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_umap_of_an_anndata_and_of_a_mudata_with_unlabelled_cells(cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    parts = {name: anndata.AnnData(table.add_prefix(name)) for name, table in TABLES.items()}
    result = mmcd.detect({name: table[6:] for name, table in TABLES.items()}, communities=3)
    result.write_to(mdata := mudata.MuData(parts))
    mdata.write_h5mu(tmp_path / "cells.h5mu")
    uncompiled = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # compiling UMAP takes a minute
    output = subprocess.check_output([sys.executable, "-c", UMAP], cwd=tmp_path, env=uncompiled)
    assert [float(score) > 0.5 for score in output.split()] == [True, True]


def test_the_embedding_the_levels_and_the_link_distances_are_stored_by_id():
    table = TABLES["m0"].rename(columns=str)
    table.iloc[1] = table.iloc[0]
    result, cells = mmcd.detect({"m0": table}), anndata.AnnData(table[::-1])
    result.write_to(cells, "own", levels=True)
    points = result.embedding.loc[cells.obs_names].to_numpy()
    np.testing.assert_array_equal(cells.obsm["X_own"], points)
    assert list(cells.obs) == ["own", *(f"own_{level}" for level in result.levels)]
    assert cells.obs["own_4"].to_dict() == result.levels[4].astype(str).to_dict()
    stored, is_linked = cells.obsp["own_distances"], cells.obsp["own_connectivities"].toarray() > 0
    np.testing.assert_allclose(stored.toarray(), cdist(points, points) * is_linked, atol=1e-5)
    assert stored.nnz == is_linked.sum()


def test_nothing_is_written_if_one_entry_exists():
    cells = anndata.AnnData(TABLES["m0"].rename(columns=str), obsm={"X_mmcd": np.ones((120, 2))})
    with pytest.raises(mmcd.InputError, match=r"'X_mmcd'.*overwrite=True"):
        mmcd.detect(TABLES).write_to(cells)
    assert (cells.obs.shape[1], len(cells.obsp), len(cells.uns)) == (0, 0, 0)
