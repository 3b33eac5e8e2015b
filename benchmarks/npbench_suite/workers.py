"""Processes that run a job one step at a time, and whose crash or hang harms nothing else."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self

from npbench_suite.jobs import Steps

# A child of this process could not use CUDA. The server never does, and imports DaCe only once.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tileflow.dace"])
# Starting a process polls all the others, which is not safe from several threads.
_PROCESSES = threading.Lock()


def _serve(connection: Connection, job: Callable[[], Steps], folder: Path) -> None:
    # A group of its own, so that the compilers it starts can be ended with it.
    os.setpgid(0, 0)
    with (folder / "log").open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    # DaCe builds under the working directory. Both compilers start with nothing cached.
    os.chdir(folder)
    os.environ["TILEFLOW_CACHE_DIR"] = str(folder.parent / "cache")
    sys.dont_write_bytecode = True

    steps = job()
    while connection.recv():
        try:
            connection.send(next(steps))
        except Exception as error:
            traceback.print_exc()
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            connection.send({"status": "error", "detail": reason[:300]})


def _kill(process: multiprocessing.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    # It may not have made its group yet.
    process.kill()


def abort() -> None:
    """End every worker. Threads that then start or stop one wait for ever."""
    _PROCESSES.acquire()
    for process in _CONTEXT.active_children():
        _kill(process)


class Worker:
    """`findings` gathers what the steps yield. A "status" among them ends the job."""

    def __init__(self, job: Callable[[], Steps], folder: Path) -> None:
        folder.mkdir(parents=True)
        self.findings: dict[str, Any] = {}
        self.log = folder / "log"
        with _PROCESSES:
            self._connection, theirs = _CONTEXT.Pipe()
            # Not a daemon, since those may not start processes of their own.
            self._process = _CONTEXT.Process(target=_serve, args=(theirs, job, folder))
            self._process.start()
            theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return "status" not in self.findings

    def step(self, what: str, limit: float) -> None:
        """Take the next step, unless the job has ended."""
        if not self.running:
            return
        try:
            self._connection.send(True)
            if self._connection.poll(limit):
                self.findings |= self._connection.recv()
            else:
                self.findings |= {"status": "timeout", "detail": f"while {what}"}
                self.stop()
        except (EOFError, OSError):
            self.stop()
            detail = f"exit code {self._process.exitcode} while {what}"
            self.findings |= {"status": "crash", "detail": detail}

    def stop(self) -> None:
        if self._connection.closed:
            return
        with _PROCESSES:
            _kill(self._process)
        wait([self._process.sentinel])
        with _PROCESSES:
            self._process.join()
        self._connection.close()
