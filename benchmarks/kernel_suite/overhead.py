"""What a call costs the host, on arrays too small to keep the device busy."""

from collections.abc import Iterator

import cupy
import torch

import tileflow
from kernel_suite.cases import ALPHA, scaled_add
from kernel_suite.timing import host_time


def host_costs() -> Iterator[tuple[str, float]]:
    """Yield the seconds of a call, for TileFlow and for each library's own addition."""
    program = tileflow.compile(scaled_add, target="cuda")
    tensors = [torch.randn(32, 32, device="cuda") for _ in range(3)]
    arrays = [cupy.asarray(tensor).copy() for tensor in tensors]

    for name, library, (a, b, c) in (("PyTorch", torch, tensors), ("CuPy", cupy, arrays)):
        seconds = host_time(lambda a=a, b=b, c=c: program(ALPHA, a, b, c))
        if not library.allclose(c, ALPHA * a + b, atol=1e-5):
            raise AssertionError(f"the result on {name} arrays is wrong")
        yield f"TileFlow on {name} arrays", seconds
        yield f"{name} add", host_time(lambda add=library.add, a=a, b=b, c=c: add(a, b, out=c))
