"""Shares out the machine among the threads that each drive one worker."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path


class Budget:
    """Cores or memory. Of the requests that fit, the one of the lowest rank is served first."""

    def __init__(self, total: float) -> None:
        self._total = total
        self._held: list[float] = []
        self._waiting: list[tuple[int, float]] = []
        self._changed = threading.Condition()

    def _next(self) -> tuple[int, float] | None:
        free = self._total - sum(self._held)
        # A request for more than there is runs alone.
        return min((r for r in self._waiting if r[1] <= free or not self._held), default=None)

    @contextlib.contextmanager
    def take(self, rank: int, amount: float = 1) -> Iterator[None]:
        request = rank, amount
        with self._changed:
            self._waiting.append(request)
            self._changed.wait_for(lambda: self._next() == request)
            self._waiting.remove(request)
            self._held.append(amount)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(amount)
                self._changed.notify_all()


class Processor:
    """The host or the GPU. Untimed work shares it and goes first; timed work has it alone."""

    def __init__(self) -> None:
        self._sharers = 0
        self._timing = False
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._sharers += 1
            self._changed.wait_for(lambda: not self._timing)
        try:
            yield
        finally:
            with self._changed:
                self._sharers -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._timing and not self._sharers)
            self._timing = True
        try:
            yield
        finally:
            with self._changed:
                self._timing = False
                self._changed.notify_all()


def host_gibibytes() -> float:
    """Return the memory of the machine, or the limit of its container."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size / 2**30
