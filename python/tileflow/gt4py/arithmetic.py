"""GTIR's functions of numbers. They mean what NumPy's do."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tileflow.mlir import integers, types, ufuncs
from tileflow.mlir.builder import Number, Value
from tileflow.mlir.casts import convert
from tileflow.mlir.types import BOOL, FLOAT64, DType

_PREDICATES = {
    "eq": "equal",
    "not_eq": "not_equal",
    **{name: name for name in ("less", "less_equal", "greater", "greater_equal")},
    **{name: name for name in ("isfinite", "isinf", "isnan")},
}
_EXACT = {
    "plus": "add",
    "minus": "subtract",
    "multiplies": "multiply",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "neg": "negative",
    "abs": "absolute",
    "not_": "invert",
    "and_": "bitwise_and",
    "or_": "bitwise_or",
    "xor_": "bitwise_xor",
    **{name: name for name in ("minimum", "maximum", "fmod", "floor", "ceil", "trunc")},
    **_PREDICATES,
}
_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_OTHERS = ("divides", "power", "gamma", "sqrt", "cbrt", "exp", "log")

NAMES = frozenset([*_EXACT, *_OTHERS, *_CIRCULAR, *(f"arc{name}" for name in _CIRCULAR)])

# Lanczos's coefficients for g = 7.
_LANCZOS = (
    0.99999999999980993, 676.5203681218851, -1259.1392167224028, 771.32342877765313,
    -176.61502916214059, 12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6,
    1.5056327351493116e-7,
)  # fmt: skip


def result_type(name: str, operands: Sequence[DType]) -> DType:
    """GT4Py's rule: operands agree in type, except for an exponent."""
    if name in _PREDICATES:
        return BOOL
    return operands[0] if name == "power" else types.promote(*operands)


def fold(name: str, operands: Sequence[tuple[Number, DType]]) -> Number | None:
    """The result for constants, if every target would give the same."""
    if name not in _EXACT:
        return None
    with np.errstate(all="ignore"):
        typed = [np.dtype(dtype.name).type(number) for number, dtype in operands]
        result: Number = getattr(np, _EXACT[name])(*typed).item()
    return result


def emit(name: str, operands: Sequence[Value], dtype: DType) -> Value:
    """Emits one of `NAMES`. None traps, because a result that is discarded may be of any data."""
    b = operands[0].builder
    if name == "gamma":
        return convert(b, _gamma(convert(b, operands[0], FLOAT64)), dtype)
    if name == "divides" or (name == "power" and dtype.is_float):
        operands = [convert(b, operand, dtype) for operand in operands]
    if name == "divides" and not dtype.is_float:
        # Towards zero, as in GT4Py's compiled backends.
        return integers.floor_divide(operands[0] - integers.fmod(*operands), operands[1])
    ufunc = "divide" if name == "divides" else _EXACT.get(name, name)
    return convert(b, ufuncs.call(b, ufunc, *operands), dtype)


def _gamma(x: Value) -> Value:
    is_reflected = x < 0.5
    z = is_reflected.select(-x, x - 1).min(200)
    series = x.like(_LANCZOS[0])
    for i, coefficient in enumerate(_LANCZOS[1:], 1):
        series = series + x.like(coefficient) / (z + i)
    # In two halves, because the whole power overflows before the result does.
    half = (z + 7.5).apply("math.powf", z * 0.5 + 0.25)
    direct = half * (-z - 7.5).apply("math.exp") * half * series * math.sqrt(2 * math.pi)

    nearest = x.apply("math.roundeven")
    sine = ((x - nearest) * math.pi).apply("math.sin")
    reflected = x.like(math.pi) / ((nearest % 2).eq(0).select(sine, -sine) * direct)
    pole = x.eq(0).select(x.like(1) / x, math.nan)
    return is_reflected.select(x.eq(nearest).select(pole, reflected), direct)
