"""A program's fields as a graph, in which each is a function of the position.

A local dimension is a dimension like any other, so a list of neighbours needs no form of its own.
Equal expressions are one node, and what involves no field is computed at once, on the host.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from gt4py.next.common import Dimension, DimensionKind

from tileflow.gt4py import arithmetic
from tileflow.gt4py.fields import Field
from tileflow.mlir.builder import Builder, Location, Number, Value
from tileflow.mlir.casts import convert, to_index, to_scalar
from tileflow.mlir.index import Index
from tileflow.mlir.types import BOOL, INDEX, INT32, INT64, DType


@dataclass(frozen=True)
class Uniform:
    """The same number everywhere. An integer that may bound a domain stays a polynomial."""

    value: Value | Index


@dataclass(frozen=True)
class Read:
    """An argument or a connectivity."""

    field: Field


@dataclass(frozen=True)
class Position:
    """The index along `dim`."""

    dim: Dimension


@dataclass(frozen=True)
class Side:
    """Whether the index along `dim` is below `bound`, or else whether it is not."""

    dim: Dimension
    bound: Index
    is_below: bool


@dataclass(frozen=True)
class Apply:
    """One of `arithmetic.NAMES`."""

    name: str


@dataclass(frozen=True)
class Convert:
    """The operand, in the node's type and repeated along the node's dimensions."""


@dataclass(frozen=True)
class Select:
    """The second operand where the first holds, and else the third."""


@dataclass(frozen=True)
class Branch:
    """As `Select`, but reads nothing for the operand that it discards."""


@dataclass(frozen=True)
class Shift:
    """The operand where its index along `dim` is that along `source` plus `distance`."""

    dim: Dimension
    source: Dimension
    distance: int


@dataclass(frozen=True)
class Slot:
    """The operand at one index of a local dimension."""

    dim: Dimension
    index: int


@dataclass(frozen=True)
class Gather:
    """The first operand where its index along `dim` is the second."""

    dim: Dimension


@dataclass(frozen=True, eq=False)
class Carry:
    """What a scan gave at the level before."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Has the next value of each carry as an operand, and is the operand of `Item`s."""

    axis: Dimension
    is_forward: bool
    carries: tuple[Node, ...]
    initial: tuple[Node, ...]


@dataclass(frozen=True)
class Item:
    """One result of a scan."""

    index: int


type Op = (
    Uniform | Read | Position | Side | Apply | Convert | Select | Branch | Shift | Slot | Gather
    | Carry | Scan | Item
)  # fmt: skip


class Node:
    """A field. It may be defined along more dimensions than the `dims` along which it varies."""

    def __init__(
        self,
        op: Op,
        operands: Sequence[Node],
        dtype: DType,
        dims: frozenset[Dimension],
        location: Location,
    ) -> None:
        self.op = op
        self.operands = tuple(operands)
        self.dtype = dtype
        self.dims = dims
        self.location = location
        #: The name of the first variable that held it.
        self.label = ""
        #: Whether it depends on an array.
        self.reads: bool = isinstance(op, Read | Scan) or any(n.reads for n in operands)
        self.shifts: bool = isinstance(op, Shift) or any(n.shifts for n in operands)
        #: Whether it has a value only within the loop of a scan.
        self.is_carried: bool = isinstance(op, Carry) or (
            not isinstance(op, Scan) and any(n.is_carried for n in operands)
        )
        #: The branches that it depends on.
        self.branches: frozenset[Node] = frozenset().union(
            *(n.branches | {n} if isinstance(n.op, Branch) else n.branches for n in operands)
        )

    @property
    def constant(self) -> Number | None:
        """The value, if it is known now."""
        return self.op.value.constant if isinstance(self.op, Uniform) else None

    @property
    def local_dims(self) -> frozenset[Dimension]:
        """Those of `dims` that count neighbours."""
        return frozenset(dim for dim in self.dims if dim.kind == DimensionKind.LOCAL)


def _dims_of(nodes: Iterable[Node]) -> frozenset[Dimension]:
    return frozenset().union(*(node.dims for node in nodes))


class Graph:
    """Makes nodes, at the builder's location."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._nodes: dict[Hashable, Node] = {}

    @property
    def nodes(self) -> list[Node]:
        """All of them, each after its operands."""
        return list(self._nodes.values())

    def _make(
        self, op: Op, operands: Sequence[Node], dtype: DType, dims: Iterable[Dimension] = ()
    ) -> Node:
        key = op, tuple(operands), dtype, frozenset(dims)
        if key not in self._nodes:
            self._nodes[key] = Node(*key, self._b.location)
        return self._nodes[key]

    def uniform(self, given: Value | Index | Number, dtype: DType) -> Node:
        """A scalar, converted to `dtype`."""
        if isinstance(given, Value) and given.dtype in (INT32, INT64, INDEX):
            fits = dtype in (INT32, INT64) and given.dtype in (dtype, INDEX)
            given = to_index(self._b, given) if fits else given
        if isinstance(given, Index) and given.constant is None and dtype in (INT32, INT64):
            return self._make(Uniform(given), (), dtype)
        return self._make(Uniform(convert(self._b, to_scalar(self._b, given), dtype)), (), dtype)

    def value_of(self, node: Node) -> Value:
        """A uniform node's value."""
        assert isinstance(node.op, Uniform)
        return convert(self._b, to_scalar(self._b, node.op.value), node.dtype)

    def index_of(self, node: Node) -> Index:
        """A uniform node's value, as the bound of a domain."""
        if not isinstance(node.op, Uniform) or not node.dtype.is_integer:
            raise self._b.error("the bound of a domain must be an integer scalar")
        return to_index(self._b, node.op.value)

    def read(self, field: Field) -> Node:
        """The elements of an array."""
        return self._make(Read(field), (), field.array.dtype, field.dims)

    def position(self, dim: Dimension) -> Node:
        """The index along `dim`."""
        return self._make(Position(dim), (), INDEX, [dim])

    def side(self, dim: Dimension, bound: Index, *, is_below: bool) -> Node:
        """Half of the grid, as a mask."""
        return self._make(Side(dim, bound, is_below), (), BOOL, [dim])

    def apply(self, name: str, *operands: Node) -> Node:
        """An elementwise function."""
        dtype = arithmetic.result_type(name, [node.dtype for node in operands])
        if not all(isinstance(node.op, Uniform) for node in operands):
            return self._make(Apply(name), operands, dtype, _dims_of(operands))
        known = [(node.constant, node.dtype) for node in operands if node.constant is not None]
        if len(known) == len(operands) and (folded := arithmetic.fold(name, known)) is not None:
            return self.uniform(folded, dtype)
        if dtype in (INT32, INT64) and name in ("plus", "minus"):
            left, right = map(self.index_of, operands)
            return self.uniform(left + right if name == "plus" else left - right, dtype)
        values = [self.value_of(node) for node in operands]
        return self.uniform(arithmetic.emit(name, values, dtype), dtype)

    def convert(self, node: Node, dtype: DType, along: Iterable[Dimension] = ()) -> Node:
        """`node` in another type. It gets the local dimensions of `along`, for a sum to find."""
        dims = node.dims | {dim for dim in along if dim.kind == DimensionKind.LOCAL}
        if (node.dtype, node.dims) == (dtype, dims):
            return node
        if isinstance(node.op, Uniform) and not dims:
            return self.uniform(self.value_of(node), dtype)
        return self._make(Convert(), [node], dtype, dims)

    def choose(self, condition: Node, then: Node, otherwise: Node, *, is_lazy: bool) -> Node:
        """`then` where `condition` holds. Only if `is_lazy` may the other lie outside its field."""
        dtype = arithmetic.result_type("", [then.dtype, otherwise.dtype])
        operands = [condition, self.convert(then, dtype), self.convert(otherwise, dtype)]
        dims = _dims_of(operands)
        if condition.constant is not None:
            return self.convert(then if condition.constant else otherwise, dtype, dims)
        if all(isinstance(node.op, Uniform) for node in operands):
            mask, first, second = map(self.value_of, operands)
            return self.uniform(mask.select(first, second), dtype)
        is_lazy = is_lazy and (then.reads or otherwise.reads) and not condition.local_dims
        return self._make(Branch() if is_lazy else Select(), operands, dtype, dims)

    def shift(self, node: Node, dim: Dimension, source: Dimension, distance: int) -> Node:
        """`node` at a fixed distance."""
        if dim not in node.dims or (dim == source and not distance):
            return node
        dims = node.dims - {dim} | {source}
        return self._make(Shift(dim, source, distance), [node], node.dtype, dims)

    def slot(self, node: Node, dim: Dimension, index: int) -> Node:
        """`node` for one neighbour."""
        return self._make(Slot(dim, index), [node], node.dtype, node.dims - {dim})

    def gather(self, node: Node, dim: Dimension, index: Node) -> Node:
        """`node` at an index that comes from data."""
        if dim not in node.dims:
            return self.convert(node, node.dtype, index.dims)
        return self._make(Gather(dim), [node, index], node.dtype, node.dims - {dim} | index.dims)

    def carry(self, dtype: DType, axis: Dimension, inputs: Sequence[Node]) -> Node:
        """A new state for a scan over `inputs`."""
        return self._make(Carry(), (), dtype, _dims_of(inputs) | {axis})

    def scan(self, scan: Scan, results: Sequence[Node]) -> list[Node]:
        """The value of each carry at each level."""
        results = [self.convert(r, c.dtype) for r, c in zip(results, scan.carries, strict=True)]
        dims = _dims_of(results) | scan.carries[0].dims
        whole = self._make(scan, results, BOOL, dims)
        return [self._make(Item(i), [whole], node.dtype, dims) for i, node in enumerate(results)]
