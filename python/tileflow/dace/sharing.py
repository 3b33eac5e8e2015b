"""Follows two names from the statement that joins them, to find what could tell them apart.

After `x = y`, Python's two names share one array until either is bound anew. DaCe either copies the
array, or lets the names share it for good and has a later `y = ...` overwrite it. Each is right
unless the program goes on to do the thing that shows the difference.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from enum import Flag, auto
from functools import cache
from typing import NamedTuple

#: Attributes, methods and functions for which NumPy gives a view.
_VIEWS = (
    *("T", "flip", "fliplr", "flipud", "imag", "ravel", "real", "reshape", "rot90", "squeeze"),
    *("swapaxes", "transpose", "view"),
)


class Event(Flag):
    """What happens to one name, before the other is used."""

    NONE = 0
    REBOUND = auto()
    CHANGED = auto()
    #: To a call that is made for its effect, and so changes one of its arguments.
    PASSED = auto()


class _Fact(NamedTuple):
    """`name` may still hold the array, as the target of the statement or as its source."""

    name: str
    is_target: bool
    missed: Event


type _Facts = frozenset[_Fact]


def root(node: ast.AST | None) -> str | None:
    """The variable that an expression may be a view of."""
    match node:
        case ast.Name(name):
            return name
        case ast.Call(ast.Attribute(ast.Name("numpy"), name), [base, *_]) if name in _VIEWS:
            return root(base)
        case ast.Subscript(base) | ast.Call(ast.Attribute() as base):
            return root(base)
        case ast.Attribute(base, name) if name in _VIEWS:
            return root(base)
    return None


def names(node: ast.AST, context: type[ast.expr_context]) -> list[str]:
    """Each variable that is loaded or stored, as often as it is."""
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]


def assigned(statement: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each target of a statement, with its value if it has one of its own."""
    match statement:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _pairs(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield target, value
        case ast.For(target):
            yield from _pairs(target, None)


def bound(node: ast.AST) -> list[str]:
    """Each variable that is bound in a piece of code, as often as it is."""
    targets = (target for part in ast.walk(node) for target, _ in assigned(part))
    return [target.id for target in targets if isinstance(target, ast.Name)]


def binds(statement: ast.AST, name: str) -> bool:
    """Whether a statement is an assignment with `name` itself among its targets."""
    targets = () if isinstance(statement, ast.For) else assigned(statement)
    return any(isinstance(target, ast.Name) and target.id == name for target, _ in targets)


def _pairs(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    values = value.elts if isinstance(value, ast.Tuple | ast.List) else []
    for position, part in enumerate(target.elts):
        yield from _pairs(part, values[position] if len(values) == len(target.elts) else None)


def changed(statement: ast.AST) -> set[str]:
    """The variables that a statement writes in place."""
    return set(filter(None, map(root, written(statement))))


def written(statement: ast.AST) -> list[ast.expr]:
    """The expressions for the arrays that a statement writes in place."""
    targets = [target for target, _ in assigned(statement) if not isinstance(target, ast.Name)]
    if isinstance(statement, ast.AugAssign):
        targets.append(statement.target)
    keywords = (n for part in _own_parts(statement) for n in ast.walk(part))
    targets += [n.value for n in keywords if isinstance(n, ast.keyword) and n.arg == "out"]
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(array, "fill"))):
            targets.append(array)
    return targets


def passed(statement: ast.AST) -> set[str]:
    """The variables that a call, made for its effect, is given."""
    match statement:
        case ast.Expr(ast.Call(function, arguments, keywords)):
            owner = function.value if isinstance(function, ast.Attribute) else None
            return set(filter(None, map(root, [owner, *arguments, *(k.value for k in keywords)])))
    return set()


def _own_parts(statement: ast.AST) -> list[ast.expr]:
    return [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr)]


def used(statement: ast.AST) -> set[str]:
    """The variables whose elements a statement reads or writes."""
    nodes = [node for part in _own_parts(statement) for node in ast.walk(part)]
    facts = (n for n in nodes if isinstance(n, ast.Attribute) and n.attr in ("dtype", "shape"))
    unused = {attribute.value for attribute in facts}
    loaded = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return {node.id for node in loaded if node not in unused} | changed(statement)


class Sharing:
    """Answers for one function, which must not change meanwhile."""

    def __init__(self, function: ast.FunctionDef, outer: Iterable[str] = ()) -> None:
        """The caller sees the function's parameters, and the arrays in `outer`."""
        self._function = function
        self._parameters = {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
        self._parameters.update(outer)
        sites = Counter(bound(function))
        sites.update(self._parameters)
        self._rebound = {name for name, count in sites.items() if count > 1}
        self._used, self._changed = cache(used), cache(changed)
        self._start: tuple[ast.stmt | None, str, str] = None, "", ""
        self._found = Event.NONE

    def after(self, statement: ast.stmt, target: str, source: str) -> Event:
        """What may happen to `target` or `source` that a later use of the other would show."""
        self._start, self._found = (statement, target, source), Event.NONE
        self._notice(self._block(self._function.body, frozenset()), self._parameters)
        return self._found

    def _notice(self, facts: _Facts, seen: Container[str]) -> None:
        for fact in facts:
            if fact.name in seen:
                self._found |= fact.missed

    def _block(self, statements: Sequence[ast.stmt], facts: _Facts) -> _Facts:
        for statement in statements:
            if facts or statement is self._start[0]:
                facts = self._step(statement, facts)
            match statement:
                case ast.If(_, body, orelse):
                    facts = self._block(body, facts) | self._block(orelse, facts)
                case ast.For(body=body) | ast.While(body=body):
                    if (more := facts | self._block(body, facts)) != facts:
                        more |= self._block(body, self._step(statement, more))
                    facts = self._block(statement.orelse, more)
                case ast.With(body=body) | ast.FunctionDef(body=body):
                    facts = self._block(body, facts)
                case ast.Return():
                    self._notice(facts, self._parameters)
                    return frozenset()
        return facts

    def _step(self, statement: ast.stmt, facts: _Facts) -> _Facts:
        self._notice(facts, self._used(statement))
        new: set[_Fact] = set()
        touched = {Event.CHANGED: self._changed(statement), Event.PASSED: passed(statement)}
        for event, arrays in touched.items():
            sides = {fact.is_target for fact in facts if fact.name in arrays}
            new |= {fact._replace(missed=event) for fact in facts if sides - {fact.is_target}}
        bound = {t.id: root(v) for t, v in assigned(statement) if isinstance(t, ast.Name)}
        if any(fact.name in bound and fact.name in self._rebound for fact in facts):
            new |= {fact._replace(missed=Event.REBOUND) for fact in facts}
        kept = {fact for fact in facts | new if fact.name not in bound}
        start, target, source = self._start
        if statement is start:
            kept |= {_Fact(target, True, Event.NONE)}
            return frozenset(
                kept | ({_Fact(source, False, Event.NONE)} if source not in bound else set())
            )
        for name, base in bound.items():
            kept |= {_Fact(name, f.is_target, Event.NONE) for f in facts if f.name == base}
        return frozenset(kept)
