"""Cholesky factors and linear systems: a library's on the host, and loops inside a map.

The libraries read columns, so their matrices are copied in and out transposed.
"""

from __future__ import annotations

from collections.abc import Callable

from tileflow.mlir import control, ufuncs, views
from tileflow.mlir.arrays import Array, Memref, apart_from, copy, transient
from tileflow.mlir.builder import Builder, Scalar, Value
from tileflow.mlir.casts import convert
from tileflow.mlir.index import ONE, ZERO, Index
from tileflow.mlir.reductions import accumulate, sum_type
from tileflow.mlir.types import INDEX, INT32, INT64, DType

_INDEFINITE = "the matrix is not positive definite"
_SINGULAR = "the matrix is singular"

#: The element of the right-hand sides at a row and a column.
type _Sides = Callable[[Index, Index], Scalar]


def cholesky(matrix: Array, factor: Array) -> None:
    """The lower factor. Only the lower triangle of `matrix` counts."""
    b, size, dtype = factor.builder, _order(matrix), _working_type(factor)
    factor = views.conformed(factor, [size, size])
    if b.open_maps or size == 1:
        _cholesky_by_columns(matrix, factor)
        return
    columns = transient(b, "factor", dtype, [size, size])
    with control.parallel(b, [size, size]) as (i, j), control.when(b, i.emit(b) >= j.emit(b)):
        columns.write([j, i], matrix.read([i, j]))
    _call_library(b, "df.cholesky", [columns], _INDEFINITE)
    with control.parallel(b, [size, size]) as (i, j):
        is_lower = i.emit(b) >= j.emit(b)
        factor.write([i, j], control.choose(b, is_lower, lambda: columns.read([j, i]), lambda: 0))


def solve(matrix: Array, sides: Array, solution: Array) -> None:
    """`solution = inv(matrix) @ sides`, for a vector or a matrix of right-hand sides."""
    size = _order(matrix)
    if sides.rank == 1:
        sides = views.reshaped(sides, [*sides.shape, ONE])
    size = _common(matrix.builder, size, sides.shape[0], "the sizes of a system differ")
    solution = views.conformed(solution, [size, sides.shape[1]])
    _solve(matrix, lambda i, j: sides.read([i, j]), solution)


def invert(matrix: Array, inverse: Array) -> None:
    """Solves for the identity."""
    b, size = matrix.builder, _order(matrix)
    _solve(matrix, lambda i, j: i.emit(b).eq(j.emit(b)), views.conformed(inverse, [size, size]))


def _order(matrix: Array) -> Index:
    if matrix.rank != 2:
        raise matrix.builder.error(
            f"a factorisation takes a matrix, not an array of rank {matrix.rank}; "
            "put it in a dace.map over the others"
        )
    rows, columns = matrix.shape
    return _common(matrix.builder, rows, columns, "the matrix is not square")


def _common(b: Builder, size: Index, other: Index, message: str) -> Index:
    """The lesser of two sizes that must agree, so that no range check fails ahead of `message`."""
    control.require_equal(b, size, other, message)
    return size.min(b, other)


def _working_type(result: Array) -> DType:
    if not result.dtype.is_inexact:
        raise result.builder.error(
            f"a factorisation cannot give {result.dtype.name}; convert the matrix to floats first"
        )
    return sum_type(result.dtype)


def _call_library(b: Builder, op: str, arrays: list[Memref], failure: str) -> None:
    status = transient(b, "status", INT32)
    names = ", ".join(array.name for array in arrays)
    types = ", ".join(array.type for array in [*arrays, status])
    b.emit(f"{op} {names} status {status.name} : {types}")
    # A kernel checks the status, so that the host need not wait for it.
    with b.inside(b.region()) as body:
        control.require(b, status.read().eq(0), failure)
    b.emit("df.map", body)


def _solve(matrix: Array, sides: _Sides, solution: Array) -> None:
    b, dtype = matrix.builder, _working_type(solution)
    size, count = solution.shape
    if b.open_maps or size == 1:
        _solve_by_elimination(matrix, sides, solution, dtype)
        return
    columns = transient(b, "factors", dtype, [size, size])
    unknowns = transient(b, "unknowns", dtype, [count, size])
    with control.parallel(b, [size, size]) as (i, j):
        columns.write([j, i], matrix.read([i, j]))
    with control.parallel(b, solution.shape) as (i, j):
        unknowns.write([j, i], sides(i, j))
    _call_library(b, "df.solve", [columns, unknowns], _SINGULAR)
    copy(views.transposed(unknowns, [1, 0]), solution)


def _cholesky_by_columns(matrix: Array, factor: Array) -> None:
    b, size = factor.builder, factor.shape[0]
    copy(views.sliced(apart_from(factor, matrix), 2 * [views.Slice(ZERO, size)]), factor)
    with control.loop(b, "column", ZERO, size) as j:
        with control.parallel(b, [size - j, j]) as (i, k):
            term = factor.read([j + i, k]) * ufuncs.call(b, "conjugate", factor.read([j, k]))
            accumulate(factor, [j + i, j], term, "subtract")
        square = convert(b, factor.read([j, j]), factor.dtype.part)
        control.require(b, square > 0, _INDEFINITE)
        pivot = square.apply("math.sqrt")
        factor.write([j, j], pivot)
        with control.parallel(b, [size - j - 1]) as (i,):
            below = [j + i + 1, j]
            factor.write(below, ufuncs.call(b, "divide", factor.read(below), pivot))
            factor.write([j, j + i + 1], 0)


def _solve_by_elimination(matrix: Array, sides: _Sides, solution: Array, dtype: DType) -> None:
    """Gaussian elimination with partial pivoting, on the matrix with the sides beside it."""
    b = matrix.builder
    size, count = solution.shape
    rows = transient(b, "system", dtype, [size, size + count])
    with control.parallel(b, [size, size]) as position:
        rows.write(position, matrix.read(position))
    with control.parallel(b, [size, count]) as (i, c):
        rows.write([i, size + c], sides(i, c))

    with control.loop(b, "column", ZERO, size) as j:
        best = _pivot_row(rows, j)
        with control.parallel(b, [size + count - j]) as (c,):
            upper, lower = rows.read([j, j + c]), rows.read([best, j + c])
            rows.write([best, j + c], upper)
            rows.write([j, j + c], lower)
        pivot = rows.read([j, j])
        control.require(b, pivot.ne(0), _SINGULAR)
        with control.parallel(b, [size + count - j - 1]) as (c,):
            right = [j, j + c + 1]
            rows.write(right, ufuncs.call(b, "divide", rows.read(right), pivot))
        with control.parallel(b, [size - j - 1, size + count - j - 1]) as (i, c):
            _eliminate(rows, j, j + i + 1, j + c + 1)

    with (
        control.loop(b, "step", ZERO, size) as step,
        control.parallel(b, [size - step - 1, count]) as (i, c),
    ):
        _eliminate(rows, size - step - 1, i, size + c)
    with control.parallel(b, [size, count]) as (i, c):
        solution.write([i, c], rows.read([i, size + c]))


def _eliminate(rows: Array, pivot: Index, row: Index, column: Index) -> None:
    multiple = rows.read([row, pivot]) * rows.read([pivot, column])
    rows.write([row, column], rows.read([row, column]) - multiple)


def _pivot_row(rows: Array, column: Index) -> Index:
    """The first row, from the diagonal down, whose element is largest."""
    b, size, real = rows.builder, rows.shape[0], rows.dtype.part

    def magnitude(i: Index) -> Value:
        return convert(b, ufuncs.call(b, "absolute", rows.read([column + i, column])), real)

    largest, best = transient(b, "largest", real), transient(b, "pivot", INT64)
    last = convert(b, (size - 1).emit(b), INT64)
    largest.write([], 0)
    best.write([], last)
    with control.parallel(b, [size - column]) as (i,):
        accumulate(largest, [], magnitude(i), "maximum")
    bound = largest.read()
    with control.parallel(b, [size - column]) as (i,):
        here = convert(b, (column + i).emit(b), INT64)
        accumulate(best, [], (magnitude(i) < bound).select(last, here), "minimum")
    return Index.of(convert(b, best.read(), INDEX))
