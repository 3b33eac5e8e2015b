"""Puts the work in one scope of a state in an order that keeps its meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dace import data
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState
from dace.sdfg.utils import get_view_edge

from tileflow.dace.outline import Outline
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


class _Precedence:
    """Which steps must run before which. A set of steps is an integer, with a bit for each."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.bits = {step: 1 << number for number, step in enumerate(steps)}
        #: Both include the step itself.
        self.earlier, self.later = dict(self.bits), dict(self.bits)
        self._before: dict[Step, list[Step]] = {step: [] for step in steps}
        ordered = list(_with_prerequisites(steps))
        for step in ordered:
            for need in step.after:
                self.earlier[step] |= self.earlier[need]
                self._before[need].append(step)
        for step in reversed(ordered):
            for need in step.after:
                self.later[need] |= self.later[step]

    def add(self, first: Step, second: Step) -> None:
        """Makes `second` run after `first`."""
        second.after.append(first)
        self._before[first].append(second)
        _spread(self.earlier, self.earlier[first], second, self._before.__getitem__)
        _spread(self.later, self.later[second], first, lambda step: step.after)


def _spread(
    sets: dict[Step, int], added: int, start: Step, onward: Callable[[Step], list[Step]]
) -> None:
    pending = [start]
    while pending:
        step = pending.pop()
        if (union := sets[step] | added) != sets[step]:
            sets[step] = union
            pending += onward(step)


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


def written(state: SDFGState) -> set[str]:
    """The arrays that a state writes, directly or through views."""
    targets = (node for node in state.data_nodes() if state.in_degree(node))
    return {node.data for node in targets if not is_view(state, node)}


def schedule(outline: Outline, members: Sequence[nodes.Node]) -> list[Step]:
    """Orders by the edges, then so that old values are read in time, then as the source does."""
    state = outline.state
    steps = {
        node: Step(node, outline.locations[node])
        for node in members
        if not isinstance(node, nodes.ExitNode)
    }
    copies = []
    for node, step in steps.items():
        last = outline.exits[node] if isinstance(node, nodes.EntryNode) else node
        leaving = [e for e in state.out_edges(last) if isinstance(e.dst, nodes.ExitNode)]
        for edge in [*state.in_edges(node), *leaving]:
            source = edge.src
            source = outline.entries[source] if isinstance(source, nodes.ExitNode) else source
            before, behind = steps.get(source), steps.get(edge.dst)
            if _is_copy(state, edge):
                copies.append(Step(edge, step.location))
                _connect(state, edge, before, copies[-1])
                _connect(state, edge, copies[-1], behind)
            else:
                _connect(state, edge, before, behind)

    work = [s for s in [*copies, *steps.values()] if not isinstance(s.subject, nodes.AccessNode)]
    _read_before_overwriting(state, work, steps)

    def source_order(step: Step) -> tuple[int, int, int]:
        node = step.subject if isinstance(step.subject, nodes.Node) else step.subject.dst
        line, column = (step.location.line, step.location.column) if step.location else (0, 0)
        return line, column, outline.numbers[node]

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
    everything = list(dict.fromkeys([*work, *steps.values()]))
    order = _Precedence(everything)
    writers: dict[str, int] = {}
    for step in work:
        for node in step.writes:
            writers[node.data] = writers.get(node.data, 0) | order.bits[step]
    for reader in work:
        for old in filter(steps.__contains__, reader.reads):
            pending = writers.get(old.data, 0)
            if state.in_degree(old):
                pending &= order.later[steps[old]]
            while pending := pending & ~(order.earlier[reader] | order.later[reader]):
                writer = everything[(pending & -pending).bit_length() - 1]
                pending ^= order.bits[writer]
                if any(new is not old and new.data == old.data for new in writer.writes):
                    order.add(reader, writer)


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
