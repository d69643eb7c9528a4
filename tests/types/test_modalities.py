"""The frozen values: tables, their alignment, and similarities."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import mmcd
from mmcd import Modalities, Modality

NUMBERS = np.random.default_rng(0).normal(size=(30, 12))


def test_frames_are_joined_by_id_and_a_row_of_nan_is_an_absent_sample():
    rna = pd.DataFrame({"gene": [1.5, np.nan, 3.0]}, index=list("abc"))
    protein = pd.DataFrame({"p53": [0.5, 2.0]}, index=list("db"))
    present = Modalities({"rna": rna, "protein": protein}).present.sort_index().astype(int)
    assert present.to_dict("list") == {"rna": [1, 0, 1, 0], "protein": [0, 1, 0, 1]}


def test_a_later_change_to_the_users_table_does_not_reach_the_data():
    table = NUMBERS.copy()
    data = Modalities({"rna": table})
    table[:] = 0
    np.testing.assert_array_equal(data["rna"].values, NUMBERS)


def test_values_are_frozen():
    result = mmcd.detect({"rna": NUMBERS})
    for value in result, result.data, result.data["rna"], result.network, result.similarity:
        with pytest.raises(dataclasses.FrozenInstanceError):
            value.ids = None


def test_subsets_keep_the_notes_and_the_excluded_records():
    excluded = pd.DataFrame(
        [["rna.csv", "row", "total", "a sum"]], columns=list(Modalities({"a": NUMBERS}).excluded)
    )
    data = Modalities({"a": NUMBERS, "b": NUMBERS}, notes=["A note."], excluded=excluded)
    for subset in data.take([3, 1]), data.select("b"), data.configure("a", scale=False):
        assert subset.notes == ["A note."]
        pd.testing.assert_frame_equal(subset.excluded, excluded)
    assert data.take([3, 1]).ids.tolist() == [3, 1]


def test_a_masked_cell_is_a_missing_value():
    assert Modality(np.ma.masked_greater(NUMBERS, 2)).gaps == (NUMBERS > 2).sum() > 0


def test_a_labelled_similarity_is_read_by_its_labels():
    frame = pd.DataFrame(-cdist(NUMBERS, NUMBERS)).rename(index=str, columns=str)
    reordered = mmcd.Similarity(frame.iloc[:, ::-1])
    pd.testing.assert_frame_equal(reordered.to_frame(), frame, check_names=False)


def test_a_pair_that_a_sparse_similarity_lacks_ranks_below_negative_values():
    matrix = mmcd.Similarity(sparse.csr_array([[0, -2, 0], [-2, 0, 1], [0, 1, 0]])).to_numpy()
    assert matrix[0, 2] < matrix[0, 1] == -2
