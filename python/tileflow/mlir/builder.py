"""SSA values, and the builder that collects operations and prints them."""

from __future__ import annotations

import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from tileflow.errors import CompileError
from tileflow.mlir.types import BOOL, DType, complex_of

type Number = bool | int | float
type Scalar = Value | Number


def quote(text: str) -> str:
    """A string literal that holds `text`, whatever its characters."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def identifier(text: str) -> str:
    """The name nearest to `text` that both C and MLIR accept."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name and not name[0].isdigit() else f"_{name}"


def names_of(values: Iterable[Value]) -> str:
    """An operand list."""
    return ", ".join(value.name for value in values)


def types_of(values: Iterable[Value]) -> str:
    """The types of an operand list."""
    return ", ".join(value.dtype.mlir for value in values)


@dataclass(frozen=True)
class Location:
    """A place in the user's source. Line 0 means that only the file is known."""

    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, eq=False)
class Value:
    """An SSA value. Its operators are the machine's: one type, no promotion, no guards."""

    builder: Builder
    name: str
    dtype: DType
    serial: int
    #: The value, if it is known and real.
    constant: Number | None = None
    #: Computed from an array element or a scalar argument.
    from_data: bool = False
    #: Counts the positions of a slice.
    in_slice: bool = False
    #: What a complex number was made of.
    parts: tuple[Value, Value] | None = None

    def like(self, other: Scalar) -> Value:
        """`other` as a value. A Python number takes this value's type."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def apply(self, op: str, *others: Scalar) -> Value:
        """Applies an operation whose operands and result share this value's type."""
        operands = [self, *map(self.like, others)]
        text = f"{op} {names_of(operands)} : {self.dtype.mlir}"
        return self.builder.pure(text, self.dtype, operands)

    def cast(self, op: str, dtype: DType) -> Value:
        """Applies one of the conversions of the `arith` dialect."""
        text = f"arith.{op} {self.name} : {self.dtype.mlir} to {dtype.mlir}"
        return self.builder.pure(text, dtype, [self])

    def select(self, chosen: Scalar, other: Scalar) -> Value:
        """`chosen if self else other`. One of the two must be a value, and gives the type."""
        model = chosen if isinstance(chosen, Value) else other
        assert isinstance(model, Value)
        operands = [self, model.like(chosen), model.like(other)]
        text = f"arith.select {names_of(operands)} : {model.dtype.mlir}"
        return self.builder.pure(text, model.dtype, operands)

    @property
    def real(self) -> Value:
        """The real part of a complex number."""
        return self.parts[0] if self.parts else self._part("re")

    @property
    def imag(self) -> Value:
        """The imaginary part of a complex number."""
        return self.parts[1] if self.parts else self._part("im")

    def _part(self, op: str) -> Value:
        text = f"complex.{op} {self.name} : {self.dtype.mlir}"
        return self.builder.pure(text, self.dtype.part, [self])

    def _pick(self, for_float: str, for_signed: str, for_unsigned: str) -> str:
        if self.dtype.is_complex:
            raise self.builder.error(f"this operation is not supported on {self.dtype.name}")
        return {"f": for_float, "i": for_signed}.get(self.dtype.kind, for_unsigned)

    def _arith(self, other: Scalar, *ops: str) -> Value:
        return self.apply(f"arith.{self._pick(*ops)}", other)

    def _compare(self, other: Scalar, *predicates: str) -> Value:
        op = "cmpf" if self.dtype.is_float else "cmpi"
        operands = [self, self.like(other)]
        text = f"arith.{op} {self._pick(*predicates)}, {names_of(operands)} : {self.dtype.mlir}"
        return self.builder.pure(text, BOOL, operands)

    def __add__(self, other: Scalar) -> Value:
        if self.dtype.is_complex:
            return self.apply("complex.add", other)
        return self._arith(other, "addf", "addi", "addi")

    def __sub__(self, other: Scalar) -> Value:
        if self.dtype.is_complex:
            # MLIR folds (a - b) + b to a if it sees complex.sub, which changes the rounding.
            return self + -self.like(other)
        return self._arith(other, "subf", "subi", "subi")

    def __mul__(self, other: Scalar) -> Value:
        if self.dtype.is_complex:
            return self.apply("complex.mul", other)
        return self._arith(other, "mulf", "muli", "muli")

    def __truediv__(self, other: Scalar) -> Value:
        return self._arith(other, "divf", "divsi", "divui")

    def __mod__(self, other: Scalar) -> Value:
        return self._arith(other, "remf", "remsi", "remui")

    def __and__(self, other: Scalar) -> Value:
        return self.apply("arith.andi", other)

    def __or__(self, other: Scalar) -> Value:
        return self.apply("arith.ori", other)

    def __xor__(self, other: Scalar) -> Value:
        return self.apply("arith.xori", other)

    def __lshift__(self, other: Scalar) -> Value:
        return self.apply("arith.shli", other)

    def __rshift__(self, other: Scalar) -> Value:
        return self.apply("arith.shrsi" if self.dtype.kind == "i" else "arith.shrui", other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        if self.dtype.is_complex:
            return self.apply("complex.neg")
        return self.apply("arith.negf") if self.dtype.is_float else self.like(0) - self

    def __abs__(self) -> Value:
        if self.dtype.is_float:
            return self.apply("math.absf")
        return self if self.dtype.kind in "ub" else self.max(-self)

    def max(self, other: Scalar) -> Value:
        """The greater value, or NaN if either is."""
        return self._arith(other, "maximumf", "maxsi", "maxui")

    def min(self, other: Scalar) -> Value:
        """The lesser value, or NaN if either is."""
        return self._arith(other, "minimumf", "minsi", "minui")

    def __lt__(self, other: Scalar) -> Value:
        return self._compare(other, "olt", "slt", "ult")

    def __le__(self, other: Scalar) -> Value:
        return self._compare(other, "ole", "sle", "ule")

    def __gt__(self, other: Scalar) -> Value:
        return self._compare(other, "ogt", "sgt", "ugt")

    def __ge__(self, other: Scalar) -> Value:
        return self._compare(other, "oge", "sge", "uge")

    def eq(self, other: Scalar) -> Value:
        """Compares at run time; `==` compares identities."""
        if self.dtype.is_complex:
            other = self.like(other)
            return self.real.eq(other.real) & self.imag.eq(other.imag)
        return self._compare(other, "oeq", "eq", "eq")

    def ne(self, other: Scalar) -> Value:
        """The negation of `eq`, and so true for NaN."""
        if self.dtype.is_complex:
            return ~self.eq(other)
        return self._compare(other, "une", "ne", "ne")


@dataclass(eq=False)
class Block:
    """A list of operations: a region's body, or a stretch of its parent."""

    parent: Block | None
    items: list[_Operation | Block] = field(default_factory=list)
    known: dict[Hashable, Value] = field(default_factory=dict)
    wanted: Callable[[], bool] = lambda: True
    label: str = ""


@dataclass(frozen=True)
class _Operation:
    parts: Sequence[str | Block]
    location: Location


@dataclass
class OpenMap:
    """What is learnt about a map while its body is built."""

    indices: Sequence[Value]
    sequential: bool = False
    #: For each array, the combiner of its updates, or else what keeps them apart.
    updates: dict[Hashable, object] = field(default_factory=dict)


class Builder:
    """Builds the body of one function.

    A region is filled first, and its operation is appended afterwards. So until then the region
    can be entered again, and whatever is appended to its parent comes before it.
    """

    def __init__(self, location: Location) -> None:
        self.location = location
        self.block = Block(None)
        self.open_maps: list[OpenMap] = []
        self._constants = self.reserve()
        self._serials = count()
        self._hints: Counter[str] = Counter()

    def error(self, message: str) -> CompileError:
        """An error at the present location."""
        return CompileError(f"{self.location}: {message}")

    def name(self, hint: str = "") -> str:
        """An SSA name that is unique in the function."""
        stem = identifier(hint) if hint else ""
        repeats = self._hints[stem]
        self._hints[stem] += 1
        if not stem:
            return f"%{repeats}"
        return f"%{stem}.{repeats}" if repeats else f"%{stem}"

    def value(
        self, dtype: DType, hint: str = "", *, from_data: bool = False, in_slice: bool = False
    ) -> Value:
        """A new value, which the caller goes on to define."""
        return Value(self, self.name(hint), dtype, next(self._serials), None, from_data, in_slice)

    def emit(self, *parts: str | Block, results: Sequence[Value] = ()) -> None:
        """Appends an operation, made of text and regions."""
        prefix = f"{names_of(results)} = " if results else ""
        self.block.items.append(_Operation((prefix, *parts), self.location))

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value made for `key` earlier, if it is visible from here, or else a new one."""
        block: Block | None = self.block
        while block is not None:
            if key in block.known:
                return block.known[key]
            block = block.parent
        value = self.block.known[key] = make()
        return value

    def pure(self, text: str, dtype: DType, operands: Sequence[Value]) -> Value:
        """An operation without effects. Equal expressions give the very same value."""

        def make() -> Value:
            result = self.value(dtype, from_data=any(value.from_data for value in operands))
            self.emit(text, results=[result])
            return result

        return self.once((text, dtype), make)

    def constant(self, given: Number | complex, dtype: DType) -> Value:
        """A number, rounded or wrapped to `dtype`."""
        if dtype.is_complex:
            return self._complex_constant(complex(given), dtype)
        real = given.real
        number = _round(float(real), dtype) if dtype.is_float else _wrap(int(real), dtype)
        text = f"arith.constant {_literal(number, dtype)}"

        def make() -> Value:
            hint = f"c{number}" if dtype.is_integer else "cst"
            result = Value(self, self.name(hint), dtype, next(self._serials), number)
            self.emit(text, results=[result])
            return result

        with self.inside(self._constants):
            return self.once((text, dtype), make)

    def _complex_constant(self, number: complex, dtype: DType) -> Value:
        real, imag = _round(number.real, dtype.part), _round(number.imag, dtype.part)
        literals = f"{_literal(real, dtype.part)}, {_literal(imag, dtype.part)}"
        with self.inside(self._constants):
            whole = self.pure(f"complex.constant [{literals}] : {dtype.mlir}", dtype, [])
            parts = self.constant(real, dtype.part), self.constant(imag, dtype.part)
            known = real if imag == 0 else None
            return self.once(whole, lambda: replace(whole, constant=known, parts=parts))

    def from_parts(self, real: Value, imag: Scalar) -> Value:
        """The complex number with two parts of one type, float32 or float64."""
        dtype, parts = complex_of(real.dtype), (real, real.like(imag))
        if real.constant is not None and parts[1].constant is not None:
            return self.constant(complex(real.constant, parts[1].constant), dtype)
        whole = self.pure(f"complex.create {names_of(parts)} : {dtype.mlir}", dtype, parts)
        return self.once(whole, lambda: replace(whole, parts=parts))

    def region(self) -> Block:
        """A body for an operation that is yet to be emitted here."""
        return Block(self.block)

    def reserve(self, wanted: Callable[[], bool] = lambda: True) -> Block:
        """Marks a place to fill at any time. It is printed only if `wanted()` holds by then."""
        block = Block(self.block, wanted=wanted)
        self.block.items.append(block)
        return block

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Appends to `block` for a while."""
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextmanager
    def at(self, location: Location | None) -> Iterator[None]:
        """Moves to `location`, if it is known. An exception leaves it set, for the message."""
        outer, self.location = self.location, location or self.location
        yield
        self.location = outer


def print_location(location: Location) -> str:
    """The attribute that follows an operation."""
    return f"loc({quote(location.file)}:{location.line}:{location.column})"


def print_block(block: Block, indent: str) -> str:
    """The text of the operations in `block`."""
    printed: dict[Location, str] = {}

    def pieces(block: Block, indent: str) -> Iterator[str]:
        for item in block.items:
            if isinstance(item, Block):
                yield from pieces(item, indent) if item.wanted() else ()
                continue
            yield indent
            for part in item.parts:
                if isinstance(part, str):
                    yield part
                else:
                    label = f"{indent}{part.label}\n" if part.label else ""
                    yield from (" {\n", label, *pieces(part, indent + "  "), indent, "}")
            if item.location not in printed:
                printed[item.location] = f" {print_location(item.location)}\n"
            yield printed[item.location]

    return "".join(pieces(block, indent))


def _wrap(number: int, dtype: DType) -> int:
    lowest = int(dtype.lowest)
    return (number - lowest) % (1 << dtype.bits) + lowest


def _round(number: float, dtype: DType) -> float:
    if dtype.bits == 64 or not math.isfinite(number):
        return number
    if abs(number) < 2.0 ** (dtype.exponent_bias + 1):
        exponent = max(math.frexp(number)[1] - 1, 1 - dtype.exponent_bias)
        step = 2.0 ** (exponent - dtype.fraction_bits)
        number = math.copysign(round(number / step) * step, number)
    overflows = abs(number) >= 2.0 ** (dtype.exponent_bias + 1)
    return math.copysign(math.inf, number) if overflows else number


def _literal(number: int | float, dtype: DType) -> str:
    if dtype.kind == "b":
        return "true" if number else "false"
    if dtype.is_integer:
        return f"{number} : {dtype.mlir}"
    if math.isfinite(number):
        # MLIR wants a point in every decimal float.
        digits = re.sub(r"^(-?\d+)e", r"\1.0e", repr(number))
        return f"{digits} : {dtype.mlir}"
    packed = struct.pack({"f16": ">e", "f64": ">d"}.get(dtype.mlir, ">f"), number)
    return f"0x{packed[: dtype.bits // 8].hex().upper()} : {dtype.mlir}"
