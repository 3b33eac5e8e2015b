"""Loops and branches, in programs that both DaCe 1 and DaCe 2 parse.

scripts/test-dace-1 names a folder in TILEFLOW_TEST_SDFGS. The first run saves its SDFGs there, and
the second, with the other DaCe, compiles those.
"""

import functools
import os
import types
from pathlib import Path

import dace
import numpy as np
import pytest

import tileflow
from tileflow.dace import import_program

N = dace.symbol("N")


def nest(a: dace.float64[N, N], k: dace.int64):
    for i in range(1, N):
        for j in range(N - 1, i - 1, -2):
            if a[i, j] > 0.5:
                a[i, j] += a[i - 1, j]
            elif a[i, j] > 0:
                a[i, j] = k
        a[i] *= 2


def branches_at_the_end(a: dace.float64[N, N], k: dace.int64):
    a[0] = 1
    if k > 2:
        a[1:] = a[:-1] + 1
    else:
        a[:] = -a


def jumps_in_a_while(a: dace.float64[N, N], k: dace.int64):
    i = 0
    while True:
        i += 1
        if i >= N:
            break
        if a[i, 0] < 0:
            continue
        for j in range(N):
            if j == k:
                break
            a[i, j] += j


def search_with_else(a: dace.float64[N, N], k: dace.int64):
    for i in range(N):
        for j in range(k):
            if a[i, j] > 0.4:
                break
        else:
            a[i, 0] = 7


def until_it_settles(a: dace.float64[N, N], k: dace.int64):
    change = 1.0
    while change > 0.01:
        old = np.copy(a)
        a *= 0.5
        change = np.max(np.abs(a - old))


def a_step_from_an_argument(a: dace.float64[N, N], k: dace.int64):
    for i in range(0, N, k):
        a[i] += i


def sizes_from_data(a: dace.float64[N, N], k: dace.int64):
    for i in range(N):
        count = 1
        for j in range(1, N):
            if a[i, j] > 0:
                count += 1
        squares = a[i, :count] * a[i, :count]
        a[i, 0] = np.sum(squares) + np.dot(a[0], a[1])


def a_while_in_a_map(a: dace.float64[N, N], k: dace.int64):
    for i in dace.map[0:N]:
        while a[i, 0] < k:
            a[i, 0] += 0.75


def several_results(a: dace.float64[N, N], k: dace.int64):
    z = a * 1j + k
    for _ in range(2):
        z[:] = z @ np.transpose(z)
    return np.reshape(z, (N * N,)) + 1, np.sum(a, axis=0), np.einsum("ij,kj->ik", a, a)


PROGRAMS = [
    nest,
    branches_at_the_end,
    jumps_in_a_while,
    search_with_else,
    until_it_settles,
    a_step_from_an_argument,
    sizes_from_data,
    a_while_in_a_map,
    several_results,
]


@functools.cache
def source(function):
    folder = os.environ.get("TILEFLOW_TEST_SDFGS")
    if folder is None:
        return dace.program(function)
    path = Path(folder, f"{function.__name__}.sdfgz")
    if path.exists():
        return path
    sdfg = dace.program(function).to_sdfg()
    sdfg.save(str(path), compress=True)
    return sdfg


class Ranges:
    """Stands in for `dace.map`, which DaCe 1 cannot run in Python."""

    def __getitem__(self, bounds):
        return range(bounds.start, bounds.stop)


@pytest.mark.parametrize("function", PROGRAMS)
def test_agrees_with_numpy(function, target):
    program = tileflow.compile(source(function), target=target)
    names = {"np": np, "N": 7, "dace": types.SimpleNamespace(map=Ranges())}
    for k in (2, 3):
        a = np.random.default_rng(k).uniform(-1, 1, (7, 7))
        wanted = a.copy()
        results = types.FunctionType(function.__code__, names)(wanted, k)
        for pair in zip((*(program(a, k) or ()), a), (*(results or ()), wanted), strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-10)


def test_counted_loops_stay_counted():
    text = import_program(source(nest))
    assert (text.count("scf.for"), text.count("scf.while")) == (2, 0)


def test_a_step_away_from_the_end_is_an_error(target):
    with pytest.raises(tileflow.CheckError, match="step does not lead to its end"):
        tileflow.compile(source(a_step_from_an_argument), target=target)(np.ones((3, 3)), -1)
