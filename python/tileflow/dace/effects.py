"""Refuses writes that DaCe would make although Python does not."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from dace import data
from dace.frontend.python.newast import ProgramVisitor
from dace.sdfg.nodes import AccessNode
from dace.sdfg.state import SDFGState

_IS_EXTRA = "tileflow_is_extra"


def mark_optional(function: ast.AST) -> None:
    """Notes the calls that Python may skip."""
    for node in ast.walk(function):
        match node:
            case ast.BoolOp(join, values):
                goes_on = isinstance(join, ast.And)
                sure = [isinstance(v, ast.Constant) and bool(v.value) == goes_on for v in values]
                mark_extra(*values[[*sure, False].index(False) + 1 :])
            case ast.IfExp(_, first, second):
                mark_extra(first, second)


def mark_extra(*expressions: ast.expr) -> None:
    """Notes that DaCe may not evaluate these when Python does."""
    for expression in expressions:
        for node in ast.walk(expression):
            if isinstance(node, ast.Call):
                setattr(node, _IS_EXTRA, True)


def checked(visitor: ProgramVisitor, node: ast.AST, parse: Callable[[], Any]) -> Any:
    """What `parse` makes of a node, unless that has the wrong effect."""
    if not hasattr(node, _IS_EXTRA):
        return parse()
    arrays, writes = set(visitor.sdfg.arrays), set(_writes(visitor))
    result = parse()

    def is_new(name: str) -> bool:
        array = visitor.sdfg.arrays.get(name)
        return name not in arrays and array and array.transient and not isinstance(array, data.View)

    if not all(is_new(write.data) for write in set(_writes(visitor)) - writes):
        raise ValueError(
            "this call writes an array, and might not be made just when Python makes it; "
            "give it a statement of its own"
        )
    return result


def _writes(visitor: ProgramVisitor) -> Iterator[AccessNode]:
    for block in visitor.cfg_target.all_control_flow_blocks():
        for edge in block.edges() if isinstance(block, SDFGState) else ():
            if isinstance(edge.dst, AccessNode) and edge.dst_conn != "views":
                yield edge.dst
