"""The work of one process, in steps. Each step yields what it has found out."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from npbench_suite import frameworks, values
from npbench_suite.programs import Program

type Steps = Iterator[dict[str, Any]]

_TIMED_CALLS = 5


@dataclass(frozen=True)
class Settings:
    preset: str
    target: str
    # Seconds for all the calls of one framework on one program.
    run_limit: float


def _arrays(program: Program, inputs: values.Values) -> values.Values:
    arguments = {name: inputs[name] for name in program.info["input_args"]}
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def reference(program: Program, settings: Settings, folder: Path) -> Steps:
    """Save the inputs, and what NumPy makes of them: the results and the arrays it changes."""
    inputs = program.inputs(settings.preset)
    values.save(folder / "inputs", inputs)
    call = frameworks.prepare("numpy", program, "cpu").bind(inputs)
    results = values.name_results(call())
    before = values.load(folder / "inputs")
    changed = {
        name: array
        for name, array in _arrays(program, inputs).items()
        if not np.array_equal(array, before[name])
    }
    if not results and all(values.agree(before[n], a, program.info) for n, a in changed.items()):
        raise ValueError("doing nothing would pass the check on these inputs")
    values.save(folder / "expected", changed | results)
    # This process stays until its batch ends, but its memory need not.
    del inputs, call, results, changed
    yield {}


def contender(program: Program, settings: Settings, folder: Path, framework: str) -> Steps:
    """Five steps: compile, load the inputs, time the calls, fetch the outputs, and check them."""
    executable = frameworks.prepare(framework, program, settings.target)
    if settings.target == "cuda" and framework != "numpy":
        import cupy as library

        synchronize, to_host = library.cuda.Device().synchronize, library.asnumpy
    else:
        library, synchronize, to_host = np, lambda: None, np.asarray
    # Starting the driver takes a second or so, which all can spend at once.
    library.array_equal(library.zeros(1), library.zeros(1))
    yield {"compile_s": executable.compile_seconds}

    inputs = values.load(folder / "inputs")
    originals = {name: library.asarray(array) for name, array in _arrays(program, inputs).items()}
    arrays = {name: array.copy(order="K") for name, array in originals.items()}
    call = executable.bind(inputs | arrays)
    yield {}

    # The first call warms up. It is the best only if there is no time for another.
    times: list[float] = []
    while len(times) <= _TIMED_CALLS and sum(times + times[-1:]) < settings.run_limit:
        results = None
        for name, array in arrays.items():
            array[...] = originals[name]
        synchronize()
        start = time.perf_counter()
        results = call()
        synchronize()
        times.append(time.perf_counter() - start)
    yield {"ms": min(times) * 1e3}

    if framework == "tileflow":
        import tileflow

        # Raises a check that failed inside a kernel.
        tileflow.synchronize()
    found = {name: to_host(result) for name, result in values.name_results(results).items()}
    for name, array in arrays.items():
        found[name] = (
            inputs[name] if library.array_equal(array, originals[name]) else to_host(array)
        )
    # The next contender needs the device's memory.
    call = results = originals = arrays = array = executable = None
    if library is not np:
        library.get_default_memory_pool().free_all_blocks()
    yield {}

    expected = _arrays(program, inputs) | values.load(folder / "expected")
    wrong = found.keys() ^ expected.keys() or {
        name for name in found if not values.agree(found[name], expected[name], program.info)
    }
    yield {"status": "wrong", "detail": ", ".join(sorted(wrong))} if wrong else {"status": "ok"}
