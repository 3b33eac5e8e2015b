"""Fields on an unstructured grid, whose levels share a table of neighbours."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import LAYOUTS, Samples

import tileflow

K, N, V = dace.symbol("K"), dace.symbol("N"), dace.symbol("V")
f64, i32 = dace.float64, dace.int32

# Levels, points, and the points that they gather from.
SIZES = [(0, 5, 3), (3, 0, 3), (1, 1, 1), (2, 129, 7), (9, 33, 300), (37, 260, 50)]


def weighted(source: f64[K, V], table: i32[N, 3], weight: f64[N, 3], out: f64[K, N]):
    for k, n in dace.map[0:K, 0:N]:
        out[k, n] += (
            weight[n, 0] * source[k, table[n, 0]]
            + weight[n, 1] * source[k, table[n, 1]]
            + weight[n, 2] * source[k, table[n, 2]]
        )


def by_level(source: f64[K, V], table: i32[N, 3], weight: f64[N, 3], out: f64[K, N]):
    for k, n in dace.map[0:K, 0:N]:
        if k > 1:
            out[k, n] = weight[n, 1] * source[k - 2, table[n, 0]]
        elif n < N - 1:
            out[k, n] = weight[n + 1, 2] * source[k, table[n + 1, 1]]


def through_a_temporary(source: f64[K, V], table: i32[N, 3], weight: f64[N, 3], out: f64[K, N]):
    doubled = 2 * source
    for k, n in dace.map[0:K, 0:N]:
        out[k, n] = doubled[k, table[n, 0]] - weight[n, 0] * doubled[k, table[n, 2]]


@pytest.mark.parametrize("function", [weighted, by_level, through_a_temporary])
def test_gathers(function, target):
    samples = Samples()
    trials = [(np.copy, *size) for size in SIZES] + [(each, 9, 33, 7) for each in LAYOUTS.values()]
    for layout, k, n, v in trials:
        source, weight, out = (samples.whole(*s, dtype="f8") for s in [(k, v), (n, 3), (k, n)])
        check(target, function, *map(layout, (source, samples.indices(v, n, 3), weight, out)))
    assert len(compiled(target, function).kernels) == 1


@pytest.mark.parametrize("function", [weighted, through_a_temporary])
def test_an_index_out_of_range(function, target):
    table = np.zeros((40, 3), np.int32)
    table[39, 0] = 7
    for memory in copies(target, np.ones((20, 7)), table, np.ones((40, 3)), np.ones((20, 40))):
        with pytest.raises(tileflow.ExecutionError, match=r"out of range for '(source|doubled)'"):
            memory.call(compiled(target, function))


def twice_removed(field: f64[K, N], table: i32[N, 4], out: f64[K, N]):
    around = np.empty_like(field)
    for k, n in dace.map[0:K, 0:N]:
        around[k, n] = (
            field[k, table[n, 0]]
            + field[k, table[n, 1]]
            + field[k, table[n, 2]]
            + field[k, table[n, 3]]
        )
    for k, n in dace.map[0:K, 0:N]:
        out[k, n] = (
            around[k, table[n, 0]]
            - around[k, table[n, 1]]
            + around[k, table[n, 2]]
            - around[k, table[n, 3]]
        )


def test_a_wide_gather_of_gathers_stays_apart(target):
    samples = Samples()
    field = samples.whole(11, 70, dtype="f8")
    check(target, twice_removed, field, samples.indices(70, 70, 4), np.zeros_like(field))
    assert len(compiled(target, twice_removed).kernels) == 2


def test_a_table_is_not_read_again_for_each_level():
    def loads(levels):
        table = np.zeros((128, 3), np.int32)
        compiled("sim", weighted)(
            np.ones((levels, 4)), table, np.ones((128, 3)), np.ones((levels, 128))
        )
        return sum(kernel.loads.sectors for kernel in tileflow.sim_traffic().values())

    # On a level, each of four warps takes eight sectors of `out`, and up to two for a gather.
    assert loads(8) - loads(4) <= 4 * 4 * (8 + 3 * 2)
