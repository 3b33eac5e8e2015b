"""Takes the place of the parts of DaCe's simplification that change what a program means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dace import subsets
from dace.transformation.dataflow import redundant_array
from dace.transformation.passes import lift_trivial_if


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    if hasattr(redundant_array.RemoveSliceView, "_offset_subset"):
        yield redundant_array.RemoveSliceView, "_offset_subset", _subset_of_base
    # It takes every loop to ascend, and so drops `if i > 2` from one that counts down to 0.
    yield lift_trivial_if.LiftTrivialIf, "_range_verdict", lambda *_: "unknown"


def _subset_of_base(
    _: object, axes: Mapping[int, int], shown: subsets.Range, part: subsets.Range
) -> subsets.Range:
    """Where a part of a view lies in its base. DaCe drops the step of `v[::2]` if `v = A[1:]`."""
    ranges, parts = shown.ndrange(), part.ndrange()
    for view_axis, axis in axes.items():
        (start, _, step), (first, last, part_step) = ranges[axis], parts[view_axis]
        total_step = 1 if first == last else step * part_step
        ranges[axis] = start + step * first, start + step * last, total_step
    return subsets.Range(ranges)
