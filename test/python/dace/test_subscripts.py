"""A subscript selects what it does in NumPy, in a map too, or is refused."""

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow


def scatters_after_an_integer(A: Matrix, t: Indices):
    A[1, t[:3]] = A[2, :3]


def updates_after_an_integer(A: Matrix, t: Indices):
    A[1, t[:3]] += A[2, :3]


def scatters_beside_a_step(A: Matrix, t: Indices):
    A[t[:3], 1:7:2] = A[2:5, 1:4] + 0


def permutes_a_row(A: Matrix, t: Indices):
    A[1, t] = A[1, :M]


def scatters_by_pairs(A: Matrix, t: Indices):
    A[t[:3], t[3:6]] = A[0, :3] + 100


def scatters_a_size(A: Matrix, t: Indices):
    A[..., t] = N - 1


def scatters_with_a_new_axis(A: Matrix, t: Indices):
    A[:3, t[:3], None] = A[4, :3][:, None] + 0


def puts_the_shared_axis_first(A: Matrix, t: Indices):
    C = np.zeros((2, 3, N))
    C[1, :, t[:3]] = A[:3, :3]
    return C


def updates_one_row_from_all_points(A: Matrix, t: Indices):
    for i in dace.map[0:500]:
        A[1, t[:3]] += i


def updates_a_row_from_two_points(A: Matrix, t: Indices):
    for i in dace.map[0:6]:
        A[i // 2, t[:3]] += i


def gathers_by_an_outer_array(A: Matrix, t: Indices):
    x = A[0] + 0
    for i in dace.map[1:M]:
        A[i, 0] = np.sum(x[t])


def gathers_by_a_variable(A: Matrix, t: Indices):
    x = A[0] + 0
    for i in dace.map[1:4]:
        near = t[i : i + 3]
        A[i, 0] = np.sum(x[near])


def gathers_by_an_expression(A: Matrix, t: Indices):
    B = A + 0
    for i in dace.map[0:3]:
        A[i, 0] = B[i, t + i] @ B[t, i]


def gathers_by_a_list(A: Matrix):
    B = A + 0
    for i in dace.map[0:M]:
        A[i, :2] = B[i, [5, 3]]


def gathers_rows(A: Matrix, t: Indices):
    B = A + 0
    for i in dace.map[0:3]:
        rows = t[i : i + 2]
        A[i] = np.sum(B[rows], axis=0)


def gathers_in_an_inner_map(A: Matrix, t: Indices):
    B = A + 0
    for i in dace.map[0:M]:
        for j in dace.map[0:3]:
            near = t[j : j + 3]
            A[i, j] = np.sum(B[i, near])


def gathers_from_its_own_row(A: Matrix, t: Indices):
    for i in dace.map[0:M]:
        A[i, 0] = 5
        A[i, 1] = np.sum(A[i, t])


def gathers_in_a_loop(A: Matrix, t: Indices):
    B = A + 0
    for i in dace.map[0:M]:
        for j in range(1, 4):
            A[i, j] = np.sum(B[j, t[j : j + 2]])


def adds_an_axis_to_a_row(A: Matrix):
    B = A + 0
    for i in dace.map[0:M]:
        A[i] = np.sum(B[i, :, None] * B[0], axis=0)


def scatters_a_row(A: Matrix, t: Indices):
    B = A + 0
    for i in dace.map[0:M]:
        near = t[:3]
        A[i, near] = B[i, :3]


def scatters_by_a_list(A: Matrix):
    for i in dace.map[0:M]:
        A[i, [5, 3]] = 77


def scatters_between_two_axes(A: Matrix, t: Indices):
    C = np.zeros((2, M, N))
    for i in dace.map[0:2]:
        C[i, t[:3], :] = 77
    return C


def updates_a_repeated_index(A: Matrix, t: Indices):
    for i in dace.map[0:M]:
        A[i, t] += 2


def updates_a_repeated_row(A: Matrix, t: Indices):
    for j in dace.map[0:N]:
        A[t, j] += 2


def updates_a_repeated_index_in_a_loop(A: Matrix, t: Indices):
    for i in range(M):
        A[i, t] += 2


def scatters_beside_a_descending_slice(A: Matrix, t: Indices):
    A[t[:3], 4:1:-1] = A[:3, 5:8] + 0


def scatters_itself(A: Matrix, t: Indices):
    A[t] = A


def updates_a_repeated_row_of_the_next_column(A: Matrix, t: Indices):
    for j in dace.map[0 : N - 1]:
        A[t, j + 1] += 2


def updates_under_a_listed_mask(A: Matrix):
    S = A[:3, :3] + 0
    for i in dace.map[0:3]:
        S[i, [True, False, True]] += 1
    return S


def broadcasts_an_outer_column(A: Matrix):
    x = A[0] + 0
    column = x[:, None]
    for i in dace.map[1:M]:
        A[i] = np.sum(column * x, axis=0)


def subscripts_an_outer_axis_of_one(A: Matrix, t: Indices):
    row = A[0][None, :] + 1
    for i in dace.map[1:M]:
        A[i] = np.sum(row[0, None], axis=0) + np.sum(row[0, t])


@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function, target):
    if function is updates_under_a_listed_mask and not dace.__version__.startswith("2.0.0a"):
        pytest.skip("a later DaCe refuses this in a map, as any does outside one")
    check(function, target)


def with_an_empty_gap(C: dace.float64[3, M, N], t: Indices):
    return C[:, t, ..., 1] + 0


def under_a_mask(x: dace.float64[N], sums: dace.float64[M]):
    for i in dace.map[0:M]:
        large = x > i
        sums[i] = np.sum(x[large])


def beside_an_array_of_one(B: Matrix, t: Indices):
    B[t, t[:1]] = 1


def of_another_length(B: Matrix, t: Indices):
    B[1, t[:3]] = B[0, :4]


def descends_from_the_end(B: Matrix):
    B[:, ::-1] = 1


def descends_to_the_start(B: Matrix):
    B[:, 5:0:-2] = 1


def gathers_descending(B: Matrix, t: Indices):
    return np.sum(B[t, 4:1:-1])


def stops_at_minus_a_scalar(B: Matrix, k: dace.int64):
    B[:, :-k] = 1


def stops_at_minus_a_size(x: dace.float64[N], t: Indices):
    x[:-M] = 1


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (descends_from_the_end, "descends to or from an end"),
        (descends_to_the_start, "descends to or from an end"),
        (gathers_descending, "must ascend"),
        (stops_at_minus_a_scalar, "would not count from the end"),
        (stops_at_minus_a_size, "would not count from the end"),
        (with_an_empty_gap, "stands for no axis"),
        (under_a_mask, "Boolean array indexing"),
        (beside_an_array_of_one, "write one index as"),
        (of_another_length, "cannot broadcast"),
    ],
)
def test_is_refused(function, reason):
    with pytest.raises(tileflow.CompileError, match=rf"\.py:\d+.*{reason}"):
        tileflow.compile(dace.program(function), "cpu")
