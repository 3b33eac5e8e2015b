"""Holds a function of a matrix, and perhaps of indices, to what Python makes of it."""

import types

import dace
import numpy as np
from dace.frontend.python.parser import DaceProgram

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
Matrix, Indices = dace.float64[M, N], dace.int64[M]


def cases(namespace):
    """The functions of a module that take a matrix `A`."""
    functions = (value for value in namespace.values() if isinstance(value, types.FunctionType))
    return [function for function in functions if "A" in function.__annotations__]


def _in_python(function):
    names = function.__globals__ | {"M": 7, "N": 9}
    for name, value in names.items():
        if isinstance(value, DaceProgram):
            names[name] = types.FunctionType(value.f.__code__, names)
    return types.FunctionType(function.__code__, names)


def check(function, target, *others):
    matrix, indices = np.arange(63.0).reshape(7, 9) * 37 % 23 - 7, [3, -1, 0, -3, 2, 2, 1]
    found = [matrix, *(others or [np.array(indices)])][: function.__code__.co_argcount]
    wanted = [array.copy() for array in found]
    result = _in_python(function)(*wanted)
    returned = tileflow.compile(dace.program(function), target)(*found)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-13)
    if result is not None:
        np.testing.assert_allclose(returned, result, rtol=1e-13)
