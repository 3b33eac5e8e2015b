"""Finds the operands that are Python numbers, which take the type of the array that they meet."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from dace import symbolic

from tileflow.dace import sharing, syntax

_MARK = "is_python_number"
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)


def is_marked(node: ast.AST) -> bool:
    """Whether `mark_operands` has found `node`."""
    return hasattr(node, _MARK)


def mark_operands(function: ast.FunctionDef, outer: Mapping[str, Any]) -> None:
    """A variable counts if it is assigned once, and is otherwise only an operand."""
    nodes = list(ast.walk(function))
    operands = [operand for node in nodes for operand in _operands(node)]
    others = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    others.subtract(node.id for node in operands if isinstance(node, ast.Name))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    names = {name for name in others if name not in local and _is_number(outer.get(name))}

    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    names |= _copies_of_counters(function, assignments)
    for assignment in sorted(assignments, key=lambda node: getattr(node, "lineno", 0)):
        match assignment.targets:
            case [ast.Name(name)] if others[name] == 1 and _gives_number(assignment.value, names):
                names.add(name)
    for operand in operands:
        if _gives_number(operand, names):
            setattr(operand, _MARK, True)


def _copies_of_counters(function: ast.FunctionDef, assignments: list[ast.Assign]) -> set[str]:
    """The variables that are given nothing but the variable of a loop."""
    counters, stores = syntax.counters(function).values(), sharing.names(function, ast.Store)
    copies = Counter(
        ast.unparse(node.targets[0])
        for node in assignments
        if isinstance(node.value, ast.Name) and node.value.id in counters
    )
    return {name for name, count in copies.items() if count == stores.count(name)}


def _operands(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC + BITWISE):
            yield from (left, right)
        case ast.Compare(left, _, others):
            yield from (left, *others)
        case ast.UnaryOp(_, operand) | ast.AugAssign(value=operand):
            yield operand
        case ast.Call(ast.Attribute(ast.Name("numpy" | "math")), arguments):
            yield from arguments


def _is_number(value: object) -> bool:
    return type(value) in (int, float) or isinstance(value, symbolic.symbol)


def _gives_number(node: ast.expr, names: set[str]) -> bool:
    match node:
        case ast.Constant(value):
            return _is_number(value)
        case ast.Name(name):
            return name in names
        case ast.Subscript(ast.Attribute(attr="shape"), index):
            return not isinstance(index, ast.Slice)
        case ast.Call(ast.Attribute(ast.Name("math")) | ast.Name("float" | "int" | "len")):
            return True
        case ast.BinOp() | ast.UnaryOp():
            operands = list(_operands(node))
            return bool(operands) and all(_gives_number(operand, names) for operand in operands)
    return False
