"""Resolves views and the arrays of nested SDFGs to subscripts of the arrays behind them.

DaCe describes such an alias by a pointer to the start of a subset, a shape and strides. Arrays here
are indexed logically, so the strides serve only to tell which axes go with which.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dace import data

from tileflow.dace import symbolic
from tileflow.dace.frame import Frame
from tileflow.mlir import views
from tileflow.mlir.arrays import Array
from tileflow.mlir.index import ONE, Index, product
from tileflow.mlir.views import Group, Slice


@dataclass(frozen=True)
class Layout:
    """A shape and strides, in elements."""

    shape: Sequence[Index]
    strides: Sequence[Index]

    @staticmethod
    def of(frame: Frame, descriptor: data.Data) -> Layout:
        """The layout that a descriptor declares."""
        shape, strides = descriptor.shape, descriptor.strides
        return Layout(symbolic.indices(frame, shape), symbolic.indices(frame, strides))

    def chain(self, first: int, free: Sequence[int]) -> list[int]:
        """`first`, and the axes that continue it without a gap, fastest first."""
        axes = [first]
        while True:
            end = self.strides[axes[-1]] * self.shape[axes[-1]]
            following = [a for a in free if a not in axes and self.strides[a] == end]
            if not following:
                return axes
            axes.append(following[-1])


def alias(
    base: Array, strides: Sequence[Index], subset: Sequence[Slice], inner: Layout, *, is_view: bool
) -> Array:
    """The array that `inner` describes, within a subset of `base`, which has `strides`."""
    sizes = [s.size for s in subset]
    stepped = Layout(sizes, [stride * s.step for stride, s in zip(strides, subset, strict=True)])
    window = views.sliced(base, subset)

    def fitting(groups: list[Group] | None) -> list[Group] | None:
        """The strides of a reshape may equal some of its base's by chance."""
        if groups and product(inner.shape) == product(sizes):
            for new, old in groups:
                if product([inner.shape[a] for a in new]) != product([sizes[a] for a in old]):
                    return None
        return groups

    if groups := fitting(_match(inner, stepped)) or fitting(_match_loosely(inner, stepped)):
        return views.regrouped(window, inner.shape, groups)
    # Strides without the steps: a nested SDFG then applies the steps itself, but in a view
    # they are only an omission of DaCe 1.
    if groups := fitting(_match_loosely(inner, Layout(sizes, strides))):
        dense = views.sliced(base, [replace(s, step=ONE) for s in subset])
        return views.regrouped(window if is_view else dense, inner.shape, groups)

    # DaCe gives a reshaped slice the strides of a dense array. NumPy's meaning is row-major.
    new, old = views.long_axes(inner.shape), views.long_axes(sizes)
    if not new or product(inner.shape) == product(sizes) or len(new) == len(old):
        return views.conformed(window, inner.shape)
    raise base.builder.error(
        f"a view of '{base.root.label}' has strides that are no slice, transpose or reshape of it; "
        "copy the data instead"
    )


def _match(inner: Layout, outer: Layout) -> list[Group] | None:
    """Pairs runs of axes that have equal strides, and uses up every long axis of both sides."""
    new, old = views.long_axes(inner.shape), views.long_axes(outer.shape)
    groups: list[Group] = []
    while new:
        starts = [(n, o) for n in new for o in old if inner.strides[n] == outer.strides[o]]
        if not starts:
            return None
        # A run begins at its fastest axis, which no other axis leads into.
        chains = [(inner.chain(n, new), outer.chain(o, old)) for n, o in reversed(starts)]
        left, right = max(chains, key=lambda pair: len(pair[0]) + len(pair[1]))
        taken, given = views.equal_prefixes(
            [inner.shape[a] for a in left], [outer.shape[a] for a in right]
        )
        left, right = left[:taken], right[:given]
        if len(left) == len(right) and all(
            inner.strides[n] == outer.strides[o] for n, o in zip(left, right, strict=True)
        ):
            left, right = left[:1], right[:1]
        groups.append((left[::-1], right[::-1]))
        new, old = [a for a in new if a not in left], [a for a in old if a not in right]
    return None if old else groups


def _match_loosely(inner: Layout, outer: Layout) -> list[Group] | None:
    """Finds for each long inner axis an outer one with its stride, whatever their sizes."""
    regroups = len(views.long_axes(inner.shape)) != len(views.long_axes(outer.shape))
    if regroups and product(inner.shape) == product(outer.shape):
        return None
    free = sorted(range(len(outer.shape)), key=lambda axis: outer.shape[axis] == 1)
    groups: list[Group] = []
    for axis in views.long_axes(inner.shape):
        partner = next((a for a in free if outer.strides[a] == inner.strides[axis]), None)
        if partner is None:
            return None
        free.remove(partner)
        groups.append(([axis], [partner]))
    return groups
