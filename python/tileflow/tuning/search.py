"""Tries the choices that the compiler offers, for the arguments of one call.

A choice of the program is judged by the time of a call. One of a kernel is tried in all kernels at
once, and each is judged by its own time, so that a long program takes no more builds than a short.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tileflow import compiler
from tileflow.compiler import Build, Request, Source, Tuning
from tileflow.errors import CompileError, Error
from tileflow.explanation import Measurement
from tileflow.manifest import Choice, Kernel
from tileflow.trials import Trial
from tileflow.tuning import builds
from tileflow.tuning.results import TuningResult

PROGRAM = "program"
_GAIN = 0.97
"""A candidate wins if it takes at most this part of the time. Less of a gain may be noise."""
_LEAST_PART = 0.02
"""A kernel with less of the time is left alone."""
_FULL_SHARE, _UNCACHED_BYTES = 0.95, 1 << 27
"""So is one that is too large for any cache, and has this share of the bandwidth."""
_STEPS = (1, -1, 2, -2)
_TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-4, "float64": 1e-9}
_PARTS = {"complex64": "float32", "complex128": "float64"}

type _Answers = dict[tuple[str, str], int]


@dataclass(frozen=True)
class _Candidate:
    answers: _Answers
    build: Build


def _as_tuning(answers: _Answers) -> Tuning:
    return tuple(sorted((site, name, value) for (site, name), value in answers.items()))


def agree(found: NDArray[Any], wanted: NDArray[Any], dtype: str) -> bool:
    """Compare bits. Floats may differ as much as sums in another order do."""
    tolerance = _TOLERANCES.get(_PARTS.get(dtype, dtype))
    if tolerance is None or np.array_equal(found, wanted):
        return np.array_equal(found, wanted)
    if dtype == "bfloat16":
        found, wanted = ((x.astype(np.uint32) << 16).view(np.float32) for x in (found, wanted))
    else:
        found, wanted = found.view(dtype), wanted.view(dtype)
    with np.errstate(all="ignore"):
        # A sum that cancels is as uncertain as its terms. Fill values say nothing of those.
        sizes = np.abs(wanted[np.isfinite(wanted) & (found != wanted)])
        typical = np.median(sizes.astype(np.float64)) if sizes.size else 0
        return np.allclose(found, wanted, tolerance, tolerance * typical, equal_nan=True)


def _neighbour(choice: Choice, step: int) -> int | None:
    place = sum(value < choice.value for value in choice.values) + step
    return choice.values[place] if 0 <= place < len(choice.values) else None


class Search:
    """`report` is told the best time so far, whenever a candidate has been tried."""

    def __init__(
        self,
        source: Source,
        request: Request,
        trial: Trial,
        bandwidth: Callable[[], float],
        report: Callable[[float], None],
    ) -> None:
        self._source, self._request, self._trial = source, request, trial
        self._bandwidth, self._report = bandwidth, report
        self._default = self._best = _Candidate({}, compiler.build(source, request))
        self._wanted = trial.outputs(self._default.build)
        self._seen = {self._default.build.object_file}
        self._seconds = trial.time(self._default.build)
        self._deadline = 0.0

    def run(self, deadline: float) -> TuningResult:
        """Start no candidate after `deadline`, a time of `time.monotonic`."""
        self._deadline, earlier = deadline, None
        while self._best is not earlier:
            earlier = self._best
            for name in dict.fromkeys(c.name for c in self._best.build.manifest.choices):
                self._vary(name)
        name, default = self._default.build.manifest.name, self._seconds
        if self._best is not self._default:
            # In turns, since a chip's speed drifts.
            pair = (self._default.build, self._best.build)
            rounds = [list(map(self._trial.time, pair)) for _ in range(3)]
            default, best = np.median(rounds, axis=0).tolist()
            if best <= _GAIN * default:
                choices = builds.followed(_as_tuning(self._best.answers), self._best.build)
                return TuningResult(name, default, best, compiler.nest(choices))
        return TuningResult(name, default, default, {})

    def _vary(self, name: str) -> None:
        if time.monotonic() > self._deadline:
            return
        choices = [c for c in self._best.build.manifest.choices if c.name == name]
        if any(choice.site == PROGRAM for choice in choices):
            for candidate in self._candidates(choices):
                self._keep_if_quicker(candidate, _GAIN)
        elif choices:
            self._vary_kernels(choices)

    def _vary_kernels(self, choices: Sequence[Choice]) -> None:
        measured = self._measure(self._best.build)
        kernels = dict(self._worth_tuning(measured))
        choices = [choice for choice in choices if choice.site in kernels]
        times = {site: measured.time_of(kernel) for site, kernel in kernels.items()}
        answers = dict(self._best.answers)
        for candidate in self._candidates(choices):
            measured = self._measure(candidate.build)
            for choice in choices:
                site, question = choice.site, (choice.site, choice.name)
                seconds = measured.time_of(kernels[site])
                is_varied = candidate.answers.get(question, choice.value) != choice.value
                if is_varied and site in measured.launches and seconds < _GAIN * times[site]:
                    times[site], answers[question] = seconds, candidate.answers[question]
        if answers != self._best.answers:
            winners = self._build(answers)
            if winners and self._is_right(winners):
                # A small kernel's gain is lost in the noise of a whole call.
                self._keep_if_quicker(winners, 1 / _GAIN)

    def _measure(self, build: Build) -> Measurement:
        launches = self._trial.profile(build)
        return Measurement(self._seconds, launches, self._trial.scalars, self._bandwidth)

    def _worth_tuning(self, measured: Measurement) -> Iterator[tuple[str, Kernel]]:
        total = sum(launches.seconds for launches in measured.launches.values())
        for kernel in self._best.build.manifest.kernels:
            is_large = (measured.bytes_of(kernel) or 0) >= _UNCACHED_BYTES
            is_at_limit = is_large and (measured.share_of(kernel) or 0) >= _FULL_SHARE
            if measured.time_of(kernel) >= _LEAST_PART * total and not is_at_limit:
                yield from (
                    (v.name, kernel) for v in kernel.variants if v.name in measured.launches
                )

    def _candidates(self, choices: Sequence[Choice]) -> Iterator[_Candidate]:
        """Yield the right ones among the nearest other values, unless their code has been tried."""
        changes = [
            {(c.site, c.name): value for c in choices if (value := _neighbour(c, step)) is not None}
            for step in _STEPS
        ]
        # All are compiled before any is timed.
        with ThreadPoolExecutor() as threads:
            built = list(threads.map(self._build, [self._best.answers | c for c in changes if c]))
        for candidate in filter(None, built):
            if time.monotonic() > self._deadline or candidate.build.object_file in self._seen:
                continue
            self._seen.add(candidate.build.object_file)
            if self._is_right(candidate):
                yield candidate
            self._report(self._seconds)

    def _build(self, answers: _Answers) -> _Candidate | None:
        """Return None for a schedule that does not fit the chip."""
        request = replace(self._request, tuning=_as_tuning(answers))
        try:
            return _Candidate(answers, compiler.build(self._source, request))
        except CompileError:
            return None

    def _is_right(self, candidate: _Candidate) -> bool:
        manifest = candidate.build.manifest
        if not _takes_the_same_calls(candidate.build, self._default.build):
            return False
        try:
            found = self._trial.outputs(candidate.build)
            dtypes: Mapping[str, str] = {p.name: p.dtype for p in manifest.parameters}
            differing = [n for n in found if not agree(found[n], self._wanted[n], dtypes[n])]
            fault = f"'{differing[0]}' differs" if differing else ""
        except Error as error:
            fault = str(error)
        if fault:
            choices = compiler.nest(_as_tuning(candidate.answers))
            warnings.warn(f"tuning {manifest.name}: rejected {choices}: {fault}", stacklevel=1)
        return not fault

    def _keep_if_quicker(self, candidate: _Candidate, part: float) -> None:
        seconds = self._trial.time(candidate.build)
        if seconds < part * self._seconds:
            self._best, self._seconds = candidate, seconds


def _takes_the_same_calls(build: Build, default: Build) -> bool:
    """Fusion decides which arguments may be one array, and tuning must not refuse more."""
    pairs = zip(build.manifest.parameters, default.manifest.parameters, strict=True)
    return all(own.may_be | own.copied_if >= p.may_be | p.copied_if for own, p in pairs)
