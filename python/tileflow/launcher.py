"""Runs a build on bound arguments."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tileflow import layout, overlap, runtime, scalars
from tileflow.binding import Binding
from tileflow.compiler import Build
from tileflow.options import TARGETS
from tileflow.runtime import Stream
from tileflow.staging import Staging
from tileflow.views import View


@dataclass(frozen=True)
class Launcher:
    """A build, and where it runs."""

    build: Build
    target: str
    device: int

    @property
    def header(self) -> bytes:
        """The slots of `tileflow_run_packed` that precede the stream."""
        return struct.pack("<Qqq", self.build.entry, TARGETS.index(self.target), self.device)

    def pack(self, stream: Stream, views: Mapping[str, View], values: Mapping[str, Any]) -> bytes:
        """Return all slots of `tileflow_run_packed`."""
        slots = [self.header, struct.pack("<Q", stream.handle)]
        for parameter in self.build.manifest.parameters:
            if view := views.get(parameter.name):
                slots.append(struct.pack("<Q", view.address))
                slots.append(layout.pack_geometry(parameter, view))
            else:
                slots.append(scalars.pack(parameter.dtype, values[parameter.name]))
        return b"".join(slots)

    def run(self, binding: Binding) -> bool:
        """Run the program, and tell whether it used all arrays in place."""
        parameters = self.build.manifest.parameters
        has_copies = binding.copy_inputs(self.build.manifest)
        overlap.check(parameters, binding.views)
        stream, *others = binding.streams(self.device)

        with Staging(stream if self.target == "cuda" else None) as staging:
            views = staging.place(parameters, binding.views)
            slots = self.pack(stream, views, binding.scalars)

            # Nothing orders the work of another stream, or of an unknown library, with this call.
            for other in others:
                other.synchronize()
            runtime.check(runtime.runner()(slots))
            if others or not binding.follows_stream:
                stream.synchronize()
            staging.hand_back()
        is_unmoved = all(view.address == binding.views[n].address for n, view in views.items())
        return is_unmoved and not has_copies
