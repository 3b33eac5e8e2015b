"""What the names in one SDFG stand for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import dace

from tileflow.dace import syntax
from tileflow.dace.expressions import Expressions
from tileflow.mlir.arrays import Array, Memref, transient
from tileflow.mlir.builder import Block, Builder, Scalar, Value
from tileflow.mlir.casts import dtype_of, to_scalar
from tileflow.mlir.index import Index
from tileflow.mlir.types import DType


class Variable:
    """A symbol that the SDFG assigns, held in a transient that is declared when first needed."""

    def __init__(self, b: Builder, name: str, dtype: DType | None, *, from_data: bool) -> None:
        self._b = b
        self._name = name
        self._dtype = dtype
        self._cell: Memref | None = None
        self._from_data = from_data
        self._is_read = False
        self._home = self.reserve()

    def reserve(self) -> Block:
        """A place for operations that matter only if the variable is ever read."""
        return self._b.reserve(lambda: self._is_read)

    def read(self) -> Value:
        """The present value."""
        self._is_read = True
        return self._storage(None).read()

    def write(self, scalar: Scalar) -> None:
        """Converts to the declared type. Without one, the first assignment sets the type."""
        cell = self._storage(dtype_of(scalar))
        if self._dtype is None and dtype_of(scalar).is_complex and not cell.dtype.is_complex:
            raise self._b.error(f"'{self._name}' is both real and complex; declare its type")
        if self._dtype is None and dtype_of(scalar).is_float and not cell.dtype.is_inexact:
            raise self._b.error(f"'{self._name}' holds both integers and floats; declare its type")
        with self._b.inside(self.reserve()):
            cell.write((), scalar)

    def _storage(self, inferred: DType | None) -> Memref:
        if self._cell is None:
            dtype = self._dtype or inferred
            if dtype is None:
                raise self._b.error(f"the symbol '{self._name}' is read before it is assigned")
            with self._b.inside(self._home):
                self._cell = transient(self._b, self._name, dtype)
            self._cell.from_data = self._from_data
        return self._cell


type Binding = Scalar | Index | Variable


class Frame:
    """The arrays and symbols of an SDFG. A nested SDFG has a frame of its own."""

    def __init__(self, b: Builder, sdfg: dace.SDFG) -> None:
        self.builder = b
        self.sdfg = sdfg
        self.arrays: dict[str, Array] = {}
        self.symbols: dict[str, Binding] = {}
        self._epoch = 0

    def nested(self, sdfg: dace.SDFG) -> Frame:
        """A frame for an SDFG within this one, which sees this one's constants."""
        inner = Frame(self.builder, sdfg)
        for name in self.sdfg.constants:
            if name in self.symbols and name not in sdfg.arrays:
                inner.symbols[name] = self.symbols[name]
            if name in self.arrays and (name not in sdfg.arrays or name in sdfg.constants_prop):
                inner.arrays[name] = self.arrays[name]
        return inner

    def forget_reads(self) -> None:
        """Until the next call, all reads of a variable give one value, so sizes can be compared."""
        self._epoch += 1

    def symbol(self, name: str) -> Scalar | Index | None:
        """The present value of a symbol, or None if there is no such symbol."""
        binding = self.symbols.get(name)
        if isinstance(binding, Variable):
            return self.builder.once((binding, self._epoch), binding.read)
        return binding

    def lookup(self, name: str, *, data: bool = True) -> Scalar | Array | None:
        """What a name means in code. Without `data`, only symbols and constants are visible."""
        symbol = self.symbol(name)
        if symbol is not None:
            return to_scalar(self.builder, symbol)
        return self.arrays.get(name) if data or name in self.sdfg.constants else None

    def evaluate(self, code: str) -> Scalar:
        """The value of a condition, or of the right side of an assignment."""
        return Expressions(self.builder, self.lookup).evaluate(syntax.parse_expression(code))

    def variable(self, name: str) -> Variable:
        """The variable of a symbol that the SDFG assigns."""
        variable = self.symbols[name]
        assert isinstance(variable, Variable)
        return variable

    def assign(self, name: str, value: Scalar) -> None:
        """Sets a symbol."""
        self.variable(name).write(value)
        self.forget_reads()

    @contextmanager
    def binding(self, symbols: Mapping[str, Binding]) -> Iterator[None]:
        """Gives symbols values for a while, hiding any others of their names."""
        outer, self.symbols = self.symbols, self.symbols | dict(symbols)
        yield
        self.symbols = outer
