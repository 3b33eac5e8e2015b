"""Translates the nodes and edges of one state."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import dace
from dace import data, subsets
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import conflicts, library, ordering, symbolic, syntax
from tileflow.dace.datatypes import scalar_type
from tileflow.dace.frame import Binding, Frame
from tileflow.dace.memlets import Memlets
from tileflow.dace.ordering import Edge
from tileflow.dace.placement import Placement
from tileflow.dace.statements import Output, Store
from tileflow.dace.symbols import bind_scalar_constants
from tileflow.dace.tasklets import translate_tasklet
from tileflow.mlir import control, reductions, views
from tileflow.mlir.arrays import Array, Position, apart_from, transient
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.index import ZERO, Index
from tileflow.mlir.types import INDEX

# The parameters of the maps that DaCe makes from array expressions.
_GENERATED_PARAMETER = re.compile(r"__(i|ind)\d+")
_SCATTER_INDEX = re.compile(r"__ind_\d+")


def _is_whole_array(node: nodes.NestedSDFG, inner: data.Data, outer: data.Data) -> bool:
    """In later DaCe 2.0 releases a connector is the outer array, whatever its memlet selects."""
    if not hasattr(node, "integrate_into_parent"):
        return False
    replacements = dace.symbolic.symbol_replacements(node.symbol_mapping)
    return bool(inner.is_equivalent(outer, symbol_mapping=replacements))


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
        self._outline = placement.outline(state)
        self._memlets = Memlets(frame, state)

    def translate(self, entry: nodes.MapEntry | None = None) -> None:
        """Emits what lies directly in a map, or else in the state."""
        state, b = self._state, self._b
        members = self._outline.members[entry]
        # A view's subset may name a symbol that a map further in hides.
        for node in members:
            if ordering.is_view(state, node) and state.degree(node):
                with b.at(self._outline.locations[node]):
                    self._memlets.array(node)
        for step in ordering.schedule(self._outline, members):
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

    def _copy(self, edge: Edge) -> None:
        source, destination = self._memlets.copy_ends(edge)
        if not source.is_single:
            source = apart_from(destination, source)
        self._pour(source, destination, edge.data.wcr)

    def _pour(self, source: Array, destination: Array, wcr: str | None) -> None:
        with control.parallel(self._b, source.shape) as position:
            self._store(wcr, destination, position, source.read(position))

    def _tasklet(self, node: nodes.Tasklet) -> None:
        edges = self._inputs(node)
        # In `A[indices] = ...`, DaCe gives the memlet of A the length of `indices`.
        scatters = any(_SCATTER_INDEX.fullmatch(edge.dst_conn or "") for edge in edges)
        window = self._memlets.open_window if scatters else self._memlets.window
        inputs = {edge.dst_conn: window(edge) for edge in edges}
        outputs: dict[str, list[Output]] = {}
        for edge in self._outputs(node):
            output = Output(window(edge), self._store_of(node, edge.data.wcr))
            outputs.setdefault(edge.src_conn, []).append(output)
        dynamic = [edge.dst_conn for edge in edges if edge.data.dynamic]
        translate_tasklet(self._frame, node, inputs, outputs, dynamic)

    def _store_of(self, node: nodes.Tasklet, wcr: str | None) -> Store:
        """DaCe parses a called program by itself, and so sees no conflict in its `+=`."""
        if wcr or not node.label.startswith(conflicts.UPDATE):
            return partial(self._store, wcr)
        entry = self._outline.entries[node]
        has_own_map = entry is not None and entry.label.startswith(conflicts.UPDATE)
        return partial(reductions.overwrite, maps=len(self._b.open_maps) - has_own_map)

    def _library_node(self, node: nodes.LibraryNode) -> None:
        inputs = {edge.dst_conn: self._memlets.window(edge) for edge in self._inputs(node)}
        (edge,) = self._outputs(node)
        result, wcr = self._memlets.window(edge), edge.data.wcr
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
                declared = node.sdfg.symbols.get(name)
                is_float = declared is not None and scalar_type(self._b, declared, name).is_inexact
                inner.symbols[name] = symbolic.value(frame, expression, is_float=is_float)
        connections = [(edge.dst_conn, edge) for edge in self._inputs(node)]
        connections += [(edge.src_conn, edge) for edge in self._outputs(node)]
        # Sizes may name scalar connectors.
        connections.sort(key=lambda pair: not isinstance(node.sdfg.arrays[pair[0]], data.Scalar))
        for name, edge in connections:
            descriptor = node.sdfg.arrays[name]
            if _is_whole_array(node, descriptor, frame.sdfg.arrays[edge.data.data]):
                inner.arrays[name] = self._memlets.named_array(edge)
            else:
                inner.arrays[name] = self._memlets.argument(edge, inner, descriptor)
        self._inline(inner)

    def _map(self, entry: nodes.MapEntry) -> None:
        ranges: dict[str, Binding] = {}
        for edge in self._inputs(entry):
            if edge.dst_conn and not edge.dst_conn.startswith("IN_"):
                window = self._memlets.window(edge)
                ranges[edge.dst_conn] = window.read(window.origin)
        with self._frame.binding(ranges):
            if not self._search(entry):
                with self._domain(entry.map.params, entry.map.range):
                    self._placement.declare(entry)
                    self.translate(entry)

    @contextmanager
    def _domain(self, parameters: Sequence[str], ranges: subsets.Range) -> Iterator[None]:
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
                # DaCe maps over an axis that an index has removed too, and that index may wrap.
                step = ZERO if extent.size == 1 else extent.step
                pending[name] = extent.start + step * Index.of(index)
            open_map()
            yield

    def _search(self, entry: nodes.MapEntry) -> bool:
        """Translates the map of an `argmax` or `argmin`, if that is what `entry` opens."""
        frame = self._frame
        edges = self._inputs(self._outline.exits[entry])
        if len(edges) != 1 or not isinstance(tasklet := edges[0].src, nodes.Tasklet):
            return False
        if not (kind := conflicts.search_kind(edges[0].data.wcr)):
            return False
        parameters, extents = entry.map.params, symbolic.slices(frame, entry.map.range)
        mentioned = syntax.names(syntax.parse(tasklet.code.as_string))
        searched = [axis for axis, name in enumerate(parameters) if name in mentioned]
        if len(searched) != 1 or any(s.start != 0 or s.step != 1 for s in extents):
            return False
        (element,) = self._inputs(tasklet)
        shape = [extent.size for extent in extents]

        def over(edge: Edge, axes: Sequence[int]) -> Array:
            def locate(position: Position) -> Position:
                point = {parameters[a]: i for a, i in zip(axes, position, strict=True)}
                with frame.binding(point):
                    slices = self._memlets.slices(array, edge.data.data, edge.data.subset)
                return [s.start for s in slices]

            array = self._memlets.named_array(edge)
            return views.View(array, [shape[a] for a in axes], locate, {})

        axes = range(len(shape))
        result = over(edges[0], [a for a in axes if a not in searched])
        reductions.find_extreme(over(element, axes), searched[0], result, kind)
        return True
