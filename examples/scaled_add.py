"""Compiles a DaCe program with TileFlow, runs it, and checks the result against NumPy."""

import os

import dace
import numpy as np

import tileflow
from tileflow.dace import VectorizeTileFlow

M, N = dace.symbol("M"), dace.symbol("N")


@dace.program
def scaled_add(
    alpha: dace.float32, A: dace.float32[M, N], B: dace.float32[M, N], C: dace.float32[M, N]
):
    C[:] = alpha * A + B


def main() -> None:
    # NumPy arrays stay on the CPU unless the GPU is asked for by name.
    target = os.environ.get("TILEFLOW_TARGET") or ("cuda" if tileflow.devices() else "cpu")

    sdfg = scaled_add.to_sdfg()
    VectorizeTileFlow(widths=(16, 32), target=target).apply_pass(sdfg, {})
    program = sdfg.compile()
    print(program.explain())

    # Neither size is a multiple of its width, so the last tiles are masked.
    m, n = 257, 513
    random = np.random.default_rng(0)
    alpha = np.float32(2.5)
    a = random.random((m, n), np.float32)
    b = random.random((m, n), np.float32)
    c = np.full((m, n), np.nan, np.float32)
    program(alpha=alpha, A=a, B=b, C=c, M=m, N=n)

    # A fused multiply-add rounds once where NumPy rounds twice.
    np.testing.assert_allclose(c, alpha * a + b, rtol=1e-6)
    print(f"C = alpha * A + B on {target}: all {m} x {n} elements agree with NumPy")


if __name__ == "__main__":
    main()
