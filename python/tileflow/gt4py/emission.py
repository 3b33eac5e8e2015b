"""Emits a prepared program into a function that is being built."""

from __future__ import annotations

from collections.abc import Mapping

from tileflow.gt4py.fields import Argument, Field
from tileflow.gt4py.prepared import PreparedProgram
from tileflow.mlir.builder import Builder


def emit(
    b: Builder,
    program: PreparedProgram,
    arguments: Mapping[str, Argument],
    tables: Mapping[str, Field],
) -> None:
    """Append the maps and transients of `program` at the builder's position, outside any map.

    Fields that are the same array must have the same `Memref`; the result is then right whichever
    of them the program writes. Pass an integer that bounds a domain as an `Index` or a Python
    number, and give sizes that are equal the same `Index`: the compiler can then fuse more.

    Args:
        b: The builder.
        program: What `prepared.prepare` gave.
        arguments: A value for each of `program.parameters`.
        tables: A field for each of `program.tables`.
    """
    raise b.error("GT4Py programs cannot be emitted yet")
