"""Reads the lambdas of conflicting writes and of Reduce nodes."""

from __future__ import annotations

import ast

from tileflow.dace import spellings, syntax
from tileflow.dace.datatypes import SEARCH_RECORD
from tileflow.dace.expressions import Expressions
from tileflow.dace.frame import Frame
from tileflow.mlir import ufuncs
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.reductions import Reduction, is_commutative

#: How DaCe begins the labels of the tasklet and the map of `+=` and its kin.
UPDATE = "augassign"
# DaCe's lambdas for the ufuncs that it writes as formulas.
_FORMULAS = {
    "(not a) != (not b)": "logical_xor",
    "log(exp(a) + exp(b))": "logaddexp",
    "log(exp2(a) + exp2(b))": "logaddexp2",
}


def _parts(code: str) -> tuple[str, str, ast.expr]:
    match syntax.parse_expression(code):
        case ast.Lambda(ast.arguments(args=[old, new]), body):
            return old.arg, new.arg, body
    raise SyntaxError(f"'{code}' is not a lambda of two arguments")


def search_kind(code: str | None) -> str | None:
    """The ufunc that finds the extreme, if `code` is how DaCe resolves `argmax` or `argmin`."""
    match code and _parts(code)[2]:
        case ast.Call(ast.Name(name), [], [ast.keyword("val", ast.Call(ast.Name(extreme))), _]):
            return spellings.function(extreme) if name == SEARCH_RECORD else None
    return None


def reduction(frame: Frame, code: str) -> Reduction:
    """The ufunc that a lambda applies, or else a function that evaluates the lambda."""
    old, new, body = _parts(code)
    if search_kind(code):
        raise frame.builder.error(
            "argmax and argmin are supported only as DaCe's parser emits them"
        )
    if (old, new) == ("a", "b") and ast.unparse(body) in _FORMULAS:
        return _FORMULAS[ast.unparse(body)]

    name, operands = "", []
    match body:
        case ast.BinOp(ast.Name(x), op, ast.Name(y)) | ast.BoolOp(op, [ast.Name(x), ast.Name(y)]):
            name, operands = spellings.OPERATORS.get(type(op), ""), [x, y]
        case ast.Call(callee, [ast.Name(x), ast.Name(y)], []):
            name, operands = spellings.function(syntax.dotted_name(callee) or ""), [x, y]
    swapped = operands == [new, old] and is_commutative(name)
    if ufuncs.exists(name) and (operands == [old, new] or swapped):
        return name

    def combine(element: Value, term: Scalar) -> Scalar:
        with frame.binding({old: element, new: term}):
            return Expressions(frame.builder, frame.lookup).evaluate(body)

    return combine
