"""Calls cuBLAS and cuSOLVER without a GPU, as mock_libraries.cpp defines them."""

import ctypes
import os
import subprocess
from pathlib import Path

import children
import numpy as np
import pytest
from test_driver_faults import GPUArray
from test_mock_capture import capturing, new_stream, use_stream

import tileflow
from tileflow import runtime

# The mock driver runs no generated kernel, so this program has none.
PROGRAM = """
!m = memref<?x?x?xf32, strided<[?, ?, ?]>>
func.func @calls(%A: !m, %B: !m, %C: !m) {
  %alpha = arith.constant 2.0 : f32
  %beta = arith.constant 3.0 : f32
  %done = df.gemm %A, %B into %C batch 1 alpha(%alpha) beta(%beta) : (f32), (f32), !m, !m, !m
  df.assert %done, "declined"
  %T = df.transient "T"() : memref<5x5xf64>
  %U = df.transient "U"() : memref<3x5xf64>
  %S = df.transient "S"() : memref<i32>
  df.cholesky %T status %S : memref<5x5xf64>, memref<i32>
  df.solve %T, %U status %S : memref<5x5xf64>, memref<3x5xf64>, memref<i32>
  return
}
"""


def call_libraries():
    Path("calls.mlir").write_text(PROGRAM)
    program, random = tileflow.compile("calls.mlir", target="cuda"), np.random.default_rng(0)
    for count in (1, 3):
        shapes = (count, 9, 10), (count, 11, 10), (count, 9, 11)
        a, b, c = (random.integers(-9, 9, shape).astype(np.float32) for shape in shapes)
        wanted = 2 * a @ b.swapaxes(1, 2) + 3 * c
        program(a, b.swapaxes(1, 2), c)
        np.testing.assert_array_equal(c, wanted)


def test_calls_reach_the_libraries(mock_driver, mock_libraries):
    chosen = {"TILEFLOW_CUBLAS": mock_libraries, "TILEFLOW_CUSOLVER": mock_libraries}
    printed = children.run(call_libraries, env=mock_driver | chosen)
    each_time = ["potrf lower 5 5 77", "getrf 5 5 5", "getrs N 5 3 5 5"]
    assert printed.splitlines() == ["cublasCreate", "cusolverDnCreate", *2 * each_time]


TRIANGLE = """
!m = memref<?x?xf32, strided<[?, ?]>>
func.func @triangle(%A: !m, %B: !m, %C: !m) {
  %alpha = arith.constant 2.0 : f32
  %beta = arith.constant 0.0 : f32
  %done = df.gemm %A, %B into %C batch 0 alpha(%alpha) beta(%beta) {df.symmetric}
      : (f32), (f32), !m, !m, !m
  return
}
"""


def call_for_triangles():
    Path("triangle.mlir").write_text(TRIANGLE)
    program = tileflow.compile("triangle.mlir", target="cuda")
    a, c = np.ones((9, 10), "f4"), np.ones((9, 9), "f4")
    use_stream(new_stream())
    for result in (c, c.T):
        program(*map(GPUArray, (a, a.T, result)))


def test_a_symmetric_product_asks_for_the_upper_triangle(mock_driver, mock_libraries):
    environment = mock_driver | {"TILEFLOW_CUBLAS": mock_libraries}
    printed = children.run(call_for_triangles, env=environment).splitlines()
    assert printed[1:] == ["syrk lower T 9 10 2 10 0 9", "syrk upper T 9 10 2 10 0 9"]


def call_without(name, library):
    os.environ["TILEFLOW_CUBLAS"] = library
    for file in ("absent.so", "libm.so.6"):
        os.environ[f"TILEFLOW_{name.upper()}"] = file
        with pytest.raises(tileflow.ExecutionError, match=f"'{file}', .* opened as {name}"):
            call_libraries()
        assert tileflow.devices()[0].workspace_used_bytes == 0
    os.environ["TILEFLOW_CUBLAS"] = os.environ["TILEFLOW_CUSOLVER"] = library
    call_libraries()


@pytest.mark.parametrize("name", ["cuBLAS", "cuSOLVER"])
def test_a_library_is_missing_and_then_found(mock_driver, mock_libraries, name):
    children.run(call_without, name, mock_libraries, env=mock_driver)


def call_on_streams():
    Path("calls.mlir").write_text(PROGRAM)
    arrays = np.zeros((3, 1, 9, 9), "f4")
    first, second, captured = new_stream(), new_stream(), new_stream()

    def call(stream):
        use_stream(stream)
        tileflow.compile("calls.mlir")(*map(GPUArray, arrays))

    for stream in 2 * (first, second):
        call(stream)
    with capturing(captured):
        call(captured)
    call(first)


def test_a_handle_of_cusolver_stays_with_its_stream(mock_driver, mock_libraries):
    chosen = {"TILEFLOW_CUBLAS": mock_libraries, "TILEFLOW_CUSOLVER": mock_libraries}
    printed = children.run(call_on_streams, env=mock_driver | chosen).splitlines()
    assert (printed.count("cublasCreate"), printed.count("cusolverDnCreate")) == (1, 2)


def find_loaded_cublas(file):
    ctypes.CDLL(file)
    assert runtime.library_path("cublas") == file


def test_a_loaded_cublas_beats_a_newer_one_on_disk(tmp_path):
    for name in ("libcublas.so.12", "libcublas.so.13"):
        build = ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{name}", "-o", tmp_path / name]
        subprocess.run(build, input=b"int cublasCreate_v2(void) { return 0; }", check=True)
    environment = {"LD_LIBRARY_PATH": str(tmp_path), "TILEFLOW_CUBLAS": ""}
    children.run(find_loaded_cublas, tmp_path / "libcublas.so.12", env=environment)
