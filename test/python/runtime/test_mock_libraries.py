"""Calls cuBLAS and cuSOLVER without a GPU, as mock_libraries.cpp defines them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tileflow
from tileflow import toolkit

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


def test_calls_reach_the_libraries(tmp_path):
    here, include = Path(__file__).parent, toolkit.find("ptxas").parents[1] / "include"
    if not (include / "cusolverDn.h").exists():
        pytest.skip("needs the headers of cuBLAS and cuSOLVER")
    mock = tmp_path / "libcuda.so.1"
    sources = here / "mock_cuda.cpp", here / "mock_libraries.cpp"
    build = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{include}", *sources, "-o", mock]
    subprocess.run(build, check=True)
    chosen = {"LD_LIBRARY_PATH": tmp_path, "TILEFLOW_CUBLAS": mock, "TILEFLOW_CUSOLVER": mock}
    result = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | {name: str(path) for name, path in chosen.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    each_time = ["potrf lower 5 5 77", "getrf 5 5 5", "getrs N 5 3 5 5"]
    assert result.stdout.splitlines() == ["cublasCreate", "cusolverDnCreate", *2 * each_time]


if __name__ == "__main__":
    call_libraries()
