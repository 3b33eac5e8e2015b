"""The strides that a compiled program accepts."""

import struct

from tileflow.manifest import Parameter
from tileflow.views import View, row_major_strides


def _fixed_strides(parameter: Parameter, shape: tuple[int, ...]) -> tuple[int | None, ...]:
    return row_major_strides(shape, 1) if parameter.contiguous else parameter.strides


def find_problem(parameter: Parameter, view: View) -> str | None:
    """Return the reason why the program cannot use `view` where it lies, if there is one."""
    if view.size == 0:
        return None
    if view.byte_swapped:
        return "its byte order is not the machine's"
    if view.address % view.itemsize:
        return f"its address is no multiple of its item size, {view.itemsize}"
    fixed = _fixed_strides(parameter, view.shape)
    for dim, stride in view.steps:
        if stride % view.itemsize:
            return f"its byte strides {view.strides} are no multiples of {view.itemsize}"
        if fixed[dim] not in (None, stride // view.itemsize):
            return (
                f"dimension {dim} has a stride of {stride // view.itemsize} elements, "
                f"but the program's type demands {fixed[dim]}"
            )
    return None


def preferred_strides(parameter: Parameter, shape: tuple[int, ...]) -> list[int]:
    """Return strides in elements that the program accepts, as dense as its type allows."""
    fixed = _fixed_strides(parameter, shape)
    strides = [stride or 0 for stride in fixed]
    extent = 1 + sum(max(size - 1, 0) * abs(s) for size, s in zip(shape, strides, strict=True))
    for dim in sorted(range(len(shape)), key=lambda dim: (dim != parameter.unit_dim, -dim)):
        if fixed[dim] is None:
            strides[dim] = extent
            extent *= max(shape[dim], 1)
    return strides


def pack_geometry(parameter: Parameter, view: View) -> bytes:
    """Return the slots that follow an array's address: its sizes, then its strides."""
    # Libraries put anything in the stride of a dimension of size 1, and a guard could trip on it.
    strides = preferred_strides(parameter, view.shape)
    for dim, stride in view.steps:
        strides[dim] = stride // view.itemsize
    return struct.pack(f"<{2 * len(strides)}q", *view.shape, *strides)
