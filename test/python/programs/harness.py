"""Runs a function through TileFlow and through NumPy, on copies of the same memory.

A copy keeps its array's strides and offset, and the padding around it. Comparing whole allocations
therefore also shows a write outside an array, or into one that should only be read.
"""

import functools
import importlib.util
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dace
import numpy as np
import pytest
from emitted import forms_for, libraries_for

import tileflow
from tileflow.dace import parser_faults

type Function = Callable[..., Any]
type Widths = tuple[int, ...] | None


@functools.cache
def _parsed(function: Function) -> dace.SDFG:
    return parser_faults.avoided(dace.program(function).to_sdfg)


@functools.cache
def compiled(target: str, function: Function, widths: Widths = None) -> tileflow.Program:
    return tileflow.compile(_parsed(function), target=target, widths=widths)


def _owner(array: np.ndarray) -> np.ndarray:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


class HostCopy:
    """Arguments in fresh host memory. Arrays that shared an allocation still do."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._allocations: dict[int, Any] = {}
        self.arguments = [self._copy(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.results: list[Any] = []

    def call(self, function: Function, **symbols: int) -> None:
        results = function(*self.arguments, **symbols)
        if results is not None:
            results = results if isinstance(results, tuple) else (results,)
            self.results = [self.fetch(result) for result in results]

    def fetch(self, array: Any) -> np.ndarray:
        # DaCe returns a scalar as an array of one element.
        return np.atleast_1d(array)

    def allocations(self) -> list[np.ndarray]:
        return [self.fetch(allocation) for allocation in self._allocations.values()]

    def _copy(self, array: np.ndarray) -> Any:
        owner = _owner(array)
        if id(owner) not in self._allocations:
            self._allocations[id(owner)] = self._allocate(owner.ravel(order="K"))
        offset = array.ctypes.data - owner.ctypes.data if array.size else 0
        return self._view(self._allocations[id(owner)], array, offset)

    def _allocate(self, contents: np.ndarray) -> Any:
        return contents.copy()

    def _view(self, allocation: Any, like: np.ndarray, offset: int) -> Any:
        return np.ndarray(like.shape, like.dtype, allocation.view(np.uint8), offset, like.strides)


class DeviceCopy(HostCopy):
    """The same in CuPy arrays, because NumPy arrays are packed on their way to the GPU."""

    def call(self, function: Function, **symbols: int) -> None:
        super().call(function, **symbols)
        tileflow.synchronize()

    def fetch(self, array: Any) -> np.ndarray:
        return array.get()

    def _allocate(self, contents: np.ndarray) -> Any:
        import cupy

        return cupy.asarray(contents)

    def _view(self, allocation: Any, like: np.ndarray, offset: int) -> Any:
        import cupy

        if not like.size:
            return cupy.empty(like.shape, like.dtype)
        return cupy.ndarray(like.shape, like.dtype, allocation.data + offset, like.strides)


def copies(target: str, *arguments: Any) -> Iterator[HostCopy]:
    """Yield the arguments in each kind of memory that the target takes."""
    yield HostCopy(arguments)
    if target == "cuda" and importlib.util.find_spec("cupy"):
        yield DeviceCopy(arguments)


def _under_numpy(function: Function, arguments: Sequence[Any]) -> Function:
    """Return the function with numbers in place of its symbols, taken from the shapes."""
    sizes = {}
    for annotation, argument in zip(function.__annotations__.values(), arguments, strict=True):
        for size, actual in zip(getattr(annotation, "shape", ()), np.shape(argument), strict=False):
            for symbol in getattr(size, "free_symbols", ()):
                sizes[symbol.name] = int(actual - (size - symbol))
    names = function.__globals__ | sizes
    return types.FunctionType(function.__code__, names, closure=function.__closure__)


def _compare(found: np.ndarray, wanted: np.ndarray, rtol: float, atol: float, message: str) -> None:
    assert found.shape == wanted.shape, message
    if wanted.dtype.name == "bfloat16":
        found, wanted = found.astype(np.float32), wanted.astype(np.float32)
    if rtol:
        np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol, err_msg=message)
    else:
        np.testing.assert_array_equal(found, wanted, err_msg=message)


def check(
    target: str,
    function: Function,
    *arguments: Any,
    widths: Widths = None,
    reference: Function | None = None,
    rtol: float = 0,
    atol: float = 0,
    refused_by: str = "",
) -> None:
    """Assert that TileFlow leaves the results and the memory that `reference` does.

    By default the reference is the function itself, and the comparison is exact. The emitted
    modules that go with the target are held to the same, but for the form it is `refused_by`.
    """
    wanted = HostCopy(arguments)
    with np.errstate(all="ignore"):
        wanted.call(reference or _under_numpy(function, arguments))
    geometry = [(a.shape, a.strides) for a in arguments if isinstance(a, np.ndarray)]
    runs = [(compiled(target, function, widths), copy) for copy in copies(target, *arguments)]
    for form in forms_for(target):
        if form == refused_by:
            with pytest.raises(tileflow.CompileError, match=r"\.py:\d+.* has no form in"):
                compiled(form, function, widths)
        elif widths is None or form == "cutile":
            runs += [(compiled(form, function, widths), c) for c in copies(target, *arguments)]
    for program, found in runs:
        with libraries_for(target):
            found.call(program)
        context = (
            f"{program} on {program.target}, widths {widths}, {type(found).__name__} of {geometry}"
        )
        for kind, values, expected in (
            ("result", found.results, wanted.results),
            ("allocation", found.allocations(), wanted.allocations()),
        ):
            for number, pair in enumerate(zip(values, expected, strict=True)):
                _compare(*pair, rtol, atol, f"{kind} {number} of {context}")
