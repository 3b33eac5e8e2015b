"""Lets a program call handlers written in Python; see include/TileFlow/Runtime/Exchanges.h."""

import ctypes
import importlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_int64, c_void_p, py_object
from types import SimpleNamespace
from typing import Any

import numpy as np

from tileflow import arrays, ranks
from tileflow.errors import ArgumentError, ExecutionError
from tileflow.manifest import Manifest

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_FAILED = ctypes.create_string_buffer(b"it raised an exception")


class _Array(ctypes.Structure):
    _fields_ = (
        ("address", c_void_p),
        ("kind", c_int64),
        ("bits", c_int64),
        ("rank", c_int64),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )

    def view(self, device: int) -> Any:
        dtype = arrays.numpy_dtype(
            f"{_KINDS[self.kind]}{self.bits}" if self.kind in _KINDS else "bool"
        )
        shape = tuple(self.sizes[: self.rank])
        library = np if device < 0 else _cupy()
        if 0 in shape:
            return library.empty(shape, dtype)
        interface = {
            "version": 3,
            "data": (self.address, False),
            "shape": shape,
            "strides": tuple(stride * dtype.itemsize for stride in self.strides[: self.rank]),
            "typestr": dtype.str,
        }
        protocol = "__array_interface__" if device < 0 else "__cuda_array_interface__"
        view = library.asarray(SimpleNamespace(**{protocol: interface}))
        return view if view.dtype == dtype else view.view(dtype)


def _cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except ImportError:
        raise ExecutionError("on cuda a halo handler needs CuPy, for its arrays") from None


def _on_stream(device: int, stream: int | None) -> AbstractContextManager[Any]:
    """The runtime has made the device's context current, which CuPy follows."""
    return nullcontext() if device < 0 else _cupy().cuda.ExternalStream(stream or 0, device)


class _Adapter:
    """A handler for the length of one call."""

    def __init__(self, name: str, handler: Any) -> None:
        if not all(callable(getattr(handler, method, None)) for method in ("start", "wait")):
            raise ArgumentError(
                f"'{name}' is a {type(handler).__name__}, but must be a halo handler, "
                "with start(arrays) and wait(handle)"
            )
        self.error: BaseException | None = None
        self._name = name
        self._handler = handler
        self._open: dict[int, Any] = {}
        self._serials = itertools.count()

    def start(self, described: Any, count: int, device: int, stream: int | None, out: Any) -> None:
        out[0] = serial = next(self._serials)
        with _on_stream(device, stream):
            self._open[serial] = self._handler.start([a.view(device) for a in described[:count]])

    def wait(self, serial: int, device: int, stream: int | None) -> None:
        with _on_stream(device, stream):
            self._handler.wait(self._open.pop(serial))

    def compare(self, plan: bytes) -> None:
        if not ranks.world():
            return
        if (communicator := _communicator(self._handler)) is None:
            raise ArgumentError(
                f"'{self._name}' has no attribute 'communicator', which the ranks need to compare "
                "the exchanges that the compiler has placed"
            )
        ranks.compare_plans(communicator, plan.decode(errors="replace"))


def _communicator(handler: Any) -> Any:
    return getattr(handler, "communicator", None)


def _callback(method: Callable[..., None], *parameters: Any) -> Any:
    """An exception cannot cross the program's frames, so it waits in the adapter."""

    def call(adapter: _Adapter, *arguments: Any) -> int | None:
        try:
            method(adapter, *arguments)
        except BaseException as error:
            adapter.error = error
            return ctypes.addressof(_FAILED)
        return None

    return CFUNCTYPE(c_void_p, py_object, *parameters)(call)


_CALLBACKS = {
    "start": _callback(
        _Adapter.start, POINTER(_Array), c_int64, c_int32, c_void_p, POINTER(c_int64)
    ),
    "wait": _callback(_Adapter.wait, c_int64, c_int32, c_void_p),
    "compare": _callback(_Adapter.compare, c_char_p),
}


class _Handler(ctypes.Structure):
    _fields_ = (("context", py_object), *((name, type(f)) for name, f in _CALLBACKS.items()))


class Handlers:
    """The handler parameters of a program. To the rest of a call they are addresses."""

    def __init__(self, manifest: Manifest) -> None:
        positional = [parameter.name for parameter in manifest.with_role("positional")]
        self._names = [parameter.name for parameter in manifest.parameters if parameter.is_handler]
        self._positions = {name: i for i, name in enumerate(positional) if name in self._names}

    def __bool__(self) -> bool:
        return bool(self._names)

    def call(
        self,
        run: Callable[[Sequence[Any], Mapping[str, Any]], Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """Run the program, and raise what a handler has raised. Under MPI that ends all ranks."""
        given: dict[str | int, Any] = dict(enumerate(args))
        given.update(kwargs.items())
        keys = {
            name: name if name in kwargs else self._positions.get(name, -1) for name in self._names
        }
        with ranks.ending_all_on_error([_communicator(given.get(k)) for k in keys.values()]):
            handlers = []
            for name, key in keys.items():
                if key not in given:
                    raise ArgumentError(f"'{name}' is missing; it is a halo handler")
                handlers.append(_Handler(_Adapter(name, given[key]), **_CALLBACKS))
                given[key] = ctypes.addressof(handlers[-1])
            try:
                return run([given[i] for i in range(len(args))], {k: given[k] for k in kwargs})
            except ExecutionError:
                if not (errors := [h.context.error for h in handlers if h.context.error]):
                    raise
            raise errors[0]
