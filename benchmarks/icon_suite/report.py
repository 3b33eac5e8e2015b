"""Compares the jobs' fields, and prints the results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from icon_suite.jobs import PEERS, TOLERANCE, Job, Result, difference


def _references(job: Job) -> list[Job]:
    """Several ranks are held to one, and one to a backend of GT4Py's own if that has run."""
    frameworks = [job.framework] if job.ranks > 1 else []
    others = [replace(job, framework=name, ranks=1) for name in (*frameworks, *PEERS, "tileflow")]
    # GT4Py has no simulator.
    others += [replace(other, target="cpu") for other in others if job.target == "sim"]
    return [other for other in others if other != job]


def compare(results: Iterable[Result], folder: Path) -> None:
    """Fill in the errors, from the files in `folder`. A reference may be from an earlier run."""
    for result in results:
        if result.change is None:
            continue
        saved = (job for job in _references(result.job) if (folder / f"{job.stem}.npz").exists())
        if (reference := next(saved, None)) is None or reference.name == result.reference:
            continue
        with (
            np.load(folder / f"{result.job.stem}.npz") as found,
            np.load(folder / f"{reference.stem}.npz") as expected,
        ):
            result.error = max(difference(found[name], expected[name]) for name in expected)
        result.reference = reference.name


def fault(result: Result) -> str:
    if result.error is not None and result.error > TOLERANCE:
        return f"differs from {result.reference} by more than {TOLERANCE:g}"
    if result.change is not None and not 1e-4 < result.change < np.inf:
        return f"a field has changed by {result.change:g}"
    return result.failure


def _cell(value: float | None, form: str, scale: float = 1) -> str:
    return "" if value is None else format(value * scale, form)


def _row(result: Result) -> list[str]:
    return [
        str(result.job),
        f"{_cell(result.edges, ',')} x {result.job.levels}",
        _cell(result.seconds, ".3f", 1e3),
        _cell(result.host_seconds, ".3f", 1e3),
        _cell(result.kernels, "d"),
        _cell(result.compile_seconds, ".1f"),
        _cell(result.compile_cpu_seconds, ".0f"),
        _cell(result.error, ".1e"),
        result.reference,
    ]


def _conclusions(results: Sequence[Result]) -> Iterable[str]:
    timed = [result for result in results if result.seconds]
    peers = [result for result in timed if result.job.framework in PEERS]
    best = min(peers, key=lambda result: result.seconds, default=None)
    for result in timed:
        if result.hand_written_seconds:
            yield (
                f"{result.job}: {result.least_bytes / result.seconds / 1e9:.0f} GB/s, and "
                f"{result.hand_written_seconds / result.seconds:.2f} times as fast as the best "
                f"hand-written kernel ({result.hand_written_seconds * 1e3:.3f} ms)"
            )
        elif best and result.job.part == "diffusion" and result not in peers:
            ratio = best.seconds / result.seconds
            yield f"{result.job}: {ratio:.2f} times as fast as {best.job.name}"
    yield from (f"{result.job} FAILED: {fault(result)}" for result in results if fault(result))


def table(results: Sequence[Result]) -> str:
    header = ["", "Edges x levels", "ms", "Host ms", "Kernels"]
    header += ["First call, s", "CPU s", "Error", "Against"]
    rows = [header, ["---"] * len(header), *map(_row, results)]
    machines = ", ".join({result.machine for result in results} - {""})
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([machines, "", *lines, "", *_conclusions(results)])
