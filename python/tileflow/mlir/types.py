"""Scalar types, and NumPy 2's rules for promoting them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Literal


@dataclass(frozen=True)
class DType:
    """A scalar type. A weak one is Python's, and gives way to a NumPy type of its kind."""

    name: str
    kind: Literal["b", "i", "u", "f", "c"]
    bits: int
    mlir: str
    weak: bool = False

    @property
    def is_float(self) -> bool:
        """Whether this is a real floating-point type."""
        return self.kind == "f"

    @property
    def is_complex(self) -> bool:
        """Whether this is a complex type."""
        return self.kind == "c"

    @property
    def is_inexact(self) -> bool:
        """Whether this is a floating-point type, real or complex."""
        return self.kind in "fc"

    @property
    def part(self) -> DType:
        """The type of the real part."""
        return _PARTS.get(self, self)

    @property
    def is_integer(self) -> bool:
        """Whether this is a signed or unsigned integer type, which bool is not."""
        return self.kind in "iu"

    @property
    def lowest(self) -> int | float:
        """The identity of `maximum`."""
        if self.is_float:
            return float("-inf")
        return -(1 << self.bits - 1) if self.kind == "i" else 0

    @property
    def highest(self) -> int | float:
        """The identity of `minimum`."""
        if self.is_float:
            return float("inf")
        return (1 << self.bits - (self.kind == "i")) - 1

    @property
    def fraction_bits(self) -> int:
        """The stored bits of a float's significand."""
        return {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[self.mlir]

    @property
    def exponent_bias(self) -> int:
        """Also the exponent of the largest finite float."""
        return (1 << self.bits - self.fraction_bits - 2) - 1

    @property
    def largest_finite(self) -> float:
        """The last float before infinity."""
        return (2 - 2.0**-self.fraction_bits) * 2.0**self.exponent_bias


def signed(bits: int) -> DType:
    """The signed integer type of a width."""
    return DType(f"int{bits}", "i", bits, f"i{bits}")


def unsigned(bits: int) -> DType:
    """The unsigned integer type of a width. MLIR tells it apart only by the operations used."""
    return DType(f"uint{bits}", "u", bits, f"i{bits}")


BOOL = DType("bool", "b", 1, "i1")
INT8, INT32, INT64 = signed(8), signed(32), signed(64)
UINT64 = unsigned(64)
FLOAT16 = DType("float16", "f", 16, "f16")
BFLOAT16 = DType("bfloat16", "f", 16, "bf16")
FLOAT32 = DType("float32", "f", 32, "f32")
FLOAT64 = DType("float64", "f", 64, "f64")
COMPLEX64 = DType("complex64", "c", 64, "complex<f32>")
COMPLEX128 = DType("complex128", "c", 128, "complex<f64>")

PYTHON_BOOL = DType("bool", "b", 1, "i1", weak=True)
INDEX = DType("int", "i", 64, "index", weak=True)
PYTHON_FLOAT = DType("float", "f", 64, "f64", weak=True)
PYTHON_COMPLEX = DType("complex", "c", 128, "complex<f64>", weak=True)

BY_NAME = {
    dtype.name: dtype
    for dtype in (
        BOOL,
        *(make(bits) for make in (signed, unsigned) for bits in (8, 16, 32, 64)),
        FLOAT16,
        BFLOAT16,
        FLOAT32,
        FLOAT64,
        COMPLEX64,
        COMPLEX128,
    )
}

_CATEGORY = {"b": 0, "i": 1, "u": 1, "f": 2}
_PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64, PYTHON_COMPLEX: PYTHON_FLOAT}
_STRONG = {PYTHON_BOOL: BOOL, INDEX: INT64, PYTHON_FLOAT: FLOAT64, PYTHON_COMPLEX: COMPLEX128}


def strong(dtype: DType) -> DType:
    """The type that NumPy gives to a Python value that stands alone."""
    return _STRONG.get(dtype, dtype)


def floating(dtype: DType) -> DType:
    """The type in which a function such as `sin` computes on `dtype`."""
    if dtype.is_inexact:
        return dtype
    if dtype.weak:
        return PYTHON_FLOAT
    return FLOAT16 if dtype.bits <= 8 else FLOAT32 if dtype.bits == 16 else FLOAT64


def complex_of(part: DType) -> DType:
    """The narrowest complex type whose parts hold a floating-point type."""
    return PYTHON_COMPLEX if part.weak else COMPLEX128 if part.bits == 64 else COMPLEX64


def promote(*dtypes: DType) -> DType:
    """`numpy.result_type`, as NEP 50 defines it."""
    return reduce(_promote_pair, sorted(dtypes, key=lambda dtype: dtype.weak))


def _promote_pair(a: DType, b: DType) -> DType:
    if a.is_complex or b.is_complex:
        return complex_of(_promote_pair(a.part, b.part))
    low, high = sorted((a, b), key=lambda t: (_CATEGORY[t.kind], not t.weak, t.bits))
    if high.weak:
        return high if low.weak else strong(high)
    if low.weak or low in (high, BOOL):
        return high
    if high.is_float:
        if low.is_float:
            return FLOAT32 if low.bits == high.bits else high
        return high if floating(low).bits <= high.bits else floating(low)
    if low.kind == high.kind or (high.kind == "i" and high.bits > low.bits):
        return high
    return FLOAT64 if high.bits == 64 else signed(2 * high.bits)
