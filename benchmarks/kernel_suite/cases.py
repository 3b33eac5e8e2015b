"""Kernels that memory bounds, each in DaCe and in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dace
import numpy as np
import torch

M, N = dace.symbol("M"), dace.symbol("N")
f32 = dace.float32
ALPHA = 2.5


@dace.program
def scaled_add(alpha: f32, A: f32[M, N], B: f32[M, N], C: f32[M, N]):
    C[:] = alpha * A + B


@dace.program
def stencil(A: f32[M, N], B: f32[M, N]):
    B[1:-1, 1:-1] = 0.2 * (A[1:-1, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:] + A[2:, 1:-1] + A[:-2, 1:-1])


@dace.program
def row_sums(A: f32[M, N], sums: f32[M]):
    sums[:] = np.sum(A, axis=1)


@dace.program
def column_sums(A: f32[M, N], sums: f32[N]):
    sums[:] = np.sum(A, axis=0)


@dace.program
def transpose(A: f32[M, N], B: f32[N, M]):
    B[:] = A.T


@dace.program
def softmax(A: f32[M, N], B: f32[M, N]):
    e = np.exp(A - np.max(A, axis=1)[:, None])
    B[:] = e / np.sum(e, axis=1)[:, None]


@dace.program
def rms_norm(A: f32[M, N], B: f32[M, N]):
    B[:] = A / np.sqrt(np.mean(A * A, axis=1) + np.float32(1e-5))[:, None]


@dace.program
def layer_norm(A: f32[M, N], B: f32[M, N]):
    centred = A - np.mean(A, axis=1)[:, None]
    B[:] = centred / np.sqrt(np.mean(centred * centred, axis=1) + np.float32(1e-5))[:, None]


@dataclass(frozen=True)
class Case:
    """A program whose arguments are `scalars`, then `inputs` matrices, then its output."""

    program: Any
    # Returns a new tensor. It is the reference, and the form that torch.compile does best on.
    formula: Callable[..., torch.Tensor]
    # PyTorch's shortest way to write the result into the `written` part of the output.
    eager: Callable[..., object]
    output_shape: Callable[[int, int], tuple[int, ...]] = lambda m, n: (m, n)
    written: Any = ...
    scalars: tuple[float, ...] = ()
    inputs: int = 1


def _five_points(a: torch.Tensor) -> torch.Tensor:
    return a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1]


CASES = {
    "scaled_add": Case(
        scaled_add,
        lambda a, b: ALPHA * a + b,
        lambda a, b, out: torch.add(b, a, alpha=ALPHA, out=out),
        scalars=(ALPHA,),
        inputs=2,
    ),
    "stencil": Case(
        stencil,
        lambda a: 0.2 * _five_points(a),
        lambda a, out: torch.mul(_five_points(a), 0.2, out=out),
        written=np.s_[1:-1, 1:-1],
    ),
    "row_sums": Case(
        row_sums,
        lambda a: a.sum(1),
        lambda a, out: torch.sum(a, 1, out=out),
        output_shape=lambda m, n: (m,),
    ),
    "column_sums": Case(
        column_sums,
        lambda a: a.sum(0),
        lambda a, out: torch.sum(a, 0, out=out),
        output_shape=lambda m, n: (n,),
    ),
    "transpose": Case(
        transpose,
        lambda a: a.T.contiguous(),
        lambda a, out: out.copy_(a.T),
        output_shape=lambda m, n: (n, m),
    ),
}


def _row_case(program: Any, formula: Callable[[torch.Tensor], torch.Tensor]) -> Case:
    return Case(program, formula, lambda a, out: out.copy_(formula(a)))


ROW_CASES = {
    "softmax": _row_case(softmax, lambda a: a.softmax(1)),
    "rms_norm": _row_case(rms_norm, lambda a: torch.rms_norm(a, a.shape[1:], eps=1e-5)),
    "layer_norm": _row_case(layer_norm, lambda a: torch.layer_norm(a, a.shape[1:], eps=1e-5)),
}
