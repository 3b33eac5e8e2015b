"""An update counts for every point of a map, also in a program that the map calls."""

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow

Row = dace.float64[N]


@dace.program
def add_row(total: Row, row: Row):
    total += row


@dace.program
def add_to_first(total: Row, x: dace.float64):
    total[0] += x


@dace.program
def count(bins: Row, k: dace.int64):
    bins[k] += 1


@dace.program
def shrink(row: Row):
    row -= 1
    row /= 2


@dace.program
def add_through_another(total: Row, row: Row):
    add_row(total, row)


@dace.program
def add_to_some(total: Row, t: Indices):
    total[t] += 1


@dace.program
def add_to_large(total: Row):
    total[total > 3] += 1


@dace.program
def add_to_window(window: dace.float64[3], x: dace.float64):
    window += x


@dace.program
def add_to_both(pair: dace.float64[2], x: dace.float64):
    pair[0] += x
    pair[1] += x


@dace.program
def normalize(row: Row):
    row -= np.max(row)
    row /= np.sum(row)


def sums_rows(A: Matrix):
    total = np.zeros((N,))
    for i in dace.map[0:M]:
        add_row(total, A[i])
    return total


def sums_into_one_element(A: Matrix):
    for i, j in dace.map[1:M, 0:N]:
        add_to_first(A[0], A[i, j])


def sums_each_row(A: Matrix):
    B = np.zeros((M, N))
    for i, j in dace.map[0:M, 0:N]:
        add_to_first(B[i], A[i, j])
    return B


def counts(A: Matrix, t: Indices):
    for i in dace.map[0:M]:
        count(A[0], t[i])


def adds_to_rows_from_data(A: Matrix, t: Indices):
    B = np.zeros((M, N))
    for i in dace.map[0:M]:
        add_row(B[t[i]], A[i])
    return B


def updates_in_two_ways(A: Matrix):
    for _ in dace.map[0:M]:
        shrink(A[1])


def calls_two_deep(A: Matrix):
    for i in dace.map[1:M]:
        add_through_another(A[0], A[i])


def updates_through_indices(A: Matrix, t: Indices):
    for _ in dace.map[0:M]:
        add_to_some(A[0], t)


def updates_through_a_mask(A: Matrix):
    for _ in dace.map[0:M]:
        add_to_large(A[0])


def updates_windows(A: Matrix):
    for j in dace.map[0 : N - 2]:
        add_to_window(A[0, j : j + 3], A[1, j])


def updates_windows_of_a_view(A: Matrix):
    for j in dace.map[0 : N - 2]:
        window = A[0, j : j + 3]
        window += A[1, j]


def updates_neighbours(A: Matrix):
    for j in dace.map[0 : N - 1]:
        add_to_both(A[0, j : j + 2], A[1, j])


def normalizes_rows(A: Matrix):
    for i in dace.map[0:M]:
        normalize(A[i])


@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function, target):
    check(function, target)


def test_a_saved_sdfg_counts_every_point(tmp_path, target):
    dace.program(sums_rows).to_sdfg().save(path := str(tmp_path / "sums.sdfg"))
    a = np.arange(63.0).reshape(7, 9)
    np.testing.assert_array_equal(tileflow.compile(path, target)(a), a.sum(axis=0))


@pytest.mark.parametrize("function", [sums_rows, sums_each_row, counts, normalizes_rows])
def test_the_points_still_run_in_parallel(function):
    assert "scf.for" not in tileflow.compile(dace.program(function), "cpu").ir("df")
