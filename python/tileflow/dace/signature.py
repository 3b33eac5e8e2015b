"""Turns the arguments of the outermost SDFG into those of the function."""

from __future__ import annotations

import re

import dace
from dace import data

from tileflow.dace import structure, symbolic
from tileflow.dace.datatypes import element_type, symbol_type
from tileflow.dace.frame import Frame
from tileflow.dace.symbols import bind_scalar_constants
from tileflow.mlir.arrays import Immediate, transient
from tileflow.mlir.function import Function, Role
from tileflow.mlir.index import ONE

_RESULT = re.compile(r"__return(?:_(\d+))?")


def bind_arguments(function: Function, sdfg: dace.SDFG) -> Frame:
    """Adds the arguments to `function`, and returns the frame in which they are bound."""
    b = function.builder
    frame = Frame(b, sdfg)
    bind_scalar_constants(frame)
    arguments = {
        name: descriptor
        for name, descriptor in sorted(sdfg.arrays.items())
        if not descriptor.transient and name not in sdfg.constants_prop
    }
    others = [name for name in arguments if name not in sdfg.arg_names]
    positions = {name: order for order, name in enumerate([*sdfg.arg_names, *others])}
    changed = structure.changed_names(sdfg)

    for name, typeclass in _free_symbols(sdfg, arguments).items():
        role = Role.POSITIONAL if name in positions else Role.SYMBOL
        dtype = symbol_type(b, typeclass, name)
        frame.symbols[name] = function.add_scalar(name, dtype, role, positions.get(name, 0))

    scalars = [
        name
        for name, descriptor in arguments.items()
        if isinstance(descriptor, data.Scalar) and not _RESULT.fullmatch(name)
    ]
    for name in scalars:
        dtype = element_type(b, arguments.pop(name), name)
        value = function.add_scalar(name, dtype, Role.POSITIONAL, positions[name], from_data=True)
        frame.arrays[name] = Immediate(name, value, [ONE])

    for name, descriptor in arguments.items():
        dtype, result = element_type(b, descriptor, name), _RESULT.fullmatch(name)
        sizes = symbolic.names(descriptor.shape)
        if unknown := sorted(sizes & changed if result else sizes - {*frame.symbols, *scalars}):
            raise b.error(
                f"the size of '{name}' depends on '{unknown[0]}', which the program computes; "
                "write into an argument that is large enough instead"
            )
        role, order = (Role.RESULT, int(result[1] or 0)) if result else (Role.POSITIONAL, 0)
        shape = symbolic.indices(frame, descriptor.shape)
        frame.arrays[name] = function.add_array(
            name, dtype, shape, role, order if result else positions[name], _unit_dim(descriptor)
        )

    # Scalars are passed by value, so the program changes copies of its own.
    for name in scalars:
        if name in changed:
            given = frame.arrays[name]
            frame.arrays[name] = transient(b, name, given.dtype, [ONE])
            frame.arrays[name].write(given.origin, given.read(given.origin))
    return frame


def _free_symbols(sdfg: dace.SDFG, arguments: dict[str, data.Data]) -> dict[str, dace.typeclass]:
    """The symbols that the caller may give. Those that the program never needs are optional."""
    declared = {str(s): s.dtype for d in arguments.values() for s in _layout_symbols(d)}
    declared |= sdfg.symbols
    assigned = {name for name, _ in structure.assignments(sdfg)}
    if assigned:
        inputs = (d.shape for name, d in arguments.items() if not _RESULT.fullmatch(name))
        assigned -= {*sdfg.arg_names, *sdfg.used_symbols(all_symbols=False)}
        assigned -= symbolic.names(size for shape in inputs for size in shape)
    taken = {*assigned, *sdfg.arrays, *sdfg.constants_prop}
    return {name: declared[name] for name in sorted(declared) if name not in taken}


def _layout_symbols(descriptor: data.Data) -> list[dace.symbol]:
    return [symbol for symbol in descriptor.free_symbols if isinstance(symbol, dace.symbol)]


def _unit_dim(descriptor: data.Data) -> int | None:
    layout = enumerate(zip(descriptor.shape, descriptor.strides, strict=True))
    return max((axis for axis, (size, stride) in layout if stride == 1 and size != 1), default=None)
