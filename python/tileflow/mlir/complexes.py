"""NumPy's functions on complex numbers. All the operands of one have the same complex type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from tileflow.mlir import control, floats
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.casts import convert
from tileflow.mlir.types import INT32

#: NumPy raises to whole powers below this by multiplying.
_WHOLE_POWERS = 100


def _pair(real: Value, imag: Scalar) -> Value:
    return real.builder.from_parts(real, imag)


def _each(z: Value, function: Callable[[Value], Value]) -> Value:
    return _pair(function(z.real), function(z.imag))


def _times_i(z: Value) -> Value:
    return _pair(-z.imag, z.real)


def _over_i(z: Value) -> Value:
    return _pair(z.imag, -z.real)


def _isnan(z: Value) -> Value:
    return floats.isnan(z.real) | floats.isnan(z.imag)


def _absolute(z: Value) -> Value:
    return floats.hypot(z.real, z.imag)


def _angle(z: Value) -> Value:
    return z.imag.apply("math.atan2", z.real)


def _ordered(strictly: bool) -> Callable[[Value, Value], Value]:
    """NumPy orders by the real parts first, and nothing that has a NaN in either part."""

    def greater(a: Value, b: Value) -> Value:
        by_real = (a.real > b.real) & a.imag.eq(a.imag) & b.imag.eq(b.imag)
        return by_real | a.real.eq(b.real) & (a.imag > b.imag if strictly else a.imag >= b.imag)

    return greater


_greater, _at_least = _ordered(strictly=True), _ordered(strictly=False)


def _divide(a: Value, b: Value) -> Value:
    """Smith's method, which divides through by the larger part of `b`."""
    is_flat = abs(b.real) >= abs(b.imag)
    large, small = is_flat.select(b.real, b.imag), is_flat.select(b.imag, b.real)
    ratio = small / large
    scale = large.like(1) / (large + small * ratio)
    real = is_flat.select(a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = is_flat.select(a.imag - a.real * ratio, a.imag * ratio - a.real)
    return b.eq(0).select(_each(a, lambda x: x * math.inf), _pair(real * scale, imag * scale))


def _reciprocal(z: Value) -> Value:
    return _divide(z.like(1), z)


def _invert_power(z: Value) -> Value:
    """To NumPy a negative power of zero is NaN in both parts, unlike a quotient."""
    return z.eq(0).select(_each(z, lambda x: x.like(math.nan)), _reciprocal(z))


def _sign(z: Value) -> Value:
    length, unit = floats.scaled_hypot(z.real, z.imag)
    finite = _each(z, lambda x: length.eq(0).select(0, x / unit / length))
    x, y = (floats.isinf(part).select(_unit(part), 0) for part in (z.real, z.imag))
    infinite = (x.ne(0) & y.ne(0)).select(finite, _pair(x, y))
    return (x.ne(0) | y.ne(0)).select(infinite, finite)


def _unit(x: Value) -> Value:
    return x.like(1).apply("math.copysign", x)


def _sqrt(z: Value) -> Value:
    x, y = z.real, z.imag
    length, unit = floats.scaled_hypot(x, y)
    half = (abs(x) / unit + length) * 0.5
    large = half.apply("math.sqrt") * unit.apply("math.sqrt")
    small = z.eq(0).select(y, y / (large * 2))
    root = (x < 0).select(_pair(abs(small), large.apply("math.copysign", y)), _pair(large, small))
    return floats.isinf(y).select(_pair(y.like(math.inf), y), root)


def _is_steep(x: Value) -> Value:
    """Whether exp(x) is about to overflow, although its product with a sine may not."""
    return x > (x.dtype.exponent_bias - 1) * math.log(2)


def _exp(z: Value) -> Value:
    x, y = z.real, z.imag
    first = _is_steep(x).select(x * 0.5, x).apply("math.exp")
    second = _is_steep(x).select(first, 1)
    real = y.apply("math.cos") * first * second
    imag = y.eq(0).select(y, y.apply("math.sin") * first * second)
    is_limit = floats.isinf(x) & ~floats.isfinite(y)
    return is_limit.select(_pair(first, (x < 0).select(0, imag)), _pair(real, imag))


def _expm1(z: Value) -> Value:
    x, y = z.real, z.imag
    half = (y * 0.5).apply("math.sin")
    real = x.apply("math.expm1") * y.apply("math.cos") - half * half * 2
    return _pair(real, x.apply("math.exp") * y.apply("math.sin"))


def _log(z: Value) -> Value:
    length, unit = floats.scaled_hypot(z.real, z.imag)
    large, small = abs(z.real).max(abs(z.imag)), abs(z.real).min(abs(z.imag))
    # Near the unit circle, rounding the length would lose the digits of its logarithm.
    near = ((large - 1) * (large + 1) + small * small).apply("math.log1p") * 0.5
    far = length.apply("math.log") + unit.apply("math.log")
    return _pair(((large > 0.5) & (large < 2)).select(near, far), _angle(z))


def _hyperbolic(z: Value, *, is_odd: bool) -> Value:
    """`sinh` or `cosh`. A factor of exactly zero wins over one that is infinite or NaN."""
    x, y = z.real, z.imag
    is_steep, root = _is_steep(abs(x)), (abs(x) * 0.5).apply("math.exp")
    sinh = is_steep.select(root * _unit(x), x.apply("math.sinh"))
    cosh = is_steep.select(root, x.apply("math.cosh"))
    rest = is_steep.select(root * 0.5, 1)
    along, across = (sinh, cosh) if is_odd else (cosh, sinh)
    real, imag = along * y.apply("math.cos") * rest, across * y.apply("math.sin") * rest
    real = (along.eq(0) | floats.isinf(x) & ~floats.isfinite(y)).select(along, real)
    return _pair(real, (y.eq(0) | across.eq(0)).select(y.like(0) * _unit(y) * _unit(across), imag))


def _sinh(z: Value) -> Value:
    return _hyperbolic(z, is_odd=True)


def _cosh(z: Value) -> Value:
    return _hyperbolic(z, is_odd=False)


def _tanh(z: Value) -> Value:
    """Kahan's formula, which cancels nowhere."""
    x, y = z.real, z.imag
    tangent, sinh = y.apply("math.tan"), x.apply("math.sinh")
    weight = tangent * tangent + 1
    divisor = weight * sinh * sinh + 1
    real = x.eq(0).select(x, weight * x.apply("math.cosh") * sinh / divisor)
    near = _pair(real, y.eq(0).select(y, tangent / divisor))
    # Far out the real part rounds to 1, and the squares above could overflow.
    tail = floats.isinf(x).select(0, tangent / weight * 4 * (abs(x) * -2).apply("math.exp"))
    far = _pair((floats.isinf(x) | floats.isfinite(y)).select(_unit(x), math.nan), tail)
    return (abs(x) > x.dtype.fraction_bits * 0.4).select(far, near)


def power(base: Value, exponent: Value) -> Value:
    """Small whole exponents multiply, so that `1j ** 2` is exactly -1."""
    known = exponent.constant
    if known == 0.5:
        return _sqrt(base)
    if known == -1:
        return _reciprocal(base)
    if known is None:
        count = exponent.real
        is_whole = exponent.imag.eq(0) & count.eq(count.apply("math.trunc"))
        return control.choose(
            base.builder,
            is_whole & (abs(count) < _WHOLE_POWERS),
            lambda: _whole_power(base, count),
            lambda: _general_power(base, exponent),
        )
    if not abs(known) < _WHOLE_POWERS or known % 1:
        return _general_power(base, exponent)
    if known == 0:
        return base.like(1)
    product = base
    for bit in f"{abs(int(known)):b}"[1:]:
        product = product * product if bit == "0" else product * product * base
    return _invert_power(product) if known < 0 else product


def _whole_power(base: Value, count: Value) -> Value:
    bits = convert(base.builder, abs(count), INT32)
    product = base.like(1)
    for place in range((_WHOLE_POWERS - 1).bit_length()):
        # A product with 1 would turn an infinite part into NaN.
        grown = (bits & (1 << place) - 1).eq(0).select(base, product * base)
        product, base = (bits & 1 << place).ne(0).select(grown, product), base * base
    return (count < 0).select(_invert_power(product), product)


def _general_power(base: Value, exponent: Value) -> Value:
    of_zero = (exponent.real > 0).select(0, base.real.like(math.nan))
    return base.eq(0).select(_pair(of_zero, of_zero), _exp(exponent * _log(base)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "power": power,
    "negative": operator.neg,
    "positive": lambda z: z,
    "conjugate": lambda z: z.apply("complex.conj"),
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "absolute": _absolute,
    "angle": _angle,
    "sign": _sign,
    "square": lambda z: z * z,
    "reciprocal": _reciprocal,
    "sqrt": _sqrt,
    "exp": _exp,
    "exp2": lambda z: _exp(_each(z, lambda x: x * math.log(2))),
    "expm1": _expm1,
    "log": _log,
    "log2": lambda z: _each(_log(z), lambda x: x * math.log2(math.e)),
    "log10": lambda z: _each(_log(z), lambda x: x * math.log10(math.e)),
    "log1p": lambda z: _log(_pair(z.real + 1, z.imag)),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": lambda z: _over_i(_sinh(_times_i(z))),
    "cos": lambda z: _cosh(_times_i(z)),
    "tan": lambda z: _over_i(_tanh(_times_i(z))),
    "rint": lambda z: _each(z, lambda x: x.apply("math.roundeven")),
    "round": lambda z: _each(z, lambda x: x.apply("math.roundeven")),
    "equal": Value.eq,
    "not_equal": Value.ne,
    "greater": _greater,
    "greater_equal": _at_least,
    "less": lambda a, b: _greater(b, a),
    "less_equal": lambda a, b: _at_least(b, a),
    "maximum": lambda a, b: (_isnan(a) | _at_least(a, b)).select(a, b),
    "minimum": lambda a, b: (_isnan(a) | _at_least(b, a)).select(a, b),
    "fmax": lambda a, b: (_isnan(b) | _at_least(a, b)).select(a, b),
    "fmin": lambda a, b: (_isnan(b) | _at_least(b, a)).select(a, b),
    "isnan": _isnan,
    "isinf": lambda z: floats.isinf(z.real) | floats.isinf(z.imag),
    "isfinite": lambda z: floats.isfinite(z.real) & floats.isfinite(z.imag),
}
