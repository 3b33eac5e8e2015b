"""Evaluates Python expressions, with NumPy's meaning."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce

from tileflow.dace import spellings, syntax
from tileflow.dace.datatypes import SEARCH_RECORD
from tileflow.errors import CompileError
from tileflow.mlir import control, ufuncs, views
from tileflow.mlir.arrays import Array, Position
from tileflow.mlir.builder import Builder, Number, Scalar, Value
from tileflow.mlir.casts import convert, dtype_of, to_index, truth
from tileflow.mlir.index import product
from tileflow.mlir.types import INDEX, PYTHON_COMPLEX, DType

type Lookup = Callable[[str], Scalar | Array | None]

# Arithmetic on literals alone is Python's, and leaves a literal.
_LITERAL_ARITHMETIC: dict[str, Callable[..., Number]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "positive": operator.pos,
}


class Expressions:
    """`declared` has the types of the names that `decltype` may be applied to."""

    def __init__(self, b: Builder, lookup: Lookup, declared: Mapping[str, DType] | None = None):
        self._b = b
        self._lookup = lookup
        self._declared = declared or {}

    def evaluate(self, node: ast.expr) -> Scalar:
        """Emits the operations of an expression. Literals stay Python numbers."""
        b = self._b
        match node:
            case ast.Constant(bool() | int() | float() as number):
                return number
            case ast.Constant(complex() as imaginary):
                return b.constant(imaginary, PYTHON_COMPLEX)
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(value, attribute):
                return self._attribute(node, value, attribute)
            case ast.Subscript(ast.Name(name)) if isinstance(array := self._lookup(name), Array):
                array, position = self.element(array, node)
                return array.read(position)
            case ast.UnaryOp(op, operand):
                return self.operate(op, self.evaluate(operand))
            case ast.BinOp(left, op, right):
                return self.operate(op, self.evaluate(left), self.evaluate(right))
            case ast.Compare(left, [op], [right]):
                return self.operate(op, self.evaluate(left), self.evaluate(right))
            case ast.Compare(left, [op, *ops], [middle, *rest]):
                links: list[ast.expr] = [
                    ast.Compare(left, [op], [middle]),
                    ast.Compare(middle, ops, rest),
                ]
                return self.evaluate(ast.BoolOp(ast.And(), links))
            case ast.BoolOp(op, [first, *rest]):
                tail = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                return self._short_circuit(op, self.evaluate(first), tail)
            case ast.IfExp(test, body, orelse):
                condition = truth(b, self.evaluate(test))
                if not self._touches_memory(body, orelse):
                    sides = self.evaluate(body), self.evaluate(orelse)
                    return ufuncs.call(b, "where", condition, *sides)
                return control.choose(
                    b, condition, lambda: self.evaluate(body), lambda: self.evaluate(orelse)
                )
            case ast.Call():
                return self._call(node)
        raise self.unsupported(node)

    def evaluate_all(self, node: ast.expr) -> list[Scalar]:
        """The parts of a tuple, or the results of a function that has two."""
        match node:
            case ast.Tuple(parts):
                return [self.evaluate(part) for part in parts]
            case ast.Call(callee, arguments, []) if name := syntax.dotted_name(callee):
                operands = map(self.evaluate, arguments)
                return list(ufuncs.call_pair(self._b, spellings.function(name), *operands))
        raise self.unsupported(node)

    def operate(self, op: ast.AST, *operands: Scalar) -> Scalar:
        """Applies one of Python's operators."""
        name = spellings.OPERATORS.get(type(op))
        if name is None:
            raise self._b.error(f"the operator {type(op).__name__} is not supported on numbers")
        if name in _LITERAL_ARITHMETIC and not any(isinstance(x, Value) for x in operands):
            with suppress(ZeroDivisionError):
                return _LITERAL_ARITHMETIC[name](*operands)
        return ufuncs.call(self._b, name, *operands)

    def element(self, array: Array, node: ast.Subscript) -> tuple[Array, Position]:
        """The view of `array` that has as many axes as `node` has subscripts, and the position."""
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if len(parts) != array.rank:
            # A connector drops the axes of size 1 of its memlet, and is also a flat pointer.
            flat = len(parts) == 1
            array = views.reshaped(array, [product(array.shape)]) if flat else views.squeezed(array)
        if len(parts) != array.rank:
            raise self._b.error(f"'{ast.unparse(node)}' needs {array.rank} subscripts")
        position = [to_index(self._b, self.evaluate(part)) for part in parts]
        return array, [
            index + array.shape[axis] if (index.constant or 0) < 0 else array.wrap(axis, index)
            for axis, index in enumerate(position)
        ]

    def unsupported(self, node: ast.AST) -> CompileError:
        """The error that refuses a piece of syntax."""
        text = ast.unparse(node).splitlines()[0]
        return self._b.error(
            f"'{text}' is not supported; use numbers, array elements, "
            "NumPy's elementwise functions, assignments, if, for over a range, and while"
        )

    def _name(self, name: str) -> Scalar:
        found = self._lookup(name)
        if found is None:
            found = spellings.constant(name)
        if found is None:
            raise self._b.error(f"'{name}' is not defined")
        if not isinstance(found, Array):
            return found
        if not found.is_single:
            raise self._b.error(f"the array '{name}' is used as a number; subscript it")
        return found.read(found.origin)

    def _attribute(self, node: ast.expr, value: ast.expr, attribute: str) -> Scalar:
        constant = spellings.constant(syntax.dotted_name(node) or "")
        if constant is not None:
            return constant
        if attribute in ("real", "imag"):
            return ufuncs.call(self._b, attribute, self.evaluate(value))
        if attribute == "idx":  # Of a search record, which is held as its index.
            return self.evaluate(value)
        raise self.unsupported(node)

    def _touches_memory(self, *trees: ast.expr) -> bool:
        return any(isinstance(self._lookup(name), Array) for name in syntax.names(*trees))

    def _short_circuit(self, op: ast.boolop, first: Scalar, rest: ast.expr) -> Scalar:
        b = self._b
        goes_on = truth(b, first) if isinstance(op, ast.And) else ~truth(b, first)
        if self._touches_memory(rest):
            return control.choose(b, goes_on, lambda: self.evaluate(rest), lambda: first)
        second = self.evaluate(rest)
        if dtype_of(first).kind == dtype_of(second).kind == "b":
            return self.operate(op, first, second)
        return ufuncs.call(b, "where", goes_on, second, first)

    def _construct(self, dtype: DType, values: list[Scalar]) -> Value:
        b = self._b
        if len(values) == 1:
            return convert(b, values[0], dtype)
        if len(values) != 2 or not dtype.is_complex or any(dtype_of(v).is_complex for v in values):
            parts = ", or two real ones" if dtype.is_complex else ""
            raise b.error(f"'{dtype.name}' takes one number{parts}")
        return b.from_parts(*(convert(b, value, dtype.part) for value in values))

    def _call(self, node: ast.Call) -> Scalar:
        b = self._b
        match node:
            case ast.Call(ast.Call(ast.Name("decltype"), [ast.Name(model)]), parts):
                dtype = self._declared.get(model) or dtype_of(self._name(model))
                return self._construct(dtype, [self.evaluate(part) for part in parts])
            case ast.Call(ast.Name(name), [], fields) if name == SEARCH_RECORD:
                return self.evaluate({field.arg: field.value for field in fields}["idx"])
            case ast.Call(ast.Attribute(number, "conjugate" | "real" | "imag" as method), [], []):
                return ufuncs.call(b, method, self.evaluate(number))
        spelled = syntax.dotted_name(node.func)
        if spelled is None or node.keywords:
            raise self.unsupported(node)
        name, target = spellings.function(spelled), spellings.dtype(spelled)
        if not (ufuncs.exists(name) or target or name == "int_ceil"):
            raise b.error(
                f"the function '{spelled}' is not supported; "
                "use the elementwise functions of NumPy or math"
            )
        match name, [self.evaluate(argument) for argument in node.args]:
            case _, values if target:
                return self._construct(target, values)
            case "maximum" | "minimum", [_, _, *_] as operands:
                return reduce(lambda x, y: ufuncs.call(b, name, x, y), operands)
            case "int_ceil", [x, y]:
                quotient = ufuncs.call(b, "floor_divide", ufuncs.call(b, "negative", x), y)
                return ufuncs.call(b, "negative", quotient)
            case "reciprocal", [value] if dtype_of(value).weak:  # SymPy's way to print 1 / N.
                return ufuncs.call(b, "divide", 1, value)
            case "log", [value, base]:
                logarithms = ufuncs.call(b, name, value), ufuncs.call(b, name, base)
                return ufuncs.call(b, "divide", *logarithms)
            case _, [value] if spelled in ("math.floor", "math.ceil", "math.trunc"):
                return convert(b, ufuncs.call(b, name, value), INDEX)
            case _, operands if ufuncs.exists(name):
                return ufuncs.call(b, name, *operands)
        raise self.unsupported(node)
