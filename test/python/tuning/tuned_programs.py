"""Programs that between them raise every choice, with arguments and NumPy's answer."""

from pathlib import Path

import dace
import numpy as np

from tileflow import TuningResult
from tileflow.binding import Binding
from tileflow.tuning import files
from tileflow.tuning.results import Key

M, N, K = dace.symbol("M"), dace.symbol("N"), dace.symbol("K")
Matrix = dace.float64[M, N]


def scaled(A: Matrix, B: Matrix):
    B[:] = 2 * A + B


def transposed(A: Matrix, B: dace.float64[N, M]):
    B[:] = A.T


def sums(A: Matrix, rows: dace.float64[M], columns: dace.float64[N]):
    rows[:] = np.sum(A, axis=1)
    columns[:] = np.sum(A * A, axis=0)


def independent(A: Matrix, B: Matrix):
    A[:] = A + 1
    B[:] = B * 3


def smoothed(A: Matrix, B: Matrix):
    wave = np.exp(np.sin(A))
    B[:, 1:-1] = wave[:, :-2] + wave[:, 1:-1] + wave[:, 2:]


def swept(A: Matrix):
    for i in range(1, A.shape[0]):
        A[i] = np.sqrt(A[i - 1]) + A[i]


def relaxed(A: Matrix, B: Matrix):
    for _ in range(3):
        B[1:-1, 1:-1] = 0.25 * (A[:-2, 1:-1] + A[2:, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:])
        A[1:-1, 1:-1] = 0.5 * (B[:-2, 1:-1] + B[1:-1, 2:])


def halves(A: dace.float64[2, N], B: dace.float64[N]):
    B[:] = A[0] + A[1]


@dace.program
def gathered(table: dace.int32[N], A: dace.float64[K, M], B: dace.float64[K, N]):
    for k, e in dace.map[0:K, 0:N]:
        B[k, e] = A[k, table[e]]


def _gathered(table, A, B):
    B[:] = A[:, table]


def source_of(name):
    return gathered if name == "gathered" else dace.program(globals()[name])


def case(name, m=37, n=134):
    """Gives a DaCe program, its arguments, and what they must be afterwards."""
    random = np.random.default_rng(0)
    shapes = {
        "transposed": [(m, n), (n, m)],
        "sums": [(m, n), m, n],
        "swept": [(m, n)],
        "gathered": [(m, 19), (m, n)],
    }
    arguments = [random.random(shape) for shape in shapes.get(name, [(m, n)] * 2)]
    if name == "gathered":
        arguments.insert(0, random.integers(0, 19, n, np.int32))
    wanted = [array.copy() for array in arguments]
    (_gathered if name == "gathered" else globals()[name])(*wanted)
    return source_of(name), arguments, wanted


def write_tuning(program, arguments, choices):
    """Writes the file that would tune one call so."""
    path = Path("tuning.json")
    views = Binding(program.manifest, arguments, {}).views.values()
    key = Key.of(program._source, program._default, views)
    files.add(path, key, TuningResult(key.program, 2.0, 1.0, choices), {})
    return path
