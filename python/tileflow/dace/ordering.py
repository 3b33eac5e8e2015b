"""Puts the work in one scope of a state in an order that keeps its meaning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dace import data
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState
from dace.sdfg.utils import get_view_edge

from tileflow.dace.locations import node_location
from tileflow.mlir.builder import Location

type Edge = Any


@dataclass(eq=False)
class Step:
    """A node, a whole map, or an edge that copies."""

    subject: nodes.Node | Edge
    location: Location | None
    after: list[Step] = field(default_factory=list)
    reads: list[nodes.AccessNode] = field(default_factory=list)
    writes: list[nodes.AccessNode] = field(default_factory=list)

    def follows(self, other: Step) -> bool:
        """Whether this step is `other`, or must run after it."""
        pending, seen = [self], {self}
        while pending:
            step = pending.pop()
            if step is other:
                return True
            fresh = [earlier for earlier in step.after if earlier not in seen]
            seen.update(fresh)
            pending += fresh
        return False


def is_view(state: SDFGState, node: nodes.Node) -> bool:
    """Whether `node` is the access node of a view."""
    return isinstance(node, nodes.AccessNode) and isinstance(node.desc(state.sdfg), data.View)


def viewed(state: SDFGState, view: nodes.AccessNode) -> tuple[Edge, nodes.AccessNode] | None:
    """The edge that defines a view, and the node at its far end."""
    edge = get_view_edge(state, view)
    if edge is None:
        return None
    path = state.memlet_path(edge)
    return edge, path[0].src if edge.dst is view else path[-1].dst


def schedule(state: SDFGState, members: Sequence[nodes.Node]) -> list[Step]:
    """Orders by the edges, then so that old values are read in time, then as the source does."""
    steps = {
        node: Step(node, node_location(state, node))
        for node in members
        if not isinstance(node, nodes.ExitNode)
    }
    copies = []
    for node, step in steps.items():
        last = state.exit_node(node) if isinstance(node, nodes.EntryNode) else node
        leaving = [e for e in state.out_edges(last) if isinstance(e.dst, nodes.ExitNode)]
        for edge in [*state.in_edges(node), *leaving]:
            source = edge.src
            source = state.entry_node(source) if isinstance(source, nodes.ExitNode) else source
            before, behind = steps.get(source), steps.get(edge.dst)
            if _is_copy(state, edge):
                copies.append(Step(edge, step.location))
                _connect(state, edge, before, copies[-1])
                _connect(state, edge, copies[-1], behind)
            else:
                _connect(state, edge, before, behind)

    work = [s for s in [*copies, *steps.values()] if not isinstance(s.subject, nodes.AccessNode)]
    _read_before_overwriting(state, work, steps)
    numbers = {node: number for number, node in enumerate(state.nodes())}

    def source_order(step: Step) -> tuple[int, int, int]:
        node = step.subject if isinstance(step.subject, nodes.Node) else step.subject.dst
        line, column = (step.location.line, step.location.column) if step.location else (0, 0)
        return line, column, numbers[node]

    for step in [*copies, *steps.values()]:
        step.after.sort(key=source_order)
    ordered = _with_prerequisites(sorted(work, key=source_order))
    return [step for step in ordered if not isinstance(step.subject, nodes.AccessNode)]


def _is_copy(state: SDFGState, edge: Edge) -> bool:
    ends = [node for node in (edge.src, edge.dst) if isinstance(node, nodes.AccessNode)]
    if edge.data.is_empty() or not ends:
        return False
    if not isinstance(edge.src, nodes.AccessNode | nodes.EntryNode):
        return False
    if not isinstance(edge.dst, nodes.AccessNode | nodes.ExitNode):
        return False
    return not any(is_view(state, end) and get_view_edge(state, end) is edge for end in ends)


def _connect(state: SDFGState, edge: Edge, before: Step | None, behind: Step | None) -> None:
    if before is None or behind is None:
        return
    behind.after.append(before)
    if not edge.data.is_empty():
        if isinstance(before.subject, nodes.AccessNode):
            behind.reads.append(_root(state, before.subject))
        if isinstance(behind.subject, nodes.AccessNode):
            before.writes.append(_root(state, behind.subject))


def _root(state: SDFGState, node: nodes.AccessNode) -> nodes.AccessNode:
    while is_view(state, node) and (found := viewed(state, node)):
        node = found[1]
    return node


def _read_before_overwriting(
    state: SDFGState, work: Sequence[Step], steps: dict[nodes.Node, Step]
) -> None:
    """An access node is a version of its array, but no edge makes its readers precede the next."""
    writers: dict[str, list[tuple[Step, nodes.AccessNode]]] = {}
    for step in work:
        for node in step.writes:
            writers.setdefault(node.data, []).append((step, node))
    for reader in work:
        for old in reader.reads:
            for writer, new in writers.get(old.data, ()):
                if new is old or old not in steps:
                    continue
                is_older = state.in_degree(old) == 0 or writer.follows(steps[old])
                if is_older and not reader.follows(writer):
                    writer.after.append(reader)


def _with_prerequisites(steps: Iterable[Step]) -> Iterator[Step]:
    """Each step in turn, behind whatever it needs. Chains can be too long for recursion."""
    seen: set[Step] = set()
    stack: list[tuple[Step | None, Iterator[Step]]] = [(None, iter(steps))]
    while stack:
        step, needs = stack[-1]
        need = next((need for need in needs if need not in seen), None)
        if need is not None:
            seen.add(need)
            stack.append((need, iter(need.after)))
            continue
        stack.pop()
        if step is not None:
            yield step
