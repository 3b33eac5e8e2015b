"""Divides a statement into maps, and finds the points that each must cover.

Nodes are visited from the results back, and each learns the *sites* that use it. One that is read
at other points, or by several maps, gets a transient and a map. That is the form that repeats no
work; whether repeating some would be cheaper is for `df-inline-producers` to judge.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from gt4py.next.common import Dimension

from tileflow.gt4py import boxes
from tileflow.gt4py.boxes import ANYWHERE, Box, Range
from tileflow.gt4py.graph import Apply, Branch, Gather, Node, Read, Scan, Select, Shift, Side, Slot
from tileflow.gt4py.interpreter import Assignment, Statement
from tileflow.gt4py.prepared import in_memory_order
from tileflow.mlir.builder import Builder
from tileflow.mlir.types import INDEX

# The number of branches of one map that may each compute a node. Without a limit, the code of a
# chain of branches could grow exponentially.
_MAX_COPIES = 4


class Kernel:
    """One map: it stores a node, or else it assigns to arguments."""

    def __init__(self, box: Box, needed: Box) -> None:
        self.box = box
        self.assignments: list[Assignment] = []
        self.site = Site(self, [needed])


@dataclass(eq=False)
class Site:
    """A kernel's body, an arm of a branch in it, or another point that it looks at."""

    kernel: Kernel
    #: Together, these hold every point at which the site is evaluated.
    boxes: Sequence[Box]
    is_moved: bool = False
    #: For an arm: the site of its branch, the condition, and the value that it has here.
    arm_of: tuple[Site, Node, bool] | None = None
    _inner: dict[Hashable, tuple[Site | None, ...]] = field(default_factory=dict)

    def around(self) -> Iterator[tuple[Site, Node, bool]]:
        """The branches around this site that are at the same point, from the inside out."""
        site = self
        while site.arm_of:
            yield site.arm_of
            site = site.arm_of[0]

    def arms(self, condition: Node) -> tuple[Site | None, ...]:
        """Where `condition` holds, and where not. If one is nowhere, the other is this site."""
        if condition not in self._inner:
            known = [holds for _, outer, holds in self.around() if outer is condition]
            then, otherwise = (
                Site(
                    self.kernel,
                    _narrow(self.boxes, condition, h),
                    self.is_moved,
                    (self, condition, h),
                )
                for h in (True, False)
            )
            if known or not then.boxes or not otherwise.boxes:
                holds = known[0] if known else bool(then.boxes)
                self._inner[condition] = (self, None) if holds else (None, self)
            else:
                self._inner[condition] = then, otherwise
        return self._inner[condition]

    def moved(self, op: Shift | Gather) -> Site:
        """Where `op` reads its operand."""
        if op not in self._inner:
            reached = [
                {**box, op.dim: box[op.source] + op.distance if isinstance(op, Shift) else ANYWHERE}
                for box in self.boxes
            ]
            self._inner[op] = (Site(self.kernel, reached, is_moved=True),)
        site = self._inner[op][0]
        assert site is not None
        return site


def _narrow(whole: Sequence[Box], condition: Node, holds: bool) -> list[Box]:
    """The parts of `whole` in which `condition` may have the value `holds`."""
    match condition.op:
        case Side(dim, bound, is_below):
            half = {dim: Range(stops=(bound,)) if is_below == holds else Range(starts=(bound,))}
            parts = [boxes.intersection([box, half]) for box in whole]
            return [boxes.unless_empty(part) for part in parts if not boxes.is_empty(part)]
        case Apply("not_"):
            return _narrow(whole, condition.operands[0], not holds)
        case Apply("and_" | "or_" as name) if not condition.reads:
            left, right = condition.operands
            if (name == "and_") == holds:
                return _narrow(_narrow(whole, left, holds), right, holds)
            rest = _narrow(whole, left, not holds)
            return _narrow(whole, left, holds) + _narrow(rest, right, holds)
    return [boxes.guessed(box) for box in whole]


def _outermost(uses: Sequence[Site]) -> list[Site]:
    """The fewest sites at which to compute a value, so that all `uses` see it and none is idle."""
    sites = dict.fromkeys(uses)
    pending = list(sites)
    while pending:
        if arm_of := pending.pop().arm_of:
            outer, condition, _ = arm_of
            if outer not in sites and all(arm in sites for arm in outer.arms(condition)):
                sites[outer] = None
                pending.append(outer)
    return [site for site in sites if not any(outer in sites for outer, _, _ in site.around())]


class Plan:
    """The kernels of one statement.

    Attributes:
        sites: Where each node that matters is computed, or is read from its transient.
        stored: The kernel of each node that has a transient, in the order in which to run them.
        outputs: The kernels that assign, one for each domain.
        branches_on: The branches that have each condition.
    """

    def __init__(
        self, b: Builder, nodes: Sequence[Node], statement: Statement, scan_axis: Dimension | None
    ) -> None:
        self.location = statement.location
        self.sites: dict[Node, list[Site]] = {}
        self.stored: dict[Node, Kernel] = {}
        self.outputs: list[Kernel] = []
        self.branches_on: dict[Node, list[Node]] = defaultdict(list)
        self._b = b
        self._scan_axis = scan_axis
        self._uses: dict[Node, list[Site]] = defaultdict(list)
        self._domains: dict[Node, Box] = {}

        for assignment in statement.assignments:
            if not boxes.is_empty(assignment.box):
                self._add_output(assignment)
        for node in reversed(nodes):
            if node in self._uses:
                with b.at(node.location):
                    self._visit(node)
        self.stored = dict(reversed(self.stored.items()))
        # Here all later code sees the bounds, including the checks that come before the maps.
        for kernel in (*self.stored.values(), *self.outputs):
            for range_ in kernel.box.values():
                range_.start(b), range_.stop(b)

    def _add_output(self, assignment: Assignment) -> None:
        box = assignment.box
        kernel = next((kernel for kernel in self.outputs if kernel.box == box), None)
        if kernel is None:
            self.outputs.append(kernel := Kernel(box, boxes.unless_empty(box)))
        kernel.assignments.append(assignment)
        self._uses[assignment.value].append(kernel.site)

    def _visit(self, node: Node) -> None:
        sites = self.sites[node] = _outermost(self._uses[node])
        if isinstance(node.op, Branch):
            self.branches_on[node.operands[0]].insert(0, node)
        if _needs_storage(node, sites) and (kernel := self._kernel_for(node, sites)):
            self.stored[node] = kernel
            sites = [kernel.site]
        elif isinstance(node.op, Scan):
            raise self._b.error("this scan is read at any index, but no field bounds its domain")
        for site in sites:
            places: Sequence[Site | None] = [site] * len(node.operands)
            if isinstance(node.op, Branch):
                arms = site.arms(node.operands[0])
                places = [site if all(arms) else None, *arms]
            elif isinstance(node.op, Shift | Gather):
                places = [site.moved(node.op), *places[1:]]
            for operand, place in zip(node.operands, places, strict=True):
                if place:
                    self._uses[operand].append(place)

    def _kernel_for(self, node: Node, sites: Sequence[Site]) -> Kernel | None:
        """A map over all the points that `sites` use, unless they have no bound."""
        used = [box for site in sites for box in site.boxes]
        needed, covered = {}, {}
        for dim in in_memory_order(node.dims):
            # Where a scan starts decides its values.
            is_tight = dim == self._scan_axis
            range_ = boxes.hull(self._b, [box[dim] for box in used], is_tight=is_tight)
            needed[dim] = covered[dim] = range_
            is_fixed = is_tight and isinstance(node.op, Scan) and range_.is_finite
            if range_.is_guess and not is_fixed:
                covered[dim] = range_ & self._domain(node).get(dim, ANYWHERE)
        return Kernel(covered, needed) if all(r.is_finite for r in covered.values()) else None

    def _domain(self, node: Node) -> Box:
        """A box outside of which `node` would read beyond a field."""
        if node not in self._domains:
            self._domains[node] = self._find_domain(node)
        return self._domains[node]

    def _find_domain(self, node: Node) -> Box:
        parts = [self._domain(operand) for operand in node.operands]
        match node.op:
            case Read(read):
                axes = zip(read.dims, read.origin, read.array.shape, strict=True)
                return {dim: Range((start,), (start + size,)) for dim, start, size in axes}
            case Branch():
                shared = [dim for dim in parts[1] if dim in parts[2]]
                parts[1:] = [{d: boxes.hull(self._b, [p[d] for p in parts[1:]]) for d in shared}]
            case Shift(dim) | Slot(dim) | Gather(dim):
                along = parts[0].get(dim)
                parts[0] = {other: range_ for other, range_ in parts[0].items() if other != dim}
                if isinstance(node.op, Shift) and along:
                    parts.append({node.op.source: along + -node.op.distance})
        return boxes.intersection(parts)


def _needs_storage(node: Node, sites: Sequence[Site]) -> bool:
    if isinstance(node.op, Scan):
        return True
    is_work = isinstance(node.op, Apply | Select | Branch) and node.reads and node.dtype != INDEX
    if not is_work or node.is_carried or node.local_dims or not node.dims:
        return False
    return len(sites) > _MAX_COPIES or any(
        site.is_moved or site.kernel is not sites[0].kernel for site in sites
    )
