"""Finds the two files of the CUDA toolkit that compiling for cuda needs."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from tileflow.errors import CompileError

_PLACES = {"ptxas": "bin/ptxas", "libdevice": "nvvm/libdevice/libdevice.10.bc"}
TOOLS = tuple(_PLACES)


def roots() -> Iterator[Path]:
    """Yield the places where a toolkit may be, best first."""
    # NVIDIA's wheels unpack into the layout of a toolkit.
    for entry in sys.path:
        yield Path(entry, "nvidia", "cu13")
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            yield Path(home)
    if ptxas := shutil.which("ptxas"):
        yield Path(ptxas).resolve().parent.parent
    yield Path("/usr/local/cuda")


def find(tool: str) -> Path:
    """Return the path of "ptxas" or "libdevice"."""
    variable = f"TILEFLOW_{tool.upper()}"
    if chosen := os.environ.get(variable):
        if not os.path.isfile(chosen):
            raise CompileError(f"{variable} is {chosen!r}, but there is no such file")
        return Path(chosen).absolute()
    for root in roots():
        if os.path.isfile(path := root / _PLACES[tool]):
            return path.absolute()
    raise CompileError(
        f"compiling for cuda needs {tool}, which was not found; "
        f"install 'tileflow[cuda]', or set CUDA_HOME or {variable}"
    )
