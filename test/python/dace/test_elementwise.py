"""Every elementwise function gives NumPy's answer, on ordinary values and at the edges."""

import functools
import itertools
import math

import dace
import ml_dtypes
import numpy as np
import pytest

import tileflow

N = dace.symbol("N")

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def calls(names, arguments):
    return [f"np.{name}({arguments})" for name in names.split()]


ANY_TYPE = [
    *["x + y", "x * y", "x < y", "x <= y", "x == y", "x != y", "x > y", "x >= y"],
    *calls("maximum minimum fmax fmin logical_and logical_or logical_xor", "x, y"),
    *calls("logical_not absolute floor ceil trunc isnan isinf isfinite", "x"),
]
NUMBERS = [
    *["x - y", "x / y", "x // y", "x % y", "-x", "+x", "x ** 2", "x + 3", "x // 4", "x % 4"],
    *calls("sign square conjugate", "x"),
    *["np.fmod(x, y)", "np.clip(x, y, 5)", "np.where(x, y, 7)"],
]
BITS = ["x & y", "x | y", "x ^ y", "~x"]
INTEGERS_ONLY = [
    *["x << y", "x >> y", "x << 3", "x >> 3", "x ** 5", "x ** (y & 63)", "x < -1", "x < 300"],
    *calls("gcd lcm", "x, y"),
]
FLOATS_ONLY = [
    *calls("rint fabs signbit spacing reciprocal sqrt", "x"),
    *calls("copysign nextafter heaviside", "x, y"),
    *["np.ldexp(x, 3)", "np.ldexp(x, -130)", "np.ldexp(x, 1030)", "np.ldexp(x, -1074)"],
]
ROUNDED = [
    *calls("exp exp2 expm1 log log2 log10 log1p cbrt deg2rad rad2deg", "x"),
    *calls("sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh", "x"),
    *calls("arctan2 hypot logaddexp logaddexp2 power float_power", "x, y"),
]


def edge_values(dtype):
    if dtype is np.bool_:
        return np.array([False, True])
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 12, -1, -2, -7, info.bits - 1, info.bits, info.max, info.min]
        return np.array([value for value in values if value >= info.min], dtype)
    info = ml_dtypes.finfo(dtype)
    values = [0, 0.1, 0.5, 1, 1.5, 2.5, 7, 60, info.smallest_subnormal, info.max, np.inf]
    return np.array([*values, *(-value for value in values), np.nan], np.float64).astype(dtype)


def pairs(left, right):
    return [grid.ravel() for grid in np.meshgrid(edge_values(left), edge_values(right))]


def reference(expression, x, y):
    with np.errstate(all="ignore"):
        return eval(expression, {"np": np, "x": x, "y": y})


@functools.cache
def elementwise_sdfg(expressions, types):
    """One tasklet for all the expressions. Building it directly is much faster than parsing."""
    sdfg = dace.SDFG("elementwise")
    outputs = [f"r{number}" for number in range(len(expressions))]
    sdfg.arg_names = [name.upper() for name in ["x", "y", *outputs]]
    for name, dtype in zip(sdfg.arg_names, types, strict=True):
        sdfg.add_array(name, [N], dace.dtype_to_typeclass(dtype))
    sdfg.add_state().add_mapped_tasklet(
        "all",
        {"i": "0:N"},
        {name: dace.Memlet(f"{name.upper()}[i]") for name in "xy"},
        "\n".join(f"{name} = {code}" for name, code in zip(outputs, expressions, strict=True)),
        {name: dace.Memlet(f"{name.upper()}[i]") for name in outputs},
        external_edges=True,
    )
    return sdfg


def evaluate(expressions, x, y, result_types, target):
    types = (x.dtype.type, y.dtype.type, *result_types)
    results = [np.zeros(len(x), dtype) for dtype in result_types]
    tileflow.compile(elementwise_sdfg(tuple(expressions), types), target=target)(x, y, *results)
    return results


def assert_same(actual, expected, label, ulps=0):
    if expected.dtype.type not in FLOATS:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    info = ml_dtypes.finfo(expected.dtype)
    rtol, atol = ulps * float(info.eps), ulps * float(info.smallest_subnormal)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=label)
    # Which of two zeros is the greater varies between NumPy's own builds.
    if not any(word in label for word in ("max", "min", "clip", "nextafter")):
        zeros = (expected == 0) & (actual == 0)
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), label)


def check(expressions, x, y, target, ulps=0):
    expected = [reference(expression, x, y) for expression in expressions]
    # Wider results show whether the arithmetic itself happened in NumPy's type.
    types = [np.float64 if r.dtype.type in FLOATS else np.int64 for r in expected]
    results = evaluate(expressions, x, y, types, target)
    for expression, actual, wanted in zip(expressions, results, expected, strict=True):
        is_float = wanted.dtype.type in FLOATS
        assert_same(actual, wanted if is_float else wanted.astype(np.int64), expression, ulps)


def test_bool(target):
    check([*ANY_TYPE, *BITS, "x + 1", "x * 0.5", "x / y"], *pairs(np.bool_, np.bool_), target)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype, target):
    check([*ANY_TYPE, *NUMBERS, *BITS, *INTEGERS_ONLY], *pairs(dtype, dtype), target)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_exactly(dtype, target):
    check([*ANY_TYPE, *NUMBERS, *FLOATS_ONLY, "x * 0.1"], *pairs(dtype, dtype), target)


def test_bfloat16_exactly(target):
    expressions = [*ANY_TYPE[:8], "x - y", "x / y", "-x", "np.maximum(x, y)", "np.nextafter(x, y)"]
    check(expressions, *pairs(ml_dtypes.bfloat16, ml_dtypes.bfloat16), target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_transcendental_functions(dtype, target):
    x, y = pairs(dtype, dtype)
    expressions = [code for code in ROUNDED if "float_power" not in code or dtype is np.float64]
    results = evaluate(expressions, x, y, [dtype] * len(expressions), target)
    for expression, actual in zip(expressions, results, strict=True):
        with np.errstate(over="ignore"):
            expected = reference(expression, x.astype(np.float64), y.astype(np.float64))
            assert_same(actual, expected.astype(dtype), expression, ulps=8)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (np.int8, np.uint8),
        (np.uint32, np.int16),
        (np.int64, np.uint64),
        (np.uint64, np.int8),
        (np.bool_, np.int16),
        (np.int8, np.float16),
        (np.int16, np.float16),
        (np.int32, np.float32),
        (np.float32, np.float64),
    ],
)
def test_promotion(left, right, target):
    check([*ANY_TYPE[:8], "x - y", "x // y", "(x + 0.1) * y"], *pairs(left, right), target)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint32, np.uint64, np.float16, np.float64])
def test_assignment_converts(dtype, target):
    x = np.array([0, 1, 2.75, 100]).astype(dtype)
    types = [np.bool_, *INTEGERS, *FLOATS]
    for actual in evaluate(["x"] * len(types), x, x, types, target):
        assert_same(actual, x.astype(actual.dtype), actual.dtype.name)


def test_spellings(target):
    x = np.array([0.25, 1.5, 2.5, 9.0])
    expected = {
        "math.sqrt(x) + dace.math.sin(x) + numpy.cos(x)": np.sqrt(x) + np.sin(x) + np.cos(x),
        "math.floor(x) // 2 + round(x)": np.floor(x) // 2 + np.round(x),
        "max(x, 1, 2) + min(x, 1) + abs(-x)": np.maximum(x, 2) + np.minimum(x, 1) + x,
        "math.log(x, 2) * math.pi + math.pow(x, 3)": np.log2(x) * np.pi + x**3,
        "math.erf(x) + math.atan2(x, 2)": [math.erf(v) + math.atan2(v, 2) for v in x],
        "int(x) + dace.float32(0.1)": x.astype(np.float32) // 1 + np.float32(0.1),
        "(x > 1 and x) or 5": np.where(x > 1, x, 5),
        "1 < x <= 2.5": (x > 1) & (x <= 2.5),
        "(x > 2 and np.True_) or np.False_": x > 2,
        "(i > 0) + (i > 1) + int_ceil(i, 2)": [0, 2, 3, 4],
    }
    results = evaluate(list(expected), x, x, [np.float64] * len(expected), target)
    for actual, (code, wanted) in zip(results, expected.items(), strict=True):
        np.testing.assert_allclose(actual, np.asarray(wanted, float), rtol=1e-14, err_msg=code)


def rewritten_by_dace(x: dace.float32[N], y: dace.float32[N]):
    quotient, rest = np.divmod(x, y)
    fraction, whole = np.modf(x)
    mantissa, exponent = np.frexp(x)
    return (
        quotient,
        rest,
        fraction,
        whole,
        mantissa,
        exponent,
        np.logaddexp(x, y),
        np.logaddexp2(x, y),
        np.spacing(x),
        np.rint(x),
        np.sign(x),
        np.floor_divide(x, y),
        np.fmod(x, y),
        np.heaviside(x, y),
        np.logical_xor(x, y),
        np.reciprocal(x),
        np.where(x > y, x, y),
        np.power(x, y),
    )


@functools.cache
def parsed(function):
    return dace.program(function).to_sdfg()


def test_ufuncs_that_dace_writes_in_its_own_words(target):
    x, y = pairs(np.float32, np.float32)
    results = tileflow.compile(parsed(rewritten_by_dace), target=target)(x, y)
    with np.errstate(all="ignore"):
        expected = rewritten_by_dace(x, y)
    for number, actual, wanted in zip(itertools.count(), results, expected, strict=False):
        assert_same(actual, wanted, f"result {number}", ulps=8)
