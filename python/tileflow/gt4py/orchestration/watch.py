"""Refuses a body's use of a bare array that shares its memory with a field that awaits work.

Nothing can be put between NumPy and its memory. So `sys.monitoring` stops before each line of the
body, and what the line names (`raw`, `self.views[0]`) is looked up without running any code.
Whatever function or class it names is watched in turn, unless it is a library's.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import dis
import functools
import inspect
import logging
import pickle
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from tileflow.errors import ExecutionError
from tileflow.gt4py.orchestration import recording
from tileflow.gt4py.orchestration.buffers import is_field
from tileflow.gt4py.orchestration.callees import Callee
from tileflow.gt4py.orchestration.recording import thread, unfinished
from tileflow.gt4py.spans import Span, span_of

_METADATA = {"shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes", "device"}
_COLLECTIONS = (tuple, list, set, frozenset, deque)
_SLOTS = (types.MemberDescriptorType, type(Span.start))
# These reach attributes that the line does not name.
_REFLECTIVE = {
    id(function)
    for function in (
        getattr, vars, copy.copy, copy.deepcopy, pickle.dump, pickle.dumps, dataclasses.asdict,
        dataclasses.astuple,
    )
}  # fmt: skip
_DEPTH = 3
_LINE = sys.monitoring.events.LINE


def _by_type[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`functools.cache`, with the signature kept: mypy doubts that a class can be hashed."""
    return cast("Callable[P, R]", functools.cache(function))


class _Item(NamedTuple):
    key: Any


class _Path(NamedTuple):
    """A variable, followed by attributes and constant subscripts."""

    variable: str
    is_local: bool
    links: tuple[str | _Item, ...]

    def __str__(self) -> str:
        links = (f".{link}" if isinstance(link, str) else f"[{link.key!r}]" for link in self.links)
        return self.variable + "".join(links)


type _Line = dict[_Path, int]
"""The paths in a line, each with its last offset in the code."""

# By the id of the code, which is held: equal code objects are monitored apart.
_watched: dict[int, tuple[types.CodeType, dict[int, _Line]]] = {}
# Code that has run outside any body since. It runs at full speed until the next one starts.
_resting: list[types.CodeType] = []
_lock = threading.RLock()


def _links(following: Sequence[dis.Instruction]) -> Iterator[str | _Item]:
    rest = deque(following)
    while rest:
        first = rest.popleft()
        if first.opname == "LOAD_ATTR":
            yield first.argval
            continue
        subscripts = rest and (rest[0].opname == "BINARY_SUBSCR" or rest[0].argrepr == "[]")
        if not (subscripts and first.opname in ("LOAD_CONST", "LOAD_SMALL_INT")):
            return
        if not isinstance(first.argval, int | str):
            return
        rest.popleft()
        yield _Item(first.argval)


def _lines(code: types.CodeType, ignored: set[str]) -> dict[int, _Line]:
    lines: dict[int, _Line] = {}
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    for position, load in enumerate(instructions):
        is_local = "LOAD_FAST" in load.opname or load.opname in ("LOAD_DEREF", "LOAD_NAME")
        if load.positions and (
            is_local or (load.opname == "LOAD_GLOBAL" and load.argval not in ignored)
        ):
            # One instruction may load two variables.
            *others, last = load.argval if isinstance(load.argval, tuple) else [load.argval]
            links = tuple(_links(instructions[position + 1 : position + 17]))
            line = lines.setdefault(load.positions.lineno or 0, {})
            line |= {_Path(name, is_local, ()): load.offset for name in others}
            line[_Path(last, is_local, links)] = load.offset
    return lines


@functools.cache
def _tool() -> int:
    # The others are meant for debuggers, coverage, profilers and optimisers.
    for tool in (4, 3):
        with contextlib.suppress(ValueError):
            sys.monitoring.use_tool_id(tool, "tileflow.orchestrate")
            sys.monitoring.register_callback(tool, _LINE, _before_line)
            return tool
    raise ExecutionError("tileflow.orchestrate needs sys.monitoring's tool 3 or 4; both are taken")


def _watch_code(code: types.CodeType, ignored: set[str]) -> None:
    with _lock:
        if id(code) not in _watched:
            _watched[id(code)] = code, _lines(code, ignored)
            sys.monitoring.set_local_events(_tool(), code, _LINE)
            for constant in code.co_consts:
                if isinstance(constant, types.CodeType):
                    _watch_code(constant, ignored)


def _watch_function(function: types.FunctionType) -> None:
    if id(function.__code__) in _watched:
        return
    if not recording.is_library(function.__globals__.get("__name__")):
        # In a model's time step, every other line is a message.
        names = tuple(function.__globals__.items())
        _watch_code(function.__code__, {n for n, v in names if type(v) is logging.Logger})
    elif (wrapped := function.__dict__.get("__wrapped__")) is not None:
        _visit(wrapped, None, _DEPTH)


@functools.cache
def _watch_class(kind: type) -> None:
    """Operators and properties run methods that no line names."""
    for base in kind.__mro__:
        if not recording.is_library(base.__module__):
            for member in tuple(vars(base).values()):
                _visit_all(_functions_of(member), None, _DEPTH)


def _functions_of(member: object) -> Sequence[object]:
    if isinstance(member, property):
        return member.fget, member.fset
    if isinstance(member, functools.cached_property):
        return (member.func,)
    if isinstance(member, staticmethod | classmethod):
        return (member.__func__,)
    return (member,) if inspect.isroutine(member) else ()


type _Visitor = Callable[[Any, _Path | None, int], None]


def _visit_array(array: Any, path: _Path | None, depth: int) -> None:
    recording.check_use(span_of(array), f"'{path or 'an array'}' shows the data of a field")


def _visit_all(values: Iterable[Any], path: _Path | None, depth: int) -> None:
    for value in values if depth else ():
        if visit := _visitor(type(value)):
            visit(value, path, depth - 1)


def _visit_partial(bound: functools.partial[Any], path: _Path | None, depth: int) -> None:
    # A program refuses bare arrays itself, and ICON4Py binds dozens of arguments to each.
    if not Callee.is_kept_by(bound.func):
        _visit_all((bound.func, *bound.args, *bound.keywords.values()), path, depth)


@_by_type
def _visitor(kind: type) -> _Visitor | None:
    """What to do on meeting a value of this type, besides watching the type's methods."""
    _watch_class(kind)
    bare = [
        getattr(sys.modules.get(m), n, ()) for m, n in (("cupy", "ndarray"), ("torch", "Tensor"))
    ]
    rules: list[tuple[Any, _Visitor]] = [
        ((np.ndarray, memoryview, *bare), _visit_array),
        (np.flatiter, lambda v, *rest: _visit_array(v.base, *rest)),
        (_COLLECTIONS, lambda v, *rest: _visit_all(tuple(v), *rest)),
        (dict, lambda v, *rest: _visit_all(tuple(dict.values(v)), *rest)),
        (functools.partial, _visit_partial),
        (types.MethodType, lambda v, *rest: _visit_all((v.__func__, v.__self__), *rest)),
        (types.BuiltinMethodType, lambda v, *rest: _visit(v.__self__, *rest)),
        (types.FunctionType, lambda v, *_: _watch_function(v)),
        (type, lambda v, *_: _watch_class(v)),
        (type(_tool), lambda v, *rest: _visit(v.__wrapped__, *rest)),
    ]
    return next((visit for kinds, visit in rules if issubclass(kind, kinds)), None)


def _visit(value: Any, path: _Path | None, depth: int) -> None:
    if visit := _visitor(type(value)):
        visit(value, path, depth)


@_by_type
def _reader(kind: type, link: str | _Item) -> Callable[[Any], Any] | None:
    """How to follow a link from a value of this type. None if that would take running code."""
    if _visitor(kind) is _visit_array:
        return (lambda _: None) if link in _METADATA else None
    if isinstance(link, _Item):
        if kind in (tuple, list):
            return lambda v: v[link.key] if link.key in range(-len(v), len(v)) else None
        return (lambda v: v.get(link.key)) if kind is dict else None
    if issubclass(kind, type):
        return lambda v: _stored(v, link)
    if link == "__dict__" and kind.__dictoffset__:
        return vars
    member = inspect.getattr_static(kind, link, None)
    if hasattr(type(member), "__set__") or inspect.isroutine(member):
        if isinstance(member, _SLOTS):
            return lambda v: getattr(v, link, None)
        if not isinstance(member, functools.cached_property):
            return None
    if kind.__dictoffset__:
        return lambda v: v.__dict__[link] if link in v.__dict__ else _stored(kind, link)
    return lambda _: _stored(kind, link)


def _stored(kind: type, name: str) -> Any:
    _watch_class(kind)
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def _visit_attributes(value: Any, path: _Path, depth: int) -> None:
    # A field guards its own data.
    if not depth or is_field(value) or callable(value) or inspect.ismodule(value):
        return
    for name, member in inspect.getmembers_static(value):
        if not name.startswith("__"):
            held = getattr(value, name, None) if isinstance(member, _SLOTS) else member
            _visit(held, path, _DEPTH)
            _visit_attributes(held, path, depth - 1)


def _check(frame: types.FrameType, paths: Iterable[_Path]) -> None:
    local_values, named, reflects = None, [], False
    for path in paths:
        variable, is_local, links = path
        if is_local:
            # Each use of the attribute copies the variables.
            value = (local_values := local_values or frame.f_locals).get(variable)
        else:
            value = frame.f_globals.get(variable, frame.f_builtins.get(variable))
        for link in links:
            if not (read := _reader(type(value), link)):
                break
            value = read(value)
        if visit := _visitor(type(value)):
            visit(value, path, _DEPTH)
        named.append((value, path))
        reflects = reflects or id(value) in _REFLECTIVE
    for value, path in named if reflects else ():
        _visit_attributes(value, path, _DEPTH)


def _before_line(code: types.CodeType, line: int) -> Any:
    if not unfinished:
        with _lock:
            if not unfinished:
                _resting.append(code)
                sys.monitoring.set_local_events(_tool(), code, 0)
        return None
    if (paths := _watched[id(code)][1].get(line)) is None:
        return sys.monitoring.DISABLE
    if not thread.is_trusted:
        _check(sys._getframe(1), paths)
    return None


def rest_of_line() -> None:
    """Check what the user's line has yet to do, now that it has called for more work."""
    if (frame := recording.users_frame()) and (known := _watched.get(id(frame.f_code))):
        paths = known[1].get(frame.f_lineno, {})
        if later := [path for path, offset in paths.items() if offset > frame.f_lasti]:
            _check(frame, later)


def start(body: object) -> None:
    """Watch `body`. Its recording must be among the unfinished ones."""
    with _lock:
        while _resting:
            sys.monitoring.set_local_events(_tool(), _resting.pop(), _LINE)
    _visit(body, None, _DEPTH)
