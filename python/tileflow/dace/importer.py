"""Translates a DaCe program to the df dialect."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

import dace

from tileflow.dace.control_flow import translate_sdfg
from tileflow.dace.locations import block_location, own_location
from tileflow.dace.preparation import prepare
from tileflow.dace.signature import bind_arguments
from tileflow.dace.source import load, program_name
from tileflow.errors import Error
from tileflow.mlir.builder import Location
from tileflow.mlir.function import Function


def import_program(
    source: object,
    example_args: Sequence[object] = (),
    example_kwargs: Mapping[str, object] | None = None,
) -> str:
    """The MLIR of a `@dace.program`, an SDFG, or a `.sdfg` or `.sdfgz` file.

    The example arguments give their types and shapes to parameters that lack annotations.
    """
    sdfg, origin = load(source, example_args, example_kwargs or {})
    return translate(sdfg, program_name(source, sdfg), origin)


def translate(sdfg: dace.SDFG, name: str, origin: Location | None) -> str:
    """The MLIR of an SDFG, as a function called `name` that is defined at `origin`."""
    function = Function(name, origin or Location(sdfg.name, 0))
    try:
        if not (origin and origin.line) and (own := own_location(sdfg) or block_location(sdfg)):
            function = Function(name, own)
        translate_sdfg(bind_arguments(function, prepare(function.builder, sdfg)))
    except Error:
        raise
    except Exception as error:
        # An SDFG can be malformed in more ways than are worth checking ahead on every import.
        raise function.builder.error(f"cannot translate the SDFG: {_fault(sdfg, error)}") from error
    return function.text()


def _fault(sdfg: dace.SDFG, error: Exception) -> str:
    try:
        copy.deepcopy(sdfg).validate()
    except Exception as invalid:
        return f"DaCe finds it invalid: {getattr(invalid, 'message', invalid)}"
    return f"{type(error).__name__}: {error}"
