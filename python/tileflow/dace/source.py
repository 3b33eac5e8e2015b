"""Gets an SDFG from whatever the user hands over."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dace
from dace.frontend.python.parser import DaceProgram

from tileflow.errors import ArgumentError, CompileError
from tileflow.mlir.builder import Location


def needs_arguments(source: object) -> bool:
    """Whether `source` can be parsed only for the arguments of a call."""
    if not isinstance(source, DaceProgram):
        return False
    return any(
        source.ignore_type_hints
        or parameter.annotation in (inspect.Parameter.empty, dace.compiletime)
        or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        for name, parameter in source.signature.parameters.items()
        if name != source.objname
    )


def closure_arguments(source: object) -> dict[str, Any]:
    """The present values of the global arrays and fields that an imported program uses."""
    return dict(source.__sdfg_closure__()) if isinstance(source, DaceProgram) else {}


def load(
    source: object, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[dace.SDFG, Location | None]:
    """The SDFG of `source`, and where it is defined if the SDFG itself may not say."""
    if isinstance(source, dace.SDFG):
        return source, None
    if isinstance(source, DaceProgram):
        return _parse(source, args, kwargs)
    if isinstance(source, str | os.PathLike):
        return _read(Path(source)), Location(os.fspath(source), 0)
    raise ArgumentError(
        f"expected a @dace.program, an SDFG or the path of one, but got {type(source).__name__}"
    )


def program_name(source: object, sdfg: dace.SDFG) -> str:
    """DaCe puts the module's name before a function's."""
    return str(source.f.__name__ if isinstance(source, DaceProgram) else sdfg.name)


def _parse(
    program: DaceProgram, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[dace.SDFG, Location]:
    code = program.f.__code__
    location = Location(code.co_filename, code.co_firstlineno)
    try:
        return program.to_sdfg(*args, **kwargs), location
    except Exception as error:
        name = program.f.__name__
        raise CompileError(f"{location}: DaCe cannot parse '{name}': {error}") from error


def _read(path: Path) -> dace.SDFG:
    try:
        sdfg = dace.SDFG.from_file(str(path))
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise CompileError(f"{path}: cannot read the file: {error.strerror}") from error
        raise CompileError(f"{path}: not an SDFG that DaCe can load: {error}") from error
    if not isinstance(sdfg, dace.SDFG):
        raise CompileError(f"{path}: not an SDFG that DaCe can load")
    return sdfg
