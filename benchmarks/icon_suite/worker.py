"""The process that compiles, checks and times one job.

It writes what it learns to its standard output, and is timed when its standard input says so.
"""

import json
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from icon_suite.jobs import Job

MARK = "icon_suite:"
_BATCHES = 5
_BATCH_SECONDS = 0.1


def _timed(
    call: Callable[[], object], wait: Callable[[], object], count: int
) -> tuple[float, float]:
    wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    returned = time.perf_counter()
    wait()
    return (time.perf_counter() - start) / count, (returned - start) / count


def _time(call: Callable[[], object], wait: Callable[[], object]) -> tuple[float, float]:
    """The median time of calls that follow each other, and the host's part of it."""
    count = max(round(_BATCH_SECONDS / _timed(call, wait, 2)[0]), 1)
    whole = statistics.median(_timed(call, wait, count)[0] for _ in range(_BATCHES))
    # A longer batch would fill the queue, and make the host wait.
    return whole, statistics.median(_timed(call, wait, 2)[1] for _ in range(_BATCHES))


def _device(job: Job) -> tuple[str, Callable[[], object]]:
    if job.target != "cuda":
        return platform.machine(), lambda: None
    import cupy

    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return name, cupy.cuda.runtime.deviceSynchronize


def _tell(stage: str, **facts: Any) -> None:
    print(f"\n{MARK}{json.dumps([stage, facts])}", flush=True)


def main(job: Job, folder: Path) -> None:
    if job.part == "nabla4":
        from icon_suite.nabla4 import Nabla4 as Case
    else:
        from icon_suite.step import Step as Case

    machine, wait = _device(job)
    case = Case(job)
    wait()
    _tell("compiling", machine=machine, **case.facts)
    before = sum(os.times()[:4])
    case.compile()
    wait()
    _tell("compiled", compile_cpu_seconds=sum(os.times()[:4]) - before)
    case.check(folder / job.stem)
    if job.ranks > 1:
        from mpi4py import MPI

        # The first rank to say so ends all, and rank 0 saves the fields.
        MPI.COMM_WORLD.barrier()
        _tell("done", **case.facts)
        return
    wait()
    _tell("ready", **case.facts)
    sys.stdin.readline()
    seconds, host_seconds = _time(case.call, wait)
    rival = min(getattr(case, "rivals", ()), key=lambda r: _timed(r, wait, 20), default=None)
    best = rival and _time(rival, wait)[0]
    _tell("done", seconds=seconds, host_seconds=host_seconds, hand_written_seconds=best)


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])), Path(sys.argv[2]))
