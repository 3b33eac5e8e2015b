"""Checks scalar arguments, and packs them into slots."""

import math
import struct
from typing import Any

import numpy as np

from tileflow.errors import ArgumentError
from tileflow.manifest import Parameter

FORMATS = {
    "bool": "?7x",
    "int8": "b7x",
    "int16": "h6x",
    "int32": "i4x",
    "int64": "q",
    "uint8": "B7x",
    "uint16": "H6x",
    "uint32": "I4x",
    "uint64": "Q",
    "float16": "e6x",
    "bfloat16": "H6x",
    "float32": "f4x",
    "float64": "d",
    "complex64": "f4xf4x",
    "complex128": "dd",
}
"""How `struct` fills the slots of each type. It refuses a value that is out of range."""

_ACCEPTED: dict[str, tuple[Any, str]] = {
    "bool": (int, "a bool"),
    "float": (int | float, "a real number"),
    "bfloat": (int | float, "a real number"),
    "complex": (int | float | complex, "a number"),
}


def bfloat16_bits(value: float) -> int:
    """Round to the nearest bfloat16, in one step."""
    value = float(value)
    if math.isfinite(value):
        last_place = max(math.frexp(value)[1] - 8, -133)
        value = math.copysign(math.ldexp(round(math.ldexp(value, -last_place)), last_place), value)
    return int.from_bytes(struct.pack("<f", value)[2:], "little")


def pack(dtype: str, value: Any) -> bytes:
    """Return the slot that holds `value`, or the two of a complex number."""
    if "complex" in dtype:
        return struct.pack("<" + FORMATS[dtype], value.real, value.imag)
    return struct.pack("<" + FORMATS[dtype], bfloat16_bits(value) if dtype == "bfloat16" else value)


def check(parameter: Parameter, value: Any) -> Any:
    """Return `value` as a Python number that the parameter's type can hold."""
    name, dtype = parameter.name, parameter.dtype
    if (shape := getattr(value, "shape", None)) is not None and hasattr(value, "item"):
        if shape != ():
            raise ArgumentError(
                f"'{name}' is an array of shape {tuple(shape)}, but must be a scalar ({dtype})"
            )
        value = value.item()

    accepted, wanted = _ACCEPTED.get(dtype.rstrip("0123456789"), (int, "an integer"))
    if not isinstance(value, accepted):
        found = f"the float {value}" if isinstance(value, float) else f"a {type(value).__name__}"
        raise ArgumentError(f"'{name}' is {found}, but must be {wanted} ({dtype})")
    if dtype == "bool" and value not in (0, 1):
        raise ArgumentError(f"'{name}' is {value}, but must be True or False")

    try:
        pack(dtype, value)
    except (OverflowError, struct.error):
        limits = f", from {np.iinfo(dtype).min} to {np.iinfo(dtype).max}" if "int" in dtype else ""
        raise ArgumentError(f"'{name}' is {value}, but must fit {dtype}{limits}") from None
    return value
