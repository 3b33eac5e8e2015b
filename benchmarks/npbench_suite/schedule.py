"""Takes all programs through their steps: untimed steps in parallel, timed ones one at a time."""

import contextlib
import queue
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from npbench_suite import frameworks, jobs
from npbench_suite.programs import Program
from npbench_suite.resources import Budget, Processor
from npbench_suite.workers import Worker

_WORKER_GIBIBYTES = 0.3
# For restoring the arrays between calls, which the limit on a call does not count.
_GRACE_SECONDS = 3

# A program's name, a framework, the findings, and the end of the worker's log.
type Outcome = tuple[str, str, dict[str, Any], str]


class Machine:
    def __init__(self, cores: int, gibibytes: float) -> None:
        self.cores = Budget(cores)
        self.memory = Budget(gibibytes)
        # Every process that has started the driver holds device memory.
        self.gpu_contexts = Budget(16)
        self.host = Processor()
        self.gpu = Processor()


def _log(worker: Worker) -> str:
    return worker.log.read_text(errors="replace")[-8000:] if worker.log.exists() else ""


class _Contest:
    """One program on all frameworks, with a thread for each."""

    def __init__(
        self, program: Program, settings: jobs.Settings, machine: Machine, out: queue.SimpleQueue
    ) -> None:
        self._program = program
        self._settings = settings
        self._machine = machine
        self._out = out
        self._folder = settings.scratch / program.name
        # Each becomes what ends the jobs that depend on it: empty, unless it has failed.
        self._failures: dict[str, dict[str, str]] = {}
        self._ready = {"sdfg": threading.Event(), "data": threading.Event()}
        self.frameworks = [
            name
            for name in settings.frameworks
            if name in frameworks.OURS or program.path(name).exists()
        ]

    def start(self, job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self._out.put(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def run(self) -> None:
        size = self._program.gibibytes(self._settings.preset)
        size += _WORKER_GIBIBYTES * len(self.frameworks)
        with self._machine.memory.take(self._program.rank, size):
            parts = [self._parse, *(partial(self._contend, name) for name in self.frameworks)]
            for thread in [self.start(part) for part in parts]:
                thread.join()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _worker(self, name: str, job: Callable[..., jobs.Steps], *more: str) -> Worker:
        return Worker(partial(job, self._program, self._settings, *more), self._folder / name)

    def _prepare(self, worker: Worker, what: str) -> None:
        if worker.running:
            with self._machine.cores.take(self._program.rank):
                worker.step(what, self._settings.prepare_limit)

    def _publish(self, what: str, findings: dict[str, Any], status: str) -> None:
        detail = f"{findings.get('status')}: {findings.get('detail')}"
        self._failures[what] = {"status": status, "detail": detail} if "status" in findings else {}
        self._ready[what].set()

    def _await(self, what: str, worker: Worker) -> None:
        self._ready[what].wait()
        if worker.running or what == "data":
            worker.findings |= self._failures[what]

    def _parse(self) -> None:
        findings = {}
        if not self._settings.sdfg(self._program).exists():
            with self._machine.host.shared(), self._worker("parse", jobs.parse) as worker:
                self._prepare(worker, "parsing")
                findings = worker.findings
        self._publish("sdfg", findings, "no SDFG")

    def _build(self, worker: Worker, framework: str) -> None:
        if framework == "tileflow":
            self._prepare(worker, "making the inputs and NumPy's outputs")
            self._publish("data", worker.findings, "no reference")
        if framework in frameworks.FROM_SDFG:
            self._await("sdfg", worker)
        self._prepare(worker, "compiling")
        if framework == "tileflow" and worker.running:
            with self._worker("again", jobs.compile_again) as again:
                self._prepare(again, "compiling again")
            worker.findings["cache_hit_s"] = again.findings.get("cache_hit_s")
        self._await("data", worker)

    def _time(self, worker: Worker, framework: str) -> None:
        settings = self._settings
        worker.step("loading the inputs", settings.prepare_limit)
        compiles = framework in (*frameworks.JAX, "cutile", "tuned")
        worker.step("running", settings.run_limit + (settings.jit_limit if compiles else 0))
        worker.step("running again", settings.run_limit + settings.repeat_seconds + _GRACE_SECONDS)
        worker.step("fetching the outputs", settings.prepare_limit)

    def _measure_on_gpu(self, worker: Worker, framework: str) -> None:
        machine, limit = self._machine, self._settings.prepare_limit
        with machine.gpu_contexts.take(self._program.rank):
            with machine.host.shared(), machine.gpu.shared():
                worker.step("starting the driver", limit)
            host = machine.host.alone if self._settings.idle_host else machine.host.shared
            with host(), machine.gpu.alone():
                self._time(worker, framework)
            with machine.host.shared():
                worker.step("checking", limit)
                with machine.gpu.shared():
                    worker.stop()

    def _measure_on_host(self, worker: Worker, framework: str) -> None:
        machine, limit = self._machine, self._settings.prepare_limit
        # The simulator's times mean nothing, so it need not run alone.
        simulated = self._settings.target == "sim"
        with machine.cores.take(self._program.rank) if simulated else machine.host.alone():
            worker.step("starting", limit)
            self._time(worker, framework)
            worker.step("checking", limit)
            worker.stop()

    def _contend(self, framework: str) -> None:
        with contextlib.ExitStack() as stack:
            with self._machine.host.shared():
                worker = stack.enter_context(self._worker(framework, jobs.contender, framework))
                self._build(worker, framework)
            if worker.running:
                on_gpu = self._settings.target == "cuda" and framework != "numpy"
                (self._measure_on_gpu if on_gpu else self._measure_on_host)(worker, framework)
        self._out.put((self._program.name, framework, worker.findings, _log(worker)))


def run(
    programs: Sequence[Program], settings: jobs.Settings, machine: Machine
) -> Iterator[tuple[str, Outcome]]:
    """Yield the progress and an outcome, whenever a framework has finished a program."""
    out: queue.SimpleQueue[Outcome | Exception] = queue.SimpleQueue()
    ordered = sorted(programs, key=lambda program: program.rank)
    contests = [_Contest(program, settings, machine, out) for program in ordered]
    threads = [contest.start(contest.run) for contest in contests]
    total = sum(len(contest.frameworks) for contest in contests)
    for number in range(1, total + 1):
        if isinstance(outcome := out.get(), Exception):
            raise outcome
        yield f"{number:3}/{total}", outcome
    for thread in threads:
        thread.join()
