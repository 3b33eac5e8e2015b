"""The body of a `dace.map` reaches the elements that Python would."""

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow


def writes_through_a_view(A: Matrix):
    for i in dace.map[0:3]:
        v = A[i]
        v[2] = 1


def scales_a_view(A: Matrix):
    for i in dace.map[0:3]:
        v = A[i]
        v *= 2


def mixes_a_view_with_its_array(A: Matrix):
    for i in dace.map[0:3]:
        v = A[i]
        v[0] = 100
        A[i, 1] = A[i, 0] + v[2]
        v[3] = v[1] * 2


def maps_over_a_view(A: Matrix):
    for i in dace.map[0:3]:
        v = A[i]
        for j in dace.map[0:N]:
            v[j] = v[j] + j


def loops_over_a_view(A: Matrix):
    for i in dace.map[0:3]:
        v = A[i]
        for j in range(1, N):
            v[j] += v[j - 1]


def branches_on_a_column(A: Matrix):
    for i in dace.map[0:3]:
        v = A[:, i]
        if v[1] > 9:
            v[2:] = 0


def takes_a_view_in_a_loop(A: Matrix):
    for i in dace.map[0:2]:
        for k in range(1, 3):
            v = A[3 * i + k]
            v[1] = 77


def takes_a_view_by_an_index_from_data(A: Matrix, t: Indices):
    for i in dace.map[0:3]:
        v = A[t[i]]
        v[1] = 77


def updates_one_view_from_all_points(A: Matrix):
    for i in dace.map[0:3]:
        v = A[4]
        v[0] += A[i, 0]


def swaps_two_elements(A: Matrix):
    for i in dace.map[0:M]:
        A[i, 0], A[i, 1] = (A[i, 1], A[i, 0])


def divides_a_row_by_its_own_element(A: Matrix):
    for k in dace.map[0:3]:
        A[k, :] /= A[k, 0]


def reduces_a_gathered_row_with_steps(A: Matrix, t: Indices):
    r = np.zeros((M,))
    for i in dace.map[0:M]:
        r[i] = np.max(A[t[i], ::3])
    return r


def reduces_rows_with_steps_in_a_loop(A: Matrix):
    r = np.zeros((M,))
    for i in dace.map[0:M]:
        for j in range(1, 3):
            r[i] += np.sum(A[j, 1::3])
    return r


def loops_from_one(A: Matrix):
    r = np.zeros((M, N))
    for i in dace.map[0:M]:
        for j in range(1, N):
            r[i, j] = A[i, j]
    return r


def reads_neighbours_in_a_loop(A: Matrix):
    r = np.zeros((M,))
    for i in dace.map[0:M]:
        for j in range(1, N - 1):
            r[i] += A[i, j] * A[i, j + 1]
    return r


def solves_tridiagonal_systems(A: Matrix):
    c = np.zeros((M, N))
    for i in dace.map[0:M]:
        c[i, 0] = A[i, 0] / 40
        for j in range(1, N):
            w = 40 - c[i, j - 1]
            c[i, j] = A[i, j] / w
            A[i, j] -= A[i, j - 1] * 0.25
            A[i, j] /= w
        for j in range(N - 2, -1, -1):
            A[i, j] -= c[i, j] * A[i, j + 1]


def writes_a_part_of_a_temporary(A: Matrix):
    B = np.ones((M, N))
    for i in dace.map[0:M]:
        for j in range(2, N - 1):
            B[i, j] = A[i, j]
    A[:] = B


def sums_along_diagonals(A: Matrix):
    r = np.zeros((M + N,))
    for i in dace.map[0:M]:
        for j in range(1, N):
            r[i + j] += A[i, j]
    return r


def updates_rows_with_steps(A: Matrix):
    for i in dace.map[0:2]:
        for k in range(1, 3):
            A[3 * i + k, ::2] += A[3 * i + k - 1, ::2]


def maps_in_a_loop(A: Matrix):
    for i in dace.map[0:2]:
        for k in range(1, 3):
            for j in dace.map[1:N]:
                A[3 * i + k, j] += A[3 * i + k - 1, j]


def maps_over_a_gathered_row(A: Matrix, t: Indices):
    B = np.zeros((M, N))
    for i in dace.map[0:M]:
        k = t[i]
        for j in dace.map[0:N]:
            B[i, j] = A[k, j]
    return B


@dace.program
def double(x: dace.float64[N]):
    x *= 2


def calls_a_program_in_a_loop(A: Matrix):
    for i in dace.map[0:2]:
        for k in range(1, 3):
            double(A[3 * i + k])


def sums_from_an_integer_zero(A: Matrix):
    for j in dace.map[0:M]:
        s = 0
        for i in range(N):
            s += A[j, i] / 4
        A[j, 0] = s


def guards_a_read(A: Matrix, t: Indices):
    for j in dace.map[0:M]:
        if j + 1 < M and t[j + 1] > 0:
            A[j, 0] = 50


def updates_windows(A: Matrix):
    for i in dace.map[0:3]:
        for j in range(2 * i, 2 * i + 3):
            A[0, j] += i


def scatters_in_a_loop(A: Matrix, t: Indices):
    sums = np.zeros((N,))
    for i in dace.map[0:M]:
        for j in range(M):
            sums[t[j]] += A[i, j]
    return sums


def copies_scalars_inside_and_outside(A: Matrix):
    limit = A[0, 1] / 8
    step = limit
    for i in dace.map[1:M]:
        u = A[i, 0]
        A[i, 1] = u + step * u


def sums_into_a_widened_variable(A: Matrix):
    s = 0
    for i in dace.map[0:M]:
        u = A[i, 0]
        s += u / 4
    return s


@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function, target):
    check(function, target)


def test_a_window_for_each_point_takes_no_copy_of_the_array():
    assert "df.transient" not in tileflow.compile(dace.program(updates_windows), "cpu").ir("df")
