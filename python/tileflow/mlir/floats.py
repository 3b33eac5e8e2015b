"""Floating-point functions that the `arith` and `math` dialects lack.

Each takes and gives float32 or float64, except where it says otherwise.
"""

from __future__ import annotations

import math

from tileflow.mlir.builder import Value
from tileflow.mlir.casts import convert, reinterpret
from tileflow.mlir.types import INT32, INT64, signed


def _bits(x: Value) -> Value:
    return reinterpret(x, signed(x.dtype.bits))


def _copysign(magnitude: Value, sign: Value) -> Value:
    return magnitude.apply("math.copysign", sign)


def isnan(x: Value) -> Value:
    """Works in every float type."""
    return x.ne(x)


def isinf(x: Value) -> Value:
    """Works in every float type."""
    return abs(x).eq(math.inf)


def isfinite(x: Value) -> Value:
    """Works in every float type."""
    return abs(x) < math.inf


def signbit(x: Value) -> Value:
    """Works in every float type, and tells -0.0 from 0.0."""
    return _bits(x) < 0


def remainder(x: Value, y: Value) -> Value:
    """Takes the sign of `y`, even when it is zero."""
    rest = x % y
    moved = ((rest < 0) ^ (y < 0)).select(rest + y, rest)
    return rest.eq(0).select(_copysign(rest, y), moved)


def floor_divide(x: Value, y: Value) -> Value:
    """Agrees with `remainder`, which floor(x / y) does not: 1 // 0.1 is 9."""
    rest = x % y
    quotient = (x - rest) / y
    quotient = (rest.ne(0) & ((rest < 0) ^ (y < 0))).select(quotient - 1, quotient)
    whole = quotient.apply("math.floor")
    whole = (quotient - whole > 0.5).select(whole + 1, whole)
    return y.eq(0).select(x / y, quotient.eq(0).select(_copysign(quotient, x / y), whole))


def scaled_hypot(x: Value, y: Value) -> tuple[Value, Value]:
    """Two factors of `hypot`, of which the second is a power of two. Neither overflows."""
    # Scaling by a power of two is exact, and keeps the squares in range.
    limit = 2.0 ** (x.dtype.exponent_bias // 3)
    factor = 2.0 ** (x.dtype.exponent_bias * 3 // 4)
    size = abs(x) + abs(y)

    def by_size(huge: float, tiny: float) -> Value:
        return (size > limit).select(huge, (size < 1 / limit).select(tiny, x.like(1)))

    u, v = x * by_size(1 / factor, factor), y * by_size(1 / factor, factor)
    length = (u * u + v * v).apply("math.sqrt")
    return (isinf(x) | isinf(y)).select(math.inf, length), by_size(factor, 1 / factor)


def hypot(x: Value, y: Value) -> Value:
    """Overflows only if the result does, and is infinite if an operand is, even beside NaN."""
    length, unit = scaled_hypot(x, y)
    return length * unit


def logaddexp(x: Value, y: Value) -> Value:
    """Equal operands are a case of their own, because they may be infinite."""
    tail = (-abs(x - y)).apply("math.exp").apply("math.log1p")
    return x.eq(y).select(x + math.log(2), x.max(y) + tail)


def logaddexp2(x: Value, y: Value) -> Value:
    """As `logaddexp`, in base 2."""
    tail = (-abs(x - y)).apply("math.exp2").apply("math.log1p") * math.log2(math.e)
    return x.eq(y).select(x + 1, x.max(y) + tail)


def heaviside(x: Value, at_zero: Value) -> Value:
    """Works in every float type, and passes NaN on."""
    return x.eq(0).select(at_zero, (x > 0).select(1, (x < 0).select(0, x)))


def nextafter(x: Value, y: Value) -> Value:
    """Works in every float type."""
    bits = _bits(x)
    stepped = reinterpret(((x < y) ^ (x < 0)).select(bits + 1, bits - 1), x.dtype)
    tiniest = _copysign(reinterpret(bits.like(1), x.dtype), y)
    moved = x.eq(y).select(y, x.eq(0).select(tiniest, stepped))
    return (isnan(x) | isnan(y)).select(math.nan, moved)


def spacing(x: Value) -> Value:
    """Works in every float type. NumPy measures away from zero, except in float16."""
    upward = x.like(math.inf)
    toward = upward if x.dtype.mlir == "f16" else (x < 0).select(-math.inf, upward)
    return isinf(x).select(math.nan, nextafter(x, toward) - x)


def modf(x: Value) -> tuple[Value, Value]:
    """The fraction and the whole part, both with the sign of `x`."""
    whole = x.apply("math.trunc")
    return _copysign(isinf(x).select(0, x - whole), x), whole


def frexp(x: Value) -> tuple[Value, Value]:
    """The exponent is int32."""
    fraction_bits, bias = x.dtype.fraction_bits, x.dtype.exponent_bias
    field = (2 * bias + 1) << fraction_bits
    subnormal = abs(x) < 2.0 ** (1 - bias)
    bits = _bits(subnormal.select(x * 2.0**fraction_bits, x))
    exponent = ((bits & field) >> fraction_bits) - (bias - 1)
    exponent = subnormal.select(exponent - fraction_bits, exponent)
    mantissa = reinterpret(bits & ~field | (bias - 1) << fraction_bits, x.dtype)
    ordinary = isfinite(x) & x.ne(0)
    return ordinary.select(mantissa, x), convert(x.builder, ordinary.select(exponent, 0), INT32)


def ldexp(x: Value, shift: Value) -> Value:
    """`shift` is int64."""
    b, fraction_bits, bias = x.builder, x.dtype.fraction_bits, x.dtype.exponent_bias
    mantissa, exponent = frexp(x)
    reach = bias + fraction_bits + 3
    total = convert(b, exponent, INT64) + shift.max(-2 * reach).min(2 * reach)
    total = convert(b, total.max(-reach).min(reach), signed(x.dtype.bits))
    # Each half of the exponent is in range, and only the second product rounds.
    for part in (total >> 1, total - (total >> 1)):
        mantissa = mantissa * reinterpret(part + bias << fraction_bits, x.dtype)
    return mantissa
