"""Reductions along any axes, and of any proportions."""

import itertools

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import LAYOUTS, Samples, column_major

import tileflow

K, L, M, N = (dace.symbol(name) for name in "KLMN")
f32 = dace.float32
SUBSETS = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]
EDGES = [(1, 1), (31, 33), (32, 32), (33, 31), (3, 255), (257, 4), (2, 4095), (4097, 2), (1, 4097)]
FEW_LONG_ROWS = [(1, 100_003), (3, 40_000)]
MANY_SHORT_ROWS = [(10_001, 1), (20_000, 3), (5000, 16)]
EMPTY = [(0, 0), (0, 5), (5, 0)]


@pytest.mark.parametrize("axes", SUBSETS, ids=str)
def test_every_subset_of_axes(axes, target):
    def total(a: f32[K, M, N]):
        return np.sum(a, axis=axes)

    samples = Samples()
    for shape in [(1, 1, 1), (0, 2, 3), (2, 0, 3), (2, 3, 0), *itertools.permutations((2, 9, 260))]:
        check(target, total, samples.whole(*shape))
    for layout in LAYOUTS.values():
        check(target, total, layout(samples.whole(5, 17, 36)))


@pytest.mark.parametrize(("axes", "widths"), [((0, 2), None), ((1, 3), None), ((1, 3), (2, 4, 8))])
def test_alternate_axes_of_four(axes, widths, target):
    def largest(a: f32[K, L, M, N]):
        return np.max(a - 200, axis=axes)

    for layout in LAYOUTS.values():
        check(target, largest, layout(Samples().whole(3, 5, 7, 33)), widths=widths)


def row_sums(a: f32[M, N]):
    return np.sum(a, axis=1)


def column_sums(a: f32[M, N]):
    return np.sum(a, axis=0)


def grand_total(a: f32[M, N]):
    return np.sum(a)


SUMS = [row_sums, column_sums, grand_total]


@pytest.mark.parametrize("function", SUMS)
def test_proportions(function, target):
    samples = Samples()
    for shape in EMPTY + EDGES + FEW_LONG_ROWS + MANY_SHORT_ROWS:
        check(target, function, samples.whole(*shape))
    check(target, function, column_major(samples.whole(259, 260)))


@pytest.mark.parametrize("widths", [(8,), (16, 32), (64, 1)], ids=str)
@pytest.mark.parametrize("function", SUMS)
def test_given_widths(function, widths, target):
    samples = Samples()
    for shape in [*EMPTY, (1, 1), (15, 7), (16, 32), (17, 33), (63, 9), (65, 31), (3, 1000)]:
        check(target, function, samples.whole(*shape), widths=widths)


@pytest.mark.parametrize("function", SUMS)
def test_every_run_gives_the_same_bits(function, target, monkeypatch):
    samples = Samples()
    for shape in [(2, 30_001), (15_001, 4)]:
        a = samples.real(*shape)
        outcomes = set()
        for seed in range(3):
            monkeypatch.setenv("TILEFLOW_SIM_SEED", str(seed))
            *_, memory = copies(target, a)
            memory.call(compiled(target, function))
            outcomes.add(memory.results[0].tobytes())
        assert len(outcomes) == 1


def test_a_long_sum_is_accurate(target):
    a = np.abs(Samples().real(1, 300_000))
    check(target, row_sums, a, reference=lambda a: a.sum(axis=1, dtype=np.float64), rtol=1e-5)


def extremes(a: f32[M, N]):
    return np.max(a - 200, axis=1), np.min(a + 200, axis=0), np.max(a), np.argmax(a, axis=1)


def test_extremes_ignore_masked_lanes_and_keep_nan(target):
    samples = Samples()
    for m, n in [*EDGES, (2, 20_001)]:
        a = samples.whole(m, n)
        check(target, extremes, a)
        a[m // 2, n - 1] = np.nan
        check(target, extremes, a)


def products(a: dace.int64[M, N]):
    return np.multiply.reduce(a, axis=1), np.multiply.reduce(a, axis=0)


def test_products_wrap(target):
    for shape in EDGES:
        # Odd factors never wrap to zero.
        check(target, products, Samples().whole(*shape, dtype=np.int64) | 1)


def three_ways(a: f32[M, N], rows: f32[M], columns: f32[N], total: f32[1]):
    for i, j in dace.map[0:M, 0:N]:
        rows[i] += a[i, j]
        columns[j] += 2 * a[i, j]
        total[0] -= a[i, j]


def write_and_reduce(a: f32[M, N], rows: f32[M], columns: f32[N], total: f32[1]):
    for i, j in dace.map[0:M, 0:N]:
        value = a[i, j] + columns[j]
        a[i, j] = value
        rows[i] += value
        if value > 0:
            total[0] += 1


@pytest.mark.parametrize("widths", [None, (4, 8)], ids=str)
@pytest.mark.parametrize("function", [three_ways, write_and_reduce])
def test_several_reductions_in_one_map_add_to_the_old_values(function, widths, target):
    samples = Samples()
    for m, n in EMPTY + EDGES:
        arrays = samples.whole(m, n), samples.whole(m), samples.whole(n), samples.whole(1)
        check(target, function, *arrays, widths=widths)


def matrix_products(a: f32[M, N], x: f32[N], y: f32[M], b: f32[N, K]):
    return a @ x, y @ a, x @ x, a @ b


def test_matrix_products(target):
    samples = Samples()
    for m, n, k in [(1, 1, 1), (3, 0, 2), (33, 65, 17), (2, 1025, 3), (300, 2, 40)]:
        arrays = samples.whole(m, n), samples.whole(n), samples.whole(m), samples.whole(n, k)
        check(target, matrix_products, *arrays)


def subtract_own_sums(a: f32[M, N], b: f32[M, N]):
    a[:] = a - np.sum(a, axis=1)[:, None]
    b[:] = b - np.sum(b, axis=0)


def test_a_reduction_feeds_an_update_of_its_input(target):
    samples = Samples()
    for shape in [*EMPTY, *EDGES, (2, 20_001)]:
        check(target, subtract_own_sums, samples.whole(*shape), samples.whole(*shape))


def update_by_own_sums(a: f32[M, N]):
    a -= np.sum(a, axis=0)


def test_an_augmented_assignment_broadcasts_a_reduction(target):
    for shape in [(1, 1), (3, 5), (33, 31)]:
        check(target, update_by_own_sums, Samples().whole(*shape))


def narrow_column_sums(a: dace.float32[M, N], sums: dace.float32[N]):
    sums[:] = np.sum(a, axis=0)


@pytest.mark.parametrize("widths", [(8, 64), (32, 16)])
def test_blocks_that_share_cache_lines_fetch_them_whole_and_are_short(widths):
    a = Samples().whole(16 * widths[1], 1100 * widths[0], dtype=np.float32)
    sums = np.zeros(a.shape[1], np.float32)
    program = tileflow.compile(dace.program(narrow_column_sums), "sim", widths)
    program(a, sums)
    np.testing.assert_array_equal(sums, a.sum(axis=0))
    is_narrow = widths[0] * a.itemsize < 128
    assert any(name.endswith("_final") for name in tileflow.sim_traffic()) == is_narrow
    assert ("L2::128B.v4" in program.ir("ptx")) == is_narrow
