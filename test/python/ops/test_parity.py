"""Each op against float64, where it may be wrong by twice as much as PyTorch is."""

import os

import eager
import pytest
import torch

import tileflow
from tileflow import ops
from tileflow.formulas import linear

F32, F16, BF16 = TYPES = torch.float32, torch.float16, torch.bfloat16

# The type is the one that the host's targets use, which keeps their compilations few. A GPU runs
# each case in all types. Next come the options of the tensors, and then those of the op.
CASES = [
    *((name, dtype, {}, {}) for name in eager.NAMES for dtype in TYPES),
    ("rms_norm", BF16, {}, {"eps": 0.5, "offset": 1.0}),
    ("rms_norm", BF16, {"weights": F32}, {"casting_mode": "gemma", "offset": 1.0}),
    ("rms_norm", F16, {"weights": BF16}, {"casting_mode": "none", "offset": 0.25}),
    ("rms_norm", BF16, {"weights": False}, {}),
    ("layer_norm", BF16, {"weights": F32}, {"eps": 0.5}),
    ("layer_norm", F32, {"weights": False}, {}),
    ("cross_entropy", F32, {"ignored": 0}, {"ignore_index": 0, "reduction": "none"}),
    ("cross_entropy", BF16, {"labels": torch.int32}, {"reduction": "sum"}),
    ("jsd", F32, {"ignored": -1}, {"beta": 0.1, "ignore_index": -1}),
    ("jsd", F32, {"labels": False}, {"beta": 0}),
    ("jsd", BF16, {}, {"beta": 1}),
    ("fused_linear_jsd", BF16, {}, {"jsd_beta": 0.8, "temperature": 2.0}),
    ("fused_linear_jsd", F32, {"labels": False}, {"jsd_beta": 0.0, "temperature": 0.5}),
    ("fused_linear_jsd", F16, {}, {"jsd_beta": 1.0}),
    ("fused_linear_jsd", BF16, {"weights": F32}, {}),
]
SHAPES = {
    "sim": [(37,), (2, 9, 64), (3, 1031), (2, 4096)],
    "cpu": [(37,), (70, 3), (2, 9, 64), (300, 1024), (5, 4099), (2, 131072)],
    "cuda": [
        *[(37,), (70, 3), (2, 9, 64), (3001, 1024), (515, 4099), (300, 5120), (150, 16384)],
        *[(20, 65536), (9, 131072), (5, 262144), (3, 3_000_001)],
    ],
}
if os.environ.get("TILEFLOW_TEST_SMALL"):
    SHAPES["cuda"] = [*SHAPES["sim"], (1, 40_000)]


def widened(tensor):
    if tensor is None or not tensor.is_floating_point():
        return tensor
    return tensor.detach().double().requires_grad_(tensor.requires_grad)


def check(name, tensors, grad=None, **options):
    copies = [None if t is None else t.clone() for t in tensors]
    if grad is None:
        with torch.no_grad():
            like = getattr(eager, name)(*tensors, **options)
        # A loss is scaled as float16 training would.
        grad = torch.randn_like(like) if like.ndim else torch.full_like(like, 24.0)
    found = eager.evaluate(getattr(ops, name), tensors, grad, **options)
    peer = eager.evaluate(getattr(eager, name), tensors, grad, **options)
    exact = eager.evaluate(getattr(eager, name), list(map(widened, tensors)), grad, **options)
    tileflow.synchronize()

    for number, (ours, theirs, truth) in enumerate(zip(found, peer, exact, strict=True)):
        context = f"output {number} for {[t.shape for t in tensors if t is not None]}"
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), context
        # Where PyTorch overflows, the correctly rounded value stands in for it.
        rival = torch.where(theirs.isfinite(), theirs, truth.to(theirs.dtype))
        error, their_error = (ours - truth).abs(), (rival - truth).abs()
        # In float32 PyTorch can be exact by luck, so two units in that type's last place are free.
        # They are nothing to a 16-bit type. A loss is a difference of logarithms of 1 or so.
        noise = 2 * torch.finfo(F32).eps * truth.abs().clamp(min=0 if truth.ndim else 1)
        # A maximum alone would overlook small elements that are all wrong, as in a long softmax.
        for measure in (torch.max, torch.mean):
            assert measure(error) <= 2 * measure(their_error) + measure(noise), context
    for tensor, copy in zip(tensors, copies, strict=True):
        assert tensor is None or torch.equal(tensor, copy), "an input has changed"


@pytest.mark.parametrize(("name", "dtype", "inputs", "options"), CASES, ids=str)
def test_parity(target, device, name, dtype, inputs, options):
    shapes = SHAPES[target]
    if (name, target) == ("fused_linear_jsd", "sim"):
        shapes = [(37,), (2, 3, 130)]
    for each in TYPES if target == "cuda" and (inputs or options) else [dtype]:
        for shape in shapes:
            check(name, eager.arguments(name, shape, each, device, **inputs), **options)


@pytest.mark.parametrize("name", eager.NAMES)
def test_any_strides(device, name):
    def transposed(t):
        return t.transpose(0, 1).contiguous().transpose(0, 1) if t.ndim > 1 else t

    def spread(t):
        return torch.stack([t, t], -1)[..., 1]

    def misaligned(t):
        return torch.cat([t[..., :1], t], -1)[..., 1:]

    for change in (transposed, spread, misaligned):
        for shape in ((2, 4, 8), (6, 40)):
            tensors = eager.arguments(name, shape, BF16, device)
            check(name, [change(t.detach()).requires_grad_(t.requires_grad) for t in tensors])


@pytest.mark.parametrize("name", ["rms_norm", "layer_norm", "softmax"])
def test_expanded_tensors(device, name):
    x, *weights = eager.arguments(name, (1, 40), F32, device)
    grad = torch.randn(40, device=device)
    check(name, [x.detach().expand(6, 40).requires_grad_(), *weights], grad.expand(6, 40))
    if name != "softmax":  # Whose gradient would be nothing but rounding.
        check(name, eager.arguments(name, (6, 40), F32, device), grad[0].expand(6, 40))


@pytest.mark.parametrize(
    ("name", "frozen"),
    [
        ("rms_norm", [0]),
        ("layer_norm", [1, 2]),
        ("layer_norm", [0, 1]),
        ("fused_linear_jsd", [0]),
        ("fused_linear_jsd", [1]),
    ],
    ids=str,
)
def test_only_some_gradients(device, name, frozen):
    tensors = eager.arguments(name, (6, 40), F32, device)
    check(name, [t.detach() if k in frozen else t for k, t in enumerate(tensors)])


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
def test_linear_layers_in_chunks(target, device, dtype, monkeypatch):
    # Elsewhere than on sim, each product is large enough for the library.
    rows, classes, width, chunk = (7, 20, 8, 3) if target == "sim" else (300, 1000, 64, 128)
    monkeypatch.setattr(linear, "CHUNK_ELEMENTS", chunk * classes)
    tensors = eager.arguments("fused_linear_jsd", (rows, classes), dtype, device, width=width)
    check("fused_linear_jsd", tensors)


@pytest.mark.parametrize("name", eager.NAMES)
def test_empty_inputs(device, name):
    for shape in [(0, 8), (2, 0, 8), *([] if "entropy" in name or "jsd" in name else [(3, 0)])]:
        tensors = eager.arguments(name, shape, F32, device)
        result, *grads = eager.evaluate(getattr(ops, name), tensors)
        assert result.shape in (shape, ())
        assert [g.shape for g in grads] == [t.shape for t in tensors if t.requires_grad]
        assert not any(t.any() for t in (result, *grads))
