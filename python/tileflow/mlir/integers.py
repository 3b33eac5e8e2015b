"""Integer functions with NumPy's results at the edges. None traps or yields poison.

The operands of each share one type.
"""

from __future__ import annotations

from tileflow.mlir import control
from tileflow.mlir.builder import Value
from tileflow.mlir.casts import convert
from tileflow.mlir.types import INDEX, unsigned


def _safe_divisor(y: Value) -> Value:
    """`y`, or 1 where dividing by it could trap."""
    if y.constant is not None:
        return y.like(1) if y.constant in (0, -1) else y
    return (y.eq(0) | y.eq(-1) if y.dtype.kind == "i" else y.eq(0)).select(1, y)


def floor_divide(x: Value, y: Value) -> Value:
    """Gives 0 for a divisor of 0, and wraps on overflow."""
    is_signed = x.dtype.kind == "i"
    divisor = _safe_divisor(y)
    quotient = x.apply("arith.floordivsi", divisor) if is_signed else x / divisor
    # For the two divisors that were replaced, the result is x * 0 or x * -1.
    return quotient if divisor is y else divisor.eq(y).select(quotient, x * y)


def fmod(x: Value, y: Value) -> Value:
    """Takes the sign of `x`, and is 0 for a divisor of 0."""
    return x % _safe_divisor(y)


def remainder(x: Value, y: Value) -> Value:
    """Takes the sign of `y`, and is 0 for a divisor of 0."""
    rest = fmod(x, y)
    if x.dtype.kind != "i":
        return rest
    if y.constant is not None and y.constant > 0:
        return (rest < 0).select(rest + y, rest)
    return (rest.ne(0) & (rest ^ y < 0)).select(rest + y, rest)


def _shift_fits(count: Value) -> Value:
    return (count >= 0) & (count < count.dtype.bits)


def left_shift(x: Value, count: Value) -> Value:
    """A count that is negative or too large shifts every bit out."""
    last = x.dtype.bits - 1
    if count.constant is not None and 0 <= count.constant <= last:
        return x << count
    return _shift_fits(count).select(x << (count & last), 0)


def right_shift(x: Value, count: Value) -> Value:
    """A count that is negative or too large leaves only the sign."""
    last = x.dtype.bits - 1
    if count.constant is not None and 0 <= count.constant <= last:
        return x >> count
    return _shift_fits(count).select(x >> (count & last), x >> last if x.dtype.kind == "i" else 0)


def power(base: Value, exponent: Value) -> Value:
    """A negative exponent, which NumPy refuses, gives the true power rounded toward zero."""
    if exponent.constant is not None and exponent.constant >= 0:
        return _constant_power(base, int(exponent.constant))
    if base.dtype == INDEX:
        # As one operation, a size such as R**K equals itself and can be told to the caller.
        return base.apply("math.ipowi", exponent)

    def step(state: list[Value]) -> list[Value]:
        result, square, bits = state
        return [(bits & 1).ne(0).select(result * square, result), square * square, bits >> 1]

    start = [base.like(1), base, exponent]
    result = control.repeat(base.builder, start, lambda state: state[2] > 0, step)[0]
    if base.dtype.kind != "i":
        return result
    inverse = abs(base).eq(1).select((exponent & 1).ne(0).select(base, 1), 0)
    return (exponent < 0).select(inverse, result)


def _constant_power(base: Value, exponent: int) -> Value:
    if exponent < 2:
        return base if exponent else base.like(1)
    root = _constant_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


def _magnitude(x: Value) -> Value:
    return convert(x.builder, abs(x), unsigned(x.dtype.bits))


def gcd(x: Value, y: Value) -> Value:
    """Euclid's algorithm, on magnitudes."""
    result, _ = control.repeat(
        x.builder,
        [_magnitude(x), _magnitude(y)],
        lambda pair: pair[1].ne(0),
        lambda pair: [pair[1], fmod(pair[0], pair[1])],
    )
    return convert(x.builder, result, x.dtype)


def lcm(x: Value, y: Value) -> Value:
    """Wraps on overflow."""
    left, right = _magnitude(x), _magnitude(y)
    return convert(x.builder, floor_divide(left, gcd(left, right)) * right, x.dtype)
