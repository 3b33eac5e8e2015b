"""Takes the notes on one run of a body, and knows which memory still awaits work."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from tileflow.errors import ArgumentError, CompileError, Error
from tileflow.gt4py.orchestration import buffers, callees
from tileflow.gt4py.orchestration.buffers import Buffer, Domain
from tileflow.gt4py.orchestration.callees import Callee, TableTypes
from tileflow.gt4py.orchestration.trace import Call, Operand, Region, Start, Step, Trace, Wait
from tileflow.gt4py.spans import Span
from tileflow.mlir.builder import Location

ICON4PY_EXCHANGES = "icon4py.model.common.decomposition.definitions"
_FLOATS = (float, np.floating)
_NUMBERS = (np.integer, int, np.bool_, *_FLOATS)
_LIBRARIES = {"tileflow", "gt4py", "numpy", "cupy", "mpi4py", *sys.stdlib_module_names}


class _Thread(threading.local):
    recording: Recording | None = None
    #: Set while TileFlow or GT4Py looks at fields in ways that are known to be harmless.
    is_trusted = False


thread = _Thread()
unfinished: list[Recording] = []
"""The recordings of all threads whose work has not been done yet."""


@functools.cache
def is_library(module: object) -> bool:
    """Whether the module of this name uses no array but those that it is given."""
    return module == ICON4PY_EXCHANGES or str(module).partition(".")[0] in _LIBRARIES


def users_frame() -> FrameType | None:
    """The innermost frame of the user's code."""
    frame = inspect.currentframe()
    while frame and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame


def users_line() -> Location:
    """The line of the user's code that is running."""
    frame = users_frame()
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else Location("a thread", 0)


@contextmanager
def trusted() -> Iterator[None]:
    """Lift this thread's guards."""
    before, thread.is_trusted = thread.is_trusted, True
    try:
        yield
    finally:
        thread.is_trusted = before


def check_use(span: Span, what: str, *, only_reads: bool = False, but: object = None) -> None:
    """Refuse to use memory now, if work that was called for earlier has yet to use it."""
    for recording in tuple(unfinished):
        if recording is not but and (work := recording.work_on(span, only_reads=only_reads)):
            raise recording.refusal(
                f"{what} while {work} has not run yet: the orchestrated '{recording.name}' runs "
                "its programs when it returns. Do this before them or after the call, or in a "
                "GT4Py program"
            )


class Recording:
    """The notes so far, with the arrays, scalars and handlers that they number."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.steps: list[Step] = []
        self.buffers: list[Buffer] = []
        self.fields: list[Any] = []
        self.scalars: list[Any] = []
        self.handlers: list[Any] = []
        #: The first refusal. A body that catches it has not been captured any better.
        self.fault: Error | None = None
        #: Where exchanges were started that nobody has awaited, by the number of the step.
        self.open_exchanges: dict[int, Location] = {}
        self._target: str | None = None
        self._owner = threading.get_ident()
        self._numbers: dict[Hashable, int] = {}
        self._operands: dict[int, tuple[int, Domain]] = {}
        self._providers: dict[Hashable, tuple[TableTypes, list[Any]]] = {}
        self._static: dict[int, Any] = {}
        self._scratch: list[Buffer] = []
        self._regions: dict[int, Region] = {}

    def refusal(self, reason: str, kind: type[Error] = CompileError) -> Error:
        """An error at the user's line, which also spoils the recording."""
        error = kind(f"{users_line()}: {reason}")
        self.fault = self.fault or error
        return error

    def work_on(self, span: Span, *, only_reads: bool) -> str | None:
        """Name a noted step that conflicts with a use of `span`."""
        # The owner has stopped recording, so this is the unit itself, or a handler that it calls.
        if thread.recording is not self and threading.get_ident() == self._owner:
            return None
        touched = {number for number, buffer in enumerate(self.buffers) if buffer.span.meets(span)}
        for step in reversed(self.steps) if touched else ():
            if isinstance(step, Start) and touched.intersection(step.arrays):
                return "its halo exchange"
            if not isinstance(step, Call):
                continue
            for label, number, writes in step.fields():
                if number in touched and (writes or not only_reads):
                    verb = "writes" if writes else "reads"
                    return f"'{step.program.name}', which {verb} it as '{label}',"
        return None

    def operand(self, field: Any) -> tuple[int, Domain]:
        """The number of a field's array, and the field's domain."""
        buffer = self._buffer(field)
        number = self._numbers.setdefault(buffer.identity, len(self.buffers))
        if number == len(self.buffers):
            self.buffers.append(buffer)
        # Holding the field keeps its id from being used again.
        self.fields.append(field)
        operand = self._operands[id(field)] = number, buffer.domain
        return operand

    def mark_static(self, value: object) -> None:
        """Make a constant of this very object, wherever a program is given it."""
        self._static[id(value)] = value

    def mark_scratch(self, field: Any) -> None:
        """Note that nothing needs the field's values from before the step, or after it."""
        self._scratch.append(self._buffer(field))

    def mark_halo(self, field: Any, handler: Any, owned: int, *, current: bool) -> None:
        """Leave the field's exchanges to the compiler."""
        region = Region(self.operand(field)[0], self._handler(handler), owned, current)
        if self._regions.setdefault(region.array, region) != region:
            raise self.refusal("one field is given two different halos", ArgumentError)

    def call(
        self, callee: Callee, args: Sequence[Any], kwargs: Mapping[str, Any], provider: Any
    ) -> None:
        """Note a call of a program."""
        if callee.target != (self._target or callee.target):
            raise self.refusal(
                f"this program is for '{callee.target}' and those before it for '{self._target}', "
                "but an orchestrated function has one backend"
            )
        ordered = callee.in_order(args, kwargs)
        leaves, is_static = callee.leaves(ordered)
        types: list[object] = [self._table_types(provider)]
        operands: list[Operand] = []
        scalars = []
        for leaf, static in zip(leaves, is_static, strict=True):
            if (field := self._operands.get(id(leaf))) or not isinstance(leaf, _NUMBERS):
                operands.append(field := field or self.operand(leaf))
                types.append(field[1])
                continue
            types.append(type(leaf))
            if static or id(leaf) in self._static:
                # As keys, floats would confuse 0.0 with -0.0 and with 0, and never find NaN.
                operands.append(float(leaf).hex() if isinstance(leaf, _FLOATS) else int(leaf))
            else:
                operands.append(None)
                scalars.append(leaf)

        if (program := callee.variants.get(key := tuple(types))) is None:
            with trusted():
                program = callee.variants[key] = callee.prepare(ordered, provider)
        operands += [self.operand(provider[name]) for name in program.tables]
        step = Call(program, tuple(operands))
        if unfinished != [self]:
            for _, number, writes in step.fields():
                self._check_other_threads(number, writes=writes)
        self._target = callee.target
        self.scalars += scalars
        self.steps.append(step)

    def start(self, handler: Any, fields: Sequence[Any], owned: int | None) -> int:
        """Note the start of an exchange, and return what `wait` takes."""
        numbers = tuple([self.operand(field)[0] for field in fields])
        for number in numbers if unfinished != [self] else ():
            self._check_other_threads(number, writes=True)
        self.open_exchanges[step := len(self.steps)] = users_line()
        self.steps.append(Start(self._handler(handler), numbers, owned))
        return step

    def wait(self, step: int) -> None:
        """Note the end of an exchange, unless that has been done."""
        if self.open_exchanges.pop(step, None):
            self.steps.append(Wait(step))

    def trace(self) -> Trace:
        """The key of the unit that does all that was noted."""
        layouts = tuple([buffer.identity[1] for buffer in self.buffers])
        scratch = {self._numbers.get(buffer.identity, -1) for buffer in self._scratch} - {-1}
        windows: dict[int, buffers.Window] = {}
        for group in buffers.overlapping(self.buffers):
            windows |= buffers.windows(self.buffers, group)
            wholes = set(group) - windows.keys()
            # Memory that another argument shares must stay where it is.
            scratch -= set(group) - (wholes if len(wholes) == 1 else set())
        target = self._target or ("cuda" if any(layout.on_gpu for layout in layouts) else "cpu")
        return Trace(
            target,
            tuple(self.steps),
            layouts,
            tuple(sorted(windows.items())),
            tuple(sorted(scratch)),
            tuple(self._regions.values()),
        )

    def _buffer(self, field: Any) -> Buffer:
        try:
            return buffers.buffer_of(field)
        except ArgumentError as error:
            raise self.refusal(str(error), ArgumentError) from None

    def _handler(self, handler: Any) -> int:
        if handler not in self.handlers:
            self.handlers.append(handler)
        return self.handlers.index(handler)

    def _table_types(self, provider: Mapping[str, Any]) -> TableTypes:
        key = (*provider, *map(id, provider.values()))
        if key not in self._providers:
            # Holding the entries keeps their ids from being used again.
            with trusted():
                self._providers[key] = callees.table_types(provider), list(provider.values())
        return self._providers[key][0]

    def _check_other_threads(self, number: int, *, writes: bool) -> None:
        span = self.buffers[number].span
        check_use(span, "another thread uses a field", only_reads=not writes, but=self)
