"""Two linear layers and the divergence of their outputs, in chunks of rows.

The logits of a chunk are gone once it is done, so the forward op also computes the gradients. They
stay unscaled and in float32 until the backward op knows the gradient of the loss.
"""

from collections.abc import Mapping
from typing import Annotated, Any, override

import torch

from tileflow.errors import ArgumentError
from tileflow.mlir import linalg
from tileflow.mlir.builder import Location
from tileflow.mlir.function import Role
from tileflow.mlir.rows import Input, RowProgram, exp, log, row_maxima, row_sums
from tileflow.mlir.types import BY_NAME, FLOAT32
from tileflow.ops import losses
from tileflow.ops.families import Family, Implementation, Results, device_of
from tileflow.ops.tracing import (
    Form,
    Integer,
    Kernels,
    Labels,
    Matrix,
    PerRow,
    Real,
    Single,
    compiled,
    element_type,
    traced,
)
from tileflow.program import Program

CHUNK_ELEMENTS = 3 << 26
"""The most logits that a chunk has for each model. Each chunk rereads the weights' gradient."""
_TILE_ROWS = 128

Weights = Annotated[Input, Form("Tensor", "KN")]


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
        return compiled(program, target)


product = _Product()


def _gain(kind: str) -> float:
    """A factor that lifts slopes from float16's underflow. Only reverse KL's can exceed 1."""
    return 2.0**4 if kind == "reverse" else 2.0**14


@traced("losses", "slopes")
def logits_jsd(
    student: Matrix,
    teacher: Matrix,
    shift_labels: Labels | None,
    beta: Real,
    ignore_index: Integer,
    temperature: Real,
    kind: str,
    slope_type: str,
    needs_slopes: bool,
) -> Kernels:
    """Each row's loss, and its derivative by the student's logits times temperature and gain."""
    fast, coldness = slope_type != "float32", 1 / temperature
    student_peak, teacher_peak = row_maxima(student, teacher)
    s, t = (student - student_peak) * coldness, (teacher - teacher_peak) * coldness
    student_total, teacher_total = row_sums(exp(s, fast), exp(t, fast))
    log_q, log_p = s - log(student_total), t - log(teacher_total)
    terms, slope = losses.divergence(log_q, log_p, beta, kind, fast)
    labels = losses.checked("shift_labels", shift_labels, ignore_index)
    totals = row_sums(terms, slope) if needs_slopes else row_sums(terms)
    stores = {"losses": losses.unless_ignored(totals[0], labels, ignore_index)}
    if needs_slopes:
        slope = (slope - exp(log_q, fast) * totals[1]) * _gain(kind)
        slope = losses.unless_ignored(slope, shift_labels, ignore_index)
        stores["slopes"] = slope.astype(BY_NAME[slope_type])
    yield stores


@traced("loss", "share")
def mean_loss(
    rows: PerRow, shift_labels: Labels | None, ignore_index: Integer, loss_type: str
) -> Kernels:
    """Averages the losses of all chunks."""
    yield losses.average(rows, shift_labels, ignore_index, BY_NAME[loss_type])


def _chunks(rows: int, classes: int) -> list[slice]:
    """Split the rows into the fewest chunks, evenly, and at multiples of a library's tile."""
    most = max(1, CHUNK_ELEMENTS // max(1, classes))
    unit = _TILE_ROWS if most >= _TILE_ROWS else 1
    units = max(1, -(-rows // unit))
    count = -(-units // (most // unit))
    step = -(-units // count) * unit
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def _for_blas(matrix: torch.Tensor) -> torch.Tensor:
    """Return the matrix with strides that BLAS takes."""
    (rows, columns), (row_step, column_step) = matrix.shape, matrix.stride()
    suits = (column_step == 1 and row_step >= columns) or (row_step == 1 and column_step >= rows)
    return matrix if suits else matrix.contiguous()


class _FusedLinearJSD(Implementation):
    def __init__(self) -> None:
        matrices = ("student_input", "student_weight", "teacher_input", "teacher_weight")
        parameters = dict.fromkeys(matrices, "Tensor") | {
            "shift_labels": "Tensor?",
            "beta": "float",
            "ignore_index": "int",
            "temperature": "float",
            "kind": "str",
            "in_float32": "bool",
            "for_input": "bool",
            "for_weight": "bool",
        }
        super().__init__(parameters, ("loss", "share", "input_slope", "weight_slope"))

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

        chunks = _chunks(len(x), len(weight))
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


@traced("grad_student_input", "grad_student_weight")
def fused_linear_jsd_backward(
    grad_loss: Single,
    student_input: Matrix,
    student_weight: Weights,
    share: Single,
    input_slope: Matrix | None,
    weight_slope: Weights | None,
    temperature: Real,
    kind: str,
    needs_student_input: bool,
    needs_student_weight: bool,
) -> Kernels:
    """Takes the student's tensors for their types, and so that autograd sees the dependence."""
    scale = grad_loss * share / (temperature * _gain(kind))
    for name, like, slope, is_needed in (
        ("student_input", student_input, input_slope, needs_student_input),
        ("student_weight", student_weight, weight_slope, needs_student_weight),
    ):
        if is_needed and not slope:
            raise ArgumentError(f"'{name}' needs a gradient, but the forward op computed none")
        if is_needed and slope:
            yield {f"grad_{name}": (slope * scale).astype(like.dtype)}
