"""An index from data counts from the end of the array that the source names, not of its base."""

import dace
import numpy as np
import pytest
from like_python import Matrix, cases, check

K = dace.symbol("K")
Indices, Vector = dace.int64[3], dace.float64[3]


@dace.program
def gather(values: dace.float64[K], at: Indices, out: Vector):
    for i in range(3):
        out[i] = values[at[i]]


@dace.program
def pick(values: dace.float64[K], at: Indices, out: Vector):
    out[:] = values[at]


def reads_a_view(A: Matrix, at: Indices, out: Vector):
    view = A[:, 2:]
    for i in range(3):
        out[i] = view[i, at[i]] + 1


def writes_a_view(A: Matrix, at: Indices, out: Vector):
    view = A[:, 1:-2]
    for i in range(3):
        view[i, at[i]] = out[i]


def updates_a_view_with_steps(A: Matrix, at: Indices, out: Vector):
    view = A[1, ::2]
    for i in range(3):
        view[at[i]] += out[i]


def reads_a_view_in_a_map(A: Matrix, at: Indices, out: Vector):
    view = A[:, 2:]
    for i in dace.map[0:3]:
        out[i] = view[i, at[i]]


def reads_a_slice(A: Matrix, at: Indices, out: Vector):
    for i in range(3):
        out[i] = A[1, 2:][at[i]]


def writes_a_slice(A: Matrix, at: Indices, out: Vector):
    for i in range(3):
        A[1, :-1][at[i]] = out[i]


def updates_a_slice_in_a_map(A: Matrix, at: Indices, out: Vector):
    for i in dace.map[0:3]:
        A[i, 1:-1][at[i]] += out[i]


def writes_the_last_of_slices(A: Matrix, at: Indices, out: Vector):
    A[1:-1][-1] = 7.0
    A[0, :-2][-1], A[1, ::2][-2] = out[0], out[1]
    A[2][:-1][1:][-3:] += out


def reads_a_row_of_a_view(A: Matrix, at: Indices, out: Vector):
    view = A[1:-1]
    out[:] = view[at[0], :3] * 2


def names_the_index(A: Matrix, at: Indices, out: Vector):
    view = A[0, 2:]
    k = at[0] - 1
    out[0] = view[k] + view[k + 1]


def gathers_from_a_view(A: Matrix, at: Indices, out: Vector):
    view = A[1, 2:-1]
    out[:] = view[at]


def gathers_from_a_slice(A: Matrix, at: Indices, out: Vector):
    out[:] = A[1, 2:-1][at]


def scatters_to_a_view(A: Matrix, at: Indices, out: Vector):
    view = A[1, 2:-1]
    view[at] = out


def scatters_to_a_slice(A: Matrix, at: Indices, out: Vector):
    A[1, :-1][at] = out


def passes_a_slice_to_a_loop(A: Matrix, at: Indices, out: Vector):
    gather(A[1, 2:-1], at, out)


def passes_a_slice_to_a_gather(A: Matrix, at: Indices, out: Vector):
    pick(A[1, 2:-1], at, out)


def fills_a_column(A: Matrix, at: Indices, out: Vector):
    for i in range(3):
        A[2:, at[i]] = -1.0


def updates_a_column(A: Matrix, at: Indices, out: Vector):
    for i in range(3):
        A[:3, at[i]] += out


def copies_a_row(A: Matrix, at: Indices, out: Vector):
    A[at[0], :] = A[at[1], :] * 2


@pytest.mark.parametrize("function", cases(globals()))
def test_counts_from_the_end(function):
    check(function, "cpu", np.array([-1, 1, -3]), np.array([0.5, 1.5, 2.5]))
