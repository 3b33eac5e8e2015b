"""The attributes of arrays, and the names of types, as NumPy has them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

import dace
import numpy
from dace import data
from dace.frontend.common.op_repository import Replacements
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace.building import descriptor_of

_visit_attribute = ProgramVisitor.visit_Attribute
_parse_argument = ProgramVisitor._parse_function_arg
_TYPES = {"bool": dace.bool_, "int": dace.int64, "float": dace.float64, "complex": dace.complex128}


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield ProgramVisitor, "visit_Attribute", _attribute
    yield ProgramVisitor, "_parse_function_arg", _argument


def _attribute(visitor: ProgramVisitor, node: ast.Attribute) -> Any:
    """DaCe takes an attribute that it does not know for a method, and gives the array itself."""
    found, name = _visit_attribute(visitor, node), node.attr
    array = descriptor_of(visitor, found) if isinstance(found, str) and "." not in found else None
    if array is None or name == "T" or Replacements.get_attribute(type(array), name):
        return found
    if Replacements.get_method(type(array), name) or callable(getattr(numpy.ndarray, name, None)):
        return found
    if name == "ndim":
        return 0 if isinstance(array, data.Scalar) else len(array.shape)
    if name == "itemsize":
        return array.dtype.bytes
    raise ValueError(f"the attribute `{name}` of an array is not supported")


def _argument(visitor: ProgramVisitor, node: ast.AST) -> Any:
    """DaCe passes on `float` in `A.astype(float)` as a string."""
    found = _parse_argument(visitor, node)
    is_name = isinstance(found, str) and found not in visitor.sdfg.arrays
    return _TYPES.get(found, found) if is_name else found
