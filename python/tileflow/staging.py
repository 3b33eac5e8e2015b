"""Copies of host arrays that a program cannot use where they lie."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from tileflow import layout
from tileflow.errors import ArgumentError
from tileflow.manifest import Parameter
from tileflow.runtime import Stream
from tileflow.views import View


def _is_worth_copying_whole(view: View, *, written: bool) -> bool:
    """Tell whether to copy the whole span. The gaps of a written array belong to others."""
    return len(view.span) <= view.size * view.itemsize * (1 if written else 2)


def _empty_like(parameter: Parameter, view: View) -> View:
    strides = tuple(s * view.itemsize for s in layout.preferred_strides(parameter, view.shape))
    span = replace(view, strides=strides).span
    memory = np.empty(len(span), np.uint8)
    address = memory.ctypes.data - span.start
    return View(address, view.shape, strides, view.dtype, view.itemsize, owner=memory)


class Staging(ExitStack):
    """Owns the copies of one call. `stream` is None unless the program runs on a GPU."""

    def __init__(self, stream: Stream | None) -> None:
        super().__init__()
        self._stream = stream
        self._downloads: list[tuple[View, View]] = []
        self._unpackings: list[tuple[View, View]] = []

    def place(self, parameters: Sequence[Parameter], views: Mapping[str, View]) -> dict[str, View]:
        """Return the array that the program is to be given for each argument."""
        placed: dict[str, View] = {}
        arrays = [parameter for parameter in parameters if parameter.is_array]
        for parameter in arrays:
            if parameter.name in placed:
                continue
            view = views[parameter.name]
            # An array that is passed twice is copied once, unless the two types differ.
            users = [
                other
                for other in arrays
                if (other.strides, other.contiguous) == (parameter.strides, parameter.contiguous)
                and views[other.name].is_same_array(view)
            ]
            merged = replace(
                parameter,
                written=any(user.written for user in users),
                needs_contents=any(user.needs_contents for user in users),
            )
            placed |= dict.fromkeys((user.name for user in users), self._place(merged, view))
        return placed

    def hand_back(self) -> None:
        """Copy what the program has written into the caller's arrays."""
        if self._stream and self._downloads:
            # A fault is raised before the caller's arrays change.
            self._stream.synchronize()
            for host, device in self._downloads:
                span = host.span
                self._stream.copy(host.address + span.start, device.address + span.start, len(span))
        for original, packed in self._unpackings:
            np.copyto(original.bits(), packed.bits())

    def _place(self, parameter: Parameter, view: View) -> View:
        problem = layout.find_problem(parameter, view)
        if view.device is not None and problem:
            raise ArgumentError(
                f"'{parameter.name}' cannot be used in place on the GPU: {problem}; "
                "pass a copy that is laid out to fit"
            )
        if view.device is not None or view.size == 0:
            return view
        if problem or (
            self._stream and not _is_worth_copying_whole(view, written=parameter.written)
        ):
            view = self._pack(parameter, view)
        return self._upload(self._stream, parameter, view) if self._stream else view

    def _pack(self, parameter: Parameter, view: View) -> View:
        packed = _empty_like(parameter, view)
        if parameter.needs_contents:
            np.copyto(packed.bits(), view.bits())
        if parameter.written:
            self._unpackings.append((view, packed))
        return packed

    def _upload(self, stream: Stream, parameter: Parameter, host: View) -> View:
        span = host.span
        memory = self.enter_context(stream.memory(len(span)))
        device = replace(host, address=memory - span.start, device=stream.device)
        if parameter.needs_contents:
            stream.copy(memory, host.address + span.start, len(span))
        if parameter.written:
            self._downloads.append((host, device))
        return device
