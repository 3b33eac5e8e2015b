"""The options and methods of NumPy's ufuncs, and the functions that are made of them."""

from __future__ import annotations

import math
from typing import Any

import dace
import numpy
from dace import data, subsets
from dace.frontend.common.op_repository import Replacements
from dace.frontend.python.newast import ProgramVisitor
from dace.frontend.python.replacements.utils import simple_call
from dace.sdfg import nodes, propagation

from tileflow.dace.numpy_calls import ENTRIES, Correction, Site, corrects
from tileflow.dace.promotion import FLOATS, TOTALS
from tileflow.mlir.reductions import is_commutative


def _apply(site: Site, name: str, *args: Any, **options: Any) -> Any:
    """DaCe converts the result to `dtype`, by when it may have overflowed."""
    operands, dtype = list(args), options.get("dtype")
    if dtype is None:
        return site.ufunc(name, *args, **options)
    for position, operand in enumerate(args[: getattr(numpy, name).nin]):
        widens = site.array(operand) and numpy.can_cast(site.dtype(operand).type, dtype.type)
        if widens and (name, position) != ("ldexp", 1):
            operands[position] = site.converted(operand, dtype)
    return site.ufunc(name, *operands, **options | {"dtype": dtype.type})


def _terms(site: Site, name: str, array: Any, options: dict[str, Any]) -> Any:
    """DaCe reduces and accumulates in the type of the array. This takes `dtype` from `options`."""
    dtype, kind = options.pop("dtype", None), site.kind(array) if site.array(array) else None
    if dtype is None and kind:
        if name.startswith("logical_"):
            dtype = dace.bool_
        elif name in ("add", "multiply") and (kind == "b" or not options.get("out")):
            dtype = TOTALS.get(kind)
        elif name in ("divide", "true_divide") and kind in "biu":
            dtype = dace.float64
    return site.converted(array, dtype) if dtype else array


def _named(site: Site, args: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """DaCe takes the argument after the array for `out`, where NumPy has `axis`."""
    names = ["out"] if args and site.array(args[0]) else ["axis", "dtype", "out", "keepdims"]
    return dict(zip(names[: len(args)], args, strict=True)) | options


def _reduce(site: Site, name: str, array: Any, *args: Any, **options: Any) -> Any:
    options = _named(site, args, options)
    if options.pop("where", True) is not True:
        raise ValueError("a reduction does not take `where`; reduce the result of np.where")
    array = _terms(site, name, array, options)
    result = site.ufunc(name, array, method="reduce", **options)
    # DaCe takes 0 for no initial value.
    if options.get("initial") == 0 and name != "add":
        site.ufunc(name, result, options["initial"], out=result)
    return result


def _accumulate(site: Site, name: str, array: Any, *args: Any, **options: Any) -> Any:
    options = _named(site, args, options)
    array = _terms(site, name, array, options)
    # DaCe gives the result the strides of the array.
    if (given := site.array(array)) and (isinstance(given, data.View) or not given.transient):
        array = site.copy(array)
    result = site.ufunc(name, array, method="accumulate", **options)
    for node, state in site.visitor.last_block.all_nodes_recursive():
        # It puts a vector in a map without an index, which is invalid.
        if isinstance(node, nodes.MapEntry) and not node.map.params:
            node.map.params, node.map.range = ["__once"], subsets.Range([(0, 0, 1)])
            propagation.propagate_memlets_state(state.sdfg, state)
        # And it passes the new term as the first operand.
        if isinstance(node, nodes.Tasklet) and not is_commutative(name):
            first, second = state.in_edges(node)
            first.dst_conn, second.dst_conn = second.dst_conn, first.dst_conn
    return result


def _method(function: Correction) -> Correction:
    def replacement(
        visitor: ProgramVisitor, _: Any, __: Any, ___: Any, name: str, args: Any, options: Any
    ) -> Any:
        return Site(visitor).run(function, [name, *args], options)

    return replacement


for _key, _function in {"ufunc": _apply, "reduce": _reduce, "accumulate": _accumulate}.items():
    ENTRIES.append((Replacements._ufunc_rep, _key, _method(_function)))


@corrects("numpy.prod", ".prod")
def _prod(site: Site, a: str, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return _reduce(site, "multiply", a, axis=axis, dtype=dtype, **options)


@corrects("numpy.cumsum", ".cumsum")
def _cumsum(site: Site, a: str, axis: Any = None, dtype: Any = None) -> Any:
    if axis is None:
        a, axis = site.reshaped(a, [math.prod(site.shape(a))]), 0
    return _accumulate(site, "add", a, axis=axis, dtype=dtype)


@corrects("numpy.clip", ".clip")
def _clip(site: Site, a: Any, a_min: Any = None, a_max: Any = None, **options: Any) -> Any:
    """DaCe writes no valid tasklet for a bound that is data."""
    low, high = options.pop("min", a_min), options.pop("max", a_max)
    if low is not None and high is not None and (site.array(low) or site.array(high)):
        a, low = site.ufunc("maximum", a, low), None
    return site.original("numpy.clip", a, low, high, **options)


@corrects("numpy.where")
def where(site: Site, condition: Any, *choices: Any) -> Any:
    """DaCe takes a Python number for a 64-bit one, and the shape from the choices alone."""
    dtypes = [site.dtype(choice) for choice in choices if site.array(choice)]
    if dtypes and dtypes[0] in FLOATS:
        choices = tuple(dtypes[0].type(x) if type(x) in (int, float) else x for x in choices)
    shape, given = _broadcast(site, condition, *choices), _broadcast(site, *choices)
    if len(choices) == 2 and (shape != given or not dtypes):
        choices = site.copy(choices[0], site.dtype(*choices), shape), choices[1]
    return site.original("numpy.where", condition, *choices)


def _broadcast(site: Site, *operands: Any) -> list[Any]:
    shapes = [site.shape(operand) for operand in operands]
    rank = max(map(len, shapes), default=0)
    axes = zip(*([1] * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return [next((size for size in sizes if size != 1), 1) for sizes in axes]


@corrects("abs")
def _abs(site: Site, x: Any) -> Any:
    is_complex = site.array(x) and site.kind(x) == "c"
    return site.ufunc("absolute", x) if is_complex else site.original("abs", x)


@corrects("sum")
def _sum(site: Site, array: str) -> Any:
    is_mask = site.array(array) and site.kind(array) == "b"
    return site.original("sum", site.converted(array, dace.int64) if is_mask else array)


def _of_math(function: str) -> None:
    @corrects(function, f"math.{function}")
    def in_floats(site: Site, x: Any) -> Any:
        """DaCe gives the root of an integer as an integer."""
        is_exact = site.kind(x) in "biu"
        return site.add(simple_call, x, function, dace.float64 if is_exact else None)


for _name in ("exp", "sin", "cos", "sqrt", "log", "log10"):
    _of_math(_name)
