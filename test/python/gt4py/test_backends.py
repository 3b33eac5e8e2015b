"""What the backends compute, against NumPy, and what they refuse."""

import math
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import gt4py.next as gtx
import numpy as np
import pytest
from grids import (
    C2C,
    C2E,
    E2C,
    C2EDim,
    Cell,
    CellLevels,
    Cells,
    E2CDim,
    Edge,
    EdgeLevels,
    K,
    Koff,
    Machine,
    random,
)
from gt4py.next import astype, broadcast, gamma, int32, max_over, neighbor_sum, where
from gt4py.next.ffront.experimental import as_offset, concat_where
from numpy.testing import assert_allclose, assert_array_equal

import tileflow
from tileflow.gt4py.calls import CompiledProgram
from tileflow.gt4py.prepared import prepare

CELLS, EDGES, LEVELS = 37, 50, 6
Weights = gtx.Field[gtx.Dims[Cell, C2EDim], float]
Integers = gtx.Field[gtx.Dims[Cell], int32]


@pytest.fixture
def on(target):
    return Machine(target)


def blank(on, *shape):
    return on.field([Cell, K][: len(shape)], np.full(shape, -1.0))


@gtx.field_operator
def there_and_back(c: CellLevels, w: Weights) -> tuple[CellLevels, CellLevels]:
    e = concat_where(Edge >= 3, neighbor_sum(c(E2C) * c(E2C), axis=E2CDim), 7.0)
    count = neighbor_sum(broadcast(1.0, (Cell, C2EDim)), axis=C2EDim)
    return neighbor_sum(w * e(C2E), axis=C2EDim) / count, max_over(-e(C2E), axis=C2EDim) + w[
        C2EDim(1)
    ]


def test_neighbours_of_neighbours(on):
    generator = np.random.default_rng(0)
    e2c, c2e = generator.integers(-1, CELLS, (EDGES, 2)), generator.integers(0, EDGES, (CELLS, 3))
    c2e[::4, 2] = -1
    c, w = random(CELLS, LEVELS), random(CELLS, 3)
    w[c2e < 0] = np.nan
    out = blank(on, CELLS, LEVELS), blank(on, CELLS, LEVELS)
    tables = {"E2C": on.table(E2C, e2c, -1), "C2E": on.table(C2E, c2e, -1)}
    fields = on.field([Cell, K], c), on.field([Cell, C2EDim], w)
    on.run(there_and_back, *fields, out=out, tables=tables)

    e = (c[e2c] ** 2).sum(1, where=e2c[..., None] >= 0)
    e[:3] = 7
    exists = c2e[..., None] >= 0
    assert_allclose(out[0].asnumpy(), (w[..., None] * e[c2e]).sum(1, where=exists) / exists.sum(1))
    assert_allclose(out[1].asnumpy(), (-e[c2e]).max(1, where=exists, initial=-99) + w[:, 1:2])


@gtx.field_operator
def differences(a: CellLevels, top: int32, bottom: int32) -> CellLevels:
    square = a * a
    inner = square(K + 1) - square(K - 1)
    return concat_where((top < K) & (K < bottom), inner, concat_where(K == top, a, 0.5))


@gtx.program
def differences_of_levels(a: CellLevels, out: CellLevels, top: int32, bottom: int32, end: int32):
    differences(a, top, bottom, out=out, domain={Cell: (1, 4), K: (top, end)})


@pytest.mark.parametrize("is_static", [False, True])
def test_regions_keep_shifts_within_the_field(on, is_static):
    a = random(5, LEVELS)
    program = differences_of_levels.with_backend(on.backend)
    if is_static:
        program = program.with_compilation_options(static_params=["top", "bottom", "end"])
    for top, bottom, end in (-2, 3, 4), (0, -5, 2), (1, 3, 0):
        out = on.field([Cell, K], np.full((5, LEVELS), -1.0), start=[0, -2])
        bounds = map(int32, (top, bottom, end))
        program(on.field([Cell, K], a, start=[-1, -2]), out, *bounds, offset_provider={})
        expected = np.full((5, LEVELS), -1.0)
        for k in range(top, end):
            edge = a[2:, k + 2] if k == top else 0.5
            is_inner = top < k < bottom
            expected[1:4, k + 2] = a[2:, k + 3] ** 2 - a[2:, k + 1] ** 2 if is_inner else edge
        assert_allclose(out.asnumpy(), expected)


@gtx.field_operator
def at_offsets(a: CellLevels, by: gtx.Field[gtx.Dims[Cell, K], int32]) -> CellLevels:
    twice = a + a
    return where(by < 99, twice(as_offset(Koff, by)), 3.0)


def test_dynamic_offsets(on):
    a = random(CELLS, LEVELS)
    level = np.random.default_rng(1).integers(0, LEVELS, a.shape)
    by = (level - np.arange(LEVELS)).astype(np.int32)
    by[::3] = 1 << 30
    out = blank(on, *a.shape)
    on.run(at_offsets, on.field([Cell, K], a), on.field([Cell, K], by), out=out)
    assert_array_equal(out.asnumpy(), np.where(by < 99, 2 * np.take_along_axis(a, level, 1), 3))


@gtx.scan_operator(axis=K, forward=True, init=(0.0, 0.0))
def eliminate(last: tuple[float, float], side: float, middle: float, d: float):
    pivot = middle - side * last[0]
    return side / pivot, (d - side * last[1]) / pivot


@gtx.scan_operator(axis=K, forward=False, init=0.0)
def substitute(x: float, c: float, d: float) -> float:
    return d - c * x if c != 0.0 else d


@gtx.field_operator
def solve_below(side: float, middle: CellLevels, d: CellLevels, top: int32) -> CellLevels:
    c, e = eliminate(side, middle + 3.0, d)
    return concat_where(K < top, 0.0, substitute(c, e))


@pytest.mark.parametrize("top", [0, 2])
def test_scans_start_where_their_results_are_used(on, top):
    middle, d, out = random(CELLS, LEVELS), random(CELLS, LEVELS)[::-1], blank(on, CELLS, LEVELS)
    fields = [on.field([Cell, K], values) for values in (middle, d)]
    on.run(solve_below, 0.5, *fields, int32(top), out=out)
    n = LEVELS - top
    matrices = (np.eye(n, k=1) + np.eye(n, k=-1)) / 2 + np.eye(n) * (middle[:, top:, None] + 3)
    assert_allclose(out.asnumpy()[:, top:], np.linalg.solve(matrices, d[:, top:, None])[..., 0])
    assert not out.asnumpy()[:, :top].any()


class Pair(NamedTuple):
    x: Cells
    y: Cells


@gtx.field_operator
def swapped(pair: Pair, factors: tuple[float, float]) -> Pair:
    return Pair(x=pair.y * factors[0], y=pair.x * factors[1])


@gtx.program
def swap_twice(pair: Pair, factors: tuple[float, float], x: Cells, y: Cells):
    swapped(pair, factors, out=pair)
    swapped(pair, factors, out=pair, domain=({Cell: (0, 2)}, {Cell: (1, 3)}))


def test_a_statement_reads_before_it_writes(on):
    pair = Pair(on.field([Cell], [1, 2, 3]), on.field([Cell], [4, 5, 6]))
    on.run(swap_twice, pair, (1.0, 10.0), *pair)
    assert_array_equal([field.asnumpy() for field in pair], [[10, 20, 6], [10, 50, 60]])


@gtx.field_operator
def optional(a: CellLevels, extra: CellLevels, is_on: bool) -> CellLevels:
    if is_on:
        more = extra * extra
        a = a + more(K + 1)
    return a


def test_a_flag_turns_off_a_field_that_is_too_small(on):
    a, extra, out = random(3, 4), random(3, 5), blank(on, 3, 4)
    on.run(optional, on.field([Cell, K], a), blank(on, 1, 1), False, out=out)
    assert_array_equal(out.asnumpy(), a)
    on.run(optional, on.field([Cell, K], a), on.field([Cell, K], extra), True, out=out)
    assert_allclose(out.asnumpy(), a + extra[:, 1:] ** 2)


@gtx.field_operator
def numbers(i: Integers, j: Integers, x: Cells) -> tuple[Integers, Integers, Cells, Cells]:
    return i / j, i % j, astype(i // j, float) + x**2, gamma(x)


def test_arithmetic(on):
    i, j = np.array([-7, 7, 7, 1], np.int32), np.array([2, -2, 2, 0], np.int32)
    x = np.array([0.1, -2.5, 5, 170.5])
    out = (on.field([Cell], i), on.field([Cell], i), blank(on, 4), blank(on, 4))
    on.run(numbers, *(on.field([Cell], values) for values in (i, j, x)), out=out)
    assert_array_equal([out[0].asnumpy(), out[1].asnumpy()], [[-3, -3, 3, 0], [1, -1, 1, 0]])
    assert_allclose(out[2].asnumpy(), x**2 + [-4, -4, 3, 0])
    assert_allclose(out[3].asnumpy(), [math.gamma(value) for value in x], rtol=1e-12)


@gtx.field_operator
def level_below(c: CellLevels) -> EdgeLevels:
    return c(K + 1)(E2C[1])


@gtx.program
def gather_level_below(c: CellLevels, out: EdgeLevels):
    level_below(c, out=out)


def test_a_domain_beyond_a_field_is_an_error():
    on = Machine("cpu")
    c, out = blank(on, 2, 3), on.field([Edge, K], np.zeros((1, 3)))
    with pytest.raises(tileflow.CheckError, match=r"test_backends.py:\d+.*out of range for 'c'"):
        on.run(gather_level_below, c, out, tables={"E2C": on.table(E2C, [[0, 1]])})
    assert not out.asnumpy().any()


def test_wrong_arguments_are_errors():
    on = Machine("cpu")
    c, out = blank(on, 2, 4), on.field([Edge, K], np.zeros((1, 3)))
    program, tables = gather_level_below.with_backend(on.backend), {"E2C": on.table(E2C, [[0, 1]])}
    program(c, out, offset_provider=tables)
    # GT4Py itself checks the types at each call, unless Python runs with -O.
    loaded = CompiledProgram(prepare(program, tables), "cpu")
    loaded(c, out, offset_provider=tables)
    with pytest.raises(tileflow.ArgumentError, match=r"'c' is a field on .*Edge"):
        loaded(on.field([Edge, K], np.zeros((2, 4))), out, offset_provider=tables)
    with pytest.raises(tileflow.ArgumentError, match="'c' has dtype float32"):
        loaded(on.field([Cell, K], np.zeros((2, 4), np.float32)), out, offset_provider=tables)
    with pytest.raises(tileflow.ArgumentError, match="another type of 'E2C'"):
        loaded(c, out, offset_provider={"E2C": on.table(C2C, [[0, 1]])})
    with pytest.raises(tileflow.CompileError, match=r"py:\d+: .* no connectivity 'E2C'"):
        program(c, out, offset_provider={})
    with pytest.raises(tileflow.CompileError, match=r"py:\d+: there is no E2C\[1\]"):
        program(c, out, offset_provider={"E2C": on.table(E2C, [[0]])})


def test_a_prepared_program_is_known_by_its_contents():
    tables = {"E2C": Machine("cpu").table(E2C, [[0, 1]])}
    prepared = prepare(differences_of_levels, tables, top=int32(1))
    assert prepared == pickle.loads(pickle.dumps(prepared))
    assert prepared != prepare(differences_of_levels, tables, top=int32(2))
    assert (prepared.written, prepared.tables) == ({("out",)}, {})


def test_a_gather_is_one_kernel_that_compiles_for_a_gpu():
    on = Machine("cpu")
    tables = {"E2C": on.table(E2C, [[0, 1]])}
    program = CompiledProgram(prepare(gather_level_below, tables), "cuda")
    fields = blank(on, 2, 4), on.field([Edge, K], np.zeros((1, 3)))
    native = program.native(*fields, offset_provider=tables)
    assert (native.target, len(native.kernels)) == ("cuda", 1)
    assert "ld.global" in native.ir("ptx")


def test_worker_processes():
    script = """
from test_backends import *
on = Machine("cpu")
out = on.field([Edge, K], [[0.0]])
tables = {"E2C": on.table(E2C, [[0, 1]])}
on.run(gather_level_below, on.field([Cell, K], [[1, 2], [3, 4]]), out, tables=tables)
print(out.asnumpy().item())
"""
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    workers = {"GT4PY_BUILD_JOBS_MODE": "process", "GT4PY_BUILD_JOBS": "1", "PYTHONPATH": path}
    command = [sys.executable, "-W", "error:Compiling", "-c", script]
    assert subprocess.check_output(command, env=os.environ | workers, text=True) == "4.0\n"
