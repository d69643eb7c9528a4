"""The sparse-times-dense product of the SNF kernel, on panels of 32 float32 columns.

numba does not keep a loop-carried array in registers, and a product's accumulator is one. The
innermost operations are therefore LLVM vector code, which LLVM lowers for the host processor.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from scipy import sparse

from mmcd._core.jit import compile_kernel
from mmcd._core.linalg import Matrix
from mmcd._core.resources import map_threads

PANEL = 32

type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

# Retyped, because a definition takes a context and types, but its callers pass values.
_define_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def _unwrap_arguments(emit: Callable[..., None]) -> Callable[..., None]:
    """Call `emit(builder, *arguments)`, with arrays as pointers and integers as 64 bits."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> None:
        arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        emit(builder, *arguments)

    return generate


def _create_mask(lanes: Iterable[int]) -> ir.Constant:
    lanes = list(lanes)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)


def _get_pointer(
    builder: ir.IRBuilder, panel: ir.Value, row: ir.Value, column: int = 0, width: int = PANEL
) -> ir.Value:
    """Return a vector pointer to panel[row, column : column + width]."""
    offset = builder.add(builder.mul(row, row.type(PANEL)), row.type(column))
    vector = ir.VectorType(ir.FloatType(), width)
    return builder.bitcast(builder.gep(panel, [offset]), vector.as_pointer())


@_define_intrinsic
def sum_weighted_rows(
    _: Any, out: Any, row: Any, source: Any, indices: Any, weights: Any, start: Any, stop: Any
) -> tuple:
    """Set out[row] to the sum over start <= e < stop of weights[e] * source[indices[e]]."""

    def emit(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
        out, row, source, indices, weights, start, stop = arguments
        zeros = ir.Constant(ir.VectorType(ir.FloatType(), PANEL), None)
        total = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, stop, start=start) as loop:
            index = builder.sext(builder.load(builder.gep(indices, [loop.index])), row.type)
            values = builder.load(_get_pointer(builder, source, index), align=4)
            weight = builder.load(builder.gep(weights, [loop.index]))
            first_lane = builder.insert_element(zeros, weight, ir.IntType(32)(0))
            broadcast = builder.shuffle_vector(first_lane, zeros, _create_mask([0] * PANEL))
            term = builder.fmul(broadcast, values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), _get_pointer(builder, out, row), align=4)

    return types.void(out, row, source, indices, weights, start, stop), _unwrap_arguments(emit)


@_define_intrinsic
def transpose_tile(_: Any, out: Any, out_row: Any, source: Any, source_row: Any) -> tuple:
    """Set out[out_row : out_row + 32] to source[source_row : source_row + 32].T."""
    half = PANEL // 2

    def emit(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
        out, out_row, source, source_row = arguments

        def get_pointers(panel: ir.Value, first_row: ir.Value, top: int, left: int) -> list:
            rows = [builder.add(first_row, first_row.type(top + i)) for i in range(half)]
            return [_get_pointer(builder, panel, row, left, half) for row in rows]

        masks = [
            _create_mask(lane for i in range(base, base + half // 2) for lane in (i, i + half))
            for base in (0, half // 2)
        ]
        for top, left in ((0, 0), (0, half), (half, 0), (half, half)):
            pointers = get_pointers(source, source_row, top, left)
            rows = [builder.load(pointer, align=4) for pointer in pointers]
            for _round in range(4):  # four perfect shuffles transpose 16 rows
                rows = [
                    builder.shuffle_vector(rows[i], rows[i + half // 2], mask)
                    for i in range(half // 2)
                    for mask in masks
                ]
            for row, pointer in zip(rows, get_pointers(out, out_row, left, top), strict=True):
                builder.store(row, pointer, align=4)

    return types.void(out, out_row, source, source_row), _unwrap_arguments(emit)


@_define_intrinsic
def prefetch_row(_: Any, panel: Any, row: Any) -> tuple:
    """Start loading panel[row] into the cache."""

    def emit(builder: ir.IRBuilder, panel: ir.Value, row: ir.Value) -> None:
        int32 = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for column in 0, PANEL // 2:
            pointer = builder.bitcast(_get_pointer(builder, panel, row, column), cgutils.voidptr_t)
            builder.call(prefetch, [pointer, *map(int32, (0, 2, 1))])

    return types.void(panel, row), _unwrap_arguments(emit)


def allocate_aligned(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a 64-byte cache line."""
    buffer = np.zeros(math.prod(shape) + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + math.prod(shape)].reshape(shape)


def to_csr_arrays(matrix: Matrix) -> CsrArrays:
    """Return indptr, indices and data in the kernels' dtypes. They may share `matrix`'s memory."""
    csr = sparse.csr_array(matrix)
    return (
        np.ascontiguousarray(csr.indptr, np.int64),
        np.ascontiguousarray(csr.indices, np.int32),
        np.ascontiguousarray(csr.data, np.float32),
    )


@compile_kernel()
def _multiply_panel(matrix: CsrArrays, panel: np.ndarray, out: np.ndarray) -> None:
    indptr, indices, weights = matrix
    for i in range(len(indptr) - 1):
        sum_weighted_rows(out, i, panel, indices, weights, indptr[i], indptr[i + 1])


def multiply_dense(matrix: Matrix, dense: np.ndarray, power: int = 1) -> np.ndarray:
    """Return the sparse `matrix`, to this `power`, times `dense`, in float32."""
    arrays = to_csr_arrays(matrix)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)

    def multiply_columns(start: int) -> None:
        width = min(PANEL, dense.shape[1] - start)
        panel = allocate_aligned(len(dense), PANEL)
        panel[:, :width] = dense[:, start : start + width]
        for _ in range(power):
            source, panel = panel, allocate_aligned(len(product), PANEL)
            _multiply_panel(arrays, source, panel)
        product[:, start : start + width] = panel[:, :width]

    map_threads(multiply_columns, range(0, dense.shape[1], PANEL))
    return product
