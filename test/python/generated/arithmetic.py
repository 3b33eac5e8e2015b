"""The scalar ops of `arith`, `math` and `complex` that generated programs come to.

An integer is a Python int in the signed range of its type, so true is -1. A float is a Python float
that its type can hold.
"""

import functools
import math
import operator
import struct
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

_FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}


def _bits(type_: str) -> int:
    return 64 if type_ == "index" else int(type_[1:])


@functools.cache
def fit(type_: str) -> Callable[[Any], Any]:
    """Wraps or rounds a number to a type."""
    if type_.startswith("complex"):
        return (lambda z: complex(np.complex64(z))) if "f32" in type_ else complex
    if type_ == "f64":
        return float
    if narrow := _FLOATS.get(type_):
        return lambda x: float(narrow(float(x)))
    half = 1 << _bits(type_) - 1
    return lambda n: (int(n) + half) % (2 * half) - half


def literal(text: str, type_: str) -> Any:
    if text.startswith("0x"):
        code = {"f16": ">e", "f64": ">d"}.get(type_, ">f")
        return struct.unpack(code, bytes.fromhex(text[2:]).ljust(struct.calcsize(code), b"\0"))[0]
    return fit(type_)(int(text) if type_[0] == "i" else float(text))


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _shift_left(a: int, b: int) -> int:
    """A shift that is too long gives poison, which a later `select` discards."""
    return a << b % 64


_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_SIGNED = {
    **dict.fromkeys(["addi", "addf", "add"], operator.add),
    **dict.fromkeys(["subi", "subf"], operator.sub),
    **dict.fromkeys(["muli", "mulf", "mul"], operator.mul),
    **dict.fromkeys(["negf", "neg"], operator.neg),
    **dict.fromkeys(["maxsi", "maxs", "maximumf", "maxnumf"], max),
    **dict.fromkeys(["minsi", "mins", "minimumf", "minnumf"], min),
    **dict.fromkeys(["extsi", "trunci", "index_cast", "sitofp", "extf", "truncf"], operator.pos),
    **dict.fromkeys(["fptosi", "fptoui", "trunc"], math.trunc),
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": _shift_left,
    "shrsi": lambda a, b: a >> b % 64,
    "divsi": _quotient,
    "remsi": lambda a, b: a - b * _quotient(a, b),
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "divf": operator.truediv,
    "remf": math.fmod,
    "floor": math.floor,
    "ceil": math.ceil,
    "absf": abs,
    "copysign": math.copysign,
    "select": lambda test, a, b: a if test else b,
    "create": complex,
    "conj": complex.conjugate,
    "re": lambda z: z.real,
    "im": lambda z: z.imag,
    **{sign + name: test for name, test in _COMPARISONS.items() for sign in ("", "s", "o")},
    "une": operator.ne,
}
_UNSIGNED = {
    **dict.fromkeys(["maxui", "maxu"], max),
    **dict.fromkeys(["minui", "minu"], min),
    **dict.fromkeys(["extui", "uitofp"], operator.pos),
    "divui": operator.floordiv,
    "remui": operator.mod,
    "shrui": _SIGNED["shrsi"],
    **{f"u{name}": _COMPARISONS[name] for name in ("lt", "le", "gt", "ge")},
}


@functools.cache
def operation(name: str, operand_type: str, result_type: str) -> Callable[..., Any]:
    """The function of an op without its dialect, of a comparison's predicate, or of a combiner."""
    result = fit(result_type)
    if function := _SIGNED.get(name):
        return lambda *operands: result(function(*operands))
    function, modulus = _UNSIGNED[name], 1 << _bits(operand_type)
    return lambda *operands: result(function(*(x % modulus for x in operands)))
