"""NumPy's reductions, promotion and broadcasting, where DaCe's parser departs from them."""

import math

import dace
import ml_dtypes
import numpy as np
import pytest
from dace.frontend.common.op_repository import Replacements

import tileflow

K, N = dace.symbol("K"), dace.symbol("N")
Cube = dace.float32[K, K, K]
RANDOM = np.random.default_rng(0)


def assert_as_numpy(function, *arguments, rtol=1e-5):
    copies = [argument.copy() for argument in arguments]
    found = tileflow.compile(dace.program(function), target="cpu")(*copies) or ()
    wanted = map(np.atleast_1d, [*(function(*arguments) or ()), *arguments])
    for ours, theirs in zip([*found, *copies], wanted, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours.astype(complex), theirs.astype(complex), rtol=rtol)


def reductions(A: Cube):
    return (
        A.min(axis=(0, -1), keepdims=True),
        np.sum(A, keepdims=True),
        A.sum(1, dtype=np.float64),
        np.any(A > 1.9, axis=0, keepdims=True),
        (A > 1.5).sum(axis=1),
        A.mean(),
        np.std(A, axis=1, ddof=1),
        np.linalg.norm(A[0]),
    )


def python_numbers(A: Cube):
    eps = 1e-3
    scale = 1 / math.sqrt(A.shape[0])
    total = 0.5
    total += np.float64(A[0, 0, 0])
    return (
        A / A.shape[1],
        np.maximum(A * scale, eps),
        np.where(A > 1.5, A, 0.1),
        A * np.sqrt(eps),
        A * total,
    )


def updates(A: Cube):
    # With sizes that are all equal, a wrong axis is no error.
    B = A + 1
    A *= B[0, 0][:, None]
    A += B[0][:, None, :]
    A[1] /= B[1, :, 0:1]
    A[2] *= B[1, :, 0]
    A += B[..., 1:2]
    A /= A[:, :, 0:1]
    middle = A[:, 1:2, :]
    A += middle
    for i in dace.map[0:3]:
        A[i] += B[i, :, 0]
        A[i] *= np.sum(B[i], axis=1, keepdims=True)


@pytest.mark.parametrize("function", [reductions, python_numbers, updates])
def test_as_numpy(function):
    assert_as_numpy(function, RANDOM.uniform(1, 2, (3, 3, 3)).astype(np.float32))


def test_statistics_of_other_types():
    def statistics(halves: dace.float16[N], integers: dace.int8[N], waves: dace.complex64[N]):
        return np.mean(halves), np.mean(integers), np.var(waves)

    # Neither the count nor the sums fit the types of the first two.
    values = RANDOM.uniform(50, 100, 70_000)
    waves = np.exp(1j * values).astype(np.complex64)
    assert_as_numpy(statistics, values.astype(np.float16), values.astype(np.int8), waves, rtol=1e-3)


def test_an_update_by_a_temporary_reaches_every_row():
    def centre(A: Cube):
        A -= A.mean(axis=0, keepdims=True) / 2
        A += A.mean(axis=0, keepdims=True)
        A *= 2 * A[0, 0]

    assert_as_numpy(centre, RANDOM.uniform(1, 2, (3, 3, 3)).astype(np.float32))


def test_math_of_an_array_is_no_python_number():
    def mixed(x: dace.float32[N], y: dace.float64[N]):
        return x * math.sqrt(y)

    x, y = np.ones(5, np.float32), RANDOM.uniform(1, 2, 5)
    found = tileflow.compile(dace.program(mixed), target="cpu")(x, y)
    np.testing.assert_allclose(found, np.sqrt(y), rtol=1e-14)


def test_bfloat16():
    def arithmetic(x: dace.bfloat16[N], y: dace.float32[N]):
        return x * x / 3, np.exp(x - np.max(x)), x * y

    x, y = RANDOM.uniform(1, 2, (2, 9)).astype(np.float32)
    assert_as_numpy(arithmetic, x.astype(ml_dtypes.bfloat16), y, rtol=1e-2)


def test_a_compared_python_number_stays_weak():
    def clipped(x: dace.float32[N]):
        eps = 0.1
        return x + eps, x > eps

    assert_as_numpy(clipped, np.float32([0.1, 0.05, 0.2]))


def test_any_and_all_give_booleans():
    def truths(x: dace.float32[N, N]):
        return np.any(x, axis=1), np.all(x, axis=1)

    assert_as_numpy(truths, np.float32([[0, 0, 0], [0.5, 0, 0], [0.5, -2, np.nan]]))


def wrong_axis(A: Cube):
    return np.var(A, axis=3)


def other_norm(A: Cube):
    return np.linalg.norm(A[0], 2)


def integer_mean(A: Cube):
    return np.mean(A, dtype=np.int32)


def wrong_shape(A: Cube, x: dace.float32[N]):
    A -= x[:, None]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (wrong_axis, "axis is 3"),
        (other_norm, "sum of squares"),
        (integer_mean, "must be floating-point"),
        (wrong_shape, "does not broadcast"),
    ],
)
def test_refusals(function, reason):
    before = dict(Replacements._rep)
    with pytest.raises(tileflow.CompileError, match=reason):
        tileflow.compile(dace.program(function), target="cpu")
    assert Replacements._rep == before
