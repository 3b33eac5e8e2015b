"""Corrects how DaCe's parser unrolls loops, repeats their tests and bounds their variables."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from dace import symbolic
from dace.frontend.python import astutils
from dace.frontend.python.newast import ProgramVisitor
from dace.frontend.python.preprocessing import ConditionalCodeResolver, LoopUnroller

from tileflow.dace import liveness, sharing, syntax

_ITEM = "tileflow_item_"
_READ_AFTER = "tileflow_read_after"
_visit_for = LoopUnroller.visit_For
_visit_while = ProgramVisitor.visit_While
_visit_body = ProgramVisitor._recursive_visit


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield LoopUnroller, "visit", _note_reads
    yield LoopUnroller, "visit_For", _unroll
    yield ProgramVisitor, "visit_While", _while
    yield ProgramVisitor, "_recursive_visit", _body


def _note_reads(unroller: LoopUnroller, node: ast.AST) -> Any:
    """Unrolling changes the tree, so what depends on the whole function is noted first."""
    for loop in ast.walk(node) if isinstance(node, ast.FunctionDef) else ():
        if isinstance(loop, ast.For) and not hasattr(loop, _READ_AFTER):
            own = sharing.names(loop.target, ast.Store)
            setattr(loop, _READ_AFTER, [n for n in own if liveness.is_read_after(node, loop, n)])
    return ast.NodeTransformer.visit(unroller, node)


def _unroll(unroller: LoopUnroller, loop: ast.For) -> Any:
    """DaCe unrolls a loop over a list by putting each item in the place of the variable."""
    before, kept = _name_items(loop), getattr(loop, _READ_AFTER)
    # Each turn ends with the variables that are read later, in whose place DaCe puts the items.
    loop.body.append(ast.Expr(ast.Tuple([*map(syntax.load, kept)], ast.Load())))
    ast.fix_missing_locations(loop)
    unrolled = _visit_for(unroller, loop)
    loop.body.pop()
    if not isinstance(unrolled, list):
        return [*before, unrolled]
    live = ConditionalCodeResolver({}).visit(astutils.copy_tree(ast.Module(unrolled, [])))
    own = syntax.stored_names(loop.target)
    if syntax.jumps(*live.body) or any(sharing.binds(n, v) for n in ast.walk(loop) for v in own):
        raise ValueError(
            f"the loop in line {loop.lineno} is unrolled, so it cannot `break`, `continue` or "
            "assign to its variable; loop over a `range`"
        )
    steps, after = [], []
    for turn, (*body, end) in enumerate(itertools.batched(unrolled, len(loop.body) + 1)):
        for name in syntax.stored_names(*body):
            if name.startswith(_ITEM):
                syntax.rename(body, name, f"{name}_{turn}")
        steps += body
        after = [syntax.assign(n, x, loop) for n, x in zip(kept, end.value.elts, strict=True)]
    return [*before, *steps, *after, *loop.orelse]


def _name_items(loop: ast.For) -> list[ast.stmt]:
    """Gives a variable to each item that the body may change, as Python evaluates them first."""
    if not isinstance(loop.iter, ast.Tuple | ast.List):
        return []
    inner = [node for part in loop.body for node in ast.walk(part) if isinstance(node, ast.stmt)]
    stored = set(syntax.stored_names(*loop.body))
    changed = stored.union(*map(sharing.changed, inner), *map(sharing.passed, inner))
    changed.update(syntax.names(*syntax.program_calls(*loop.body)))
    named = []
    for position, item in enumerate(loop.iter.elts):
        calls = syntax.program_calls(item)
        if calls or sharing.used(ast.Expr(item)) & (stored if type(item) is ast.Name else changed):
            named.append(syntax.assign(name := f"{_ITEM}{loop.lineno}_{position}", item, item))
            loop.iter.elts[position] = ast.copy_location(syntax.load(name), item)
    return named


def _while(visitor: ProgramVisitor, loop: ast.While) -> Any:
    """After a `continue`, DaCe does not compute the test again, so the body begins with it."""
    continues = any(isinstance(jump, ast.Continue) for jump in syntax.jumps(*loop.body))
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
