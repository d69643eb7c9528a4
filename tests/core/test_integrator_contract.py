"""What every entry of mmcd.integrate.METHODS promises. A new one is tested by being there."""

import warnings

import numpy as np
import pandas as pd
import pytest
from core.cases import assert_close_off_diagonal, blobs, links_of, with_absences
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import mmcd

pytestmark = [
    pytest.mark.parametrize("method", mmcd.integrate.METHODS),
    pytest.mark.usefixtures("reduce_resampling"),
]
complete_and_partial = pytest.mark.parametrize("transform", [dict, with_absences])


def detect_edges(data, method, **options):
    return links_of(mmcd.detect(data, method=method, **options).network)


def compute_purity(network, truth):
    """The share of links that join samples of one cluster."""
    rows, columns = network.adjacency.nonzero()
    labels = truth[network.ids].to_numpy()
    return np.mean(labels[rows] == labels[columns])


@complete_and_partial
def test_the_result_is_a_finite_symmetric_similarity_of_every_sample(method, transform):
    data = mmcd.Modalities(transform(blobs()[0]))
    similarity = mmcd.integrate.METHODS[method](data)
    assert isinstance(similarity, mmcd.Similarity)
    assert similarity.ids.equals(data.ids)
    matrix = similarity.to_numpy()
    assert np.isfinite(matrix).all()
    assert_close_off_diagonal(matrix, matrix.T)


@pytest.mark.parametrize("seed", [0, 7])
def test_the_same_seed_repeats(method, seed):
    first, second = (
        mmcd.detect(mmcd.generate("Mixed Noisy", n=120).data, method=method, rng=seed)
        for _ in range(2)
    )
    assert (first.network.adjacency != second.network.adjacency).nnz == 0
    pd.testing.assert_series_equal(first.labels, second.labels)


@complete_and_partial
def test_row_order_does_not_matter(method, transform):
    tables = transform(blobs(gap=2)[0])
    shuffled = {
        name: table.sample(frac=1, random_state=v) for v, (name, table) in enumerate(tables.items())
    }
    first, second = (mmcd.detect(data, method=method) for data in (tables, shuffled))
    assert links_of(first.network) == links_of(second.network)
    assert first.labels.to_dict() == second.labels.to_dict()


def test_units_do_not_matter(method):
    tables, _ = blobs(gap=2)
    converted = tables | {"m0": tables["m0"] * 1e6 + 1e7, "m1": tables["m1"] * 1e-9}
    assert detect_edges(tables, method) == detect_edges(converted, method)


def test_the_input_is_untouched(method):
    tables = with_absences(blobs()[0])
    tables["m0"] = tables["m0"].mask(np.eye(*tables["m0"].shape, dtype=bool))
    before = {name: table.copy() for name, table in tables.items()}
    data = mmcd.Modalities(tables)
    mmcd.integrate.METHODS[method](data).to_numpy()
    for name, table in before.items():
        pd.testing.assert_frame_equal(tables[name], table)
        np.testing.assert_array_equal(data[name].to_frame(), table)


def test_a_method_leaves_nothing_behind_that_changes_another(method):
    used, fresh = (mmcd.Modalities(blobs(gap=2)[0]) for _ in range(2))
    for other in mmcd.integrate.METHODS:
        detect_edges(used, other)
    assert detect_edges(used, method) == detect_edges(fresh, method)


@complete_and_partial
def test_easy_data_is_recovered(method, transform):
    tables, truth = blobs(gap=9)
    assert mmcd.ami(mmcd.detect(transform(tables), method=method).labels, truth) > 0.95


@pytest.mark.parametrize("modalities", [1, 2, 12])
def test_any_number_of_modalities_works(method, modalities):
    tables, truth = blobs(gap=9, modalities=modalities)
    assert compute_purity(mmcd.detect(tables, method=method).network, truth) > 0.95


def test_unrelated_labels_score_near_zero(method):
    tables, truth = blobs(n=200, gap=0)
    assert abs(mmcd.ami(mmcd.detect(tables, method=method).labels, truth)) < 0.05


def test_ties_do_not_leak_the_order_of_the_rows_or_of_the_ids(method):
    _, truth = blobs(n=200, clusters=4)
    coins = np.random.default_rng(0).integers(2, size=(2, 200, 2))
    tables = {f"m{v}": pd.DataFrame(table, truth.index) for v, table in enumerate(coins)}
    assert compute_purity(mmcd.detect(tables, method=method).network, truth) < 0.32


def test_samples_that_share_no_modality_are_never_linked(method):
    tables, _ = blobs(modalities=2)
    data = {"m0": tables["m0"].iloc[::3], "m1": tables["m1"].drop(tables["m1"].index[::6])}
    result = mmcd.detect(data, method=method)
    present = result.data.present.loc[result.network.ids].to_numpy()
    rows, columns = result.network.adjacency.nonzero()
    assert (present[rows] & present[columns]).any(axis=1).all()


def test_arrays_and_sparse_matrices_give_what_frames_give(method):
    frames = {name: table.reset_index(drop=True) for name, table in blobs(gap=2)[0].items()}
    arrays = {name: frame.to_numpy() for name, frame in frames.items()}
    arrays["m0"] = sparse.csr_array(arrays["m0"])
    assert detect_edges(arrays, method) == detect_edges(frames, method)


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda table: table.assign(constant=3.0), id="a constant feature"),
        pytest.param(lambda table: table.assign(blank=np.nan), id="an empty feature"),
        pytest.param(lambda table: table * 0 + 2.5, id="a constant modality"),
        pytest.param(lambda table: table.iloc[:1], id="one sample"),
        pytest.param(lambda table: table.iloc[::25], id="fewer samples than k"),
        pytest.param(lambda table: table.iloc[:, :1], id="one feature"),
        pytest.param(lambda table: table.mask(table.abs() < 0.2), id="scattered missing values"),
        pytest.param(
            lambda table: table.iloc[np.arange(90) // 30 * 30].set_axis(table.index),
            id="more than k identical rows",
        ),
    ],
)
def test_one_awkward_modality_does_not_spoil_two_good_ones(method, corrupt):
    tables, truth = blobs(gap=9)
    result = mmcd.detect(tables | {"m0": corrupt(tables["m0"])}, method=method)
    assert mmcd.ami(result.labels, truth) > 0.9


@st.composite
def draw_ragged_tables(draw):
    """Draw few samples and values, some missing or absent. The first table has every sample."""
    n, rng = draw(st.integers(2, 60)), np.random.default_rng(draw(st.integers(0, 999)))
    tables = {}
    for v in range(draw(st.integers(1, 3))):
        shape = n, draw(st.sampled_from([1, 3, 25, 320]))
        values = draw(st.sampled_from([[0.5], [0, 1], [0, 0, 0, 1, 40], np.linspace(-1, 1, 99)]))
        table = pd.DataFrame(rng.choice(values, shape))
        missing = (rng.uniform(size=shape) < draw(st.sampled_from([0, 0.3]))) & (table.columns > 0)
        tables[f"m{v}"] = table.mask(missing).iloc[: draw(st.integers(1, n)) if v else n]
    return tables


@given(draw_ragged_tables())
def test_any_small_tables_give_every_sample_a_label_with_no_warning(method, tables):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        labels = mmcd.detect(mmcd.Modalities(tables), method=method).labels
    assert sorted(labels.index) == list(tables["m0"].index)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_handful_of_samples_works(method, n):
    tables, truth = blobs(n=n, clusters=1)
    assert mmcd.detect(tables, method=method).labels.index.tolist() == truth.index.tolist()


@pytest.mark.parametrize("k", [0, -1, 90, 2.5, "5", True])
def test_a_bad_k_is_named(method, k):
    with pytest.raises(mmcd.InputError, match=f"k={k!r}"):
        mmcd.integrate.METHODS[method](mmcd.Modalities(blobs()[0]), k=k)


def test_tables_with_no_sample_in_common_are_refused(method):
    tables, _ = blobs(modalities=2)
    data = mmcd.Modalities(tables | {"m1": tables["m1"].rename(index=str.upper)})
    with pytest.raises(mmcd.InputError, match="no sample ids in common"):
        mmcd.integrate.METHODS[method](data)
