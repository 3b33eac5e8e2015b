"""Holds the unoptimised df and a target to NumPy's result. Nothing here has a tolerance."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from programs.harness import HostCopy, copies

import tileflow
from generated import reference
from generated.front_ends import FRONT_ENDS
from generated.interpreter import FaultError, Interpreter, TooLongError
from generated.program import Case, Program
from tileflow.compiler import Source, nest

# The interpreter takes the first cases, which are the small ones, unless they need too many ops.
_INTERPRETED_CASES = 2
_MOST_STEPS = 100_000
# The verifier and the conversions name a line too, but their complaints are faults.
_REFUSAL = re.compile(r"\.py:\d+")
_INTERNAL = re.compile(r"' op |failed to legalize|does not dominate|cannot translate the SDFG")
_TOO_LARGE = re.compile("has a tile of more than|bytes of shared memory, but")


@dataclass
class Verdict:
    """What became of a program. A search shrinks a failure only to others of its kind."""

    counts: Counter[str] = field(default_factory=Counter)
    refusal: str = ""
    failure: str = ""
    details: str = ""
    case: Case | None = None


class _DifferenceError(Exception):
    """Has the kind of failure, and the details."""


def _compile(target: str, program: Program, text: str) -> tileflow.Program:
    compiled = tileflow.compile(Source(text.encode(), "generated.mlir"), target, program.widths)
    if not program.tuning:
        return compiled
    pick = random.Random(program.tuning).choice
    sites = nest(tuple((c.site, c.name, pick(c.values)) for c in compiled.manifest.choices))
    tuned = f"module attributes {{df.tuning = {_dictionary(sites)}}} {{ {text} }}"
    try:
        return tileflow.compile(Source(tuned.encode(), "generated.mlir"), target)
    except tileflow.CompileError as error:
        # The tuner too passes over a schedule that does not fit.
        if not _TOO_LARGE.search(str(error)):
            raise
        return compiled


def _dictionary(value: dict | int) -> str:
    if isinstance(value, int):
        return str(value)
    return "{" + ", ".join(f"{name} = {_dictionary(own)}" for name, own in value.items()) + "}"


def judge(target: str, program: Program, cases: Sequence[Case]) -> Verdict:
    verdict = Verdict()
    try:
        text = FRONT_ENDS[program.front_end](program)
        compiled = _compile(target, program, text)
    except tileflow.CompileError as error:
        if _REFUSAL.search(str(error)) and not _INTERNAL.search(str(error)):
            return Verdict(refusal=str(error))
        return Verdict(failure="does not compile", details=str(error))
    interpreter = Interpreter(text)
    for number, case in enumerate(cases):
        if number == _INTERPRETED_CASES:
            interpreter = None
        try:
            verdict.counts.update(_run(program, case, interpreter, compiled))
        except _DifferenceError as difference:
            return Verdict(verdict.counts, "", *difference.args, case)
    return verdict


def check(target: str, program: Program, *cases: Case) -> None:
    """Asserts that a program compiles, and agrees with NumPy."""
    verdict = judge(target, program, cases)
    assert not verdict.refusal, verdict.refusal
    assert not verdict.failure, f"{verdict.failure}, for {verdict.case}: {verdict.details}"


def _run(
    program: Program, case: Case, interpreter: Interpreter | None, compiled: tileflow.Program
) -> list[str]:
    """Runs one case everywhere, and returns the counts that it adds to."""
    arguments = program.arguments(case)
    wanted: HostCopy | None = HostCopy(arguments)
    try:
        wanted.call(reference.function(program, case))
    except reference.InexactError:
        return ["inexact"]
    except (IndexError, ValueError):
        # An axis is too short. The target may notice, or may not need the access, but must survive.
        wanted = None

    counts = ["compared" if wanted else "out of range"]
    if (
        wanted
        and interpreter
        and _interpret(program, case, interpreter, HostCopy(arguments), wanted)
    ):
        counts.append("interpreted")
    # DaCe may also list the index of a map, which no call needs.
    listed = {parameter.name for parameter in compiled.manifest.with_role("symbol")}
    symbols = {name: size for name, size in case.sizes.items() if name in listed}
    if wanted:
        _spoil_unneeded(program, compiled, arguments)
    for found in copies(compiled.target, *arguments):
        try:
            found.call(compiled, **symbols)
        except tileflow.Error as error:
            if wanted or not isinstance(error, tileflow.CheckError):
                kind = f"{compiled.target} raises {type(error).__name__}"
                raise _DifferenceError(kind, str(error)) from error
        if wanted:
            _compare(compiled.target, program, found, wanted)
    return counts


def _spoil_unneeded(
    program: Program, compiled: tileflow.Program, arguments: Sequence[np.ndarray | np.generic]
) -> None:
    """What a call would not copy to a GPU, but copy back, must not matter on any target."""
    unneeded = {p.name for p in compiled.manifest.parameters if p.written and not p.needs_contents}
    for parameter, argument in zip(program.parameters, arguments, strict=True):
        if parameter.name in unneeded:
            argument[...] = argument == 0


def _interpret(
    program: Program, case: Case, interpreter: Interpreter, found: HostCopy, wanted: HostCopy
) -> bool:
    names = [parameter.name for parameter in program.parameters]
    try:
        interpreter.run(case.sizes | dict(zip(names, found.arguments, strict=True)), _MOST_STEPS)
    except TooLongError:
        return False
    except FaultError as error:
        raise _DifferenceError("unoptimised df fails", str(error)) from error
    _compare("unoptimised df", program, found, wanted)
    return True


def _compare(who: str, program: Program, found: HostCopy, wanted: HostCopy) -> None:
    """Whole allocations are compared, so a write beside an array shows too."""
    names = [parameter.name for parameter in program.parameters if parameter.shape]
    for name, ours, theirs in zip(names, found.allocations(), wanted.allocations(), strict=True):
        both_nan = (ours != ours) & (theirs != theirs)
        if (wrong := np.flatnonzero((ours != theirs) & ~both_nan)).size:
            first = wrong[:8]
            raise _DifferenceError(
                f"{who} differs",
                f"{wrong.size} of the {ours.size} elements in the allocation of '{name}' are "
                f"wrong; at {first} it has {ours[first]}, but NumPy has {theirs[first]}",
            )
