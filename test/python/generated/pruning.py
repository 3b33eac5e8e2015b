"""Shrinks a failing program by its text.

A statement's draws depend on the arrays before it, so Hypothesis needs hundreds of compilations to
cut out an early one. Here it takes one.
"""

import ast
import dataclasses
from collections.abc import Callable, Iterator

from generated.program import Program


def _is_needed(statement: ast.stmt, function: ast.FunctionDef) -> bool:
    """Whether it defines a name that is in use, or counts the turns of a `while` loop."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            uses = [n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id == name]
            return len(uses) > 1 and min(n.lineno for n in uses) == statement.lineno
        case ast.AugAssign(target=ast.Name(id=name)):
            return name.startswith("n")
    return False


def _text(function: ast.FunctionDef) -> str:
    """Leaves out the parameters that are no longer used."""
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    parameters = [f"    {ast.unparse(p)}," for p in function.args.args if p.arg in used]
    body = ast.unparse(function).splitlines()[1:]
    return "\n".join(["def generated(", *parameters, "):", *body])


def _without_a_statement(program: Program) -> Iterator[Program]:
    function = program.parse()
    blocks = [getattr(n, part, []) for n in ast.walk(function) for part in ("body", "orelse")]
    for block in blocks:
        for position, statement in reversed(list(enumerate(block))):
            if len(block) > 1 and not _is_needed(statement, function):
                del block[position]
                yield dataclasses.replace(program, source=_text(function))
                block.insert(position, statement)


def prune(program: Program, fails: Callable[[Program], bool]) -> None:
    """Calls `fails` on ever shorter programs, until no statement can go."""
    while shorter := next(filter(fails, _without_a_statement(program)), None):
        program = shorter
