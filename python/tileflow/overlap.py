"""Refuses arguments whose shared memory would change a program's result."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tileflow.errors import ArgumentError
from tileflow.manifest import Parameter
from tileflow.views import View

_MAX_WORK = 1 << 20


def close_distances(a: View, b: View) -> range:
    """Return the values of `b.address - a.address` at which the spans of the two meet."""
    if a.device != b.device or not a.size or not b.size:
        return range(0)
    return range(a.span.start - b.span.stop + 1, a.span.stop - b.span.start)


def _share_memory(a: View, b: View) -> bool:
    if b.address - a.address not in close_distances(a, b):
        return False
    try:
        return np.shares_memory(a.bits(), b.bits(), max_work=_MAX_WORK)
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(view: View) -> bool:
    reach = view.itemsize
    for stride, dim in sorted((abs(stride), dim) for dim, stride in view.steps):
        if stride < reach:
            break
        reach += stride * (view.shape[dim] - 1)
    else:
        # Each dimension steps over all smaller ones, as in any slice of a dense array.
        return False

    # Two indices of one element differ in some first dimension, where one may be taken as 0.
    for dim, stride in view.steps:
        inner = replace(view, shape=view.shape[dim + 1 :], strides=view.strides[dim + 1 :])
        later = replace(
            view,
            address=view.address + stride,
            shape=(view.shape[dim] - 1, *inner.shape),
            strides=view.strides[dim:],
        )
        if _share_memory(inner, later):
            return True
    return False


def hazards(parameters: Sequence[Parameter]) -> Iterator[tuple[Parameter, Parameter]]:
    """Yield the pairs of arrays of which the program writes at least one."""
    arrays = [parameter for parameter in parameters if parameter.is_array]
    return ((a, b) for a, b in itertools.combinations(arrays, 2) if a.written or b.written)


def needs_copy(parameter: Parameter, views: Mapping[str, View]) -> bool:
    """Tell whether an input is the very array that the kernels would overwrite too soon."""
    return any(views[parameter.name].is_same_array(views[name]) for name in parameter.copied_if)


def check(parameters: Sequence[Parameter], views: Mapping[str, View]) -> None:
    """Raise an error if a write could change an element other than the one it names."""
    for parameter in parameters:
        if parameter.written and _overlaps_itself(view := views[parameter.name]):
            raise ArgumentError(
                f"'{parameter.name}' is written, but with shape {view.shape} and byte strides "
                f"{view.strides} its elements share memory; pass a copy"
            )
    for a, b in hazards(parameters):
        first, second = views[a.name], views[b.name]
        same = first.is_same_array(second)
        if same and (b.name in a.may_be or a.name in b.may_be):
            continue
        if _share_memory(first, second):
            written, other = (a, b) if a.written else (b, a)
            raise ArgumentError(
                f"'{a.name}' and '{b.name}' {'are the same array' if same else 'share memory'}, "
                f"and the program writes '{written.name}'; pass a copy of '{other.name}'"
            )
