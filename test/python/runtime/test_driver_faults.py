"""Threads, forks, too little memory and an old driver, on the driver of mock_cuda.cpp."""

import ctypes
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char_p, c_int64, c_size_t, c_void_p
from types import SimpleNamespace

import children
import numpy as np
import pytest

import tileflow

SIZE = 1000


def switch(name):
    return c_int64.in_dll(ctypes.CDLL("libcuda.so.1"), name)


def floats_at(address):
    return np.ctypeslib.as_array((ctypes.c_float * SIZE).from_address(address))


def run_kernels(observe=lambda stream, addresses: None):
    """Does what the two kernels of `reverse` do. Each takes its source before its destination."""

    @ctypes.CFUNCTYPE(None, c_char_p, c_void_p, POINTER(c_int64), c_size_t)
    def kernel(name, stream, slots, count):
        source, to = addresses = [slot for slot in slots[:count] if slot > SIZE]
        observe(stream, addresses)
        floats_at(to)[:] = floats_at(source)[:: 1 if name.startswith(b"reverse_0") else -1]

    run_kernels.alive = kernel
    switch("mockKernel").value = ctypes.cast(kernel, c_void_p).value


def reverses(program):
    a = np.arange(SIZE, dtype="f4")
    program(a)
    return a.tolist() == list(range(SIZE))[::-1]


class GPUArray:
    """As much of CuPy's array as a call looks at. The mock's device memory is the host's."""

    def __init__(self, host):
        self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
        self.itemsize, self.data = host.itemsize, SimpleNamespace(ptr=host.ctypes.data, device_id=0)


def call_on_four_streams(source):
    current = threading.local()
    cuda = SimpleNamespace(get_current_stream=lambda device: current.stream)
    sys.modules["cupy"] = SimpleNamespace(ndarray=GPUArray, cuda=cuda)
    program, launches = tileflow.compile(source), {}
    together = threading.Barrier(4, timeout=60)

    def observe(stream, addresses):
        launches.setdefault(stream, []).append(addresses)
        # So all four calls are under way at each launch.
        together.wait()

    def call(k):
        stream, a = c_void_p(), np.arange(SIZE, dtype="f4") + k
        ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(stream), 0)
        current.stream = SimpleNamespace(ptr=stream.value)
        # The first call is checked in full, and the others take the shortcut.
        for _ in range(5):
            program(GPUArray(a))
        assert a.tolist() == list(range(k, k + SIZE))[::-1]
        assert [a.ctypes.data in addresses for addresses in launches[stream.value]] == 10 * [True]

    run_kernels(observe)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(call, range(4)))
    assert tileflow.devices()[0].workspace_used_bytes == 0


def test_threads_call_one_program_on_their_own_streams(mlir, mock_driver):
    children.run(call_on_four_streams, mlir("reverse"), env=mock_driver)


def run_out_of_memory(source):
    program, a = tileflow.compile(source, "cuda"), np.arange(SIZE, dtype="f4")
    run_kernels()
    # First the copy of the argument does not fit, then the temporary.
    for room in (0, a.nbytes):
        switch("mockMemoryBytes").value = room
        with pytest.raises(tileflow.ExecutionError, match=r"\d+ bytes on the GPU: out of memory"):
            program(a)
        assert a.tolist() == list(range(SIZE))
        assert tileflow.devices()[0].workspace_used_bytes == 0
    switch("mockMemoryBytes").value = 3 * a.nbytes
    assert reverses(program)


def test_device_memory_is_exhausted(mlir, mock_driver):
    children.run(run_out_of_memory, mlir("reverse"), env=mock_driver)


def call_without_a_gpu(source, reason):
    assert tileflow.devices() == []
    with pytest.raises(tileflow.ExecutionError, match=reason):
        reverses(tileflow.compile(source, "cuda"))
    assert reverses(tileflow.compile(source))


def test_a_driver_lacks_functions(mlir, tmp_path):
    build = ["cc", "-shared", "-xc", "-", "-o", "libcuda.so.1"]
    subprocess.run(build, input=b"int cuInit(unsigned flags) { return 0; }", check=True)
    environment = {"LD_LIBRARY_PATH": str(tmp_path)}
    children.run(call_without_a_gpu, mlir("reverse"), "driver is too old", env=environment)


def call_on_cuda_12(source):
    switch("mockVersion").value = 12040
    for _ in range(2):
        with pytest.raises(tileflow.ExecutionError, match=r"for CUDA 12\.4.* older than the ptxas"):
            reverses(tileflow.compile(source, "cuda"))
    assert tileflow.devices()[0].workspace_used_bytes == 0
    assert reverses(tileflow.compile(source))


def test_a_driver_is_older_than_ptxas(mlir, mock_driver):
    children.run(call_on_cuda_12, mlir("reverse"), env=mock_driver)


def fork_around_cuda(source):
    def call():
        assert reverses(tileflow.compile(source, "cuda"))

    run_kernels()
    # With a target and a chip, compiling does not start the driver.
    tileflow.compile(source, "cuda", chip="sm_90a")
    children.fork(call)
    tileflow.compile(source)
    children.fork(lambda: call_without_a_gpu(source, "forked .*spawn"))
    call()


def test_a_fork_before_and_after_cuda_has_started(mlir, mock_driver):
    children.run(fork_around_cuda, mlir("reverse"), env=mock_driver)
