"""Products of matrices and tensors, as maps. The compiler finds those that BLAS should take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tileflow.mlir import control, ufuncs, views
from tileflow.mlir.arrays import Array
from tileflow.mlir.builder import Scalar
from tileflow.mlir.casts import convert
from tileflow.mlir.index import ONE, Index
from tileflow.mlir.reductions import accumulate, accumulator, sum_type
from tileflow.mlir.types import promote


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
    control.require_equal(b, depth, right.shape[-2], "the inner sizes of a matrix product differ")
    outer = range(len(batch))
    i, j, k = range(len(batch), len(batch) + 3)
    operands = [
        (views.broadcast(left, [*batch, rows, depth]), [*outer, i, k]),
        (views.broadcast(right, [*batch, depth, columns]), [*outer, k, j]),
    ]
    _contract(operands, [depth], views.conformed(result, shape), alpha, beta, addend)


def einsum(
    operands: Sequence[tuple[Array, str]], output: str, result: Array, alpha: Scalar, beta: Scalar
) -> None:
    """`result = alpha * sum + beta * result`, where a letter names each axis of each array."""
    b = result.builder
    sizes: dict[str, Index] = {}
    for array, letters in operands:
        if array.rank != len(letters):
            raise b.error(f"the subscripts '{letters}' do not fit an array of rank {array.rank}")
        for letter, size in zip(letters, array.shape, strict=True):
            if sizes.get(letter, ONE) == 1:
                sizes[letter] = size
            elif size != 1:
                control.require_equal(b, sizes[letter], size, f"the sizes of '{letter}' differ")
    if len(set(output) & set(sizes)) != len(output):
        raise b.error(f"the subscripts '{output}' must be distinct, and each be in an operand")
    summed = [letter for letter in sizes if letter not in output]
    order = [*output, *summed]
    result = views.conformed(result, [sizes[letter] for letter in output])
    numbered = [
        (views.broadcast(array, [sizes[x] for x in letters]), [order.index(x) for x in letters])
        for array, letters in operands
    ]
    _contract(numbered, [sizes[letter] for letter in summed], result, alpha, beta, result)


def _contract(
    operands: Sequence[tuple[Array, Sequence[int]]],
    depths: Sequence[Index],
    result: Array,
    alpha: Scalar,
    beta: Scalar,
    addend: Array,
) -> None:
    """Each operand comes with its axes, as positions among the result's and then the depths."""
    b = result.builder
    addend = views.conformed(addend, result.shape)
    arrays = [array for array, _ in operands]
    # DaCe folds the conversion in `C[:] = A @ B` into the product, but it applies to the sum.
    dtype = result.dtype
    if any(array.dtype.is_inexact for array in arrays) or not (
        dtype.is_integer or dtype.is_inexact
    ):
        dtype = promote(dtype, *(array.dtype for array in arrays))
    with accumulator(result, sum_type(dtype), arrays) as total:
        with control.parallel(b, result.shape) as position:
            old = 0 if beta == 0 else ufuncs.call(b, "multiply", addend.read(position), beta)
            total.write(position, old)
        with control.parallel(b, [*result.shape, *depths]) as position:
            factors: list[Scalar] = [
                convert(b, array.read([position[axis] for axis in axes]), total.dtype)
                for array, axes in operands
            ]
            if alpha != 1:
                # A wider scale would widen every term, where NumPy scales the sum.
                factors.append(convert(b, alpha, total.dtype) if total.dtype.is_inexact else alpha)
            term = reduce(lambda x, y: ufuncs.call(b, "multiply", x, y), factors)
            accumulate(total, position[: result.rank], term, "add")
