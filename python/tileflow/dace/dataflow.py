"""Translates the nodes and edges of one state."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from dace import data
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import aliases, conflicts, library, ordering, symbolic, syntax
from tileflow.dace.datatypes import element_type
from tileflow.dace.frame import Binding, Frame
from tileflow.dace.locations import node_location
from tileflow.dace.ordering import Edge
from tileflow.dace.placement import Placement
from tileflow.dace.statements import Output
from tileflow.dace.symbols import bind_scalar_constants
from tileflow.dace.tasklets import translate_tasklet
from tileflow.mlir import control, reductions, views
from tileflow.mlir.arrays import Array, Position, apart_from, transient
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.index import ONE, ZERO, Index
from tileflow.mlir.types import INDEX
from tileflow.mlir.views import Slice

# The parameters of the maps that DaCe makes from array expressions.
_GENERATED_PARAMETER = re.compile(r"__i\d+")


class Dataflow:
    """`inline` translates the body of a nested SDFG."""

    def __init__(
        self, frame: Frame, state: SDFGState, placement: Placement, inline: Callable[[Frame], None]
    ) -> None:
        self._frame = frame
        self._b = frame.builder
        self._state = state
        self._placement = placement
        self._inline = inline
        self._members = state.scope_children()
        self._views: dict[nodes.AccessNode, Array] = {}

    def translate(self, entry: nodes.MapEntry | None = None) -> None:
        state, b = self._state, self._b
        inside = set(self._members[entry])
        members = [node for node in state.nodes() if node in inside]
        # A view's subset may name a symbol that a map further in hides.
        for node in members:
            if ordering.is_view(state, node) and state.degree(node):
                with b.at(node_location(state, node)):
                    self._array(node)
        for step in ordering.schedule(state, members):
            with b.at(step.location):
                match step.subject:
                    case nodes.MapEntry():
                        self._map(step.subject)
                    case nodes.Tasklet():
                        self._tasklet(step.subject)
                    case nodes.NestedSDFG():
                        self._nested(step.subject)
                    case nodes.LibraryNode():
                        self._library_node(step.subject)
                    case _:
                        self._copy(step.subject)

    # Memlets

    def _array(self, node: nodes.AccessNode) -> Array:
        if not ordering.is_view(self._state, node):
            return self._frame.arrays[node.data]
        if node not in self._views:
            self._views[node] = self._view(node)
        return self._views[node]

    def _view(self, node: nodes.AccessNode) -> Array:
        frame, b = self._frame, self._b
        found = ordering.viewed(self._state, node)
        if found is None:
            raise b.error(f"the view '{node.data}' is not connected to the data that it shows")
        edge, base = found
        descriptor = node.desc(frame.sdfg)
        dtype = element_type(b, descriptor, node.data)
        subset = edge.data.subset if edge.data.data == base.data else edge.data.other_subset
        array = self._alias(self._array(base), base.data, subset, frame, descriptor)
        if dtype.bits != array.dtype.bits:
            raise b.error(
                f"a {dtype.name} view of {array.dtype.name} data is not supported; "
                "view it as a type of the same size"
            )
        return views.reinterpreted(array, dtype)

    def _alias(
        self, array: Array, name: str, subset: object, inner: Frame, descriptor: data.Data
    ) -> Array:
        slices = self._slices(array, name, subset)
        if isinstance(descriptor, data.Scalar):
            return views.regrouped(views.sliced(array, slices), [ONE], [])
        strides = self._frame.sdfg.arrays[name].strides
        if not symbolic.is_known(inner, descriptor.shape):
            return views.fitted(views.sliced(array, slices), len(descriptor.shape))
        if not (
            symbolic.is_known(inner, descriptor.strides) and symbolic.is_known(self._frame, strides)
        ):
            shape = symbolic.indices(inner, descriptor.shape)
            return views.conformed(views.sliced(array, slices), shape)
        layout = aliases.Layout.of(inner, descriptor)
        return aliases.alias(array, symbolic.indices(self._frame, strides), slices, layout)

    def _slices(self, array: Array, name: str, subset: object) -> list[Slice]:
        if subset is None:
            return [Slice(ZERO, size) for size in array.shape]
        slices = symbolic.slices(self._frame, subset)
        if len(slices) != array.rank:
            raise self._b.error(f"'{name}' has {array.rank} dimensions, but is indexed [{subset}]")
        offsets = symbolic.indices(self._frame, self._frame.sdfg.arrays[name].offset)
        return [
            Slice(array.wrap(axis, s.start + o) if s.size == 1 else s.start + o, s.size, s.step)
            for axis, (s, o) in enumerate(zip(slices, offsets, strict=True))
        ]

    def _named_array(self, edge: Edge) -> Array:
        """The array that the memlet of an edge into or out of a code node names."""
        path = self._state.memlet_path(edge)
        for end in (path[0].src, path[-1].dst):
            if isinstance(end, nodes.AccessNode) and end.data == edge.data.data:
                return self._array(end)
        return self._frame.arrays[edge.data.data]

    def _window(self, edge: Edge) -> Array:
        array = self._named_array(edge)
        return views.sliced(array, self._slices(array, edge.data.data, edge.data.subset))

    def _store(self, wcr: str | None, array: Array, position: Position, value: Scalar) -> None:
        if wcr:
            reductions.accumulate(array, position, value, conflicts.reduction(self._frame, wcr))
        else:
            array.write(position, value)

    def _inputs(self, node: nodes.Node) -> list[Edge]:
        edges = (edge for edge in self._state.in_edges(node) if not edge.data.is_empty())
        return sorted(edges, key=lambda edge: edge.dst_conn or "")

    def _outputs(self, node: nodes.Node) -> list[Edge]:
        edges = (edge for edge in self._state.out_edges(node) if not edge.data.is_empty())
        return sorted(edges, key=lambda edge: edge.src_conn or "")

    # Steps

    def _copy(self, edge: Edge) -> None:
        path, memlet = self._state.memlet_path(edge), edge.data
        ends = path[0].src, path[-1].dst
        if ends[0].data == ends[1].data:
            subsets = memlet.src_subset, memlet.dst_subset
        elif memlet.data == ends[0].data:
            subsets = memlet.subset, memlet.other_subset
        else:
            subsets = memlet.other_subset, memlet.subset
        source, destination = (
            views.sliced(self._array(end), self._slices(self._array(end), end.data, subset))
            for end, subset in zip(ends, subsets, strict=True)
        )
        # A side without a subset starts at its origin, and may be larger than the other.
        shape = destination.shape if subsets[0] is None else source.shape
        source, destination = views.conformed(source, shape), views.conformed(destination, shape)
        if not source.is_single:
            source = apart_from(destination, source)
        self._pour(source, destination, memlet.wcr)

    def _pour(self, source: Array, destination: Array, wcr: str | None) -> None:
        with control.parallel(self._b, source.shape) as position:
            self._store(wcr, destination, position, source.read(position))

    def _tasklet(self, node: nodes.Tasklet) -> None:
        edges = self._inputs(node)
        inputs = {edge.dst_conn: self._window(edge) for edge in edges}
        outputs: dict[str, list[Output]] = {}
        for edge in self._outputs(node):
            output = Output(self._window(edge), partial(self._store, edge.data.wcr))
            outputs.setdefault(edge.src_conn, []).append(output)
        dynamic = [edge.dst_conn for edge in edges if edge.data.dynamic]
        translate_tasklet(self._frame, node, inputs, outputs, dynamic)

    def _library_node(self, node: nodes.LibraryNode) -> None:
        inputs = {edge.dst_conn: self._window(edge) for edge in self._inputs(node)}
        (edge,) = self._outputs(node)
        result, wcr = self._window(edge), edge.data.wcr
        # A Reduce without an identity already combines with the old values.
        if not wcr or getattr(node, "identity", 0) is None:
            library.translate_library_node(library.Call(self._frame, node, inputs, result))
            return
        term = transient(self._b, node.label, result.dtype, result.shape)
        library.translate_library_node(library.Call(self._frame, node, inputs, term))
        self._pour(term, result, wcr)

    def _nested(self, node: nodes.NestedSDFG) -> None:
        frame = self._frame
        inner = frame.nested(node.sdfg)
        bind_scalar_constants(inner)
        for name, expression in sorted(node.symbol_mapping.items()):
            # DaCe leaves entries behind for symbols that no longer exist.
            if symbolic.is_known(frame, [expression]):
                inner.symbols[name] = symbolic.value(frame, expression)
        connections = [(edge.dst_conn, edge) for edge in self._inputs(node)]
        connections += [(edge.src_conn, edge) for edge in self._outputs(node)]
        # Sizes may name scalar connectors.
        connections.sort(key=lambda pair: not isinstance(node.sdfg.arrays[pair[0]], data.Scalar))
        for name, edge in connections:
            memlet, descriptor = edge.data, node.sdfg.arrays[name]
            element_type(self._b, descriptor, name)
            array = self._named_array(edge)
            inner.arrays[name] = self._alias(array, memlet.data, memlet.subset, inner, descriptor)
        self._inline(inner)

    def _map(self, entry: nodes.MapEntry) -> None:
        ranges: dict[str, Binding] = {}
        for edge in self._inputs(entry):
            if edge.dst_conn and not edge.dst_conn.startswith("IN_"):
                window = self._window(edge)
                ranges[edge.dst_conn] = window.read(window.origin)
        with self._frame.binding(ranges):
            if not self._search(entry):
                with self._domain(entry.map.params, entry.map.range):
                    self._placement.declare(entry)
                    self.translate(entry)

    @contextmanager
    def _domain(self, parameters: Sequence[str], ranges: object) -> Iterator[None]:
        """Opens a map, and a further one wherever a range depends on an earlier parameter."""
        frame, b = self._frame, self._b
        with ExitStack() as stack:
            domain: list[tuple[Value, Index]] = []
            pending: dict[str, Binding] = {}

            def open_map() -> None:
                stack.enter_context(control.parallel_over(b, list(domain)))
                stack.enter_context(frame.binding(dict(pending)))
                domain.clear()
                pending.clear()

            for name, bounds in zip(parameters, symbolic.ranges(frame, ranges), strict=True):
                if symbolic.names(bounds) & pending.keys():
                    open_map()
                extent = symbolic.slice_of(frame, *bounds)
                in_slice = extent.start.from_data or bool(_GENERATED_PARAMETER.fullmatch(name))
                index = b.value(INDEX, name.lstrip("_"), in_slice=in_slice)
                domain.append((index, extent.size))
                pending[name] = extent.start + extent.step * Index.of(index)
            open_map()
            yield

    def _search(self, entry: nodes.MapEntry) -> bool:
        """Translates the map of an `argmax` or `argmin`, if that is what `entry` opens."""
        frame, state = self._frame, self._state
        (first, *others) = self._inputs(state.exit_node(entry)) or [None]
        if first is None or others or not (kind := conflicts.search_kind(first.data.wcr)):
            return False
        parameters = entry.map.params
        (element,) = self._inputs(first.src)
        mentioned = syntax.names(syntax.parse(first.src.code.as_string))
        (axis,) = (axis for axis, name in enumerate(parameters) if name in mentioned)
        shape = [extent.size for extent in symbolic.slices(frame, entry.map.range)]

        def over(edge: Edge, axes: Sequence[int]) -> Array:
            def locate(position: Position) -> Position:
                point = {parameters[a]: i for a, i in zip(axes, position, strict=True)}
                with frame.binding(point):
                    return [s.start for s in self._slices(array, edge.data.data, edge.data.subset)]

            array = self._named_array(edge)
            return views.View(array, [shape[a] for a in axes], locate)

        axes = range(len(shape))
        result = over(first, [a for a in axes if a != axis])
        reductions.find_extreme(over(element, axes), axis, result, kind)
        return True
