"""Where the runtime should look for BLAS, LAPACK, cuBLAS and cuSOLVER."""

import importlib
import os
from collections.abc import Iterator

from tileflow import toolkit

NAMES = ("blas", "lapack", "cublas", "cusolver")


def places() -> Iterator[tuple[str, str]]:
    """Yield each library's name with a file that links it, or a directory that may hold it."""
    # A second BLAS would bring a second pool of threads, to compete with NumPy's for the cores.
    if linalg := importlib.import_module("numpy.linalg._umath_linalg").__file__:
        yield from (("blas", linalg), ("lapack", linalg))
    for root in toolkit.roots():
        for directory in (root / "lib", root / "lib64"):
            if os.path.isdir(directory):
                yield from ((name, str(directory.absolute())) for name in ("cublas", "cusolver"))
