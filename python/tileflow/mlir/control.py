"""Operations with regions: maps, loops, branches, tasklets and scopes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tileflow.mlir.builder import Block, Builder, OpenMap, Scalar, Value, names_of, quote, types_of
from tileflow.mlir.casts import common_type, convert
from tileflow.mlir.index import ONE, ZERO, Index
from tileflow.mlir.types import INDEX, DType


@contextmanager
def parallel(b: Builder, extents: Sequence[Index]) -> Iterator[list[Index]]:
    """A map over all the positions of an array."""
    indices = [b.value(INDEX, f"i{axis}", in_slice=True) for axis in range(len(extents))]
    varying = [(i, extent) for i, extent in zip(indices, extents, strict=True) if extent != 1]
    with parallel_over(b, varying):
        yield [ZERO if n == 1 else Index.of(i) for i, n in zip(indices, extents, strict=True)]


@contextmanager
def parallel_over(b: Builder, domain: Sequence[tuple[Value, Index]]) -> Iterator[None]:
    """A map that defines the given indices; or loops, if its body turns out to need an order."""
    if not domain:
        yield
        return
    indices = [index for index, _ in domain]
    extents = [extent.emit(b) for _, extent in domain]
    b.open_maps.append(OpenMap(indices))
    with b.inside(b.region()) as body:
        yield
    if not b.open_maps.pop().sequential:
        b.emit(f"df.map ({names_of(indices)}) in ({names_of(extents)})", body)
        return
    for index, extent in reversed(list(zip(indices, extents, strict=True))):
        with b.inside(b.region()) as outer:
            _emit_for(b, index, ZERO.emit(b), extent, ONE.emit(b), body)
        body = outer
    b.block.items.append(body)


@contextmanager
def loop(b: Builder, name: str, lower: Index, upper: Index, step: Index = ONE) -> Iterator[Index]:
    """An ascending loop."""
    index = b.value(INDEX, name)
    bounds = lower.emit(b), upper.emit(b), step.emit(b)
    with b.inside(b.region()) as body:
        yield Index.of(index)
    _emit_for(b, index, *bounds, body)


def _emit_for(
    b: Builder, index: Value, lower: Value, upper: Value, step: Value, body: Block
) -> None:
    b.emit(f"scf.for {index.name} = {lower.name} to {upper.name} step {step.name}", body)


def count(
    b: Builder,
    trips: Index,
    initial: Sequence[Value],
    body: Callable[[Value, list[Value]], Sequence[Value]],
) -> list[Value]:
    """Passes values through `body` `trips` times."""
    index, carried = b.value(INDEX, "trip"), _carriers(b, initial)
    header = f"scf.for {index.name} = {ZERO.emit(b).name} to {trips.emit(b).name}"
    header += f" step {ONE.emit(b).name}"
    if initial:
        header += f" iter_args({_bindings(carried, initial)}) -> ({types_of(initial)})"
    with b.inside(b.region()) as block:
        _terminate(b, "scf.yield", body(index, carried))
    results = _carriers(b, initial)
    b.emit(header, block, results=results)
    return results


def repeat(
    b: Builder,
    initial: Sequence[Value],
    condition: Callable[[list[Value]], Value],
    body: Callable[[list[Value]], Sequence[Value]],
) -> list[Value]:
    """Passes values through `body` for as long as `condition` holds."""
    tested, carried, results = (_carriers(b, initial) for _ in range(3))
    with b.inside(b.region()) as before:
        _terminate(b, f"scf.condition({condition(tested).name})", tested)
    with b.inside(b.region()) as after:
        if carried:
            after.label = f"^body({', '.join(f'{v.name}: {v.dtype.mlir}' for v in carried)}):"
        _terminate(b, "scf.yield", body(carried))
    bindings = f" ({_bindings(tested, initial)})" if initial else ""
    header = f"scf.while{bindings} : ({types_of(initial)}) -> ({types_of(initial)})"
    b.emit(header, before, " do", after, results=results)
    return results


@contextmanager
def when(b: Builder, condition: Value) -> Iterator[None]:
    """A branch with one side."""
    with b.inside(b.region()) as body:
        yield
    b.emit(f"scf.if {condition.name}", body)


class Branch:
    """An `scf.if`. Fill `then` and `otherwise`, and call `join`."""

    def __init__(self, b: Builder, condition: Value) -> None:
        self._b = b
        self._condition = condition
        self.then = b.region()
        self.otherwise = b.region()

    def join(self, pairs: Sequence[tuple[Scalar, Scalar]] = ()) -> list[Value]:
        """Gives a result for each pair of values from the two sides, in their common type."""
        b = self._b
        results = [b.value(common_type(*pair), from_data=_any_from_data(pair)) for pair in pairs]
        if results:
            for side, block in enumerate((self.then, self.otherwise)):
                with b.inside(block):
                    sides = zip(pairs, results, strict=True)
                    _terminate(b, "scf.yield", [convert(b, p[side], r.dtype) for p, r in sides])
        header = f"scf.if {self._condition.name}"
        header += f" -> ({types_of(results)})" if results else ""
        otherwise = (" else", self.otherwise) if self.otherwise.items else ()
        b.emit(header, self.then, *otherwise, results=results)
        return results


def choose(
    b: Builder, condition: Value, then: Callable[[], Scalar], otherwise: Callable[[], Scalar]
) -> Value:
    """A conditional expression that evaluates only the side it takes."""
    branch = Branch(b, condition)
    with b.inside(branch.then):
        first = then()
    with b.inside(branch.otherwise):
        second = otherwise()
    return branch.join([(first, second)])[0]


def tasklet(b: Builder, compute: Callable[[], Sequence[tuple[Scalar, DType]]]) -> list[Value]:
    """Groups the arithmetic of `compute`, which names each result and the type it should have."""
    with b.inside(b.region()) as body:
        yielded = [convert(b, scalar, dtype) for scalar, dtype in compute()]
        if not body.items or not yielded:
            return yielded
        _terminate(b, "df.yield", yielded)
    results = [b.value(value.dtype, from_data=value.from_data) for value in yielded]
    b.emit(f"df.tasklet -> {types_of(results)}", body, results=results)
    return results


@contextmanager
def scope(b: Builder) -> Iterator[None]:
    """A region that owns the transients declared in it."""
    with b.inside(b.region()) as body:
        yield
    b.emit("df.scope", body)


def require(b: Builder, condition: Value, message: str) -> None:
    """Makes the call fail with `message` unless `condition` holds."""
    b.emit(f"df.assert {condition.name}, {quote(message)}")


def require_equal(b: Builder, size: Index, other: Index, message: str) -> None:
    """Makes the call fail with `message` unless two sizes agree."""
    if size != other:
        require(b, size.emit(b).eq(other.emit(b)), message)


def _terminate(b: Builder, op: str, values: Sequence[Value]) -> None:
    b.emit(f"{op} {names_of(values)} : {types_of(values)}" if values else op)


def _carriers(b: Builder, initial: Sequence[Value]) -> list[Value]:
    # A loop's body may bring data into any value that it carries.
    return [b.value(value.dtype, from_data=True) for value in initial]


def _bindings(names: Sequence[Value], values: Sequence[Value]) -> str:
    return ", ".join(f"{n.name} = {v.name}" for n, v in zip(names, values, strict=True))


def _any_from_data(scalars: Sequence[Scalar]) -> bool:
    return any(isinstance(scalar, Value) and scalar.from_data for scalar in scalars)
