"""Boxes of grid points, whose bounds may be known only at run time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from gt4py.next.common import Dimension

from tileflow.mlir.builder import Builder
from tileflow.mlir.index import Index

# Beyond any index of GT4Py, which has 32 bits.
_FAR = 1 << 32


def _is_at_most(small: Index, large: Index) -> bool:
    """Whether that is certain."""
    difference = (large - small).constant
    return difference is not None and difference >= 0


def _greatest(bounds: Iterable[Index]) -> tuple[Index, ...]:
    """Those of `bounds` that may be the greatest."""
    kept: list[Index] = []
    for bound in bounds:
        if not any(_is_at_most(bound, other) for other in kept):
            kept = [*(other for other in kept if not _is_at_most(other, bound)), bound]
    return tuple(kept)


@dataclass(frozen=True)
class Range:
    """The indices from the greatest of `starts` up to the least of `stops`.

    So an intersection emits nothing, and a side with no bound is infinite.
    """

    starts: tuple[Index, ...] = ()
    stops: tuple[Index, ...] = ()
    #: The program may use less than this, so it is no fault if a field ends sooner.
    is_guess: bool = False

    def __and__(self, other: Range) -> Range:
        starts = _greatest(self.starts + other.starts)
        stops = tuple(-stop for stop in _greatest(-stop for stop in self.stops + other.stops))
        return Range(starts, stops, self.is_guess or other.is_guess)

    def __add__(self, distance: Index | int) -> Range:
        starts, stops = (tuple(i + distance for i in side) for side in (self.starts, self.stops))
        return Range(starts, stops, self.is_guess)

    @property
    def is_finite(self) -> bool:
        """Whether both sides have a bound."""
        return bool(self.starts and self.stops)

    @property
    def is_empty(self) -> bool:
        """Whether the range is certain to have no index."""
        return any(_is_at_most(stop, start) for start in self.starts for stop in self.stops)

    @property
    def is_filled(self) -> bool:
        """Whether the range is certain to have an index."""
        return all(_is_at_most(start + 1, stop) for start in self.starts for stop in self.stops)

    def covers(self, other: Range) -> bool:
        """Whether that is certain."""
        return all(any(_is_at_most(i, j) for j in other.starts) for i in self.starts) and all(
            any(_is_at_most(j, i) for j in other.stops) for i in self.stops
        )

    def start(self, b: Builder) -> Index:
        """The first index, if there is a lower bound."""
        return reduce(lambda i, j: i.max(b, j), self.starts)

    def stop(self, b: Builder) -> Index:
        """The index after the last, if there is an upper bound."""
        return reduce(lambda i, j: i.min(b, j), self.stops)


ANYWHERE = Range(is_guess=True)

type Box = Mapping[Dimension, Range]
"""Infinite along each dimension that it does not name."""


def is_empty(box: Box) -> bool:
    """Whether the box is certain to have no point."""
    return any(range_.is_empty for range_ in box.values())


def guessed(box: Box) -> Box:
    """The same points, of which the program may use only some."""
    return {dim: replace(range_, is_guess=True) for dim, range_ in box.items()}


def unless_empty(box: Box) -> Box:
    """`box`, as a guess if it may be empty: its other ranges would then mean nothing."""
    return box if all(range_.is_filled for range_ in box.values()) else guessed(box)


def intersection(boxes: Iterable[Box]) -> Box:
    """The points that all have."""
    common: dict[Dimension, Range] = {}
    for box in boxes:
        for dim, range_ in box.items():
            common[dim] = common[dim] & range_ if dim in common else range_
    return common


def hull(b: Builder, ranges: Sequence[Range], *, is_tight: bool = False) -> Range:
    """A range that covers `ranges`. In a tight one, those that turn out empty take no part."""
    is_guess = any(range_.is_guess for range_ in ranges)
    outer: list[Range] = []
    for range_ in ranges:
        if not any(other.covers(range_) for other in outer):
            outer = [*(other for other in outer if not range_.covers(other)), range_]
    if len(outer) == 1:
        return replace(outer[0], is_guess=is_guess)

    def counted(range_: Range, bound: Index, instead: int) -> Index:
        if not is_tight or range_.is_filled:
            return bound
        is_filled = range_.start(b).emit(b) < range_.stop(b).emit(b)
        return Index.of(is_filled.select(bound.emit(b), instead))

    starts: tuple[Index, ...] = ()
    stops: tuple[Index, ...] = ()
    if all(r.starts for r in outer):
        starts = (Range(stops=tuple(counted(r, r.start(b), _FAR) for r in outer)).stop(b),)
    if all(r.stops for r in outer):
        stops = (Range(starts=tuple(counted(r, r.stop(b), -_FAR) for r in outer)).start(b),)
    return Range(starts, stops, is_guess)
