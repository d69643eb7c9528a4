"""Saved results."""

import errno
import io
import json
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading.cohort import create_cohort
from scipy import sparse

import mmcd
from mmcd.types import table as table_module
from mmcd.types.modalities import EXCLUDED_COLUMNS

TABLES, GROUPS = create_cohort()
RNA, PROTEIN = TABLES.values()
FORMAT_1 = Path(__file__).with_name("format1.mmcd")
FORMAT_3 = FORMAT_1.with_name("format3.mmcd")


def save_and_load(result, directory):
    result.save(directory / "result.mmcd")
    return mmcd.load(directory / "result.mmcd")


def rewrite_member(directory, name, change):
    with (
        zipfile.ZipFile(FORMAT_1) as old,
        zipfile.ZipFile(path := directory / "x.mmcd", "w") as new,
    ):
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return path


@pytest.mark.parametrize("ids", [RNA.index, pd.RangeIndex(36)], ids=["text", "numbers"])
def test_a_loaded_result_is_the_same_and_predicts_the_same(ids, tmp_path):
    clinical = pd.DataFrame({"site": GROUPS.map({0: "a", 1: "b"}), "age": RNA["rna0"]})
    tables = {"rna": RNA.set_axis(ids)[:30], "clinical": clinical.set_axis(ids)[::-1]}
    data = mmcd.read(tables, distance={"rna": "cosine"}, weight={"rna": 2})
    result = mmcd.detect(data, method=partial(mmcd.integrate.snf, steps=3), rng=7)
    loaded = save_and_load(result, tmp_path)
    pd.testing.assert_series_equal(loaded.labels, result.labels, check_index_type=False)
    pd.testing.assert_frame_equal(loaded.data.summary(), data.summary())
    pd.testing.assert_frame_equal(loaded.predict(tables), result.predict(tables))
    np.testing.assert_allclose(loaded.similarity.to_numpy(), result.similarity.to_numpy())
    assert (loaded.network.adjacency != result.network.adjacency).nnz == 0
    assert repr(loaded) == repr(result)


def test_a_large_sparse_table_stays_sparse(tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "SMALL_TABLE", 10)
    values = sparse.csr_array(RNA.where(RNA > 10, 0).to_numpy())
    loaded = save_and_load(mmcd.detect({"rna": values}), tmp_path).data["rna"].values
    assert sparse.issparse(loaded)
    assert (loaded != values).nnz == 0


def test_a_result_of_the_users_own_function_loads_and_predicts(tmp_path):
    result = mmcd.detect(TABLES, method=lambda data: np.corrcoef(data["rna"].values))
    loaded = save_and_load(result, tmp_path)
    assert loaded.predict(TABLES)["community"].tolist() == result.labels.tolist()


def test_the_first_format_still_opens():
    result = mmcd.load(FORMAT_1)
    assert result.labels.to_dict() == {f"s{i}": int(i >= 5) for i in range(9)}
    assert result.settings == {
        "method": "mean",
        "clustering": "leiden",
        "k": 3,
        "communities": None,
        "rng": 0,
    }
    assert result.data["site"].levels == {"organ": ("liver", "lung")}
    new = pd.DataFrame({"b": [9.0, 0.2], "a": [9.1, 0.1]}, ["high", "low"])
    assert result.predict({"rna": new})["community"].to_dict() == {"high": 1, "low": 0}


def test_the_second_format_still_opens():
    result = mmcd.load(FORMAT_1.with_name("format2.mmcd"))
    assert result.tables["origin"].to_dict("records") == [{"format": 2, "mmcd": "0.1.0"}]
    assert list(result.levels) == [2, 3, 5, 8, 12]
    assert result.levels[2].to_dict() == {f"s{i}": int(i >= 7) for i in range(12)}
    assert result.candidates().query("chosen").communities.tolist() == [2]
    assert result.weights.to_dict() == pytest.approx({"rna": 0.5, "protein": 0.5}, abs=0.01)
    study = mmcd.Study(result)
    assert study.clinical.age.tolist() == list(range(50, 62))
    assert study.survival.table.events.tolist() == [7, 5]
    # Only after the saved logarithm is 9 nearer to the low group.
    new = pd.DataFrame({"a": [190.0, 9.0], "b": [210.0, 9.0]}, ["high", "low"])
    assert result.predict({"rna": new})["community"].to_dict() == {"high": 1, "low": 0}


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = rewrite_member(
        tmp_path, "result.json", lambda b: json.dumps(json.loads(b) | {"format": 99})
    )
    with pytest.raises(mmcd.InputError, match=r"format 99.*Upgrade"):
        mmcd.load(path)


def test_an_array_of_python_objects_is_never_loaded(tmp_path):
    np.save(objects := io.BytesIO(), np.array([0] * 9, object))
    with pytest.raises(mmcd.InputError, match="damaged"):
        mmcd.load(rewrite_member(tmp_path, "labels.npy", lambda _: objects.getvalue()))


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(0, 60), st.binary(max_size=8))
def test_changed_bytes_are_reported_or_change_nothing(tmp_path_factory, offset, length, inserted):
    content = FORMAT_3.read_bytes()
    offset %= len(content)
    path = tmp_path_factory.getbasetemp() / "damaged.mmcd"
    for removed_count in len(inserted), length, len(content):
        path.write_bytes(content[:offset] + inserted + content[offset + removed_count :])
        try:
            loaded = mmcd.load(path)
        except mmcd.InputError as error:
            assert "damaged.mmcd is damaged" in str(error)
        else:
            loaded.save(path)
            assert read_members(path) == read_members(FORMAT_3)


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != "result.json"}


@pytest.mark.parametrize("key", ["format", "settings", "ids", "modalities", "tables", "notes"])
@pytest.mark.parametrize("value", [None, -1, True])
def test_a_description_of_the_wrong_shape_is_reported(key, value, tmp_path):
    def change(text):
        return json.dumps(json.loads(text) | {key: value})

    with pytest.raises(mmcd.InputError, match="damaged"):
        mmcd.load(rewrite_member(tmp_path, "result.json", change))


def test_a_header_that_claims_a_huge_array_is_reported(tmp_path):
    def change(content):
        return content.replace(b"(9,), }" + b" " * 14, b"(900000000000000,), }")

    with pytest.raises(mmcd.InputError, match="does not match its shape"):
        mmcd.load(rewrite_member(tmp_path, "labels.npy", change))


@pytest.mark.parametrize("name", ["format1_prepared", "format2_prepared", "format3"])
def test_each_format_keeps_its_preparation_and_study(name):
    """Counts, missing values, categories and a batch, in three groups that take turns."""
    result = mmcd.load(FORMAT_1.with_name(f"{name}.mmcd"))
    assert mmcd.ami(result.labels, np.arange(36) % 3) == pytest.approx(1)
    assert result.levels[3].equals(result.labels.rename(3))
    rna = result.data["rna"]
    assert [step.name for step in rna.preparation if step.name != "filter"] == ["log", "adjust"]
    assert rna.settings.to_dict() == {"weight": 2}
    assert result.data["protein"].distance == "manhattan"
    assert {"survival", "covariates", "validation"} <= set(result.tables)
    counts = np.where(np.arange(12) % 3 == np.arange(3)[:, None], 800, 100)
    new = pd.DataFrame(counts, ["x", "y", "z"]).add_prefix("gene")
    predicted = result.predict({"rna": new}, covariates=pd.DataFrame({"batch": "a"}, new.index))
    assert predicted["community"].tolist() == result.labels[:3].tolist()


def test_a_preset_of_the_second_format_repeats_its_labels():
    result = mmcd.load(FORMAT_1.with_name("format2_preset.mmcd"))
    assert mmcd.detect(result.data, **result.settings).labels.equals(result.labels)
    assert result.predict(result.data)["community"].tolist() == result.labels.tolist()


def test_records_settings_and_tables_are_kept(tmp_path):
    rna = RNA.mul(np.arange(36) > 0, axis=0)
    excluded = pd.DataFrame([["a.csv", "row", "Total", "a sum"]], columns=EXCLUDED_COLUMNS)
    aliases = pd.DataFrame({"sample": RNA.index[:1], "alias": "first"})
    tables = {"rna": rna, "protein": mmcd.Modality(PROTEIN, missing="minimum")}
    data = mmcd.Modalities(tables, notes=["A note."], excluded=excluded, aliases=aliases)
    result = mmcd.detect(data).select_level(4)
    columns = {
        "stage": pd.Categorical(["II", None], ["III", "II", "I"], ordered=True),
        "day": pd.array([7, None], "Float64"),
        "date": pd.to_datetime(["2020-01-02", None]),
        "seed": [2**63 - 1, 0],
        "site": ["=1+1", None],
    }
    result.tables["clinical"] = table = pd.DataFrame(columns, RNA.index[:2])
    table.attrs = {"notes": ["Read as text."], "time_unit": "days"}
    loaded = save_and_load(result, tmp_path)
    assert (loaded.config, loaded.data.notes) == (result.config, data.notes)
    pd.testing.assert_frame_equal(loaded.data.excluded, data.excluded)
    pd.testing.assert_frame_equal(loaded.data.aliases, data.aliases)
    pd.testing.assert_frame_equal(loaded.tables["clinical"], table)
    assert loaded.tables["clinical"].attrs == table.attrs
    for name, modality in loaded.data.items():
        assert (modality.settings, modality.defaults) == (data[name].settings, data[name].defaults)
    assert len(loaded.data.configure("rna", zero_rows="keep")["rna"].ids) == 36


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "result.mmcd").write_text("earlier")
    monkeypatch.setattr(np, "save", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*result\.mmcd"):
        mmcd.load(FORMAT_1).save(path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]
