"""SNF without an n x n matrix.

With steps of the form P = c (I + S M S'), each matrix is a multiple of the identity, a sparse part
S S' from the last step, and a remainder. The remainder has been through two walks or more, so the
walks' leading invariant subspace describes it, and the steps run on matrices of that small size.
"""

import numpy as np
from scipy import linalg, sparse

from mmcd._core.jit import compile_kernel
from mmcd._core.linalg import invert_or_zero
from mmcd._core.products import CsrArrays, multiply_dense, to_csr_arrays
from mmcd._core.progress import report_progress
from mmcd._core.resources import map_threads, split_range
from mmcd.similarity.index import build_cells, is_approximate, visit_cells
from mmcd.types import Embedding, Similarity, compute_hash_rank
from mmcd.types.similarity import Cells, Span, Tiles

RANK = 128
_SUBSPACE_ITERATIONS = 6
_SAMPLED_COLUMNS = 1024


def estimate_row_sums(kernel: Similarity) -> np.ndarray:
    """Return the row sums: exact over any cells, and estimated from a sample of other columns."""
    n = len(kernel.ids)
    is_sampled = compute_hash_rank(kernel.ids) < (n if kernel.cells is None else _SAMPLED_COLUMNS)
    sampled = np.flatnonzero(is_sampled)
    weights = is_sampled * n / len(sampled)
    parts = map_threads(
        lambda rows: kernel.tile(rows, sampled) @ weights[sampled], split_range(n, 128)
    )
    sums = np.concatenate(parts)

    def correct_block(rows: np.ndarray, columns: np.ndarray) -> None:
        sums[rows] += kernel.tile(rows, columns) @ (1 - weights[columns])

    if kernel.cells is not None:
        visit_cells("Summing the kernel", correct_block, kernel.cells)
    return sums


def _find_leading_subspace(walk: sparse.csr_array, rank: np.ndarray) -> np.ndarray:
    shape = len(rank), min(RANK, len(rank))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)[rank]
    with report_progress("Diffusing", _SUBSPACE_ITERATIONS) as advance:
        for _ in range(_SUBSPACE_ITERATIONS):
            basis = _orthonormalise(multiply_dense(walk, basis, power=3))
            advance()
    return _orthonormalise(basis)


def _orthonormalise(basis: np.ndarray) -> np.ndarray:
    """Use the Gram matrix, since a tall QR leaves the cache and takes superlinear time."""
    parts = (basis[rows].astype(float) for rows in split_range(len(basis), 4096))
    values, vectors = linalg.eigh(sum(part.T @ part for part in parts))
    values[values < 1e-10 * values[-1]] = 0
    return basis @ (vectors * np.sqrt(invert_or_zero(values))).astype(np.float32)


def _factorise_remainder(
    walks: list[sparse.csr_array], basis: np.ndarray, weights: np.ndarray, steps: int, size: float
) -> np.ndarray:
    """Return F, where F F' is the weighted mean of the remainders after `steps` of this `size`."""
    images = [multiply_dense(walk, basis) for walk in walks]
    projected = np.array([basis.T @ image for image in images], float)
    backward_images = (multiply_dense(walk.T, basis) for walk in walks)
    last_steps = np.array([image.T @ image for image in backward_images], float)
    mixing = weights * (1 - np.eye(len(walks)))
    mixing *= invert_or_zero(mixing.sum(axis=1))[:, None]
    remainders = np.zeros_like(projected)
    for _ in range(steps - 1):
        diffused = last_steps + projected @ remainders @ projected.mT
        remainders = size * np.tensordot(mixing, diffused, 1)
    blocks = []
    for image, remainder, weight in zip(images, remainders, weights, strict=True):
        values, vectors = linalg.eigh(weight * remainder)
        blocks.append(image @ (vectors * np.sqrt(np.maximum(values, 0))).astype(np.float32))
    factor = np.hstack(blocks)
    return factor @ linalg.eigh(factor.T @ factor)[1][:, -RANK:]


def fuse_low_rank(
    walks: list[sparse.csr_array], data: Embedding, steps: int, step_size: float
) -> tuple[Tiles, Cells | None]:
    """Return the tiles of the fused matrix, valid off its diagonal, and any index to search it."""
    weights, rank = data.weights / data.weights.sum(), compute_hash_rank(data.ids)
    weighted_walks = list(zip(weights, walks, strict=True))
    basis = _find_leading_subspace(sum(weight * walk for weight, walk in weighted_walks), rank)
    dense = _factorise_remainder(walks, basis, weights, steps, step_size)
    blocks = [weight**0.5 * walk for weight, walk in weighted_walks]
    last_step = sparse.hstack(blocks, "csr", np.float32)
    sums = 1 + last_step @ last_step.sum(axis=0) + dense @ dense.sum(axis=0)
    factors = (0.5 / np.maximum(sums, 1)).astype(np.float32)
    arrays, samples = to_csr_arrays(last_step), np.arange(len(dense))

    def compute_tile(rows: Span, columns: Span) -> np.ndarray:
        tile = dense[rows] @ dense[columns].T
        add_sparse_products(tile, arrays, samples[rows], samples[columns])
        tile *= factors[rows, None] + factors[columns]
        return tile

    if not is_approximate(len(dense), None):
        return compute_tile, None
    directions = dense * invert_or_zero(np.linalg.norm(dense, axis=1)).astype("f4")[:, None]
    directions -= directions.mean(axis=0, dtype=float)
    return compute_tile, build_cells(directions, rank)


@compile_kernel()
def add_sparse_products(
    tile: np.ndarray, matrix: CsrArrays, rows: np.ndarray, columns: np.ndarray
) -> None:
    """Add matrix[rows] @ matrix[columns].T by a hash join; SciPy would pass over all n rows."""
    indptr, indices, weights = matrix
    size = 0
    for j in columns:
        size += indptr[j + 1] - indptr[j]
    mask = (1 << int(np.log2(8 * size + 1))) - 1
    heads = np.zeros(mask + 1, np.uint32)
    successors, owners, keys = np.empty((3, size + 1), np.uint32)
    values, node = np.empty(size + 1, np.float32), np.uint64(0)
    for c, j in enumerate(columns):
        for e in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            node, bucket = node + np.uint64(1), np.uint64(indices[e] & mask)
            owners[node], keys[node], values[node] = c, indices[e], weights[e]
            successors[node], heads[bucket] = heads[bucket], node
    for r, i in enumerate(rows):
        for e in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            match = heads[np.uint64(indices[e] & mask)]
            while match:
                if keys[match] == indices[e]:
                    tile[r, owners[match]] += values[match] * weights[e]
                match = successors[match]
