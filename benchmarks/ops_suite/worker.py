"""The process that compiles, checks and times jobs."""

import contextlib
import fcntl
import itertools
import math
import time
from collections.abc import Sequence
from functools import partial
from importlib import metadata
from multiprocessing.connection import Connection

import torch
from kernel_suite import timing

from ops_suite import frameworks, problems
from ops_suite.jobs import LOSSES, PASSES, Job, Machine, Result, with_modes

# Calls take turns among copies of their inputs, which together are ten times an H100's L2.
_ROTATED_BYTES = 2**29
_MAX_COPIES = 16
_WARM_UP_SECONDS = 0.015
# For the driver to clear freed memory, which takes bandwidth.
_SETTLING_SECONDS = 0.1
_PACKAGES = ("torch", "triton", "liger-kernel", "quack-kernels", "nvidia-cutlass-dsl", "dace")


class Worker:
    def __init__(self, lock_path: str) -> None:
        self._on_gpu = torch.cuda.is_available()
        self._device = "cuda" if self._on_gpu else "cpu"
        self._lock_path = lock_path
        self._tunes_alone = False
        self._graph: torch.cuda.CUDAGraph | None = None
        self._capture_failed = False
        if self._on_gpu:
            # The default stream cannot be captured.
            torch.cuda.set_stream(torch.cuda.Stream())

    def describe(self) -> Machine:
        versions = {}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        if not self._on_gpu:
            return Machine("no GPU", versions, None)
        machine = Machine(torch.cuda.get_device_name(), versions, timing.copy_bandwidth())
        self.release()
        return machine

    def warm(self, jobs: Sequence[Job]) -> None:
        """Compile, while other workers do. `measure` meets any failure again, and reports it."""
        for job, mode in with_modes(jobs):
            with contextlib.suppress(Exception):
                if job.framework == "compile":
                    self._tune_alone()
                function = frameworks.load(job.framework, job.op, job.dtype)
                problems.generate(job, self._device).run(function, mode)
        self.release()

    def _tune_alone(self) -> None:
        """Inductor chooses among kernels by timing them, so workers must take turns at that."""
        if self._tunes_alone:
            return
        self._tunes_alone = True
        from torch._inductor.runtime.triton_heuristics import CachingAutotuner

        tune = CachingAutotuner.autotune_to_one_config

        def tune_alone(*args: object, **kwargs: object) -> object:
            with open(self._lock_path) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                return tune(*args, **kwargs)

        CachingAutotuner.autotune_to_one_config = tune_alone

    def measure(self, job: Job, mode: str) -> Result:
        result = Result(job, mode)
        try:
            self._measure(result)
        except Exception as error:
            result.failure = " ".join(f"{type(error).__name__}: {error}".split())
        if job.op in LOSSES:
            self.release()
        return result

    def _measure(self, result: Result) -> None:
        job, mode = result.job, result.mode
        function = frameworks.load(job.framework, job.op, job.dtype)
        problem = problems.generate(job, self._device)
        result.error = problem.error(problem.run(function, mode), mode)
        # Written so that NaN fails.
        if not result.error <= problem.tolerance:
            result.failure = f"wrong result: the error exceeds {problem.tolerance:.1g}"

        if job.op in LOSSES:
            # Liger's losses wait for the device, so they cannot be captured.
            call = partial(problem.run, function, mode)
            result.call_seconds = timing.call_time(call, repeats=3, warm_ups=1)
            if self._on_gpu:
                self._measure_memory(call, problem, result)
            return

        matrix_bytes = problem.inputs[0].tensor.nbytes
        result.least_bytes = PASSES[mode] * matrix_bytes
        count = min(max(math.ceil(_ROTATED_BYTES / matrix_bytes), 2), _MAX_COPIES)
        copies = [problem, *(problem.copy() for _ in range(count - 1))]
        calls = [partial(copy.run, function, mode) for copy in copies]
        turns = itertools.cycle(calls)
        result.call_seconds = timing.call_time(lambda: next(turns)(), repeats=15)  # noqa: PLW0108
        if self._on_gpu:
            replay = self._capture(calls).replay
            result.device_seconds = timing.between_events(replay, _WARM_UP_SECONDS) / count

    def _capture(self, calls: Sequence[timing.Call]) -> torch.cuda.CUDAGraph:
        """Unlike `torch.cuda.graph` this frees no memory, so no time goes on settling."""
        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        self._capture_failed = True
        graph.capture_begin(pool=None if self._graph is None else self._graph.pool())
        # Results are held to the end, so that each call writes to memory of its own.
        _results = [call() for call in calls]
        graph.capture_end()
        self._capture_failed = False
        self._graph = graph
        return graph

    def _measure_memory(self, call: timing.Call, problem: problems.Problem, result: Result) -> None:
        other = torch.cuda.memory_allocated() - sum(x.tensor.nbytes for x in problem.inputs)
        torch.cuda.reset_peak_memory_stats()
        call()
        result.pool_bytes = 0
        if result.job.framework == "tileflow":
            import tileflow

            # The pool keeps what it has held, so this is at least the call's peak.
            result.pool_bytes = sum(gpu.workspace_reserved_bytes for gpu in tileflow.devices())
        result.peak_bytes = torch.cuda.max_memory_allocated() - other + result.pool_bytes

    def release(self) -> None:
        if self._on_gpu and self.is_sound():
            self._graph = None
            torch.cuda.empty_cache()
            time.sleep(_SETTLING_SECONDS)

    def is_sound(self) -> bool:
        """A fault in a kernel, or a capture that was broken off, spoils the process for good."""
        if self._capture_failed:
            return False
        try:
            return torch.ones(1, device=self._device).item() == 1
        except Exception:
            return False


def serve(connection: Connection, lock_path: str) -> None:
    """Answer each request with the method's result, and whether more can be asked."""
    worker = Worker(lock_path)
    while True:
        method, *arguments = connection.recv()
        connection.send((getattr(worker, method)(*arguments), worker.is_sound()))
