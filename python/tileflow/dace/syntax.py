"""Reads and builds Python code, such as that of tasklets and conditions."""

from __future__ import annotations

import ast
import itertools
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


def jumps(*body: ast.AST) -> list[ast.AST]:
    """Each `break` and `continue` that belongs to the loop around these statements."""
    found: list[ast.AST] = []
    for node in body:
        is_loop = isinstance(node, ast.For | ast.While)
        found += jumps(*getattr(node, "orelse", []) if is_loop else ast.iter_child_nodes(node))
        found += [node] * isinstance(node, ast.Break | ast.Continue)
    return found


def items_of(node: ast.expr) -> Sequence[ast.expr]:
    """What stands between the commas of a subscript. A name has nothing there."""
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def counters(function: ast.AST) -> dict[ast.For, str]:
    """Each loop over a `range`, with its variable."""
    found = {}
    for node in ast.walk(function):
        match node:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"))):
                found[node] = name
    return found


def program_calls(*trees: ast.AST) -> list[ast.Call]:
    """The calls of programs, whose objects DaCe has put in the place of their names."""
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if isinstance(call.func, ast.Constant)]


def load(name: str) -> ast.Name:
    """A read of a variable."""
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr, where: ast.AST) -> ast.stmt:
    """An assignment to a variable, in the line of `where`."""
    statement = ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), where)
    return ast.fix_missing_locations(statement)


def rename(statements: Sequence[ast.AST], old: str, new: str) -> None:
    """Changes the trees in place."""
    for node in itertools.chain(*map(ast.walk, statements)):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new


class Transformer(ast.NodeTransformer):
    """Rewrites the statements of a function that DaCe's parser is to read."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        self._taken = set(names(function))
        self._taken |= {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}

    def _new_name(self, stem: str) -> str:
        name = next(n for k in itertools.count(1) if (n := f"{stem}_{k}") not in self._taken)
        self._taken.add(name)
        return name

    def visit_With(self, node: ast.With) -> ast.stmt:
        """An explicit tasklet is not for the parser."""
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        """Nor is one that is written as a function."""
        return node


def _unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
