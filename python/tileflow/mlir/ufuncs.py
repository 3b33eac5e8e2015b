"""NumPy's elementwise functions, by NumPy's names: their types, and the code for each."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tileflow.mlir import complexes, floats, integers, types
from tileflow.mlir.builder import Builder, Scalar, Value
from tileflow.mlir.casts import common_type, convert, dtype_of, truth
from tileflow.mlir.types import BOOL, FLOAT32, FLOAT64, INDEX, INT8, INT64, UINT64, DType

type _Kernel = Callable[..., Value]


@dataclass(frozen=True)
class _Ufunc:
    arity: int
    emit: Callable[[Builder, Sequence[Scalar]], Scalar]


def exists(name: str) -> bool:
    """Whether `call` or `call_pair` knows `name`."""
    return name in _UFUNCS or name in _PAIRS


def call(b: Builder, name: str, *operands: Scalar) -> Scalar:
    """Emits a function that has one result, in the type that NumPy gives it."""
    if name in _PAIRS:
        raise b.error(f"'{name}' has two results; assign them to two names")
    _check_arity(b, name, _UFUNCS[name].arity, operands)
    if _any_complex(operands) and name not in _TAKE_ANY_TYPE:
        return _call_complex(b, name, operands)
    return _UFUNCS[name].emit(b, operands)


def call_pair(b: Builder, name: str, *operands: Scalar) -> tuple[Scalar, Scalar]:
    """Calls one of the functions that have two results."""
    if name not in _PAIRS:
        raise b.error(f"'{name}' does not have two results")
    _check_arity(b, name, _PAIRS[name], operands)
    if _any_complex(operands):
        raise b.error(f"'{name}' is not supported on complex numbers")
    if name == "divmod":
        return call(b, "floor_divide", *operands), call(b, "remainder", *operands)
    dtype = _float_type(operands)
    x = convert(b, operands[0], _widened(dtype))
    if name == "frexp":
        mantissa, exponent = floats.frexp(x)
        return convert(b, mantissa, dtype), exponent
    fraction, whole = floats.modf(x)
    return convert(b, fraction, dtype), convert(b, whole, dtype)


def _any_complex(operands: Sequence[Scalar]) -> bool:
    return any(dtype_of(operand).is_complex for operand in operands)


def _call_complex(b: Builder, name: str, operands: Sequence[Scalar]) -> Value:
    if name == "float_power":
        return _run(b, complexes.power, operands, types.COMPLEX128)
    if name not in complexes.FUNCTIONS:
        raise b.error(f"'{name}' is not supported on complex numbers")
    return _run(b, complexes.FUNCTIONS[name], operands, common_type(*operands))


def _check_arity(b: Builder, name: str, arity: int, operands: Sequence[Scalar]) -> None:
    if len(operands) != arity:
        raise b.error(f"'{name}' takes {arity} arguments, but has {len(operands)}")


def _float_type(operands: Sequence[Scalar]) -> DType:
    dtypes = [dtype_of(operand) for operand in operands]
    return types.promote(*map(types.floating, dtypes))


def _widened(dtype: DType) -> DType:
    return FLOAT32 if dtype.is_float and dtype.bits < 32 else dtype


def _run(b: Builder, kernel: _Kernel, operands: Sequence[Scalar], dtype: DType) -> Value:
    return kernel(*(convert(b, operand, dtype) for operand in operands))


def _wide(kernel: _Kernel) -> _Kernel:
    """Makes a kernel of several steps round once, by running 16-bit floats in float32."""

    def run(*operands: Value) -> Value:
        b, dtype = operands[0].builder, operands[0].dtype
        return convert(b, _run(b, kernel, operands, _widened(dtype)), dtype)

    return run


def _op(name: str) -> _Kernel:
    return lambda x, *others: x.apply(name, *others)


def _floating(arity: int, kernel: _Kernel) -> _Ufunc:
    """A function that turns integers into floats."""
    return _Ufunc(arity, lambda b, operands: _run(b, kernel, operands, _float_type(operands)))


def _typed(
    arity: int, on_integer: _Kernel, on_float: _Kernel | None, on_bool: _Kernel | None = None
) -> _Ufunc:
    """A function that computes in the common type of its operands."""

    def emit(b: Builder, operands: Sequence[Scalar]) -> Value:
        dtype = common_type(*operands)
        if dtype.is_float:
            if on_float is None:
                found = " and ".join(dtype_of(operand).name for operand in operands)
                raise b.error(f"this operation needs a common integer type, but has {found}")
            return _run(b, on_float, operands, dtype)
        if dtype == BOOL and on_bool is not None:
            return _run(b, on_bool, operands, dtype)
        if dtype.kind == "b":
            dtype = INDEX if dtype.weak else INT8
        for operand in operands:
            if isinstance(operand, int) and not dtype.lowest <= operand <= dtype.highest:
                raise b.error(f"{operand} is out of range for {dtype.name}; cast the other operand")
        return _run(b, on_integer, operands, dtype)

    return _Ufunc(arity, emit)


def _uniform(arity: int, kernel: _Kernel, on_bool: _Kernel | None = None) -> _Ufunc:
    return _typed(arity, kernel, kernel, on_bool)


def _comparison(compare: _Kernel) -> _Ufunc:
    """Integers are compared by value, whatever their types."""

    def emit(b: Builder, operands: Sequence[Scalar]) -> Value:
        dtype = common_type(*operands)
        result = types.PYTHON_BOOL if dtype.weak else BOOL
        if any(dtype_of(operand).is_float for operand in operands):
            return convert(b, _run(b, compare, operands, dtype), result)
        for candidate in (dtype, INT64, UINT64):
            if not candidate.is_float and all(_fits(operand, candidate) for operand in operands):
                return convert(b, _run(b, compare, operands, candidate), result)
        # No type holds both, but a negative operand alone decides the outcome.
        signs = [_sign_in_int64(b, operand) for operand in operands]
        negative = signs[0].min(signs[1]) < 0
        return negative.select(compare(*signs), _run(b, compare, operands, UINT64))

    return _Ufunc(2, emit)


def _fits(scalar: Scalar, dtype: DType) -> bool:
    if isinstance(scalar, Value):
        return dtype.lowest <= scalar.dtype.lowest and scalar.dtype.highest <= dtype.highest
    return dtype.lowest <= scalar <= dtype.highest


def _sign_in_int64(b: Builder, scalar: Scalar) -> Value:
    return convert(b, scalar if _fits(scalar, INT64) else 0, INT64).min(0)


def _logical(arity: int, kernel: _Kernel) -> _Ufunc:
    return _Ufunc(arity, lambda b, operands: _run(b, kernel, operands, BOOL))


def _divide(b: Builder, operands: Sequence[Scalar]) -> Value:
    dtype = common_type(*operands)
    if not dtype.is_float:
        dtype = types.PYTHON_FLOAT if dtype.weak else FLOAT64
    return _run(b, operator.truediv, operands, dtype)


def _float_power(base: Value, exponent: Value) -> Value:
    match exponent.constant:
        case 1:
            return base
        case 2:
            return base * base
        case 0.5:
            return base.apply("math.sqrt")
        case -1:
            return base.like(1) / base
    return base.apply("math.powf", exponent)


def _power(b: Builder, operands: Sequence[Scalar]) -> Scalar:
    base, exponent = operands
    if dtype_of(base).weak and isinstance(exponent, int) and exponent < 0:
        exponent = float(exponent)
    return _typed(2, integers.power, _float_power).emit(b, (base, exponent))


def _ldexp(b: Builder, operands: Sequence[Scalar]) -> Value:
    shift = convert(b, operands[1], INT64)
    return _run(b, _wide(lambda x: floats.ldexp(x, shift)), operands[:1], _float_type(operands[:1]))


def _sign(x: Value) -> Value:
    if x.dtype.is_float:
        return (x > 0).select(1, (x < 0).select(-1, abs(x)))
    return x.min(1).max(-1) if x.dtype.kind == "i" else x.min(1)


def _where(b: Builder, operands: Sequence[Scalar]) -> Value:
    return _run(b, truth(b, operands[0]).select, operands[1:], common_type(*operands[1:]))


def _same(x: Value) -> Value:
    return x


_PAIRS = {"divmod": 2, "modf": 1, "frexp": 1}
_TAKE_ANY_TYPE = {"where", "logical_and", "logical_or", "logical_xor", "logical_not"}

_UFUNCS: dict[str, _Ufunc] = {
    "add": _uniform(2, operator.add, operator.or_),
    "subtract": _uniform(2, operator.sub),
    "multiply": _uniform(2, operator.mul, operator.and_),
    "divide": _Ufunc(2, _divide),
    "floor_divide": _typed(2, integers.floor_divide, _wide(floats.floor_divide)),
    "remainder": _typed(2, integers.remainder, _wide(floats.remainder)),
    "fmod": _typed(2, integers.fmod, _wide(operator.mod)),
    "power": _Ufunc(2, _power),
    "float_power": _Ufunc(2, lambda b, operands: _run(b, _float_power, operands, FLOAT64)),
    "negative": _uniform(1, operator.neg),
    "positive": _uniform(1, _same, _same),
    "conjugate": _uniform(1, _same, _same),
    "real": _uniform(1, _same, _same),
    "imag": _uniform(1, lambda x: x.like(0)),
    "angle": _floating(1, lambda x: x.like(0).apply("math.atan2", x)),
    "absolute": _uniform(1, abs, _same),
    "sign": _uniform(1, _sign),
    "square": _uniform(1, lambda x: x * x),
    "reciprocal": _typed(1, lambda x: integers.power(x, x.like(-1)), lambda x: x.like(1) / x),
    "gcd": _typed(2, integers.gcd, None),
    "lcm": _typed(2, integers.lcm, None),
    "maximum": _uniform(2, Value.max, operator.or_),
    "minimum": _uniform(2, Value.min, operator.and_),
    "fmax": _typed(2, Value.max, _op("arith.maxnumf"), operator.or_),
    "fmin": _typed(2, Value.min, _op("arith.minnumf"), operator.and_),
    "clip": _uniform(3, lambda x, low, high: x.max(low).min(high)),
    "where": _Ufunc(3, _where),
    "bitwise_and": _typed(2, operator.and_, None, operator.and_),
    "bitwise_or": _typed(2, operator.or_, None, operator.or_),
    "bitwise_xor": _typed(2, operator.xor, None, operator.xor),
    "invert": _typed(1, operator.invert, None, operator.invert),
    "left_shift": _typed(2, integers.left_shift, None),
    "right_shift": _typed(2, integers.right_shift, None),
    "logical_and": _logical(2, operator.and_),
    "logical_or": _logical(2, operator.or_),
    "logical_xor": _logical(2, operator.xor),
    "logical_not": _logical(1, operator.invert),
    "equal": _comparison(Value.eq),
    "not_equal": _comparison(Value.ne),
    "less": _comparison(operator.lt),
    "less_equal": _comparison(operator.le),
    "greater": _comparison(operator.gt),
    "greater_equal": _comparison(operator.ge),
    "floor": _typed(1, _same, _op("math.floor"), _same),
    "ceil": _typed(1, _same, _op("math.ceil"), _same),
    "trunc": _typed(1, _same, _op("math.trunc"), _same),
    "round": _typed(1, _same, _op("math.roundeven")),
    "rint": _floating(1, _op("math.roundeven")),
    "fabs": _floating(1, abs),
    "copysign": _floating(2, _op("math.copysign")),
    "arctan2": _floating(2, _op("math.atan2")),
    "deg2rad": _floating(1, _wide(lambda x: x * (math.pi / 180))),
    "rad2deg": _floating(1, _wide(lambda x: x * (180 / math.pi))),
    "hypot": _floating(2, _wide(floats.hypot)),
    "logaddexp": _floating(2, _wide(floats.logaddexp)),
    "logaddexp2": _floating(2, _wide(floats.logaddexp2)),
    "heaviside": _floating(2, floats.heaviside),
    "nextafter": _floating(2, floats.nextafter),
    "spacing": _floating(1, floats.spacing),
    "ldexp": _Ufunc(2, _ldexp),
    "isnan": _floating(1, floats.isnan),
    "isinf": _floating(1, floats.isinf),
    "isfinite": _floating(1, floats.isfinite),
    "signbit": _floating(1, floats.signbit),
}
for _name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt"):
    _UFUNCS[_name] = _floating(1, _op(f"math.{_name}"))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _UFUNCS[_name] = _floating(1, _op(f"math.{_name}"))
    _UFUNCS[f"arc{_name}"] = _floating(1, _op(f"math.a{_name}"))
# NumPy lacks these, but Python's `math` or C has them.
for _name in ("erf", "erfc", "rsqrt"):
    _UFUNCS[_name] = _floating(1, _op(f"math.{_name}"))
_UFUNCS["fma"] = _floating(3, _op("math.fma"))
