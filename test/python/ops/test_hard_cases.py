"""Inputs on which row kernels are known to go wrong."""

import math

import eager
import pytest
import torch
from torch.testing import assert_close

import tileflow
from tileflow import ops

BF16 = torch.bfloat16


@pytest.fixture
def tensor(device):
    def make(values, dtype=torch.float32):
        return torch.tensor(values, dtype=dtype, device=device).requires_grad_(
            dtype.is_floating_point
        )

    return make


@pytest.mark.gpu
def test_past_two_to_the_31_elements():
    x = torch.ones(524289, 4096, dtype=BF16, device="cuda", requires_grad=True)
    weight = torch.ones(4096, dtype=BF16, device="cuda", requires_grad=True)
    grad = torch.zeros_like(x)
    grad[-1, 0] = 1
    y, grad_x, grad_weight = eager.evaluate(ops.rms_norm, (x, weight), grad)
    assert y.min() == y.max() == 1
    assert grad_weight[0] == grad_weight.sum() == 1
    assert grad_x[-1, :2].tolist() == [1, -1 / 4096]


def test_a_tile_of_minus_infinity(tensor):
    for dtype in (torch.float32, BF16):
        y = ops.softmax(tensor([[-math.inf] * 8191 + [0]], dtype))
        assert y.tolist() == [[0] * 8191 + [1]]


@pytest.mark.parametrize("start", [1, 10000])
def test_variance_has_no_padding_and_does_not_cancel(tensor, start):
    y = ops.layer_norm(tensor([start, start + 1, start + 2]), tensor([1] * 3), tensor([0] * 3))
    assert y.tolist() == pytest.approx([-1.2247, 0, 1.2247], abs=1e-4)


def test_a_long_row(tensor):
    loss = ops.cross_entropy(tensor([[0] * 102400]), tensor([5], torch.int64))
    assert loss.item() == pytest.approx(11.5366, abs=1e-4)


def test_no_early_rounding(tensor):
    _, grad = eager.evaluate(ops.cross_entropy, (tensor([[8, 0]], BF16), tensor([0], torch.int64)))
    assert grad[0].tolist() == pytest.approx([-3.35e-4, 3.35e-4], rel=5e-3)


@pytest.mark.parametrize("low", [-200, -math.inf])
@pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
def test_both_probabilities_underflow(tensor, low, dtype):
    x = tensor([[0, low]], dtype)
    loss, grad = eager.evaluate(ops.jsd, (x, x.detach(), tensor([0], torch.int64)))
    assert loss == 0
    assert grad.tolist() == [[0, 0]]


def test_distributions_that_share_nothing(tensor):
    log_q, log_p = tensor([[0, -math.inf]]), tensor([[-math.inf, 0]]).detach()
    loss, grad = eager.evaluate(ops.jsd, (log_q, log_p, tensor([0], torch.int64)))
    assert loss.item() == pytest.approx(math.log(2))
    assert grad[0].tolist() == pytest.approx([math.log(2) / 2, 0])
    assert ops.jsd(log_q, log_p, beta=0) == math.inf
    assert ops.jsd(log_p, log_p, beta=0) == 0


@pytest.mark.parametrize("name", ["cross_entropy", "jsd", "fused_linear_jsd"])
def test_all_rows_ignored(device, name):
    x, *others, labels = eager.arguments(name, (4, 9), torch.float32, device)
    found = eager.evaluate(getattr(ops, name), (x, *others, labels.fill_(-100)))
    assert not any(t.any() for t in found)


@pytest.mark.parametrize("name", ["cross_entropy", "jsd"])
def test_nan_counts_unless_its_row_is_ignored(device, name):
    x, *others = eager.arguments(name, (4, 9), torch.float32, device)
    wanted = eager.evaluate(getattr(ops, name), (x, *others))
    x.data[1, 2] = math.nan
    assert_close(eager.evaluate(getattr(ops, name), (x, *others)), wanted, rtol=0, atol=0)
    x.data[0, 2] = math.nan
    assert getattr(ops, name)(x, *others).isnan()


def test_casting_modes_round_where_they_say(device):
    x, weight = eager.arguments("rms_norm", (8, 256), BF16, device)
    modes = ("llama", "gemma", "none")
    for mode in modes:
        found = ops.rms_norm(x, weight, offset=1.0, casting_mode=mode)
        for other in modes:
            differing = found != eager.rms_norm(x, weight, offset=1.0, casting_mode=other)
            assert (differing.float().mean() < 0.01) == (other == mode)


@pytest.mark.parametrize("name", ["cross_entropy", "jsd", "fused_linear_jsd"])
@pytest.mark.parametrize("label", [9, -1, 1 << 40])
def test_a_label_out_of_range(device, name, label):
    *tensors, labels = eager.arguments(name, (4, 9), torch.float32, device)
    labels[2] = label

    def run():
        try:
            getattr(ops, name)(*tensors, labels)
        finally:
            tileflow.synchronize()

    with pytest.raises(tileflow.CheckError, match=r"a label in '\w+' is out of range"):
        run()
