"""Slices, transposes and reshapes. They emit nothing but the subscripts of their accesses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import override

from tileflow.mlir.arrays import Array, Position, Storage
from tileflow.mlir.index import ONE, ZERO, Index, product
from tileflow.mlir.types import DType

#: Axes of a view, and axes of its base, that hold the same elements in row-major order.
type Group = tuple[Sequence[int], Sequence[int]]


@dataclass(frozen=True)
class Slice:
    """`size` positions along one axis. The step may be negative."""

    start: Index
    size: Index
    step: Index = ONE


class View(Array):
    """`whole_axes` maps each axis that is all of one axis of the base to that axis."""

    def __init__(
        self,
        base: Array,
        shape: Sequence[Index],
        to_base: Callable[[Position], Position],
        whole_axes: Mapping[int, int],
        dtype: DType | None = None,
    ) -> None:
        super().__init__(base.builder, dtype or base.dtype, shape)
        self._base = base
        self._to_base = to_base
        self._whole_axes = whole_axes

    @property
    @override
    def root(self) -> Storage:
        return self._base.root

    @override
    def locate(self, position: Position) -> Position:
        return self._base.locate(self._to_base(position))

    @override
    def spans(self, axis: int) -> bool:
        return axis in self._whole_axes and self._base.spans(self._whole_axes[axis])


def long_axes(shape: Sequence[Index]) -> list[int]:
    """The axes that are not known to have size 1."""
    return [axis for axis, size in enumerate(shape) if size != 1]


def sliced(array: Array, slices: Sequence[Slice]) -> Array:
    """Keeps every axis, even one of size 1."""
    return View(
        array,
        [s.size for s in slices],
        lambda position: [s.start + s.step * i for s, i in zip(slices, position, strict=True)],
        {axis: axis for axis, s in enumerate(slices) if s == Slice(ZERO, array.shape[axis])},
    )


def transposed(array: Array, axes: Sequence[int]) -> Array:
    """Puts `axes` first to last. An axis that is left out stays at position 0."""
    groups = [([new], [old]) for new, old in enumerate(axes)]
    return regrouped(array, [array.shape[axis] for axis in axes], groups)


def squeezed(array: Array) -> Array:
    """Drops the axes that are known to have size 1."""
    return transposed(array, long_axes(array.shape))


def fitted(array: Array, rank: int) -> Array:
    """Drops axes of size 1, from the front, until `rank` axes are left."""
    axes = list(range(array.rank))
    for axis in range(array.rank):
        if len(axes) > rank and array.shape[axis] == 1:
            axes.remove(axis)
    return transposed(array, axes)


def broadcasts(shape: Sequence[Index], target: Sequence[Index]) -> bool:
    """Whether `shape` has fewer long axes than `target`, and they line up with its last ones."""
    added, axes = len(target) - len(shape), long_axes(shape)
    return len(axes) < len(long_axes(target)) and all(
        added + axis in long_axes(target) for axis in axes
    )


def broadcast(array: Array, shape: Sequence[Index]) -> Array:
    """Repeats along new leading axes, and along axes that are known to have size 1."""
    added = len(shape) - array.rank
    return regrouped(array, shape, [([added + axis], [axis]) for axis in long_axes(array.shape)])


def reinterpreted(array: Array, dtype: DType) -> Array:
    """The same bits as another type of the same width."""
    return View(
        array, array.shape, lambda position: position, {a: a for a in range(array.rank)}, dtype
    )


def reshaped(array: Array, shape: Sequence[Index]) -> Array:
    """A row-major reshape, which divides only within the groups of axes that change."""
    new, old = long_axes(shape), long_axes(array.shape)
    groups: list[Group] = []
    while new and old:
        taken, given = equal_prefixes([shape[a] for a in new], [array.shape[a] for a in old])
        groups.append((new[:taken], old[:given]))
        new, old = new[taken:], old[given:]
    return regrouped(array, shape, groups)


def conformed(array: Array, shape: Sequence[Index]) -> Array:
    """Reshapes, unless the long axes pair up and nothing shows that their sizes are regrouped."""
    new, old = long_axes(shape), long_axes(array.shape)
    if len(new) == len(old) and product(shape) != product(array.shape):
        return regrouped(array, shape, [([n], [o]) for n, o in zip(new, old, strict=True)])
    return reshaped(array, shape)


def equal_prefixes(left: Sequence[Index], right: Sequence[Index]) -> tuple[int, int]:
    """The lengths of the shortest prefixes with equal products, or else the full lengths."""
    for i in range(1, len(left) + 1):
        for j in range(1, len(right) + 1):
            if product(left[:i]) == product(right[:j]):
                return i, j
    return len(left), len(right)


def regrouped(array: Array, shape: Sequence[Index], groups: Sequence[Group]) -> Array:
    """A view of `shape`. Its axes outside `groups` are ignored, and the base's stay at 0."""

    def to_base(position: Position) -> Position:
        b, located = array.builder, list(array.origin)
        for new, old in groups:
            linear = ZERO
            for axis in new:
                linear = linear * shape[axis] + position[axis]
            for axis in reversed(old[1:]):
                located[axis] = linear.apply(b, "arith.remui", array.shape[axis])
                linear = linear.apply(b, "arith.divui", array.shape[axis])
            located[old[0]] = linear
        return located

    return View(array, shape, to_base, {n[0]: o[0] for n, o in groups if len(n) == len(o) == 1})
