"""Every element type, through wide and narrow accesses, masks and reductions."""

import dace
import ml_dtypes
import numpy as np
import pytest
from harness import check
from samples import LAYOUTS, Samples

M, N = dace.symbol("M"), dace.symbol("N")
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def matrix(dtype):
    return getattr(dace, np.dtype(dtype).name)[M, N]


def check_layouts(target, function, *dtypes, reference=None):
    samples = Samples()
    for shape in [(1, 1), (3, 15), (5, 64), (35, 131)]:
        for name in ("packed", "aligned pitch", "offset base", "backwards"):
            arrays = [LAYOUTS[name](samples.any(*shape, dtype=dtype)) for dtype in dtypes]
            check(target, function, *arrays, reference=reference)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype, target):
    array = matrix(dtype)

    def integers(a: array, b: array, c: array):
        c[:] = a * b + c
        return a // b, np.minimum(a, b), a < b, np.max(a, axis=1), np.min(b, axis=0), a.T.copy()

    check_layouts(target, integers, dtype, dtype, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype, target):
    array = matrix(dtype)

    def selections(a: array, b: array):
        # DaCe knows no limits of bfloat16 to start from.
        largest = np.maximum.reduce(a, axis=1, initial=-8)
        smallest = np.minimum.reduce(b, axis=0, initial=8)
        return np.where(a < b, a, b), largest, smallest, a.T.copy()

    # In a tasklet, because DaCe's parser takes the product of two bfloat16 arrays for uint16.
    def arithmetic(a: array, b: array, sums: array, products: array, ratios: array):
        for i, j in dace.map[0:M, 0:N]:
            with dace.tasklet:
                x << a[i, j]  # noqa: F821
                y << b[i, j]  # noqa: F821
                s, p, r = x + y, x * y, x / y  # noqa: F821
                s >> sums[i, j]
                p >> products[i, j]
                r >> ratios[i, j]

    # Each result is rounded once, so it has one right value.
    def reference(a, b, sums, products, ratios):
        sums[:], products[:], ratios[:] = a + b, a * b, a / b

    check_layouts(target, selections, dtype, dtype)
    check_layouts(target, arithmetic, *[dtype] * 5, reference=reference)


def booleans(a: dace.bool_[M, N], b: dace.bool_[M, N], c: dace.bool_[M, N]):
    c[:] = np.logical_xor(a, np.logical_not(b))
    both = np.logical_and(np.logical_and(a, b), c)
    return a != b, np.any(both, axis=1), np.all(np.logical_or(a, b), axis=0), a.T.copy()


def test_booleans(target):
    check_layouts(target, booleans, bool, bool, bool)


def mixed(flag: dace.bool_[M, N], a: dace.int8[M, N], b: dace.float16[M, N], c: dace.float64[M, N]):
    c[:] = np.where(flag, a.astype(np.float64), b.astype(np.float64))
    flag[:] = a > 0
    b[:] = a.astype(np.float16)


def test_types_of_different_sizes_in_one_kernel(target):
    check_layouts(target, mixed, bool, np.int8, np.float16, np.float64)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-6), (np.float64, 2e-15)])
def test_library_functions(dtype, rtol, target):
    array = matrix(dtype)

    def functions(a: array, b: array):
        size = np.abs(a)
        return (
            np.exp(a),
            np.log(size),
            np.sqrt(size),
            np.sin(a),
            np.cos(a),
            np.tanh(a),
            np.arctan2(a, b),
            np.power(size, b),
            np.floor(a),
        )

    samples = Samples()
    a, b = samples.real(9, 131, dtype=dtype), samples.real(9, 131, dtype=dtype)
    a[0, :4] = [np.nan, np.inf, -np.inf, 0]
    check(target, functions, a, b, rtol=rtol)


def grid_points(start: dace.float64, step: dace.float64, x: dace.float64[N]):
    for i in dace.map[0:N]:
        x[i] = start + i * step


def test_the_points_of_a_grid_round_as_in_numpy(target):
    def reference(start, step, x):
        x[:] = start + np.arange(len(x)) * step

    check(target, grid_points, -2.0, 2.5 / 832, np.zeros(833), reference=reference)
