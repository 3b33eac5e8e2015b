"""What NVIDIA's profilers are told, if TILEFLOW_NSIGHT asks for it."""

import os
from contextlib import AbstractContextManager

from tileflow.errors import ArgumentError


def is_wanted() -> bool:
    """Tell whether cubins are to hold source lines, and calls to be ranges."""
    return os.environ.get("TILEFLOW_NSIGHT", "") not in ("", "0")


def named_range(name: str) -> AbstractContextManager[object] | None:
    """Return the range for the calls of a program, if one is wanted."""
    if not is_wanted():
        return None
    try:
        import nvtx
    except ModuleNotFoundError:
        raise ArgumentError("TILEFLOW_NSIGHT needs NVTX; install 'tileflow[nsight]'") from None
    annotation: AbstractContextManager[object] = nvtx.annotate(name, domain="TileFlow")
    return annotation
