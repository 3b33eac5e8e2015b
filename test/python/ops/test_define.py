"""A user's programs as a PyTorch op."""

import dace
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tileflow
from tileflow import ops

M, N = dace.symbol("M"), dace.symbol("N")


@dace.program
def gate(x: dace.float32[M, N], w: dace.float32[N], scale: dace.float32):
    return np.tanh(x * w * scale)


@dace.program
def gate_backward(
    grad_y: dace.float32[M, N],
    y: dace.float32[M, N],
    x: dace.float32[M, N],
    w: dace.float32[N],
    scale: dace.float32,
):
    slope = grad_y * (1 - y * y) * scale
    return slope * w, np.sum(slope * x, axis=0)


@dace.program
def in_place(x: dace.float32[N]):
    x += 1


@pytest.fixture(scope="module")
def backward():
    return ops.define("test::gate_backward", gate_backward, results=["grad_x", "grad_w"])


@pytest.fixture(scope="module")
def op(backward):
    return ops.define("test::gate", gate, ["y"], backward, autocast=torch.float32)


def inputs(device="cpu"):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in ((5, 9), (9,))]


def test_values_and_gradients(device, op):
    x, w = inputs(device)
    found, wanted = op(x, w, 0.5), torch.tanh(x * w * 0.5)
    assert_close(found, wanted)
    assert_close(*(torch.autograd.grad(y, (x, w), x) for y in (found, wanted)))


def test_tracing_and_autocast(op):
    x, w = inputs()
    torch.library.opcheck(torch.ops.test.gate.default, (x, w, 0.5))
    compiled = torch.compile(lambda x: op(x, w, 0.5), fullgraph=True, backend="aot_eager")
    assert_close(compiled(x), op(x, w, 0.5))
    with torch.autocast("cpu"):
        assert_close(op(x.bfloat16(), w, 0.5), op(x.bfloat16().float(), w, 0.5))


def test_a_file_with_a_size_as_an_argument(tmp_path):
    path = tmp_path / "repeat.mlir"
    path.write_text("""
func.func @repeat(%x: memref<f32> {df.name = "x"}, %n: index {df.name = "n", df.symbol},
                  %y: memref<?xf32> {df.name = "y", df.result}) {
  df.shape %y[%n] : memref<?xf32>
  df.map (%i) in (%n) {
    %v = df.read %x[] : memref<f32>
    df.write %v, %y[%i] : memref<?xf32>
  }
  return
}""")
    repeat, x = ops.define("test::repeat", path), torch.tensor(2.0, requires_grad=True)
    assert repeat(x, 3).tolist() == [2, 2, 2]
    torch.library.opcheck(repeat.overload, (x.detach(), 3))
    with pytest.raises(tileflow.Error, match="test::repeat has no backward op"):
        repeat(x, 3).sum().backward()


def test_refusals(op, backward):
    for arguments, message in [
        (("gate", gate), "must be like 'my_library::swish'"),
        (("test::a", in_place), "it writes its argument 'x'"),
        (("test::b", gate, ["y", "z"]), "it has 1 results, but 2 are named"),
        (("test::c", gate, ["z"], backward), "the backward op of test::c takes 'grad_y'"),
        (("test::d", gate, ["y"], gate_backward), "must be an op that define has returned"),
        (("test::e", gate, ["x"]), "'x' names two of its parameters and results"),
        (("test::f", gate, None, None, "cuda"), "autocast is 'cuda'"),
        (("test::gate", gate), "test::gate is defined already"),
    ]:
        with pytest.raises(tileflow.ArgumentError, match=message):
            ops.define(*arguments)
    with pytest.raises(tileflow.ArgumentError, match="the op takes x, w, scale"):
        op(*inputs())
