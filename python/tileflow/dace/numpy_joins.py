"""NumPy's `concatenate`, and the stacks that are made of it.

DaCe's own give a result the type of the first array, and in a map read the wrong elements.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from dace import Memlet, symbolic

from tileflow.dace.building import new_state
from tileflow.dace.numpy_calls import Site, corrects, listed


def _arrays(site: Site, items: Any) -> list[str]:
    """An array for each item, which may be a number or a list."""
    if isinstance(items, str):
        raise ValueError("joining takes a list of at least two arrays")

    def array(item: Any) -> Any:
        # The result of a call is a list of one too.
        parts = [part if site.array(part) else site.copy(part) for part in listed(item)]
        return parts[0] if len(parts) == 1 else _stack(site, parts)

    return [*map(array, items)]


@corrects("numpy.concatenate")
def _concatenate(
    site: Site, arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = ""
) -> str:
    if str(casting) not in ("", "same_kind"):
        raise ValueError("joining does not take `casting`")
    arrays = _arrays(site, arrays)
    if axis is None:
        arrays, axis = [site.reshaped(a, [math.prod(site.shape(a))]) for a in arrays], 0
    [axis], shapes = site.axes(arrays[0], axis), [site.shape(a) or [1] for a in arrays]
    joined = [*shapes[0]]
    for shape in shapes[1:]:
        pairs = ((m, n) for a, (m, n) in enumerate(zip(shape, joined, strict=False)) if a != axis)
        if len(shape) != len(joined) or any(symbolic.inequal_symbols(*pair) for pair in pairs):
            raise ValueError(f"cannot join the shapes {shapes[0]} and {shape} along axis {axis}")
        joined[axis] += shape[axis]
    if out is not None:
        return str(site.ufunc("positive", _concatenate(site, arrays, axis), out=out))

    result, _ = site.visitor.add_temp_transient(joined, dtype or site.dtype(*arrays))
    indices, start = [f"__i{a}" for a in range(len(joined))], 0
    for array, shape in zip(arrays, shapes, strict=True):
        moved = [f"{i} + {symbolic.symstr(start)}" if i == indices[axis] else i for i in indices]
        new_state(site.visitor).add_mapped_tasklet(
            "join",
            {index: f"0:{size}" for index, size in zip(indices, shape, strict=True)},
            {"__in": Memlet.simple(array, ",".join(indices) if site.shape(array) else "0")},
            "__out = __in",
            {"__out": Memlet.simple(result, ",".join(moved))},
            external_edges=True,
        )
        start += shape[axis]
    return str(result)


@corrects("numpy.stack")
def _stack(site: Site, arrays: Any, axis: int = 0, *args: Any, **options: Any) -> Any:
    arrays = _arrays(site, arrays)
    shapes = [site.shape(array) for array in arrays]
    if any(shape != shapes[0] for shape in shapes) or not ~len(shapes[0]) <= axis <= len(shapes[0]):
        raise ValueError(f"cannot stack the shapes {shapes} along axis {axis}")
    shape, axis = shapes[0], axis % (len(shapes[0]) + 1)
    arrays = [site.reshaped(array, [*shape[:axis], 1, *shape[axis:]]) for array in arrays]
    return _concatenate(site, arrays, axis, *args, **options)


def _join(site: Site, items: Any, axis: int, forms: Sequence[str], **options: Any) -> Any:
    """For each rank that is too low, `forms` says where an array gains axes of size 1."""

    def widened(array: str) -> str:
        sizes, form = iter(site.shape(array)), forms[len(site.shape(array)) :]
        return (
            site.reshaped(array, [next(sizes) if x == "n" else 1 for x in form[0]])
            if form
            else array
        )

    return _concatenate(site, [*map(widened, _arrays(site, items))], axis, **options)


@corrects("numpy.hstack")
def _hstack(site: Site, tup: Any, **options: Any) -> Any:
    arrays = _arrays(site, tup)
    return _concatenate(site, arrays, int(len(site.shape(arrays[0])) > 1), **options)


@corrects("numpy.vstack", "numpy.row_stack")
def _vstack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 0, ["11", "1n"], **options)


@corrects("numpy.column_stack")
def _column_stack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 1, ["11", "n1"], **options)


@corrects("numpy.dstack")
def _dstack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 2, ["111", "1n1", "nn1"], **options)
