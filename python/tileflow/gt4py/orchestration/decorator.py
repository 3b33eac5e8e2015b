"""The function that `tileflow.orchestrate` returns."""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from tileflow.compiler import Source
from tileflow.errors import ArgumentError, CompileError
from tileflow.gt4py.orchestration import exchanges, interception, watch
from tileflow.gt4py.orchestration.exchanges import Halo
from tileflow.gt4py.orchestration.marks import Marked, Marks, name_arrays
from tileflow.gt4py.orchestration.recording import Recording, thread, unfinished
from tileflow.gt4py.orchestration.unit import Unit, extract
from tileflow.manifest import Kernel
from tileflow.mlir.builder import Location
from tileflow.program import Program

_SWITCH = "TILEFLOW_ORCHESTRATE"
_LAZY = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)


def _is_on() -> bool:
    if (setting := os.environ.get(_SWITCH) or "1") not in ("0", "1"):
        raise ArgumentError(f"{_SWITCH} is {setting!r}, but must be 0 or 1")
    return setting == "1"


def _describe(body: Any) -> tuple[str, Location]:
    while isinstance(body, functools.partial):
        body = body.func
    code = getattr(inspect.unwrap(body), "__code__", None)
    name = getattr(body, "__name__", type(body).__name__)
    return name, Location(code.co_filename, code.co_firstlineno) if code else Location(name, 0)


@dataclass
class _Units:
    """Shared by a method and its bound forms."""

    by_key: dict[Hashable, Unit] = field(default_factory=dict)
    latest: Unit | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Orchestrated:
    """A function or method whose GT4Py programs run as one unit. Call it as before."""

    def __init__(
        self,
        body: Callable[..., Any],
        static: Sequence[str] = (),
        scratch: Sequence[str] = (),
        halos: Mapping[str, Halo | str] | None = None,
    ) -> None:
        if not callable(body) or isinstance(body, staticmethod):
            raise ArgumentError(
                f"orchestrate takes a function, but was given a {type(body).__name__}; "
                "put it below @staticmethod and @classmethod, and give options by keyword"
            )
        self._name, self._location = _describe(body)
        if any(is_lazy(body) for is_lazy in _LAZY):
            raise ArgumentError(
                f"{self._location}: '{self._name}' is a generator or a coroutine, whose programs "
                "would be called after it has returned; orchestrate the work of one turn"
            )
        functools.update_wrapper(self, body, updated=())
        self._body = body
        self._marks = Marks(body, static, scratch, halos or {})
        self._units = _Units()
        self._bound: tuple[Any, ...] = ()
        interception.install()

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        if instance is None or self._bound or not hasattr(type(self._body), "__get__"):
            return self
        method = object.__new__(type(self))
        vars(method).update(vars(self), _bound=(instance,))
        vars(method)["__wrapped__"] = self._body.__get__(instance, owner)
        return method

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the body, and then the programs that it has called."""
        args = self._bound + args
        marked = self._find_marks(args, kwargs)
        if outer := thread.recording:
            # To the outer function, this one's scratch fields may be live.
            _apply(marked._replace(scratch=()), outer)
            watch.start(self._body)
            return self._body(*args, **kwargs)
        if not _is_on():
            with exchanges.without_compiler(marked.halos):
                return self._body(*args, **kwargs)
        with self._recorded(marked, args, kwargs) as (recording, result):
            if unit := self._unit(recording, marked.key):
                unit.run(recording, exchanges.handlers_of(recording))
        return result

    def __repr__(self) -> str:
        return f"<orchestrated {self._name}, {self._location}>"

    def compile(self, /, *args: Any, **kwargs: Any) -> None:
        """Compile for a call with these arguments. The body runs, but none of its programs."""
        if thread.recording:
            raise thread.recording.refusal("compile() cannot be called in an orchestrated function")
        if _is_on():
            args = self._bound + args
            marked = self._find_marks(args, kwargs)
            with self._recorded(marked, args, kwargs) as (recording, _):
                self._unit(recording, marked.key)

    def extract(self, /, *args: Any, **kwargs: Any) -> tuple[Source, list[Any]]:
        """Serve `tileflow.gt4py.extract`."""
        if thread.recording:
            raise thread.recording.refusal("extract() cannot be called in an orchestrated function")
        args = self._bound + args
        names = name_arrays(inspect.signature(self._body).bind(*args, **kwargs).arguments)
        with self._recorded(self._find_marks(args, kwargs), args, kwargs) as (recording, _):
            handlers = exchanges.handlers_of(recording)
            return extract(self._name, self._location, recording, handlers, names)

    @property
    def compilations(self) -> int:
        """The number of different units so far, be they from the disk cache."""
        return len(self._units.by_key)

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels of the unit that was last run or compiled."""
        return self._program().kernels

    def picture(self) -> Any:
        """As `Program.picture`."""
        return self._program().picture()

    def explain(self) -> str:
        """Return that unit's kernels, and the reasons behind them."""
        return self._program().explain()

    def ir(self, stage: str = "df", locations: bool = True) -> str:
        """Return that unit after a stage, as `Program.ir` does."""
        return self._program().ir(stage, locations)

    def _program(self) -> Program:
        if self._units.latest is None:
            raise CompileError(f"'{self._name}' has no unit yet; call it, or its compile()")
        return self._units.latest.program

    def _find_marks(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Marked:
        marked = self._marks.find(args, kwargs)
        for _, region in marked.halos:
            if not isinstance(region, Halo):
                raise ArgumentError(f"halos holds a {type(region).__name__}, where a Halo belongs")
        return marked

    @contextmanager
    def _recorded(
        self, marked: Marked, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Iterator[tuple[Recording, Any]]:
        """Run the body, and keep other threads from its fields until the block ends."""
        recording = Recording(self._name)
        try:
            unfinished.append(recording)
            _apply(marked, recording)
            yield recording, self._run_body(recording, args, kwargs)
        finally:
            unfinished.remove(recording)

    def _run_body(
        self, recording: Recording, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        exchanges.intercept_runtimes()
        watch.start(self._body)
        try:
            thread.recording = recording
            result = self._body(*args, **kwargs)
            if recording.fault:
                raise recording.fault
            for place in recording.open_exchanges.values():
                raise CompileError(
                    f"{place}: this exchange must be awaited before '{self._name}' returns"
                )
        except BaseException as error:
            if recording.steps:
                error.add_note(f"The orchestrated '{self._name}' has run none of its programs.")
            raise
        finally:
            thread.recording = None
        return result

    def _unit(self, recording: Recording, static: Hashable) -> Unit | None:
        trace, units = recording.trace(), self._units
        if not trace.steps and not trace.regions:
            return None
        if (unit := units.by_key.get((trace, static))) is None:
            with units.lock:
                if (unit := units.by_key.get((trace, static))) is None:
                    unit = units.by_key[trace, static] = Unit(self._name, self._location, trace)
        units.latest = unit
        return unit


def _apply(marked: Marked, recording: Recording) -> None:
    for value in marked.static:
        recording.mark_static(value)
    for scratch in marked.scratch:
        recording.mark_scratch(scratch)
    for exchanged, region in marked.halos:
        exchanges.declare(recording, exchanged, region)
