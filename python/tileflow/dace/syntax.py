"""Questions about the Python code in tasklets, conditions and assignments."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from functools import lru_cache


@lru_cache(maxsize=4096)
def parse(code: str) -> ast.Module:
    """The tree is shared, and must not be changed."""
    return ast.parse(code.strip())


def parse_expression(code: str) -> ast.expr:
    """Like `parse`, for code that must be one expression."""
    match parse(code).body:
        case [ast.Expr(value)]:
            return value
    raise SyntaxError(f"'{code}' is not an expression")


def dotted_name(node: ast.expr) -> str | None:
    """The text of a name such as `dace.math.exp`, or None for any other expression."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, attribute) if prefix := dotted_name(value):
            return f"{prefix}.{attribute}"
    return None


def names(*trees: ast.AST) -> list[str]:
    """Every name that is mentioned, once each."""
    return _unique(n.id for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Name))


def stored_names(*trees: ast.AST) -> list[str]:
    """The names that are assigned anywhere."""
    return _unique(
        node.id
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )


def subscripted_names(tree: ast.AST) -> list[str]:
    """The names that are used as arrays."""
    return _unique(
        node.value.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
    )


def contains(tree: ast.AST, *kinds: type[ast.AST]) -> bool:
    """Whether any node of `tree` is of one of `kinds`."""
    return any(isinstance(node, kinds) for node in ast.walk(tree))


def result_arguments(call: ast.Call) -> list[ast.expr]:
    """The arguments that receive results, where DaCe calls a ufunc that has two."""
    return call.args[-2:] if dotted_name(call.func) in ("py_divmod", "np_modf", "np_frexp") else []


def always_stored(statements: Sequence[ast.stmt]) -> set[str]:
    """The names that are assigned on every path through `statements`."""
    stored: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.If):
            stored |= always_stored(statement.body) & always_stored(statement.orelse)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            stored.update(stored_names(statement))
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            stored.update(names(*result_arguments(statement.value)))
    return stored


def may_jump(statement: ast.stmt) -> bool:
    """Whether `statement` holds a `break` or `continue` of the loop around it."""
    if isinstance(statement, ast.If):
        return any(map(may_jump, statement.body + statement.orelse))
    return isinstance(statement, ast.Break | ast.Continue)


def _unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
