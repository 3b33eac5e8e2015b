"""Random inputs for a job, and the check of its results against float64."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ops_suite import formulas, frameworks
from ops_suite.jobs import LOSSES, Job

# The reference takes this many elements of a matrix at a time, to bound its memory.
_CHUNK = 2**26


class Input(NamedTuple):
    tensor: Tensor
    has_rows: bool = True
    has_gradient: bool = True


@dataclass(frozen=True)
class Problem:
    job: Job
    inputs: Sequence[Input]
    # The gradient of the result. A loss has none.
    seed: Tensor | None = None

    def run(self, function: frameworks.Function, mode: str) -> tuple[Tensor, ...]:
        """Return the result, followed in the mode "backward" by the gradients."""
        if mode == "forward":
            return (function(*(given.tensor for given in self.inputs)),)
        # A leaf that had been used before would tie a captured graph to earlier work.
        leaves = [x.detach().requires_grad_() if wanted else x for x, _, wanted in self.inputs]
        result = function(*leaves)
        gradients = torch.autograd.grad(result, [x for x in leaves if x.requires_grad], self.seed)
        return result.detach(), *gradients

    def copy(self) -> Self:
        inputs = [given._replace(tensor=given.tensor.clone()) for given in self.inputs]
        return replace(self, inputs=inputs, seed=None if self.seed is None else self.seed.clone())

    @property
    def tolerance(self) -> float:
        """The most that `error` may be. In a loss, exp magnifies the rounding of logits."""
        rounding = max(12 * torch.finfo(self.inputs[0].tensor.dtype).eps, 1e-4)
        return rounding * (2 if self.job.op in LOSSES else 1)

    def error(self, results: Sequence[Tensor], mode: str) -> float:
        """Return the largest error of an element of what `run` gave."""
        is_loss = self.job.op in LOSSES
        by_rows = [not is_loss, *(x.has_rows for x in self.inputs if x.has_gradient)]
        rows, step = self.job.shape[0], max(_CHUNK // self.job.shape[-1], 1)
        errors, sums = [], {}
        for start in range(0, rows, step):
            part = slice(start, min(start + step, rows))
            # A loss is a mean over rows.
            weight = (part.stop - start) / rows if is_loss else 1
            expected = self._in_float64(part).run(getattr(formulas, self.job.op), mode)
            for i, (result, exact) in enumerate(zip(results, expected, strict=True)):
                if by_rows[i]:
                    errors.append(_error(result[part], exact * weight))
                else:
                    sums[i] = sums.get(i, 0) + exact * weight
        errors += [_error(results[i], exact) for i, exact in sums.items()]
        return float(torch.stack(errors).max())

    def _in_float64(self, rows: slice) -> Self:
        inputs = [
            x._replace(tensor=x.tensor[rows if x.has_rows else ...].double()) for x in self.inputs
        ]
        seed = None if self.seed is None else self.seed[rows].double()
        return replace(self, inputs=inputs, seed=seed)


def _error(result: Tensor, exact: Tensor) -> Tensor:
    """Relative to the element plus the root mean square of its row, so that zeros cannot pass."""
    if result.shape != exact.shape:
        raise ValueError(f"a result has the shape {result.shape}, not {exact.shape}")
    scale = exact.square().mean(-1, keepdim=True).sqrt() + torch.finfo(result.dtype).tiny
    return ((result - exact).abs_() / (exact.abs() + scale)).max()


def generate(job: Job, device: str) -> Problem:
    """Every framework gets the same numbers."""
    generator = torch.Generator(device).manual_seed(0)

    def random(*shape: int) -> Tensor:
        dtype = getattr(torch, job.dtype)
        return torch.randn(shape, generator=generator, dtype=dtype, device=device)

    if job.op == "jsd":
        log_q, log_p = (random(*job.shape).log_softmax(-1) for _ in range(2))
        return Problem(job, [Input(log_q), Input(log_p, has_gradient=False)])
    if job.op == "fused_linear_jsd":
        rows, hidden, vocabulary = job.shape
        inputs = []
        for is_student in (True, False):
            inputs.append(Input(random(rows, hidden), True, is_student))
            inputs.append(Input(random(vocabulary, hidden).mul_(hidden**-0.5), False, is_student))
        return Problem(job, inputs)

    x = random(*job.shape).add_(0.5)
    count = {"softmax": 0, "rms_norm": 1, "layer_norm": 2}[job.op]
    parameters = [random(job.shape[1]) for _ in range(count)]
    if frameworks.needs_float32_parameters(job):
        parameters = [tensor.float() for tensor in parameters]
    inputs = [Input(x), *(Input(tensor, has_rows=False) for tensor in parameters)]
    return Problem(job, inputs, random(*job.shape) if "backward" in job.modes else None)
