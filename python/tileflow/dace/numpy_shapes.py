"""NumPy's functions that make arrays, or rearrange them."""

from __future__ import annotations

import math
from typing import Any

import dace
import sympy
from dace import data, symbolic
from dace.frontend.python.replacements.array_manipulation import flat

from tileflow.dace.numpy_calls import Site, corrects, listed


@corrects("numpy.array")
def _array(site: Site, obj: Any, *args: Any, ndmin: int = 0, **options: Any) -> str:
    """DaCe ignores `ndmin` for an array, and makes a view of a view."""
    source = site.copy(obj) if isinstance(site.array(obj), data.View) else obj
    array = site.original("numpy.array", source, *args, **options)
    shape = site.visitor.sdfg.arrays[array].shape
    return site.reshaped(array, [*[1] * (ndmin - len(shape)), *shape])


@corrects("numpy.full")
def _full(site: Site, shape: Any, fill_value: Any, dtype: Any = None) -> str:
    """DaCe fills with the first element of an array."""
    if any(isinstance(size, str) for size in listed(shape)):
        raise ValueError("the shape of a new array must be made of sizes and literals")
    return site.copy(fill_value, dtype, listed(shape))


@corrects("numpy.full_like")
def _full_like(site: Site, a: str, fill_value: Any, dtype: Any = None, shape: Any = None) -> str:
    return str(_full(site, shape or site.shape(a) or [1], fill_value, dtype or site.dtype(a)))


@corrects("numpy.zeros_like")
def _zeros_like(site: Site, a: str, *args: Any, **options: Any) -> Any:
    """DaCe's own fails on the shape of `A[::2]`."""
    return _full_like(site, a, 0, *args, **options)


@corrects("numpy.ones_like")
def _ones_like(site: Site, a: str, *args: Any, **options: Any) -> Any:
    return _full_like(site, a, 1, *args, **options)


@corrects("numpy.arange")
def _arange(site: Site, *bounds: Any, dtype: Any = None, **options: Any) -> str:
    """DaCe counts up to a size in `int32`, in which products soon wrap."""
    if dtype is None and all(site.kind(bound) in "iu" for bound in bounds):
        dtype = dace.int64
    return str(site.original("numpy.arange", *bounds, dtype=dtype, **options))


@corrects("numpy.linspace")
def _linspace(site: Site, start: Any, stop: Any, *args: Any, **options: Any) -> Any:
    """DaCe adds an axis for a bound that is a scalar, and rounds to integers toward zero."""
    options |= dict(zip(("num", "endpoint", "retstep", "dtype", "axis"), args, strict=False))
    dtype = options.get("dtype")
    if rounds_down := dtype is not None and dtype.as_numpy_dtype().kind in "iu":
        options["dtype"] = dace.float64
    found = site.original("numpy.linspace", start, stop, **options)
    points, *step = listed(found)
    if not site.shape(start) and not site.shape(stop):
        points = site.reshaped(points, [math.prod(site.shape(points))])
    if rounds_down:
        points = site.converted(site.ufunc("floor", points), dtype)
    return [points, *step]


@corrects("numpy.flip")
def _flip(site: Site, arr: str, axis: Any = None) -> Any:
    """DaCe ignores an axis that is out of range."""
    return site.original("numpy.flip", arr, site.axes(arr, axis))


@corrects("numpy.rot90")
def _rot90(site: Site, arr: str, k: int = 1, axes: Any = (0, 1)) -> Any:
    """DaCe does not flip along a negative axis."""
    return site.original("numpy.rot90", arr, k, site.axes(arr, axes))


@corrects("numpy.reshape")
def _reshape(site: Site, a: str, shape: Any = None, order: Any = "C", **options: Any) -> Any:
    """DaCe takes the elements as they lie in memory, whatever `order` says."""
    sizes, array = listed(options.pop("newshape", shape)), site.visitor.sdfg.arrays[a]
    if sizes.count(-1) == 1:
        count, others = math.prod(array.shape), -math.prod(map(symbolic.pystr_to_symbolic, sizes))
        quotient = sympy.cancel(count / others)
        is_whole = sympy.denom(sympy.together(quotient)) == 1
        sizes[sizes.index(-1)] = quotient if is_whole else symbolic.int_floor(count, others)
    is_vector = sum(size != 1 for size in array.shape) < 2
    if str(order) != "F" or is_vector or array.is_packed_fortran_strides():
        return site.original("numpy.reshape", a, sizes, order, **options)
    turned = site.reshaped(site.original("numpy.transpose", a), sizes[::-1])
    return site.original("numpy.transpose", turned)


@corrects(".flatten")
def _flatten(site: Site, a: str, order: Any = "C") -> str:
    """DaCe's own may be a view."""
    return site.copy(site.add(flat, a, order))


@corrects(".reshape")
def _reshape_method(site: Site, a: str, *shape: Any, order: Any = "C") -> Any:
    return _reshape(site, a, shape[0] if len(shape) == 1 else shape, order)
