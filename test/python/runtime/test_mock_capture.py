"""Calls during the capture of a graph, on the driver of mock_cuda.cpp."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_void_p
from pathlib import Path
from types import SimpleNamespace

import children
import numpy as np
import pytest
from test_driver_faults import SIZE, GPUArray, reverses, run_kernels, switch

import tileflow


def new_stream():
    stream = c_void_p()
    ctypes.CDLL("libcuda.so.1").cuStreamCreate(byref(stream), 0)
    return stream


def use_stream(stream):
    """Makes it the current stream of each GPUArray."""
    cuda = SimpleNamespace(get_current_stream=lambda device: SimpleNamespace(ptr=stream.value))
    sys.modules["cupy"] = SimpleNamespace(ndarray=GPUArray, cuda=cuda)


@contextmanager
def capturing(stream):
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuStreamBeginCapture_v2(stream, 0)
    yield
    assert driver.cuStreamEndCapture(stream, byref(c_void_p())) == 0


def call_beside_a_capture(source):
    program = tileflow.compile(source, "cuda")
    run_kernels()
    with capturing(new_stream()), ThreadPoolExecutor(1) as thread:
        assert thread.submit(reverses, program).result()
    assert tileflow.devices()[0].workspace_used_bytes == 0


def test_a_call_while_another_thread_captures(mlir, mock_driver):
    children.run(call_beside_a_capture, mlir("reverse"), env=mock_driver)


def capture_calls_that_wait(source):
    program, (a, b, c) = tileflow.compile(source), np.zeros((3, SIZE, 2), "f4")
    use_stream(stream := new_stream())
    kernel = ctypes.CFUNCTYPE(None)(lambda: None)
    switch("mockKernel").value = ctypes.cast(kernel, c_void_p).value
    foreign = SimpleNamespace(__cuda_array_interface__=c.__array_interface__)
    for reason, arrays in [
        ("an array is on the host", (a, GPUArray(b), GPUArray(c))),
        ("the host has to wait", (GPUArray(a), GPUArray(b), c)),
        ("the host has to wait", (GPUArray(a), GPUArray(b), foreign)),
    ]:
        message = f"cannot be captured in a CUDA graph, because {reason}"
        with capturing(stream), pytest.raises(tileflow.ExecutionError, match=message):
            program(2, *arrays)


def test_a_call_that_waits_leaves_a_capture_whole(mlir, mock_driver):
    children.run(capture_calls_that_wait, mlir("scaled_add"), env=mock_driver)


READS_A_COUNT = """
func.func @fill(%count: memref<i64>, %A: memref<?xf32>) {
  %wide = df.read %count[] : memref<i64>
  %n = arith.index_cast %wide : i64 to index
  %one = arith.constant 1.0 : f32
  df.map (%i) in (%n) {
    df.write %one, %A[%i] : memref<?xf32>
  }
  return
}
"""


def read_after_a_fault():
    Path("count.mlir").write_text(READS_A_COUNT)
    program, count, a = tileflow.compile("count.mlir"), np.array(0), np.zeros(4, "f4")
    use_stream(stream := new_stream())
    with capturing(stream), pytest.raises(tileflow.ExecutionError, match="has to read a value"):
        program(GPUArray(count), GPUArray(a))
    switch("mockStreamError").value = 700
    with pytest.raises(tileflow.ExecutionError, match="CUDA error 700"):
        program(GPUArray(count), GPUArray(a))


def test_an_earlier_fault_is_not_taken_for_a_capture(mock_driver):
    children.run(read_after_a_fault, env=mock_driver)
