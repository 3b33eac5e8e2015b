"""How DaCe's code spells NumPy's functions, types and constants."""

from __future__ import annotations

import ast
import math

from tileflow.dace import syntax
from tileflow.mlir import types
from tileflow.mlir.builder import Number
from tileflow.mlir.types import DType

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Not: "logical_not",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}

_MODULES = {"", "math", "cmath", "np", "numpy", "dace", "dace.math", "dace.cmath", "dace.dtypes"}

_SYNONYMS = {
    "absolute": "abs Abs",
    "angle": "phase",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "ceil": "ceiling",
    "conjugate": "conj",
    "deg2rad": "radians",
    "divide": "true_divide",
    "divmod": "py_divmod",
    "float_power": "np_float_pow",
    "floor_divide": "py_floor int_floor",
    "fmod": "cpp_mod CMod FtnMod",
    "frexp": "np_frexp",
    "invert": "bitwise_invert bitwise_not",
    "logical_and": "AND",
    "logical_not": "Not",
    "logical_or": "OR",
    "equal": "Eq",
    "not_equal": "Ne",
    "maximum": "max Max",
    "minimum": "min Min",
    "modf": "np_modf",
    "power": "pow ipow",
    "rad2deg": "degrees",
    "remainder": "mod Mod py_mod PyMod FtnModulo",
    "round": "ROUND around",
    "sign": "sign_numpy_2",
    "where": "IfExpr",
}
_FUNCTIONS = {word: name for name, words in _SYNONYMS.items() for word in words.split()}

_TYPES = types.BY_NAME | {
    "bool_": types.BOOL,
    "int": types.INDEX,
    "float": types.PYTHON_FLOAT,
    "complex": types.PYTHON_COMPLEX,
    "double": types.FLOAT64,
    "half": types.FLOAT16,
    "intp": types.INT64,
    "uintp": types.UINT64,
}

_CONSTANTS: dict[str, Number] = {
    "pi": math.pi,
    "M_PI": math.pi,
    "math.e": math.e,
    "np.e": math.e,
    "numpy.e": math.e,
    "tau": math.tau,
    "inf": math.inf,
    "INFINITY": math.inf,
    "nan": math.nan,
    "NAN": math.nan,
    "true": True,
    "false": False,
    "True_": True,
    "False_": False,
}


def _unqualified(name: str) -> str:
    module, _, member = name.rpartition(".")
    # DaCe's own name for `//` in an expression of symbols is `__int_floor`.
    return member.removeprefix("__") if module in _MODULES else name


def function(name: str) -> str:
    """NumPy's name for a function, if it has one."""
    # This one rounds the quotient to nearest, unlike NumPy's function of that name.
    if name == "math.remainder":
        return name
    member = _unqualified(name)
    return _FUNCTIONS.get(member, member)


def dtype(name: str) -> DType | None:
    """The type that a name such as `dace.float32` or `int` converts to."""
    return _TYPES.get(_unqualified(name))


def constant(name: str) -> Number | None:
    """The value of a name such as `math.pi` or `inf`."""
    return _CONSTANTS.get(name, _CONSTANTS.get(_unqualified(name)))


def restore_ufunc(label: str, code: ast.Module) -> ast.Module:
    """Undoes the formulas that DaCe writes for some ufuncs, which are wrong at the edges."""
    match label, code.body:
        case "_numpy_logaddexp_" | "_numpy_logaddexp2_", [
            ast.Assign([out], ast.Call(args=[ast.BinOp(ast.Call(args=[x]), _, ast.Call(args=[y]))]))
        ]:
            operands = [x, y]
        case "_numpy_spacing_", [ast.Assign([out], ast.BinOp(ast.Call(args=[x, _]), ast.Sub()))]:
            operands = [x]
        case _:
            return code
    name = label.removeprefix("_numpy_").removesuffix("_")
    return syntax.parse(f"{ast.unparse(out)} = {name}({', '.join(map(ast.unparse, operands))})")
