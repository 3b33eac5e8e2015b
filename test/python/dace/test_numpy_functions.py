"""Calls that DaCe's parser gets wrong, or refuses, have NumPy's values, shapes and types."""

import re
import runpy

import dace
import numpy as np
import pytest

import tileflow

# All sizes are equal, so that a wrong axis is no error.
SIZE = 5
TYPES = {
    "A": "float64[N, N]",
    "F": "float32[N, N]",
    "I": "int64[N, N]",
    "U": "uint8[N, N]",
    "B": "bool_[N, N]",
    "Z": "complex128[N, N]",
    "T": "float64[N, N, N]",
    "x": "float64[N]",
    "o": "float64[1]",
    "t": "int64[N]",
    "s": "float64",
    "k": "int64",
}
PREAMBLE = """\
import math
import dace
import numpy as np
N, FIVE, INNER, CORNER = dace.symbol("N"), 5, slice(1, -1), np.s_[1:-1, :-1]
"""

EXPRESSIONS = """
A / (2 * A.ndim); A * F.itemsize; A[0].ndim + A[0, 0].ndim + x; A.astype(int); I.astype(float)
np.array(x, ndmin=2); np.array(A[::2]); np.full((N, N), x); np.full_like(I, x)
np.zeros_like(A[::2]); np.ones_like(A, dtype=bool); np.arange(N) * 1000000 * 1000000
np.linspace(s, 3, N) * x; np.linspace(A.min(), A.max(), 4); np.linspace(-10, 0, 4, dtype=np.int32)
np.rot90(T, 1, (-2, -1)); np.rot90(T, 2, (0, -1)); x.reshape(-1, 1) + x; A.reshape(-1)
T.reshape(N, -1); T.reshape((N * N, N), order="F"); np.reshape(A[:, 1:], (N - 1, N), order="F")
np.concatenate((t, x)); np.concatenate((F, Z), -1); np.concatenate([x[1:], x[:1]])
np.concatenate((A[::2], x), None); np.concatenate(([0], x, np.flip(x))); np.hstack((t, 0.5))
np.concatenate((x, t), out=np.zeros(2 * N)); np.stack((t, x), -1); np.stack((x[0], s))
np.vstack((I, x)); np.column_stack((x, t)); np.column_stack((A, x)); np.dstack((I, A))
np.dot(A, x); np.dot(t, A); A.dot(F); np.dot(s, A); np.dot(A[0:1], x) + (A - A[:, 0:1])
np.matmul(A, x); np.outer(t, x); np.einsum("ii", A) + x; np.einsum("ij,ji", A, A) + x
np.einsum("ij, j -> i", I, x); np.einsum("ij,kj", A[::2, 1:], A[:, 1:]); np.einsum("ji", Z)
np.linalg.solve(I, t); np.linalg.solve(Z, x); np.fft.fft(Z[:, 0]); np.fft.ifft(t)
np.fft.fft(Z[1:2]) + (A - A[:, 0:1]); np.fft.fft(Z[:, 0:1], axis=0)
sum(B); max(x) + x; min(x) + x; max((x[0], x[1])) + x; abs(Z); A.prod(0); np.prod(B, axis=1)
min(U[0, 0], -1) + x; max(-1, U[0, 0]) + x; max(U[0, 0], 300) + x; min(U[0, 0], -1, s, 256) + x
math.sqrt(2) * x; math.sqrt(FIVE) * F; math.exp(t[0]) + x; math.log(k) + x
np.add.reduce(A, None) + x; np.add.reduce(B, 1); np.maximum.reduce(A - 99, initial=0)
np.logical_and.reduce(A); np.add.accumulate(B); np.subtract.accumulate(x)
np.divide.accumulate(t * t + 1); np.multiply.accumulate(A[::2], 1); np.cumsum(U); I.cumsum(-1)
np.multiply(U, U, dtype=np.int64); np.add(A, A, dtype=np.float32)
np.clip(A, x, x + 1); A.clip(-s, s); np.where(B, x, t); np.where(B, 1, -1); np.where(B, 0.0, F[0])
np.einsum("ij,ij->ij", A, A[:, 0:1]); np.argmax(A, axis=-1).astype(int)
np.argmin(A[1:], axis=0).astype(int)
np.concatenate((x[1::2], x[::2])); np.stack((A[0, 0:1], A[1, 0:1]), axis=1); np.stack((o, o))
np.linspace(o, 3, 4); np.full((N,), np.float32(0.1), np.float64); np.arange(len(x[1::2]))
A[INNER]; A[CORNER]; A[:, slice(-2, None)]; np.sum(A[:, :0], axis=1); A - A[:, k : k + 1]
"""

#: In a loop or a map, DaCe's parser adds states and reaches operands in other ways.
CONTEXTS = {
    "alone": "return {}",
    "loop": "for i in range(2):\n        value = {}\n        out[i] = value",
    "map": "for i in dace.map[0:2]:\n        out[i] = {}",
}


def arguments(names):
    random = np.random.default_rng(0)

    def value(name):
        dtype, rank = TYPES[name].partition("[")[0], TYPES[name].count("N")
        shape = [1] if name == "o" else [SIZE] * rank
        real, imaginary = random.normal(size=(2, *shape)) * 2
        special = {"B": real > 0, "Z": real + 1j * imaginary, "U": abs(real) * 50, "k": 2, "s": 1.5}
        return np.asarray(special.get(name, real)).astype(dtype)[()]

    return {name: value(name) for name in names}


def define(folder, body):
    """The function with this body, and arguments for the names that it uses."""
    used = [name for name in TYPES if name == "x" or re.search(rf"\b{name}\b", body)]
    parameters = ", ".join(f"{name}: dace.{TYPES[name]}" for name in used)
    # The shape of `out` is literal, so the others' must be too.
    size, out = (f"N = {SIZE}\n", ", out") if "out[" in body else ("", "")
    (folder / "case.py").write_text(f"{PREAMBLE}{size}def case({parameters}{out}):\n    {body}\n")
    return runpy.run_path(str(folder / "case.py"))["case"], arguments(used)


@pytest.mark.filterwarnings("error:.*lose their axes")
@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("expression", re.split("; |\n", EXPRESSIONS.strip()))
def test_a_call_means_what_numpy_means(expression, context, tmp_path, target):
    function, given = define(tmp_path, CONTEXTS[context].format(expression))
    wanted = eval(expression, function.__globals__ | given | {"N": SIZE})
    program = tileflow.compile(dace.program(function), target)
    if context == "alone":
        found = program(**given)
    else:
        wanted = np.stack([wanted] * 2)
        program(**given, out=(found := np.zeros_like(wanted)))
    tolerance = 1e-6 if wanted.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    "statement", ["A[INNER] = 0", "A[CORNER] += 1", "A[:0] = 1", "A[2:0] += 1", "A[k : k + 2] += x"]
)
def test_a_slice_writes_what_numpy_writes(statement, tmp_path, target):
    function, given = define(tmp_path, statement)
    tileflow.compile(dace.program(function), target)(**given)
    function(**(wanted := arguments(given)))
    np.testing.assert_array_equal(given["A"], wanted["A"])


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("A.mT", "the attribute `mT` of an array"),
        ("A.shpae", "the attribute `shpae` of an array"),
        ("np.flip(A, 2)", "axis is 2"),
        ("np.full((N, 2), x)", "does not broadcast"),
        ("np.concatenate((A, x))", "cannot join the shapes"),
        ("np.stack((A, A), 3)", "cannot stack the shapes"),
        ("np.dot(T, x)", "at most two axes"),
        ("np.einsum('ij,j', x, x)", "does not fit the shapes"),
        ("np.fft.fft(Z)", "a single row or column"),
        ("np.add.reduce(A, where=B)", "does not take `where`"),
        ("np.add(A, 1, out=A.T)", "writes to `T` of an array"),
        ("max(A)", "takes a vector"),
        ("x[slice(None, None, -1)]", "descends"),
    ],
)
def test_a_call_that_cannot_be_followed_is_refused(expression, reason, tmp_path):
    function, _ = define(tmp_path, f"return {expression}")
    with pytest.raises(tileflow.CompileError, match=re.escape(reason)):
        tileflow.compile(dace.program(function), "cpu")
