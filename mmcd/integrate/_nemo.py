"""Late integration: neighbourhood-based multi-omics clustering (NEMO)."""

import numpy as np
from scipy import sparse

from mmcd._core.errors import check_choice, format_option
from mmcd._core.linalg import normalise_rows
from mmcd._core.resources import check_memory, map_threads, share_thread_pool, split_range
from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._shared import align_sparse, build_similarity, check_size
from mmcd.similarity.distances import compute_radii, create_distance_tiles
from mmcd.similarity.index import APPROXIMATE_SEARCH_NOTE
from mmcd.similarity.kernel import MU, create_density_tiles, create_kernel_tiles, index_space
from mmcd.similarity.neighbours import find_most_similar
from mmcd.types import Embedding, Similarity, Space

_BATCH_ROWS = 48  # whole rows, few enough to stay in a core's cache
_TIE_RATIO = 1 - 1e-12  # identical samples tie, though rounding separates their distances


@uses_embedding()
def nemo(
    data: Embedding,
    *,
    k: int | None = None,
    mu: float = MU,
    dialect: str = "paper",
    exact: bool | None = None,
) -> Similarity:
    """Average the relative similarity over the modalities that hold both samples.

    In each modality a sample divides a total of 1 among its `k` neighbours, in proportion to the
    kernel. A pair's relative similarity is the sum of what each gives the other.

    Parameters
    ----------
    k, mu
        As in `mmcd.similarity.affinity`.
    dialect
        "paper", or "nemo" for the R package's matrix. That squares the distances, counts a sample
        among its own neighbours, keeps ties, and gives a pair that shares no modality the mean of
        the other pairs. Its default `k` is a sixth of each modality's samples.
    exact
        Whether the neighbour search compares every pair. By default, up to 20,000 samples.

    Returns
    -------
    Similarity
        Sparse, or dense in R's dialect.

    References
    ----------
    Rappoport and Shamir (2019). NEMO: cancer subtyping by integration of partial multi-omic data.
    Bioinformatics 35, 3348-3356.
    """
    check_choice("dialect", dialect, ("paper", "nemo"))
    if dialect == "nemo":
        check_size(data, k, exact, edge_bytes=0)
        return build_similarity(data, _fuse_as_in_r(data, k, mu))
    k = check_size(data, k, exact, edge_bytes=100, modality_bytes=110)
    total, notes = sparse.csr_array((len(data.ids), len(data.ids))), []
    for space, weight in zip(data.values(), data.weights, strict=True):
        cells = index_space(space, exact)
        if cells is not None:
            notes.append(APPROXIMATE_SEARCH_NOTE)
        tiles = create_kernel_tiles(space, k, mu, cells=cells)
        kernel = Similarity(tiles, space.ids, symmetric=True, cells=cells)
        relative = normalise_rows(find_most_similar(kernel, k).to_sparse())
        total += weight * align_sparse(relative, space.ids, data.ids)
    pairs = sparse.coo_array(total + total.T)
    shared_weight = np.zeros(pairs.nnz)
    for present, weight in zip(data.present.to_numpy().T, data.weights, strict=True):
        shared_weight += weight * (present[pairs.row] & present[pairs.col])
    pairs.data /= shared_weight
    return build_similarity(data, pairs, notes)


def _fuse_as_in_r(data: Embedding, k: int | None, mu: float) -> np.ndarray:
    n, present = len(data.ids), data.present.to_numpy()
    remedy = f"Use {format_option('method', 'nemo')}, which is sparse."
    check_memory(30 * n * n, f"The R package's NEMO on {n:,} samples", remedy)
    total = np.zeros((n, n))
    with share_thread_pool():
        for space, weight in zip(data.values(), data.weights, strict=True):
            size = len(space.ids)
            space_k = min(k or max(round(size / 6), 1), size)
            _add_relative_similarity(
                total, data.ids.get_indexer(space.ids), space, space_k, mu, weight
            )
    total = total + total.T
    if present.all():
        total /= data.weights.sum()
        return total
    shared_weight = (present * data.weights) @ present.T
    is_shared = shared_weight > 0
    np.divide(total, shared_weight, out=total, where=is_shared)
    total[~is_shared] = (total.sum() - total.trace()) / max(is_shared.sum() - n, 1)
    return total


def _add_relative_similarity(
    total: np.ndarray, indices: np.ndarray, space: Space, k: int, mu: float, weight: float
) -> None:
    """Divide `weight` among each row's `k` largest kernel values, and add them at `indices`.

    With `k` this large, partitioning whole rows is faster than the neighbour search.
    """
    n = len(space.ids)
    other_count, all_columns = min(k, n - 1), slice(0, n)
    distances, squares = create_distance_tiles(space, squared=True), np.empty((n, n))
    is_aligned = np.array_equal(indices, np.arange(len(total)))

    def compute_scale(rows: slice) -> np.ndarray:
        squares[rows] = batch = distances(rows, all_columns)
        batch.partition(other_count)
        return batch[:, : other_count + 1].sum(axis=1) / max(other_count, 1)

    def add_rows(rows: slice) -> None:
        batch = kernel(rows, all_columns)
        batch *= batch >= _TIE_RATIO * np.partition(batch, -k)[:, -k, None]
        batch *= weight / batch.sum(axis=1, keepdims=True)
        total[rows if is_aligned else np.ix_(indices[rows], indices)] += batch

    scale = np.concatenate(map_threads(compute_scale, split_range(n, _BATCH_ROWS)))
    scale = np.maximum(scale, (1e-6 * compute_radii(space).mean()) ** 2 or 1)
    kernel = create_density_tiles(lambda rows, _: squares[rows], scale, mu)  # overwrites `squares`
    map_threads(add_rows, split_range(n, _BATCH_ROWS))
