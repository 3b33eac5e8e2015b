"""The compiler library, behind the cache; see include/TileFlow/Driver/CAPI.h."""

import ctypes
import functools
import json
import os
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tileflow import cache, native, nsight, toolkit
from tileflow.errors import CompileError
from tileflow.manifest import Manifest
from tileflow.options import FORMS

type Tuning = tuple[tuple[str, str, int], ...]
"""For each choice that is overruled: "program" or a variant, the choice, and its value."""


def nest(tuning: Tuning) -> dict[str, dict[str, int]]:
    """Spell choices as the compiler and the tuning file do."""
    sites: dict[str, dict[str, int]] = {}
    for site, name, value in tuning:
        sites.setdefault(site, {})[name] = value
    return sites


class Source(NamedTuple):
    """MLIR text or bytecode, and what diagnostics call it."""

    text: bytes
    name: str

    @property
    def is_bytecode(self) -> bool:
        """Whether it starts with the magic number of MLIR's bytecode."""
        return self.text.startswith(b"ML\xefR")


@dataclass(frozen=True)
class Request:
    """One way to compile a source."""

    target: str
    chip: str | None
    widths: tuple[int, ...] | None
    unit_dims: tuple[tuple[str, int], ...] = ()
    #: The processor, if the code is to run on other machines than this.
    cpu: str | None = None
    by_reference: tuple[int, ...] = ()
    batches: tuple[tuple[int, ...], ...] = ()
    cutile: bool = False
    tuning: Tuning = ()

    @property
    def place(self) -> str:
        """The target, as a user would describe it."""
        tuned = f", tuned to {nest(self.tuning)}" if self.tuning else ""
        return self.target + (f" ({self.chip})" if self.chip else "") + tuned

    def to_json(self, tools: tuple[str, ...]) -> dict[str, Any]:
        """Spell the request for the compiler, with the paths of `tools` if it is for cuda."""
        fields = {**vars(self), "unit_dims": dict(self.unit_dims), "tuning": nest(self.tuning)}
        if self.target in FORMS:
            return {"to": self.target, "widths": self.widths or ()}
        if self.target == "cuda":
            fields |= {tool: str(toolkit.find(tool)) for tool in tools}
            fields["line_info"] = nsight.is_wanted()
        return {name: value for name, value in fields.items() if value}


@dataclass(frozen=True)
class Build:
    """A compiled program. For one of `FORMS`, the object file is a module of Python."""

    manifest: Manifest
    object_file: bytes

    @property
    def entry(self) -> int:
        """The address of the program, which is linked when first asked for."""
        return _link(self.object_file)


def _identity(path: str | Path) -> tuple[str, int, int]:
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns


@functools.cache
def _library() -> ctypes.CDLL:
    return native.open_library(
        native.COMPILER,
        {
            "tileflow_compile": (c_void_p, c_char_p, c_size_t, c_char_p, c_char_p),
            "tileflow_load": (c_void_p, c_char_p, c_size_t, c_char_p, POINTER(c_void_p)),
            "tileflow_describe_host": (c_void_p,),
            "tileflow_reply_part": (c_void_p, c_void_p, c_char_p, POINTER(c_size_t)),
            "tileflow_reply_free": (None, c_void_p),
        },
    )


@functools.cache
def _library_identity() -> tuple[str, int, int]:
    # Taken once, as the library is opened: a rebuild does not change this process's compiler.
    _library()
    return _identity(native.COMPILER)


def _take(reply: int, *names: str) -> list[bytes]:
    """Free a reply, and return its named parts or raise its error."""

    def part(name: str) -> bytes:
        size = c_size_t()
        address = _library().tileflow_reply_part(reply, name.encode(), byref(size))
        return ctypes.string_at(address, size.value) if address else b""

    try:
        if error := part("error"):
            raise CompileError(error.decode(errors="replace").rstrip())
        return [part(name) for name in names]
    finally:
        _library().tileflow_reply_free(reply)


def _compile(source: Source, request: dict[str, Any], *parts: str) -> list[bytes]:
    reply = _library().tileflow_compile(
        source.text, len(source.text), os.fsencode(source.name), json.dumps(request).encode()
    )
    return _take(reply, *parts)


@functools.cache
def _link(object_file: bytes) -> int:
    # Linked code is never unloaded, so each object is linked only once.
    entry = c_void_p()
    runtime = os.fsencode(native.RUNTIME)
    _take(_library().tileflow_load(object_file, len(object_file), runtime, byref(entry)))
    return entry.value or 0


@functools.cache
def describe_host() -> str:
    """Return the name and features of this processor."""
    return _take(_library().tileflow_describe_host(), "text")[0].decode()


def lower(source: Source, request: Request, stage: str, *, locations: bool) -> str:
    """Return the program as it stands after one stage."""
    tools = {"llvm": toolkit.TOOLS, "ptx": ("libdevice",)}.get(stage, ())
    fields = request.to_json(tools) | {"stage": stage, "locations": locations}
    return _compile(source, fields, "text")[0].decode(errors="replace")


def draw(source: Source, request: Request) -> str:
    """Return the dataflow before and after fusion, in the language of Graphviz."""
    return _compile(source, request.to_json(()) | {"to": "dot"}, "text")[0].decode()


def build(source: Source, request: Request) -> Build:
    """Compile a program, unless the disk cache holds it."""
    return _cached(source, request.to_json(toolkit.TOOLS))


def describe(source: Source) -> Manifest:
    """Return a program's parameters, which no target changes, without generating code."""
    return _cached(source, {"target": "cpu", "stage": "df"}).manifest


def _cached(source: Source, fields: dict[str, Any]) -> Build:
    tools = [_identity(fields[tool]) for tool in toolkit.TOOLS if tool in fields]
    key = cache.key(source.text, [source.name, fields, tools, _library_identity(), describe_host()])
    if (entry := cache.read(key)) is None:
        # JSON holds no null byte.
        entry = b"\0".join(
            _compile(source, fields, "manifest", "text" if "to" in fields else "object")
        )
        cache.write(key, entry)
    manifest, _, object_file = entry.partition(b"\0")
    return Build(Manifest.from_json(json.loads(manifest)), object_file)
