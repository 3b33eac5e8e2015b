"""A GT4Py program, with all that is known of it before there are arguments."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gt4py.next import backend, common
from gt4py.next.iterator import ir as itir
from gt4py.next.otf import arguments, definitions
from gt4py.next.type_system import type_specifications as ts

from tileflow.errors import CompileError
from tileflow.mlir import types
from tileflow.mlir.builder import Location
from tileflow.mlir.types import DType

type Tree[T] = T | tuple[Tree[T], ...]
type Path = tuple[str, *tuple[int, ...]]
"""A parameter's name, and then the position in each tuple that holds the element."""


def leaves[T](tree: Tree[T]) -> Iterator[T]:
    """The elements of nested tuples, from left to right."""
    if isinstance(tree, tuple):
        for branch in tree:
            yield from leaves(branch)
    else:
        yield tree


def in_memory_order(dims: Iterable[common.Dimension]) -> list[common.Dimension]:
    """From the largest stride to the least, as the backends' allocators lay fields out."""
    kinds = [common.DimensionKind[kind] for kind in ("HORIZONTAL", "VERTICAL", "LOCAL")]
    return sorted(dims, key=lambda dim: (kinds.index(dim.kind), dim.value), reverse=True)


@dataclass(frozen=True)
class FieldType:
    """The type of a field, whose array has an axis for each dimension."""

    dims: tuple[common.Dimension, ...]
    dtype: DType

    def __str__(self) -> str:
        return f"Field[[{', '.join(dim.value for dim in self.dims)}], {self.dtype.name}]"


@dataclass(frozen=True)
class TableType:
    """The type of a connectivity, whose `dims` are its source and its local dimension."""

    field: FieldType
    codomain: common.Dimension
    neighbors: int
    skip_value: int | None

    @staticmethod
    def of(connectivity: Any) -> TableType:
        """The type of an entry of an offset provider, or of an offset provider type."""
        given = getattr(connectivity, "__gt_type__", lambda: connectivity)()
        dtype = types.BY_NAME[given.dtype.scalar_type.__name__]
        skip_value = None if given.skip_value is None else int(given.skip_value)
        field = FieldType(tuple(given.domain), dtype)
        return TableType(field, given.codomain, int(given.max_neighbors), skip_value)


@dataclass(frozen=True, eq=False)
class PreparedProgram:
    """What `emission.emit` takes. It can be pickled, and holds no array.

    Attributes:
        parameters: The type of each parameter, in order. A static one is still listed, but its
            argument is ignored. A named collection is a tuple.
        tables: The connectivities that the program may need, by their key in the offset provider.
        written: The fields that the program writes.
    """

    gtir: itir.Program
    location: Location
    parameters: Mapping[str, Tree[FieldType | DType]]
    tables: Mapping[str, TableType]
    written: frozenset[Path]
    scan_axis: common.Dimension | None

    @property
    def name(self) -> str:
        """The name of the user's function."""
        return str(self.gtir.id)

    @property
    def reads_first(self) -> bool:
        """Whether it is one call of a field operator, which reads all before it writes."""
        return [type(statement) for statement in self.gtir.body] == [itir.SetAt]

    @functools.cached_property
    def key(self) -> str:
        """A digest that is the same, in any process, for programs that emit the same text."""
        places = [str(location_of(node)) for node in _nodes(self.gtir, itir.FunCall)]
        facts = [self.gtir, places, self.parameters, self.tables, self.scan_axis]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, PreparedProgram) and self.key == other.key)

    def __hash__(self) -> int:
        return hash(self.key)


def prepare(program: Any, offset_provider: Mapping[str, Any], **static: Any) -> PreparedProgram:
    """Prepare a `@gtx.program`, whatever its backend.

    Args:
        program: The decorated function.
        offset_provider: Connectivities, or their types. Only the types are read.
        static: The values of static parameters. Giving `emit` a Python number does as much.
    """
    declared = program.past_stage.past_node.params
    descriptors = {p.id: arguments.StaticArg(static[p.id]) for p in declared if p.id in static}
    contexts = {arguments.StaticArg: descriptors} if static else {}
    args = arguments.CompileTimeArgs(tuple(p.type for p in declared), {}, {}, None, contexts)
    source = definitions.ConcreteProgramDef(data=program.past_stage, args=args)
    return prepare_lowered(backend.DEFAULT_TRANSFORMS(source), offset_provider)


def prepare_lowered(lowered: Any, offset_provider: Mapping[str, Any]) -> PreparedProgram:
    """Prepare the `CompilableProgramDef` that GT4Py hands to a backend."""
    gtir = lowered.data
    location = location_of(gtir) or Location(str(gtir.id), 0)
    given = zip(gtir.params, (*lowered.args.args, *lowered.args.kwargs.values()), strict=True)
    parameters = {str(p.id): _type_of(type_, f"{location}: '{p.id}'") for p, type_ in given}

    named = {offset.value for offset in _nodes(gtir, itir.OffsetLiteral)}
    fields = [t for kind in parameters.values() for t in leaves(kind) if isinstance(t, FieldType)]
    dims = {dim.value for field in fields for dim in field.dims}
    dims |= {axis.value for axis in _nodes(gtir, itir.AxisLiteral)}
    offered = {
        name: TableType.of(entry)
        for name, entry in sorted(offset_provider.items())
        if common.is_neighbor_table(entry) or isinstance(entry, common.NeighborConnectivityType)
    }
    # A sum over a sparse field skips what the table of its local dimension skips.
    tables = {n: t for n, t in offered.items() if n in named or t.field.dims[1].value in dims}

    paths = {name: _paths((name,), type_) for name, type_ in parameters.items()}
    targets = (_select(statement.target, paths) for statement in _nodes(gtir, itir.SetAt))
    written = frozenset(leaf.path for target in targets for leaf in leaves(target))
    return PreparedProgram(gtir, location, parameters, tables, written, lowered.args.column_axis)


def location_of(node: itir.Node) -> Location | None:
    """The place in the user's source that a node came from, if GT4Py has kept it."""
    place = node.location
    return Location(place.filename, place.line, place.column) if place else None


def dtype_of(scalar: ts.ScalarType) -> DType:
    """The type of one of GT4Py's numbers."""
    return types.BY_NAME[scalar.kind.name.lower()]


def _type_of(given: ts.TypeSpec, what: str) -> Tree[FieldType | DType]:
    if isinstance(given, ts.TupleType):
        return tuple(_type_of(element, what) for element in given.types)
    if isinstance(given, ts.FieldType) and isinstance(given.dtype, ts.ScalarType):
        return FieldType(tuple(given.dims), dtype_of(given.dtype))
    if isinstance(given, ts.ScalarType) and given.kind != ts.ScalarKind.STRING:
        return dtype_of(given)
    raise CompileError(f"{what} has type {given}, but must be a field, a number or a tuple of them")


def _nodes(root: itir.Node, kind: type) -> Iterator[Any]:
    """The nodes of one kind. Eve's own walk is many times slower."""
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, kind):
            yield node
        for name in _CHILDREN.get(type(node), ()):
            child = getattr(node, name)
            pending += child if isinstance(child, list) else [child]


_CHILDREN = {
    itir.Program: ("function_definitions", "body"),
    itir.FunctionDefinition: ("expr",),
    itir.SetAt: ("expr", "domain"),
    itir.Lambda: ("expr",),
    itir.FunCall: ("fun", "args"),
}


@dataclass(frozen=True)
class _Element:
    path: Path


def _paths(path: Path, type_: Tree[object]) -> Tree[_Element]:
    if isinstance(type_, tuple):
        return tuple(_paths((*path, i), element) for i, element in enumerate(type_))
    return _Element(path)


def _select(target: itir.Expr, paths: Mapping[str, Any]) -> Any:
    """The elements that a statement's target names."""
    if isinstance(target, itir.SymRef):
        return paths[target.id]
    if target.fun.id == "tuple_get":
        return _select(target.args[1], paths)[int(target.args[0].value)]
    return tuple(_select(element, paths) for element in target.args)
