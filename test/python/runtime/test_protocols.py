"""What DLPack and the CUDA array interface leave unsaid, or say in passing."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

import tileflow
from tileflow import dlpack, runtime
from tileflow.binding import Binding


class Tampered:
    """Hands over an array in a capsule that `change` has edited."""

    def __init__(self, array, change, device=(1, 0)):
        self.array, self.change, self.device = array, change, device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream, max_version):
        capsule = self.array.__dlpack__(max_version=max_version)
        address = dlpack._capsule_pointer(capsule, b"dltensor_versioned")
        self.change(dlpack._VersionedTensor.from_address(address))
        return capsule


def test_a_later_major_version_is_refused(build):
    def change(header):
        header.version = (ctypes.c_int32 * 2)(2, 0)

    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used: it has version 2 of"):
        build("fill_float32", "cpu")(1, Tampered(np.zeros(4, "f4"), change))


class Copying:
    """A library that hands over only copies."""

    device = None

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(copy=True, **options)

    def __array_namespace__(self):
        return SimpleNamespace(
            float32=np.float32, empty=lambda shape, dtype, device: Copying(np.empty(shape, dtype))
        )


def test_a_copy_is_read_but_never_written(build):
    program, a = build("differences", "cpu"), Copying(np.array([1, 3, 7], "f4"))
    assert program(a, D=np.zeros(2, "f4")).tolist() == [2, 4]
    with pytest.raises(tileflow.ArgumentError, match=r"'D' is written, but .* only a copy"):
        program(a)


def test_managed_and_empty_arrays_go_with_the_others(build, monkeypatch):
    monkeypatch.setattr(runtime, "device_of", lambda address: 1)
    monkeypatch.setattr(runtime, "device", lambda: SimpleNamespace(ordinal=0))
    manifest, a = build("gather", "cpu").manifest, np.zeros(4, "f4")
    managed = Tampered(a, lambda header: None, device=(13, 0))

    def empty(typestr):
        interface = {"data": (0, False), "shape": (0,), "typestr": typestr}
        return SimpleNamespace(__cuda_array_interface__=interface)

    for first in (SimpleNamespace(__cuda_array_interface__=a.__array_interface__), managed):
        binding = Binding(manifest, (first, empty("<i8"), empty("<f4")), {})
        assert [view.device for view in binding.views.values()] == [1, 1, 1]
