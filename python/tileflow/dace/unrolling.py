"""Corrects how DaCe unrolls a loop over a list, by putting each item for the variable."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from dace.frontend.python.preprocessing import LoopUnroller

from tileflow.dace import sharing

_visit_for = LoopUnroller.visit_For


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield LoopUnroller, "visit_For", _unroll


def _unroll(unroller: LoopUnroller, loop: ast.For) -> Any:
    unrolled = _visit_for(unroller, loop)
    if not isinstance(unrolled, list):
        return unrolled
    if any(map(_leaves, loop.body)) or _rebinds(loop):
        raise ValueError(
            f"the loop in line {loop.lineno} is unrolled, so it cannot `break`, `continue` or "
            "assign to its variable; loop over a `range`"
        )
    return unrolled + loop.orelse


def _leaves(node: ast.AST) -> bool:
    """Whether a statement may end a turn of the loop around it early."""
    parts = node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break | ast.Continue) or any(map(_leaves, parts))


def _rebinds(loop: ast.For) -> bool:
    nodes = (node for statement in loop.body for node in ast.walk(statement))
    targets = (target for node in nodes for target, _ in sharing.assigned(node))
    own = sharing.names(loop.target, ast.Store)
    return any(isinstance(target, ast.Name) and target.id in own for target in targets)
