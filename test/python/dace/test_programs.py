"""Programs that go through DaCe's parser compute what they do under NumPy."""

import copy
import functools
import types

import dace
import numpy as np
import pytest

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
RANDOM = np.random.default_rng(0)
CASES = []


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape)


def integers(*values):
    return np.array(values, np.int32)


def runs_on(*arguments):
    """Registers a function as a test case."""

    def register(function):
        CASES.append(pytest.param(function, arguments, id=function.__name__))
        return function

    return register


@functools.cache
def parsed(function):
    return dace.program(function).to_sdfg()


# Views and copies


@runs_on(floats(6, 8), floats(8))
def slices(a: dace.float64[M, N], b: dace.float64[N]):
    row = a[2]
    row[1:-1] += b[2:]
    column = a[1:, 3]
    column *= 2
    inner = a[1:-1, ::2]
    inner[1:, 1:] = 7
    return a[:, None, :] + b[None, None, :], np.sum(a[::2, 1:], axis=0)


@runs_on(floats(4, 6, 5))
def reshapes(a: dace.float64[4, 6, N]):
    rows = np.reshape(a, (24, N))
    rows[7] = 0
    split = np.reshape(a, (2, 2, 3, 2 * N))
    return rows + 1, split * 2, np.reshape(a, (6, 4, N))[1] + 0, a.flatten(), a[1].flatten()


@runs_on(floats(3, 4, 5), floats(5, 5))
def transposes(a: dace.float64[3, M, N], b: dace.float64[N, N]):
    b[:] = b.T
    return np.transpose(a, (2, 0, 1)), np.transpose(a, (1, 0, 2)), a[1].T + 1, np.flip(b, 0)


@runs_on(floats(7), floats(7))
def overlapping_copies(a: dace.float64[N], b: dace.float64[N]):
    a[1:] = a[:-1]
    b[:-2] = b[2:]
    old = a.copy()
    a[:] = 0
    b += old + a


@runs_on(floats(5), floats(5))
def swaps(a: dace.float64[N], b: dace.float64[N]):
    first = a[0]
    a[0] = a[1]
    a[1] = first
    total = a + b
    a[:] = b * 2
    b[:] = total


@runs_on(floats(5).astype(np.float32), integers(1, -2, 3, 4, 5))
def conversions(a: dace.float32[N], b: dace.int32[N]):
    result = (a * 9).astype(np.int32)
    a[:] = b
    return result, np.arange(N) * 2, np.linspace(0.0, 1.0, 5), np.eye(3)


# Indices from data


@runs_on(floats(6), integers(5, -1, 0, -6), floats(4))
def gather_and_scatter(a: dace.float64[N], where: dace.int32[M], b: dace.float64[M]):
    taken = a[where]
    a[where] = b
    a[a > 0.2] = 9
    return taken


@runs_on(floats(5, 4), integers(3, -1), floats(2, 4))
def rows_by_index(a: dace.float64[5, N], where: dace.int32[M], b: dace.float64[M, N]):
    a[where, :] += b
    a[2, where] = 2
    tail = a[1:]
    tail[where, 1:3] = 4
    return a[where, 1:3], a[where, where]


@runs_on(floats(4, 3), np.int32(-1))
def scalar_index(a: dace.float64[M, N], k: dace.int32):
    a[0] = a[k]
    a[k, k] = 5


@runs_on(integers(0, 2, 2, 5), floats(5))
def ragged_sums(starts: dace.int32[M + 1], values: dace.float64[N]):
    sums = np.zeros(M)
    for row in range(M):
        begin = dace.int32(starts[row])
        end = dace.int32(starts[row + 1])
        sums[row] = np.sum(values[begin:end] * 2)
    return sums


# Maps and nested SDFGs


@runs_on(floats(9), floats(9))
def strided_maps(a: dace.float64[N], b: dace.float64[N]):
    for i in dace.map[N - 1 : -1 : -1]:
        b[i] = a[N - 1 - i]
    for i in dace.map[N - 1 : 2 : -2]:
        b[i] += 10
    for i in dace.map[1:N:3]:
        a[i] = i


@runs_on(floats(5, 5), floats(5))
def loops_and_branches_in_a_map(a: dace.float64[N, N], b: dace.float64[N]):
    for i in dace.map[0:N]:
        total = 0.0
        for j in range(i):
            if a[i, j] > 0:
                total += a[i, j]
            else:
                total -= 1
        b[i] = total


def sweep(source, row):
    for j in range(1, row.shape[0], 2):
        row[j] = source[j] + 1
    for j in range(row.shape[0] - 1, 1, -1):
        row[j] = row[j - 1] * source[j - 2]


@runs_on(floats(4, 7), floats(4, 7), floats(7, 4))
def calls_in_a_map(a: dace.float64[M, N], b: dace.float64[M, N], c: dace.float64[N, M]):
    for i in dace.map[0:M]:
        sweep(a[i], b[i])
        sweep(a[i], c[:, i])


@runs_on(floats(4, 7), floats(4, 7))
def nested_maps(a: dace.float64[M, N], b: dace.float64[M, N]):
    for i in dace.map[1:M]:
        scale = a[i - 1, 0] * 2
        for j in dace.map[i:N:2]:
            b[i, j] = a[i, j - 1] * scale


@runs_on(floats(4, 5), floats(4))
def private_arrays(a: dace.float64[M, N], b: dace.float64[M]):
    for i in dace.map[0:M]:
        squares = a[i] * a[i]
        b[i] = np.sum(squares[1:])


@runs_on(integers(0, 2, 2, 1, 2), floats(5), floats(3), floats(3))
def conflicting_writes(
    bins: dace.int32[M], x: dace.float64[M], sums: dace.float64[N], rest: dace.float64[N]
):
    for i in dace.map[0:M]:
        sums[bins[i]] += x[i]
    for i in dace.map[0:M]:
        rest[0] -= x[i]
        rest[1] *= x[i]
    for i in dace.map[0:M]:
        rest[2] /= x[i]


# Control flow


@runs_on(floats(8))
def counted_loops(a: dace.float64[N]):
    for i in range(1, N):
        a[i] += a[i - 1]
    for i in range(N - 2, -1, -3):
        a[i] = a[i + 1] * 2
    for i in range(0, N, 2):
        for j in range(i, 3):
            a[j] += 1


@runs_on(np.array([2.0, -1, 3, 7, 1, 4]), np.zeros(6))
@runs_on(np.array([2.0, -1, 1, 7, 3, 4]), np.zeros(6))
def jumps(a: dace.float64[N], b: dace.float64[N]):
    for i in range(N):
        if a[i] > 5:
            break
        if a[i] < 0:
            continue
        for j in range(4):
            if j > i:
                break
            if a[i] == 1:
                return
            b[i] += a[i]
    b[-1] = 99


@runs_on(np.int64(27), np.zeros(1, np.int64))
def collatz(start: dace.int64, steps: dace.int64[1]):
    n = start
    while n != 1:
        if n % 2 == 0:  # noqa: SIM108
            n = n // 2
        else:
            n = 3 * n + 1
        steps[0] += 1


@runs_on(floats(6))
def transient_kept_across_iterations(a: dace.float64[N]):
    history = np.empty_like(a)
    for i in range(N):
        history[i] = a[i]
        a[i] = history[i // 2] * 2


@runs_on(floats(6), floats(6))
def size_set_by_a_loop(a: dace.float64[N], b: dace.float64[N]):
    for i in range(1, N):
        b[i] = np.max(a[:i] - b[:i])


# Library nodes


@runs_on(floats(4, 5))
def reductions(a: dace.float64[M, N]):
    return (
        np.sum(a, axis=0),
        np.min(a, axis=1),
        np.mean(a),
        np.any(a > 0.8, axis=1),
        np.all(a > -0.8, axis=0),
        np.multiply.reduce(a),
        np.max(a, axis=0, initial=0.5),
        np.add.accumulate(a),
    )


@runs_on(np.full((2, 3), -np.inf))
def infinite_extremes(a: dace.float64[M, N]):
    return np.max(a, axis=1), np.min(-a)


@runs_on(np.array([[1, 5, 5, 0], [np.nan, 9, np.nan, 0], [-np.inf] * 4, [2, 1, 1, np.nan]]))
def searches(a: dace.float64[M, N]):
    return np.argmax(a, axis=1), np.argmin(a, axis=0), np.argmax(a), np.argmin(a[0, 1:])


@runs_on(floats(3, 4), floats(4, 4), floats(4), floats(2, 3, 4))
def products(
    a: dace.float64[M, N], b: dace.float64[N, N], x: dace.float64[N], c: dace.float64[2, M, N]
):
    b[:] = b @ b
    return a @ b, a @ x, x @ b, x @ x, c @ b, a[1] @ b[:, 2], np.dot(x, x)


@runs_on(floats(3, 4), floats(4, 4))
def expanded_by_dace(a: dace.float64[M, N], b: dace.float64[N, N]):
    return np.einsum("ij,kj->ik", a, b), np.tensordot(a, b, axes=([1], [0]))


@runs_on(np.eye(5) + np.cov(floats(5, 9)))
def cholesky(a: dace.float64[N, N]):
    return np.linalg.cholesky(a)


def as_tuple(results):
    return () if results is None else results if isinstance(results, tuple) else (results,)


def sizes(function, arguments):
    """The values of M and N, from the shapes in the annotations."""
    found = {}
    for annotation, argument in zip(function.__annotations__.values(), arguments, strict=True):
        for size, actual in zip(getattr(annotation, "shape", ()), argument.shape, strict=False):
            for symbol in getattr(size, "free_symbols", ()):
                found[symbol.name] = int(actual - (size - symbol))
    return found


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_agrees_with_numpy(function, arguments, target):
    symbols = sizes(function, arguments)
    plain = types.FunctionType(function.__code__, globals() | symbols)
    expected_arguments, arguments = copy.deepcopy(arguments), copy.deepcopy(arguments)
    expected = as_tuple(plain(*expected_arguments))
    actual = as_tuple(tileflow.compile(parsed(function), target=target)(*arguments, **symbols))
    pairs = zip((*actual, *arguments), (*expected, *expected_arguments), strict=True)
    for number, (found, wanted) in enumerate(pairs):
        np.testing.assert_allclose(found, wanted, rtol=1e-12, err_msg=f"value {number}")


def test_an_empty_axis_has_no_maximum(target):
    program = tileflow.compile(parsed(infinite_extremes), target=target)
    with pytest.raises(tileflow.CheckError, match="empty axis"):
        program(np.zeros((2, 0)))


def test_an_indefinite_matrix_has_no_cholesky_factor(target):
    with pytest.raises(tileflow.CheckError, match="not positive definite"):
        tileflow.compile(parsed(cholesky), target=target)(-np.eye(3))


def gather_from_slice(a: dace.float64[N], where: dace.int32[M]):
    inner = a[1:-1]
    return inner[where]


def test_an_index_is_relative_to_its_slice(target):
    program = tileflow.compile(parsed(gather_from_slice), target=target)
    np.testing.assert_array_equal(program(np.arange(5.0), integers(0, -1)), [1, 3])
    with pytest.raises(tileflow.CheckError, match="'a'"):
        program(np.arange(5.0), integers(3))
