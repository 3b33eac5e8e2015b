"""Runs GTIR on nodes in place of fields, which leaves no function, tuple or constant condition.

The front end shifts an iterator only once before it reads it. So an iterator can stand for its
field, and `as_fieldop`, `deref` and `map_list` have nothing to do.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gt4py.next.common import Dimension
from gt4py.next.iterator import ir as itir

from tileflow.gt4py import arithmetic
from tileflow.gt4py.boxes import Box, Range
from tileflow.gt4py.fields import Argument, Field
from tileflow.gt4py.graph import Graph, Node, Read, Scan, Uniform
from tileflow.gt4py.prepared import FieldType, PreparedProgram, Tree, dtype_of, leaves, location_of
from tileflow.mlir import types
from tileflow.mlir.builder import Builder, Location
from tileflow.mlir.types import INDEX, INT32, DType

type _Function = Callable[..., Any]

_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
}


@dataclass(frozen=True)
class Assignment:
    """Sets the points of `target` that lie in `box`."""

    target: Field
    box: Box
    value: Node


@dataclass(frozen=True)
class Statement:
    """A call of a field operator. It computes all its values before it assigns any."""

    assignments: list[Assignment]
    location: Location


def _each(function: _Function, *trees: Any) -> Any:
    """Applies `function` to the elements of tuples of one structure."""
    if isinstance(trees[0], tuple):
        return tuple([_each(function, *branches) for branches in zip(*trees, strict=True)])
    return function(*trees)


def _dimension(axis: itir.AxisLiteral) -> Dimension:
    return Dimension(axis.value, kind=axis.kind)


class Interpreter:
    """Each of GTIR's builtins that is no arithmetic is a method, named `_on_` and then as it."""

    def __init__(
        self, b: Builder, graph: Graph, program: PreparedProgram, tables: Mapping[str, Field]
    ) -> None:
        self._b = b
        self._graph = graph
        self._program = program
        self._tables = tables

    def run(self, arguments: Mapping[str, Argument]) -> Iterator[Statement]:
        """The statements of the program, in order."""
        gtir = self._program.gtir
        functions: dict[str, Any] = {}
        for definition in gtir.function_definitions:
            functions[definition.id] = self._closure(definition, functions)
        scope = functions | {
            name: _each(functools.partial(self._argument, name), type_, arguments[name])
            for name, type_ in self._program.parameters.items()
        }
        for statement in gtir.body:
            with self._b.at(location_of(statement) or location_of(statement.domain)):
                parts = [statement.target, statement.domain, statement.expr]
                trees = [self._evaluate(part, scope) for part in parts]
                assignments = _each(self._assignment, *trees)
                yield Statement(list(leaves(assignments)), self._b.location)

    def _argument(self, name: str, type_: FieldType | DType, given: Any) -> Node:
        if not isinstance(type_, FieldType):
            return self._graph.uniform(given, type_)
        if not isinstance(given, Field) or FieldType(given.dims, given.array.dtype) != type_:
            raise self._b.error(f"'{name}' must be a {type_}")
        return self._graph.read(given)

    def _assignment(self, target: Node, box: Box, value: Node) -> Assignment:
        assert isinstance(target.op, Read)
        return Assignment(target.op.field, box, value)

    def _closure(self, function: Any, scope: Mapping[str, Any]) -> _Function:
        def call(*arguments: Any) -> Any:
            bound = {p.id: argument for p, argument in zip(function.params, arguments, strict=True)}
            for name, value in bound.items():
                if isinstance(value, Node) and not value.label and not name.startswith("__"):
                    # GT4Py numbers the assignments to a variable after this mark.
                    value.label = name.partition("ᐞ")[0]
            return self._evaluate(function.expr, {**scope, **bound})

        return call

    def _evaluate(self, node: itir.Expr, scope: Mapping[str, Any]) -> Any:
        match node:
            case itir.SymRef(id=name):
                return scope[name] if name in scope else self._builtin(name)
            case itir.FunCall(fun=function, args=arguments):
                with self._b.at(location_of(node)):
                    callee = self._evaluate(function, scope)
                    if callee == self._on_if_:
                        condition = self._evaluate(arguments[0], scope)
                        if (known := condition.constant) is not None:
                            return self._evaluate(arguments[1 if known else 2], scope)
                    return callee(*[self._evaluate(argument, scope) for argument in arguments])
            case itir.Lambda():
                return self._closure(node, scope)
            case itir.Literal(value=text):
                dtype = dtype_of(node.type)
                parse = {"b": "True".__eq__, "f": float}.get(dtype.kind, int)
                return self._graph.uniform(parse(text), dtype)
            case itir.AxisLiteral():
                return _dimension(node)
            case itir.OffsetLiteral() | itir.CartesianOffset():
                return node
        raise self._b.error(f"'{node}' is not supported")

    def _builtin(self, name: str) -> Any:
        if name in arithmetic.NAMES:
            return functools.partial(self._arithmetic, name)
        if name in types.BY_NAME:
            return types.BY_NAME[name]
        if not hasattr(self, f"_on_{name}"):
            raise self._b.error(f"'{name}' is not supported; write the program as field operators")
        return getattr(self, f"_on_{name}")

    def _arithmetic(self, name: str, *operands: Any) -> Node:
        if isinstance(operands[0], Dimension):
            return self._region(name, *operands)
        if isinstance(operands[-1], Dimension):
            return self._region(_MIRRORED.get(name, name), *reversed(operands))
        return self._graph.apply(name, *operands)

    def _region(self, comparison: str, dim: Dimension, limit: Node) -> Node:
        """A condition of `concat_where`, such as `K < n`."""
        if comparison in ("eq", "not_eq"):
            is_equal = comparison == "eq"
            sides = ("greater_equal", "less_equal") if is_equal else ("less", "greater")
            regions = [self._region(side, dim, limit) for side in sides]
            return self._graph.apply("and_" if is_equal else "or_", *regions)
        bound = self._graph.index_of(limit) + (comparison in ("less_equal", "greater"))
        return self._graph.side(dim, bound, is_below=comparison.startswith("less"))

    def _integer(self, given: Any) -> int:
        number = given.value if isinstance(given, itir.OffsetLiteral) else given.constant
        if not isinstance(number, int):
            raise self._b.error("this index must be a constant")
        return number

    # Tuples and domains.

    def _on_make_tuple(self, *elements: Any) -> tuple[Any, ...]:
        return elements

    def _on_tuple_get(self, index: Node, elements: tuple[Any, ...]) -> Any:
        return elements[self._integer(index)]

    def _on_get_domain_range(self, node: Tree[Node], dim: Dimension) -> tuple[Node, Node]:
        op = next(leaves(node)).op
        assert isinstance(op, Read)
        axis = op.field.dims.index(dim)
        start = op.field.origin[axis]
        stop = start + op.field.array.shape[axis]
        return self._graph.uniform(start, INT32), self._graph.uniform(stop, INT32)

    def _on_named_range(self, dim: Dimension, start: Node, stop: Node) -> Box:
        return {dim: Range((self._graph.index_of(start),), (self._graph.index_of(stop),))}

    def _on_cartesian_domain(self, *ranges: Box) -> Box:
        return {dim: range_ for named in ranges for dim, range_ in named.items()}

    _on_unstructured_domain = _on_cartesian_domain

    # Fields.

    def _on_as_fieldop(self, stencil: _Function) -> _Function:
        return stencil

    def _on_deref(self, iterator: Any) -> Any:
        return iterator

    _on_make_const_list = _on_deref

    def _on_map_list(self, function: _Function) -> _Function:
        def call(*lists: Node) -> Node:
            result = function(*lists)
            return self._graph.convert(result, result.dtype, [d for n in lists for d in n.dims])

        return call

    def _on_broadcast(self, node: Node, dims: tuple[Dimension, ...]) -> Node:
        return self._graph.convert(node, node.dtype, dims)

    def _on_cast_(self, node: Node, dtype: DType) -> Node:
        return self._graph.convert(node, dtype)

    def _on_if_(self, condition: Node, *sides: Tree[Node]) -> Any:
        def choose(then: Node, otherwise: Node) -> Node:
            # A flag may turn off a field that is only a stand-in, and a mask may keep a shift
            # within its field.
            is_lazy = isinstance(condition.op, Uniform) or then.shifts or otherwise.shifts
            return self._graph.choose(condition, then, otherwise, is_lazy=is_lazy)

        return _each(choose, *sides)

    def _on_concat_where(self, region: Node, *sides: Tree[Node]) -> Any:
        return _each(functools.partial(self._graph.choose, region, is_lazy=True), *sides)

    def _on_scan(self, step: _Function, is_forward: Node, initial: Tree[Node]) -> _Function:
        def call(*inputs: Tree[Node]) -> Any:
            axis = self._program.scan_axis
            fields = [field for tree in inputs for field in leaves(tree)]
            assert axis is not None
            if any(field.local_dims for field in fields):
                raise self._b.error("a scan cannot take a field that has a local dimension")
            state = _each(lambda node: self._graph.carry(node.dtype, axis, fields), initial)
            scan = Scan(axis, bool(is_forward.constant), (*leaves(state),), (*leaves(initial),))
            items = iter(self._graph.scan(scan, list(leaves(step(state, *inputs)))))
            return _each(lambda _: next(items), initial)

        return call

    # Neighbours.

    def _table(self, name: str) -> Node:
        if name not in self._program.tables:
            hint = "; a shift along one dimension is written as in a(K + 1)"
            raise self._b.error(f"the offset provider has no connectivity '{name}'{hint}")
        return self._graph.read(self._tables[name])

    def _local_dim(self, node: Node) -> Dimension:
        if len(node.local_dims) != 1:
            raise self._b.error(f"this field has {len(node.local_dims)} local dimensions, not 1")
        return next(iter(node.local_dims))

    def _on_shift(self, offset: Any, amount: Any) -> _Function:
        graph = self._graph
        if isinstance(offset, itir.OffsetLiteral):
            table, slot = self._table(offset.value), self._integer(amount)
            type_ = self._program.tables[offset.value]
            if not 0 <= slot < type_.neighbors:
                raise self._b.error(
                    f"there is no {offset.value}[{slot}]: it has {type_.neighbors} neighbours"
                )
            neighbor = graph.slot(table, self._local_dim(table), slot)
            return lambda node: graph.gather(node, type_.codomain, neighbor)
        source, dim = _dimension(offset.domain), _dimension(offset.codomain)
        if isinstance(amount, Node) and amount.constant is None:
            index = graph.apply("plus", graph.position(source), graph.convert(amount, INDEX))
            return lambda node: graph.gather(node, dim, index)
        return lambda node: graph.shift(node, dim, source, self._integer(amount))

    def _on_neighbors(self, offset: itir.OffsetLiteral, node: Node) -> Node:
        table = self._table(offset.value)
        if node.local_dims:
            raise self._b.error(f"reduce this field before you read it through {offset.value}")
        return self._graph.gather(node, self._program.tables[offset.value].codomain, table)

    def _on_list_get(self, index: Node, node: Node) -> Node:
        return self._graph.slot(node, self._local_dim(node), self._integer(index))

    def _tables_along(self, node: Node, dim: Dimension) -> list[str]:
        """The tables that `node` is read through along `dim`, or else the one that `dim` names."""
        names = [name for name, t in self._program.tables.items() if dim in t.field.dims]
        sources, pending = {node}, [node]
        while pending:
            new = {n for n in pending.pop().operands if dim in n.dims} - sources
            sources |= new
            pending += new
        used = [name for name in names if self._table(name) in sources]
        return used or [dim.value if dim.value in names or not names else names[0]]

    def _on_reduce(self, combine: _Function, identity: Node) -> _Function:
        def call(node: Node) -> Node:
            graph, dim = self._graph, self._local_dim(node)
            for name in self._tables_along(node, dim):
                table, type_ = self._table(name), self._program.tables[name]
                if type_.skip_value is not None:
                    skipped = graph.uniform(type_.skip_value, table.dtype)
                    exists = graph.apply("not_eq", table, skipped)
                    node = graph.choose(exists, node, identity, is_lazy=False)
            terms = [graph.slot(node, dim, slot) for slot in range(type_.neighbors)]
            return functools.reduce(combine, terms) if terms else identity

        return call
