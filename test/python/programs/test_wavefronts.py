"""Nests in which both loops run in order become wavefronts on a GPU, with the same results."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import Samples

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
matrix, square = dace.int64[M, N], dace.int64[N, N]


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def assert_lag(target, function, lag):
    """`lag` is None if there must be no wavefront."""
    text = compiled(target, function).explain()
    if lag is None or target == "cpu":
        assert "as a wavefront" not in text
    else:
        assert f"wavefront, with a lag of {lag}" in text


def from_left_and_above(a: matrix):
    for i in range(1, M):
        for j in range(1, N):
            a[i, j] = min(a[i - 1, j] + 1, a[i, j - 1] + 1, a[i - 1, j - 1] + a[i, j])


def from_above_right(a: matrix):
    for i in range(1, M):
        for j in range(1, N - 2):
            a[i, j] ^= a[i, j - 1] + a[i - 1, j + 2]


def before_it_is_overwritten(a: matrix):
    for i in range(1, M - 1):
        for j in range(1, N):
            a[i, j] = a[i, j - 1] - a[i + 1, j - 1] + a[i - 1, j] + 1


def backwards(a: matrix):
    for i in range(M - 2, -1, -1):
        for j in range(N - 2, -1, -1):
            a[i, j] ^= a[i + 1, j] - a[i, j + 1]


def with_both_ends(a: matrix):
    for i in range(1, M):
        a[i, 0] += a[i - 1, 1]
        for j in range(1, N - 1):
            a[i, j] ^= a[i, j - 1] + a[i - 1, j + 1]
        a[i, N - 1] = a[i, N - 2] - a[i - 1, N - 1]


def from_the_far_end(a: matrix):
    for i in range(1, M):
        for j in range(1, N):
            a[i, j] ^= a[i, j - 1] + a[i - 1, N - j]


def with_a_value_of_the_row(a: matrix):
    for i in range(1, M):
        first = a[i - 1, 1]
        for j in range(1, N):
            a[i, j] ^= a[i, j - 1] + a[i - 1, j] + first


@pytest.mark.parametrize(
    ("function", "lag"),
    [
        (from_left_and_above, 1),
        (from_above_right, 3),
        (before_it_is_overwritten, 2),
        (backwards, 1),
        (with_both_ends, 2),
        (from_the_far_end, None),
        (with_a_value_of_the_row, None),
    ],
)
def test_rectangles(function, lag, target):
    for shape in [(19, 70), (40, 17), (3, 70), (20, 3)]:
        check(target, function, whole(*shape))
    check(target, function, whole(70, 40).T[::2])
    assert_lag(target, function, lag)


def eliminate(a: square):
    for i in range(N):
        for j in range(i):
            a[i, j] ^= np.sum(a[i, :j] & a[:j, j]) + a[j, j]
        for j in range(i, N):
            a[i, j] ^= np.sum(a[i, :i] & a[:i, j])


def intervals(a: square):
    for i in range(N - 1, -1, -1):
        for j in range(i + 1, N):
            for k in range(i, j):
                a[i, j] = max(a[i, j], a[i, k] - a[k + 1, j])


def shrinking(a: square):
    for i in range(1, N):
        for j in range(1, N - i):
            a[i, j] ^= a[i - 1, j + 1] + a[i, j - 1]
        a[i, N - i] += a[i, N - i - 1]


def ends_before_it_begins(a: square):
    for i in range(1, N):
        a[i, 0] += 1
        for j in range(5, i):
            a[i, j] ^= a[i - 1, j] + a[i, j - 1]
        a[i, 0] *= 3


@pytest.mark.parametrize("function", [eliminate, intervals, shrinking, ends_before_it_begins])
def test_triangles(function, target):
    for size in (1, 5, 37):
        check(target, function, whole(size, size))
    if target != "cpu" and function is not ends_before_it_begins:
        assert "as a wavefront" in compiled(target, function).explain()


def sweeps(a: dace.int64[N], steps: dace.int64):
    for t in range(steps):
        for i in range(1, N - 1):
            a[i] ^= a[i - 1] + a[i + 1] + t


def test_time_steps_follow_each_other(target):
    for steps in (0, 3, 21):
        check(target, sweeps, whole(50), steps)
    assert_lag(target, sweeps, 2)


def sweeps_of_rows(a: matrix, steps: dace.int64):
    for _ in range(steps):
        for i in range(1, M - 1):
            a[i, :-1] ^= a[i - 1, 1:] + a[i, 1:] - a[i + 1, :-1]
            for j in range(1, N):
                a[i, j] -= a[i, j - 1]


def test_each_step_in_flight_has_its_own_temporaries(target):
    check(target, sweeps_of_rows, whole(36, 9), 17)
    assert_lag(target, sweeps_of_rows, 2)


def test_a_front_runs_at_once():
    a = whole(40, 300)
    with_a_wavefront = compiled("sim", from_left_and_above, (32,))
    with_a_wavefront(a)
    assert max(kernel.launches for kernel in tileflow.sim_traffic().values()) == 39 + 299 - 1


def too_far(a: matrix):
    for i in range(1, M):
        for j in range(1, N):
            a[i, j] ^= a[i, j - 1] + a[i - 1, j + 1]


def test_an_index_out_of_range_is_still_an_error(target):
    for copy in copies(target, whole(40, 40)):
        with pytest.raises(tileflow.Error, match="out of range for 'a'"):
            copy.call(compiled(target, too_far))
