"""Has the jobs compile side by side, and halts all others while one is timed."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from icon_suite.jobs import Job, Result
from icon_suite.worker import MARK

_TIMING_SECONDS = 30
_SHOWN_LINES = 40

type _Message = tuple[_Process, str, dict[str, Any]]


def _environment(job: Job, cache: Path) -> dict[str, str]:
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        # As GT4Py recommends. Otherwise it checks the types of all arguments at each call.
        "PYTHONOPTIMIZE": "1",
        # Otherwise each of GT4Py's compiling processes might first compile all of Python's modules.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(cache.parent / "bytecode"),
        "GT4PY_UNSTRUCTURED_HORIZONTAL_HAS_UNIT_STRIDE": str(int(job.target == "cuda")),
        "GT4PY_BUILD_CACHE_LIFETIME": "persistent",
        "GT4PY_BUILD_CACHE_DIR": str(cache),
        "TILEFLOW_CACHE_DIR": str(cache / "tileflow"),
        "CMAKE_TOOLCHAIN_FILE": str(Path(__file__).with_name("toolchain.cmake")),
    }


class _Process:
    """A worker and all that it starts. Ninja and mpiexec make process groups, but no session."""

    def __init__(self, job: Job, folder: Path, cache: Path, inbox: queue.Queue[_Message]) -> None:
        self.result = Result(job)
        self.stage = "setting up"
        # Its age, less the time that it was halted for.
        self.started = self.compiling_since = time.monotonic()
        self._log = folder / f"{job.stem}.log"
        command = [sys.executable, "-m", "icon_suite.worker", json.dumps(vars(job)), str(folder)]
        if job.ranks > 1:
            command = [
                "mpiexec",
                "-n",
                str(job.ranks),
                sys.executable,
                "-m",
                "mpi4py",
                *command[1:],
            ]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=_environment(job, cache),
            start_new_session=True,
        )
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def _listen(self, inbox: queue.Queue[_Message]) -> None:
        # The reason is seldom in the last line: mpiexec ends with a rule of dashes.
        tail: deque[str] = deque(maxlen=_SHOWN_LINES)
        with self._log.open("w", buffering=1) as log:
            for line in self._process.stdout:
                if line.startswith(MARK):
                    stage, facts = json.JSONDecoder().raw_decode(line, len(MARK))[0]
                    inbox.put((self, stage, facts))
                elif line.strip():
                    log.write(line)
                    tail.append(f"\n    {line.rstrip()[:300]}")
        failure = f"its output ends as follows (--keep keeps {self._log.name}):{''.join(tail)}"
        inbox.put((self, "ended", {"failure": failure if tail else "it printed nothing"}))

    def send(self, number: int) -> None:
        for pid in psutil.pids():
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == self._process.pid:
                    os.kill(pid, number)

    def start_timing(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(file=self._process.stdin, flush=True)

    def stop(self) -> None:
        # Given the time, mpiexec ends its ranks.
        self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(3)
        self.send(signal.SIGKILL)


class Schedule:
    """With no `cache`, each job starts with an empty one of its own."""

    def __init__(self, folder: Path, cache: Path | None, workers: int, timeout: float) -> None:
        self._folder, self._cache = folder, cache
        self._workers, self._timeout = workers, timeout
        self._inbox: queue.Queue[_Message] = queue.Queue()
        self._running: list[_Process] = []
        self._timed: _Process | None = None
        self._timed_since = 0.0

    def run(self, jobs: Sequence[Job], scratch: Path) -> Iterator[tuple[Result, str]]:
        """Yield a job's result whenever it has grown, with the stage that it has reached."""
        waiting = deque(jobs)
        try:
            while waiting or self._running:
                while waiting and len(self._running) < self._workers and not self._timed:
                    job = waiting.popleft()
                    cache = self._cache or scratch / job.stem
                    self._running.append(_Process(job, self._folder, cache, self._inbox))
                process, stage, facts = self._next_message()
                if process in self._running:
                    self._advance(process, stage, facts)
                    yield process.result, stage
        finally:
            for process in self._running:
                process.stop()

    def _next_message(self) -> _Message:
        if self._timed:
            first, deadline = self._timed, self._timed_since + _TIMING_SECONDS
        else:
            first = min(self._running, key=lambda process: process.started)
            deadline = first.started + self._timeout
        try:
            return self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            return first, "ended", {"failure": f"timed out; its last stage was '{first.stage}'"}

    def _advance(self, process: _Process, stage: str, facts: dict[str, Any]) -> None:
        vars(process.result).update(facts)
        process.stage = stage
        if stage == "compiling":
            process.compiling_since = time.monotonic()
        elif stage == "compiled":
            process.result.compile_seconds = time.monotonic() - process.compiling_since
        elif stage in ("done", "ended"):
            self._running.remove(process)
            process.stop()
            if process is self._timed:
                self._resume()
        if not self._timed and (ready := [p for p in self._running if p.stage == "ready"]):
            self._timed, self._timed_since = ready[0], time.monotonic()
            for other in self._running:
                if other is not self._timed:
                    other.send(signal.SIGSTOP)
            self._timed.start_timing()

    def _resume(self) -> None:
        halted, self._timed = time.monotonic() - self._timed_since, None
        for process in self._running:
            process.started += halted
            process.compiling_since += halted
            process.send(signal.SIGCONT)
