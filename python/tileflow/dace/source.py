"""Gets an SDFG from whatever the user hands over."""

from __future__ import annotations

import gzip
import inspect
import io
import json
import os
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from types import FunctionType
from typing import Any

import dace
from dace.frontend.python.parser import DaceProgram
from packaging.version import Version

from tileflow.dace import locations, parser_faults, versions
from tileflow.errors import ArgumentError, CompileError
from tileflow.mlir.builder import Location

_MAX_MEBIBYTES = 256
_GZIP_MAGIC = b"\x1f\x8b"
# Where DaCe 1 kept the library nodes that DaCe 2 has in `linalg`.
_MOVED_CLASSES = (
    "dace.libraries.standard.nodes.transpose.Transpose",
    "dace.libraries.standard.nodes.ttranspose.TensorTranspose",
)


def needs_arguments(source: object) -> bool:
    """Whether the SDFG of `source` depends on the arguments of a call.

    That includes a program with default values, which DaCe turns into constants where it can.
    """
    if not isinstance(source, DaceProgram):
        return False
    return any(
        getattr(source, "ignore_type_hints", False)
        or parameter.annotation is inspect.Parameter.empty
        or parameter.annotation is dace.compiletime
        or parameter.default is not inspect.Parameter.empty
        for name, parameter in source.signature.parameters.items()
        if name != source.objname
    )


def closure_arguments(source: object) -> dict[str, Any]:
    """The present values of the global arrays and fields that an imported program uses."""
    if not isinstance(source, DaceProgram) or source.resolver is None:
        return {}
    arrays = {}
    for name, (path, _, evaluate, is_nested) in source.resolver.closure_arrays.items():
        # DaCe evaluates in a snapshot of the globals, and so misses a name that is bound anew.
        present = None if is_nested else _follow(source.f, path)
        arrays[name] = evaluate() if present is None else present
    return arrays


def _follow(function: FunctionType, path: str) -> Any:
    """The value of `path`, if it is a name from outside `function` followed by attributes."""
    root, *attributes = parts = path.split(".")
    code = function.__code__
    if not all(part.isidentifier() for part in parts) or root in code.co_varnames:
        return None
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    value = cells[root].cell_contents if root in cells else function.__globals__.get(root)
    return None if value is None else reduce(getattr, attributes, value)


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
    given = {*program.argnames[: len(args)], *kwargs}
    for name, parameter in program.signature.parameters.items():
        is_starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_starred or (parameter.annotation is dace.compiletime and name in given):
            kind = "starred" if is_starred else "compile-time"
            raise CompileError(
                f"{location}: the {kind} parameter '{name}' is not supported; "
                "compile the SDFG that to_sdfg gives for your arguments"
            )
    try:
        return parser_faults.avoided(lambda: program.to_sdfg(*args, **kwargs)), location
    except Exception as error:
        name, reason = program.f.__name__, str(error) or type(error).__name__
        location = getattr(error, locations.OF_ERROR, location)
        raise CompileError(f"{location}: DaCe cannot parse '{name}': {reason}") from error


def _read(path: Path) -> dace.SDFG:
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise CompileError(f"{path}: cannot read the file: {error.strerror}") from error
    try:
        text = contents
        if contents.startswith(_GZIP_MAGIC):
            text = gzip.open(io.BytesIO(contents)).read((_MAX_MEBIBYTES << 20) + 1)  # noqa: SIM115
        if len(text) > _MAX_MEBIBYTES << 20:
            raise CompileError(f"{path}: a program has at most {_MAX_MEBIBYTES} MiB")
        record = json.loads(text, object_hook=_with_present_class)
        sdfg = dace.SDFG.from_json(record)
        saved_by = Version(record.get("dace_version", "0"))
    except CompileError:
        raise
    except Exception as error:
        raise CompileError(f"{path}: not an SDFG that DaCe can load: {error}") from error
    # Later releases index nested arrays from the outer origin, which an earlier one would misread.
    if saved_by > Version(dace.__version__) and len(list(sdfg.all_sdfgs_recursive())) > 1:
        raise CompileError(
            f"{path}: saved by DaCe {saved_by}, whose nested SDFGs the installed DaCe "
            f"{dace.__version__} would misread; upgrade DaCe"
        )
    return sdfg


def _with_present_class(record: dict[str, Any]) -> dict[str, Any]:
    if not versions.IS_DACE_1 and record.get("classpath") in _MOVED_CLASSES:
        record["classpath"] = record["classpath"].replace(".standard.", ".linalg.")
    return record
