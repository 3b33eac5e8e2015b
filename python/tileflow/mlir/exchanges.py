"""Halo exchanges. Their `handler` is an argument that `Function.add_handler` gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tileflow.mlir.arrays import Memref
from tileflow.mlir.builder import Value
from tileflow.mlir.index import Index
from tileflow.mlir.types import INT64


@dataclass(frozen=True)
class Pending:
    """An exchange that has been started."""

    handle: Value
    arrays: tuple[Memref, ...]


def declare_halo(
    array: Memref, handler: Value, owned: Index, axis: int = 0, *, current: bool = False
) -> None:
    """States that along `axis`, the points from `owned` on are copies of other ranks' points.

    The compiler then places and drops the array's exchanges. Declare it before the array's first
    use, in the region that holds the array, and with one `owned` for all arrays of a handler.
    With `current`, the caller passes an up-to-date halo and gets one back.
    """
    b = array.builder
    size = owned.emit(b).name
    flag = " current" if current else ""
    b.emit(f"df.halo {array.name} dim {axis} from {size} via {handler.name}{flag} : {array.type}")


def start(handler: Value, arrays: Sequence[Memref], owned: Index | None = None) -> Pending:
    """Starts an exchange along the first axis of `arrays`. Its `wait` must be in the same region.

    Given `owned`, work that reads only the points before it may run during the exchange.
    """
    b = handler.builder
    if not arrays:
        raise b.error("an exchange needs at least one array")
    pending = Pending(b.value(INT64, "exchange"), tuple(dict.fromkeys(arrays)))
    names, types = _listed(pending.arrays)
    bound = "" if owned is None else f" owned {owned.emit(b).name}"
    b.emit(f"df.exchange_start {handler.name}({names}){bound} : {types}", results=[pending.handle])
    return pending


def wait(pending: Pending) -> None:
    """Waits until the halos have arrived. Each exchange is awaited exactly once."""
    names, types = _listed(pending.arrays)
    pending.handle.builder.emit(f"df.exchange_wait {pending.handle.name}({names}) : {types}")


def _listed(arrays: Sequence[Memref]) -> tuple[str, str]:
    return ", ".join(array.name for array in arrays), ", ".join(array.type for array in arrays)
