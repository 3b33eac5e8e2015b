"""Builds an assignment through arrays of indices, such as `A[1, columns] = row`.

DaCe's parser mixes up the axes once an integer has removed one, drops the steps of slices, and
writes every combination of two arrays of indices.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from dace import Memlet, subsets, symbolic
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import conflicts
from tileflow.dace.building import new_state

#: The array of indices for each axis that has one.
type Indices = Mapping[int, str]

_SUBSCRIPT = "tileflow_subscript"
_SHARED = "__k"


def applies(visitor: ProgramVisitor, indices: Mapping[int, object]) -> bool:
    """In a map, DaCe may take the one element `t[i]` for an array, and is right about that."""
    arrays = (visitor.sdfg.arrays.get(str(name)) for name in indices.values())
    return any(array is None or array.total_size != 1 for array in arrays)


def note_subscript(part: subsets.Range, parsed: object) -> None:
    """Keeps the items of a subscript, since its subset does not tell `1` from `1:2`, nor `None`."""
    items = parsed if isinstance(parsed, tuple) else (parsed,)
    # DaCe makes a name of `...`.
    setattr(part, _SUBSCRIPT, [item.id if isinstance(item, ast.Name) else item for item in items])


def add_scatter(
    visitor: ProgramVisitor,
    target: str | tuple[str, subsets.Range],
    indices: Indices,
    operand: Any,
    op: str | None = None,
    *,
    may_conflict: bool = False,
) -> None:
    """Adds `target = operand`, or `target op= operand`, which reads all before it writes."""
    if isinstance(target, str):
        raise ValueError("beside an array of indices, write one index as `t[0]`, not `t[:1]`")
    arrays, (name, part) = visitor.sdfg.arrays, target
    axes = _selection(visitor, part, indices)
    sizes = {index: size for index, size in axes if size != 1}
    inputs = {
        f"__ind_{axis}": _element(visitor, array, [(_SHARED, sizes[_SHARED])])
        for axis, array in indices.items()
    }
    lookup = f"[{', '.join(inputs)}]"
    subscripts = []
    for axis, (start, _, step) in enumerate(part.ranges):
        count = symbolic.symbol(f"__i{axis}") if f"__i{axis}" in sizes else 0
        whole = f"0:{arrays[name].shape[axis]}"
        subscripts.append(whole if axis in indices else str(start + step * count))
    output = Memlet.simple(name, ",".join(subscripts))
    if isinstance(operand, str) and operand in arrays:
        value, inputs["__inp"] = "__inp", _element(visitor, operand, axes)
    else:
        value = _spell(visitor, operand)
    if op and may_conflict:
        output.wcr = f"lambda x, y: x {op} y"
    elif op:
        value = f"__old{lookup} {op} {value}"
        inputs["__old"] = Memlet.simple(name, ",".join(subscripts))
    new_state(visitor).add_mapped_tasklet(
        conflicts.UPDATE if op else "assign",
        {index: f"0:{size}" for index, size in sizes.items()},
        inputs,
        f"__out{lookup} = {value}",
        {"__out": output},
        external_edges=True,
    )


def _selection(
    visitor: ProgramVisitor, part: subsets.Range, indices: Indices
) -> list[tuple[str, Any]]:
    """An index and its extent for each axis that NumPy gives to the selection.

    All arrays of indices share one axis. It stands where they do, or first if anything else comes
    between any two of them and the integers.
    """
    items = list(getattr(part, _SUBSCRIPT))
    omitted = len(part) - sum(item is not None and item is not ... for item in items)
    gap = next((n for n, item in enumerate(items) if item is ...), len(items))
    items[gap:gap] = [slice(None)] * omitted
    axes, numbers = [], itertools.count()
    places: list[tuple[int, int]] = []
    for position, item in enumerate(items):
        if item is None:
            axes.append((f"__new{position}", 1))
        elif isinstance(item, tuple | slice):
            axes.append((f"__i{(axis := next(numbers))}", _extent(*part.ranges[axis])))
        elif item is not ...:
            next(numbers)
            places.append((position, len(axes)))
    is_one_run = places[-1][0] - places[0][0] < len(places)
    lengths = (visitor.sdfg.arrays[name].shape[0] for name in indices.values())
    axes.insert(places[0][1] if is_one_run else 0, (_SHARED, next(n for n in lengths if n != 1)))
    return axes


def _extent(start: Any, last: Any, step: Any) -> Any:
    """The parser's `last` is one below the stop of the slice, even if that descends."""
    descends = step.is_negative
    return subsets.Range([(start, last + 2 if descends else last, step)]).size()[0]


def _element(visitor: ProgramVisitor, name: str, axes: Sequence[tuple[str, Any]]) -> Memlet:
    """The element of an array that is broadcast to `axes`."""
    shape = visitor.sdfg.arrays[name].shape
    # `B[:, 0:1]` has lost its last axis if the program parses only with DaCe's axes.
    for reading in (axes, [axis for axis in axes if axis[1] != 1]):
        pairs = list(zip(shape[::-1], [*reading[::-1], *[("0", 1)] * len(shape)], strict=False))
        if all(size == 1 or not symbolic.inequal_symbols(size, n) for size, (_, n) in pairs):
            subscripts = ["0" if size == 1 else index for size, (index, _) in reversed(pairs)]
            return Memlet.simple(name, ",".join(subscripts))
    raise ValueError(f"cannot broadcast the shape {list(shape)} to {[n for _, n in axes]}")


def _spell(visitor: ProgramVisitor, number: Any) -> str:
    if not symbolic.issymbolic(number):
        return f"({number})"
    for name in set(map(str, number.free_symbols)) - visitor.sdfg.symbols.keys():
        visitor.sdfg.add_symbol(name, visitor.globals[name].dtype)
    return f"({symbolic.symstr(number)})"
