"""Recognises the loops whose iterations can be counted before they start."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from dace.sdfg.state import BreakBlock, LoopRegion, ReturnBlock

from tileflow.dace import structure, syntax


@dataclass(frozen=True)
class CountedLoop:
    """The bounds and the stride are code. The stride is the distance moved, in either direction."""

    variable: str
    start: str
    limit: str
    stride: str
    ascending: bool
    inclusive: bool


def counted(loop: LoopRegion) -> CountedLoop | None:
    """Requires a variable that only the header changes, a fixed limit and stride, and no exit."""
    first = structure.statement_assignments(loop.init_statement)
    update = structure.statement_assignments(loop.update_statement)
    if loop.inverted or len(first) != 1 or len(update) != 1 or first[0][0] != update[0][0]:
        return None
    if any(structure.jumps(block) & {BreakBlock, ReturnBlock} for block in loop.nodes()):
        return None
    variable, start = first[0]

    match syntax.parse_expression(loop.loop_condition.as_string):
        case ast.Compare(ast.Name(name), [test], [limit]) if name == variable:
            if not isinstance(test, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                return None
        case _:
            return None
    match syntax.parse_expression(update[0][1]):
        case ast.BinOp(ast.Name(name), ast.Add() | ast.Sub() as op, stride) if name == variable:
            adds = isinstance(op, ast.Add)
        case _:
            return None

    changed = structure.changed_names(loop, own_header=False)
    if variable in changed or (changed | {variable}).intersection(syntax.names(limit, stride)):
        return None
    ascending = isinstance(test, ast.Lt | ast.LtE)
    distance = stride if adds == ascending else ast.UnaryOp(ast.USub(), stride)
    inclusive = isinstance(test, ast.LtE | ast.GtE)
    return CountedLoop(
        variable, start, ast.unparse(limit), ast.unparse(distance), ascending, inclusive
    )
