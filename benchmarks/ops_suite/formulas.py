"""The ops in plain PyTorch: the reference, and what runs as `eager` and `compile`."""

import math

import torch
from torch import Tensor
from torch.nn import functional

RMS_EPS = 1e-6
LAYER_EPS = 1e-5


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, RMS_EPS)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, LAYER_EPS)


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def jsd(log_q: Tensor, log_p: Tensor) -> Tensor:
    log_q, log_p = _widened(log_q), _widened(log_p)
    q, p = log_q.exp(), log_p.exp()
    log_m = torch.log(q + p) - math.log(2)
    return (p * (log_p - log_m) + q * (log_q - log_m)).sum() / (2 * len(q))


def fused_linear_jsd(
    student: Tensor, student_weight: Tensor, teacher: Tensor, teacher_weight: Tensor
) -> Tensor:
    log_q = _widened(student @ student_weight.T).log_softmax(-1)
    log_p = _widened(teacher @ teacher_weight.T).log_softmax(-1)
    return jsd(log_q, log_p)
