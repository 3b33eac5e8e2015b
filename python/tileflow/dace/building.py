"""Adds views and elementwise operations to the SDFG that DaCe's parser is building."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import dace
from dace import data, subsets
from dace.frontend.python.newast import ProgramVisitor

type Shape = Sequence[Any]
#: An array, and for each of its axes the axis of the result that it runs along.
type Operand = tuple[str, Sequence[int]]


def is_exact(array: data.Data) -> bool:
    """Whether an array holds integers or truths."""
    return array.dtype.as_numpy_dtype().kind in "biu"


def descriptor_of(visitor: ProgramVisitor, name: object) -> data.Data | None:
    """The array or scalar that a parsed expression stands for, here or outside the map."""
    if not isinstance(name, str):
        return None
    return visitor.sdfg.arrays.get(name, visitor.scope_arrays.get(name))


def new_state(visitor: ProgramVisitor) -> dace.SDFGState:
    """A state after all that has been parsed, in the same loop or branch."""
    state = visitor._add_state("step")
    state.set_default_lineinfo(visitor.current_lineinfo)
    return state


def elementwise(
    visitor: ProgramVisitor, formula: str, dtype: dace.typeclass, shape: Shape, *operands: Operand
) -> str:
    """The name of a new array of `formula`, which has a `{}` for each operand."""
    arrays = visitor.sdfg.arrays
    storage = arrays[operands[0][0]].storage if operands else dace.StorageType.Default
    result, _ = visitor.add_temp_transient(shape, dtype, storage)

    def element(name: str, axes: Sequence[int]) -> dace.Memlet:
        indices = (
            "0" if size == 1 else f"__i{axes[i]}" for i, size in enumerate(arrays[name].shape)
        )
        return dace.Memlet.simple(name, ",".join(indices))

    inputs = {f"__in{i}": element(*operand) for i, operand in enumerate(operands)}
    new_state(visitor).add_mapped_tasklet(
        "elementwise",
        {f"__i{axis}": f"0:{size}" for axis, size in enumerate(shape)},
        inputs,
        f"__out = {formula.format(*inputs)}",
        {"__out": element(result, range(len(shape)))},
        external_edges=True,
    )
    return str(result)


def add_scalar(visitor: ProgramVisitor, source: str, dtype: dace.typeclass) -> str:
    """A scalar with the one element of `source`. Simplification would drop a plain copy."""
    name, _ = visitor.sdfg.add_scalar(
        visitor.get_target_name(), dtype, transient=True, find_new_name=True
    )
    state = new_state(visitor)
    tasklet = state.add_tasklet("copy", {"__in": None}, {"__out": None}, "__out = __in")
    state.add_edge(state.add_read(source), None, tasklet, "__in", dace.Memlet(source))
    state.add_edge(tasklet, "__out", state.add_write(name), None, dace.Memlet(name))
    return str(name)


def add_view(
    visitor: ProgramVisitor, array: str, part: subsets.Range, axes: Sequence[int]
) -> tuple[str, subsets.Range]:
    """The name and the whole range of a new view, which has the given axes of `part`."""
    base = visitor.sdfg.arrays[array]
    shape = [part.size()[axis] for axis in axes]
    strides = [base.strides[axis] * part.ranges[axis][2] for axis in axes]
    view, descriptor = visitor.sdfg.add_view(
        array, shape, base.dtype, base.storage, strides=strides, find_new_name=True
    )
    whole = subsets.Range.from_array(descriptor)
    memlet = dace.Memlet(data=array, subset=copy.deepcopy(part), other_subset=whole)
    visitor.views[view] = array, memlet
    return view, copy.deepcopy(whole)
