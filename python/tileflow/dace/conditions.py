"""Has DaCe's parser give tests, `and`, `or` and bitwise operators their meaning in Python."""

from __future__ import annotations

import ast
import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import dace
import sympy
from dace import data, symbolic
from dace.frontend.python import astutils
from dace.frontend.python.newast import ProgramVisitor
from dace.frontend.python.preprocessing import ConditionalCodeResolver

from tileflow.dace import assignments, python_numbers, sharing
from tileflow.dace.building import add_scalar, descriptor_of, is_exact
from tileflow.dace.numpy_calls import Site, listed
from tileflow.dace.numpy_ufuncs import where

_resolve_if = ConditionalCodeResolver.visit_If
_is_test_simple = ProgramVisitor._is_test_simple
_visit_test = ProgramVisitor._visit_test
_visit_logical = ProgramVisitor.visit_BoolOp
_visit_binary = ProgramVisitor.visit_BinOp
_visit_unary = ProgramVisitor.visit_UnaryOp
_IS_TEST = "tileflow_is_test"
_ARITHMETIC = (ast.BinOp, ast.operator, ast.UnaryOp, ast.USub, ast.Name, ast.Load, ast.Constant)
_RELATIONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield ConditionalCodeResolver, "visit_If", _resolve
    yield ProgramVisitor, "_is_test_simple", _is_simple
    yield ProgramVisitor, "_visit_test", _condition
    yield ProgramVisitor, "visit_BoolOp", _logical
    yield ProgramVisitor, "visit_BinOp", _binary
    yield ProgramVisitor, "visit_UnaryOp", _unary


def _resolve(resolver: ConditionalCodeResolver, node: ast.If | ast.IfExp) -> Any:
    """DaCe tries a test in Python, where an expression of sizes is true, and in no collection."""
    known = resolver.globals_and_locals
    if not _has_size(node.test, known):
        return _resolve_if(resolver, node)
    resolver.generic_visit(node)
    verdict = _verdict(node.test, known)
    return node if verdict is None else node.body if verdict else node.orelse


def _has_size(test: ast.expr, known: dict[str, Any]) -> bool:
    values = map(known.get, sharing.names(test, ast.Load))
    return any(isinstance(value, symbolic.symbol) for value in values)


def _verdict(test: ast.expr, known: dict[str, Any]) -> bool | None:
    """The truth of a test if that is the same for all sizes, as in `N > 0 and False`."""
    with contextlib.suppress(SyntaxError, TypeError):
        match test:
            case ast.BoolOp(join, values):
                verdicts, decisive = {_verdict(v, known) for v in values}, isinstance(join, ast.Or)
                if decisive in verdicts:
                    return decisive
                return None if None in verdicts else not decisive
            case ast.UnaryOp(ast.Not(), operand):
                return None if (verdict := _verdict(operand, known)) is None else not verdict
            case ast.Compare(_, [ast.Is() | ast.IsNot()]) | ast.Call(ast.Name("isinstance")):
                return bool(astutils.evalnode(test, known))
            case _ if not _has_size(test, known):
                return bool(astutils.evalnode(test, known))
            case ast.Compare(left, [op], [right]) if type(op) in _RELATIONS:
                # SymPy raises TypeError for the truth of a relation that it cannot decide.
                sides = _term(left, known), _term(right, known)
                return bool(sympy.Rel(*sides, _RELATIONS[type(op)]))
            case _:
                return bool(sympy.Ne(_term(test, known), 0))
    return None


def _term(node: ast.expr, known: dict[str, Any]) -> Any:
    """Anything but arithmetic may ask for the truth of a size."""
    if not all(isinstance(part, _ARITHMETIC) for part in ast.walk(node)):
        raise TypeError
    return astutils.evalnode(node, known)


def _is_simple(visitor: ProgramVisitor, test: ast.AST) -> bool:
    """DaCe takes each name in a condition for an integer, so a tasklet compares the others."""
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot):
        return bool(_is_test_simple(visitor, test))
    if isinstance(test, ast.BoolOp):
        return all(_is_simple(visitor, value) for value in test.values)
    variables = map(visitor.defined.get, sharing.names(test, ast.Load))
    arrays = (variable for variable in variables if isinstance(variable, data.Data))
    return all(map(is_exact, arrays)) and _is_test_simple(visitor, test)


def _condition(visitor: ProgramVisitor, test: ast.expr) -> Any:
    """DaCe does not declare a symbol that only the condition of an `if` uses."""
    sdfg = visitor.sdfg
    for name in sharing.names(test, ast.Load):
        symbol = visitor.globals.get(name)
        is_known = name in visitor.variables or name in sdfg.symbols or name in sdfg.arrays
        if isinstance(symbol, symbolic.symbol) and symbol.name == name and not is_known:
            sdfg.add_symbol(name, symbol.dtype)
    return _visit_test(visitor, test)


def mark_tests(function: ast.AST) -> None:
    """Notes the uses of `and` and `or` of which only the truth matters."""
    for node in ast.walk(function):
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                setattr(test, _IS_TEST, True)
            case ast.BoolOp(_, values) if hasattr(node, _IS_TEST):
                for value in values:
                    setattr(value, _IS_TEST, True)


def _logical(visitor: ProgramVisitor, node: ast.BoolOp) -> Any:
    """DaCe gives the truth of `k or 5`, where Python gives one of the two."""
    site, values = Site(visitor), [listed(visitor.visit(value))[0] for value in node.values]
    # Where `k and flag` is not the flag, it is 0.
    given = values[-1:] if isinstance(node.op, ast.And) else values
    is_truth = hasattr(node, _IS_TEST) or all(_is_truth(site, value) for value in given)
    if is_truth or any(map(site.shape, values)):
        values = [*map(_as_truth, values)]
        node = copy.copy(node)
        node.values = [*map(assignments.evaluated, node.values, values)]
        return _visit_logical(visitor, node)
    result, *others = site.promoted(values)
    for other in others:
        choices = (result, other) if isinstance(node.op, ast.Or) else (other, result)
        result = where(site, result, *choices)
    return add_scalar(visitor, result, site.dtype(result))


def _as_truth(value: Any) -> Any:
    """DaCe joins expressions of symbols bit by bit, and refuses one that SymPy has decided."""
    truth = sympy.Ne(value, 0) if isinstance(value, sympy.Expr) else value
    is_decided = isinstance(truth, sympy.logic.boolalg.BooleanAtom | int | float)
    return bool(truth) if is_decided else truth


def _is_truth(site: Site, value: Any) -> bool:
    if isinstance(value, sympy.Basic):
        return not isinstance(value, sympy.Expr)
    return site.kind(value) == "b"


def _binary(visitor: ProgramVisitor, node: ast.BinOp) -> Any:
    """SymPy has no `i & 1` or `1 << i`, so a tasklet computes those."""
    if not isinstance(node.op, python_numbers.BITWISE):
        return _visit_binary(visitor, node)
    values = [visitor.visit(node.left), visitor.visit(node.right)]
    if not any(descriptor_of(visitor, name) for value in values for name in listed(value)):
        values = [
            assignments.copied(visitor, value, dace.int64)
            if isinstance(value, sympy.Expr)
            else value
            for value in values
        ]
    node = copy.copy(node)
    node.left, node.right = map(assignments.evaluated, (node.left, node.right), values)
    return _visit_binary(visitor, node)


def _unary(visitor: ProgramVisitor, node: ast.UnaryOp) -> Any:
    """DaCe takes `~i` for `not i`, if `i` is a size or a loop's variable."""
    if not isinstance(node.op, ast.Invert):
        return _visit_unary(visitor, node)
    value, node = listed(visitor.visit(node.operand))[0], copy.copy(node)
    if isinstance(value, sympy.Expr):
        return -1 - value
    node.operand = assignments.evaluated(node.operand, value)
    return _visit_unary(visitor, node)
