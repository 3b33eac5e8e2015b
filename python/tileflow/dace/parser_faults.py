"""Keeps DaCe's parser from faults that cannot be seen in the SDFG afterwards."""

from __future__ import annotations

import ast
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import dace
import sympy
from dace import data, symbolic
from dace.frontend.python.nested_call import NestedCall
from dace.frontend.python.newast import ProgramVisitor, _add_transient_data
from dace.frontend.python.parser import DaceProgram
from dace.frontend.python.preprocessing import ModuloConverter
from sympy.printing.str import StrPrinter

from tileflow.dace import (
    attributes,
    copied_views,
    effects,
    loop_faults,
    map_bodies,
    python_numbers,
    rewrites,
    short_axes,
    subscripts,
    updates,
    versions,
)

_add_transient_like = dace.SDFG.add_temp_transient_like
_parse_function = ProgramVisitor.parse_program
_qualified_name = DaceProgram.name
_target_name: Any = getattr(ProgramVisitor, "get_target_name", None)  # DaCe 1 has none.
_DIVISIONS = {"int_floor": "int_floor", "__int_floor": "int_floor", "int_ceil": "int_ceil"}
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
        # It cannot write out `N // 2` for a condition or a tasklet.
        (sympy.printing, "pycode", partial(sympy.pycode, user_functions=_DIVISIONS)),
        # It keeps 15 digits of a number in an expression of symbols.
        (StrPrinter, "_print_Float", lambda _, number: repr(float(number))),
    ]
    with _lock, ExitStack() as restore:
        for owner, name, method in methods:
            _replace(restore, owner, name, method)
        symbolic.symstr.cache_clear()
        restore.callback(symbolic.symstr.cache_clear)
        return parse() if versions.IS_DACE_1 else _with_numpy_rules(restore, parse)


def _with_numpy_rules[T](restore: ExitStack, parse: Callable[[], T]) -> T:
    """These import modules that DaCe 1 lacks, or rely on views with steps, which it gets wrong."""
    from dace.frontend.python import newast
    from dace.frontend.python.replacements import array_creation, operators, ufunc

    from tileflow.dace import assignments, conditions, numpy_functions, promotion, simplification

    parts = (attributes, conditions, loop_faults, map_bodies, simplification, subscripts, updates)
    for part in parts:
        for owner, name, replacement in part.replacements():
            _replace(restore, owner, name, replacement)
    for module in (array_creation, newast, operators, ufunc):
        _replace(restore, module, "sym_type", promotion.symbolic_type)
    _replace(restore, operators, "result_type", promotion.result_type)
    _replace(restore, ProgramVisitor, "parse_program", _parse_program)
    _replace(restore, ProgramVisitor, "visit", assignments.visit)
    _replace(restore, ProgramVisitor, "get_target_name", _unused_name)
    _replace(restore, newast, "_add_transient_data", _add_data_like)
    _replace(restore, NestedCall, "add_state", _nested_state)
    for entry in numpy_functions.ENTRIES:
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
    from tileflow.dace import assignments, conditions

    # A map or a tasklet that is written as a function belongs to the program around it.
    if isinstance(program, ast.FunctionDef) and not hasattr(program, _PREPARED):
        for node in ast.walk(program):
            if isinstance(node, ast.FunctionDef):
                setattr(node, _PREPARED, True)
        given = {**visitor.scope_arrays, **visitor.sdfg.arrays}
        rewrites.rewrite(program, {n for n, d in given.items() if isinstance(d, data.Scalar)})
        assignments.mark(program, visitor.filename, given)
        effects.mark_optional(program)
        short_axes.mark_updates(program)
        conditions.mark_tests(program)
        # DaCe makes a float64 of `eps = 1e-5` or `math.sqrt(N)`, so such operands get a mark.
        python_numbers.mark_operands(program, visitor.globals)
    parsed = _parse_function(visitor, program, *args, **kwargs)
    copied_views.check(visitor)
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
