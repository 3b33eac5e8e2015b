"""A thread's loop that loads several steps at once gives the same results."""

import dace
import numpy as np
import pytest
from programs.harness import check, compiled
from programs.samples import Samples
from tuned_programs import write_tuning

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
matrix = dace.int64[M, N]

# Around the groups of 2 to 16 steps, and with no step at all.
ROWS = (1, 2, 5, 17, 18, 36, 67)


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def check_ahead(target, function, *arguments):
    program = compiled(target, function, None)
    sites = [choice.site for choice in program.manifest.choices if choice.name == "ahead"]
    assert bool(sites) == (target != "cpu")
    for steps in (2, 16):
        choices = {site: {"ahead": steps} for site in sites}
        tileflow.use_tuning(write_tuning(program, arguments, choices))
        check(target, function, *arguments)
        assert not sites or "this loop loads for" in program.explain()


def filtered(a: matrix, b: matrix):
    for i in range(1, M):
        b[i] = (b[i - 1] ^ a[i]) + 1


def from_three_rows_above(a: matrix, b: matrix):
    for i in range(3, M):
        b[i] ^= b[i - 3] + a[i - 1]


def upwards_by_two(a: matrix, b: matrix):
    for i in range(M - 3, -1, -2):
        b[i] = b[i + 2] - b[i + 1] * a[i]


def into_later_rows(a: matrix, b: matrix):
    for i in range(M - 2):
        b[i + 2] = b[i] + b[i + 1] - a[i]
        a[i + 1] ^= b[i + 2]


def through_indices(a: matrix, b: matrix):
    for j in dace.map[0:N]:
        for i in range(M):
            b[a[i, j] % M, j] = b[i, j] + 1


def summed(a: matrix, b: matrix):
    for j in dace.map[0:N]:
        total = np.int64(0)
        for i in range(M):
            total = (total ^ a[i, j]) + 1
            b[i, j] = total


@pytest.mark.parametrize(
    "function",
    [filtered, from_three_rows_above, upwards_by_two, into_later_rows, through_indices, summed],
)
def test_a_recurrence(target, function):
    for rows in ROWS:
        check_ahead(target, function, *whole(2, rows, 37))
