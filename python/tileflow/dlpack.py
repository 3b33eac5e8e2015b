"""Reads arrays through the DLPack protocol."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from tileflow import runtime
from tileflow.views import View, row_major_strides

_HOST_TYPES = (1, 3)  # kDLCPU, kDLCUDAHost
_MANAGED = 13
_CUDA_TYPES = (2, _MANAGED)  # kDLCUDA, kDLCUDAManaged
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _COPIED = 1, 2
_LEGACY_STREAM = 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def view(array: Any) -> View:
    """Describe `array`. One on a GPU is ready for work on the default stream."""
    device_type, device = array.__dlpack_device__()
    if device_type not in _HOST_TYPES + _CUDA_TYPES:
        raise BufferError(f"its DLPack device type is {device_type}, not the host or CUDA")
    on_gpu = device_type in _CUDA_TYPES
    stream = _LEGACY_STREAM if on_gpu else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)

    # The capsule is not marked as consumed, so it frees the tensor when the view dies.
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(address)
        if (major := versioned.version[0]) != 1:
            raise BufferError(f"it has version {major} of DLPack, but only version 1 is known")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(address), 0

    # DLPack gives managed memory no device.
    if device_type == _MANAGED and tensor.data:
        device = runtime.device_of(tensor.data)

    kind = _KINDS.get(tensor.code, f"DLPack type {tensor.code}:")
    dtype = kind if kind == "bool" else f"{kind}{tensor.bits}"
    itemsize = tensor.bits // 8
    shape = tuple(tensor.shape[dim] for dim in range(tensor.ndim))
    if tensor.strides:
        strides = tuple(tensor.strides[dim] * itemsize for dim in range(tensor.ndim))
    else:
        strides = row_major_strides(shape, itemsize)
    return View(
        (tensor.data or 0) + tensor.byte_offset,
        shape,
        strides,
        dtype if tensor.lanes == 1 else f"{dtype}x{tensor.lanes}",
        itemsize,
        device=device if on_gpu else None,
        read_only=bool(flags & _READ_ONLY),
        is_copy=bool(flags & _COPIED),
        owner=capsule,
    )
