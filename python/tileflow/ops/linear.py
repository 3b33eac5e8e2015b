"""The forward op of `fused_linear_jsd` on PyTorch's tensors."""

from collections.abc import Mapping
from typing import Any, override

import torch

import tileflow
from tileflow.formulas import linear
from tileflow.formulas.tracing import element_type, source_of
from tileflow.mlir import linalg
from tileflow.mlir.builder import Location
from tileflow.mlir.function import Role
from tileflow.mlir.rows import RowProgram
from tileflow.mlir.types import FLOAT32
from tileflow.ops.families import Family, Implementation, Results, Traced, device_of
from tileflow.program import Program


class _Product(Family):
    """`out = einsum(spec, left, right)`, or `out += ...`, summed in float32."""

    def __init__(self) -> None:
        tensors = dict.fromkeys(("left", "right", "out"), "Tensor")
        super().__init__({"spec": "str", **tensors, "adds": "bool"}, results=())

    @override
    def compile(self, arguments: Mapping[str, Any], target: str) -> Program:
        program = RowProgram("product", Location(__file__, 0))
        axes = arguments["spec"].replace("->", ",").split(",")
        left, right, out = (
            program.declare(name, element_type(name, arguments[name]), own, Role.POSITIONAL)
            for name, own in zip(("left", "right", "out"), axes, strict=True)
        )
        linalg.einsum([(left, axes[0]), (right, axes[1])], axes[2], out, 1, int(arguments["adds"]))
        return tileflow.compile(source_of(program), target)


product = _Product()
logits_jsd = Traced(linear.logits_jsd)
mean_loss = Traced(linear.mean_loss)


def _for_blas(matrix: torch.Tensor) -> torch.Tensor:
    """Return the matrix with strides that BLAS takes."""
    (rows, columns), (row_step, column_step) = matrix.shape, matrix.stride()
    suits = (column_step == 1 and row_step >= columns) or (row_step == 1 and column_step >= rows)
    return matrix if suits else matrix.contiguous()


class _FusedLinearJSD(Implementation):
    def __init__(self) -> None:
        wanted = {"for_input": "bool", "for_weight": "bool"}
        super().__init__(linear.PARAMETERS | wanted, linear.RESULTS)

    @override
    def allocate(self, *args: Any) -> Results:
        device_of(dict(zip(self.parameters, args, strict=True)))
        x, weight, *_, in_float32, for_input, for_weight = args
        return (
            x.new_empty((), dtype=torch.float32 if in_float32 else x.dtype),
            x.new_empty((), dtype=torch.float32),
            x.new_empty(x.shape, dtype=torch.float32) if for_input else None,
            x.new_empty(weight.shape, dtype=torch.float32) if for_weight else None,
        )

    @override
    def run(self, *args: Any) -> Results:
        x_type, weight_type, _, _ = map(element_type, self.parameters, args[:4])
        x, weight, teacher_x, teacher_weight = map(_for_blas, args[:4])
        labels, beta, ignore_index, temperature, kind, in_float32, for_input, for_weight = args[4:]
        slope_type = x_type if x_type == weight_type else FLOAT32
        options = (beta, ignore_index, temperature, kind, slope_type.name, for_input or for_weight)
        _, _, input_slope, weight_slope = self.allocate(*args)

        chunks = linear.chunks(len(x), len(weight))
        # Allocated apart, so that rows of any length start alike, as the row variants need.
        shape = len(x[chunks[0]]), len(weight)
        logits = [x.new_empty(shape, dtype=torch.float32) for _ in range(2)]
        parts: list[Any] = []
        for chunk in chunks:
            student, teacher = (each[: len(x[chunk])] for each in logits)
            product.run("MH,VH->MV", x[chunk], weight, student, False)
            product.run("MH,VH->MV", teacher_x[chunk], teacher_weight, teacher, False)
            own_labels = None if labels is None else labels[chunk]
            part, slopes = logits_jsd.run(student, teacher, own_labels, *options)
            if input_slope is not None:
                product.run("MV,VH->MH", slopes, weight, input_slope[chunk], False)
            if weight_slope is not None:
                product.run("MV,MH->VH", slopes, x[chunk], weight_slope, bool(parts))
            parts.append(part)
            del slopes  # Or it would still be held when the next is allocated.
        loss_type = FLOAT32 if in_float32 else x_type
        loss, share = mean_loss.run(torch.cat(parts), labels, ignore_index, loss_type.name)
        return loss, share, input_slope, weight_slope


fused_linear_jsd = _FusedLinearJSD()
