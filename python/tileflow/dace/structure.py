"""Questions about an SDFG's control flow."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from dace.sdfg import nodes
from dace.sdfg.state import (
    BreakBlock,
    ConditionalBlock,
    ContinueBlock,
    ControlFlowBlock,
    ControlFlowRegion,
    LoopRegion,
    ReturnBlock,
    SDFGState,
)

from tileflow.dace import syntax


def children(block: ControlFlowBlock) -> list[ControlFlowBlock]:
    """The branches of a conditional or the blocks of a region, in program order."""
    if isinstance(block, ConditionalBlock):
        return [branch for _, branch in block.branches]
    if isinstance(block, ControlFlowRegion):
        sequence = straight_line(block)
        return list(block.nodes()) if sequence is None else sequence
    return []


def walk(block: ControlFlowBlock) -> Iterator[ControlFlowBlock]:
    """`block` and all that it holds, in program order, without the insides of nested SDFGs."""
    yield block
    for child in children(block):
        yield from walk(child)


def straight_line(region: ControlFlowRegion) -> list[ControlFlowBlock] | None:
    """The blocks in the order in which they run, unless the region is a state machine."""
    if not region.number_of_nodes():
        return []
    sequence = {region.start_block: None}
    while edges := region.out_edges(next(reversed(sequence))):
        if len(edges) > 1 or not edges[0].data.is_unconditional() or edges[0].dst in sequence:
            return None
        sequence[edges[0].dst] = None
    return list(sequence)


def is_state_machine(block: ControlFlowBlock) -> bool:
    """Whether the edges between the blocks in `block` branch or loop."""
    return isinstance(block, ControlFlowRegion) and straight_line(block) is None


def jumps(block: ControlFlowBlock) -> set[type]:
    """The kinds of jump that may leave `block`."""
    if isinstance(block, BreakBlock | ContinueBlock | ReturnBlock):
        return {type(block)}
    inner = set().union(*map(jumps, children(block)))
    return inner & {ReturnBlock} if isinstance(block, LoopRegion) else inner


def statement_assignments(code: Any) -> list[tuple[str, str]]:
    """The names that a loop's first or last statement assigns, each with its expression."""
    found = []
    for statement in syntax.parse(code.as_string).body if code else ():
        match statement:
            case ast.Assign([ast.Name(name)], value):
                found.append((name, ast.unparse(value)))
            case ast.AugAssign(ast.Name(name) as target, op, value):
                found.append((name, ast.unparse(ast.BinOp(target, op, value))))
            case _:
                raise SyntaxError(f"'{ast.unparse(statement)}' is not an assignment to a symbol")
    return found


def edge_assignments(edge: Any) -> list[tuple[str, str]]:
    """The names that an edge between states assigns, each with its expression."""
    return [(name, str(code)) for name, code in edge.data.assignments.items()]


def assignments(block: ControlFlowBlock, *, own_header: bool = True) -> list[tuple[str, str]]:
    """Every assignment to a symbol in `block`."""
    found = []
    for inner in walk(block):
        if isinstance(inner, LoopRegion) and (own_header or inner is not block):
            found += statement_assignments(inner.init_statement)
            found += statement_assignments(inner.update_statement)
        if isinstance(inner, ControlFlowRegion):
            found += [pair for edge in inner.edges() for pair in edge_assignments(edge)]
    return found


def changed_names(block: ControlFlowBlock, *, own_header: bool = True) -> set[str]:
    """The symbols and data that `block` may change."""
    changed = {name for name, _ in assignments(block, own_header=own_header)}
    for state in walk(block):
        if isinstance(state, SDFGState):
            changed.update(
                edge.dst.data
                for edge in state.edges()
                if isinstance(edge.dst, nodes.AccessNode) and not edge.data.is_empty()
            )
    return changed


def control_code(block: ControlFlowBlock) -> list[str]:
    """The conditions and assignments that belong to `block` itself, or to the edges out of it."""
    code = []
    if isinstance(block, ConditionalBlock):
        code = [condition for condition, _ in block.branches]
    elif isinstance(block, LoopRegion):
        code = [block.init_statement, block.loop_condition, block.update_statement]
    texts = [part.as_string for part in code if part is not None]
    parent = block.parent_graph
    # In DaCe 1, a side of a conditional names the region around both as its parent.
    is_node = isinstance(parent, ControlFlowRegion) and block in parent.nx
    for edge in parent.out_edges(block) if is_node else ():
        texts += [edge.data.condition.as_string, *(text for _, text in edge_assignments(edge))]
    return texts
