"""Conflicting writes, and reductions of whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tileflow.mlir import control, floats, ufuncs, views
from tileflow.mlir.arrays import Array, Position, copy, transient
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.casts import convert
from tileflow.mlir.index import Index
from tileflow.mlir.types import BOOL, FLOAT32, DType

#: The name of a ufunc, or any function of the old value and the new.
type Reduction = str | Callable[[Value, Scalar], Scalar]

# For each ufunc, its combiner on float, signed, unsigned and bool elements.
_COMBINERS = {
    "add": ("addf", "addi", "addi", "ori"),
    "subtract": ("addf", "addi", "addi", None),
    "multiply": ("mulf", "muli", "muli", "andi"),
    "maximum": ("maximumf", "maxs", "maxu", "ori"),
    "minimum": ("minimumf", "mins", "minu", "andi"),
    "fmax": ("maxnumf", "maxs", "maxu", "ori"),
    "fmin": ("minnumf", "mins", "minu", "andi"),
    "bitwise_and": (None, "andi", "andi", "andi"),
    "bitwise_or": (None, "ori", "ori", "ori"),
    "bitwise_xor": (None, "xori", "xori", "xori"),
    "logical_and": (None, None, None, "andi"),
    "logical_or": (None, None, None, "ori"),
    "logical_xor": (None, None, None, "xori"),
}


def is_commutative(ufunc: str) -> bool:
    """Whether `ufunc` is a combiner whose operands may change places."""
    return ufunc in _COMBINERS and ufunc != "subtract"


def _combiner(reduction: Reduction, dtype: DType) -> str | None:
    if not isinstance(reduction, str) or reduction not in _COMBINERS:
        return None
    if dtype.is_complex:
        return "addf" if reduction in ("add", "subtract") else None
    return _COMBINERS[reduction]["fiub".index(dtype.kind)]


def accumulate(array: Array, position: Position, scalar: Scalar, reduction: Reduction) -> None:
    """Combines a value into an element. Where no combiner serves, the maps around run in order."""
    b, root = array.builder, array.root
    combiner = _combiner(reduction, array.dtype) if array.dtype.mlir == root.dtype.mlir else None
    for shared in b.open_maps[root.depth :]:
        if combiner is None or shared.updates.setdefault(root, combiner) != combiner:
            shared.sequential = True
    if combiner is not None:
        value = convert(b, scalar, array.dtype)
        term = -value if reduction == "subtract" else value
        root.store(f"df.update {combiner}", array.locate(position), term)
    elif isinstance(reduction, str):
        array.write(position, ufuncs.call(b, reduction, array.read(position), scalar))
    else:
        array.write(position, reduction(array.read(position), scalar))


def overwrite(array: Array, position: Position, scalar: Scalar, *, maps: int) -> None:
    """Writes what an update has made of an element that it read.

    Each of the outermost `maps` runs in order, unless one subscript, the same in all updates of the
    array, gives each point its own elements.
    """
    root, subscripts = array.root, array.locate(position)
    for shared in array.builder.open_maps[root.depth : maps]:
        first = shared.indices[0]
        own = [
            next(((a, s) for a, s in enumerate(subscripts) if s.moves_only_with(i, first)), None)
            for i in shared.indices
        ]
        if None in own or shared.updates.setdefault(root, own) != own:
            shared.sequential = True
    array.write(position, scalar)


@contextmanager
def accumulator(result: Array, dtype: DType, sources: Sequence[Array]) -> Iterator[Array]:
    """Where to build up `result`: in place, unless that needs another type or harms a source."""
    if dtype == result.dtype and all(source.root is not result.root for source in sources):
        yield result
        return
    partial = transient(result.builder, f"{result.root.label}_partial", dtype, result.shape)
    yield partial
    copy(partial, result)


def sum_type(dtype: DType) -> DType:
    """A sum of 16-bit floats would soon stop growing."""
    return FLOAT32 if dtype.is_float and dtype.bits < 32 else dtype


def reduce(
    source: Array, axes: Sequence[int], result: Array, reduction: Reduction, initial: Scalar | None
) -> None:
    """Reduces `axes` away. Without an initial value, the old contents of `result` take part."""
    b = source.builder
    if source.dtype.is_complex and reduction in ("maximum", "minimum"):
        raise b.error(f"the {reduction} of a complex array is not supported; take that of its abs")
    kept = [axis for axis in range(source.rank) if axis not in axes]
    result = views.conformed(result, [source.shape[axis] for axis in kept])
    dtype = sum_type(result.dtype) if reduction == "add" else result.dtype
    if reduction in ("logical_and", "logical_or", "logical_xor"):
        dtype = BOOL
    with accumulator(result, dtype, [source]) as partial:
        if initial is not None:
            partial.fill(initial)
        elif partial is not result:
            copy(result, partial)
        with control.parallel(b, source.shape) as position:
            accumulate(partial, [position[axis] for axis in kept], source.read(position), reduction)


def require_elements(source: Array, axes: Sequence[int], operation: str) -> None:
    """Fails the call if an axis is empty, as NumPy does where there is no identity."""
    for axis in axes:
        size = source.shape[axis]
        if size.constant is None or size.constant < 1:
            message = f"cannot take the {operation} of an empty axis"
            control.require(source.builder, size.emit(source.builder) > 0, message)


def find_extreme(source: Array, axis: int, result: Array, reduction: str) -> None:
    """`argmax` for "maximum" and `argmin` for "minimum": the first extreme, or the first NaN."""
    b, dtype = source.builder, source.dtype
    require_elements(source, [axis], f"arg{reduction[:3]}")

    def without_axis(position: Position) -> list[Index]:
        return [*position[:axis], *position[axis + 1 :]]

    extreme = transient(b, reduction, dtype, without_axis(source.shape))
    worst = dtype.lowest if reduction == "maximum" else dtype.highest
    reduce(source, [axis], extreme, reduction, worst)
    result = views.conformed(result, extreme.shape)
    result.fill(result.dtype.highest)
    with control.parallel(b, source.shape) as position:
        element = source.read(position)
        found = element.eq(extreme.read(without_axis(position)))
        if dtype.is_float:
            found = found | floats.isnan(element)
        here = convert(b, position[axis].emit(b), result.dtype)
        candidate = found.select(here, result.dtype.highest)
        accumulate(result, without_axis(position), candidate, "minimum")
