"""Translates a tasklet, given the arrays behind its connectors."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence

from dace.sdfg import nodes

from tileflow.dace import spellings, syntax
from tileflow.dace.frame import Frame
from tileflow.dace.statements import Output, Statements
from tileflow.mlir import control
from tileflow.mlir.arrays import Array
from tileflow.mlir.builder import Scalar
from tileflow.mlir.types import DType


def translate_tasklet(
    frame: Frame,
    node: nodes.Tasklet,
    inputs: Mapping[str, Array],
    outputs: Mapping[str, Sequence[Output]],
    dynamic: Collection[str],
) -> None:
    """`dynamic` names the inputs that the tasklet may leave unread."""
    b = frame.builder
    code = spellings.restore_ufunc(node.label, syntax.parse(node.code.as_string))
    subscripted = set(syntax.subscripted_names(code))
    branches = syntax.contains(code, ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While)

    # Whatever can be read ahead is, so that the body is free of memory where possible.
    outer: dict[str, Scalar | Array | None] = {}
    for name in syntax.names(code):
        if name not in inputs:
            outer[name] = frame.lookup(name, data=False)
            continue
        array = inputs[name]
        on_demand = name in subscripted or not array.is_single or (branches and name in dynamic)
        outer[name] = array if on_demand else array.read(array.origin)

    whole = syntax.always_stored(code.body) - subscripted
    at_end = [
        (name, output)
        for name, group in outputs.items()
        for output in group
        if name in whole and all(other.array.is_single for other in group)
    ]
    in_place = {name: group for name, group in outputs.items() if name not in dict(at_end)}
    declared = {name: group[0].array.dtype for name, group in outputs.items()}
    statements = Statements(b, outer.get, in_place, declared)

    def compute() -> list[tuple[Scalar, DType]]:
        statements.run(code.body)
        return [(statements.variables[name], output.array.dtype) for name, output in at_end]

    reads = any(isinstance(value, Array) for value in outer.values())
    results: Sequence[Scalar]
    if in_place or reads or syntax.contains(code, ast.Assert):
        results = [value for value, _ in compute()]
    else:
        results = control.tasklet(b, compute)
    for (_, output), value in zip(at_end, results, strict=True):
        output.store(output.array, output.array.origin, value)
