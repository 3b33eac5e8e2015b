"""Keeps DaCe's parser from faults that cannot be seen in the SDFG afterwards."""

from __future__ import annotations

import ast
import copy
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import dace
from dace import data, subsets, symbolic
from dace.frontend.python.nested_call import NestedCall
from dace.frontend.python.newast import ProgramVisitor, _add_transient_data
from dace.frontend.python.parser import DaceProgram
from dace.frontend.python.preprocessing import ModuloConverter
from sympy.printing.str import StrPrinter

from tileflow.dace import (
    attributes,
    map_bodies,
    python_numbers,
    rewrites,
    scatters,
    sharing,
    short_axes,
    subscripts,
    versions,
)
from tileflow.dace.building import add_view, elementwise

type _Operand = Any  # A name, a number, or a name with a subset.

_add_transient_like = dace.SDFG.add_temp_transient_like
_add_assignment = ProgramVisitor._add_assignment
_add_update = ProgramVisitor._add_aug_assignment
_parse_function = ProgramVisitor.parse_program
_qualified_name = DaceProgram.name
_target_name: Any = getattr(ProgramVisitor, "get_target_name", None)  # DaCe 1 has none.
_parse_subscripts = ProgramVisitor._parse_subscript_slice
_add_read_slice = ProgramVisitor._add_read_slice
_visit_test = ProgramVisitor._visit_test
_PREPARED = "tileflow_is_prepared"
_lock = threading.RLock()


def avoided[T](parse: Callable[[], T]) -> T:
    """DaCe has no hooks for these, so its methods are replaced while `parse` runs."""
    methods: list[tuple[object, str, object]] = [
        (dace.SDFG, "add_temp_transient_like", _array_like),
        # It writes `(a + b) % b` for `a % b`, which rounds or overflows.
        (ModuloConverter, "visit_BinOp", ast.NodeTransformer.generic_visit),
        # It refuses names with letters beyond ASCII, and a module whose name has a space.
        (dace.dtypes, "namere", re.compile(r"[^\W\d]\w*$")),
        (DaceProgram, "name", property(_program_name)),
        # It keeps 15 digits of a number in an expression of symbols.
        (StrPrinter, "_print_Float", lambda _, number: repr(float(number))),
    ]
    # The other two rely on views with steps, which DaCe 1 simplifies wrongly.
    if not versions.IS_DACE_1:
        methods.append((ProgramVisitor, "_add_assignment", _assign))
        methods.append((ProgramVisitor, "_add_aug_assignment", _update))
    with _lock, ExitStack() as restore:
        for owner, name, method in methods:
            _replace(restore, owner, name, method)
        symbolic.symstr.cache_clear()
        restore.callback(symbolic.symstr.cache_clear)
        return parse() if versions.IS_DACE_1 else _with_numpy_rules(restore, parse)


def _with_numpy_rules[T](restore: ExitStack, parse: Callable[[], T]) -> T:
    """These import modules that DaCe 1 lacks."""
    from dace.frontend.python import newast
    from dace.frontend.python.replacements import array_creation, operators, ufunc

    from tileflow.dace import (  # noqa: F401
        assignments,
        numpy_algebra,
        numpy_calls,
        numpy_joins,
        numpy_reductions,
        numpy_shapes,
        numpy_ufuncs,
        promotion,
        simplification,
    )

    for corrections in (attributes, map_bodies, simplification):
        for owner, name, replacement in corrections.replacements():
            _replace(restore, owner, name, replacement)
    for module in (array_creation, newast, operators, ufunc):
        _replace(restore, module, "sym_type", promotion.symbolic_type)
    _replace(restore, operators, "result_type", promotion.result_type)
    _replace(restore, ProgramVisitor, "parse_program", _parse_program)
    _replace(restore, ProgramVisitor, "visit", assignments.visit)
    _replace(restore, ProgramVisitor, "get_target_name", _unused_name)
    _replace(restore, newast, "_add_transient_data", _add_data_like)
    _replace(restore, ProgramVisitor, "_parse_subscript_slice", _subscripts)
    _replace(restore, ProgramVisitor, "_add_read_slice", _read_slice)
    _replace(restore, ProgramVisitor, "_visit_test", _condition)
    _replace(restore, NestedCall, "add_state", _nested_state)
    for entry in numpy_calls.ENTRIES:
        _register(restore, *entry)
    variables = assignments.Variables()
    _replace(restore, ProgramVisitor, "_visit_assign", variables.as_method())
    return short_axes.settle(lambda: variables.settle(parse))


def _replace(restore: ExitStack, owner: object, name: str, method: object) -> None:
    restore.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, method)


def _register[K](restore: ExitStack, registry: dict[K, Any], key: K, function: object) -> None:
    """Takes the place of DaCe's own replacement, but not of one that the user has registered."""
    if key not in registry:
        restore.callback(registry.pop, key)
    elif registry[key].__module__.startswith("dace."):
        restore.callback(registry.__setitem__, key, registry[key])
    else:
        return
    registry[key] = function


def _array_like(sdfg: dace.SDFG, like: data.Data, *args: Any, **kwargs: Any) -> Any:
    """DaCe makes the result of `flip(view)` a view of nothing, and may drop it as dead code."""
    return _add_transient_like(sdfg, _as_array(like), *args, **kwargs)


def _add_data_like(visitor: ProgramVisitor, sdfg: dace.SDFG, like: data.Data, *args: Any) -> Any:
    """DaCe refuses `A[i].copy()`."""
    return _add_transient_data(visitor, sdfg, _as_array(like), *args)


def _as_array(like: data.Data) -> data.Data:
    if not isinstance(like, data.ArrayView):
        return like
    return data.Array(like.dtype, like.shape, storage=like.storage, debuginfo=like.debuginfo)


def _parse_program(visitor: ProgramVisitor, program: ast.AST, *args: Any, **kwargs: Any) -> Any:
    """Parses a function, or the body of a map."""
    from tileflow.dace import assignments

    # A map or a tasklet that is written as a function belongs to the program around it.
    if isinstance(program, ast.FunctionDef) and not hasattr(program, _PREPARED):
        for node in ast.walk(program):
            if isinstance(node, ast.FunctionDef):
                setattr(node, _PREPARED, True)
        given = {**visitor.scope_arrays, **visitor.sdfg.arrays}
        rewrites.rewrite(program, {n for n, d in given.items() if isinstance(d, data.Scalar)})
        assignments.mark(program, visitor.filename, given)
        short_axes.mark_updates(program)
        # DaCe makes a float64 of `eps = 1e-5` or `math.sqrt(N)`, so such operands get a mark.
        python_numbers.mark_operands(program, visitor.globals)
    parsed = _parse_function(visitor, program, *args, **kwargs)
    map_bodies.add_outputs(visitor)
    return parsed


def _nested_state(call: NestedCall, label: str | None = None) -> dace.SDFGState:
    """DaCe puts the steps of `np.argmax` outside the loop or branch that holds the call."""
    call.count += 1
    call.last_state = call.last_state.parent_graph.add_state_after(call.last_state, label)
    return call.last_state


def _program_name(program: DaceProgram) -> str:
    return re.sub(r"\W|^(?=\d)", "_", _qualified_name.__get__(program))


def _unused_name(visitor: ProgramVisitor, *args: Any, **kwargs: Any) -> str:
    """DaCe names the value in `m = x / 2` after `m`, and may then refuse it as defined twice.

    And in a map, it mistakes an outer variable for a value that has the name of its storage.
    """
    from dace.utils import find_new_name  # DaCe 1 has it elsewhere, and does not come here.

    name = str(_target_name(visitor, *args, **kwargs))
    own, others = visitor.sdfg.arrays.keys(), visitor.variables.keys() | visitor.scope_arrays.keys()
    if not visitor.map_symbols and (name in own or name not in others):
        return name
    return str(find_new_name(name, own | others | visitor.sdfg.symbols.keys()))


def _condition(visitor: ProgramVisitor, test: ast.expr) -> Any:
    """DaCe does not declare a symbol that only the condition of an `if` uses."""
    sdfg = visitor.sdfg
    for name in sharing.names(test, ast.Load):
        symbol = visitor.globals.get(name)
        is_known = name in visitor.variables or name in sdfg.symbols or name in sdfg.arrays
        if isinstance(symbol, dace.symbol) and symbol.name == name and not is_known:
            sdfg.add_symbol(name, symbol.dtype)
    return _visit_test(visitor, test)


def _subscripts(visitor: ProgramVisitor, node: ast.AST, *args: Any, **kwargs: Any) -> Any:
    """DaCe takes the results of the call in `A[np.arange(N), i]` for a list of indices."""
    parsed = _parse_subscripts(visitor, node, *args, **kwargs)
    match node, parsed:
        case ast.Call(), [str() as name] if _rank(visitor, name):
            return name
        case (ast.Slice() as part, [tuple() as bounds]) | (ast.Slice() as part, bounds):
            subscripts.check_slice(part, *bounds)
            mended = subscripts.bounds_of(part, *bounds)
            return mended if parsed is bounds else (mended,)
    return subscripts.without_slice_objects(parsed, is_item=bool(args or kwargs))


def _read_slice(visitor: ProgramVisitor, array: str, node: ast.Subscript, expr: Any) -> Any:
    if not expr.arrdims:
        short_axes.keep(visitor, node, expr)
        return _add_read_slice(visitor, array, node, expr)
    subscripts.check_gather(short_axes.items_of(node), expr)
    # DaCe changes the memlet as it gathers.
    given = copy.deepcopy(expr)
    return short_axes.restore(visitor, node, given, _add_read_slice(visitor, array, node, expr))


def _assign(
    visitor: ProgramVisitor,
    node: ast.AST,
    target: _Operand,
    operand: _Operand,
    op: str | None = None,
    mask: str | None = None,
    indices: scatters.Indices | None = None,
) -> None:
    """DaCe steps through `row` too in `A[:, ::2] = row`, and in a conflicting `A[::2] += row`."""
    if indices and scatters.applies(visitor, indices):
        conflicts = not map_bodies.is_own(visitor, *_parts(target))
        scatters.add_scatter(visitor, target, indices, operand, op, may_conflict=conflicts)
        return
    rank = _rank(visitor, operand)
    operand = short_axes.align(visitor, operand)
    if rank and (op or rank < _rank(visitor, target)) and not indices:
        target = _without_steps(visitor, target)
    _add_assignment(visitor, node, target, operand, op, mask, indices)


def _update(
    visitor: ProgramVisitor,
    node: ast.AST,
    read: _Operand,
    written: _Operand,
    operand: _Operand,
    op: str,
    mask: str | None = None,
    indices: scatters.Indices | None = None,
) -> None:
    """DaCe drops the step of `A[::2] += B`, so the update goes through a view."""
    if map_bodies.may_conflict(visitor, *_parts(written)):
        _assign(visitor, node, written, operand, op, mask, indices)
        return
    if indices and scatters.applies(visitor, indices):
        scatters.add_scatter(visitor, written, indices, operand, op)
        return
    if _rank(visitor, operand) and not indices:
        operand = _broadcast(visitor, short_axes.align(visitor, operand), written)
        read, written = _without_steps(visitor, read), _without_steps(visitor, written)
    _add_update(visitor, node, read, written, operand, op, mask, indices)


def _broadcast(visitor: ProgramVisitor, operand: _Operand, target: _Operand) -> _Operand:
    """Gives the operand of an update the target's shape.

    DaCe drops the operand's axes of size 1, so it takes `A -= x[:, None]` for `A -= x`. And
    `A -= x` becomes a copy, which simplification may narrow to one row or turn to another axis.
    """
    if not isinstance(operand, str) or _rank(visitor, operand) >= _rank(visitor, target):
        return operand
    array = visitor.sdfg.arrays[operand]
    long = [size for size in _shape(visitor, target) if size != 1]
    axes = range(len(long) - len(array.shape), len(long))
    for size, axis in zip(array.shape, axes, strict=True):
        if size != 1 and (axis < 0 or symbolic.inequal_symbols(size, long[axis])):
            if 1 not in array.shape:
                return operand
            raise ValueError(f"the shape {list(array.shape)} does not broadcast to {long}")
    return elementwise(visitor, "{}", array.dtype, long, (operand, axes))


def _parts(operand: _Operand) -> tuple[Any, subsets.Range | None]:
    return operand if isinstance(operand, tuple) else (operand, None)


def _shape(visitor: ProgramVisitor, operand: _Operand) -> list[Any]:
    name, subset = _parts(operand)
    if not isinstance(name, str) or name not in visitor.sdfg.arrays:
        return []
    return list(visitor.sdfg.arrays[name].shape if subset is None else subset.size())


def _rank(visitor: ProgramVisitor, operand: _Operand) -> int:
    """The number of axes that may have several elements."""
    return sum(size != 1 for size in _shape(visitor, operand))


def _without_steps(visitor: ProgramVisitor, target: _Operand) -> _Operand:
    name, subset = _parts(target)
    if not isinstance(subset, subsets.Range) or all(step == 1 for _, _, step in subset.ranges):
        return target
    return add_view(visitor, name, subset, range(len(subset)))
