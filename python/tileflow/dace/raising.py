"""Finds the loops and branches in a state machine.

A fork is a block whose two edges out have opposite conditions. If the straight paths from it meet,
they are a branch; if one comes back, it is a loop. Each replacement may straighten an outer path.
DaCe's own passes for this change the meaning of loops that have a second way out.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

import dace
from dace.properties import CodeBlock
from dace.sdfg.state import (
    ConditionalBlock,
    ControlFlowBlock,
    ControlFlowRegion,
    LoopRegion,
    SDFGState,
)

from tileflow.dace import structure, syntax
from tileflow.dace.ordering import Edge

type _Path = Sequence[Edge]

_OPPOSITES: dict[type, ast.cmpop] = {ast.Lt: ast.GtE(), ast.Gt: ast.LtE(), ast.Eq: ast.NotEq()}


def raise_control_flow(sdfg: dace.SDFG) -> None:
    """Changes `sdfg` and the SDFGs in it. What has no structure stays a state machine."""
    blocks = [block for nested in sdfg.all_sdfgs_recursive() for block in structure.walk(nested)]
    for graph in filter(structure.is_state_machine, blocks):
        # DaCe knows the start by its position, which removing a block changes.
        start, pending = graph.start_block, True
        while pending:
            pending = any(_raise_fork(graph, block, start) for block in graph.nodes()[::-1])
            graph.start_block = graph.node_id(start)


def _raise_fork(graph: ControlFlowRegion, fork: ControlFlowBlock, start: ControlFlowBlock) -> bool:
    edges = graph.out_edges(fork)
    if len(edges) != 2 or not (_negates(*edges) or _negates(*edges[::-1])):
        return False
    paths = [_path(graph, edge, start) for edge in edges]
    ends = [_end(graph, path, start) for path in paths]
    if ends[0] is ends[1]:
        _make_branch(graph, fork, paths, ends[0])
        return True
    is_guard = isinstance(fork, SDFGState) and fork.is_empty() and fork is not start
    if fork not in ends or not is_guard or graph.in_degree(fork) != 2:
        return False
    body = ends.index(fork)
    # A `break` in the body belongs to a loop further out.
    if any(structure.jumps(edge.dst) for edge in paths[body]):
        return False
    _make_loop(graph, fork, paths[body], edges[1 - body])
    return True


def _negates(edge: Edge, other: Edge) -> bool:
    first, second = (syntax.parse_expression(e.data.condition.as_string) for e in (edge, other))
    negations: list[ast.expr] = [ast.UnaryOp(ast.Not(), second)]
    # Data may be NaN, which fails a comparison and its opposite.
    on_data = any(name in edge.src.sdfg.arrays for name in syntax.names(second))
    match second:
        case ast.Compare(left, [op], right) if type(op) in _OPPOSITES and not on_data:
            negations.append(ast.Compare(left, [_OPPOSITES[type(op)]], right))
    return ast.dump(first) in map(ast.dump, negations)


def _is_private(graph: ControlFlowRegion, block: ControlFlowBlock, start: ControlFlowBlock) -> bool:
    return block is not start and graph.in_degree(block) == 1


def _path(graph: ControlFlowRegion, first: Edge, start: ControlFlowBlock) -> _Path:
    """The edges up to the first block that has another way in, or no single way out."""
    path = [first]
    while _is_private(graph, path[-1].dst, start):
        edges = graph.out_edges(path[-1].dst)
        if len(edges) != 1 or not edges[0].data.is_unconditional() or edges[0] in path:
            break
        path.append(edges[0])
    return path


def _end(graph: ControlFlowRegion, path: _Path, start: ControlFlowBlock) -> ControlFlowBlock | None:
    """The block that a path leads to, or None if its last block ends the graph."""
    last = path[-1].dst
    return None if _is_private(graph, last, start) and not graph.out_degree(last) else last


def _move(
    graph: ControlFlowRegion, path: _Path, region: ControlFlowRegion, *, with_last: bool = False
) -> None:
    """Moves the blocks and assignments of a path into an empty region."""
    blocks = [edge.dst for edge in (path if with_last else path[:-1])]
    graph.remove_edge(path[0])
    graph.remove_nodes_from(blocks)
    previous = region.add_state(f"{region.label}_head", is_start_block=True)
    for edge, block in zip(path, [*blocks, SDFGState(f"{region.label}_tail")], strict=False):
        region.add_node(block)
        region.add_edge(previous, block, _assigning(edge.data.assignments))
        previous = block


def _assigning(assignments: Mapping[str, str]) -> dace.InterstateEdge:
    return dace.InterstateEdge(assignments=dict(assignments))


def _make_branch(
    graph: ControlFlowRegion,
    fork: ControlFlowBlock,
    paths: Sequence[_Path],
    join: ControlFlowBlock | None,
) -> None:
    # Where a branch ends a loop's body, each side carries the loop's update.
    tails = [path[-1].data.assignments for path in paths]
    shared = {}
    if join is not None and list(tails[0].items()) == list(tails[1].items()):
        shared = dict(tails[0])
        for tail in tails:
            tail.clear()
    branch = ConditionalBlock(f"{fork.label}_branch")
    graph.add_node(branch)
    conditions = CodeBlock(paths[0][0].data.condition.as_string), None
    for number, (path, condition) in enumerate(zip(paths, conditions, strict=True)):
        side = ControlFlowRegion(f"{branch.label}_{number}", fork.sdfg)
        branch.add_branch(condition, side)
        _move(graph, path, side, with_last=join is None)
    graph.add_edge(fork, branch, dace.InterstateEdge())
    if join is not None:
        graph.add_edge(branch, join, _assigning(shared))


def _make_loop(graph: ControlFlowRegion, guard: SDFGState, body: _Path, leave: Edge) -> None:
    condition = body[0].data.condition.as_string
    (enter,) = (edge for edge in graph.in_edges(guard) if edge is not body[-1])
    header = enter.data.assignments, body[-1].data.assignments
    tested = syntax.names(syntax.parse(condition))
    counter = next((name for name in tested if all(_may_go_last(name, a) for a in header)), None)
    statements = [f"{counter} = {a.pop(counter)}" for a in header] if counter else []
    loop = LoopRegion(f"{guard.label}_loop", condition, counter, *statements)
    graph.add_node(loop)
    _move(graph, body, loop)
    graph.remove_edge(leave)
    graph.add_edge(guard, loop, dace.InterstateEdge())
    graph.add_edge(loop, leave.dst, _assigning(leave.data.assignments))


def _may_go_last(name: str, assignments: Mapping[str, str]) -> bool:
    """Whether `name` is assigned, and independently of the other assignments."""
    used = {key: syntax.names(syntax.parse(str(code))) for key, code in assignments.items()}
    others = used.keys() - {name}
    return name in used and not any(name in used[key] or key in used[name] for key in others)
