"""Inputs of the kinds that other array compilers have got wrong, with the right values."""

import os
import subprocess
import sys

import dace
import numpy as np
import pytest
from harness import compiled, copies

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
CASES = []


def gives(*arguments, leaves=None, returns=None, widths=None):
    """Registers a function with the values of its first argument or its results after a call."""

    def register(function):
        arrays = [np.asarray(argument) for argument in arguments]
        CASES.append(pytest.param(function, arrays, leaves, returns, widths, id=function.__name__))
        return function

    return register


@gives([0.0, 1, 4, 9, 16], leaves=[0, 4, 10, 20, 16])
def copy_that_prevents_a_race(A: dace.float64[N]):
    T = A.copy()
    A[1:-1] = T[:-2] + T[2:]


@gives([1.0, 2, 3, 4], leaves=[1, 3, 5, 7])
def overlapping_slices(A: dace.float64[N]):
    A[1:] += A[:-1]


@gives(np.zeros(4), [1.0, 2, 3, 4], leaves=[-1, -2, -3, 3])
def loop_that_only_looks_parallel(a: dace.float64[N], b: dace.float64[N]):
    for i in range(N - 1):
        a[i + 1] = b[i]
        a[i] = -b[i]


@gives(np.zeros(4), leaves=[1, 2, 2, 1])
def colliding_updates(a: dace.float64[N]):
    for i in dace.map[0 : N - 1]:
        a[i] += 1
        a[i + 1] += 1


@gives(np.ones(4), leaves=[1, 3, 3, 1])
def write_through_a_view(a: dace.float64[N]):
    v = a[1:-1]
    v[:] = 2
    v += 1


@gives(np.arange(6.0)[::2], returns=[[1, 3, 5]])
def strided_argument(x: dace.float64[N]):
    return x + 1


@gives([7.0], [1.0], leaves=[7])
def negative_range(b: dace.float64[N], a: dace.float64[N]):
    b[1:-1] = a[1:-1] + 1


@gives([-7, 7], [2, -2], returns=[[-4, -4], [1, -1]])
def floor_division(a: dace.int64[N], b: dace.int64[N]):
    return a // b, a % b


@gives([10, 20, 30, 40, 50], [1, 2, 3, 4, 7], returns=[[10, 10, 10, 10, 7]], widths=(8,))
def division_in_a_masked_lane(a: dace.int64[N], b: dace.int64[N]):
    return a // b


@gives([1, np.nan, 3], returns=[[np.nan]])
def nan_in_max(x: dace.float64[N]):
    return np.max(x)


@gives(np.zeros(5), [-3.0, -2, -1], returns=[[5], [-1]], widths=(8,))
def masked_lanes_in_a_reduction(x: dace.float64[M], y: dace.float64[N]):
    return np.sum(x + 1), np.max(y)


@gives([1.0], returns=[[0.1]])
def float64_literal(x: dace.float64[N]):
    return x * 0.1


@gives(np.ones((1, 32)), leaves=[[32] + 31 * [1]])
def row_sum_into_its_own_row(A: dace.float64[M, N]):
    A[:, 0] = np.sum(A, axis=1)


@pytest.mark.parametrize(("function", "arguments", "leaves", "returns", "widths"), CASES)
def test_gives_the_right_value(function, arguments, leaves, returns, widths, target):
    for memory in copies(target, *arguments):
        memory.call(compiled(target, function, widths))
        first = memory.fetch(memory.arguments[0])
        np.testing.assert_array_equal(first, arguments[0] if leaves is None else leaves)
        for found, wanted in zip(memory.results, returns or [], strict=True):
            np.testing.assert_array_equal(found, wanted)


def assigned_to_itself(a: dace.int64[N]):
    a[:] = a[:]


@pytest.mark.parametrize("dtype", ["<i8", ">i8"])
def test_an_array_whose_writes_are_optimised_away_keeps_its_contents(dtype, target):
    # The call works on a copy: on a GPU always, and elsewhere for the other byte order.
    a = np.array([-2, 1, 31337, 4], dtype)
    compiled(target, assigned_to_itself)(a)
    assert a.tolist() == [-2, 1, 31337, 4]


def test_a_negative_range_launches_nothing():
    program = compiled("sim", negative_range)
    program(np.zeros(3), np.zeros(3))
    assert tileflow.sim_traffic()
    program(np.zeros(1), np.zeros(1))
    assert not tileflow.sim_traffic()


def increment(A: dace.uint8[M, N]):
    A += 1


def test_offsets_beyond_32_bits(target):
    library = pytest.importorskip("cupy") if target == "cuda" else np
    a = library.zeros((65537, 32768), np.uint8)
    program = compiled(target, increment)

    # Three rows, the last of which starts at byte 2**31.
    for step in (32768, -32768):
        program(a[::step])
    assert (a[::32768] == 2).all()
    assert int(library.count_nonzero(a[1::32768]) + library.count_nonzero(a[32767::32768])) == 0

    # The simulator would take hours over 2**31 elements.
    if target != "sim":
        a[::32768] = 0
        program(a)
        assert (int(a.min()), int(a.max())) == (1, 1)


PRINT_IR = """
import dace
import numpy as np
import tileflow

M, N = dace.symbol("M"), dace.symbol("N")

@dace.program
def mixture(a: dace.float32[M, N], b: dace.float32[M, N], c: dace.float32[N], k: dace.int32[N]):
    t = np.exp(a - b) * c
    b[1:] += t[:-1] + a[1:]
    c[k] = np.sum(t, axis=0)
    return np.max(t * b, axis=1)

program = tileflow.compile(mixture, target="sim")
for stage in ("input", "df", "tile", "gpu"):
    print(program.ir(stage))
"""


def test_the_ir_does_not_depend_on_hash_order(tmp_path):
    script = tmp_path / "print_ir.py"
    script.write_text(PRINT_IR)
    first, second = (
        subprocess.check_output([sys.executable, script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    )
    assert b"df.map" in first
    assert first == second


def test_a_size_that_is_cast_without_its_sign(tmp_path):
    source = tmp_path / "fill.mlir"
    source.write_text("""
func.func @fill(%a: memref<?xi8>, %count: i8) {
  %n = arith.index_castui %count : i8 to index
  df.shape %a[%n] : memref<?xi8>
  df.map (%i) in (%n) {
    df.write %count, %a[%i] : memref<?xi8>
  }
  return
}""")
    fill, a = tileflow.compile(source, "cpu"), np.zeros(255, np.int8)
    with pytest.raises(tileflow.ArgumentError, match=r"has shape \(0,\), but must be"):
        fill(a[:0], -1)
    fill(a, -1)
    assert (a == -1).all()
