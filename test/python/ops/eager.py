"""The ops in plain PyTorch, and arguments for them. In float64 these are the reference."""

import torch
import torch.nn.functional as F

NAMES = ("rms_norm", "layer_norm", "softmax", "cross_entropy", "jsd", "fused_linear_jsd")


def rms_norm(x, weight, eps=1e-6, offset=0.0, casting_mode="llama"):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    if casting_mode != "gemma":
        y = y.to(x.dtype)
    if weight is not None:
        gain = offset + weight.to(wide.dtype)
        y = y * (gain.to(x.dtype) if casting_mode == "none" else gain)
    return y.to(x.dtype)


def layer_norm(x, weight, bias, eps=1e-5):
    # PyTorch takes parameters of another type only on some devices.
    dtype = x.dtype if all(p is None or p.dtype == x.dtype for p in (weight, bias)) else torch.float
    weight, bias = (None if p is None else p.to(dtype) for p in (weight, bias))
    return F.layer_norm(x.to(dtype), x.shape[-1:], weight, bias, eps).to(x.dtype)


def softmax(x):
    return torch.softmax(x, -1)


def cross_entropy(logits, target, ignore_index=-100, reduction="mean"):
    rows, labels = logits.reshape(-1, logits.shape[-1]), target.flatten().long()
    loss = F.cross_entropy(rows, labels, ignore_index=ignore_index, reduction=reduction)
    return loss.view(target.shape) if reduction == "none" else loss


def jsd(log_q, log_p, shift_labels=None, beta=0.5, ignore_index=-100):
    def kl(log_a, log_b):
        return (log_a.exp() * (log_a - log_b)).sum(-1)

    x, y = (t.to(torch.promote_types(t.dtype, torch.float32)) for t in (log_q, log_p.detach()))
    if beta in (0, 1):
        rows = kl(x, y) if beta else kl(y, x)
    else:
        log_mixture = torch.lerp(x.exp(), y.exp(), beta).log()
        rows = beta * kl(y, log_mixture) + (1 - beta) * kl(x, log_mixture)
    if shift_labels is not None:
        rows = rows[shift_labels != ignore_index]
    return rows.mean().to(log_q.dtype)


def fused_linear_jsd(
    x,
    weight,
    teacher_x,
    teacher_weight,
    labels=None,
    jsd_beta=0.5,
    ignore_index=-100,
    temperature=1,
):
    def log_probabilities(x, weight):
        logits = F.linear(x, weight.to(x.dtype)).to(torch.promote_types(x.dtype, torch.float32))
        return torch.log_softmax(logits / temperature, -1)

    student, teacher = log_probabilities(x, weight), log_probabilities(teacher_x, teacher_weight)
    return jsd(student, teacher, labels, jsd_beta, ignore_index).to(x.dtype)


def arguments(name, shape, dtype, device, weights=None, labels=torch.int64, ignored=-100, width=8):
    """Random tensors for an op whose matrix has `shape`. A type of False leaves a tensor out."""

    def normal(*sizes, scale=1.0, shift=0.0, dtype=dtype):
        if dtype is False:
            return None
        return (torch.randn(sizes, device=device) * scale + shift).to(dtype).requires_grad_()

    def log_probabilities():
        return torch.log_softmax(torch.randn(shape, device=device) * 2, -1).to(dtype)

    *leading, columns = shape
    weights = dtype if weights is None else weights
    target = torch.randint(max(columns, 1), leading, device=device)
    target.view(-1)[1::3] = ignored
    target = target.to(labels) if labels else None
    match name:
        case "rms_norm":
            return normal(*shape, scale=3), normal(columns, dtype=weights)
        case "layer_norm":
            return normal(*shape, shift=2), *(normal(columns, dtype=weights) for _ in range(2))
        case "softmax":
            return (normal(*shape, scale=3),)
        case "cross_entropy":
            return normal(*shape, scale=3), target
        case "jsd":
            return log_probabilities().requires_grad_(), log_probabilities(), target
    student = normal(*leading, width), normal(columns, width, scale=width**-0.5, dtype=weights)
    teacher = normal(*leading, width + 4), normal(columns, width + 4, scale=0.3, dtype=weights)
    return *student, *(tensor.detach() for tensor in teacher), target


def evaluate(function, tensors, grad=None, **options):
    """The result, and the gradient of each tensor that has one."""
    result = function(*tensors, **options)
    grad = torch.ones_like(result) if grad is None else grad.to(result.dtype)
    leaves = [t for t in tensors if t is not None and t.requires_grad]
    return [result.detach(), *torch.autograd.grad(result, leaves, grad)]
