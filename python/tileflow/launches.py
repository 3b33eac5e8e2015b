"""Counts how kernels reach the GPU: one by one, or replayed as CUDA graphs."""

import ctypes
from typing import NamedTuple

from tileflow import native


class LaunchCounts(NamedTuple):
    """Kernels launched one by one, graphs instantiated, and launches of graphs."""

    direct: int
    instantiated: int
    replayed: int

    def since(self, earlier: "LaunchCounts") -> "LaunchCounts":
        """Return what has been counted after `earlier`."""
        return LaunchCounts(*(new - old for new, old in zip(self, earlier, strict=True)))


def launch_counts() -> LaunchCounts:
    """Return this process's totals on the cuda target."""
    library = native.open_library(
        native.RUNTIME, {"tileflow_launch_counts": (None, ctypes.c_void_p)}
    )
    counts = (ctypes.c_int64 * 3)()
    library.tileflow_launch_counts(counts)
    return LaunchCounts(*counts)
