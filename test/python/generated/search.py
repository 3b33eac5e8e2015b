"""Has Hypothesis look for a program that fails, and shrink it."""

import contextlib
import math
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import hypothesis

from generated.comparison import Verdict
from generated.program import Case, Program
from generated.pruning import prune
from generated.strategies import Trial, trials

type Judge = Callable[[Program, Sequence[Case]], Verdict]


@dataclass(frozen=True)
class Finding:
    trial: Trial
    verdict: Verdict

    def as_test(self) -> str:
        """A module that pytest can run from this folder."""
        program, verdict = self.trial.program, self.verdict
        cases = [verdict.case] if verdict.case else self.trial.cases
        summary = textwrap.wrap(f"{verdict.failure}: {verdict.details}"[:800], 94)
        options = (program.front_end, program.widths, program.tuning)
        return "\n".join(
            [
                "from generated.comparison import check",
                "from generated.program import Case, Program",
                "\n\ndef test_generated(target):",
                *(f"    # {line}" for line in summary),
                f'    source = """\n{textwrap.indent(program.text, "    ")}    """',
                f"    program = Program(source, {', '.join(map(repr, options))})",
                *(f"    check(target, program, {case})" for case in cases),
                "",
            ]
        )


@dataclass
class Tally:
    """Counts different programs, and their cases. Those tried while shrinking are left out."""

    programs: set[int] = field(default_factory=set)
    cases: Counter[str] = field(default_factory=Counter)
    refusals: dict[Program, str] = field(default_factory=dict)

    def add(self, program: Program, verdict: Verdict) -> None:
        self.programs.add(hash(program))
        self.cases += verdict.counts
        self.refusals |= {program: verdict.refusal} if verdict.refusal else {}

    def __str__(self) -> str:
        cases = ", ".join(f"{count} {name}" for name, count in sorted(self.cases.items()))
        return f"{len(self.programs)} programs, {len(self.refusals)} refused; cases: {cases}"


class _FailedError(Exception):
    """Tells Hypothesis to shrink this example."""


class _OutOfTimeError(BaseException):
    """Passes through Hypothesis, which would take an `Exception` for another failure."""


def search(
    judge: Judge, family: str, front_end: str, seed: int, tally: Tally, shrink_seconds: float
) -> Finding | None:
    """Tries the program of one seed, and shrinks it if it fails.

    Left to go on, Hypothesis would follow each example with several that hardly differ. They take
    as long to compile as new ones, so each program has a run of its own. That starts with the
    family's simplest program, which is tried only if the tally does not have it yet.
    """
    findings: dict[str, Finding] = {}
    deadline = math.inf

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=2,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(trials(family, front_end))
    def agrees(trial: Trial) -> None:
        nonlocal deadline
        if time.monotonic() > deadline:
            raise _OutOfTimeError
        if repr(trial) not in findings:
            first = next(iter(findings.values()), None)
            if not first and hash(trial.program) in tally.programs:
                return
            verdict = judge(trial.program, trial.cases)
            if not first:
                tally.add(trial.program, verdict)
            if not verdict.failure or (first and verdict.failure != first.verdict.failure):
                return
            deadline = min(deadline, time.monotonic() + shrink_seconds / 2)
            findings[repr(trial)] = Finding(trial, verdict)
        raise _FailedError

    with contextlib.suppress(_FailedError, _OutOfTimeError):
        agrees()
    if not findings:
        return None
    shortest = min(reversed(findings.values()), key=lambda f: len(f.trial.program.source))
    return _pruned(judge, shortest, time.monotonic() + shrink_seconds / 2)


def _pruned(judge: Judge, finding: Finding, deadline: float) -> Finding:
    cases = (finding.verdict.case,) if finding.verdict.case else finding.trial.cases

    def fails(program: Program) -> bool:
        nonlocal finding
        if time.monotonic() >= deadline:
            return False
        verdict = judge(program, cases)
        if is_alike := verdict.failure == finding.verdict.failure:
            finding = Finding(Trial(program, cases), verdict)
        return is_alike

    prune(finding.trial.program, fails)
    return finding
