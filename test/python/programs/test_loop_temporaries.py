"""What a loop keeps in temporaries is made private, computed once, or not stored at all."""

import dace
import numpy as np
import pytest
from harness import check, compiled
from placements import host_loops
from samples import Samples

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
vector, matrix = dace.int64[N], dace.int64[M, N]


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def private_row(A: matrix, k: vector):
    row = np.empty((N,), np.int64)
    for i in range(M):
        for j in range(N):
            row[j] = A[i, j] + j
        for j in range(N):
            A[i, j] = row[k[j]]


def partly_written_row(A: matrix, k: vector):
    row = np.zeros((N,), np.int64)
    for i in range(M):
        for j in range(N):
            if A[i, j] > 0:
                row[j] = A[i, j]
        for j in range(N):
            A[i, j] = row[k[j]]


@pytest.mark.parametrize("function", [private_row, partly_written_row])
def test_a_row_is_private_only_if_each_iteration_fills_it(function, target):
    for rows, columns in [(0, 3), (1, 1), (9, 40)]:
        check(target, function, whole(rows, columns), np.abs(whole(columns)) % columns)
    in_order = "runs in order" in compiled(target, function).explain()
    assert in_order == (function is partly_written_row)


def wide_private_row(A: matrix, k: vector):
    # Only the start is used, but each iteration is given all of its 24 MiB.
    row = np.empty((N + 3 * 2**20,), np.int64)
    for i in range(M):
        for j in range(N):
            row[j] = A[i, j] * A[i, k[j]]
        for j in range(N):
            A[i, j] = row[j] - row[N - 1 - j]


def test_large_private_arrays_are_taken_in_parts(target):
    check(target, wide_private_row, whole(5, 6), np.abs(whole(6)) % 6)
    program = compiled(target, wide_private_row)
    assert "runs in order" not in program.explain()
    if target == "sim":
        assert {traffic.launches for traffic in tileflow.sim_traffic().values()} == {3}


def repeats_a_sum(A: matrix, x: vector, steps: dace.int64):
    for _ in range(steps):
        sums = np.sum(A, axis=0)
        x[1:] = sums[1:] - x[:-1]


def changes_what_it_sums(A: matrix, x: vector, steps: dace.int64):
    for _ in range(steps):
        sums = np.sum(A, axis=0)
        A[0, 1:] = sums[:-1] - x[1:]


@pytest.mark.parametrize("function", [repeats_a_sum, changes_what_it_sums])
def test_a_sum_leaves_the_loop_only_if_it_is_invariant(function, target):
    for steps in (0, 1, 4):
        check(target, function, whole(5, 40), whole(40), steps)
    program = compiled(target, function)
    # On a GPU, one loop takes the steps of `x` in pairs, and another an odd one.
    assert host_loops(program) == (2 if function is repeats_a_sum and target != "cpu" else 1)
    ir = program.ir("df")
    assert (ir.index("reduce(") < ir.index("scf.for")) == (function is repeats_a_sum)


def overwritten(a: vector, b: vector, c: vector):
    a[1:] = b[:-1]
    a[:] = c + 1


def overwritten_in_part(a: vector, b: vector, c: vector):
    a[1:] = b[:-1]
    a[:-1] = c[:-1] + 1


@pytest.mark.parametrize("function", [overwritten, overwritten_in_part])
def test_a_store_goes_only_if_nothing_is_left_of_it(function, target):
    for size in (1, 40):
        check(target, function, *whole(3, size))
    reads = {name for kernel in compiled(target, function).kernels for name in kernel.reads}
    assert ("b" in reads) == (function is overwritten_in_part)
