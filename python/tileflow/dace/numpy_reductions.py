"""NumPy's reductions, with the options and functions that DaCe's parser lacks."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dace
import numpy
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace.building import Shape, add_scalar, elementwise
from tileflow.dace.numpy_calls import Correction, Site, corrects
from tileflow.dace.promotion import TOTALS
from tileflow.mlir.types import BFLOAT16

_REAL = {dace.complex64: dace.float32, dace.complex128: dace.float64}


@dataclass(frozen=True)
class _Reduction:
    """An array and the axes to reduce. Intermediate results lack those axes."""

    visitor: ProgramVisitor
    array: str
    axes: tuple[int, ...]

    @property
    def shape(self) -> Shape:
        return tuple(self.visitor.sdfg.arrays[self.array].shape)

    @property
    def dtype(self) -> dace.typeclass:
        return self.visitor.sdfg.arrays[self.array].dtype

    @property
    def kept(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.axes]

    @property
    def count(self) -> Any:
        return math.prod(self.shape[axis] for axis in self.axes)

    def mapped(self, formula: str, dtype: dace.typeclass, *reduced: str) -> _Reduction:
        """The same reduction of a formula of the array, and of results of earlier ones."""
        operands = [(self.array, range(len(self.shape))), *((name, self.kept) for name in reduced)]
        return replace(self, array=elementwise(self.visitor, formula, dtype, self.shape, *operands))

    def converted(self, dtype: Any) -> _Reduction:
        return self if dtype is None or dtype == self.dtype else self.mapped("{}", dtype)

    def inexact(self, dtype: Any = None) -> _Reduction:
        """NumPy's statistics of integers are float64, unless `dtype` says otherwise."""
        over = self.converted(dtype)
        if numpy.dtype(over.dtype.type).kind not in "biu":
            return over
        if dtype is not None:
            raise ValueError(f"dtype is {over.dtype.to_string()}, but must be floating-point")
        return over.converted(dace.float64)

    def widened(self) -> _Reduction:
        """Neither a count nor a sum of squares need fit a 16-bit float."""
        return self.converted(dace.float32 if self.dtype.bytes < 4 else None)

    def squared(self, formula: str, *reduced: str) -> _Reduction:
        if self.dtype in _REAL:
            return self.mapped(f"abs({formula}) ** 2", _REAL[self.dtype], *reduced)
        return self.mapped(f"({formula}) ** 2", self.dtype, *reduced)

    def reduce(self, function: str, **options: Any) -> str:
        axes = self.axes if self.kept else None
        return str(Site(self.visitor).original(f"numpy.{function}", self.array, axes, **options))

    def finish(self, formula: str, dtype: dace.typeclass, reduced: str, keepdims: Any) -> str:
        if not isinstance(keepdims, int | numpy.bool_):
            raise ValueError("keepdims must be True or False")
        if keepdims:
            shape = [1 if axis in self.axes else size for axis, size in enumerate(self.shape)]
            return elementwise(self.visitor, formula, dtype, shape, (reduced, self.kept))
        shape = [self.shape[axis] for axis in self.kept] or [1]
        return elementwise(self.visitor, formula, dtype, shape, (reduced, range(len(shape))))


def _plain(function: str, over: _Reduction, *, keepdims: Any = False, **options: Any) -> str:
    result = over.reduce(function, **options)
    return over.finish("{}", over.dtype, result, keepdims) if keepdims else result


def _truth(function: str, over: _Reduction, *, keepdims: Any = False) -> str:
    return _plain(function, over.mapped("{} != 0", dace.bool_), keepdims=keepdims)


def _extreme(function: str, over: _Reduction, initial: Any = None, *, keepdims: Any = False) -> str:
    if initial is None and over.dtype == dace.bfloat16:
        # DaCe starts from the last finite number, which it does not know for this type.
        initial = BFLOAT16.largest_finite * (-1 if function == "max" else 1)
    return _plain(function, over, keepdims=keepdims, initial=initial)


def _sum(over: _Reduction, dtype: Any = None, *, keepdims: Any = False) -> str:
    dtype = dtype or TOTALS.get(Site(over.visitor).kind(over.array))
    return _plain("sum", over.converted(dtype), keepdims=keepdims)


def _mean(over: _Reduction, dtype: Any = None, *, keepdims: Any = False) -> str:
    over = over.inexact(dtype)
    return over.finish(f"{{}} / ({over.count})", over.dtype, over.widened().reduce("sum"), keepdims)


def _spread(
    formula: str, over: _Reduction, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> str:
    over = over.inexact(dtype)
    wide = over.widened()
    total = wide.squared("{} - {}", _mean(wide)).reduce("sum")
    count = f"max({over.count} - {operator.index(ddof)}, 0)" if ddof else f"({over.count})"
    result_type = _REAL.get(over.dtype, over.dtype)
    return over.finish(formula.format(f"{{}} / {count}"), result_type, total, keepdims)


@corrects("numpy.linalg.norm")
def _norm(site: Site, x: str, ord: Any = None, axis: Any = None, keepdims: Any = False) -> str:
    over = _reduction(site.visitor, x, axis).inexact()
    if ord is not None and (ord != 2 or len(over.axes) != 1):
        raise ValueError("numpy.linalg.norm is supported only as the root of a sum of squares")
    total = over.widened().squared("{}").reduce("sum")
    return over.finish("sqrt({})", _REAL.get(over.dtype, over.dtype), total, keepdims)


def _reduction(visitor: ProgramVisitor, array: Any, axis: Any) -> _Reduction:
    if not isinstance(array, str) or array not in visitor.sdfg.arrays:
        raise ValueError(f"cannot reduce {array}, which is not an array")
    return _Reduction(visitor, array, tuple(sorted(Site(visitor).axes(array, axis))))


def _register(name: str, function: Callable[..., str], *first: str) -> Correction:
    """Each is both a function of NumPy and a method of arrays."""

    @corrects(f"numpy.{name}", f".{name}")
    def reduction(site: Site, a: str, axis: Any = None, *args: Any, **options: Any) -> str:
        return function(*first, _reduction(site.visitor, a, axis), *args, **options)

    return reduction


def _better(site: Site, name: str, *pair: Any) -> Any:
    """DaCe wraps the -1 in `min(unsigned, -1)`. Such a literal beats every element, or none."""
    for element, literal in (pair, pair[::-1]):
        is_single = site.array(element) and math.prod(site.shape(element)) == 1
        if is_single and site.kind(element) in "iu" and type(literal) is int:
            limits = numpy.iinfo(site.dtype(element).type)
            if literal < limits.min if name == "min" else literal > limits.max:
                return site.original(name, literal, literal)
            if not limits.min <= literal <= limits.max:
                return add_scalar(site.visitor, element, site.dtype(element))
    return site.original(name, *pair)


def _register_extreme(name: str) -> None:
    reduction = corrects(f"numpy.a{name}")(_register(name, _extreme, name))

    @corrects(name)
    def of_python(site: Site, *operands: Any) -> Any:
        """DaCe returns a single operand as it is."""
        better = functools.partial(_better, site, name)
        match operands:
            case [list() | tuple() as listed]:
                return functools.reduce(better, listed)
            case [vector] if len(site.shape(vector)) < 2:
                return reduction(site, vector)
            case [_]:
                raise ValueError(f"`{name}` takes a vector; use np.{name}")
        return functools.reduce(better, operands)

    @corrects(f"numpy.arg{name}", f".arg{name}")
    def position(site: Site, a: str, axis: Any = None, *args: Any, **options: Any) -> Any:
        """DaCe refuses a negative axis, and gives a vector where a slice needs a scalar."""
        axis = axis and site.axes(a, axis)[0]
        found = site.original(f"numpy.arg{name}", a, axis, *args, **options)
        return found if site.shape(found) else add_scalar(site.visitor, found, site.dtype(found))


_register("any", _truth, "any")
_register("all", _truth, "all")
_register("sum", _sum)
_register("mean", _mean)
_register("var", _spread, "{}")
_register("std", _spread, "sqrt({})")
_register_extreme("max")
_register_extreme("min")
