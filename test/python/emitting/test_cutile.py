"""What is particular to cuTile. On the mocks too, each launch is first compiled to a cubin."""

import io
import struct

import dace
import numpy as np
import pytest
from emitted import compile_text

import tileflow
from tileflow import modules

pytestmark = pytest.mark.only_form("cutile")
M, N = dace.symbol("M"), dace.symbol("N")


@dace.program
def scaled_add(alpha: dace.float64, A: dace.float64[M, N], B: dace.float64[M, N]):
    B[:] = alpha * A + 0.1


def test_a_float64_scalar_is_not_rounded(form):
    a, b = np.ones((17, 33)), np.zeros((17, 33))
    program = tileflow.compile(scaled_add, form, widths=(16, 32))
    program(1e-200, a * 1e199, b)
    np.testing.assert_allclose(b, 0.2, rtol=1e-15)
    assert "ct.load(A, (i, j), (16, 32)" in program.ir("python")


def test_a_float64_literal_reaches_cutile_s_bytecode(form):
    import cuda.tile as ct
    from cuda.tile import compilation

    names = modules.load(tileflow.emit(scaled_add, form)).__wrapped__.__globals__
    [kernel] = (value for value in names.values() if isinstance(value, ct.kernel))
    facts = {"stride_lower_bound_incl": 0, "alias_groups": (), "may_alias_internally": False}
    array = compilation.ArrayConstraint(ct.float64, 2, index_dtype=ct.int64, **facts)
    index = compilation.ScalarConstraint(ct.int64)
    signature = compilation.KernelSignature(
        [index, index, array, array, index, index, index],
        compilation.CallingConvention.cutile_python_v2(),
    )
    output = io.BytesIO()
    compilation.export_kernel(kernel, [signature], output, output_format="tileir_bytecode")
    assert struct.pack("<d", 0.1) in output.getvalue()


def test_an_empty_grid_is_not_launched_and_a_huge_one_is_split(form, monkeypatch):
    import cuda.tile

    launches = []
    monkeypatch.setattr(cuda.tile, "launch", lambda _, grid, __, x: launches.append((*grid, x[0])))
    program = compile_text(
        """
tile.kernel @nothing() { tile.return }
func.func @f(%m: index, %n: index) {
  tile.launch @nothing[%m, %n]()
  return
}""",
        form,
    )
    for empty in [(0, 5), (5, 0), (-2, -3)]:
        program(*empty)
    assert launches == []
    program(2**23, 3)
    assert launches == [(2**24 - 1, 0), (2**23 + 1, 2**24 - 1)]


def test_a_kernel_written_by_hand(form):
    text = """
!matrix = memref<?x?xf32>
tile.kernel @turn(%A: !matrix, %B: !matrix, %S: memref<f32>, %n: index, %half: f16) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %block = tile.block_index 0
  %j = arith.muli %block, %c4 : index
  // The last block is past the edge.
  %rest = arith.subi %n, %j : index
  %edge = tile.mask %rest along 1 : tensor<1x4xi1>
  %mask = tile.broadcast %edge : tensor<1x4xi1> to tensor<2x4xi1>
  %a = tile.load %A[%c0, %j] mask %mask : !matrix, tensor<2x4xf32>
  %t = tile.transpose %a [1, 0] : tensor<2x4xf32> to tensor<4x2xf32>
  tile.store %t, %B[%j, %c0] : !matrix, tensor<4x2xf32>
  %sum = tile.reduce addf %a [0, 1] : tensor<2x4xf32> to f32
  %scale = arith.extf %half : f16 to f32
  %scaled = arith.mulf %sum, %scale : f32
  tile.atomic maximumf %scaled, %S[] : memref<f32>, f32
  tile.return
}
func.func @f(%A: !matrix, %B: !matrix, %S: memref<f32>, %n: index, %half: f16) {
  %c3 = arith.constant 3 : index
  tile.launch @turn[%c3](%A, %B, %S, %n, %half) : !matrix, !matrix, memref<f32>, index, f16
  return
}"""
    a, b = np.arange(12, dtype=np.float32).reshape(2, 6), np.ones((12, 2), np.float32)
    greatest = np.zeros((), np.float32)
    compile_text(text, form)(a, b, greatest, 6, 0.5)
    np.testing.assert_array_equal(b, np.pad(a.T, ((0, 6), (0, 0))))
    assert greatest == 18


@pytest.mark.parametrize("columns", [np.s_[:128], np.s_[1:100], np.s_[::2], np.s_[5:5]])
def test_a_program_with_native_variants(form, columns):
    import cupy

    program = compile_text(tileflow.compile(scaled_add, "cuda").ir("tile"), form)
    a = np.arange(128 * 128.0).reshape(128, 128)
    b = cupy.asarray(np.zeros_like(a))
    modules.load(program.ir("python"))(2.0, cupy.asarray(a)[:, columns], b[:, columns])
    wanted = np.zeros_like(a)
    wanted[:, columns] = 2 * a[:, columns] + 0.1
    np.testing.assert_array_equal(b.get(), wanted)


def test_shared_memory_is_refused_with_its_line():
    @dace.program
    def centre(A: dace.float32[M, N], B: dace.float32[M, N]):
        B[:] = A - np.sum(A, axis=1)[:, None]

    scheduled = tileflow.compile(centre, "cuda").ir("tile")
    with pytest.raises(tileflow.CompileError, match=r"test_cutile\.py:\d+.*shared memory"):
        compile_text(scheduled, "cutile")
    with pytest.raises(tileflow.CompileError, match=r"test_cutile\.py:\d+.*only the form for"):
        compile_text(tileflow.compile(scaled_add, "cuda").ir("tile"), "cupy")


def test_a_loop_that_hands_on_what_it_has_loaded(form):
    @dace.program
    def differences(A: dace.float64[16, 8, N], B: dace.float64[16, 8, N]):
        for k in range(1, N - 1):
            B[:, :, k] = B[:, :, k - 1] / 2 + A[:, :, k - 1] - 2 * A[:, :, k] + A[:, :, k + 1]

    a = np.random.default_rng(0).random((16, 8, 40))
    b, wanted = np.zeros_like(a), np.zeros_like(a)
    for k in range(1, 39):
        wanted[..., k] = wanted[..., k - 1] / 2 + a[..., k - 1] - 2 * a[..., k] + a[..., k + 1]
    program = tileflow.compile(differences, form)
    program(a, b)
    np.testing.assert_allclose(b, wanted, atol=1e-14)
    assert "opt_level=0" in program.ir("python")
    assert "opt_level" not in tileflow.emit(scaled_add, form)
