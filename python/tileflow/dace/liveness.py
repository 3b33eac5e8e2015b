"""Finds whether a function may read the value that a variable has at some point."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tileflow.dace import sharing, syntax


def is_read_after(function: ast.AST, loop: ast.For, name: str) -> bool:
    """It may be wrong only by saying that the variable is read."""
    return bool(is_read_first([*loop.orelse, *_following(function, loop)], name))


def is_read_first(statements: Iterable[ast.AST], name: str) -> bool | None:
    """True if a read may come first, False if an assignment is sure to, and otherwise None."""
    is_sure = True
    for statement in statements:
        found = _first_use(statement, name)
        if found or (found is False and is_sure):
            return found
        is_sure &= not syntax.jumps(statement)
    return None


def _first_use(statement: ast.AST, name: str) -> bool | None:
    match statement:
        case ast.If(test, body, orelse):
            uses = {is_read_first(body, name), is_read_first(orelse, name)}
            return _reads(test, name) or True in uses or (None if None in uses else False)
        case ast.For(target, header, _, rest) if name in syntax.names(target):
            return _reads(header, name) or is_read_first(rest, name) or None
        case ast.For(_, header, body, rest) | ast.While(header, body, rest):
            blocks = (is_read_first(block, name) for block in (body, rest))
            return _reads(header, name) or any(blocks) or None
        case ast.With() | ast.FunctionDef():
            return (_reads(statement, name) and name not in _own_names(statement)) or None
    return _reads(statement, name) or (False if sharing.binds(statement, name) else None)


def _own_names(scope: ast.AST) -> set[str]:
    """The parameters, connectors and variables of a tasklet, or of a map that is a function."""
    own = set(syntax.stored_names(scope))
    for node in ast.walk(scope):
        match node:
            case ast.arg(name) | ast.Expr(ast.BinOp(ast.Name(name), ast.LShift() | ast.RShift())):
                own.add(name)
    return own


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
    updates = isinstance(node, ast.AugAssign) and name in syntax.stored_names(node.target)
    return updates or name in sharing.names(node, ast.Load)
