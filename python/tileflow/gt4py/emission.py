"""Emits a prepared program into a function that is being built."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gt4py.next.common import Dimension

from tileflow.gt4py.boxes import Box, Range
from tileflow.gt4py.fields import Argument, Field
from tileflow.gt4py.graph import Graph, Item, Node, Read, Scan
from tileflow.gt4py.interpreter import Interpreter
from tileflow.gt4py.planning import Kernel, Plan
from tileflow.gt4py.points import Coordinate, Point, PointEmitter
from tileflow.gt4py.prepared import PreparedProgram, in_memory_order
from tileflow.mlir import control
from tileflow.mlir.arrays import Storage, transient
from tileflow.mlir.builder import Block, Builder, Value
from tileflow.mlir.index import Index
from tileflow.mlir.types import INDEX, DType

# Each line of a field operator nests the rest in a function, which takes a few frames to call.
_RECURSION_LIMIT = 50_000


def emit(
    b: Builder,
    program: PreparedProgram,
    arguments: Mapping[str, Argument],
    tables: Mapping[str, Field],
) -> None:
    """Append the maps and transients of `program` at the builder's position, outside any map.

    Fields that are the same array must have the same `Memref`; the result is then right whichever
    of them the program writes. Pass an integer that bounds a domain as an `Index` or a Python
    number, and give sizes that are equal the same `Index`: the compiler can then fuse more.

    Args:
        b: The builder.
        program: What `prepared.prepare` gave.
        arguments: A value for each of `program.parameters`.
        tables: A field for each of `program.tables`.
    """
    with _deep_recursion(), b.at(program.location):
        graph = Graph(b)
        statements = list(Interpreter(b, graph, program, tables).run(arguments))
        plans = [Plan(b, graph.nodes, statement, program.scan_axis) for statement in statements]
        checks = b.reserve()
        with b.inside(b.reserve()):
            for plan in plans:
                _StatementEmitter(b, graph, plan, checks).emit()


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


class _StatementEmitter:
    """Emits the kernels of a plan. What the host must check first goes to `checks`."""

    def __init__(self, b: Builder, graph: Graph, plan: Plan, checks: Block) -> None:
        self._b = b
        self._graph = graph
        self._plan = plan
        self._checks = checks
        self._stored: dict[Node, Field] = {}

    def emit(self) -> None:
        for node, kernel in self._plan.stored.items():
            with self._b.at(node.location):
                if isinstance(node.op, Scan):
                    self._scan(node, node.op, kernel)
                    continue
                result = self._transient(node.label, node.dtype, kernel.box)
                with self._map(kernel.box) as point:
                    _write(result, point, self._emitter(kernel).compute(node, point))
                self._stored[node] = result
        with self._b.at(self._plan.location):
            self._assign_all()

    def _assign_all(self) -> None:
        """Emits the outputs so that each reads the arguments as they were before the statement."""
        reads: dict[Kernel, set[Storage]] = {kernel: set() for kernel in self._plan.outputs}
        for node, sites in self._plan.sites.items():
            if isinstance(node.op, Read):
                for site in sites:
                    reads.get(site.kernel, set()).add(node.op.field.array.root)

        def is_read_later(target: Field, kernel: Kernel) -> bool:
            return any(target.array.root in reads[other] for other in reads if other is not kernel)

        postponed: list[tuple[Field, Field, Box]] = []
        while reads:
            kernel = min(
                reads, key=lambda k: sum(is_read_later(a.target, k) for a in k.assignments)
            )
            targets = [assignment.target for assignment in kernel.assignments]
            for i, target in enumerate(targets):
                if is_read_later(target, kernel):
                    label = f"{target.array.root.label}_new"
                    targets[i] = self._transient(label, target.array.dtype, kernel.box)
                    postponed.append((targets[i], target, kernel.box))
            del reads[kernel]
            with self._map(kernel.box) as point:
                emitter = self._emitter(kernel)
                values = [emitter.value(a.value, point) for a in kernel.assignments]
                for target, value in zip(targets, values, strict=True):
                    _write(target, point, value)
        for source, target, box in postponed:
            with self._map(box) as point:
                _write(target, point, source.array.read(_position(source, point)))

    def _scan(self, node: Node, scan: Scan, kernel: Kernel) -> None:
        b, levels = self._b, kernel.box[scan.axis]
        results = {
            item.op.index: (item, self._transient(item.label, item.dtype, kernel.box))
            for item in reversed(self._plan.sites)
            if isinstance(item.op, Item) and item.operands[0] is node
        }
        start, stop = levels.start(b), levels.stop(b)
        initial = [self._graph.value_of(value) for value in scan.initial]
        with self._map({d: r for d, r in kernel.box.items() if d != scan.axis}) as column:

            def step(trip: Value, carried: list[Value]) -> Sequence[Value]:
                level = start + Index.of(trip) if scan.is_forward else stop - 1 - Index.of(trip)
                point = {**column, scan.axis: Coordinate(level, replace(levels, is_guess=False))}
                emitter = self._emitter(kernel, dict(zip(scan.carries, carried, strict=True)))
                values = [emitter.value(operand, point) for operand in node.operands]
                for index, (_, result) in results.items():
                    _write(result, point, values[index])
                return values

            control.count(b, stop - start, initial, step)
        self._stored |= dict(results.values())

    def _emitter(self, kernel: Kernel, carried: Mapping[Node, Value] = {}) -> PointEmitter:
        b = self._b

        def require(span: Range, half: Range, message: str) -> None:
            def make() -> Value:
                control.require(b, holds, message)
                return holds

            with b.inside(self._checks):
                if half.starts:
                    holds = span.start(b).emit(b) >= half.start(b).emit(b)
                else:
                    holds = span.stop(b).emit(b) <= half.stop(b).emit(b)
                for range_ in kernel.box.values():
                    if not range_.is_filled:
                        holds |= range_.stop(b).emit(b) <= range_.start(b).emit(b)
                b.once(("required", holds), make)

        return PointEmitter(b, self._plan, kernel, self._stored, carried, require)

    def _transient(self, label: str, dtype: DType, box: Box) -> Field:
        b, dims = self._b, in_memory_order(box)
        origin = [box[dim].start(b) for dim in dims]
        shape = [box[dim].stop(b) - start for dim, start in zip(dims, origin, strict=True)]
        return Field(transient(b, label or "tmp", dtype, shape), tuple(dims), tuple(origin))

    @contextmanager
    def _map(self, box: Box) -> Iterator[Point]:
        b = self._b
        domain: list[tuple[Value, Index]] = []
        point: dict[Dimension, Coordinate] = {}
        for dim in in_memory_order(box):
            index, start, stop = b.value(INDEX, dim.value), box[dim].start(b), box[dim].stop(b)
            domain.append((index, stop - start))
            point[dim] = Coordinate(start + Index.of(index), box[dim])
        with control.parallel_over(b, domain):
            yield point


def _position(field: Field, point: Point) -> list[Index]:
    return [point[dim].index - start for dim, start in zip(field.dims, field.origin, strict=True)]


def _write(field: Field, point: Point, value: Value) -> None:
    field.array.write(_position(field, point), value)
