"""Matches the arguments of a call with the parameters of a program."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tileflow import arrays, overlap, scalars
from tileflow.errors import ArgumentError, ExecutionError
from tileflow.manifest import Manifest, Parameter
from tileflow.runtime import Stream
from tileflow.shapes import Shapes, match
from tileflow.views import View

_LARGE = 1 << 16
"""The number of elements from which a build for an array's own order pays."""


class Binding(Shapes):
    """The checked value of each parameter. Symbols are inferred, and results allocated."""

    def __init__(self, manifest: Manifest, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__(manifest)
        self.given = match(manifest, args, kwargs)
        self.arrays: dict[str, Any] = {}
        self.libraries: dict[str, arrays.Library] = {}
        self.views: dict[str, View] = {}
        self.allocators: dict[str, arrays.Allocator] = {}

        for parameter in manifest.parameters:
            if (name := parameter.name) not in self.given:
                continue
            if parameter.is_array:
                self._add_array(parameter, self.given[name])
            else:
                self.scalars[name] = scalars.check(parameter, self.given[name])
        self._check_devices()
        self.infer_symbols()
        self._allocate_results()

    @property
    def on_gpu(self) -> list[str]:
        """The arrays that lie in device memory."""
        return [name for name, view in self.views.items() if view.device is not None]

    @property
    def unit_dims(self) -> tuple[tuple[str, int], ...]:
        """The large arrays whose unit stride is not where the program expects it, and where."""
        moved = []
        for parameter in self.manifest.parameters:
            view = self.views.get(parameter.name)
            if view is None or view.size < _LARGE or parameter.contiguous:
                continue
            strides = {dim: abs(stride) for dim, stride in view.steps}
            if strides.get(parameter.unit_dim, view.itemsize) == view.itemsize:
                continue
            unit = [dim for dim, stride in strides.items() if stride == view.itemsize]
            if unit and not any(parameter.strides):
                moved.append((parameter.name, unit[-1]))
        return tuple(moved)

    @property
    def results(self) -> Any:
        """What the call returns: None, one array or a tuple."""
        results = tuple(self.arrays[p.name] for p in self.manifest.with_role("result"))
        return results[0] if len(results) == 1 else results or None

    @property
    def follows_stream(self) -> bool:
        """Whether later work on each array is ordered after work on its stream."""
        return all(self.libraries[name].follows_stream for name in self.on_gpu)

    def streams(self, device: int) -> list[Stream]:
        """Return the streams on which the arrays are in use, with the one to run on first."""
        names = sorted(self.on_gpu, key=lambda name: not self.libraries[name].follows_stream)
        handles = [self.libraries[n].stream_getter(self.arrays[n])(device) for n in names]
        return [Stream(device, handle) for handle in dict.fromkeys(handles or [0])]

    def copy_inputs(self, manifest: Manifest) -> bool:
        """Copy the inputs that a build's kernels would overwrite too soon, and tell if any are."""
        inputs = [p for p in manifest.parameters if overlap.needs_copy(p, self.views)]
        for parameter in inputs:
            name = parameter.name
            self._add_array(parameter, self.libraries[name].copy(self.arrays[name]))
        return bool(inputs)

    def _add_array(self, parameter: Parameter, array: Any) -> None:
        name, library = parameter.name, arrays.library_of(array)
        is_number = isinstance(array, int | float | complex | np.generic)
        if is_number and not parameter.shape and not parameter.written:
            number, dtype = scalars.check(parameter, array), arrays.numpy_dtype(parameter.dtype)
            if dtype.kind != "c":
                number = np.frombuffer(scalars.pack(parameter.dtype, number), dtype)[0]
            array, library = np.array(number, dtype), arrays.NUMPY
        if library is None:
            raise ArgumentError(
                f"'{name}' is a {type(array).__name__}, but must be an array ({parameter.type}) "
                "of NumPy, CuPy, PyTorch, or another library with DLPack"
            )
        view = arrays.view_of(name, array, library)
        if name in self.allocators:
            # Nobody else holds a new result, so even an immutable one may be filled.
            view = replace(view, read_only=False)
        self.add_shape(parameter, view.dtype, view.shape)
        if parameter.written and view.read_only:
            raise ArgumentError(
                f"'{name}' is read-only, but the program writes it; {library.read_only_advice}"
            )
        if parameter.written and view.is_copy:
            raise ArgumentError(
                f"'{name}' is written, but its library hands over only a copy of it; "
                f"pass an array of NumPy, CuPy or PyTorch as '{name}'"
            )
        self.arrays[name], self.libraries[name], self.views[name] = array, library, view

    def _check_devices(self) -> None:
        # The protocols do not tell where an array without memory is, so it goes with the others.
        adrift = [
            name
            for name in self.on_gpu
            if not self.views[name].address and not self.libraries[name].follows_stream
        ]
        names = {self.views[name].device: name for name in self.on_gpu if name not in adrift}
        if len(names) > 1:
            places = " and ".join(f"'{name}' is on GPU {device}" for device, name in names.items())
            raise ArgumentError(f"{places}, but all must be on the same one")
        for device, name in itertools.product(names, adrift):
            self.views[name] = replace(self.views[name], device=device)

    def _allocate_results(self) -> None:
        model = next(iter(self.on_gpu or self.views), "")
        library = self.libraries.get(model, arrays.NUMPY)
        for result in self.manifest.with_role("result"):
            if result.name in self.given:
                continue
            allocate = library.allocator(
                self.arrays.get(model), self.evaluate(result), result.dtype
            )
            self.allocators[result.name] = allocate
            try:
                array = allocate()
            except (MemoryError, ValueError) as error:
                raise ExecutionError(f"no memory for the result '{result.name}': {error}") from None
            self._add_array(result, array)
