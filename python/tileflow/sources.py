"""Turns what the user hands over into a program."""

import codecs
import functools
import importlib
import os
import signal
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tileflow import arrays, translations
from tileflow.compiler import Source
from tileflow.errors import ArgumentError, CompileError
from tileflow.options import Options, check_chip, check_target, check_widths
from tileflow.program import Program

_SOURCES = "a @dace.program, an SDFG, or the path of a .sdfg, .sdfgz or .mlir file"
_ADVICE = {
    ".py": "; save one with `program.to_sdfg().save(path)`",
    **dict.fromkeys((".bz2", ".gz", ".xz", ".zip", ".zst"), "; decompress it first"),
}
_BYTECODE = b"ML\xefR"
_MAX_SIGNATURES = 1024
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
    """Return the MLIR of anything that `compile` takes, if need be for a call's arguments."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix == ".mlir":
            return _read(path)
        if path.suffix not in (".sdfg", ".sdfgz"):
            shown = name if len(name := str(source)) <= 80 else f"{name[:40]}...{name[-40:]}"
            advice = _ADVICE.get(path.suffix, "")
            raise ArgumentError(f"source is {shown!r}, but must be {_SOURCES}{advice}")
        if (text := translations.read(translations.file_key(source))) is not None:
            return Source(text.encode(), _IMPORTED)
    return Source(_front_end().import_cached(source, args, kwargs).encode(), _IMPORTED)


def _program(source: object, text: Source, options: Options) -> Program:
    closure = functools.partial(closure_of, source)
    return Program(text, options, closure if closure() else None)


def _signature(name: str, value: object) -> Hashable:
    """Return all that the front end may take from an argument."""
    if library := arrays.library_of(value):
        view = arrays.view_of(name, value, library)
        return view.dtype, view.shape, view.strides, view.device is None
    return repr(type(value) if isinstance(value, int | float | complex | np.generic) else value)


class _UnannotatedProgram(Program):
    """Imports a program for each signature that it is called with, and stands for the latest."""

    def __init__(self, function: object, options: Options) -> None:
        self._function = function
        self._options = options
        self._by_signature: dict[Hashable, Program] = {}
        self._by_text: dict[Source, Program] = {}
        self._latest: Program | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._for_arguments(args, kwargs)(*args, **kwargs)

    def _for_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Program:
        signature = (
            *(_signature(f"argument {i + 1}", value) for i, value in enumerate(args)),
            *((name, _signature(name, value)) for name, value in kwargs.items()),
        )
        if (program := self._by_signature.get(signature)) is None:
            if len(self._by_signature) >= _MAX_SIGNATURES:
                self._by_signature, self._by_text = {}, {}
            text = read(self._function, args, kwargs)
            program = self._by_text.get(text) or _program(self._function, text, self._options)
            self._by_signature[signature] = self._by_text[text] = program
        self._latest = program
        return program

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        if args or kwargs:
            return self._for_arguments(args, kwargs).explain(*args, **kwargs)
        return super().explain()

    def __repr__(self) -> str:
        return repr(self._latest) if self._latest else "<tileflow.Program, not yet called>"

    def __getattr__(self, name: str) -> Any:
        if name not in ("_source", "_default", "_manifest", "_builds", "_tuned"):
            raise AttributeError(name)
        if self._latest is None:
            raise CompileError(
                "the program has no type annotations, so it is compiled only when it is called"
            )
        return getattr(self._latest, name)


def compile(
    source: object, target: str | None = None, widths: Any = None, chip: str | None = None
) -> Program:
    """Compile an array program.

    Args:
        source: A `@dace.program`, an SDFG, or the path of a .sdfg, .sdfgz or .mlir file.
        target: "cuda", "cpu" or "sim". By default TILEFLOW_TARGET, else wherever the arrays of
            each call live. With "numpy", "cupy" or "cutile" a call runs the module that
            `tileflow.emit` writes.
        widths: One to three powers of two, the tile of the innermost dimensions of each map. By
            default the compiler chooses.
        chip: The GPU architecture. By default that of the GPU, or without one "sm_90a".
    """
    options = Options(check_target(target, forms=True), check_widths(widths), check_chip(chip))
    if needs_arguments(source):
        return _UnannotatedProgram(source, options)
    return _program(source, read(source), options)
