"""Loops, conditions and calls keep the order that they have in Python."""

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow


def changes_the_bound_of_its_loop(A: Matrix, t: Indices):
    n = t[0]
    for i in range(n):
        n = n - 1
        A[0, i] = n


def changes_the_counter_of_its_loop(A: Matrix):
    for i in range(4):
        A[0, i] = 1
        i = i + 1  # noqa: PLW2901
        A[1, i] = 2


def guards_a_read_with_and(A: Matrix):
    for i in range(N):
        if i + 1 < N and A[0, i + 1] > 0:
            A[1, i] = 50


def guards_a_read_with_or(A: Matrix):
    for i in range(N):
        if i == N - 1 or A[0, i + 1] > 0:
            A[1, i] = 50
        else:
            A[1, i] = 60


def guards_a_read_in_an_elif(A: Matrix, t: Indices):
    for i in range(M):
        if i == 0:
            A[i, 0] = 40
        elif i + 1 < M and (t[i + 1] > 0 or t[i] == 2):
            A[i, 0] = 50
        else:
            A[i, 0] = 60


def guards_an_index_from_data(A: Matrix, t: Indices):
    for i in range(M):
        if t[i] * 4 < N and t[i] >= 0 and (A[0, t[i] * 4] > 0):
            A[i, 1] = 50


def guards_a_read_in_a_while(A: Matrix, t: Indices):
    i = 0
    while i < N and A[0, i] < 100:
        i += 1
        if i == 2:
            continue
        t[1] += 1
    t[0] = i


def sorts_by_insertion(A: Matrix):
    for i in range(1, N):
        key = A[0, i]
        j = i - 1
        while j >= 0 and A[0, j] > key:
            A[0, j + 1] = A[0, j]
            j -= 1
        A[0, j + 1] = key


def chains_comparisons(A: Matrix):
    for i in range(N):
        if 0 < A[0, i] < 9:
            A[1, i] = 50


def bounds_a_slice_by_a_minimum(A: Matrix):
    for i in range(0, N, 4):
        A[0, i] = np.sum(A[1, i : min(i + 4, N)])


def indexes_by_a_maximum(A: Matrix, t: Indices):
    A[max(t[0], t[4]), 0] = A[0, min(t[2], t[6])]


def guards_a_read_under_a_negation(A: Matrix, t: Indices):
    i = 0
    while not (i >= N or A[0, i] > 99):
        i += 1
    t[0] = i


def guards_a_read_by_a_size(A: Matrix):
    if N > 20 and A[0, 20] > 0:
        A[0, 0] = 1
    if M < 20 or A[20, 0] > 0:
        A[0, 1] = 2


def bisects(A: Matrix, t: Indices):
    low, high = 0, N
    while low < high:
        middle = (low + high) // 2
        if A[0, middle] < 3:
            low = middle + 1
        else:
            high = middle
    t[0] = low


def swaps_rows_through_a_copy(A: Matrix):
    for k in range(3):
        p = k
        for i in range(k + 1, M):
            if abs(A[i, k]) > abs(A[p, k]):
                p = i
        row = A[k].copy()
        A[k] = A[p]
        A[p] = row


def overwrites_a_boundary(A: Matrix):
    for _ in range(1):
        old = A.copy()
        other = A.copy()
        A[:-1, :] = (
            old[1:, :] - (old[1:, :] + other[:-1, 1][:, None]) - (other[1:, :] + old[:-1, :])
        )
        A[0, :-1] = A[0, :-1] + np.int64(-1)
        A[0, :] = A[1, :]


def reads_a_copy_after_its_source_changed(A: Matrix):
    old = A.copy()
    A[:] = 2 * old
    return A - old


def iterates_until_nothing_changes(A: Matrix, t: Indices):
    change = 1.0
    while change > 0.01:
        old = A.copy()
        A[1:-1] = 0.5 * (old[2:] + old[:-2])
        change = np.max(np.abs(A - old))
        t[0] += 1


@dace.program
def rectified(x: dace.float64):
    if x < 0.0:
        return 0.0
    return x


def calls_a_program_that_returns_early(A: Matrix):
    for j in range(N):
        A[0, j] = rectified(A[0, j])


@dace.program
def first_above(x: dace.float64[N], limit: dace.float64):
    for j in range(N):
        if x[j] > limit:
            return x[j]
    return limit


def calls_a_program_that_returns_from_a_loop(A: Matrix):
    for i in range(M):
        A[i, 0] = first_above(A[i], 10.0)


@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function):
    check(function, "cpu")


def test_a_symbol_may_stand_only_in_conditions():
    T, limit = dace.symbol("T"), dace.symbol("limit", dace.float64)

    @dace.program
    def clear(x: dace.float64[N]):
        for i in range(N):
            if i < T:
                x[i] = 0

    @dace.program
    def mark(x: dace.float64[N]):
        clear(x, T=T)
        if limit > 0.25:
            x[-1] = 7

    x = np.ones(4)
    tileflow.compile(mark, "cpu")(x, T=2, limit=0.5)
    assert x.tolist() == [0, 0, 1, 7]
