"""The array libraries whose arrays a program accepts. None but NumPy is ever imported."""

import functools
import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tileflow import dlpack, runtime
from tileflow.errors import ArgumentError
from tileflow.views import View, row_major_strides

type Allocator = Callable[[], Any]


class Matcher(NamedTuple):
    """A quick test of whether arrays have known geometries. It may fail for some that do."""

    matches: Callable[..., bool]
    """Takes the arrays, once each has given its address."""
    is_blind: Callable[[], bool]
    """Whether the test cannot be trusted at present, on this thread."""
    unfit_code: str
    """Whether the array `{0}` must be kept from the test."""


class Library(ABC):
    """How to look at the arrays of one library, and how to make more."""

    address_code: ClassVar[str] = ""
    """The address of the array `{0}`. Without it a call is checked in full each time."""
    follows_stream: ClassVar[bool] = True
    """Whether the library's later work on an array is ordered after work on `stream`."""
    read_only_advice: ClassVar[str] = "pass a copy"

    @abstractmethod
    def view(self, array: Any) -> View:
        """Describe `array`, or raise BufferError with the reason why it cannot be used."""

    @abstractmethod
    def allocator(self, like: Any, shape: tuple[int, ...], dtype: str) -> Allocator:
        """Return a function that makes dense arrays on the device of `like`."""

    def copy(self, array: Any) -> Any:
        """Return an equal array in new memory, or `array` itself if the library has no way to."""
        return array

    def geometry_code(self, view: View) -> str:
        """Return expressions in the array `{0}` that tell `view` from any other, address aside."""
        return ""

    def matcher(self, arrays: Sequence[Any]) -> Matcher | None:
        """Return a test for the geometries of `arrays`, if the library has one."""
        return None

    def stream_getter(self, array: Any) -> Callable[[int], int]:
        """Return a function from a device to the stream on which to use `array`."""
        return lambda _: 0


def numpy_dtype(name: str) -> np.dtype[Any]:
    """Return the NumPy type that a manifest calls `name`."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        bfloat16: type[np.generic] = importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        raise ArgumentError("a NumPy array of bfloat16 needs the ml_dtypes package") from None
    return np.dtype(bfloat16)


class _NumPy(Library):
    address_code = "{0}.ctypes.data"

    def geometry_code(self, view: View) -> str:
        return "{0}.shape, {0}.strides, {0}.dtype, {0}.flags.writeable"

    def view(self, array: Any) -> View:
        if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
            raise BufferError("its mask would be ignored; pass its .filled() or .data")
        return View(
            array.ctypes.data,
            array.shape,
            array.strides,
            array.dtype.name,
            array.itemsize,
            read_only=not array.flags.writeable,
            byte_swapped=not array.dtype.isnative,
            owner=array,
        )

    def allocator(self, like: Any, shape: tuple[int, ...], dtype: str) -> Allocator:
        return functools.partial(np.empty, shape, numpy_dtype(dtype))

    def copy(self, array: Any) -> Any:
        return array.copy(order="K")


class _PyTorch(Library):
    address_code = "{0}.data_ptr()"

    def geometry_code(self, view: View) -> str:
        # Each term costs a tenth of a launch. get_device is the cheaper, but confuses cpu and meta.
        device = "{0}.device" if view.device is None else "{0}.get_device()"
        conjugation = ", {0}.is_conj()" if view.dtype.startswith("complex") else ""
        return "{0}.shape, {0}.stride(), {0}.dtype, {0}.is_neg(), " + device + conjugation

    def matcher(self, arrays: Sequence[Any]) -> Matcher | None:
        # torch.compile's own guard compares all of the above in C++, in a quarter of the time.
        # It aborts the process if a tensor gives no strides, as a nested one or a subclass may.
        torch = sys.modules["torch"]
        if any(type(array) not in (torch.Tensor, torch.nn.Parameter) for array in arrays):
            return None
        try:
            guard = torch._C._dynamo.guards.TensorGuards(
                *arrays, dynamic_dims_sizes=None, dynamic_dims_strides=None
            )
            # It overlooks the dispatch keys that the thread excludes. `__torch_dispatch__` runs
            # without those of lazy negation and conjugation.
            is_blind = functools.partial(
                torch._C._dispatch_tls_is_dispatch_key_excluded, torch._C.DispatchKey.Negative
            )
            return Matcher(guard.check, is_blind, "{0}.is_nested")
        except (AttributeError, TypeError):
            # None of these names is public.
            return None

    def view(self, array: Any) -> View:
        if not (array.is_cpu or array.is_cuda):
            raise BufferError(f"it is on {array.device}; move it to the CPU or a CUDA device")
        if array.layout != sys.modules["torch"].strided:
            raise BufferError(f"its layout is {array.layout}; pass its .to_dense()")
        if array.is_nested:
            raise BufferError("it is nested; pass its .to_padded_tensor()")
        if array.is_neg():
            raise BufferError("it is negated lazily; pass its .resolve_neg()")
        if array.is_conj():
            raise BufferError("it is conjugated lazily; pass its .resolve_conj()")
        itemsize = array.element_size()
        return View(
            array.data_ptr(),
            tuple(array.shape),
            tuple(stride * itemsize for stride in array.stride()),
            str(array.dtype).removeprefix("torch."),
            itemsize,
            device=array.get_device() if array.is_cuda else None,
        )

    def allocator(self, like: Any, shape: tuple[int, ...], dtype: str) -> Allocator:
        torch = sys.modules["torch"]
        # Separate sizes are parsed in half the time of a tuple.
        return functools.partial(
            torch.empty, *(shape or [()]), dtype=getattr(torch, dtype), device=like.device
        )

    def copy(self, array: Any) -> Any:
        return array.detach().clone()

    def stream_getter(self, array: Any) -> Callable[[int], int]:
        # The public current_stream builds an object, which takes as long as a launch.
        getter: Callable[[int], int] = sys.modules["torch"]._C._cuda_getCurrentRawStream
        return getter


class _CuPy(Library):
    address_code = "{0}.data.ptr"

    def geometry_code(self, view: View) -> str:
        return "{0}.shape, {0}.strides, {0}.dtype, {0}.data.device_id"

    def view(self, array: Any) -> View:
        return View(
            array.data.ptr,
            array.shape,
            array.strides,
            array.dtype.name,
            array.itemsize,
            device=array.data.device_id,
            byte_swapped=not array.dtype.isnative,
        )

    def allocator(self, like: Any, shape: tuple[int, ...], dtype: str) -> Allocator:
        cupy, ordinal, element = sys.modules["cupy"], like.data.device_id, numpy_dtype(dtype)

        def allocate() -> Any:
            with cupy.cuda.Device(ordinal):
                return cupy.empty(shape, element)

        return allocate

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy(order="K")

    def stream_getter(self, array: Any) -> Callable[[int], int]:
        current_stream = sys.modules["cupy"].cuda.get_current_stream
        return lambda device: current_stream(device).ptr


class _Foreign(Library):
    """A library that is known only by a protocol."""

    follows_stream = False

    def allocator(self, like: Any, shape: tuple[int, ...], dtype: str) -> Allocator:
        if hasattr(like, "__array_namespace__"):
            namespace = like.__array_namespace__()
            element = getattr(namespace, dtype)
            return functools.partial(namespace.empty, shape, dtype=element, device=like.device)
        if self.view(like).device is None:
            return NUMPY.allocator(like, shape, dtype)
        raise ArgumentError(
            f"cannot allocate a result like a {type(like).__name__}, which has no "
            "__array_namespace__; pass the result by keyword, or use CuPy or PyTorch arrays"
        )


class _DLPack(_Foreign):
    def view(self, array: Any) -> View:
        return dlpack.view(array)


class _JAX(_DLPack):
    read_only_advice = "arrays of JAX are immutable, so call it through tileflow.jax.function"

    def view(self, array: Any) -> View:
        # Its capsules have no version, and so no flag that forbids writing.
        return replace(super().view(array), read_only=True)


class _CUDAArrayInterface(_Foreign):
    def view(self, array: Any) -> View:
        interface = array.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise BufferError("its mask would be ignored")
        address, read_only = interface["data"]
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        return View(
            address,
            shape,
            tuple(interface.get("strides") or row_major_strides(shape, dtype.itemsize)),
            dtype.name,
            dtype.itemsize,
            device=runtime.device_of(address) if address else runtime.device().ordinal,
            read_only=read_only,
            byte_swapped=not dtype.isnative,
        )

    def stream_getter(self, array: Any) -> Callable[[int], int]:
        return lambda _: array.__cuda_array_interface__.get("stream") or 0


NUMPY = _NumPy()
_BY_CLASS = (
    ("numpy", "ndarray", NUMPY),
    ("torch", "Tensor", _PyTorch()),
    ("cupy", "ndarray", _CuPy()),
    ("jax", "Array", _JAX()),
)
_BY_PROTOCOL = (("__dlpack__", _DLPack()), ("__cuda_array_interface__", _CUDAArrayInterface()))


def library_of(value: object) -> Library | None:
    """Return the library of an array, or None for anything else."""
    for module, name, library in _BY_CLASS:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return library
    if isinstance(value, np.generic):
        return None
    return next((library for protocol, library in _BY_PROTOCOL if hasattr(value, protocol)), None)


def view_of(name: str, array: object, library: Library) -> View:
    """Describe the argument `name`."""
    try:
        view = library.view(array)
    except (BufferError, RuntimeError) as error:
        raise ArgumentError(f"'{name}' cannot be used: {error}") from None
    if view.size and not view.address:
        raise ArgumentError(f"'{name}' cannot be used: it has a shape but no memory")
    return view
