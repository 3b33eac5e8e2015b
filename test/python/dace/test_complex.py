"""Each function of complex numbers gives NumPy's answer, on ordinary values and at the edges."""

import dace
import numpy as np
import pytest
from test_elementwise import calls, evaluate, reference

import tileflow
from tileflow.dace import import_program

N = dace.symbol("N")
TYPES = [np.complex64, np.complex128]

EXACT = [
    *["x + y", "x - y", "(x - y) + y", "-x", "+x", "x + 2j", "x.real", "x.imag", "x.conjugate()"],
    *["x == y", "x != y", "x < y", "x <= y", "x > y", "x >= y", "np.where(x, y, 1j)"],
    *calls("maximum minimum fmax fmin logical_and logical_or logical_xor", "x, y"),
    *calls("conj real imag isnan isinf isfinite logical_not rint complex64 complex128", "x"),
]
# C99 says what these give for infinities and NaNs.
TOTAL = calls("absolute angle sqrt exp log sin cos tan sinh cosh tanh", "x")
ORDINARY = [
    *["x * y", "x / y", "x * 0.5", "3 / x", "x ** y", "2.0 ** x", "x ** np.rint(y.real)"],
    *[f"x ** {power}" for power in (0, 1, 2, 3, 6, -1, -4, 0.5, 2.5, "1j")],
    *calls("sign square reciprocal exp2 expm1 log2 log10 log1p", "x"),
    "np.float_power(x, y)",
]
# What these mean since NumPy 2.6. Before, they were NaN in both parts at zero.
QUOTIENTS = {"x ** -1": "1 / x", "np.reciprocal(x)": "1 / x"}


def grid(dtype, parts):
    values = np.empty((len(parts), len(parts)), dtype)
    values.real, values.imag = np.meshgrid(parts, parts)
    return values.ravel()


def edge_values(dtype):
    info = np.finfo(dtype)
    steep = np.log(info.max) + 0.2
    parts = [0, info.smallest_subnormal, info.tiny, 1e-5, 0.6, 1, 2.5, 30, steep, info.max, np.inf]
    return grid(dtype, [*parts, *(-float(part) for part in parts), np.nan])


def pairs(left, right):
    return [values.ravel() for values in np.meshgrid(left, right)]


def compare(expressions, x, y, target, ulps):
    expected = [reference(QUOTIENTS.get(code, code), x, y) for code in expressions]
    found = evaluate(expressions, x, y, [values.dtype.type for values in expected], target)
    for expression, actual, wanted in zip(expressions, found, expected, strict=True):
        tolerance = np.zeros(len(x))
        if ulps:
            info = np.finfo(wanted.dtype)
            parts = np.nan_to_num([wanted.real, wanted.imag], posinf=0, neginf=0)
            tolerance = ulps * (info.eps * abs(parts).max(axis=0) + info.smallest_subnormal)
        for part in (np.real, np.imag):
            a, b = part(actual).astype(float), part(wanted).astype(float)
            with np.errstate(all="ignore"):
                agree = (a == b) | np.isnan(a) & np.isnan(b) | (abs(a - b) <= tolerance)
            # C99 leaves open the sign of an infinity beside a NaN.
            agree |= np.isnan(wanted) & (abs(a) == abs(b))
            wrong = [(x[i], y[i], actual[i], wanted[i]) for i in np.flatnonzero(~agree)]
            assert not wrong, f"{expression}: x, y, found, wanted = {wrong[:4]}"


@pytest.mark.parametrize("dtype", TYPES)
def test_exact_functions(dtype, target):
    values = grid(dtype, [0, 0.1, -2.5, 1e20, np.inf, np.nan])
    compare(EXACT, *pairs(values, values), target, ulps=0)


@pytest.mark.parametrize("dtype", TYPES)
def test_functions_at_the_edges(dtype, target):
    values = edge_values(dtype)
    compare(TOTAL, values, values, target, ulps=16)


@pytest.mark.parametrize("dtype", TYPES)
def test_products_and_powers(dtype, target):
    values = grid(dtype, [0, 0.3, 1, -2])
    compare(ORDINARY, *pairs(values, values), target, ulps=32)


def test_a_quotient_needs_no_squares(target):
    x = np.array([1e300 + 1e300j, 1e-300j, 1 + 1j, 0])
    compare(["x / y"], x, np.array([1e300 - 3e300j, 2e-300 + 1e-300j, np.inf, 0]), target, ulps=4)


@pytest.mark.parametrize("other", [np.bool_, np.int16, np.int32, np.float32, np.float64])
def test_promotion_beside_real_numbers(other, target):
    # A third shows in which precision it was computed.
    x, y = np.array([1 / 3 + 1j], np.complex64), np.ones(1, other)
    expressions = ["x + y", "x + 1 / 3", "y + 1j / 3"]
    found = evaluate(expressions, x + 2**-10, y, [np.complex128] * 3, target)
    for expression, actual in zip(expressions, found, strict=True):
        wanted = reference(expression, x + 2**-10, y)
        np.testing.assert_allclose(actual.real, wanted.real, rtol=1e-15, err_msg=expression)
        np.testing.assert_allclose(actual.imag, wanted.imag, rtol=1e-15, err_msg=expression)


@dace.program
def inverses(z: dace.complex128[N]):
    return z**-1, np.reciprocal(z), z**-2


def test_inverses_of_zero(target):
    found = np.concatenate(tileflow.compile(inverses, target)(np.zeros(1, complex)))
    np.testing.assert_array_equal(found.real, [np.inf, np.inf, np.nan])
    assert np.isnan(found.imag).all()


@dace.program
def escapes(z: dace.complex128[N]):
    return np.absolute(z**2)


def test_a_square_and_a_length_are_cheap():
    text = import_program(escapes)
    assert (text.count("complex.mul"), text.count("math.sqrt")) == (1, 1)
    assert "arith.divf" not in text
    assert "call" not in tileflow.compile(escapes, target="cuda").ir("ptx", locations=False)


def as_reals(z: dace.complex64[N]):
    return z.view(dace.float64) + 1


def as_parts(z: dace.complex64[N]):
    return z.view(dace.float32) + 1


def rounded_down(z: dace.complex64[N]):
    for i in dace.map[0:N]:
        with dace.tasklet:
            x << z[i]  # noqa: F821
            y >> z[i]  # noqa: F821
            y = int(x)  # noqa: F821, F841


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (as_reals, "viewing complex64 as float64"),
        (as_parts, "a float32 view of complex64 data"),
        (rounded_down, "a complex number cannot be converted to int"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(tileflow.CompileError, match=rf"test_complex\.py:\d+: {message}"):
        import_program(dace.program(function).to_sdfg(simplify=False))
