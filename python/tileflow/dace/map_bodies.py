"""Corrects how DaCe's parser lets the body of a map reach the arrays around it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from dace import Memlet, subsets
from dace.frontend.python import newast
from dace.frontend.python.newast import ProgramVisitor
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import ordering
from tileflow.dace.building import add_view, new_state

_depends_on_locals = newast._subset_is_local_symbol_dependent
_add_dependencies = ProgramVisitor._add_dependencies
_make_slice = ProgramVisitor.make_slice


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    yield newast, "_subset_is_local_symbol_dependent", _needs_whole_array
    yield ProgramVisitor, "make_slice", _slice
    yield ProgramVisitor, "_add_dependencies", _connect


def _needs_whole_array(subset: subsets.Subset | None, visitor: ProgramVisitor) -> bool:
    """For `A[i, j]` in a loop over `j`, DaCe shifts `j` to start at 0, but not the array."""
    counters = _local_symbols(visitor) if visitor.map_symbols else set()
    return bool(_depends_on_locals(subset, visitor) or (subset and counters & subset.free_symbols))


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
