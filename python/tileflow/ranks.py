"""Keeps MPI ranks from waiting for one that has failed or strayed. It never starts MPI."""

import hashlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tileflow.errors import ExecutionError


def world() -> Any:
    """Return COMM_WORLD if mpi4py is running on several ranks, and otherwise None."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        return mpi.COMM_WORLD
    return None


def abort(world: Any) -> None:
    """End all ranks. The reason has been printed."""
    try:
        print(f"tileflow: the error on rank {world.rank} ends all ranks", file=sys.stderr)
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        world.Abort(1)


@contextmanager
def ending_all_on_error(communicators: Sequence[Any] = (None,)) -> Iterator[None]:
    """Print an error and end all ranks, if others may be waiting for this one; else raise it.

    The block communicates on `communicators`, in which None stands for an unknown one.
    """
    try:
        yield
    except BaseException:
        if (everyone := world()) and any(c is None or c.size > 1 for c in communicators):
            traceback.print_exc()
            abort(everyone)
        raise


def compare_plans(communicator: Any, plan: str) -> None:
    """Raise an error on every rank unless all have the same plan of exchanges."""
    digest = int.from_bytes(hashlib.sha256(plan.encode()).digest()[:7])
    greatest = np.empty(2, np.int64)
    mpi = sys.modules["mpi4py.MPI"]
    communicator.Allreduce(np.array([digest, -digest], np.int64), greatest, mpi.MAX)
    if greatest[0] == -greatest[1]:
        return
    plans = communicator.allgather(plan)
    other = next(rank for rank, theirs in enumerate(plans) if theirs != plans[0])
    raise ExecutionError(
        "the ranks have compiled different halo exchanges; give all the same program, and pass "
        "the sizes in which they differ as arguments\n"
        f"rank 0: {plans[0] or 'none'}\nrank {other}: {plans[other] or 'none'}"
    )
