"""What NumPy makes of a program's inputs, and whether another framework's outputs agree."""

import time
from pathlib import Path

import numpy as np

from npbench_suite import values
from npbench_suite.arguments import Arguments
from npbench_suite.programs import Program
from npbench_suite.values import Values

# Outputs are kept for later runs if they took long to compute and are small.
_KEEP_SECONDS = 2
_KEEP_BYTES = 2 << 20


def array_arguments(program: Program, inputs: Values) -> Values:
    arguments = {name: inputs[name] for name in program.info["input_args"]}
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def _compute(program: Program, inputs: Values) -> Values:
    arguments = Arguments(np)
    arguments.load(array_arguments(program, inputs))
    given = inputs | arguments.arrays
    results = program.function("numpy")(*(given[name] for name in program.info["input_args"]))
    outputs = arguments.outputs(results)
    if not disagreements(program, inputs, {}, outputs):
        raise ValueError("doing nothing would pass the check on these inputs")
    return outputs


def expected_outputs(program: Program, preset: str, inputs: Values, kept: Path | None) -> Values:
    """Return NumPy's results and the arguments it changes, from the folder `kept` if possible."""
    if kept is None:
        return _compute(program, inputs)
    prefix = f"{program.name}-{preset}-"

    def path() -> Path:
        return kept / f"{prefix}{values.digest(program.path('numpy').read_bytes(), inputs)}.npz"

    # The digest reads every input, so it is taken only where there may be a match.
    if any(kept.glob(f"{prefix}*.npz")) and (file := path()).exists():
        return dict(np.load(file))
    start = time.perf_counter()
    outputs = _compute(program, inputs)
    size = sum(output.nbytes for output in outputs.values())
    if time.perf_counter() - start > _KEEP_SECONDS and size < _KEEP_BYTES:
        draft = kept / f"draft-{prefix}.npz"
        np.savez_compressed(draft, **outputs)
        draft.replace(path())
    return outputs


def disagreements(program: Program, inputs: Values, found: Values, expected: Values) -> list[str]:
    """Name the wrong results and array arguments. An argument that is not given is unchanged."""
    arrays = array_arguments(program, inputs)
    found, expected = arrays | found, arrays | expected
    return sorted(
        found.keys() ^ expected.keys()
        or (name for name in found if not values.agree(found[name], expected[name], program.info))
    )


def chaotic_outputs(program: Program, inputs: Values, expected: Values) -> list[str]:
    """Name the outputs on which NumPy disagrees with itself if its inputs move by one ulp."""
    nudged = inputs | {
        name: np.nextafter(array, np.inf)
        for name, array in array_arguments(program, inputs).items()
        if array.dtype.kind == "f"
    }
    return disagreements(program, inputs, _compute(program, nudged), expected)


def jax_disagreements(program: Program, found: Values, expected: Values) -> list[str]:
    """A JAX version returns NumPy's results or, if there are none, the arrays NumPy changes."""
    wanted = {name: value for name, value in expected.items() if name.startswith("result ")}
    return [
        name
        for name, value in (wanted or expected).items()
        if not any(values.agree(result, value, program.info) for result in found.values())
    ]
