"""Runs a build on bound arguments."""

import struct

from tileflow import layout, overlap, runtime, scalars
from tileflow.binding import Binding
from tileflow.compiler import Build
from tileflow.options import TARGETS
from tileflow.runtime import Stream
from tileflow.staging import Staging


def pack_header(build: Build, target: str, device: int) -> bytes:
    """Return the slots of `tileflow_run_packed` that precede the stream."""
    return struct.pack("<Qqq", build.entry, TARGETS.index(target), device)


def _streams(binding: Binding, device: int) -> list[Stream]:
    """Return the streams on which the arrays are in use, with the one to run on first."""
    names = sorted(binding.on_gpu, key=lambda name: not binding.libraries[name].follows_stream)
    handles = [binding.libraries[n].stream_getter(binding.arrays[n])(device) for n in names]
    return [Stream(device, handle) for handle in dict.fromkeys(handles or [0])]


def execute(build: Build, target: str, device: int, binding: Binding) -> bool:
    """Run the program, and tell whether it used all arrays in place."""
    parameters = build.manifest.parameters
    overlap.check(parameters, binding.views)
    stream, *others = _streams(binding, device)

    with Staging(stream if target == "cuda" else None) as staging:
        views = staging.place(parameters, binding.views)
        slots = [pack_header(build, target, device), struct.pack("<Q", stream.handle)]
        for parameter in parameters:
            if view := views.get(parameter.name):
                slots += [struct.pack("<Q", view.address), layout.pack_geometry(parameter, view)]
            else:
                slots.append(scalars.pack(parameter.dtype, binding.scalars[parameter.name]))

        # Nothing orders the work of another stream, or of an unknown library, with this call.
        for other in others:
            other.synchronize()
        runtime.check(runtime.runner()(b"".join(slots)))
        if others or not all(binding.libraries[name].follows_stream for name in binding.on_gpu):
            stream.synchronize()
        staging.hand_back()
    return all(view.address == binding.views[name].address for name, view in views.items())
