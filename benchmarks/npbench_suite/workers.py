"""Processes that run a job one step at a time, and whose crash or hang harms nothing else."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from npbench_suite.jobs import Steps

# A forked child could not use CUDA.
_CONTEXT = multiprocessing.get_context("spawn")


def _serve(connection: Connection, job: Callable[[], Steps], folder: Path) -> None:
    # A group of its own, so that the compilers it starts can be ended with it.
    os.setpgid(0, 0)
    with (folder / "log").open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    # DaCe builds under the working directory. Both compilers start with nothing cached.
    os.chdir(folder)
    os.environ["TILEFLOW_CACHE_DIR"] = str(folder / "cache")
    sys.dont_write_bytecode = True

    steps = job()
    while connection.recv():
        try:
            connection.send(next(steps))
        except Exception as error:
            traceback.print_exc()
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            connection.send({"status": "error", "detail": reason[:300]})


class Worker:
    """`findings` gathers what the steps yield. A "status" among them ends the job."""

    def __init__(self, job: Callable[[], Steps], folder: Path) -> None:
        folder.mkdir(parents=True)
        self.findings: dict[str, Any] = {}
        self.log = folder / "log"
        self._connection, theirs = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(theirs, job, folder), daemon=True)
        self._process.start()
        theirs.close()

    @property
    def running(self) -> bool:
        return "status" not in self.findings

    def begin_step(self) -> None:
        # If the process has died, `finish_step` will say so.
        with contextlib.suppress(OSError):
            self._connection.send(True)

    def finish_step(self, deadline: float, what: str) -> None:
        try:
            if self._connection.poll(max(0, deadline - time.monotonic())):
                self.findings |= self._connection.recv()
            else:
                self.findings |= {"status": "timeout", "detail": f"while {what}"}
        except (EOFError, OSError):
            self.stop()
            detail = f"exit code {self._process.exitcode} while {what}"
            self.findings |= {"status": "crash", "detail": detail}
        if not self.running:
            self.stop()

    def stop(self) -> None:
        if self._connection.closed:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        # It may not have made its group yet.
        self._process.kill()
        self._process.join()
        self._connection.close()


def step(workers: Sequence[Worker], what: str, limit: float) -> None:
    """Take the workers that are still running through their next step, all at once."""
    running = [worker for worker in workers if worker.running]
    deadline = time.monotonic() + limit
    for worker in running:
        worker.begin_step()
    for worker in running:
        worker.finish_step(deadline, what)
