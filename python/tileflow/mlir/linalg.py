"""Matrix products and factorisations, as maps and loops."""

from __future__ import annotations

from tileflow.mlir import control, ufuncs, views
from tileflow.mlir.arrays import Array, apart_from, copy
from tileflow.mlir.builder import Scalar
from tileflow.mlir.casts import convert
from tileflow.mlir.index import ONE, ZERO, Index
from tileflow.mlir.reductions import accumulate, accumulator, sum_type


def product_shape(left: Array, right: Array) -> list[Index]:
    """The shape of `left @ right`, in which a vector counts as a matrix of one row or column."""
    rank = max(left.rank, right.rank, 2) - 2
    batches = [(ONE,) * (rank - len(a.shape[:-2])) + a.shape[:-2] for a in (left, right)]
    return [
        *(m if n == 1 else n for n, m in zip(*batches, strict=True)),
        left.shape[-2] if left.rank > 1 else ONE,
        right.shape[-1] if right.rank > 1 else ONE,
    ]


def matmul(
    left: Array, right: Array, result: Array, alpha: Scalar, beta: Scalar, addend: Array
) -> None:
    """`result = alpha * left @ right + beta * addend`, with NumPy's broadcasting."""
    b = result.builder
    *batch, rows, columns = shape = product_shape(left, right)
    if right.rank == 1:
        right = views.reshaped(right, [*right.shape, ONE])
    depth = left.shape[-1]
    if depth != right.shape[-2]:
        agree = depth.emit(b).eq(right.shape[-2].emit(b))
        control.require(b, agree, "the inner sizes of a matrix product differ")
    left = views.broadcast(left, [*batch, rows, depth])
    right = views.broadcast(right, [*batch, depth, columns])
    result, addend = views.conformed(result, shape), views.conformed(addend, shape)

    with accumulator(result, sum_type(result.dtype), [left, right]) as total:
        with control.parallel(b, shape) as position:
            old = 0 if beta == 0 else ufuncs.call(b, "multiply", addend.read(position), beta)
            total.write(position, old)
        with control.parallel(b, [*shape, depth]) as (*outer, i, j, k):
            x = convert(b, left.read([*outer, i, k]), total.dtype)
            y = convert(b, right.read([*outer, k, j]), total.dtype)
            term = x * y if alpha == 1 else ufuncs.call(b, "multiply", x * y, alpha)
            accumulate(total, [*outer, i, j], term, "add")


def cholesky(matrix: Array, factor: Array) -> None:
    """The lower factor, a column at a time. Only the lower triangle of `matrix` counts."""
    b, size = factor.builder, factor.shape[0]
    copy(apart_from(factor, matrix), factor)
    with control.loop(b, "column", ZERO, size) as j:
        with control.parallel(b, [size - j, j]) as (i, k):
            term = factor.read([j + i, k]) * factor.read([j, k])
            accumulate(factor, [j + i, j], term, "subtract")
        square = factor.read([j, j])
        control.require(b, square > 0, "the matrix is not positive definite")
        pivot = square.apply("math.sqrt")
        factor.write([j, j], pivot)
        with control.parallel(b, [size - j - 1]) as (i,):
            factor.write([j + i + 1, j], factor.read([j + i + 1, j]) / pivot)
            factor.write([j, j + i + 1], 0)
