"""Cholesky factors, linear systems and inverses, by a library and inside maps."""

import functools

import dace
import numpy as np
import pytest
from harness import compiled, copies
from samples import LAYOUTS, Samples

import tileflow

B, N, R = (dace.symbol(name, dace.int64) for name in "BNR")
DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


@functools.cache
def programs(dtype):
    """Each program by its name, for one element type."""
    element = dace.typeclass(dtype)

    def cholesky(a: element[N, N]):
        return np.linalg.cholesky(a)

    def solve(a: element[N, N], b: element[N, R]):
        return np.linalg.solve(a, b)

    def solve_vector(a: element[N, N], b: element[N]):
        b[:] = np.linalg.solve(a, b)

    def invert(a: element[N, N]):
        a[:] = np.linalg.inv(a)

    def cholesky_each(a: element[B, N, N], out: element[B, N, N]):
        for i in dace.map[0:B]:
            out[i] = np.linalg.cholesky(a[i])

    def solve_each(a: element[B, N, N], b: element[B, N, R], out: element[B, N, R]):
        for i in dace.map[0:B]:
            out[i] = np.linalg.solve(a[i], b[i])

    def invert_each(a: element[B, N, N], out: element[B, N, N]):
        for i in dace.map[0:B]:
            out[i] = np.linalg.inv(a[i])

    def solve_in_turn(a: element[B, N, N], b: element[N, R]):
        for i in range(B):
            b[:] = np.linalg.solve(a[i], b)

    return {
        name: value for name, value in locals().items() if name != "element" and callable(value)
    }


def random(*shape, dtype):
    samples = Samples()
    values = samples.real(*shape, dtype=dtype)
    return values + 1j * samples.real(*shape, dtype=dtype) if np.iscomplexobj(values) else values


def definite(*shape, dtype):
    a = random(*shape, dtype=dtype)
    return a @ a.conj().swapaxes(-1, -2) + 20 * shape[-1] * np.eye(shape[-1], dtype=dtype)


def needs_pivoting(*shape, dtype):
    """Well conditioned, with a zero where elimination would start."""
    n = shape[-1]
    a = np.roll(random(*shape, dtype=dtype) + 8 * n * np.eye(n, dtype=dtype), 1, axis=-2)
    if n > 1:
        a[..., 0, 0] = 0
    return a


def expect(target, name, wanted, *arguments):
    """Compares what a program returns, or else its last argument."""
    for found in copies(target, *arguments):
        found.call(compiled(target, programs(wanted.dtype.type)[name]))
        *inputs, last = [*map(found.fetch, found.arguments), *found.results]
        tolerance = 200 * np.finfo(wanted.dtype).eps * np.abs(wanted).max(initial=0)
        np.testing.assert_allclose(last, wanted, rtol=0, atol=tolerance, err_msg=name)
        for after, before in zip(inputs, arguments, strict=False):
            np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [0, 1, 5, 70])
def test_by_a_library(n, dtype, target):
    a, b = definite(n, n, dtype=dtype), random(n, 3, dtype=dtype)
    junk_above = np.where(np.tri(n, dtype=bool), a, np.nan)
    expect(target, "cholesky", np.linalg.cholesky(a), junk_above)
    a = needs_pivoting(n, n, dtype=dtype)
    expect(target, "solve", np.linalg.solve(a, b), a, b)
    expect(target, "solve", b[:, :0], a, b[:, :0].copy())
    expect(target, "invert", np.linalg.inv(a), a)


@pytest.mark.parametrize("layout", ["column-major", "backwards", "every other"])
def test_layouts(layout, target):
    a, b = definite(9, 9, dtype=np.float64), random(9, dtype=np.float64)
    expect(target, "cholesky", np.linalg.cholesky(a), LAYOUTS[layout](a))
    a = needs_pivoting(9, 9, dtype=np.float64)
    expect(target, "solve_vector", np.linalg.solve(a, b), *map(LAYOUTS[layout], (a, b)))


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
@pytest.mark.parametrize("n", [1, 6])
def test_inside_a_map(n, dtype, target):
    a, b = definite(3, n, n, dtype=dtype), random(3, n, 2, dtype=dtype)
    expect(target, "cholesky_each", np.linalg.cholesky(a), a, np.ones_like(a))
    a = needs_pivoting(3, n, n, dtype=dtype)
    expect(target, "solve_each", np.linalg.solve(a, b), a, b, np.ones_like(b))
    expect(target, "invert_each", np.linalg.inv(a), a, np.ones_like(a))


def test_inside_a_loop(target):
    a, b = needs_pivoting(3, 8, 8, dtype=np.complex128), random(8, 5, dtype=np.complex128)
    expect(
        target, "solve_in_turn", np.linalg.solve(a[2] * 1, np.linalg.solve(a[0] @ a[1], b)), a, b
    )


def test_the_factor_may_replace_its_matrix(target):
    a = definite(9, 9, dtype=np.float64)
    wanted = np.linalg.cholesky(a)
    compiled(target, programs(np.float64)["cholesky"])(a, __return=a)
    np.testing.assert_allclose(a, wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "shapes", "message"),
    [
        ("cholesky", [(4, 4)], "not positive definite"),
        ("solve", [(4, 4), (4, 2)], "singular"),
        ("invert", [(4, 4)], "singular"),
        ("cholesky_each", [(2, 4, 4), (2, 4, 4)], "not positive definite"),
        ("solve_each", [(2, 4, 4), (2, 4, 2), (2, 4, 2)], "singular"),
    ],
)
def test_a_failure_names_its_line(name, shapes, message, target):
    program = compiled(target, programs(np.float64)[name])
    for arguments in copies(target, *map(np.ones, shapes)):
        with pytest.raises(tileflow.CheckError, match=rf"factorizations.py:\d+: .* is {message}"):
            arguments.call(program)


def oblong(a: dace.float64[N, R]):
    return np.linalg.inv(a)


def test_a_matrix_must_be_square(target):
    with pytest.raises(tileflow.Error, match="square"):
        compiled(target, oblong)(np.ones((3, 4)))
