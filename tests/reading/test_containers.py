"""Excel, Parquet, AnnData, MuData and tables in memory."""

import sys
import tracemalloc

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from reading.cohort import assert_table_equal, create_cohort
from scipy import sparse

import mmcd
from mmcd.reading import read_tables

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
TABLES, GROUPS = create_cohort()
RNA, PROTEIN = TABLES.values()


def test_a_workbook_has_a_modality_on_each_sheet(tmp_path):
    ids = {RNA.index[0]: "007", RNA.index[1]: "=1+1"}
    with pd.ExcelWriter(path := tmp_path / "meta_cohort.xlsx") as book:
        pd.Series(["Measured in May"]).to_excel(book, sheet_name="About", index=False)
        RNA.rename(ids).to_excel(book, sheet_name="rna", startrow=2, startcol=1)
        PROTEIN.rename(ids).T.to_excel(book, sheet_name="protein")
        GROUPS.to_excel(book, sheet_name="Labels")
    data = mmcd.read(path)
    assert list(data) == ["rna", "protein"]
    for name in data:
        assert_table_equal(data[name], TABLES[name].rename(ids))
    assert data.excluded.query("axis == 'sheet'")["name"].tolist() == ["About", "Labels"]
    assert_table_equal(mmcd.read(path, sheet="protein")["meta_cohort"], PROTEIN.rename(ids))
    with pytest.raises(mmcd.InputError, match=r"sheet='RNA'` is not among.*'rna', 'protein'"):
        mmcd.read(path, sheet="RNA")


@pytest.mark.parametrize("layout", [RNA, RNA.reset_index(), RNA.T, RNA.T.reset_index()])
def test_parquet_is_read_wherever_its_ids_are(layout, tmp_path):
    layout.to_parquet(path := tmp_path / "rna.parquet")
    assert_table_equal(mmcd.read([path, {"protein": PROTEIN}])["rna"], RNA)


def test_scverse_objects_and_their_files_keep_partial_samples(tmp_path):
    rna = anndata.AnnData(RNA)
    rna.X = sparse.csr_matrix(rna.X)
    both = mudata.MuData({"rna": rna, "protein": anndata.AnnData(PROTEIN[:9:-1])})
    both.write_h5mu(tmp_path / "both.h5mu")
    for name, table in both.mod.items():
        table.write_h5ad(tmp_path / f"{name}.h5ad")
    files = [tmp_path / "rna.h5ad", tmp_path / "protein.h5ad"]
    for source in both, dict(both.mod), tmp_path / "both.h5mu", files:
        data = mmcd.read(source)
        assert_table_equal(data["rna"], RNA)
        assert_table_equal(data["protein"], PROTEIN[10:])


@pytest.mark.parametrize("heading", ["sample", "Unnamed: 0", "tumour"])
def test_frames_with_their_ids_in_a_column_are_joined_by_those(heading):
    protein = PROTEIN.reset_index(names=heading).sort_values("protein0").reset_index(drop=True)
    data = mmcd.read({"rna": RNA.reset_index(names=heading), "protein": protein})
    assert_table_equal(data["rna"], RNA)
    assert_table_equal(data["protein"], PROTEIN)


def test_arrays_and_sparse_matrices_are_joined_by_row():
    data = mmcd.read([RNA.to_numpy(), sparse.coo_array(PROTEIN.to_numpy())])
    assert data.ids.tolist() == list(range(36))
    np.testing.assert_array_equal(data["table2"].values, PROTEIN)
    with pytest.raises(mmcd.InputError, match="same number of rows"):
        mmcd.read([RNA.to_numpy(), PROTEIN.to_numpy()[1:]])


@pytest.mark.parametrize(
    "suffix", ["xlsx", "parquet", "h5ad", "h5mu", "csv.gz", "rds", "csv", "sav", "dta", "adat"]
)
@pytest.mark.parametrize("contents", [b"", bytes(range(256))], ids=["empty", "binary"])
def test_a_damaged_file_is_named(suffix, contents, tmp_path):
    (path := tmp_path / f"rna.{suffix}").write_bytes(contents)
    with pytest.raises(mmcd.InputError, match=path.name):
        mmcd.read(path)


def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    (path := tmp_path / "rna.xlsx").touch()
    with pytest.raises(mmcd.MissingDependencyError, match=r"pip install .*\[formats\]"):
        mmcd.read(path)


def test_a_layer_or_an_embedding_is_chosen_by_name(tmp_path):
    def create_sources(**slots):
        data = anndata.AnnData(obs=RNA[[]], var=RNA.T[[]], **slots)
        data.write_h5ad(tmp_path / "rna.h5ad")
        return {"rna": data}, tmp_path / "rna.h5ad"

    values = RNA.to_numpy()
    for source in create_sources(layers={"counts": values}):
        assert_table_equal(mmcd.read(source)["rna"], RNA)
    for source in create_sources(
        layers={"a": values, "b": values * 2}, obsm={"X_pca": values[:, :3]}
    ):
        with pytest.raises(mmcd.InputError, match=r"layer=.*'a', 'b'.*obsm=.*'X_pca'"):
            mmcd.read(source)
        assert_table_equal(mmcd.read(source, layer="b")["rna"], RNA * 2)
        embedding = mmcd.read(source, obsm={"rna": "X_pca"})["rna"]
        assert (embedding.values.tolist(), embedding.scale) == (values[:, :3].tolist(), False)


def test_mudata_that_shares_its_features_is_refused(tmp_path):
    halves = {"a": anndata.AnnData(RNA[:18]), "b": anndata.AnnData(RNA[18:])}
    (both := mudata.MuData(halves, axis=1)).write_h5mu(tmp_path / "both.h5mu")
    for source in both, tmp_path / "both.h5mu":
        with pytest.raises(mmcd.InputError, match="axis=1"):
            mmcd.read(source)


def test_a_large_h5mu_is_read_sparse_without_a_copy_or_mudata(tmp_path, monkeypatch):
    counts = sparse.random(3000, 10_000, 0.05, "csr", np.float32, np.random.default_rng(0))
    rna = anndata.AnnData(counts, layers={"copy": counts})
    mudata.MuData({"rna": rna}).write_h5mu(tmp_path / "both.h5mu")
    monkeypatch.setitem(sys.modules, "mudata", None)
    tracemalloc.start()
    values = read_tables(tmp_path / "both.h5mu", [])[0]["rna"].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(values) and values.nnz == counts.nnz
    assert peak < 1.8 * (counts.data.nbytes + counts.indices.nbytes)


def test_an_import_failure_names_the_library(tmp_path, monkeypatch):
    (tmp_path / "rdata.py").write_text("raise TypeError('needs another anndata')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rdata", raising=False)
    (path := tmp_path / "rna.rds").touch()
    with pytest.raises(mmcd.MissingDependencyError, match="rdata, which is installed but"):
        mmcd.read(path)


def test_a_large_anndata_is_not_copied_and_its_feature_type_gives_the_assay():
    counts = sparse.random(3000, 10_000, 0.01, "csr", np.float32, np.random.default_rng(0))
    adt = anndata.AnnData((counts * 9).ceil())
    adt.var["feature_types"] = "Antibody Capture"
    modality = mmcd.read({"adt": adt})["adt"]
    assert np.shares_memory(modality.values.data, adt.X.data)
    assert (modality.assay, modality.settings.assay) == ("antibody", None)
