"""Has DaCe's parser give results the types that NumPy gives them."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import dace
import numpy
from dace import data, symbolic
from dace.frontend.python.newast import ProgramVisitor
from dace.frontend.python.replacements import operators, utils

from tileflow.dace import python_numbers
from tileflow.dace.symbolic import operation

_result_type = operators.result_type
_visit = ProgramVisitor.visit
# By identity: a copy of a descriptor is another variable.
_python_numbers: WeakValueDictionary[int, data.Data] = WeakValueDictionary()

FLOATS = (dace.float16, dace.bfloat16, dace.float32, dace.float64)
#: For each kind of exact type, the type of its sums and products.
TOTALS = {"b": dace.int64, "i": dace.int64, "u": dace.uint64}
_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")
_ARITHMETIC = ("Add", "Mul", "Pow", "Abs", "Min", "Max", "Mod", "PyMod", "int_floor", "int_ceil")


def result_type(arguments: Sequence[Any], operator: str | None = None) -> Any:
    """DaCe takes a size for a NumPy integer, which widens float32, and bfloat16 for an integer."""
    weakened = [_as_python_number(argument) for argument in arguments]
    types = [a.dtype if isinstance(a, data.Data) else a for a in weakened]
    floats = [t for t in types if isinstance(t, dace.typeclass) and t in FLOATS]
    if not floats:
        return _result_type(arguments, "Add" if _is_mistyped(arguments, operator) else operator)
    if operator in _COMPARISONS and any(map(_is_python_variable, arguments)):
        return dace.bool_, result_type(arguments, "Add")[1]
    if dace.bfloat16 not in floats:
        return _result_type(weakened, operator)

    # It promotes as float16 does, except that the two together need float32.
    stand_in = dace.float32 if dace.float16 in floats else dace.float16
    arguments = [
        stand_in if isinstance(t, dace.typeclass) and t == dace.bfloat16 else argument
        for argument, t in zip(weakened, types, strict=True)
    ]
    result, casts = _result_type(arguments, operator)
    narrow = {utils.cast_str(dace.float16): utils.cast_str(dace.bfloat16)}
    return _restored(result), [narrow.get(cast, cast) for cast in casts]


def _is_mistyped(arguments: Sequence[Any], operator: str | None) -> bool:
    """Whether DaCe's type for a result of integers loses values that the type of a sum keeps."""
    if operator == "Pow":
        # It is float64, which only Python's own numbers need, for a negative exponent.
        if isinstance(exponent := arguments[1], int | numpy.integer):
            return bool(exponent >= 0)
        return any(isinstance(argument, data.Array) for argument in arguments)
    if operator not in ("Mult", "FloorDiv"):
        return False
    # It has the sign of only one operand.
    has_unsigned = any(_kind(a.dtype) in "bu" for a in arguments if isinstance(a, data.Data))
    return has_unsigned and _kind(_result_type(arguments, "Add")[0]) in "if"


def _kind(dtype: dace.typeclass) -> str:
    return str(numpy.dtype(dtype.type).kind)


def symbolic_type(expression: Any) -> Any:
    """DaCe sets each symbol to 1, which makes `M / N` an integer and `1 / (N - 1)` an error."""
    found = None if getattr(expression, "is_Symbol", True) else _arithmetic_type(expression)
    return found or utils.sym_type(expression)


def _arithmetic_type(expression: Any) -> Any:
    """The type of a Python number, or None if that is neither `int` nor `float`."""
    if expression.is_Number:
        return dace.int64 if expression.is_Integer else dace.float64
    if isinstance(expression, symbolic.symbol):
        return {"i": dace.int64, "u": dace.int64, "f": dace.float64}.get(_kind(expression.dtype))
    name = operation(expression)
    if name in ("floor", "ceiling"):
        return dace.int64
    if name not in _ARITHMETIC or not all(types := list(map(_arithmetic_type, expression.args))):
        return None
    divides = expression.is_Pow and expression.exp.is_negative
    return dace.float64 if divides or dace.float64 in types else dace.int64


def _restored(result: Any) -> Any:
    if isinstance(result, list):
        return [_restored(part) for part in result]
    return dace.bfloat16 if result == dace.float16 else result


def _is_python_variable(argument: Any) -> bool:
    """DaCe lets `math.exp` and `float` take arrays, whose results are marked but are no numbers."""
    return id(argument) in _python_numbers and argument.total_size == 1


def _as_python_number(argument: Any) -> Any:
    if symbolic.issymbolic(argument):
        dtype = numpy.dtype(symbolic_type(argument).type)
    elif _is_python_variable(argument):
        dtype = numpy.dtype(argument.dtype.type)
    else:
        return argument
    return 1 if dtype.kind in "iu" else 1.0 if dtype == numpy.float64 else argument


def visit(visitor: ProgramVisitor, node: ast.AST) -> Any:
    """Passes the mark of a Python number on to the data that DaCe makes of an operand."""
    result = _visit(visitor, node)
    if python_numbers.is_marked(node):
        for name in result if isinstance(result, list) else [result]:
            if isinstance(name, str) and name in visitor.sdfg.arrays:
                _python_numbers[id(visitor.sdfg.arrays[name])] = visitor.sdfg.arrays[name]
    return result
