"""DaCe evaluates every part of an expression, so those that Python may skip get a branch."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

from dace.frontend.python import astutils

from tileflow.dace import effects, sharing, syntax
from tileflow.dace.syntax import assign, load

_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return)
#: Each doubles the code of its statement.
_MAX_CHOICES = 6


class Branches(syntax.Transformer):
    """Writes out the tests of `if` and `while`, and `x if c else y`, as statements."""

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """DaCe refuses `a < x < b`, and `x in (a, b)`."""
        self.generic_visit(node)
        match node.ops, node.comparators:
            case [ast.In() | ast.NotIn()], [ast.Tuple(items) | ast.List(items)] if items:
                return ast.copy_location(_membership(node, items), node)
        operands = itertools.pairwise([node.left, *node.comparators])
        parts: list[ast.expr] = [
            ast.copy_location(
                ast.Compare(left if left is node.left else _again(left), [test], [right]), node
            )
            for test, (left, right) in zip(node.ops, operands, strict=True)
        ]
        return node if len(parts) == 1 else ast.copy_location(ast.BoolOp(ast.And(), parts), node)

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        """The test goes before the statement."""
        self.generic_visit(node)
        if not _guards_a_read(node.test):
            return [node]
        steps = self._evaluate(node.test, name := self._new_name("condition"))
        node.test = load(name)
        return [*steps, node]

    def visit_While(self, node: ast.While) -> ast.stmt:
        """The test goes into the body."""
        self.generic_visit(node)
        if _guards_a_read(node.test):
            steps = self._evaluate(node.test, name := self._new_name("condition"))
            leave = ast.If(ast.UnaryOp(ast.Not(), load(name)), [ast.Break()], [])
            node.test, node.body = ast.Constant(True), [*steps, leave, *node.body]
        return node

    def _evaluate(self, test: ast.expr, name: str) -> list[ast.stmt]:
        """DaCe reads `A[i]` in `i < N and A[i] > 0` whatever `i` is, so each part gets a branch."""
        if isinstance(test, ast.UnaryOp) and _guards_a_read(test):
            negation = assign(name, ast.UnaryOp(ast.Not(), load(name)), test)
            return [*self._evaluate(test.operand, name), negation]
        if not isinstance(test, ast.BoolOp):
            if_true: Any = ast.If(test, [assign(name, ast.Constant(True), test)], [])
            return [assign(name, ast.Constant(False), test), ast.copy_location(if_true, test)]
        steps = self._evaluate(test.values[0], name)
        for part in test.values[1:]:
            undecided: ast.expr = load(name)
            if isinstance(test.op, ast.Or):
                undecided = ast.UnaryOp(ast.Not(), undecided)
            steps.append(ast.copy_location(ast.If(undecided, self._evaluate(part, name), []), part))
        return steps

    def visit(self, node: ast.AST) -> Any:
        """DaCe refuses `x if c else y`, or in a subscript decides it before it knows `c`."""
        if not (choices := _choices(node)):
            return super().visit(node)
        if len(choices) > _MAX_CHOICES:
            raise ValueError(
                f"line {choices[0].lineno} has {len(choices)} of `x if c else y`, but may have "
                f"{_MAX_CHOICES}; give some of them to variables"
            )
        # The test goes before the statement, and so before the calls beside it.
        choice, calls = choices[0], (part for part in _eager(node) if isinstance(part, ast.Call))
        effects.mark_extra(*(call for call in calls if choice not in ast.walk(call)))
        arms = ([_with_part(node, choice, arm)] for arm in (choice.body, choice.orelse))
        return self.visit_If(ast.copy_location(ast.If(choice.test, *arms), node))


def _choices(statement: ast.AST) -> list[ast.IfExp]:
    if not isinstance(statement, _SIMPLE):
        return []
    parts = _eager(statement)
    choices = [part for part in parts if isinstance(part, ast.IfExp)]
    if not any(isinstance(target, ast.Name) for target, _ in sharing.assigned(statement)):
        return choices
    # A name cannot be bound to two views, so those that DaCe gets right are left to it.
    indices = [n for p in parts if isinstance(p, ast.Subscript) for n in ast.walk(p.slice)]
    return [choice for choice in choices if choice not in indices or not is_symbolic(choice)]


def is_symbolic(choice: ast.IfExp) -> bool:
    """Whether DaCe keeps a choice in a subscript open. To it, `i == 0` is false and `i` true."""
    match choice.test:
        case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
            return not syntax.contains(choice, ast.Subscript, ast.Call)
    return False


def _with_part(statement: ast.AST, old: ast.expr, new: ast.expr) -> Any:
    """A copy of a statement. Each arm thus keeps its type, and a literal stays one."""
    duplicate = astutils.copy_tree(statement)
    twins = dict(zip(ast.walk(duplicate), ast.walk(statement), strict=True))

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return astutils.copy_tree(new) if twins[node] is old else self.generic_visit(node)

    return Replacer().visit(duplicate)


def _eager(node: ast.AST) -> list[ast.AST]:
    """A node, and the parts of it that Python always evaluates."""
    match node:
        case ast.IfExp() | ast.Lambda():
            return [node]
        case ast.BoolOp(_, [first, *_]):
            return [node, *_eager(first)]
    return [node, *itertools.chain(*map(_eager, ast.iter_child_nodes(node)))]


def _again(expression: ast.expr) -> ast.expr:
    duplicate: ast.expr = astutils.copy_tree(expression)
    effects.mark_extra(duplicate)
    return duplicate


def _membership(test: ast.Compare, items: Sequence[ast.expr]) -> ast.expr:
    is_in = isinstance(test.ops[0], ast.In)
    join, equals = (ast.Or(), ast.Eq()) if is_in else (ast.And(), ast.NotEq())
    lefts = [test.left, *(_again(test.left) for _ in items[1:])]
    parts: list[ast.expr] = [
        ast.Compare(left, [equals], [item]) for left, item in zip(lefts, items, strict=True)
    ]
    # Python evaluates all the items.
    if syntax.program_calls(*items):
        return reduce(lambda x, y: ast.BinOp(x, ast.BitOr() if is_in else ast.BitAnd(), y), parts)
    return ast.BoolOp(join, parts) if parts[1:] else parts[0]


def _guards_a_read(test: ast.expr) -> bool:
    """Whether a part of `and` or `or` has a subscript that an earlier one may keep in range.

    That one then tests a term of the subscript, or no element at all, as `N > 1` does. A call of a
    program may read or write anything.
    """
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _guards_a_read(test.operand)
    if not isinstance(test, ast.BoolOp):
        return False
    if syntax.program_calls(*test.values[1:]):
        return True
    tested: set[str] = set()
    tests_a_size = False
    for part in test.values:
        reads = any(isinstance(node, ast.Subscript) for node in ast.walk(part))
        if _guards_a_read(part) or tested & _subscript_terms(part) or (tests_a_size and reads):
            return True
        tests_a_size |= not reads
        tested |= _terms(part)
    return False


def _terms(node: ast.AST) -> set[str]:
    """The text of each variable and element that an expression computes with."""
    if isinstance(node, ast.Name | ast.Subscript):
        return {ast.unparse(node)}
    return {term for part in ast.iter_child_nodes(node) for term in _terms(part)}


def _subscript_terms(node: ast.AST) -> set[str]:
    subscripts = (part for part in ast.walk(node) if isinstance(part, ast.Subscript))
    return {term for subscript in subscripts for term in _terms(subscript.slice)}
