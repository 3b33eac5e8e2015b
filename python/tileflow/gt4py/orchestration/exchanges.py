"""Halo exchanges of fields: a `Halo`'s, and those of any `ExchangeRuntime` of ICON4Py."""

from __future__ import annotations

import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gt4py.next.common import Dimension

import tileflow.halo  # noqa: F401 (From now on, an uncaught error ends all ranks.)
from tileflow import ranks
from tileflow.errors import ArgumentError
from tileflow.gt4py.orchestration import buffers, recording, watch
from tileflow.gt4py.orchestration.marks import fields_in
from tileflow.gt4py.orchestration.recording import ICON4PY_EXCHANGES, Recording, thread
from tileflow.gt4py.spans import span_of


class Exchange:
    """An exchange that has been started. It is also an `ExchangeResult` of ICON4Py."""

    def __init__(self, wait: Callable[[], None]) -> None:
        self._wait: Callable[[], None] | None = wait

    def wait(self) -> None:
        """Return once the halos have arrived."""
        wait, self._wait = self._wait, None
        if wait:
            wait()

    def finish(self, stream: object = None) -> None:
        """Wait. All of a unit's work is on one stream."""
        self.wait()

    def is_ready(self) -> bool:
        """Wait, as ICON4Py does on a GPU, so that timing cannot steer the body."""
        self.wait()
        return True


@dataclass(frozen=True, eq=False)
class Halo:
    """The points of a dimension that are copies of other ranks' points.

    Attributes:
        dim: The dimension, which must be the first of each field.
        handler: A `tileflow.halo.Handler`, or an `ExchangeRuntime` of ICON4Py.
        owned: The number of points that come before the halo.
        current: For fields whose exchanges the compiler places: their halos are up to date when
            the orchestrated function is called, and must be when it returns.
    """

    dim: Dimension
    handler: Any
    owned: int
    _: KW_ONLY
    current: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.dim, Dimension):
            raise ArgumentError(f"dim is {self.dim!r}, but must be a Dimension of GT4Py")
        has_methods = all(hasattr(self.handler, method) for method in ("start", "wait"))
        if not (has_methods or _is_runtime(self.handler)):
            raise ArgumentError(
                f"handler is a {type(self.handler).__name__}, but must be a "
                "tileflow.halo.Handler or an ExchangeRuntime of ICON4Py"
            )
        if not hasattr(self.owned, "__index__") or self.owned < 0:
            raise ArgumentError(f"owned is {self.owned!r}, but must be an integer from 0 on")

    def start(self, *fields: Any) -> Exchange:
        """Begin to bring the halos of `fields` up to date."""
        _check_fields(fields, self.dim, self.owned)
        if thread.recording and self._is_needed:
            return _note(thread.recording, self._route(), fields, operator.index(self.owned))
        if _is_runtime(self.handler):
            return Exchange(self.handler.start(self.dim, *fields).finish)
        handle = self.handler.start([field.ndarray for field in fields])
        return Exchange(functools.partial(self.handler.wait, handle))

    def exchange(self, *fields: Any) -> None:
        """Bring the halos of `fields` up to date."""
        self.start(*fields).wait()

    @property
    def _is_needed(self) -> bool:
        return not _is_runtime(self.handler) or self.handler.get_size() > 1

    def _route(self) -> Any:
        return _Route(self.handler, self.dim) if _is_runtime(self.handler) else self.handler


def declare(active: Recording, field: Any, region: Halo) -> None:
    """Leave the exchanges of `field` to the compiler."""
    _check_fields([field], region.dim, region.owned)
    if region._is_needed:
        owned = operator.index(region.owned)
        active.mark_halo(field, region._route(), owned, current=region.current)


def _check_fields(fields: Sequence[Any], dim: Dimension, owned: int) -> None:
    for field in fields or [None]:
        dims = getattr(getattr(field, "domain", None), "dims", None)
        if dims is None:
            problem = f"is of a {type(field).__name__}, but needs a field of GT4Py"
        elif dims[:1] != (dim,) or field.shape[0] < owned:
            problem = f"is of a field on {field.domain}, which does not begin with that dimension"
            problem += f" and at least {owned} points" if owned else ""
        else:
            continue
        raise ArgumentError(f"{recording.users_line()}: the exchange along {dim.value} {problem}")


def _note(active: Recording, handler: Any, fields: Sequence[Any], owned: int | None) -> Exchange:
    step = active.start(handler, fields, owned)
    watch.rest_of_line()
    return Exchange(functools.partial(active.wait, step))


def _is_runtime(handler: object) -> bool:
    return (
        getattr(sys.modules.get(ICON4PY_EXCHANGES), "ExchangeRuntime", None)
        in type(handler).__mro__
    )


@dataclass(frozen=True, eq=False)
class _Route:
    """An `ExchangeRuntime`, along one dimension."""

    runtime: Any
    dim: Dimension

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Route) and self.runtime is other.runtime and self.dim == other.dim

    def __hash__(self) -> int:
        return hash(self.dim)


class _RuntimeHandler:
    """Gives a runtime the fields that it was called with, for which GHEX keeps its patterns."""

    def __init__(self, route: _Route, fields: Sequence[Any]) -> None:
        self._route = route
        self._fields = fields

    @property
    def communicator(self) -> Any:
        world = ranks.world()
        spans_world = world and world.size == self._route.runtime.get_size()
        return getattr(self._route.runtime, "communicator", world if spans_world else None)

    def start(self, arrays: Sequence[Any], /) -> tuple[Any, dict[str, Any]]:
        on_gpu = hasattr(arrays[0], "__cuda_array_interface__")
        stream = {"stream": sys.modules["cupy"].cuda.get_current_stream()} if on_gpu else {}
        return self._route.runtime.start(
            self._route.dim, *map(self._field, arrays), **stream
        ), stream

    def wait(self, handle: tuple[Any, dict[str, Any]], /) -> None:
        result, stream = handle
        result.finish(**stream)

    def _field(self, array: Any) -> Any:
        """The array itself is a buffer, which a runtime takes too."""
        span = span_of(array)
        for field in self._fields:
            buffer = buffers.buffer_of(field)
            if buffer.span == span and buffer.layout.shape == array.shape:
                return field
        return array


def handlers_of(finished: Recording) -> list[Any]:
    """The handlers that the unit of a recording takes."""
    return [
        _RuntimeHandler(handler, finished.fields) if isinstance(handler, _Route) else handler
        for handler in finished.handlers
    ]


def _wrap_start(plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def start(runtime: Any, /, dim: Dimension, *fields: Any, **options: Any) -> Any:
        if not thread.recording or not fields:
            return plain(runtime, dim, *fields, **options)
        _check_fields(fields, dim, 0)
        return _note(thread.recording, _Route(runtime, dim), fields, _owned(runtime, dim))

    return start


def _owned(runtime: Any, dim: Dimension) -> int | None:
    """The number of points before the halo, if the runtime keeps its decomposition as GHEX's."""
    if (decomposition := getattr(runtime, "_decomposition_info", None)) is None:
        return None
    known = vars(runtime).setdefault("_tileflow_owned", {})
    if dim not in known:
        mask = decomposition.owner_mask(dim)
        known[dim] = count if mask[: (count := int(mask.sum()))].all() else None
    owned: int | None = known[dim]
    return owned


_wrapped: set[type] = set()


def intercept_runtimes() -> None:
    """Have each class of ICON4Py's runtimes note its exchanges. On one node there are none."""
    if (definitions := sys.modules.get(ICON4PY_EXCHANGES)) is None:
        return
    pending = definitions.ExchangeRuntime.__subclasses__()
    while pending:
        kind = pending.pop()
        pending += kind.__subclasses__()
        if kind not in _wrapped and kind is not definitions.SingleNodeExchange:
            _wrapped.add(kind)
            if "start" in vars(kind):
                kind.start = _wrap_start(kind.start)


class _Plain(threading.local):
    regions: tuple[tuple[Any, Halo], ...] = ()


_plain = _Plain()


@contextmanager
def without_compiler(regions: Sequence[tuple[Any, Halo]]) -> Iterator[None]:
    """With orchestration off, exchange the fields at once, and after each program that has them."""
    for field, region in regions:
        region.exchange(field)
    outer, _plain.regions = _plain.regions, (*_plain.regions, *regions)
    try:
        yield
    finally:
        _plain.regions = outer


def follow_program(args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Make the exchanges that `without_compiler` promises."""
    if not _plain.regions:
        return
    given = [field for value in (*args, *kwargs.values()) for field in fields_in(value)]
    for field, region in _plain.regions:
        span = buffers.buffer_of(field).span
        if any(buffers.buffer_of(other).span.meets(span) for other in given):
            region.exchange(field)
