"""Finds whether a function reads what a loop has left in its variable."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tileflow.dace import sharing


def is_read_after(function: ast.AST, loop: ast.For, name: str) -> bool:
    """It may be wrong only by saying that the variable is read."""
    for statement in (*loop.orelse, *_following(function, loop)):
        if _reads(statement, name):
            return True
        if sharing.binds(statement, name):
            return False
    return False


def _following(node: ast.AST, loop: ast.For) -> Iterator[ast.AST]:
    """The rest of each block around `loop`, innermost first, and each loop that leads back."""
    for block in (getattr(node, "body", []), getattr(node, "orelse", [])):
        for position, statement in enumerate(block):
            if loop in ast.walk(statement):
                yield from _following(statement, loop)
                yield from block[position + 1 :]
                if isinstance(node, ast.For | ast.While):
                    yield node


def _reads(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(found, ast.Load()) | ast.AugAssign(ast.Name(found)) if found == name:
            return True
        case ast.For(target, items, _, rest) if name in sharing.names(target, ast.Store):
            return any(_reads(part, name) for part in (items, *rest))
    return any(_reads(part, name) for part in ast.iter_child_nodes(node))
