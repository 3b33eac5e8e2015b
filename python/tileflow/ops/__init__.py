"""Differentiable PyTorch ops that are dataflow programs, and the way to define more.

- `norms`, `losses`, `linear`: the programs, as formulas.
- `tracing`, `families`: from a formula to a compiled program for the types of each call.
- `library`: from programs to a `torch.library` op.
- `functional`, `modules`: what the user calls.
"""

from tileflow.ops.functional import (
    cross_entropy,
    fused_linear_jsd,
    jsd,
    layer_norm,
    rms_norm,
    softmax,
)
from tileflow.ops.library import Op, define
from tileflow.ops.modules import JSD, CrossEntropyLoss, FusedLinearJSD, LayerNorm, RMSNorm, Softmax

__all__ = [
    "JSD",
    "CrossEntropyLoss",
    "FusedLinearJSD",
    "LayerNorm",
    "Op",
    "RMSNorm",
    "Softmax",
    "cross_entropy",
    "define",
    "fused_linear_jsd",
    "jsd",
    "layer_norm",
    "rms_norm",
    "softmax",
]
