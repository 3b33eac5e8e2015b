"""Where the elements of an array lie, whichever library owns it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray


def row_major_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """Return the strides of a dense array."""
    return tuple(itemsize * math.prod(shape[dim + 1 :]) for dim in range(len(shape)))


@dataclass(frozen=True)
class View:
    """A strided array. Strides are in bytes, and `device` is None on the host."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    itemsize: int
    device: int | None = None
    read_only: bool = False
    byte_swapped: bool = False
    owner: object = None
    """Keeps the memory alive, where the argument itself does not."""
    is_copy: bool = False
    """Whether the library has handed over a copy, so that writes would be lost."""

    @cached_property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @cached_property
    def span(self) -> range:
        """The bytes from the lowest element to the highest, as offsets from `address`."""
        if self.size == 0:
            return range(0)
        steps = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return range(
            sum(step for step in steps if step < 0),
            sum(step for step in steps if step > 0) + self.itemsize,
        )

    @cached_property
    def steps(self) -> list[tuple[int, int]]:
        """The dimensions along which there is a second element, each with its stride."""
        if self.size == 0:
            return []
        return [(dim, stride) for dim, stride in enumerate(self.strides) if self.shape[dim] > 1]

    def is_same_array(self, other: "View") -> bool:
        """Tell whether both have the same element at each index."""
        return all(
            getattr(self, field) == getattr(other, field)
            for field in ("address", "shape", "steps", "dtype", "byte_swapped", "device")
        )

    def bits(self) -> NDArray[Any]:
        """Return the elements in a type that copies exactly. A device's must not be touched."""
        # Each part of a complex number has a byte order of its own.
        kind = "c" if self.dtype.startswith("complex") else "u"
        interface = {
            "version": 3,
            "data": (self.address, False),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"{'>' if self.byte_swapped else '<'}{kind}{self.itemsize}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=self.owner))
