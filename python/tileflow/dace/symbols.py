"""Gives a frame its SDFG's constants, and a variable for each symbol that the SDFG assigns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from tileflow.dace import structure, syntax
from tileflow.dace.datatypes import scalar_type
from tileflow.dace.frame import Frame, Variable
from tileflow.mlir import types
from tileflow.mlir.arrays import Immediate, transient
from tileflow.mlir.casts import to_scalar
from tileflow.mlir.index import ONE, Index


def bind_scalar_constants(frame: Frame) -> None:
    """These come first, because the shapes of arguments may name them."""
    b, sdfg = frame.builder, frame.sdfg
    for name, (descriptor, value) in sorted(sdfg.constants_prop.items()):
        if numpy.ndim(value) == 0:
            number = numpy.asarray(value).item()
            typed = b.constant(number, scalar_type(b, descriptor.dtype, name))
            weak = b.constant(number, types.PYTHON_COMPLEX) if type(number) is complex else number
            frame.symbols[name] = typed if isinstance(value, numpy.generic) else weak
            frame.arrays[name] = Immediate(name, typed, [ONE])


def bind_array_constants(frame: Frame) -> None:
    """Each becomes a transient, filled element by element."""
    b = frame.builder
    for name, (descriptor, value) in sorted(frame.sdfg.constants_prop.items()):
        if shape := numpy.shape(value):
            dtype = scalar_type(b, descriptor.dtype, name)
            array = frame.arrays[name] = transient(b, name, dtype, [*map(Index.of, shape)])
            for position, element in numpy.ndenumerate(value):
                array.write([*map(Index.of, position)], b.constant(element.item(), dtype))


def declare_variables(frame: Frame) -> None:
    """A symbol that already has a value starts from it."""
    b, sdfg = frame.builder, frame.sdfg
    assignments = structure.assignments(sdfg)
    from_data = _depend_on_data(frame, assignments)
    for name in sorted(dict(assignments)):
        dtype = scalar_type(b, sdfg.symbols[name], name) if name in sdfg.symbols else None
        # DaCe turns scalars into symbols. Those keep NumPy's arithmetic; counters have Python's.
        if dtype in (types.INT32, types.INT64) and name not in from_data:
            dtype = types.INDEX
        initial = frame.symbol(name)
        variable = frame.symbols[name] = Variable(b, name, dtype, from_data=name in from_data)
        if initial is not None:
            variable.write(to_scalar(b, initial))


def _depend_on_data(frame: Frame, assignments: Sequence[tuple[str, str]]) -> set[str]:
    found = set(frame.sdfg.arrays)
    found |= {name for name, value in frame.symbols.items() if getattr(value, "from_data", False)}
    sources = [(name, syntax.names(syntax.parse(code))) for name, code in assignments]
    while more := {name for name, used in sources if found.intersection(used)} - found:
        found |= more
    return found
