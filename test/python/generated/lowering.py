"""Translates a generated program to df with the project's builder, in milliseconds.

It knows only what the generator writes, and trusts that shapes agree. An assignment is one map even
if its two sides overlap, since the points of a map read the array as it was before.
"""

import ast
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from generated.program import SYMBOLS, Program
from tileflow.mlir import control, linalg, reductions, types, ufuncs, views
from tileflow.mlir.arrays import Array, Position, transient
from tileflow.mlir.builder import Location, Scalar, Value
from tileflow.mlir.casts import convert, dtype_of, to_index, to_scalar, truth
from tileflow.mlir.function import Function, Role
from tileflow.mlir.index import ONE, ZERO, Index

_UFUNCS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.USub: "negative",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    "abs": "absolute",
    "conj": "conjugate",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_POLYNOMIAL = {ast.Add: Index.__add__, ast.Sub: Index.__sub__, ast.Mult: Index.__mul__}


@dataclass(frozen=True)
class _Formula:
    """An array that is computed where it is read."""

    shape: Sequence[Index]
    read: Callable[[Position], Scalar]


type _Operand = Array | _Formula | Index | Scalar


def _shape(operand: _Operand) -> Sequence[Index]:
    return getattr(operand, "shape", ())


def _type(node: ast.expr) -> types.DType | None:
    return types.BY_NAME.get(ast.unparse(node).removeprefix("np.").rstrip("_"))


class _Lowering:
    def __init__(self, program: Program, map_per_operator: bool) -> None:
        self._map_per_operator = map_per_operator
        self.function = Function("generated", Location("generated.py", 1))
        self._b = self.function.builder
        self._names: dict[str, Any] = {}
        for name in SYMBOLS:
            if name in {n.id for n in ast.walk(program.parse()) if isinstance(n, ast.Name)}:
                symbol = self.function.add_scalar(name, types.INDEX, Role.SYMBOL)
                self._names[name] = Index.of(symbol)
        for p in program.parameters:
            dtype, shape = types.BY_NAME[p.dtype], [self._index(size) for size in p.shape]
            self._names[p.name] = (
                self.function.add_array(p.name, dtype, shape, Role.POSITIONAL)
                if shape
                else self.function.add_scalar(p.name, dtype, Role.POSITIONAL, from_data=True)
            )

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            with self._b.at(Location("generated.py", statement.lineno)):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if name not in self._names:
                self._define(name, node.value)
            case ast.Assign(targets=[target]):
                self._assign(target, self._evaluate(node.value))
            case ast.AugAssign() if self._b.open_maps:
                array, term = self._select(node.target), self._scalar(node.value)
                reductions.accumulate(array, [], term, _UFUNCS[type(node.op)])
            case ast.AugAssign():
                self._assign(node.target, self._ufunc(type(node.op), node.target, node.value))
            case ast.For(iter=ast.Call(args=bounds)):
                self._loop(node, [self._index(bound) for bound in bounds])
            case ast.For(iter=ast.Subscript(slice=ranges)):
                extents = [self._index(r.upper) for r in getattr(ranges, "elts", [ranges])]
                names = [name.id for name in getattr(node.target, "elts", [node.target])]
                indices = [self._b.value(types.INDEX, name) for name in names]
                self._names |= zip(names, map(Index.of, indices), strict=True)
                with control.parallel_over(self._b, list(zip(indices, extents, strict=True))):
                    self.block(node.body)
            case ast.While():
                test, body = node.test, node.body
                control.repeat(
                    self._b, [], lambda _: self._test(test), lambda _: self.block(body) or []
                )
            case ast.If():
                branch = control.Branch(self._b, self._test(node.test))
                for region, body in ((branch.then, node.body), (branch.otherwise, node.orelse)):
                    with self._b.inside(region):
                        self.block(body)
                branch.join()
            case _:
                raise NotImplementedError(ast.unparse(node))

    def _loop(self, node: ast.For, bounds: list[Index]) -> None:
        start, stop, step = [ZERO, *bounds, ONE] if len(bounds) == 1 else [*bounds, ONE][:3]
        descends = step.constant < 0
        bounds = (ZERO, start - stop, -step) if descends else (start, stop, step)
        with control.loop(self._b, node.target.id, *bounds) as index:
            self._names[node.target.id] = start - index if descends else index
            self.block(node.body)

    def _define(self, name: str, node: ast.expr) -> None:
        value = self._evaluate(node)
        self._names[name] = value if isinstance(value, Array) else self._stored(value, name)

    def _assign(self, target: ast.expr, value: _Operand) -> None:
        index = self._evaluate(target.slice) if self._is_advanced(target) else None
        array = self._select(target if index is None else target.value)
        with control.parallel(self._b, _shape(index) or array.shape) as position:
            element = self._element(value, position)
            key = None if index is None else index.read(position)
            is_mask = key is not None and key.dtype.kind == "b"
            with control.when(self._b, key) if is_mask else contextlib.nullcontext():
                if key is not None and not is_mask:
                    array.write([array.wrap(0, to_index(self._b, key))], element)
                else:
                    array.write(position, element)

    def _is_advanced(self, node: ast.expr) -> bool:
        """Whether this is a subscript whose first item is an array."""
        if not isinstance(node, ast.Subscript):
            return False
        first = getattr(node.slice, "elts", [node.slice])[0]
        with self._b.inside(self._b.region()):
            return not isinstance(first, ast.Slice) and bool(_shape(self._evaluate(first)))

    def _evaluate(self, node: ast.expr) -> _Operand:
        match node:
            case ast.Constant(value=number):
                return number
            case ast.UnaryOp(operand=ast.Constant(value=number)):
                return -number
            case ast.Subscript() if self._is_advanced(node):
                return self._gather(node)
            case ast.Name() | ast.Subscript():
                found = self._select(node)
                return found.read([]) if isinstance(found, Array) and not found.rank else found
            case ast.BinOp(op=ast.MatMult()):
                return self._matmul(self._array(node.left), self._array(node.right))
            case ast.BinOp():
                return self._ufunc(type(node.op), node.left, node.right)
            case ast.BoolOp(op=ast.And(), values=[a, b]):
                return control.choose(self._b, self._test(a), lambda: self._test(b), lambda: False)
            case ast.Compare(ops=[op], comparators=[right]):
                return self._ufunc(type(op), node.left, right)
            case ast.UnaryOp():
                return self._ufunc(type(node.op), node.operand)
            case ast.Call():
                return self._call(node)
        raise NotImplementedError(ast.unparse(node))

    def _call(self, node: ast.Call) -> _Operand:
        b, arguments = self._b, node.args
        if dtype := _type(node.func):
            if "j" in (text := ast.unparse(arguments[0])) and text[0].isdigit():
                return b.constant(ast.literal_eval(text), dtype)
            return convert(b, self._scalar(arguments[0]), dtype)
        match name := node.func.attr:
            case "copy":
                return self._stored(self._evaluate(node.func.value))
            case "astype":
                dtype = _type(arguments[0])
                return self._apply(lambda x: convert(b, x, dtype), self._operand(node.func.value))
            case "flip":
                array = self._array(arguments[0])
                return views.sliced(array, [views.Slice(n - 1, n, -ONE) for n in array.shape])
            case "transpose":
                return views.transposed(self._array(arguments[0]), [1, 0])
            case "reshape":
                shape = [self._index(size) for size in arguments[1].elts]
                return views.reshaped(self._array(arguments[0]), shape)
            case "sum" | "max" | "min" | "any" | "all":
                axes = [keyword.value.value for keyword in node.keywords if keyword.arg == "axis"]
                return self._reduce(name, self._array(arguments[0]), axes)
        return self._ufunc(name, *arguments)

    def _ufunc(self, key: Any, *nodes: ast.expr) -> _Operand:
        operands = [self._operand(node) for node in nodes]
        if key in _POLYNOMIAL and all(type(x) in (Index, int) for x in operands):
            return _POLYNOMIAL[key](*map(Index.of, operands))
        return self._apply(lambda *xs: ufuncs.call(self._b, _UFUNCS.get(key, key), *xs), *operands)

    def _apply(self, function: Callable[..., Scalar], *operands: _Operand) -> _Operand:
        shape: list[Index] = []
        for axis in range(-max(len(_shape(x)) for x in operands), 0):
            sizes = [_shape(x)[axis] for x in operands if len(_shape(x)) >= -axis]
            shape.append(next((size for size in sizes if size != 1), ONE))
        formula = _Formula(shape, lambda at: function(*(self._element(x, at) for x in operands)))
        return formula if shape else formula.read([])

    def _reduce(self, name: str, source: Array, axes: Sequence[int]) -> _Operand:
        dtype, axes = source.dtype, axes or range(source.rank)
        ufunc, initial = {
            "sum": ("add", 0),
            "max": ("maximum", dtype.lowest),
            "min": ("minimum", dtype.highest),
            "any": ("logical_or", False),
            "all": ("logical_and", True),
        }[name]
        shape = [size for axis, size in enumerate(source.shape) if axis not in axes]
        result = transient(self._b, name, dtype, shape)
        reductions.reduce(source, axes, result, ufunc, initial)
        return result if shape else result.read([])

    def _matmul(self, left: Array, right: Array) -> _Operand:
        shape = [*left.shape[:-1], *right.shape[1:]]
        result = transient(self._b, "product", left.dtype, shape)
        operands = [(left, "ik"[-left.rank :]), (right, "kj"[: right.rank])]
        linalg.einsum(operands, "i" * (left.rank - 1) + "j" * (right.rank - 1), result, 1, 0)
        return result if shape else result.read([])

    def _gather(self, node: ast.Subscript) -> _Formula:
        first, *rest = getattr(node.slice, "elts", [node.slice])
        array = self._subscripted(self._array(node.value), [ast.Slice(), *rest])
        indices = self._array(first)

        def read(position: Position) -> Value:
            row = array.wrap(0, to_index(self._b, indices.read(position[:1])))
            return array.read([row, *position[1:]])

        return _Formula([*indices.shape, *array.shape[1:]], read)

    def _select(self, node: ast.expr) -> Any:
        """What a name or a basic subscript stands for, without reading it."""
        if isinstance(node, ast.Name):
            return self._names[node.id]
        return self._subscripted(self._array(node.value), getattr(node.slice, "elts", [node.slice]))

    def _subscripted(self, array: Array, items: Sequence[ast.expr]) -> Array:
        slices, shape, groups = [], [], []
        for item in items:
            axis = len(slices)
            if isinstance(item, ast.Slice):
                slices.append(self._slice(item, array.shape[axis]))
                groups.append(([len(shape)], [axis]))
                shape.append(slices[-1].size)
            elif isinstance(item, ast.Constant) and item.value is None:
                shape.append(ONE)
            else:
                start = array.wrap(axis, self._position(item, array.shape[axis]))
                slices.append(views.Slice(start, ONE))
        return views.regrouped(views.sliced(array, slices), shape, groups)

    def _slice(self, item: ast.Slice, size: Index) -> views.Slice:
        step = self._index(item.step) if item.step else ONE
        start, stop = (ZERO, size) if step.constant > 0 else (size - 1, -ONE)
        start = self._position(item.lower, size) if item.lower else start
        stop = self._position(item.upper, size) if item.upper else stop
        if step.constant > 0:
            return views.Slice(start, (stop - start).ceil_divide(self._b, step), step)
        return views.Slice(start, (start - stop).ceil_divide(self._b, -step), step)

    def _position(self, node: ast.expr, size: Index) -> Index:
        index = self._index(node)
        return index + size if (index.constant or 0) < 0 else index

    def _element(self, operand: _Operand, position: Position) -> Scalar:
        if not (shape := _shape(operand)):
            return to_scalar(self._b, operand)
        pairs = zip(position[-len(shape) :], shape, strict=True)
        return operand.read([ZERO if size == 1 else index for index, size in pairs])

    def _stored(self, operand: _Operand, name: str = "tmp") -> Array:
        shape = _shape(operand)
        with self._b.inside(self._b.region()):
            dtype = dtype_of(self._element(operand, [ZERO] * len(shape)))
        array = transient(self._b, name, dtype, shape)
        # A count is never negative, so a subscript that uses it need not wrap.
        array.from_data = dtype != types.INDEX
        with control.parallel(self._b, shape) as position:
            array.write(position, self._element(operand, position))
        return array

    def _operand(self, node: ast.expr) -> _Operand:
        value = self._evaluate(node)
        stores = self._map_per_operator and isinstance(value, _Formula)
        return self._stored(value) if stores else value

    def _array(self, node: ast.expr) -> Array:
        value = self._evaluate(node)
        return value if isinstance(value, Array) else self._stored(value)

    def _scalar(self, node: ast.expr) -> Scalar:
        return to_scalar(self._b, self._evaluate(node))

    def _index(self, node: ast.expr) -> Index:
        return to_index(self._b, self._evaluate(node))

    def _test(self, node: ast.expr) -> Value:
        return truth(self._b, self._scalar(node))


def lower(program: Program, *, map_per_operator: bool) -> str:
    """The df text, with a map and a temporary for each operator or else for each statement."""
    lowering = _Lowering(program, map_per_operator)
    lowering.block(program.parse().body)
    return lowering.function.text()
