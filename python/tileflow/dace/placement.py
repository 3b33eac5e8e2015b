"""Decides where each transient is declared.

The further in, the less the compiler has to prove about it. But a transient must stay outside any
loop across whose iterations it may keep values, and inside any loop that sets its size.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import dace
from dace import data, subsets
from dace.sdfg import nodes
from dace.sdfg.state import ConditionalBlock, ControlFlowBlock, LoopRegion, SDFGState

from tileflow.dace import ordering, structure, symbolic, syntax
from tileflow.dace.datatypes import element_type
from tileflow.dace.frame import Frame
from tileflow.dace.outline import Outline
from tileflow.mlir.arrays import transient

#: A transient is declared just before a block, or at the start of a map's body.
type Site = ControlFlowBlock | nodes.EntryNode


@dataclass(frozen=True)
class _Use:
    #: The blocks around the use, from the SDFG inward.
    path: Sequence[ControlFlowBlock]
    #: Absent where a condition or an assignment reads the data.
    node: nodes.Node | None = None


class Placement:
    """The sites of one SDFG's transients."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._sdfg = sdfg = frame.sdfg
        # Each of these goes over a whole block, and is asked for each transient.
        self.outline = cache(Outline)
        self._is_state_machine = cache(structure.is_state_machine)
        self._changed_names = cache(structure.changed_names)
        self._uses: dict[str, list[_Use]] = {}
        for name, use in _uses([sdfg]):
            descriptor = sdfg.arrays.get(name)
            is_own = descriptor is not None and descriptor.transient and name not in frame.arrays
            if is_own and not isinstance(descriptor, data.View):
                self._uses.setdefault(name, []).append(use)
        self._sites: dict[Site, list[str]] = {}
        for name in sorted(self._uses):
            for site in self._private_sites(name) or [self._shared_site(name)]:
                self._sites.setdefault(site, []).append(name)

    def declare(self, site: Site) -> None:
        """Declares the transients that belong at `site`, and adds them to the frame."""
        frame, b = self._frame, self._frame.builder
        for name in self._sites.get(site, ()):
            descriptor, first = self._sdfg.arrays[name], self._uses[name][0]
            with b.at(first.node and self.outline(first.path[-1]).locations[first.node]):
                if not isinstance(site, nodes.EntryNode) and self._size_changes_in(name, site):
                    raise b.error(
                        f"the size of '{name}' changes while it is in use; "
                        "create it after its size is set, and use it only there"
                    )
                shape = symbolic.indices(frame, descriptor.shape)
                frame.arrays[name] = transient(b, name, element_type(b, descriptor, name), shape)
                if self._is_zeroed(name):
                    frame.arrays[name].fill(0)

    def _private_sites(self, name: str) -> list[Site]:
        """The maps that each have the transient to themselves, if it is used nowhere else."""
        nests: dict[nodes.EntryNode, list[list[nodes.EntryNode]]] = {}
        for use in self._uses[name]:
            maps = self.outline(use.path[-1]).maps_around(use.node) if use.node else []
            if not maps:
                return []
            nests.setdefault(maps[0], []).append(maps)
        if len(nests) > 1 and not self._is_zeroed(name):
            unwritten = (use.path[-1].in_degree(use.node) == 0 for use in self._uses[name])
            if any(unwritten):
                return []
        return [_common_prefix(chains)[-1] for chains in nests.values()]

    def _shared_site(self, name: str) -> Site:
        uses = self._uses[name]
        path = _common_prefix([use.path for use in uses])
        holder, first = path[-1], uses[0].path
        is_sequence = not (
            isinstance(holder, SDFGState | ConditionalBlock) or self._is_state_machine(holder)
        )
        if is_sequence and all(len(use.path) > len(path) for use in uses):
            path.append(first[len(path)])
        loops = [b for b in path[:-1] if isinstance(b, LoopRegion) or self._is_state_machine(b)]
        if not loops or self._is_zeroed(name) or self._is_overwritten_in(name, path[-1]):
            return path[-1]
        return next((loop for loop in loops if not self._size_changes_in(name, loop)), path[-1])

    def _size_changes_in(self, name: str, block: ControlFlowBlock) -> bool:
        needed = symbolic.names(self._sdfg.arrays[name].shape)
        return bool(needed and needed & self._changed_names(block))

    def _is_zeroed(self, name: str) -> bool:
        return any(getattr(use.node, "setzero", False) for use in self._uses[name])

    def _is_overwritten_in(self, name: str, state: ControlFlowBlock) -> bool:
        """Whether `state` writes all of the transient before it reads any."""
        here = [use.node for use in self._uses[name] if use.path[-1] is state and use.node]
        versions = [node for node in here if isinstance(node, nodes.AccessNode)]
        unfilled = {node for node in versions if not _is_filled(state, node)}
        return bool(versions) and _all_follow(state, unfilled, versions)


def _uses(path: list[ControlFlowBlock]) -> Iterator[tuple[str, _Use]]:
    block = path[-1]
    if isinstance(block, SDFGState):
        for node in block.data_nodes():
            yield node.data, _Use(path, node)
        for edge in block.edges():
            if isinstance(edge.src, nodes.CodeNode) and isinstance(edge.dst, nodes.CodeNode):
                yield edge.data.data, _Use(path, edge.dst)
    for child in structure.children(block):
        yield from _uses([*path, child])
    if not isinstance(block, dace.SDFG):
        for name in syntax.names(*map(syntax.parse, structure.control_code(block))):
            yield name, _Use(path)


def _all_follow(state: SDFGState, wanted: set[nodes.Node], starts: Sequence[nodes.Node]) -> bool:
    """Whether edges lead from `starts` to each of the `wanted` nodes, which are among them."""
    if len(wanted) == len(starts):
        return False
    missing, pending, seen = set(wanted), deque(starts), set(starts)
    while missing and pending:
        following = set(state.successors(pending.popleft()))
        missing -= following
        pending += following - seen
        seen |= following
    return not missing


def _common_prefix[T](paths: Sequence[Sequence[T]]) -> list[T]:
    prefix = []
    for first, *others in zip(*paths, strict=False):
        if any(other is not first for other in others):
            break
        prefix.append(first)
    return prefix


def _is_filled(state: SDFGState, node: nodes.AccessNode) -> bool:
    """Whether one edge into `node` is sure to set all its elements."""
    whole = subsets.Range.from_array(node.desc(state.sdfg))
    for edge in state.in_edges(node):
        memlet, source = edge.data, edge.src
        if memlet.is_empty() or memlet.dynamic or memlet.wcr:
            continue
        subset = memlet.subset if memlet.data == node.data else memlet.other_subset or memlet.subset
        if subset.num_elements() != whole.num_elements():
            continue
        if ordering.is_view(state, source) and ordering.viewed(state, source) == (edge, node):
            if _is_filled(state, source):
                return True
        elif isinstance(source, nodes.AccessNode) or _sets_every_element(state, edge):
            return True
    return False


def _sets_every_element(state: SDFGState, edge: ordering.Edge) -> bool:
    """Memlets only bound what is written, so this also asks who writes."""
    if edge.data.volume != edge.data.subset.num_elements():
        return False
    for inner in state.memlet_tree(edge).leaves():
        writer = inner.src
        if isinstance(writer, nodes.Tasklet):
            if inner.src_conn not in syntax.always_stored(syntax.parse(writer.code.as_string).body):
                return False
        elif isinstance(writer, nodes.NestedSDFG) or getattr(writer, "identity", 0) is None:
            return False
    return True
