"""Corrects how DaCe's parser unrolls loops, repeats their tests and bounds their variables."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from dace import symbolic
from dace.frontend.python import astutils
from dace.frontend.python.newast import ProgramVisitor
from dace.frontend.python.preprocessing import ConditionalCodeResolver, LoopUnroller

from tileflow.dace import sharing

_visit_for = LoopUnroller.visit_For
_visit_while = ProgramVisitor.visit_While
_visit_body = ProgramVisitor._recursive_visit


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield LoopUnroller, "visit_For", _unroll
    yield ProgramVisitor, "visit_While", _while
    yield ProgramVisitor, "_recursive_visit", _body


def _unroll(unroller: LoopUnroller, loop: ast.For) -> Any:
    """DaCe unrolls a loop over a list by putting each item in the place of the variable."""
    unrolled = _visit_for(unroller, loop)
    if not isinstance(unrolled, list):
        return unrolled
    live = ConditionalCodeResolver({}).visit(astutils.copy_tree(ast.Module(unrolled, [])))
    if sharing.jumps(live.body) or _rebinds(loop):
        raise ValueError(
            f"the loop in line {loop.lineno} is unrolled, so it cannot `break`, `continue` or "
            "assign to its variable; loop over a `range`"
        )
    return unrolled + loop.orelse


def _rebinds(loop: ast.For) -> bool:
    nodes = (node for statement in loop.body for node in ast.walk(statement))
    targets = (target for node in nodes for target, _ in sharing.assigned(node))
    own = sharing.names(loop.target, ast.Store)
    return any(isinstance(target, ast.Name) and target.id in own for target in targets)


def _while(visitor: ProgramVisitor, loop: ast.While) -> Any:
    """After a `continue`, DaCe does not compute the test again, so the body begins with it."""
    continues = any(isinstance(jump, ast.Continue) for jump in sharing.jumps(loop.body))
    if continues and not visitor._is_test_simple(loop.test):
        leave = ast.copy_location(ast.If(loop.test, [ast.Pass()], [ast.Break()]), loop)
        loop = ast.copy_location(ast.While(ast.Constant(True), [leave, *loop.body], []), loop)
    return _visit_while(visitor, ast.fix_missing_locations(loop))


def _body(visitor: ProgramVisitor, *args: Any, **kwargs: Any) -> Any:
    """DaCe takes the variable of `range(4, -1, -1)` to be positive, and decides tests by that."""
    variables = kwargs.get("extra_symbols") or {}
    for name, variable in variables.items():
        if variable.is_nonnegative and variable in visitor.symbols:
            [(first, last, step)] = values = visitor.symbols.pop(variable)
            lowest = last if step.is_negative else first
            variables[name] = symbolic.symbol(
                variable.name,
                variable.dtype,
                nonnegative=lowest.is_nonnegative or None,
                positive=lowest.is_positive or None,
            )
            visitor.symbols[variables[name]] = values
    return _visit_body(visitor, *args, **kwargs)
