"""Turns what the user hands over into MLIR."""

import codecs
import functools
import importlib
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from tileflow import translations
from tileflow.compiler import Source
from tileflow.errors import ArgumentError, CompileError

_SOURCES = "a @dace.program, an SDFG, or the path of a .sdfg, .sdfgz, .mlir or .mlirbc file"
_ADVICE = {
    ".py": "; save one with `program.to_sdfg().save(path)`",
    **dict.fromkeys((".bz2", ".gz", ".xz", ".zip", ".zst"), "; decompress it first"),
}
_BYTECODE = b"ML\xefR"
_IMPORTED = "<imported>"


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Put off a first Ctrl-C until the block ends. A second is raised at once.

    DaCe and SymPy cannot be imported again once their import has been cut short, and DaCe has bare
    `except` clauses, which would take the interrupt for a fault of the program.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    is_held = False

    def hold(*_: object) -> None:
        nonlocal is_held
        is_held = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if is_held:
            raise KeyboardInterrupt from None


@functools.cache
def _front_end() -> ModuleType:
    try:
        with _holding_ctrl_c():
            return importlib.import_module("tileflow.dace")
    except ModuleNotFoundError as error:
        if error.name != "dace":
            raise
        raise CompileError(
            "every source but a .mlir file needs DaCe; install 'tileflow[dace]'"
        ) from None


def _read(path: Path) -> Source:
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in text and not text.startswith(_BYTECODE):
        raise CompileError(f"{path} is compressed, or is not UTF-8 text; save it as plain UTF-8")
    return Source(text, str(path))


def _is_dace_object(source: object) -> bool:
    return not isinstance(source, Source | str | os.PathLike)


def needs_arguments(source: object) -> bool:
    """Tell whether what `source` compiles to depends on the arguments of a call."""
    return _is_dace_object(source) and _front_end().needs_arguments(source)


def closure_of(source: object) -> dict[str, Any]:
    """Return the global arrays that a program takes as arguments, once it has been read."""
    return _front_end().closure_arguments(source) if _is_dace_object(source) else {}


@_holding_ctrl_c()
def read(
    source: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
) -> Source:
    """Return the MLIR of anything that can be compiled, if need be for a call's arguments."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix in (".mlir", ".mlirbc"):
            return _read(path)
        if path.suffix not in (".sdfg", ".sdfgz"):
            shown = name if len(name := str(source)) <= 80 else f"{name[:40]}...{name[-40:]}"
            advice = _ADVICE.get(path.suffix, "")
            raise ArgumentError(f"source is {shown!r}, but must be {_SOURCES}{advice}")
        if (text := translations.read(translations.file_key(source))) is not None:
            return Source(text.encode(), _IMPORTED)
    return Source(_front_end().import_cached(source, args, kwargs).encode(), _IMPORTED)
