"""Each op in each framework, as a function of tensors alone."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ops_suite import formulas
from ops_suite.formulas import LAYER_EPS, RMS_EPS
from ops_suite.jobs import Job

type Function = Callable[..., Tensor]


def _tileflow(op: str) -> Function:
    from tileflow import ops

    # Its defaults are the options that the others are given.
    return getattr(ops, op)


def _liger(op: str) -> Function:
    from liger_kernel import ops

    return {
        # By default the backward pass overwrites the gradient that it is given.
        "rms_norm": lambda x, w: ops.LigerRMSNormFunction.apply(x, w, RMS_EPS, 0.0, "llama", False),
        "layer_norm": lambda x, w, b: ops.LigerLayerNormFunction.apply(x, w, b, LAYER_EPS),
        "softmax": ops.LigerSoftmaxFunction.apply,
        "jsd": ops.LigerJSDFunction.apply,
        "fused_linear_jsd": ops.LigerFusedLinearJSDFunction.apply,
    }[op]


def _eager(op: str) -> Function:
    return getattr(formulas, op)


def _compile(op: str) -> Function:
    # Each shape and mode is a compilation of its own.
    torch._dynamo.config.recompile_limit = 256
    return torch.compile(_eager(op), dynamic=False, fullgraph=True)


def _quack(op: str) -> Function:
    from quack.rmsnorm import layernorm_bwd, layernorm_fwd, rmsnorm
    from quack.softmax import softmax

    class LayerNorm(torch.autograd.Function):
        """QuACK has both passes, but does not join them."""

        @staticmethod
        def forward(ctx, x, weight, bias):
            if not x.requires_grad:
                return layernorm_fwd(x, weight, bias, LAYER_EPS)
            y, *stats = layernorm_fwd(x, weight, bias, LAYER_EPS, True, True)
            ctx.save_for_backward(x, weight, *stats)
            return y

        @staticmethod
        def backward(ctx, dy):
            x, weight, rstd, mean = ctx.saved_tensors
            return layernorm_bwd(x, weight, dy, rstd, mean)

    return {
        "rms_norm": functools.partial(rmsnorm, eps=RMS_EPS),
        "layer_norm": LayerNorm.apply,
        "softmax": softmax,
    }[op]


def _dace(op: str, dtype: str) -> Function:
    import dace

    import tileflow
    from ops_suite import numpy_style

    program = tileflow.compile(getattr(numpy_style, op)(getattr(dace, dtype)))

    def run(x: Tensor, *parameters: Tensor) -> Tensor:
        out = torch.empty_like(x)
        program(x, *parameters, out)
        return out

    return run


@functools.cache
def load(framework: str, op: str, dtype: str) -> Function:
    if framework == "dace":
        return _dace(op, dtype)
    loaders = {
        "tileflow": _tileflow,
        "liger": _liger,
        "eager": _eager,
        "compile": _compile,
        "quack": _quack,
    }
    return loaders[framework](op)


def needs_float32_parameters(job: Job) -> bool:
    return (job.framework, job.op) == ("quack", "layer_norm")
