"""Renames the variables of loops and maps, where DaCe's would not live as Python's do."""

from __future__ import annotations

import ast

from tileflow.dace import liveness, sharing, syntax
from tileflow.dace.syntax import assign, load, rename


def separate(function: ast.FunctionDef) -> None:
    """Changes the function in place."""
    _CounterKeeper(function).generic_visit(function)
    _Privatizer(function).generic_visit(function)


class _CounterKeeper(syntax.Transformer):
    """DaCe's counter ends beyond its range, so a variable that is read later gets a copy."""

    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function)
        counters = syntax.counters(function)
        self._kept = {
            loop: name
            for loop, name in counters.items()
            if liveness.is_read_after(function, loop, name)
        }
        self._variables = {*self._kept.values()} | {
            name
            for name in counters.values()
            if any(sharing.binds(node, name) for node in ast.walk(function))
        }

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        # A name cannot be both a variable and the counter of another loop.
        for name in sorted(self._variables.intersection(syntax.names(node.target))):
            is_assigned = node in self._kept and name in syntax.stored_names(*node.body)
            own = self._new_name(name)
            rename([node.target] if is_assigned else [node.target, *node.body], name, own)
            if node in self._kept:
                node.body.insert(0, assign(name, load(own), node))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        for parameter in node.args.args:
            if (name := parameter.arg) in self._kept.values():
                parameter.arg = self._new_name(name)
                rename(node.body, name, parameter.arg)
        return node


class _Privatizer(syntax.Transformer):
    """The points of a map would share a variable only because its name is in use outside."""

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        if not ast.unparse(node.iter).startswith("dace.map["):
            return node
        inside = set(ast.walk(node))
        outside = (n for n in ast.walk(self._function) if n not in inside)
        taken = {n.id for n in outside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        taken -= {parameter.arg for parameter in self._function.args.args}
        for name in sorted(taken.intersection(syntax.stored_names(*node.body))):
            is_shared = liveness.is_read_first(node.body, name)
            if not is_shared and not liveness.is_read_after(self._function, node, name):
                rename(node.body, name, self._new_name(name))
        return node
