"""Has many workers compile at once, and then one at a time measure what it compiled."""

import contextlib
import multiprocessing
import os
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Self

from ops_suite.jobs import Job, Machine, Result, with_modes

# These compile for each shape.
_SPECIALISING = ("liger", "compile", "quack")
# An op of a framework is given up when it has cost this many workers.
_MAX_LOSSES = 3


class WorkerLostError(Exception):
    pass


def _serve(connection: Connection, lock_path: str) -> None:
    from ops_suite import worker

    worker.serve(connection, lock_path)


class _Process:
    """A worker, which is started when it is first asked, and again after it was lost."""

    def __init__(self, lock_path: str, timeout: float) -> None:
        self._lock_path = lock_path
        self._timeout = timeout
        self._process: Any = None
        self.jobs: list[Job] = []

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def ask(self, *request: object) -> Any:
        if not self.is_running:
            context = multiprocessing.get_context("forkserver")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, self._lock_path))
            self._process.start()
            theirs.close()
        try:
            self._connection.send(request)
            if not self._connection.poll(self._timeout):
                self.stop()
                raise WorkerLostError(f"no answer in {self._timeout:g} s")
            answer, is_sound = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerLostError(f"the process ended with status {self.stop()}") from None
        if not is_sound:
            self.stop()
        return answer

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        return process.exitcode


class Schedule:
    def __init__(self, jobs: Sequence[Job], workers: int, timeout: float) -> None:
        # The workers are the only parallelism.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        multiprocessing.set_forkserver_preload(["torch"])
        self._lock = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._batches = _batches(jobs)
        count = min(workers, len(self._batches))
        self._workers = [_Process(self._lock.name, timeout) for _ in range(count)]
        self._failures: dict[Job, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ThreadPoolExecutor(len(self._workers)) as threads:
            threads.map(_Process.stop, self._workers)
        self._lock.close()

    def warm(self) -> None:
        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(self._warm, self._workers))

    def _warm(self, worker: _Process) -> None:
        while True:
            try:
                batch = self._batches.popleft()
            except IndexError:
                return
            worker.jobs += batch
            try:
                worker.ask("warm", [job for job in batch if job.framework != "eager"])
            except WorkerLostError as error:
                # In a longer batch, only measuring finds the job at fault.
                if len(batch) == 1:
                    self._failures[batch[0]] = f"while compiling: {error}"

    def describe(self) -> Machine:
        return self._workers[0].ask("describe")

    def measure(self) -> Iterator[Result]:
        losses: Counter[tuple[str, str]] = Counter()
        for worker in self._workers:
            for job, mode in with_modes(worker.jobs):
                if job in self._failures:
                    yield Result(job, mode, failure=self._failures[job])
                elif losses[job.framework, job.op] >= _MAX_LOSSES:
                    yield Result(job, mode, failure="not run: other cases kept crashing")
                else:
                    try:
                        yield worker.ask("measure", job, mode)
                    except WorkerLostError as error:
                        yield Result(job, mode, failure=str(error))
                    losses[job.framework, job.op] += not worker.is_running
            if worker.is_running:
                with contextlib.suppress(WorkerLostError):
                    worker.ask("release")


def _batches(jobs: Sequence[Job]) -> deque[list[Job]]:
    """Group the jobs that one compilation serves. Long rows compile slowly, so they come first."""
    batches = defaultdict(list)
    general = [job for job in jobs if job.framework not in _SPECIALISING]
    special = [job for job in jobs if job.framework in _SPECIALISING]
    for job in general + sorted(special, key=lambda job: -job.shape[-1]):
        shape = job.shape if job.framework in _SPECIALISING else None
        batches[job.framework, job.op, job.dtype, shape].append(job)
    return deque(batches.values())
