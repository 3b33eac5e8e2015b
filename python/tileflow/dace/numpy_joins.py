"""NumPy's `concatenate`, and the stacks that are made of it.

DaCe's own give a result the type of the first array, and in a map read the wrong elements.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from dace import Memlet, subsets, symbolic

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


def _element(array: str, position: Sequence[Any]) -> Memlet:
    """Not by way of text, in which DaCe would round the size of `x[1::2]` wrongly."""
    return Memlet(data=array, subset=subsets.Range([(index, index, 1) for index in position]))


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
    if out is not None and site.shape(out) != joined:
        raise ValueError(f"`out` has the shape {site.shape(out)}, but needs {joined}")

    result = out or site.visitor.add_temp_transient(joined, dtype or site.dtype(*arrays))[0]
    indices, start = [symbolic.symbol(f"__i{a}") for a in range(len(joined))], 0
    for array, shape in zip(arrays, shapes, strict=True):
        moved = [index + start if a == axis else index for a, index in enumerate(indices)]
        new_state(site.visitor).add_mapped_tasklet(
            "join",
            {str(index): (0, size - 1, 1) for index, size in zip(indices, shape, strict=True)},
            {"__in": _element(array, indices if site.shape(array) else [0])},
            "__out = __in",
            {"__out": _element(result, moved)},
            external_edges=True,
        )
        start += shape[axis]
    return str(result)


@corrects("numpy.stack")
def _stack(site: Site, arrays: Any, axis: int = 0, *args: Any, **options: Any) -> Any:
    arrays = _arrays(site, arrays)
    shape, *others = shapes = [site.shape(array) for array in arrays]
    is_even = all(other == shape for other in others)
    # DaCe makes a scalar of `A[0, 0:1]` too.
    shape = [1] if not shape and axis in (1, -2) else shape
    rank = len(shape) + 1
    if not is_even or not -rank <= axis < rank:
        raise ValueError(f"cannot stack the shapes {shapes} along axis {axis}")
    axis %= rank
    arrays = [site.reshaped(array, [*shape[:axis], 1, *shape[axis:]]) for array in arrays]
    return _concatenate(site, arrays, axis, *args, **options)


def _join(site: Site, items: Any, axis: int, widen: Callable[..., Any], **options: Any) -> Any:
    """`widen` gives the shape with which an array of certain sizes takes part."""
    arrays = [site.reshaped(array, widen(*site.shape(array))) for array in _arrays(site, items)]
    return _concatenate(site, arrays, axis, **options)


def _as_row(*sizes: Any) -> list[Any]:
    return [1] * (2 - len(sizes)) + [*sizes]


def _as_column(*sizes: Any) -> list[Any]:
    return [*sizes] + [1] * (2 - len(sizes))


def _as_layer(*sizes: Any) -> list[Any]:
    return [*sizes] if len(sizes) > 2 else [*_as_row(*sizes), 1]


@corrects("numpy.hstack")
def _hstack(site: Site, tup: Any, **options: Any) -> Any:
    arrays = _arrays(site, tup)
    return _concatenate(site, arrays, int(len(site.shape(arrays[0])) > 1), **options)


@corrects("numpy.vstack", "numpy.row_stack")
def _vstack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 0, _as_row, **options)


@corrects("numpy.column_stack")
def _column_stack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 1, _as_column, **options)


@corrects("numpy.dstack")
def _dstack(site: Site, tup: Any, **options: Any) -> Any:
    return _join(site, tup, 2, _as_layer, **options)
