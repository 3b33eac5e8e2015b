"""On a GPU, a reduction down the columns shares its pass over the matrix with a neighbour."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import LAYOUTS, Samples

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
matrix, row, column = dace.float32[M, N], dace.float32[N], dace.float32[M]


def both_margins(A: matrix, x: row, y: column):
    x[:] = np.sum(A, axis=0)
    y[:] = np.sum(np.abs(A), axis=1)


def change_then_sum(A: matrix, x: row, y: column):
    A[:] = A * A
    x[:] = np.sum(A, axis=0)


def needs_the_whole_sum(A: matrix, x: row, y: column):
    x[:] = np.max(A, axis=0)
    y[:] = np.sum(A - x[0], axis=1)


def arguments(make, rows, columns):
    return make(rows, columns), make(columns), make(rows)


@pytest.mark.parametrize("function", [both_margins, change_then_sum, needs_the_whole_sum])
def test_gives_the_right_values(function, target):
    samples = Samples()
    for shape in [(1, 1), (3, 700), (130, 5)]:
        A, x, y = arguments(samples.whole, *shape)
        for layout in ("packed", "column-major", "every other"):
            check(target, function, LAYOUTS[layout](A), x, y)


@pytest.mark.parametrize(("function", "passes"), [(both_margins, 1), (needs_the_whole_sum, 2)])
def test_passes_over_the_matrix(function, passes):
    A, x, y = arguments(Samples().whole, 128, 512)
    compiled("sim", function)(A, x, y)
    loaded = sum(traffic.loads.sectors * 32 for traffic in tileflow.sim_traffic().values())
    assert passes <= loaded / A.nbytes < passes + 0.5


def test_an_elementwise_map_joins_the_sum():
    program = compiled("sim", change_then_sum)
    assert program.ir("df").count("df.write") == 2
    assert len(program.kernels) == 1, program.explain()


def test_each_run_gives_the_same_bits(target, monkeypatch):
    values = arguments(Samples().real, 70, 1100)
    outcomes = set()
    for seed in range(3):
        monkeypatch.setenv("TILEFLOW_SIM_SEED", str(seed))
        memory = next(copies(target, *values))
        memory.call(compiled(target, both_margins))
        outcomes.add(b"".join(array.tobytes() for array in memory.allocations()))
    assert len(outcomes) == 1
