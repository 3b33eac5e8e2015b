"""Corrects how DaCe's parser writes to a part of an array, with `=` or with `+=` and its kin."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from dace import subsets, symbolic
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import map_bodies, scatters, short_axes
from tileflow.dace.building import add_view, elementwise, is_exact

type _Operand = Any  # A name, a number, or a name with a subset.

_add_assignment = ProgramVisitor._add_assignment
_add_update = ProgramVisitor._add_aug_assignment


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield ProgramVisitor, "_add_assignment", _assign
    yield ProgramVisitor, "_add_aug_assignment", _update


def _assign(
    visitor: ProgramVisitor,
    node: ast.AST,
    target: _Operand,
    operand: _Operand,
    op: str | None = None,
    mask: str | None = None,
    indices: scatters.Indices | None = None,
) -> None:
    """DaCe steps through `row` too in `A[:, ::2] = row`, and in a conflicting `A[::2] += row`."""
    if indices and scatters.applies(visitor, indices):
        conflicts = not map_bodies.is_own(visitor, *_parts(target))
        scatters.add_scatter(visitor, target, indices, operand, op, may_conflict=conflicts)
        return
    if op and not indices and _would_truncate(visitor, target, operand):
        _add_update(visitor, node, target, target, operand, op, mask)
        return
    rank = _rank(visitor, operand)
    operand = short_axes.align(visitor, operand)
    if rank and (op or rank < _rank(visitor, target)) and not indices:
        target = _without_steps(visitor, target)
    _add_assignment(visitor, node, target, operand, op, mask, indices)


def _would_truncate(visitor: ProgramVisitor, target: _Operand, operand: _Operand) -> bool:
    """In a map, DaCe converts the 1.5 of `t[i] *= 1.5` to the type of `t` first."""
    arrays = visitor.sdfg.arrays
    if _rank(visitor, target) or not is_exact(arrays[_parts(target)[0]]):
        return False
    if isinstance(operand, str) and operand in arrays:
        return not is_exact(arrays[operand])
    return isinstance(operand, float) and not operand.is_integer()


def _update(
    visitor: ProgramVisitor,
    node: ast.AST,
    read: _Operand,
    written: _Operand,
    operand: _Operand,
    op: str,
    mask: str | None = None,
    indices: scatters.Indices | None = None,
) -> None:
    """DaCe drops the step of `A[::2] += B`, so the update goes through a view."""
    if map_bodies.may_conflict(visitor, *_parts(written)):
        _assign(visitor, node, written, operand, op, mask, indices)
        return
    if indices and scatters.applies(visitor, indices):
        scatters.add_scatter(visitor, written, indices, operand, op)
        return
    if _rank(visitor, operand) and not indices:
        operand = _broadcast(visitor, short_axes.align(visitor, operand), written)
        read, written = _without_steps(visitor, read), _without_steps(visitor, written)
    _add_update(visitor, node, read, written, operand, op, mask, indices)


def _broadcast(visitor: ProgramVisitor, operand: _Operand, target: _Operand) -> _Operand:
    """Gives the operand of an update the target's shape.

    DaCe drops the operand's axes of size 1, so it takes `A -= x[:, None]` for `A -= x`. And
    `A -= x` becomes a copy, which simplification may narrow to one row or turn to another axis.
    """
    if not isinstance(operand, str) or _rank(visitor, operand) >= _rank(visitor, target):
        return operand
    array = visitor.sdfg.arrays[operand]
    long = [size for size in _shape(visitor, target) if size != 1]
    axes = range(len(long) - len(array.shape), len(long))
    for size, axis in zip(array.shape, axes, strict=True):
        if size != 1 and (axis < 0 or symbolic.inequal_symbols(size, long[axis])):
            if 1 not in array.shape:
                return operand
            raise ValueError(f"the shape {list(array.shape)} does not broadcast to {long}")
    return elementwise(visitor, "{}", array.dtype, long, (operand, axes))


def _parts(operand: _Operand) -> tuple[Any, subsets.Range | None]:
    return operand if isinstance(operand, tuple) else (operand, None)


def _shape(visitor: ProgramVisitor, operand: _Operand) -> list[Any]:
    name, subset = _parts(operand)
    if not isinstance(name, str) or name not in visitor.sdfg.arrays:
        return []
    return list(visitor.sdfg.arrays[name].shape if subset is None else subset.size())


def _rank(visitor: ProgramVisitor, operand: _Operand) -> int:
    """The number of axes that may have several elements."""
    return sum(size != 1 for size in _shape(visitor, operand))


def _without_steps(visitor: ProgramVisitor, target: _Operand) -> _Operand:
    name, subset = _parts(target)
    if not isinstance(subset, subsets.Range) or all(step == 1 for _, _, step in subset.ranges):
        return target
    return add_view(visitor, name, subset, range(len(subset)))
