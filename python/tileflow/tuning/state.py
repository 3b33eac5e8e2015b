"""The results that this process uses, and the blocks in which it finds more."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from tileflow import shortcut, trials
from tileflow.binding import Binding
from tileflow.compiler import Request, Source
from tileflow.errors import ArgumentError
from tileflow.explanation import format_seconds
from tileflow.tuning import table
from tileflow.tuning.search import Search
from tileflow.tuning.table import Key, Result, Table

type _File = str | os.PathLike[str]


@dataclass(frozen=True)
class _Block:
    path: Path | None
    seconds: float
    progress: bool
    found: Table


_block: ContextVar[_Block | None] = ContextVar("autotune", default=None)


@functools.cache
def _results() -> Table:
    file = os.environ.get("TILEFLOW_TUNING")
    return table.read(Path(file)) if file else {}


def _use(results: Table) -> None:
    _results().update(results)
    shortcut.forget_all()


def use_tuning(file: _File) -> None:
    """Have all later calls and exports use the results in a file that `autotune` has written."""
    _use(table.read(Path(file)))


@contextmanager
def autotune(
    file: _File | None = None, *, seconds: float = 60, progress: bool = True
) -> Iterator[Table]:
    """Tune each program that this thread calls in the block, and give the new results.

    A call is tuned unless a result for its program, chip and size class is in use already. Results
    stay in use after the block.

    Args:
        file: Its results are used, and new ones are added to it. It is made if need be.
        seconds: The time after which the tuning of one call starts no further candidate.
        progress: Whether to show a bar on the standard error.
    """
    if not (isinstance(seconds, int | float) and 0 < seconds < float("inf")):
        raise ArgumentError(f"seconds is {seconds!r}, but must be a positive number")
    block = _Block(None if file is None else Path(file).resolve(), seconds, progress, {})
    _use(table.add(block.path, {}) if block.path else {})
    token = _block.set(block)
    try:
        yield block.found
    finally:
        _block.reset(token)


def _tune(source: Source, request: Request, binding: Binding, device: int, block: _Block) -> Result:
    from tqdm.auto import tqdm

    start = time.monotonic()
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    name = f"Tuning {binding.manifest.name}"
    with (
        trials.trial_of(binding, request.target, device) as trial,
        tqdm(desc=name, total=block.seconds, bar_format=layout, disable=not block.progress) as bar,
    ):

        def report(seconds: float) -> None:
            bar.n = min(time.monotonic() - start, block.seconds)
            bar.set_postfix_str(format_seconds(seconds))

        bandwidth = trials.copy_bandwidth(request.target, request.chip, device)
        result = Search(source, request, trial, bandwidth, report).run(start + block.seconds)
        bar.n = block.seconds
        times = map(format_seconds, (result.default_seconds, result.seconds))
        bar.set_postfix_str(" -> ".join(times) if result.choices else "the default is best")
    return result


def for_call(source: Source, request: Request, binding: Binding, device: int) -> Request:
    """Return the request with the result for a call, which is found now if that is asked for."""
    block, results = _block.get(), _results()
    if request.widths or not (block or results):
        return request
    key = Key.of(source, request, binding.views.values())
    exchanges = any(parameter.is_handler for parameter in binding.manifest.parameters)
    if block and request.target in ("cuda", "cpu") and not exchanges:
        if key not in results:
            results[key] = block.found[key] = _tune(source, request, binding, device, block)
        if block.path:
            table.add(block.path, {key: results[key]})
    return replace(request, tuning=table.find(results, key))


def check_has_result(source: Source, request: Request) -> None:
    """Refuse a program for which no result is in use on a chip."""
    key = Key.of(source, request)
    if not any(known[:2] == key[:2] for known in _results()):
        held = "; ".join(sorted({f"{k.program} on {k.chip}" for k in _results()})) or "nothing"
        raise ArgumentError(f"{key.program} has not been tuned on {key.chip}; there is {held}")


def for_any_size(source: Source, request: Request) -> Request:
    """Return the request with the result for the largest size class that has one."""
    if request.widths or not (results := _results()):
        return request
    key = Key.of(source, request)
    classes = [k.size_class for k in results if k[:3] == key[:3]]
    largest = key._replace(size_class=max(classes, default=0))
    return replace(request, tuning=table.find(results, largest))
