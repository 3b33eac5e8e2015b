"""Refuses writes that are lost because DaCe makes a copy where NumPy gives a view."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dace import data
from dace.frontend.python.newast import ProgramVisitor
from dace.sdfg.nodes import AccessNode
from dace.sdfg.state import SDFGState

from tileflow.dace import locations, sharing
from tileflow.mlir.builder import Location

_SPLITS = ("array_split", "dsplit", "hsplit", "split", "vsplit")
_NAMES = ("T", "flip", "imag", "real", "rot90", "transpose", *_SPLITS)
_IS_WRITTEN, _IS_FOLLOWED = "tileflow_is_written", "tileflow_is_followed"
_IS_DROPPED, _COPIES = "tileflow_is_dropped", "tileflow_copies"


class _Copy(NamedTuple):
    """It holds descriptors, because DaCe renames arrays at the end of a parse."""

    array: data.Data
    source: data.Data
    view: ast.AST
    #: The accesses that had been parsed when the copy was complete.
    earlier: set[AccessNode]


def mark(function: ast.FunctionDef) -> None:
    """Notes the views that are the target of a statement, and those to follow through the parse.

    DaCe writes the new value of a variable over its old one, so such a one is not followed,
    and neither is one that gives it a value.
    """
    statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt)]
    rebound = {name for name, count in Counter(sharing.bound(function)).items() if count > 1}
    rebound |= {
        value.id
        for statement in statements
        for target, value in sharing.assigned(statement)
        if isinstance(value, ast.Name) and isinstance(target, ast.Name) and target.id in rebound
    }
    for statement in statements:
        for target in sharing.written(statement):
            _mark_written(target)
        is_followed = rebound.isdisjoint(sharing.bound(statement))
        for node in filter(_name, ast.walk(statement)):
            setattr(node, _IS_FOLLOWED, is_followed)
            setattr(node, _IS_DROPPED, isinstance(statement, ast.Expr))


def _mark_written(target: ast.expr) -> None:
    setattr(target, _IS_WRITTEN, True)
    match target:
        case ast.Subscript(base) | ast.Attribute(base) | ast.Call(ast.Attribute(base)):
            _mark_written(base)


def _name(node: ast.AST) -> str | None:
    """The name of what gives a view in NumPy, and may give a copy in DaCe."""
    match node:
        case ast.Call(ast.Attribute(_, "einsum"), [ast.Constant(text), _]):
            return None if _sums(str(text)) else "einsum"
        case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name)) if name in _NAMES:
            return name
    return None


def _sums(subscripts: str) -> bool:
    given, arrow, kept = subscripts.partition("->")
    letters = filter(str.isalpha, given)
    return any(letter not in kept if arrow else given.count(letter) > 1 for letter in letters)


def noted(visitor: ProgramVisitor, node: ast.AST, parse: Callable[[], Any]) -> Any:
    """What `parse` makes of a node, which `check` gets to know if it is the copy of a view."""
    if not _name(node):
        return parse()
    arrays, result = set(visitor.sdfg.arrays), parse()
    names, accesses = result if isinstance(result, list) else [result], dict(_accesses(visitor))
    for access, state in accesses.items():
        if access.data in arrays or access.data not in names:
            continue
        if not (array := access.desc(state)).transient or isinstance(array, data.View):
            continue
        if hasattr(node, _IS_WRITTEN):
            raise _refusal(visitor, node)
        # A scalar is no view, and the body of a map has a name for each access to the source.
        if getattr(node, _IS_FOLLOWED, False) and array.total_size != 1 and not visitor.map_symbols:
            ends = (edge.src for edge in state.edge_bfs(access, reverse=True))
            if source := next((end for end in ends if isinstance(end, AccessNode)), None):
                copy = _Copy(array, _storage(visitor, source.data), node, set(accesses))
                vars(visitor).setdefault(_COPIES, []).append(copy)
    return result


def check(visitor: ProgramVisitor) -> None:
    """Refuses a parsed function that writes a copy, and cannot be writing that back."""
    copies = getattr(visitor, _COPIES, ())
    accesses = list(_accesses(visitor)) if copies else []

    def writes(array: data.Data, earlier: set[AccessNode]) -> list[bool]:
        """For each later access to an array, whether it writes."""
        later = ((node, state) for node, state in accesses if node not in earlier)
        return [_is_written(state, node) for node, state in later if node.desc(state) is array]

    for array, source, view, earlier in copies:
        uses = writes(source, earlier)
        may_return = any(uses) and not getattr(view, _IS_DROPPED)
        if any(writes(array, earlier)) and (uses or not source.transient) and not may_return:
            raise _refusal(visitor, view)


def _refusal(visitor: ProgramVisitor, view: Any) -> ValueError:
    error = ValueError(
        f"the program writes to `{_name(view)}` of an array, which is a copy here; write to the "
        "array itself or to a slice of it, or add `.copy()` if a copy is meant"
    )
    setattr(error, locations.OF_ERROR, Location(visitor.filename, view.lineno))
    return error


def _accesses(visitor: ProgramVisitor) -> Iterator[tuple[AccessNode, SDFGState]]:
    for state in visitor.sdfg.states():
        yield from ((access, state) for access in state.data_nodes())


def _is_written(state: SDFGState, access: AccessNode) -> bool:
    """A write to a reshape does not count, because NumPy may copy for that."""
    shape = access.desc(state.sdfg).shape
    for edge in state.in_edges(access):
        if edge.src_conn != "views":
            return True
        shown = edge.src.desc(state.sdfg).shape
        is_reshape = shown != shape and math.prod(shown) == math.prod(shape)
        if not is_reshape and _is_written(state, edge.src):
            return True
    return False


def _storage(visitor: ProgramVisitor, name: str) -> data.Data:
    while name in visitor.views:
        name = visitor.views[name][0]
    return visitor.sdfg.arrays[name]
