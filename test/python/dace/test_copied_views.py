"""Where NumPy gives a view and DaCe a copy, a write that would be lost is refused."""

import runpy

import dace
import numpy as np
import pytest

import tileflow

PREAMBLE = """\
import dace
import numpy as np

Matrix, Row = dace.float64[4, 4], dace.float64[4]

def bump(v):
    v[0] += 1
    return np.sum(v)

def total(v):
    return np.sum(v)

def case(A: Matrix, t: dace.int64[4], out: Row):
"""


def define(folder, body):
    (folder / "case.py").write_text(PREAMBLE + "".join(f"    {s}\n" for s in body.split("; ")))
    return runpy.run_path(str(folder / "case.py"))["case"]


def arguments():
    return np.arange(16.0).reshape(4, 4), np.array([2, 0, 3, 1]), np.zeros(4)


@pytest.mark.parametrize(
    ("body", "view"),
    [
        ("x, y = np.split(A, 2); x[:] = 1", "split"),
        ("x, y = np.hsplit(A, 2); np.tanh(y, y)", "hsplit"),
        ("x = np.split(A, 2)[0]; x[:] = 1", "split"),
        ("np.split(A, 2)[0][:] = 1", "split"),
        ("x, y = np.split(A, 2); out[0] = bump(y)", "split"),
        ("d = np.einsum('ii->i', A); d[:] = 1", "einsum"),
        ("d = np.einsum('ji', A); d[0, 1] = 1", "einsum"),
        ("np.einsum('ii->i', A)[:] = 1", "einsum"),
        ("d = A.T[0]; d[:] = 1", "T"),
        ("d = np.flip(out)[1:]; d += 1", "flip"),
        ("np.add(A, 1, A.T)", "T"),
        ("bump(A.T); bump(A)", "T"),
        ("z = A + 1; bump(z[1:].T); out[:] = z[1]", "T"),
        ("out[0] = bump(np.flip(A))", "flip"),
        ("d = A.T; bump(d)", "T"),
        ("d = A.T; for i in dace.map[0:4]:;     bump(d[i])", "T"),
    ],
)
def test_a_write_that_would_be_lost_is_refused(body, view, tmp_path):
    line = 15 if body.startswith("z =") else 14
    with pytest.raises(tileflow.CompileError, match=rf"case.py:{line}: .* writes to `{view}`"):
        tileflow.compile(dace.program(define(tmp_path, body)), "cpu")


@pytest.mark.parametrize(
    "body",
    [
        "x, y = np.split(A + 1, 2); x += 1; out[:] = x[0] + y[1]",
        "x, y = np.split(A, 2); out[:] = x[0] + y[1]; A[:] = 0",
        "d = np.einsum('ij->j', A); d[0] = 1; out[:] = d",
        "d = A.T[t]; d[:] = 1; out[:] = d[0]",
        "d = A.T[0]; d = d + 1; out[:] = d",
        "s = A.T[1, 0]; bump(A); out[0] = s",
        "d = A.T[t]; bump(d); out[:] = d[0]",
        "bump(A); d = A.T; out[0] = total(d) + total(A) + total(np.flip(A))",
        "d = A.T; out[:] = d[0]; bump(A)",
        "bump(A.T.copy())",
        "bump(out.T)",
        "x, y = np.split(A, 2); h = x; h = h + 1; out[:] = h[0] + y[0]",
        "z = A * 1j; s = z[0, 1].imag; s += 1; out[0] = s + z[0, 1].imag",
        "d = A.T; bump(d); A[:] = d.T",
        "z = A + 1; out[0] = bump(z.T)",
        "bump(A[t].T)",
        "d = A.T.reshape((16,)); d[0] = 5; out[:] = d[:4]",
        "d = A.T; d = d + 1; out[:] = d[0]",
        "d = np.flip(A[0]); bump(A[1]); out[:] = d",
        "x, y = np.split(A, 2); A[:2] = x + y; out[:] = y[0]",
    ],
)
def test_a_copy_that_cannot_show_is_kept(body, tmp_path):
    function, found, wanted = define(tmp_path, body), arguments(), arguments()
    tileflow.compile(dace.program(function), "cpu")(*found)
    function(*wanted)
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(one, other)
