"""Has DaCe's parser give an assignment to a variable the meaning that it has in Python.

DaCe makes `b = a` a second name for the storage of `a`, and gives a variable the type of its first
value for good, so that `s = 0` makes `s += 0.5` do nothing.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import dace
import numpy
from dace import data, symbolic
from dace.frontend.python.common import DaceSyntaxError
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import copied_views, effects, locations, promotion, sharing
from tileflow.dace.building import add_scalar, descriptor_of, elementwise
from tileflow.dace.sharing import Event
from tileflow.mlir.builder import Location

_visit_assign = ProgramVisitor._visit_assign
_EVENTS, _PLACE, _RESULT = "tileflow_events", "tileflow_place", "tileflow_result"
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}
_WHOLE = ("ceil", "floor", "int", "len", "round", "trunc")

#: The statement that gives a scalar variable its first value, in a function with certain types of
#: argument, and the variable's name.
type _Site = tuple[Hashable, str]


def mark(function: ast.FunctionDef, file: str, given: Mapping[str, data.Data]) -> None:
    """Notes on each value where it stands, and on each `x = y` what could tell the two apart."""
    follow, types = sharing.Sharing(function, given).after, str([d.dtype for d in given.values()])
    for statement in (node for node in ast.walk(function) if isinstance(node, ast.stmt)):
        if value := getattr(statement, "value", None):
            setattr(value, _PLACE, (file, statement.lineno, types))
        for target, value in sharing.assigned(statement):
            if isinstance(target, ast.Name) and (source := sharing.root(value)):
                setattr(target, _EVENTS, follow(statement, target.id, source))


def visit(visitor: ProgramVisitor, node: ast.AST) -> Any:
    """Gives the value of an assignment, once `Variables` has evaluated it."""
    if hasattr(node, _RESULT):
        return getattr(node, _RESULT)
    try:
        parse = partial(promotion.visit, visitor, node)
        result = effects.checked(visitor, node, partial(copied_views.noted, visitor, node, parse))
    except Exception as error:
        if hasattr(node, "lineno"):
            vars(error).setdefault(locations.OF_ERROR, Location(visitor.filename, node.lineno))
        raise
    # A call gives a list, which DaCe cannot use as a subscript or as the bound of a slice.
    match node, result:
        case ast.Call(), [str() as name] if isinstance(descriptor_of(visitor, name), data.Scalar):
            return name
        case ast.Call(ast.Name("len")), [size]:
            return size
    return result


def evaluated(node: ast.expr, result: Any) -> ast.expr:
    """A stand-in for an expression that has been parsed, and must not be parsed again."""
    stand_in = copy.copy(node)
    setattr(stand_in, _RESULT, result)
    return stand_in


class Variables:
    """Learns the types that scalar variables need, for the next parse to start from."""

    def __init__(self) -> None:
        self._types: dict[_Site, dace.typeclass] = {}
        #: By the identity of the descriptor, which is held so that it stays unique.
        self._sites: dict[int, tuple[data.Data, _Site]] = {}

    def settle[T](self, parse: Callable[[], T]) -> T:
        """Parses until no variable needs a wider type. Too narrow a one may also be an error."""
        while True:
            known = dict(self._types)
            try:
                result = parse()
            except Exception:
                if known == self._types:
                    raise
                continue
            if known == self._types:
                return result

    def as_method(self) -> Callable[..., Any]:
        """What takes the place of the parser's `_visit_assign`."""

        def method(visitor: ProgramVisitor, *args: Any, **kwargs: Any) -> Any:
            return self._assign(visitor, *args, **kwargs)

        return method

    def _assign(
        self,
        visitor: ProgramVisitor,
        node: Any,
        target: ast.expr,
        op: str | None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        is_tuple = isinstance(target, ast.Tuple | ast.List)
        targets = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        values = node.value.elts if isinstance(node.value, ast.Tuple | ast.List) else [node.value]
        if len(targets) != len(values):
            return _visit_assign(visitor, node, target, op, *args, **kwargs)
        # An annotation fixes the type.
        place = None if isinstance(node, ast.AnnAssign) else getattr(node.value, _PLACE, None)
        new = [t for t in targets if isinstance(t, ast.Name) and _variable(visitor, t.id) is None]
        rebound = [t.id if isinstance(t, ast.Name) else "" for t in targets]
        try:
            for position, (each, value) in enumerate(zip(targets, values, strict=True)):
                visitor.default_output_index = position
                result = visitor.visit(value)
                # DaCe has already entered the `s` of `s = A[0]` among the variables.
                if each in new:
                    visitor.variables.pop(each.id, None)
                if isinstance(result, list | tuple) and len(result) == 1:
                    [result] = result
                if _is_shared_scalar(visitor, value, result):
                    if is_tuple or each in new or (op and isinstance(value, ast.Subscript)):
                        result = copied(visitor, result)
                elif isinstance(each, ast.Name) and not op:
                    result = _share_or_copy(visitor, each, value, result)
                    # In `u, v = v, u`, DaCe would overwrite `u` before it reads it.
                    if each not in new and sharing.root(value) in rebound[:position]:
                        result = copied(visitor, result)
                # DaCe skips `x[t] = x`.
                elif isinstance(value, ast.Name) and sharing.root(each) == value.id and not op:
                    result = copied(visitor, result)
                if each in new and (dtype := self._types.get((place, each.id))):
                    result = copied(visitor, result, dtype)
                elif isinstance(each, ast.Name):
                    self._widen(visitor, each.id, value, result, op)
                setattr(value, _RESULT, result)
            visitor.default_output_index = 0
            results = _visit_assign(visitor, node, target, op, *args, **kwargs)
        finally:
            for value in values:
                vars(value).pop(_RESULT, None)
        for name in new if place else ():
            variable = _variable(visitor, name.id)
            # DaCe returns a scalar as an array.
            is_returned = kwargs.get("is_return") and variable and variable.shape == (1,)
            if isinstance(variable, data.Scalar) or is_returned:
                self._sites[id(variable)] = variable, (place, name.id)
        return results

    def _widen(
        self, visitor: ProgramVisitor, name: str, value: ast.expr, result: Any, op: str | None
    ) -> None:
        """Asks for another parse if a variable's type does not hold a later value."""
        variable = _variable(visitor, name)
        if id(variable) not in self._sites or (dtype := _type_of(visitor, result)) is None:
            return
        descriptor, site = self._sites[id(variable)]
        held = descriptor.dtype
        if op == "/" and _rank(dtype) < _RANKS["f"] and _rank(held) < _RANKS["f"]:
            self._types[site] = dace.float64
        elif _needs(visitor, value, dtype, held) or (not op and _overflows(result, held)):
            held = self._types.get(site, held)
            self._types[site] = dace.dtype_to_typeclass(
                numpy.promote_types(held.type, dtype.type).type
            )


def _variable(visitor: ProgramVisitor, name: str) -> data.Data | None:
    if name in visitor.variables:
        return descriptor_of(visitor, visitor.variables[name])
    return visitor.scope_arrays.get(visitor.scope_vars.get(name))


def _is_shared_scalar(visitor: ProgramVisitor, value: ast.expr, result: object) -> bool:
    """In a map, `A[i]` too stands for the element itself rather than for its value."""
    found = descriptor_of(visitor, result)
    return isinstance(found, data.Scalar) and (isinstance(value, ast.Name) or not found.transient)


def _share_or_copy(visitor: ProgramVisitor, name: ast.Name, value: ast.expr, result: Any) -> Any:
    events, array = getattr(name, _EVENTS, Event.NONE), descriptor_of(visitor, result)
    if not events or not isinstance(array, data.Array):
        return result
    is_new, source = _variable(visitor, name.id) is None, sharing.root(value)
    is_view = isinstance(array, data.View) or not array.transient or isinstance(value, ast.Name)
    if not is_view and isinstance(value, ast.Subscript):
        return result  # NumPy too copies for an index that is an array.
    copies = is_new and is_view and Event.REBOUND in events
    is_written = events & (Event.CHANGED | Event.PASSED if is_view else Event.CHANGED)
    if is_written and (copies or not is_new or not is_view):
        raise DaceSyntaxError(
            visitor,
            name,
            f"this gets a copy of '{source}', but in NumPy the two share their elements, and one "
            "is written before the other is used; add `.copy()` if a copy is meant, or else bind "
            "each name only once",
        )
    return copied(visitor, result) if copies else result


def copied(visitor: ProgramVisitor, source: Any, dtype: dace.typeclass | None = None) -> str:
    """A tasklet, because DaCe's simplification would drop a plain copy."""
    found = visitor.sdfg.arrays.get(source) if isinstance(source, str) else None
    if isinstance(found, data.Array) and not dtype:
        return elementwise(
            visitor, "{}", found.dtype, found.shape, (source, range(len(found.shape)))
        )
    if found is not None:
        return add_scalar(visitor, source, dtype or found.dtype)
    name, _ = visitor.sdfg.add_scalar(
        visitor.get_target_name(),
        dtype or _type_of(visitor, source),
        transient=True,
        find_new_name=True,
    )
    if dtype and not symbolic.issymbolic(source):
        source = dtype.type(source).item()
    visitor._add_assignment(visitor.current_ast_stack[-1], name, source)
    return str(name)


def _type_of(visitor: ProgramVisitor, result: Any) -> dace.typeclass | None:
    if found := descriptor_of(visitor, result):
        return found.dtype
    if isinstance(result, int | float | complex | numpy.generic):
        return dace.dtype_to_typeclass(numpy.asarray(result).dtype.type)
    return promotion.symbolic_type(result) if symbolic.issymbolic(result) else None


def _rank(dtype: dace.typeclass) -> int:
    return _RANKS.get(numpy.dtype(dtype.type).kind, _RANKS["f"])


def _needs(
    visitor: ProgramVisitor, value: ast.expr, dtype: dace.typeclass, held: dace.typeclass
) -> bool:
    """Whether `held` is too narrow. DaCe's `dtype` of a value may be wider than NumPy's."""
    if _rank(dtype) != _rank(held):
        is_whole = _rank(held) == _RANKS["i"] and _is_whole(visitor, value)
        return _rank(dtype) > _rank(held) and not is_whole
    arrays = (_variable(visitor, n) or descriptor_of(visitor, n) for n in _computed_with(value))
    types = [array.dtype for array in arrays if isinstance(array, data.Array)]
    return dtype.bytes > held.bytes and dtype in types


def _overflows(result: object, held: dace.typeclass) -> bool:
    if not isinstance(result, int | numpy.integer) or _rank(held) != _RANKS["i"]:
        return False
    limits = numpy.iinfo(held.type)
    return not limits.min <= result <= limits.max


def _computed_with(node: ast.AST) -> list[str]:
    parts = [node.value] if isinstance(node, ast.Subscript) else ast.iter_child_nodes(node)
    own = [node.id] if isinstance(node, ast.Name) else []
    return [*own, *(name for part in parts for name in _computed_with(part))]


def _is_whole(visitor: ProgramVisitor, node: ast.AST) -> bool:
    """Whether Python makes an integer of it. DaCe does not of `2 ** k` or `math.floor(x)`."""
    match node:
        case ast.Constant(value):
            return isinstance(value, int)
        case ast.Subscript(base) | ast.UnaryOp(_, base):
            return _is_whole(visitor, base)
        case ast.Name(name):
            # DaCe has put the name of its storage in the place of a subscripted variable.
            found = _variable(visitor, name) or descriptor_of(visitor, name)
            found = found or visitor.globals.get(name)
            dtype = getattr(found, "dtype", None)
            return not isinstance(dtype, dace.typeclass) or _rank(dtype) <= _RANKS["i"]
        case ast.BinOp(_, ast.Pow(), ast.UnaryOp(ast.USub())) | ast.BinOp(_, ast.Div()):
            return False
        case ast.BinOp(left, _, right):
            return _is_whole(visitor, left) and _is_whole(visitor, right)
        case ast.Call(ast.Name("abs" | "max" | "min"), arguments):
            return all(_is_whole(visitor, argument) for argument in arguments)
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), [_]):
            return name in _WHOLE
    return False
