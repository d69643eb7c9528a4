"""The settings that a table implies."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import mmcd
from mmcd import Modality

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(60, 40))
COUNTS = RNG.negative_binomial(1, 0.05, size=(60, 40))
WORDS = RNG.choice(["low", "middle", "high"], size=(60, 12))
SIZES = np.exp(0.1 * RNG.normal(size=(60, 1)))
VOLUMES = np.geomspace(400, 5e5, 40) * SIZES * np.exp(0.1 * NUMBERS)
INTENSITIES = np.geomspace(1e4, 1e8, 40) * SIZES**4 * np.exp(0.7 * NUMBERS)
CONCENTRATIONS = np.geomspace(1, 1e3, 40) * np.exp(0.7 * NUMBERS)


def name_features(pattern):
    return pd.DataFrame(COUNTS, columns=[pattern.format(1000 + index) for index in range(40)])


CASES = {
    "numbers": (NUMBERS, "continuous", "none"),
    "counts": (COUNTS, "count", "none"),
    "sparse counts": (sparse.csr_array(COUNTS), "count", "none"),
    "estimated counts": (COUNTS * SIZES**8 * 0.97, "count", "none"),
    "flags": (NUMBERS > 0, "binary", "none"),
    "words": (WORDS, "categorical", "none"),
    "numbers and words": (pd.DataFrame(NUMBERS).assign(grade=WORDS[:, 0]), "mixed", "none"),
    "distances": (cdist(NUMBERS, NUMBERS), "precomputed", "none"),
    "logarithms": (np.log1p(COUNTS), "continuous", "none"),
    "volumes": (VOLUMES, "continuous", "none"),
    "rounded volumes": (VOLUMES.round(), "continuous", "none"),
    "intensities": (INTENSITIES, "continuous", "intensity"),
    "rounded intensities": (INTENSITIES.round(), "continuous", "intensity"),
    "concentrations": (CONCENTRATIONS, "continuous", "intensity"),
    "taxa": (name_features("d__Bacteria;g__Genus{}"), "count", "microbiome"),
    "peaks": (name_features("chr1:{0}-{0}0"), "count", "atac"),
    "tags": (name_features("CD{}_TotalSeqB"), "count", "antibody"),
    "cells": (RNG.poisson(RNG.gamma(0.3, 0.5, 6000), (60, 6000)), "count", "single_cell_rna"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_kind_and_assay_are_inferred(case):
    table, kind, assay = CASES[case]
    modality = Modality(table)
    assert (modality.kind, modality.assay) == (kind, assay)
    assert modality.settings.to_dict() == {}


def test_principal_components_are_not_scaled():
    scores = PCA().fit_transform(NUMBERS).round(4)
    assert not Modality(scores).scale
    assert not Modality(scores[:56]).scale


@pytest.mark.parametrize("feature_count", [3, 8, 30])
def test_other_continuous_tables_are_scaled(feature_count):
    assert Modality(NUMBERS[:, :feature_count]).scale


@pytest.mark.parametrize(
    ("table", "zero_rows", "is_present"),
    [
        (COUNTS, None, False),
        (COUNTS, "keep", True),
        (NUMBERS, None, True),
        (NUMBERS, "absent", False),
    ],
)
def test_a_zero_row_is_absent_only_among_unsigned_values_or_on_request(
    table, zero_rows, is_present
):
    table = np.vstack([0 * table[0], table[1:]])
    data = mmcd.Modalities({"a": Modality(table, zero_rows=zero_rows), "b": NUMBERS})
    assert data.present.loc[0, "a"] == is_present
    assert data.excluded["name"].tolist() == ([] if is_present else ["0"])
    assert data.configure("a", zero_rows="keep").present.all(axis=None)


@pytest.mark.parametrize("setting", [{"assay": "rna"}, {"distance": "braycurtis"}])
def test_a_setting_for_unsigned_values_refuses_signed_ones(setting):
    with pytest.raises(mmcd.InputError, match=f"{next(iter(setting))}=.*zero or more"):
        Modality(NUMBERS, **setting)
