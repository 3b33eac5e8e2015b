"""Timed runs of a program's builds, on copies of a call's arguments."""

import ctypes
import functools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tileflow import compiler, overlap, runtime
from tileflow.binding import Binding
from tileflow.compiler import Build, Request, Source
from tileflow.errors import ArgumentError
from tileflow.launcher import Launcher
from tileflow.runtime import Stream
from tileflow.staging import Staging
from tileflow.views import View

_ALIGNMENT = 256
"""A copy keeps its address modulo this, so that it takes the same variants."""
_RUNS, _SECONDS = range(3, 30), 0.05
"""A measurement takes as many runs as fit the time."""
_COPY_BYTES = 1 << 28
_COPY = f"""
!vector = memref<{_COPY_BYTES // 8}xi64>
func.func @copy(%from: !vector, %to: !vector) {{
  linalg.copy ins(%from : !vector) outs(%to : !vector)
  return
}}
"""


@dataclass(frozen=True)
class Launches:
    """The launches of one variant in one call, and their time in all."""

    count: int
    seconds: float


class _Bench(Staging):
    """Memory and a clock on a target."""

    def __init__(self, target: str, stream: Stream) -> None:
        if target not in ("cuda", "cpu"):
            raise ArgumentError(f"only 'cuda' and 'cpu' can be timed, but the target is '{target}'")
        super().__init__(stream if target == "cuda" else None)
        self.target, self.stream = target, stream

    def allocate_like(self, view: View, *, on_host: bool = False) -> View:
        size, owner = len(view.span) + _ALIGNMENT, None
        if self._stream and not on_host:
            start, device = self.enter_context(self._stream.memory(size)), self._stream.device
        else:
            owner = np.ones(size, np.uint8)
            start, device = owner.ctypes.data, None
        start += (view.address + view.span.start - start) % _ALIGNMENT
        return replace(view, address=start - view.span.start, device=device, owner=owner)

    def copy(self, to: View, source: View) -> View:
        if span := source.span:
            move = self._stream.copy if self._stream else ctypes.memmove
            move(to.address + span.start, source.address + span.start, len(span))
        return to

    def slots(self, build: Build, views: Mapping[str, View], scalars: Mapping[str, Any]) -> bytes:
        return Launcher(build, self.target, self.stream.device).pack(self.stream, views, scalars)

    def clock(self, slots: bytes) -> float:
        start = time.perf_counter()
        runtime.check(runtime.runner()(slots))
        if self._stream:
            self._stream.synchronize()
        return time.perf_counter() - start


def _repeated[T](run: Callable[[], T]) -> list[T]:
    results, end = [], time.perf_counter() + _SECONDS
    for count in range(_RUNS.stop):
        if count >= _RUNS.start and time.perf_counter() > end:
            break
        results.append(run())
    return results


@functools.cache
def copy_bandwidth(target: str, chip: str | None, device: int) -> float:
    """Return the bytes a second, read plus written, of a large copy that TileFlow compiles."""
    build = compiler.build(Source(_COPY.encode(), "<copy>"), Request(target, chip, None))
    vector = View(0, (_COPY_BYTES // 8,), (8,), "int64", 8)
    with _Bench(target, Stream(device, 0)) as bench:
        views = {p.name: bench.allocate_like(vector) for p in build.manifest.parameters}
        slots = bench.slots(build, views, {})
        runs = _repeated(lambda: runtime.time_launches(slots))
    return 2 * _COPY_BYTES / min(seconds for [(_, seconds)] in runs)


class Trial:
    """Holds a copy of each array that the program writes. Every run starts from the originals."""

    def __init__(self, bench: _Bench, binding: Binding) -> None:
        parameters = binding.manifest.parameters
        self._bench, self.scalars = bench, binding.scalars
        views = binding.views
        # A real call copies these first. Here the arrays that are written are copies.
        overlap.check([p for p in parameters if not overlap.needs_copy(p, views)], views)
        self._originals = bench.place(parameters, binding.views)
        self._copies = {
            p.name: bench.allocate_like(self._originals[p.name]) for p in parameters if p.written
        }

    def outputs(self, build: Build) -> dict[str, NDArray[Any]]:
        """Run once, and return what the program has written."""
        bench = self._bench
        bench.clock(self._restored(build))
        fetched = {
            name: bench.copy(bench.allocate_like(view, on_host=True), view)
            for name, view in self._copies.items()
        }
        return {name: view.bits() for name, view in fetched.items()}

    def time(self, build: Build) -> float:
        """Return the median time of a call, until its target is idle."""
        return statistics.median(_repeated(lambda: self._bench.clock(self._restored(build))))

    def profile(self, build: Build) -> dict[str, Launches]:
        """Return the launches of each variant that runs, with their median time."""

        def run() -> tuple[Counter[str], dict[str, float]]:
            launches = runtime.time_launches(self._restored(build))
            totals: dict[str, float] = {}
            for name, seconds in launches:
                totals[name] = totals.get(name, 0) + seconds
            return Counter(name for name, _ in launches), totals

        runs = _repeated(run)
        return {
            name: Launches(count, statistics.median(totals.get(name, 0) for _, totals in runs))
            for name, count in runs[-1][0].items()
        }

    def _restored(self, build: Build) -> bytes:
        for name, view in self._copies.items():
            self._bench.copy(view, self._originals[name])
        return self._bench.slots(build, self._originals | self._copies, self.scalars)


@contextmanager
def trial_of(binding: Binding, target: str, device: int) -> Iterator[Trial]:
    """Lend the memory for runs that leave the arguments of a call as they are."""
    stream, *others = binding.streams(device)
    for other in others:
        other.synchronize()
    with _Bench(target, stream) as bench:
        yield Trial(bench, binding)
