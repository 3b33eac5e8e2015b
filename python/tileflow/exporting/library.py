"""Compiles a program for each chip and layout, and writes its files."""

import os
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tileflow import compiler, native, portable, runtime, sources
from tileflow.compiler import Request, Source
from tileflow.errors import ArgumentError, CompileError, ExecutionError
from tileflow.exporting import fortran, glue, header, linking
from tileflow.exporting.glue import Image
from tileflow.exporting.interface import Interface, check_name
from tileflow.manifest import Manifest
from tileflow.options import check_target, check_widths
from tileflow.tuning import builds, files, state
from tileflow.tuning.results import Key, find
from tileflow.tuning.state import File

LAYOUTS = ("any", "row", "column")
# A size that depends on data has no bound whatever the arguments, where its branch is taken. With
# larger ones, an honest size of high rank would overflow.
_SAMPLES = (2, 100)

type _UnitDims = tuple[tuple[str, int], ...]


def _orders(manifest: Manifest, layout: str) -> list[_UnitDims]:
    """Return what each build changes in the program's own expectations of its arrays."""
    matrices = [p for p in manifest.parameters if len(p.shape) > 1]
    if layout != "any":
        for array in matrices:
            portable.check_order(array, layout)
    free = [p for p in matrices if not any(p.strides)]
    column = tuple((p.name, 0) for p in free if p.unit_dim != 0)
    row = tuple((p.name, len(p.shape) - 1) for p in free if p.unit_dim != len(p.shape) - 1)
    return {"any": list(dict.fromkeys([(), column])), "row": [row], "column": [column]}[layout]


def _check_bounded(manifest: Manifest) -> None:
    count = sum(map(glue.count_slots, manifest.parameters))
    for sample in _SAMPLES:
        _, tenant = runtime.size_slots(manifest.host.workspace, struct.pack("<q", sample) * count)
        if tenant is not None:
            raise CompileError(
                f"{manifest.host.tenants[tenant]} has a size that depends on data or on a power, "
                "so no workspace is sure to hold it; bound the size, as in min(count, N)"
            )


def _requests(interface: Interface, widths: Any) -> Iterator[tuple[str, Request]]:
    for chip in interface.chips:
        request = portable.request(interface.target, chip, check_widths(widths))
        for unit_dims in _orders(interface.manifest, interface.layout):
            yield chip, replace(request, unit_dims=unit_dims)


def _images(source: Source, interface: Interface, widths: Any, file: File | None) -> list[Image]:
    table = state.in_use() if file is None else files.read(state.to_path(file))
    images, is_tuned = [], False
    for chip, request in _requests(interface, widths):
        result = find(table, Key.of(source, request)) if table and not widths else None
        is_tuned |= result is not None
        images.append(Image(chip, builds.build(source, builds.request_with(request, result))))
        _check_bounded(images[-1].build.manifest)
    if file is not None and not is_tuned:
        held = ", ".join(sorted({f"{key.program} on {key.chip}" for key in table})) or "nothing"
        raise ArgumentError(
            f"{file} has no result for {interface.manifest.name} on {', '.join(interface.chips)} "
            f"with the layout '{interface.layout}' and {'these' if widths else 'no'} widths; "
            f"it has {held}"
        )
    return images


def _place_of(library: str) -> str:
    """Return where the export is to look for a library before the system's places."""
    try:
        path = runtime.library_path(library)
    except ExecutionError:
        return ""
    return os.path.dirname(path) if library.startswith("cu") else path


def export(
    source: object,
    name: str,
    directory: str | os.PathLike[str],
    *,
    target: str | None = None,
    chips: str | Sequence[str] = (),
    layout: str = "any",
    widths: Any = None,
    tuning: File | None = None,
) -> list[Path]:
    """Write libNAME.so, libNAME.a, NAME.h and NAME.f90, and return their paths.

    Args:
        source: What `tileflow.compile` takes, with annotated types.
        name: The prefix of the library's four functions.
        directory: It is made if need be.
        target: By default TILEFLOW_TARGET, else "cuda" if there is a GPU.
        chips: GPU architectures, or for the host "x86-64-v3" and "x86-64-v4". By default this
            machine's GPU, else "sm_90a", or "x86-64-v3".
        layout: "any" takes any strides. "row" and "column" take one order, in half the code.
        widths: As in `tileflow.compile`.
        tuning: A file of `tileflow.autotune`, which must have a result for this export. By
            default the results that are in use.
    """
    name, target = check_name(name), check_target(target) or runtime.default_target()
    if layout not in LAYOUTS:
        raise ArgumentError(f"layout is {layout!r}, but must be one of {LAYOUTS}")
    given: Sequence[str | None] = ([chips] if isinstance(chips, str) else chips) or [None]
    chosen = portable.newest_first(portable.choose_chip(target, chip) for chip in given)
    if sources.needs_arguments(source):
        raise CompileError("a program needs annotated types and no default values to be exported")
    text = sources.read(source)
    interface = Interface(name, compiler.describe(text), target, tuple(chosen), layout)
    declarations = {f"{name}.h": header.write(interface), f"{name}.f90": fortran.write(interface)}
    images = _images(text, interface, widths, tuning)
    libraries = sorted(
        {library for _, build in images for library in build.manifest.host.libraries}
    )
    code = glue.write(interface, images, {library: _place_of(library) for library in libraries})

    folder = Path(directory)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Each file is replaced in one step, and none unless all could be made.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".tileflow-") as scratch:
            objects = [image.build.object_file for image in images]
            made = linking.link(Path(scratch), name, declarations[f"{name}.h"], code, objects)
            for file, contents in declarations.items():
                made.append(Path(scratch, file))
                made[-1].write_text(contents)
            if any(parameter.is_handler for parameter in interface.parameters):
                shutil.copytree(native.HEADERS, folder, dirs_exist_ok=True)
            return [file.replace(folder / file.name) for file in made]
    except OSError as error:
        raise ArgumentError(f"cannot write to {folder}: {error.strerror}") from None
