"""Mends or refuses the subscripts that DaCe's parser reads differently from NumPy."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

import sympy


def _is_negative(bound: object) -> bool:
    return not isinstance(bound, str | None) and bool(sympy.sympify(bound).is_negative)


def check_slice(part: ast.Slice, start: Any, stop: Any, step: Any) -> None:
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


def bounds_of(part: ast.Slice, start: Any, stop: Any, step: Any) -> tuple[Any, Any, Any]:
    """DaCe makes unrelated symbols of the bounds in `A[k : k + 2]`, which hides the length."""
    match part:
        case ast.Slice(ast.expr() as lower, ast.BinOp(left, ast.Add(), ast.Constant(int(length)))):
            if ast.dump(lower) == ast.dump(left) and isinstance(start, sympy.Symbol):
                stop = start + length
    return _bounds(start, stop, step)


def _bounds(start: Any, stop: Any, step: Any) -> tuple[Any, Any, Any]:
    """DaCe takes a stop of 0 for none."""
    return (1, 1, None) if stop == 0 else (start, stop, step)


def without_slice_objects(parsed: Any, *, is_item: bool) -> Any:
    """DaCe does not count the negative bounds of `slice(1, -1)` from the end."""
    if isinstance(parsed, tuple) and not is_item:
        return tuple(without_slice_objects(item, is_item=True) for item in parsed)
    if not isinstance(parsed, slice):
        return parsed
    if _is_negative(parsed.step):
        raise ValueError(f"`{parsed}` descends; use `np.flip`")
    bounds = _bounds(parsed.start, parsed.stop, parsed.step)
    return bounds if is_item else (bounds,)


def check_gather(items: Sequence[ast.expr], parsed: Any) -> None:
    """For a read with an array of indices, and DaCe's memlet of it."""
    if any(_is_negative(step) for _, _, step in parsed.subset.ranges):
        raise ValueError("beside an array of indices, a slice must ascend; use `np.flip`")
    kinds = {"...": ".", "None": ":"}
    form = (":" if isinstance(x, ast.Slice) else kinds.get(ast.unparse(x), "i") for x in items)
    # NumPy puts the axis of `t` first in `A[:, t, ..., 0]`, even if `...` stands for no axis.
    is_empty = len(items) - len(parsed.new_axes) > len(parsed.subset)
    if is_empty and re.fullmatch(r":+i+\.i+:*", "".join(form)):
        raise ValueError("beside an array of indices, leave out a `...` that stands for no axis")
