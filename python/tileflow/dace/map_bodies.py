"""Corrects how DaCe's parser lets the body of a map reach the arrays around it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any

import numpy
import sympy
from dace import Memlet, data, subsets
from dace.frontend.python import newast
from dace.frontend.python.newast import ProgramVisitor
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import ordering, scatters, short_axes
from tileflow.dace.building import add_view, new_state

_depends_on_locals = newast._subset_is_local_symbol_dependent
_add_dependencies = ProgramVisitor._add_dependencies
_make_slice = ProgramVisitor.make_slice
_visit_subscript = ProgramVisitor.visit_Subscript
_visit_name = ProgramVisitor.visit_Name
_parse_memlet = newast.ParseMemlet
_KEEPS_AXES = "tileflow_keeps_axes"


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield newast, "_subset_is_local_symbol_dependent", _needs_whole_array
    yield ProgramVisitor, "make_slice", _slice
    yield ProgramVisitor, "_add_dependencies", _connect
    yield ProgramVisitor, "visit_Subscript", _subscript
    yield ProgramVisitor, "visit_Name", _name
    yield newast, "ParseMemlet", _memlet


def _needs_whole_array(subset: subsets.Subset | None, visitor: ProgramVisitor) -> bool:
    """For `A[i, j]` in a loop over `j`, DaCe shifts `j` to start at 0, but not the array."""
    if hasattr(subset, _KEEPS_AXES):
        return True
    counters = _local_symbols(visitor) if visitor.map_symbols else set()
    return bool(_depends_on_locals(subset, visitor) or (subset and counters & subset.free_symbols))


def _memlet(
    visitor: ProgramVisitor, arrays: Any, node: Any, parsed_slice: Any = None, **kwargs: Any
) -> Any:
    """For `A[i, rows] = x`, DaCe drops the axis of `i`, but still counts it to find `rows`."""
    parsed = _parse_memlet(visitor, arrays, node, parsed_slice, **kwargs)
    short_axes.note(visitor, node, parsed)
    if parsed.arrdims and not any(_is_mask(visitor, index) for index in parsed.arrdims.values()):
        scatters.note_subscript(parsed.subset, parsed_slice)
        is_shifted = 1 in parsed.subset.size()[: max(parsed.arrdims)]
        is_outer = parsed.name not in visitor.sdfg.arrays
        if is_outer and (is_shifted or scatters.applies(visitor, parsed.arrdims)):
            setattr(parsed.subset, _KEEPS_AXES, True)
    return parsed


def _is_mask(visitor: ProgramVisitor, index: Any) -> bool:
    array = visitor.sdfg.arrays.get(index) if isinstance(index, str) else None
    dtype = array.dtype.as_numpy_dtype() if array else numpy.asarray(index).dtype
    return bool(dtype == numpy.bool_)


def _connect(
    visitor: ProgramVisitor,
    state: SDFGState,
    node: nodes.CodeNode,
    entry: nodes.MapEntry | None,
    exit_: nodes.MapExit | None,
    inputs: dict[str, Any],
    outputs: dict[str, Any],
    *args: Any,
    **kwargs: Any,
) -> None:
    """For a map in a loop in a map, DaCe passes on what the loop's first turn needs."""
    for inner, outer in ((inputs, visitor.inputs), (outputs, visitor.outputs)):
        for _, memlet, _ in inner.values() if visitor.map_symbols else ():
            if not isinstance(memlet, Memlet) or memlet.data in visitor.sdfg.arrays:
                continue
            array = visitor.scope_arrays.get(memlet.data)
            if array and _local_symbols(visitor) & memlet.subset.free_symbols:
                whole = Memlet.from_array(memlet.data, array)
                whole.dynamic = True
                memlet.data, _ = visitor.sdfg.add_array(
                    memlet.data + "_all",
                    array.shape,
                    array.dtype,
                    strides=array.strides,
                    find_new_name=True,
                )
                outer[memlet.data] = state, whole, set(range(len(array.shape)))
    _add_dependencies(visitor, state, node, entry, exit_, inputs, outputs, *args, **kwargs)


def _local_symbols(visitor: ProgramVisitor) -> set[str]:
    """The counters of the body's loops, and the scalars that it uses as subscripts."""
    return set(map(str, [*visitor.symbols, *visitor.indirections.values()]))


def _slice(visitor: ProgramVisitor, array: str, part: subsets.Range) -> Any:
    """DaCe copies a slice, so that writes to it are lost, and applies its steps twice."""
    if newast._subset_has_indirection(part, visitor):
        return _make_slice(visitor, array, part)
    if axes := [axis for axis, size in enumerate(part.size()) if size != 1]:
        return add_view(visitor, array, part, axes)
    # With an array of one element for `c[j]`, simplification would make `=` of `y[c[j]] += x`.
    dtype, state = visitor.sdfg.arrays[array].dtype, new_state(visitor)
    name, _ = visitor.sdfg.add_scalar(f"{array}_element", dtype, transient=True, find_new_name=True)
    element = Memlet(data=array, subset=copy.deepcopy(part), other_subset="0")
    state.add_nedge(state.add_read(array), state.add_write(name), element)
    return name, subsets.Range([(0, 0, 1)])


def _outer_array(visitor: ProgramVisitor, node: ast.expr) -> data.Data | None:
    name = visitor.scope_vars.get(node.id) if isinstance(node, ast.Name) else None
    # A later DaCe has no nested parser, and reads the arrays around a map as they are.
    is_outer = getattr(visitor, "nested", False) and name not in visitor.sdfg.arrays
    return visitor.scope_arrays.get(name) if is_outer else None


def _with_all_axes(visitor: ProgramVisitor, inner: str, outer: data.Data) -> str:
    """DaCe passes an array into a map without its axes of size 1."""
    array = visitor.sdfg.arrays[inner]
    if len(array.shape) == len(outer.shape) or outer.total_size == 1:
        return inner
    view, _ = visitor.sdfg.add_view(
        inner, outer.shape, outer.dtype, outer.storage, strides=outer.strides, find_new_name=True
    )
    visitor.views[view] = inner, Memlet.from_array(inner, array)
    return str(view)


def _name(visitor: ProgramVisitor, node: ast.Name) -> Any:
    outer = None if node.id in visitor.variables else _outer_array(visitor, node)
    found = _visit_name(visitor, node)
    is_passed = outer is not None and isinstance(found, str) and found in visitor.sdfg.arrays
    return _with_all_axes(visitor, found, outer) if is_passed else found


def _subscript(visitor: ProgramVisitor, node: ast.Subscript, inference: bool = False) -> Any:
    """DaCe drops the index arrays and the new axes from a subscript of an outer array."""
    outer = _outer_array(visitor, node.value)
    if outer is None or inference or isinstance(node.ctx, ast.Store):
        return _visit_subscript(visitor, node, inference)
    earlier = set(visitor.sdfg.arrays)
    parsed = visitor._parse_subscript_slice(node.slice)

    def is_basic(item: object) -> bool:
        array = visitor.sdfg.arrays.get(item) if isinstance(item, str) else None
        if array is None or isinstance(array, data.Scalar):
            return not (item is None or isinstance(item, list))
        # DaCe makes an array of the one element `t[i]`.
        return item not in earlier and array.total_size == 1

    name = ast.unparse(node.value)

    def has_short_slice() -> bool:
        arrays = {**visitor.sdfg.arrays, **visitor.defined, name: outer}
        memlet = _parse_memlet(visitor, arrays, node, parsed)
        short_axes.keep(visitor, node, memlet)
        return bool(memlet.new_axes)

    if (
        all(map(is_basic, parsed if isinstance(parsed, tuple) else [parsed]))
        and not has_short_slice()
    ):
        # The subscript must not be evaluated twice.
        visitor._parse_subscript_slice = lambda _: parsed
        try:
            return _visit_subscript(visitor, node)
        finally:
            del visitor._parse_subscript_slice
    whole, _ = visitor._add_read_access(name, subsets.Range.from_array(outer), node.value)
    whole = _with_all_axes(visitor, whole, outer)
    inner = copy.copy(node)
    inner.value = ast.Name(whole)
    arrays = {**visitor.sdfg.arrays, **visitor.defined}
    return visitor._add_read_slice(whole, inner, _parse_memlet(visitor, arrays, inner, parsed))


def add_outputs(visitor: ProgramVisitor) -> None:
    """DaCe takes `row = A[i]` for an input alone, and drops `row[0] = x` as dead code."""
    written = {name for state in visitor.sdfg.states() for name in ordering.written(state)}
    for name, (state, memlet, indices) in visitor.inputs.items():
        if name in written and name not in visitor.outputs:
            visitor.outputs[name] = state, copy.deepcopy(memlet), copy.copy(indices)


def may_conflict(visitor: ProgramVisitor, name: str, subset: subsets.Range | None) -> bool:
    """Whether several points may update a part of a view, which DaCe asks only of arrays."""
    if name not in visitor.views:
        return False
    used = set(subset.free_symbols if subset else ())
    while name in visitor.views:
        name, memlet = visitor.views[name]
        used |= memlet.subset.free_symbols
    if name not in visitor.inputs:
        return False
    used |= visitor.inputs[name][1].subset.free_symbols
    return not set(map(str, visitor.map_symbols)) <= used


def is_own(visitor: ProgramVisitor, name: str, subset: subsets.Range | None) -> bool:
    """Whether each index of the map is, but for a constant, a subscript of this part."""
    parts = [subset, visitor.outputs[name][1].subset] if name in visitor.outputs else [subset]
    singles = (first for part in parts for first, last, _ in part or () if first == last)
    alone = {str(sympy.sympify(single).as_coeff_Add()[1]) for single in singles}
    return set(map(str, visitor.map_symbols)) <= alone
