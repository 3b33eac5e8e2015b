"""Conversions between scalar types, as `astype` makes them."""

from __future__ import annotations

import math
from dataclasses import replace

from tileflow.mlir import types
from tileflow.mlir.builder import Builder, Scalar, Value
from tileflow.mlir.index import Index
from tileflow.mlir.types import BOOL, FLOAT32, INDEX, INT32, INT64, UINT64, DType


def dtype_of(scalar: Scalar) -> DType:
    """A Python number has a weak type."""
    if isinstance(scalar, Value):
        return scalar.dtype
    if isinstance(scalar, bool):
        return types.PYTHON_BOOL
    return INDEX if isinstance(scalar, int) else types.PYTHON_FLOAT


def common_type(*scalars: Scalar) -> DType:
    """The type to which NumPy promotes `scalars`."""
    return types.promote(*map(dtype_of, scalars))


def convert(b: Builder, scalar: Scalar, dtype: DType) -> Value:
    """`scalar` as a value of `dtype`. Constants are converted here and now."""
    if not isinstance(scalar, Value):
        if dtype.is_integer and isinstance(scalar, float) and not math.isfinite(scalar):
            raise b.error(f"{scalar} cannot be converted to {dtype.name}")
        return b.constant(bool(scalar) if dtype.kind == "b" else scalar, dtype)
    source = scalar.dtype
    if source == dtype:
        return scalar
    if source.is_complex or dtype.is_complex:
        return _convert_complex(b, scalar, dtype)
    if scalar.constant is not None and math.isfinite(scalar.constant):
        return convert(b, scalar.constant, dtype)
    if source.mlir == dtype.mlir:
        return replace(scalar, dtype=dtype)
    if dtype.kind == "b":
        return convert(b, scalar.ne(0), dtype)
    if INDEX in (source, dtype):
        if "i" == source.kind == dtype.kind:
            return scalar.cast("index_cast", dtype)
        converted = convert(b, convert(b, scalar, INT64), dtype)
        if source.kind == "u":  # Never negative, so never in need of wrapping.
            return b.once(("unsigned", converted), lambda: replace(converted, from_data=False))
        return converted
    if source.is_float:
        return _from_float(b, scalar, dtype)
    if dtype.is_float:
        return scalar.cast("sitofp" if source.kind == "i" else "uitofp", dtype)
    if dtype.bits < source.bits:
        return scalar.cast("trunci", dtype)
    return scalar.cast("extsi" if source.kind == "i" else "extui", dtype)


def _convert_complex(b: Builder, value: Value, dtype: DType) -> Value:
    if not value.dtype.is_complex:
        return b.from_parts(convert(b, value, dtype.part), 0)
    if dtype.kind == "b":
        return convert(b, value.ne(0), dtype)
    if value.dtype.mlir == dtype.mlir and not value.parts:
        return replace(value, dtype=dtype)
    if dtype.is_complex:
        return b.from_parts(convert(b, value.real, dtype.part), convert(b, value.imag, dtype.part))
    if dtype.weak:
        raise b.error(f"a complex number cannot be converted to {dtype.name}; take its real part")
    return convert(b, value.real, dtype)


def _from_float(b: Builder, value: Value, dtype: DType) -> Value:
    if dtype.is_float:
        if value.dtype.bits == dtype.bits:
            value = value.cast("extf", FLOAT32)
        return value.cast("extf" if dtype.bits > value.dtype.bits else "truncf", dtype)
    if dtype == UINT64:
        return (value < 0).select(value.cast("fptosi", dtype), value.cast("fptoui", dtype))
    # Going through a wider signed type makes -1.0 wrap to 255, as it does in NumPy.
    wide = INT32 if dtype.bits < 32 or dtype == INT32 else INT64
    return convert(b, value.cast("fptosi", wide), dtype)


def reinterpret(value: Value, dtype: DType) -> Value:
    """The same bits as another type of the same width."""
    if value.dtype.mlir == dtype.mlir:
        return value if value.dtype == dtype else replace(value, dtype=dtype, constant=None)
    if value.dtype.is_complex or dtype.is_complex:
        raise value.builder.error(
            f"viewing {value.dtype.name} as {dtype.name} is not supported; use real and imag"
        )
    return value.cast("bitcast", dtype)


def truth(b: Builder, scalar: Scalar) -> Value:
    """Whether `scalar` is nonzero."""
    return convert(b, scalar, BOOL)


def to_index(b: Builder, scalar: Scalar | Index) -> Index:
    """`scalar` as a size or subscript."""
    return scalar if isinstance(scalar, Index) else Index.of(convert(b, scalar, INDEX))


def to_scalar(b: Builder, scalar: Scalar | Index) -> Scalar:
    """Emits a polynomial, unless it is a constant."""
    if not isinstance(scalar, Index):
        return scalar
    return scalar.emit(b) if scalar.constant is None else scalar.constant
