"""Turns the access nodes and memlets of one state into arrays."""

from __future__ import annotations

from dace import data, subsets
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import aliases, ordering, symbolic
from tileflow.dace.datatypes import element_type
from tileflow.dace.frame import Frame
from tileflow.dace.ordering import Edge
from tileflow.mlir import views
from tileflow.mlir.arrays import Array
from tileflow.mlir.index import ONE, ZERO
from tileflow.mlir.views import Slice


class Memlets:
    """A view belongs to its access node: two nodes of one name may show different data."""

    def __init__(self, frame: Frame, state: SDFGState) -> None:
        self._frame = frame
        self._b = frame.builder
        self._state = state
        self._views: dict[nodes.AccessNode, Array] = {}

    def array(self, node: nodes.AccessNode) -> Array:
        """All of the data that an access node names."""
        if not ordering.is_view(self._state, node):
            return self._frame.arrays[node.data]
        if node not in self._views:
            self._views[node] = self._view(node)
        return self._views[node]

    def named_array(self, edge: Edge) -> Array:
        """All of the data that the memlet of a code node names."""
        path = self._state.memlet_path(edge)
        for end in (path[0].src, path[-1].dst):
            if isinstance(end, nodes.AccessNode) and end.data == edge.data.data:
                return self.array(end)
        return self._frame.arrays[edge.data.data]

    def window(self, edge: Edge) -> Array:
        """The subset that the memlet of a code node names."""
        array = self.named_array(edge)
        return views.sliced(array, self.slices(array, edge.data.data, edge.data.subset))

    def open_window(self, edge: Edge) -> Array:
        """Like `window`, but each range runs on to the end of its axis."""
        array = self.named_array(edge)
        slices = [
            s if s.size == 1 else Slice(s.start, (n - s.start).ceil_divide(self._b, s.step), s.step)
            for s, n in zip(
                self.slices(array, edge.data.data, edge.data.subset), array.shape, strict=True
            )
        ]
        return views.sliced(array, slices)

    def copy_ends(self, edge: Edge) -> tuple[Array, Array]:
        """The source and the destination of a copy, in one shape."""
        path, memlet = self._state.memlet_path(edge), edge.data
        ends = path[0].src, path[-1].dst
        if ends[0].data == ends[1].data:
            sides = memlet.src_subset, memlet.dst_subset
        elif memlet.data == ends[0].data:
            sides = memlet.subset, memlet.other_subset
        else:
            sides = memlet.other_subset, memlet.subset
        source, destination = (
            views.sliced(self.array(end), self.slices(self.array(end), end.data, subset))
            for end, subset in zip(ends, sides, strict=True)
        )
        # Simplifying `A += A[0]` leaves the two sides of the copy swapped.
        in_place = memlet.wcr and ends[0].data == ends[1].data
        if in_place and views.broadcasts(destination.shape, source.shape):
            source, destination = destination, source
        # `A += row` becomes one conflicting copy, whose source has NumPy's broadcast left to do.
        if memlet.wcr and None not in sides and views.broadcasts(source.shape, destination.shape):
            return views.broadcast(source, destination.shape), destination
        # A side without a subset starts at its origin, and may be larger than the other.
        shape = destination.shape if sides[0] is None else source.shape
        return views.conformed(source, shape), views.conformed(destination, shape)

    def argument(self, edge: Edge, inner: Frame, descriptor: data.Data) -> Array:
        """The array that a nested SDFG, whose frame is `inner`, knows by `descriptor`."""
        memlet = edge.data
        return self._alias(self.named_array(edge), memlet.data, memlet.subset, inner, descriptor)

    def slices(self, array: Array, name: str, subset: subsets.Subset | None) -> list[Slice]:
        """Evaluates a subset of `array`, which the SDFG calls `name`."""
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

    def _view(self, node: nodes.AccessNode) -> Array:
        frame, b = self._frame, self._b
        found = ordering.viewed(self._state, node)
        # A view that only hands on its contents has lost whatever wrote them.
        is_marked = "views" in node.out_connectors
        if found is None or not (is_marked or self._state.in_degree(node)):
            raise b.error(
                f"the view '{node.data}' is not connected to the data that it shows; if it is the "
                "flip, rot90 or fft of a slice, compile the @dace.program rather than its SDFG"
            )
        edge, base = found
        descriptor, shown = node.desc(frame.sdfg), self.array(base)
        dtype = element_type(b, descriptor, node.data)
        if dtype.bits != shown.dtype.bits:
            raise b.error(
                f"a {dtype.name} view of {shown.dtype.name} data is not supported; "
                "view it as a type of the same size"
            )
        subset = edge.data.subset if edge.data.data == base.data else edge.data.other_subset
        return views.reinterpreted(self._alias(shown, base.data, subset, frame, descriptor), dtype)

    def _alias(
        self,
        array: Array,
        name: str,
        subset: subsets.Subset | None,
        inner: Frame,
        descriptor: data.Data,
    ) -> Array:
        slices = self.slices(array, name, subset)
        window, strides = views.sliced(array, slices), self._frame.sdfg.arrays[name].strides
        if isinstance(descriptor, data.Scalar):
            return views.regrouped(window, [ONE], [])
        # DaCe's own code needs no shapes, so it does not always pass their symbols down.
        if not symbolic.is_known(inner, descriptor.shape):
            return views.fitted(window, len(descriptor.shape))
        if symbolic.is_known(inner, descriptor.strides) and symbolic.is_known(self._frame, strides):
            layout = aliases.Layout.of(inner, descriptor)
            outer = symbolic.indices(self._frame, strides)
            return aliases.alias(array, outer, slices, layout, is_view=inner is self._frame)
        return views.conformed(window, symbolic.indices(inner, descriptor.shape))
