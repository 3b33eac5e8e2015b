"""Formulas over the rows of matrices, and the df programs that compute them.

A formula is a tree of `Expr`, each of which varies along some axes. Nothing is emitted until a
kernel stores one. Each node then goes into the outermost map that has its axes, so what belongs to
a row is computed once, between the maps over that row. Floating-point arithmetic is in float32.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tileflow.mlir import control
from tileflow.mlir.arrays import Memref
from tileflow.mlir.builder import Block, Location, Value, names_of, types_of
from tileflow.mlir.casts import convert
from tileflow.mlir.function import Function, Role
from tileflow.mlir.index import Index
from tileflow.mlir.types import FLOAT32, INDEX, INT64, DType

ROWS, COLUMNS = "M", "N"

type Operand = Expr | float
type Stores = Mapping[str, Expr]
"""What one kernel writes, by the name of the result."""


class Expr:
    """A value at each point of `axes`, which has a letter for each."""

    def __init__(self, axes: str, emit: Callable[[RowProgram], Value]) -> None:
        self.axes = "".join(sorted(set(axes)))
        self.emit = emit

    def astype(self, dtype: DType) -> Expr:
        """Rounds to `dtype`. That is also the type in which the value would be stored."""
        return Expr(self.axes, lambda p: convert(p.builder, p.value(self), dtype))

    def checked(self, condition: Expr, message: str) -> Expr:
        """The same value, whose use fails the call unless `condition` holds."""

        def emit(p: RowProgram) -> Value:
            control.require(p.builder, p.value(condition), message)
            return p.value(self)

        return Expr(self.axes + condition.axes, emit)

    def __add__(self, other: Operand) -> Expr:
        return _apply(operator.add, self, other)

    def __sub__(self, other: Operand) -> Expr:
        return _apply(operator.sub, self, other)

    def __rsub__(self, other: float) -> Expr:
        return _apply(operator.sub, other, self)

    def __mul__(self, other: Operand) -> Expr:
        return _apply(operator.mul, self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return _apply(operator.truediv, self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return _apply(operator.truediv, other, self)

    def __neg__(self) -> Expr:
        return _apply(operator.neg, self)

    def __and__(self, other: Expr) -> Expr:
        return _apply(operator.and_, self, other)

    def __or__(self, other: Expr) -> Expr:
        return _apply(operator.or_, self, other)

    def __invert__(self) -> Expr:
        return _apply(operator.invert, self)

    def __lt__(self, other: Operand) -> Expr:
        return _apply(operator.lt, self, other)

    def __ge__(self, other: Operand) -> Expr:
        return _apply(operator.ge, self, other)

    def eq(self, other: Operand) -> Expr:
        """Compares at run time; `==` compares identities."""
        return _apply(Value.eq, self, other)


class Input(Expr):
    """An array argument."""

    def __init__(self, array: Memref, axes: str) -> None:
        super().__init__(axes, lambda p: array.read(p.position(axes)))
        self.dtype = array.dtype
        self._array = array

    def pick(self, column: Expr, condition: Expr, otherwise: float) -> Expr:
        """One element from each row of a matrix. It is read only if `condition` holds."""

        def emit(p: RowProgram) -> Value:
            b = p.builder
            position = [*p.position(ROWS), Index.of(convert(b, p.value(column), INDEX))]
            absent = b.constant(otherwise, self.dtype)
            return control.choose(
                b, p.value(condition), lambda: self._array.read(position), lambda: absent
            )

        return Expr(ROWS, emit)


def _widened(value: Value) -> Value:
    if value.dtype.kind == "b":
        return value
    return convert(value.builder, value, FLOAT32 if value.dtype.is_float else INT64)


def _apply(function: Callable[..., Value], *operands: Operand) -> Expr:
    def emit(p: RowProgram) -> Value:
        values = [_widened(p.value(x)) if isinstance(x, Expr) else x for x in operands]
        numbers = (x for x in values if isinstance(x, Value) and x.dtype.kind != "b")
        model = next(numbers, p.builder.constant(0, FLOAT32))
        return function(*map(model.like, values))

    return Expr("".join(x.axes for x in operands if isinstance(x, Expr)), emit)


def _special(op: str, x: Expr, fast: bool) -> Expr:
    flags = " fastmath<afn>" if fast else ""
    return _apply(lambda v: v.builder.pure(f"{op} {v.name}{flags} : f32", FLOAT32, [v]), x)


def exp(x: Expr, fast: bool = False) -> Expr:
    """A fast one may be wrong in the last few bits of a float32."""
    return _special("math.exp", x, fast)


def log(x: Expr, fast: bool = False) -> Expr:
    """A fast one may be wrong in the last few bits of a float32."""
    return _special("math.log", x, fast)


def sqrt(x: Expr) -> Expr:
    """Rounded correctly."""
    return _special("math.sqrt", x, fast=False)


def maximum(x: Expr, y: Operand) -> Expr:
    """Passes NaN on."""
    return _apply(Value.max, x, y)


def minimum(x: Expr, y: Operand) -> Expr:
    """Passes NaN on."""
    return _apply(Value.min, x, y)


def where(condition: Expr, chosen: Operand, other: Operand) -> Expr:
    """Computes both sides, and so does not branch."""
    return _apply(Value.select, condition, chosen, other)


def size(axis: str, dtype: DType = FLOAT32) -> Expr:
    """The extent of an axis."""
    return Expr("", lambda p: convert(p.builder, p.extent(axis), dtype))


def index(axis: str) -> Expr:
    """The position along an axis."""
    return Expr(axis, lambda p: p.position(axis)[0].emit(p.builder))


def _reduce(axis: str, combiner: str, identity: float, terms: Sequence[Expr]) -> list[Expr]:
    """Reduces all the terms in one map."""
    axes = "".join(term.axes for term in terms).replace(axis, "")

    def emit_map(p: RowProgram, wanted: int) -> Value:
        b = p.builder
        dtype = p.sum_type if combiner == "addf" else FLOAT32
        entry = f"{combiner} {b.constant(identity, dtype).name} : {dtype.mlir}"
        results = [b.value(dtype) for _ in terms]
        with p.map(axis, f" reduce({', '.join([entry] * len(terms))})", results):
            values = [convert(b, p.value(term), dtype) for term in terms]
            b.emit(f"df.yield {names_of(values)} : {types_of(values)}")
        results = [convert(b, result, FLOAT32) for result in results]
        b.block.known.update(zip(totals, results, strict=True))
        return results[wanted]

    def total(wanted: int) -> Expr:
        return Expr(axes, lambda p: emit_map(p, wanted))

    totals = [total(wanted) for wanted in range(len(terms))]
    return totals


def row_sums(*terms: Expr) -> list[Expr]:
    """The sum of each term along a row."""
    return _reduce(COLUMNS, "addf", 0, terms)


def row_means(*terms: Expr) -> list[Expr]:
    """The mean of each term along a row."""
    return [total / size(COLUMNS) for total in row_sums(*terms)]


def row_maxima(*terms: Expr) -> list[Expr]:
    """The maximum of each term along a row."""
    return _reduce(COLUMNS, "maximumf", -math.inf, terms)


def column_sums(*terms: Expr) -> list[Expr]:
    """The sum of each term over all rows."""
    return _reduce(ROWS, "addf", 0, terms)


@dataclass(frozen=True)
class _Level:
    """An open map, with the indices of itself and of those around it."""

    body: Block
    indices: Mapping[str, Value]


class RowProgram:
    """Declare the arguments, add the kernels in order, and take `function.text()`."""

    def __init__(self, name: str, location: Location, sum_type: DType = FLOAT32) -> None:
        self.sum_type = sum_type
        self.function = Function(name, location)
        self.builder = self.function.builder
        self._extents: dict[str, Value] = {}
        self._levels: list[_Level] = []
        self._stored: dict[Expr, Input] = {}
        self._top = self.builder.block

    def scalar(self, name: str, dtype: DType) -> Expr:
        """Adds an argument that is passed by value."""
        value = self.function.add_scalar(name, dtype, Role.POSITIONAL)
        return Expr("", lambda _: value)

    def array(self, name: str, dtype: DType, axes: str) -> Input:
        """Adds an argument that is read."""
        return Input(self.declare(name, dtype, axes, Role.POSITIONAL), axes)

    def declare(self, name: str, dtype: DType, axes: str, role: Role) -> Memref:
        """Adds an array, and a symbol for each axis that is new."""
        shape = [Index.of(self.extent(axis)) for axis in axes]
        with self.builder.inside(self._top):
            return self.function.add_array(name, dtype, shape, role)

    def kernel(self, stores: Stores) -> None:
        """Adds a map over the first axis of `stores`. Later kernels read what it has written."""
        outer = min(expr.axes[:1] for expr in stores.values())
        with self.map(outer):
            written = {}
            for name, expr in stores.items():
                if inner := expr.axes.replace(outer, ""):
                    with self.map(inner):
                        written[expr] = self._store(name, expr)
                else:
                    written[expr] = self._store(name, expr)
        self._stored |= written

    def _store(self, name: str, expr: Expr) -> Input:
        value = self.value(expr)
        array = self.declare(name, value.dtype, expr.axes, Role.RESULT)
        array.write(self.position(expr.axes), value)
        return Input(array, expr.axes)

    def extent(self, axis: str) -> Value:
        """The symbol that stands for the size of an axis."""
        if axis not in self._extents:
            self._extents[axis] = self.function.add_scalar(axis, INDEX, Role.SYMBOL)
        return self._extents[axis]

    def position(self, axes: str) -> list[Index]:
        """The indices of the open maps."""
        return [Index.of(self._levels[-1].indices[axis]) for axis in axes]

    @contextmanager
    def map(self, axes: str, clause: str = "", results: Sequence[Value] = ()) -> Iterator[None]:
        """Opens a map inside the present one."""
        b = self.builder
        own = {axis: b.value(INDEX, "j" if axis == COLUMNS else "i") for axis in axes}
        around = self._levels[-1].indices if self._levels else {}
        with b.inside(b.region()) as body:
            self._levels.append(_Level(body, {**around, **own}))
            yield
            self._levels.pop()
        domain = f" ({names_of(own.values())}) in ({names_of(map(self.extent, axes))})"
        b.emit(f"df.map{domain if axes else ''}{clause}", body, results=results)

    def value(self, expr: Expr) -> Value:
        """Computes `expr` in the outermost open map that has its axes, unless that is done."""
        expr, levels = self._stored.get(expr, expr), self._levels
        depth = next(k for k, level in enumerate(levels) if set(expr.axes) <= level.indices.keys())
        self._levels = levels[: depth + 1]
        with self.builder.inside(levels[depth].body):
            value = self.builder.once(expr, lambda: expr.emit(self))
        self._levels = levels
        return value
