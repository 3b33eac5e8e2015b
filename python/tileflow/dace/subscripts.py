"""Mends or refuses the subscripts that DaCe's parser reads differently from NumPy."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
from dace import data
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import laziness, short_axes, syntax
from tileflow.dace.building import add_scalar

_parse_subscripts = ProgramVisitor._parse_subscript_slice
_add_read_slice = ProgramVisitor._add_read_slice


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield ProgramVisitor, "_parse_subscript_slice", _subscript
    yield ProgramVisitor, "_add_read_slice", _read_slice


def _subscript(visitor: ProgramVisitor, node: ast.AST, multidim: bool = False) -> Any:
    """DaCe takes the results of the call in `A[np.arange(N), i]` for a list of indices."""
    parts = ast.walk(node) if isinstance(node, ast.AST) else ()
    if any(isinstance(part, ast.IfExp) and not laziness.is_symbolic(part) for part in parts):
        raise ValueError("give the `x if c else y` in this subscript to a variable first")
    parsed = _parse_subscripts(visitor, node, multidim)
    match node, parsed:
        case ast.Name() | ast.Call() | ast.BinOp(), str(name) | [str(name)]:
            return _named(visitor, name, parsed, multidim)
        case (ast.Slice() as part, [tuple() as bounds]) | (ast.Slice() as part, bounds):
            _check_slice(part, *bounds)
            mended = _bounds_of(part, *bounds)
            return mended if multidim else (mended,)
    return _without_slice_objects(parsed, is_item=multidim)


def _named(visitor: ProgramVisitor, name: str, parsed: Any, multidim: bool) -> Any:
    """DaCe makes `=` of `x[j] += 1` if `j` is an array of one integer."""
    array = visitor.sdfg.arrays.get(name)
    if not isinstance(array, data.Array):
        return parsed
    is_single = array.shape == (1,) and not isinstance(array, data.View)
    if is_single and array.dtype.as_numpy_dtype().kind in "iu":
        return _parse_subscripts(visitor, add_scalar(visitor, name, array.dtype), multidim)
    return name


def _read_slice(visitor: ProgramVisitor, array: str, node: ast.Subscript, expr: Any) -> Any:
    if not expr.arrdims:
        short_axes.keep(visitor, node, expr)
        return _add_read_slice(visitor, array, node, expr)
    _check_gather(syntax.items_of(node), expr)
    # DaCe changes the memlet as it gathers.
    given = copy.deepcopy(expr)
    return short_axes.restore(visitor, node, given, _add_read_slice(visitor, array, node, expr))


def _is_negative(bound: object) -> bool:
    return not isinstance(bound, str | None) and bool(sympy.sympify(bound).is_negative)


def _check_slice(part: ast.Slice, start: Any, stop: Any, step: Any) -> None:
    """The bounds are as DaCe has parsed them."""
    text = ast.unparse(part)
    if _is_negative(step) and (start is None or stop is None or stop == 0):
        raise ValueError(f"the slice `{text}` descends to or from an end; use `np.flip`")
    match part.upper:
        case ast.UnaryOp(ast.USub(), size) if isinstance(stop, sympy.Expr):
            if not _is_negative(stop - 1):
                raise ValueError(
                    f"the slice `{text}` would not count from the end; "
                    f"subtract `{ast.unparse(size)}` from the size of the axis"
                )


def _bounds_of(part: ast.Slice, start: Any, stop: Any, step: Any) -> tuple[Any, Any, Any]:
    """DaCe makes unrelated symbols of the bounds in `A[k : k + 2]`, which hides the length."""
    match part:
        case ast.Slice(ast.expr() as lower, ast.BinOp(left, ast.Add(), ast.Constant(int(length)))):
            if ast.dump(lower) == ast.dump(left) and isinstance(start, sympy.Symbol):
                stop = start + length
    return _bounds(start, stop, step)


def _bounds(start: Any, stop: Any, step: Any) -> tuple[Any, Any, Any]:
    """DaCe takes a stop of 0 for none."""
    return (1, 1, None) if stop == 0 else (start, stop, step)


def _without_slice_objects(parsed: Any, *, is_item: bool) -> Any:
    """DaCe does not count the negative bounds of `slice(1, -1)` from the end."""
    if isinstance(parsed, tuple) and not is_item:
        return tuple(_without_slice_objects(item, is_item=True) for item in parsed)
    if not isinstance(parsed, slice):
        return parsed
    if _is_negative(parsed.step):
        raise ValueError(f"`{parsed}` descends; use `np.flip`")
    bounds = _bounds(parsed.start, parsed.stop, parsed.step)
    return bounds if is_item else (bounds,)


def _check_gather(items: Sequence[ast.expr], parsed: Any) -> None:
    """For a read with an array of indices, and DaCe's memlet of it."""
    if any(_is_negative(step) for _, _, step in parsed.subset.ranges):
        raise ValueError("beside an array of indices, a slice must ascend; use `np.flip`")
    kinds = {"...": ".", "None": ":"}
    form = (":" if isinstance(x, ast.Slice) else kinds.get(ast.unparse(x), "i") for x in items)
    # NumPy puts the axis of `t` first in `A[:, t, ..., 0]`, even if `...` stands for no axis.
    is_empty = len(items) - len(parsed.new_axes) > len(parsed.subset)
    if is_empty and re.fullmatch(r":+i+\.i+:*", "".join(form)):
        raise ValueError("beside an array of indices, leave out a `...` that stands for no axis")
