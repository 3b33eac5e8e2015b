"""The work of one process, in steps. Each step yields what it has found out."""

import contextlib
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import tileflow
from npbench_suite import frameworks, reference, values
from npbench_suite.arguments import arguments_for
from npbench_suite.programs import Program

type Steps = Iterator[dict[str, Any]]

_TIMED_CALLS = 10
# A first call that takes longer is the measurement, unless it has compiled something.
_SLOW_SECONDS = 3


@dataclass(frozen=True)
class Settings:
    preset: str
    target: str
    # TileFlow first.
    frameworks: list[str]
    check: bool
    # Seconds: for one call, for a step that is not timed, more for a first call that compiles,
    # and for the calls after the first.
    run_limit: float
    prepare_limit: float
    jit_limit: float
    repeat_seconds: float
    # Whether the host must be idle while a GPU is timed.
    idle_host: bool
    scratch: Path
    sdfgs: Path
    references: Path | None
    # Where the contender "tuned" keeps its results, and its budget for each program.
    tuning: Path
    tuning_seconds: float

    def sdfg(self, program: Program) -> Path:
        return self.sdfgs / f"{program.name}.sdfgz"


def parse(program: Program, settings: Settings) -> Steps:
    # Renamed when complete, so that an interrupted run leaves no broken file to the next.
    draft = settings.sdfgs / f"draft-{program.name}.sdfgz"
    program.function("dace").to_sdfg().save(str(draft), compress=True)
    draft.replace(settings.sdfg(program))
    yield {}


def compile_again(program: Program, settings: Settings) -> Steps:
    """Time a hit in TileFlow's cache, as a later process meets it."""
    executable = frameworks.prepare("tileflow", program, settings.target, settings.sdfg(program))
    yield {"cache_hit_s": executable.compile_seconds}


def _make_data(program: Program, settings: Settings) -> tuple[values.Values, values.Values]:
    # Each worker has one core, and BLAS would take them all.
    with threadpool_limits(1):
        inputs = program.inputs(settings.preset)
        if not settings.check:
            return inputs, {}
        return inputs, reference.expected_outputs(
            program, settings.preset, inputs, settings.references
        )


def contender(program: Program, settings: Settings, framework: str) -> Steps:
    """Compile, time and check a program; schedule.py names the steps.

    TileFlow's worker begins by making the inputs and NumPy's outputs for all. Without peers, these
    gigabytes then need not pass through files.
    """
    folder = settings.scratch / program.name
    if framework == "tileflow":
        inputs, expected = _make_data(program, settings)
        if len(settings.frameworks) > 1:
            values.save(folder / "inputs", inputs)
            values.save(folder / "expected", expected)
        yield {}

    executable = frameworks.prepare(framework, program, settings.target, settings.sdfg(program))
    yield {"compile_s": executable.compile_seconds}

    arguments = arguments_for(framework, settings.target)
    yield {}

    if framework != "tileflow":
        inputs, expected = values.load(folder / "inputs"), values.load(folder / "expected")
    arguments.load(reference.array_arguments(program, inputs))
    call = executable.bind(inputs | arguments.arrays)
    yield {}

    def timed_call() -> tuple[float, Any]:
        arguments.synchronize()
        start = time.perf_counter()
        results = call()
        arguments.synchronize(results)
        return time.perf_counter() - start, results

    tuner = tileflow.autotune(settings.tuning, seconds=settings.tuning_seconds, progress=False)
    with tuner if framework == "tuned" else contextlib.nullcontext():
        first, results = timed_call()
    if framework in ("tileflow", "tuned") and settings.target == "cuda" and not arguments.arrays:
        call = executable.bind_on_gpu(inputs, results)
    yield {}

    times: list[float] = []
    is_slow = first > _SLOW_SECONDS and framework not in frameworks.JUST_IN_TIME
    if not is_slow and settings.target != "sim":
        end = time.perf_counter() + settings.repeat_seconds
        while not times or (len(times) < _TIMED_CALLS and time.perf_counter() < end):
            results = None
            arguments.restore()
            seconds, results = timed_call()
            times.append(seconds)
    yield {"ms": statistics.median(times or [first]) * 1e3, "warm_calls": len(times)}

    findings = {}
    if framework == "tileflow":
        # Raises a check that failed inside a kernel.
        tileflow.synchronize()
        if settings.target == "cuda":
            findings["workspace_mib"] = tileflow.devices()[0].workspace_reserved_bytes / 2**20
    found = arguments.outputs(results) if settings.check else {}
    # The next contender needs the device's memory.
    call = results = executable = None
    arguments.release()
    yield findings

    if not settings.check:
        yield {"status": "unchecked"}
        return
    if framework in frameworks.JAX:
        wrong = reference.jax_disagreements(program, found, expected)
    else:
        wrong = reference.disagreements(program, inputs, found, expected)
    status = "wrong" if wrong else "ok"
    if wrong and set(wrong) <= set(reference.chaotic_outputs(program, inputs, expected)):
        status = "chaotic"
    yield {"status": status, "detail": ", ".join(wrong)}
