"""The results that this process uses, and the blocks in which it finds more."""

import functools
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import tileflow
from tileflow import compiler, runtime, shortcut, trials
from tileflow.binding import Binding
from tileflow.compiler import Request, Source
from tileflow.errors import ArgumentError
from tileflow.explanation import format_seconds
from tileflow.tuning import builds, files
from tileflow.tuning.results import Key, Table, TuningResult, find
from tileflow.tuning.search import Search

type File = str | os.PathLike[str]


@dataclass(eq=False)
class _Block:
    path: Path | None
    seconds: float
    progress: bool
    #: What needs no tuning.
    known: set[Key]
    found: list[TuningResult] = field(default_factory=list)


_block: ContextVar[_Block | None] = ContextVar("autotune", default=None)
_open_blocks: set[_Block] = set()
_in_use: Table | None = None


def to_path(file: File) -> Path:
    """Return where a tuning file is, or raise that `file` names none."""
    if not isinstance(file, str | os.PathLike):
        raise ArgumentError(f"the tuning file is {file!r}, but must be a path")
    return Path(file).resolve()


def in_use() -> Table:
    """Return the results that calls use: at first those of TILEFLOW_TUNING."""
    global _in_use  # noqa: PLW0603
    if _in_use is None:
        file = os.environ.get("TILEFLOW_TUNING")
        _in_use = files.read(to_path(file)) if file else {}
    return _in_use


def use_tuning(file: File | None) -> None:
    """Have later calls and exports use the results in a file, and no others. None means none."""
    global _in_use  # noqa: PLW0603
    _in_use = {} if file is None else files.read(to_path(file))
    shortcut.forget_all()


def is_tuning() -> bool:
    """Tell whether any thread is in a block, so that no call may bypass `tune`."""
    return bool(_open_blocks)


@contextmanager
def autotune(
    file: File | None = None, *, seconds: float = 60, progress: bool = True
) -> Iterator[list[TuningResult]]:
    """Tune each program that this thread calls in the block, and give the new results.

    A call is tuned unless `file`, or without one this process, has a result for its program, chip
    and size class. Results stay in use after the block.

    Args:
        file: Its results are used, and new ones are added to it. It is made if need be.
        seconds: The time after which the tuning of one call starts no further candidate.
        progress: Whether to show a bar on the standard error.
    """
    if not (isinstance(seconds, int | float) and 0 < seconds < float("inf")):
        raise ArgumentError(f"seconds is {seconds!r}, but must be a positive number")
    path = None if file is None else to_path(file)
    known = files.prepare(path) if path else in_use()
    in_use().update(known)
    block = _Block(path, seconds, progress, set(known))
    _open_blocks.add(block)
    token = _block.set(block)
    try:
        shortcut.forget_all()
        yield block.found
    finally:
        _block.reset(token)
        _open_blocks.remove(block)


def _search(
    source: Source, request: Request, binding: Binding, device: int, block: _Block
) -> TuningResult:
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

        bandwidth = functools.partial(trials.copy_bandwidth, request.target, request.chip, device)
        result = Search(source, request, trial, bandwidth, report).run(start + block.seconds)
        bar.n = block.seconds
        times = map(format_seconds, (result.default_seconds, result.seconds))
        bar.set_postfix_str(" -> ".join(times) if result.choices else "the default is best")
    return result


def _obstacle(request: Request, binding: Binding) -> str:
    if request.widths:
        return "it has widths"
    if request.target == "sim":
        return "sim has no clock"
    exchanges = any(parameter.is_handler for parameter in binding.manifest.parameters)
    return "it exchanges halos" if exchanges else ""


def tune(source: Source, request: Request, binding: Binding, device: int) -> None:
    """Find the result for a call, if this thread is in a block that lacks it."""
    if (block := _block.get()) is None:
        return
    if obstacle := _obstacle(request, binding):
        warnings.warn(f"{binding.manifest.name} is not tuned: {obstacle}", stacklevel=1)
        return
    if (key := Key.of(source, request, binding.views.values())) in block.known:
        return
    in_use()[key] = result = _search(source, request, binding, device, block)
    block.known.add(key)
    block.found.append(result)
    if block.path:
        on_gpu = request.target == "cuda"
        machine = runtime.device(device).name if on_gpu else compiler.describe_host().split()[0]
        try:
            files.add(block.path, key, result, {"on": machine, "tileflow": tileflow.__version__})
        except ArgumentError as error:
            warnings.warn(f"the tuning of {key.program} is not saved: {error}", stacklevel=1)


def for_call(source: Source, request: Request, binding: Binding) -> Request:
    """Return the request with the result that is in use for a call, if any."""
    if request.widths or not in_use():
        return request
    key = Key.of(source, request, binding.views.values())
    return builds.request_with(request, find(in_use(), key))
