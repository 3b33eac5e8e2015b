"""Points of nested and triangular maps that meet in one array."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import Samples

import tileflow

K, M, N = dace.symbol("K"), dace.symbol("M"), dace.symbol("N")
f32, i64 = dace.float32, dace.int64


def segment_sums(a: f32[M, N], segment: i64[M], sums: f32[K]):
    for i in dace.map[0:M]:
        k = segment[i]
        for j in dace.map[0:N]:
            sums[k] += a[i, j]


def test_rows_reduce_into_a_shared_element(target):
    samples = Samples()
    check(target, segment_sums, samples.whole(40, 50), np.arange(40) % 3, samples.whole(3))


def triangle_sums(a: i64[N, N], sums: i64[2]):
    for i in dace.map[0:N]:
        for j in dace.map[0:i]:
            sums[0] += a[i, j]
        for j in dace.map[i:N]:
            sums[1] += a[i, j]


def test_triangles_reduce_into_shared_elements(target):
    check(target, triangle_sums, np.arange(1600).reshape(40, 40) % 9, np.array([5, 7]))


def two_totals(a: f32[N], totals: f32[N]):
    for i in dace.map[0:N]:
        totals[0] += a[i]
        totals[1] += 2 * a[i]


def test_two_elements_of_a_large_array_need_no_copies_of_it(target):
    def reference(a, totals):
        totals[:2] += a.sum(), 2 * a.sum()

    a = (np.arange(10**6) % 3).astype(np.float32)
    check(target, two_totals, a, np.ones_like(a), reference=reference)


def shift_rows(a: f32[N, N]):
    for k in range(N):
        for i in dace.map[0 : N - k - 1]:
            a[k + 1, i] = a[k + 1, i + 1]


def shrinking_sums(a: f32[N, N], sums: f32[N]):
    for k in range(N):
        for i in dace.map[k + 1 : N]:
            sums[k + 1] += a[k, i]


def test_an_empty_map_touches_nothing_out_of_range(target):
    samples = Samples()
    check(target, shift_rows, samples.whole(6, 6))
    check(target, shrinking_sums, samples.whole(6, 6), samples.whole(6))


def scatter_in_rows(a: f32[M, N], where: i64[M, N], values: f32[M, N]):
    for i in dace.map[0:M]:
        a[i, 0] = 5
        for j in dace.map[0:N]:
            a[i, where[i, j]] = values[i, j]


def test_each_row_orders_its_own_scatter(target):
    samples = Samples()
    where = np.arange(20000 * 9).reshape(20000, 9) ** 2 % 7
    check(target, scatter_in_rows, samples.whole(20000, 9), where, samples.whole(20000, 9))


def first_nonzero(a: f32[N], position: i64[1]):
    i = 0
    while a[i] == 0:
        i += 1
    position[0] = i


def test_a_search_that_runs_off_the_end_fails(target):
    check(target, first_nonzero, np.float32([0, 0, 3]), np.zeros(1, np.int64))
    for arguments in copies(target, np.zeros(5, np.float32), np.zeros(1, np.int64)):
        with pytest.raises(tileflow.Error, match="out of range for 'a'"):
            arguments.call(compiled(target, first_nonzero, None))


def clear_around_a_maximum(before: f32[N], a: f32[M], after: f32[N], largest: f32[1]):
    before[:] = 0
    largest[0] = np.max(a)
    after[:] = 0


def test_nothing_is_written_after_a_failed_check(target):
    before, after = np.ones(5, np.float32), np.ones(5, np.float32)
    program = compiled(target, clear_around_a_maximum, None)
    with pytest.raises(tileflow.Error):
        program(before, np.zeros(0, np.float32), after, np.zeros(1, np.float32))
    np.testing.assert_array_equal(after, np.ones(5))


def subtract_first_row(a: f32[M, N]):
    a -= a[0]


def test_an_array_is_updated_by_one_of_its_rows(target):
    for shape in [(1, 1), (3, 5), (70, 300)]:
        check(target, subtract_first_row, Samples().whole(*shape))
