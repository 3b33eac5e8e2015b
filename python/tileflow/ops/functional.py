"""The ops as functions: they check options and shapes, and see each tensor as a matrix."""

import math
from numbers import Real

import torch
from torch import Tensor

from tileflow.errors import ArgumentError
from tileflow.ops import linear, losses, norms
from tileflow.ops.families import Implementation, check_tensor
from tileflow.ops.library import Op, define

CASTING_MODES = ("llama", "gemma", "none")
REDUCTIONS = ("mean", "sum", "none")
_AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def _define(name: str, forward: Implementation, backward: Implementation) -> Op:
    name = f"tileflow::{name}"
    return define(name, forward, backward=define(f"{name}_backward", backward))


_rms_norm = _define("rms_norm", norms.rms_norm, norms.rms_norm_backward)
_layer_norm = _define("layer_norm", norms.layer_norm, norms.layer_norm_backward)
_softmax = _define("softmax", norms.softmax, norms.softmax_backward)
_cross_entropy = _define("cross_entropy", losses.cross_entropy, losses.cross_entropy_backward)
_jsd = _define("jsd", losses.jsd, losses.jsd_backward)
_fused_linear_jsd = _define(
    "fused_linear_jsd", linear.fused_linear_jsd, linear.fused_linear_jsd_backward
)


def _rows(name: str, x: Tensor) -> Tensor:
    """Return `x` as a matrix. It is copied if its leading dimensions have no common stride."""
    check_tensor(name, x)
    if (rank := x.ndim) == 2:
        return x
    if rank == 0:
        raise ArgumentError(f"'{name}' has no dimensions, but must have at least one")
    return x.flatten(0, -2) if rank > 2 else x.unsqueeze(0)


def _like(y: Tensor, x: Tensor) -> Tensor:
    return y if x.ndim == 2 else y.view(x.shape)


def _check_shape(name: str, x: Tensor, shape: tuple[int, ...], reason: str) -> None:
    check_tensor(name, x)
    if x.shape != shape:
        raise ArgumentError(
            f"'{name}' has shape {tuple(x.shape)}, but must have shape {tuple(shape)}, {reason}"
        )


def _labels(name: str, labels: Tensor | None, x: Tensor) -> Tensor | None:
    """Return one label for each row of `x`. They may be flat already."""
    if labels is None:
        return None
    check_tensor(name, labels)
    if labels.ndim == 1 and labels.shape[0] == math.prod(x.shape[:-1]):
        return labels
    _check_shape(name, labels, x.shape[:-1], "with one label for each row")
    return labels.flatten()


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is none of the choices."""
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}, but must be one of {choices}")


def divergence_kind(name: str, beta: float) -> str:
    """Return which formula `beta` calls for."""
    if not isinstance(beta, Real) or not 0 <= beta <= 1:
        raise ArgumentError(f"{name} is {beta!r}, but must be a number from 0 to 1")
    return "forward" if beta == 0 else "reverse" if beta == 1 else "mixed"


def _is_autocast(x: Tensor) -> bool:
    return not x.is_meta and torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")


def rms_norm(
    x: Tensor,
    weight: Tensor | None,
    eps: float = 1e-6,
    offset: float = 0.0,
    casting_mode: str = "llama",
) -> Tensor:
    """Return `x / sqrt(mean(x²) + eps) * (offset + weight)`, along the last dimension.

    Before the product, "llama" rounds the first factor to the type of `x`, "none" rounds both, and
    "gemma" neither. Without a weight there is no second factor.
    """
    check_choice("casting_mode", casting_mode, CASTING_MODES)
    return _like(_rms_norm(_rows("x", x), weight, eps, offset, casting_mode)[0], x)


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float = 1e-5) -> Tensor:
    """Return `(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last dimension."""
    return _like(_layer_norm(_rows("x", x), weight, bias, eps)[0], x)


def softmax(x: Tensor) -> Tensor:
    """Return `exp(x) / sum(exp(x))`, along the last dimension."""
    return _like(_softmax(_rows("x", x)), x)


def cross_entropy(
    logits: Tensor, target: Tensor, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """Return `-log(softmax(logits))[target]`. The classes are the last dimension.

    "mean" is over the rows that are not ignored, and is 0 if there is none.
    """
    check_choice("reduction", reduction, REDUCTIONS)
    rows, labels = _rows("logits", logits), _labels("target", target, logits)
    loss: Tensor = _cross_entropy(rows, labels, ignore_index, reduction, _is_autocast(rows))[0]
    return loss.view(target.shape) if reduction == "none" and target.ndim != 1 else loss


def jsd(
    log_q: Tensor,
    log_p: Tensor,
    shift_labels: Tensor | None = None,
    beta: float = 0.5,
    ignore_index: int = -100,
) -> Tensor:
    """Return the mean over rows of `β KL(P ‖ M) + (1 - β) KL(Q ‖ M)`, with `M = β P + (1 - β) Q`.

    A β of 0 gives `KL(P ‖ Q)`, and 1 gives `KL(Q ‖ P)`. Only the student `log_q` has a gradient.
    """
    kind, student = divergence_kind("beta", beta), _rows("log_q", log_q)
    _check_shape("log_p", log_p, log_q.shape, "as 'log_q' has")
    teacher, labels = _rows("log_p", log_p), _labels("shift_labels", shift_labels, log_q)
    options = (beta, ignore_index, kind, _is_autocast(student))
    loss: Tensor = _jsd(student, teacher.detach(), labels, *options)[0]
    return loss


def check_temperature(temperature: float) -> None:
    """Refuse a temperature by which logits cannot be divided."""
    if not isinstance(temperature, Real) or not 0 < temperature < 1e30:
        raise ArgumentError(f"temperature is {temperature!r}, but must be positive and finite")


def fused_linear_jsd(
    student_input: Tensor,
    student_weight: Tensor,
    teacher_input: Tensor,
    teacher_weight: Tensor,
    shift_labels: Tensor | None = None,
    jsd_beta: float = 0.5,
    ignore_index: int = -100,
    temperature: float = 1.0,
) -> Tensor:
    """Return the `jsd` of two models' `log_softmax(input @ weight.T / temperature)`.

    The logits are held a chunk of rows at a time. Only the student has gradients.
    """
    kind = divergence_kind("jsd_beta", jsd_beta)
    check_temperature(temperature)
    x, teacher_x = _rows("student_input", student_input), _rows("teacher_input", teacher_input)
    classes, width = _rows("student_weight", student_weight).shape[0], teacher_x.shape[1]
    leading = student_input.shape[:-1]
    _check_shape("teacher_input", teacher_input, (*leading, width), "with the student's rows")
    _check_shape("student_weight", student_weight, (classes, x.shape[1]), "as wide as its input")
    reason = "with the student's classes and as wide as its input"
    _check_shape("teacher_weight", teacher_weight, (classes, width), reason)
    labels = _labels("shift_labels", shift_labels, student_input)

    matrices = [x, student_weight, teacher_x.detach(), teacher_weight.detach()]
    if is_autocast := _is_autocast(x):
        dtype = torch.get_autocast_dtype(x.device.type)
        matrices = [m.to(dtype) if m.dtype in _AUTOCAST_TYPES else m for m in matrices]
    wanted = [torch.is_grad_enabled() and m.requires_grad for m in matrices[:2]]
    options = (jsd_beta, ignore_index, temperature, kind, is_autocast, *wanted)
    loss: Tensor = _fused_linear_jsd(*matrices, labels, *options)[0]
    return loss
