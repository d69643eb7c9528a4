"""Late integration: similarity network fusion (SNF)."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd._core.errors import InputError, check_choice, check_count, format_option
from mmcd._core.linalg import invert_or_zero, normalise_rows, scale_rows, sum_rows
from mmcd._core.resources import check_memory, share_thread_pool, split_range
from mmcd.integrate._decorator import uses_embedding
from mmcd.integrate._shared import align_sparse, build_similarity, check_size
from mmcd.integrate._snf_low_rank import RANK, estimate_row_sums, fuse_low_rank
from mmcd.integrate._snf_triangles import Normalisation, TriangleStack
from mmcd.similarity.distances import compute_distance_moments, create_distance_tiles
from mmcd.similarity.index import APPROXIMATE_SEARCH_NOTE
from mmcd.similarity.kernel import (
    MU,
    compute_local_scale,
    create_density_tiles,
    find_neighbour_distances,
    index_space,
)
from mmcd.similarity.neighbours import find_most_similar
from mmcd.similarity.selection import Neighbours
from mmcd.similarity.tiles import fill_symmetric
from mmcd.types import Embedding, Similarity, Space
from mmcd.types.similarity import Cells, Span, Tiles

MAX_UNCOMPILED_SAMPLES = 400
MAX_EXACT_SAMPLES = 10_000


def _normalise_to_one(sums: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = invert_or_zero(sums)
    return inverse / 2, diagonal * inverse


def _normalise_to_halves(sums: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    off_diagonal = sums - diagonal
    off_diagonal *= off_diagonal > 1e-6 * diagonal
    return invert_or_zero(off_diagonal) / 4, np.full(len(diagonal), 0.5)


def _add_identity(_: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.full(len(diagonal), 0.5), diagonal + 1


class Dialect(NamedTuple):
    normalise: Normalisation
    normalise_step: Normalisation
    final_diagonal: float  # added to the result
    step_size: float  # normalise_step is close to Q -> step_size * (I + Q)
    tight: bool  # see compute_local_scale


DIALECTS = {
    "snfpy": Dialect(_normalise_to_one, _add_identity, 0.5, 1.0, tight=False),
    "snftool": Dialect(_normalise_to_halves, _normalise_to_halves, 0.0, 0.5, tight=True),
}


class Options(NamedTuple):
    k: int
    mu: float
    steps: int
    dialect: Dialect
    squared: bool
    ties: str
    absent: str


@uses_embedding()
def snf(
    data: Embedding,
    *,
    k: int | None = None,
    mu: float = MU,
    steps: int = 20,
    dialect: str = "snfpy",
    squared: bool = False,
    ties: str = "neutral",
    absent: str = "skip",
    exact: bool | None = None,
) -> Similarity:
    """Diffuse each modality's kernel through the others' neighbourhoods, and average.

    Parameters
    ----------
    k, mu
        As in `mmcd.similarity.affinity`.
    steps
        The number of diffusion steps.
    dialect
        "snfpy", which the paper ran, or "snftool", which follows the paper's equations.
    squared
        Build the kernel on squared distances, as SNFtool's `dist2` and snfpy's default give them.
    ties
        Which of several equally near samples is a neighbour. "neutral" is independent of the
        order of the rows; "last" takes the later row, as SNFtool does.
    absent
        An absent sample's random walk in a modality. With "skip" it stays in place, which scored
        best. With "borrow" it uses its neighbours in its other modalities. With "largest", the
        paper's rule, it is at the largest distance from all, which draws absent samples together.
    exact
        Whether to hold the n x n matrices: by default, up to 10,000 samples. Otherwise long paths
        are kept in low-rank form, and above 20,000 samples the neighbour search is approximate.

    Returns
    -------
    Similarity
        The fused matrix.

    References
    ----------
    Wang et al. (2014). Similarity network fusion for aggregating data types on a genomic scale.
    Nature Methods 11, 333-337.
    """
    check_choice("dialect", dialect, DIALECTS)
    check_choice("absent", absent, ("skip", "borrow", "largest"))
    check_choice("ties", ties, ("neutral", "last"))
    check_count("steps", steps, 1)
    k = check_size(data, k, exact, edge_bytes=300, modality_bytes=125)
    options = Options(k, mu, steps, DIALECTS[dialect], squared, ties, absent)
    n, force_exact = len(data.ids), format_option("exact", True)
    if exact or (exact is None and n <= MAX_EXACT_SAMPLES):
        check_memory(
            (2 * len(data) + 12) * n * n,
            f"Exact SNF of {n:,} samples in {len(data)} modalities",
            f"Pass {format_option('exact', False)}, or use the default method.",
        )
        with share_thread_pool():
            return build_similarity(data, _fuse_exactly(data, options))
    if absent == "largest":
        raise InputError(f"{format_option('absent', absent)} requires {force_exact}.")
    notes = [f"SNF's long paths are approximated at rank {RANK}. Pass {force_exact} to avoid it."]
    walks = []
    for space in data.values():
        if (cells := index_space(space, None)) is not None:
            notes.append(APPROXIMATE_SEARCH_NOTE)
        walks.append(align_sparse(_build_walk_by_tiles(space, cells, options), space.ids, data.ids))
    walks = _fill_absent_rows(walks, data, absent)
    tiles, cells = fuse_low_rank(walks, data, steps, options.dialect.step_size)
    return build_similarity(data, tiles, notes, cells)


def _fuse_exactly(data: Embedding, options: Options) -> np.ndarray:
    n, dialect = len(data.ids), options.dialect
    stack: DenseStack | TriangleStack = DenseStack()
    if n > MAX_UNCOMPILED_SAMPLES:
        stack = TriangleStack(len(data), n, needs_sums=dialect.normalise_step is not _add_identity)
    walks = []
    for space, present in zip(data.values(), data.present.to_numpy().T, strict=True):
        kernel = fill_symmetric(_create_start_tiles(space, data.ids, options), n)
        factors, diagonal = dialect.normalise(sum_rows(kernel), kernel.diagonal())
        stack.append_scaled(kernel, factors, diagonal)
        neighbours = _find_walk_neighbours(Similarity(kernel, data.ids), factors, options)
        if options.absent == "largest" and options.k > 1 and not present.all():
            walks.append(_build_pooled_walk(neighbours, diagonal, ~present))
        else:
            walks.append(normalise_rows(neighbours.to_sparse() + sparse.diags_array(diagonal)))
        del kernel
    if len(data) > 1:
        walks = _fill_absent_rows(walks, data, options.absent)
        stack.diffuse(walks, data.weights, options.steps, dialect.normalise_step)
    fused = stack.average(data.weights, dialect.normalise)
    fused[np.diag_indices(n)] += dialect.final_diagonal
    return fused


class DenseStack(list[np.ndarray]):
    """`TriangleStack` in plain NumPy, which needs no compilation."""

    def append_scaled(self, matrix: np.ndarray, factors: np.ndarray, diagonal: np.ndarray) -> None:
        self.append(_rescale(matrix, factors, diagonal))

    def diffuse(
        self, walks: list[Any], weights: np.ndarray, steps: int, normalise: Normalisation
    ) -> None:
        n = len(self[0])
        transitions = [walk.toarray().astype(np.float32) for walk in walks]
        # A pool, in any row and column beyond n, is replaced by its members.
        transitions = [walk[:n, :n] + walk[:n, n:] @ walk[n:, :n] for walk in transitions]
        mixing = normalise_rows(weights * (1 - np.eye(len(self)))).toarray().astype(np.float32)
        for _ in range(steps):
            for v, others in enumerate(np.tensordot(mixing, self, 1)):
                product = transitions[v] @ others @ transitions[v].T
                self[v] = _rescale(product, *normalise(sum_rows(product), product.diagonal()))

    def average(self, weights: np.ndarray, normalise: Normalisation) -> np.ndarray:
        matrix = np.average(self, axis=0, weights=weights)
        return _rescale((matrix + matrix.T) / 2, *normalise(sum_rows(matrix), matrix.diagonal()))


def _rescale(matrix: np.ndarray, factors: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    factors = factors.astype(matrix.dtype)
    scaled = np.asarray(matrix * (factors[:, None] + factors), np.float32)
    np.fill_diagonal(scaled, diagonal)
    return scaled


def _compute_scale(space: Space, cells: Cells | None, options: Options) -> np.ndarray:
    distances = find_neighbour_distances(space, options.k, cells)
    return compute_local_scale(
        space, distances, squared=options.squared, tight=options.dialect.tight
    )


def _create_start_tiles(space: Space, ids: pd.Index, options: Options) -> Tiles:
    """Return the kernel among `ids`. An absent sample has 0, or is at the largest distance."""
    scale = _compute_scale(space, None, options)
    indices = space.ids.get_indexer(ids)
    distances = create_distance_tiles(space, ids, squared=options.squared)
    if (indices >= 0).all():
        return create_density_tiles(distances, scale[indices], options.mu)
    if options.absent != "largest":
        kernel = create_density_tiles(distances, scale[indices], options.mu)
        return lambda rows, columns: np.fmax(kernel(rows, columns), 0)
    largest = compute_distance_moments(space).maximum ** (2 if options.squared else 1) or 1.0

    def impute_tile(rows: slice, columns: slice) -> np.ndarray:
        tile = np.fmin(distances(rows, columns), largest)
        if rows == columns:
            np.fill_diagonal(tile, 0)
        return tile

    scale = np.where(indices < 0, largest, scale[indices])
    return create_density_tiles(impute_tile, scale, options.mu)


def _find_walk_neighbours(kernel: Similarity, factors: np.ndarray, options: Options) -> Neighbours:
    """Select before any rounding to float32, since one swapped neighbour outweighs all of that."""
    n = len(factors)

    def normalise_tile(rows: Span, columns: Span) -> np.ndarray:
        values = kernel.tile(rows, columns)
        tile = np.add(factors[rows, None], factors[columns], dtype=values.dtype)
        tile *= values
        if options.ties == "neutral":
            return tile
        # The column index replaces the lowest bits, which hold only rounding error.
        bits = tile.astype(float, copy=False).view(np.int64)
        bits &= -1 << max(n.bit_length(), 18)
        bits |= np.r_[columns] * (bits > 0)
        return bits.view(float)

    symmetric = options.ties == "neutral"
    normalised = Similarity(normalise_tile, kernel.ids, symmetric=symmetric, cells=kernel.cells)
    return find_most_similar(normalised, options.k - 1)


def _build_pooled_walk(neighbours: Neighbours, diagonal: np.ndarray, imputed: np.ndarray) -> Any:
    """Return a walk with an extra row and column for the pool of `imputed` samples.

    They are all equally far, and snfpy keeps every tie at a row's cut-off, so such a row steps to
    the whole pool.
    """
    is_tied = imputed[neighbours.indices[:, -1]]
    tied_values = np.where(is_tied, neighbours.values[:, -1], 0)
    indices = np.where(is_tied[:, None] & imputed[neighbours.indices], -1, neighbours.indices)
    direct = Neighbours(indices, neighbours.values).to_sparse()
    direct += sparse.diags_array(diagonal - tied_values * imputed)
    to_pool = sparse.coo_array(tied_values[:, None] * imputed.sum())
    from_pool = sparse.coo_array(1.0 * imputed[None])
    return normalise_rows(sparse.block_array([[direct, to_pool], [from_pool, None]]))


def _build_walk_by_tiles(space: Space, cells: Cells | None, options: Options) -> sparse.csr_array:
    """Return the exact path's walk, without holding the kernel."""
    distances = create_distance_tiles(space, squared=options.squared)
    tiles = create_density_tiles(distances, _compute_scale(space, cells, options), options.mu)
    kernel = Similarity(tiles, space.ids, cells=cells)
    diagonal = np.concatenate(
        [tiles(rows, rows).diagonal().copy() for rows in split_range(len(space.ids), 64)]
    )
    factors, diagonal = options.dialect.normalise(estimate_row_sums(kernel), diagonal)
    neighbours = _find_walk_neighbours(kernel, factors, options)
    return normalise_rows(neighbours.to_sparse() + sparse.diags_array(diagonal))


def _fill_absent_rows(walks: list[Any], data: Embedding, absent: str) -> list[sparse.csr_array]:
    """Replace the rows of absent samples, by the rule that `absent` names."""
    present = data.present.to_numpy().T
    if absent == "largest" or present.all():
        return walks
    walks = [scale_rows(walk, 1.0 * mask) for walk, mask in zip(walks, present, strict=True)]
    replacement = sparse.eye_array(len(data.ids))
    if absent == "borrow":
        weighted = (weight * walk for weight, walk in zip(data.weights, walks, strict=True))
        replacement = normalise_rows(sum(weighted))
    return [walk + scale_rows(replacement, 1.0 * (sum_rows(walk) == 0)) for walk in walks]
