"""What there is to measure, and what a measurement gives."""

import math
from dataclasses import dataclass
from typing import Any

# "scratch" is orchestrated too, and may drop the granule's work fields.
OURS = ("tileflow", "orchestrated", "scratch")
PEERS = ("gtfn", "dace")
TOLERANCE = 1e-10


@dataclass(frozen=True)
class Job:
    part: str
    framework: str
    target: str
    grid: str
    levels: int
    steep_slopes: bool = False
    ranks: int = 1

    @property
    def name(self) -> str:
        return self.framework + (f" on {self.ranks} ranks" if self.ranks > 1 else "")

    @property
    def stem(self) -> str:
        """Names the job's files."""
        return "-".join(str(value) for value in vars(self).values())

    def __str__(self) -> str:
        return f"{self.part} {self.name}"


@dataclass
class Result:
    """Whatever was measured before a failure is kept."""

    job: Job
    machine: str = ""
    edges: int | None = None
    compile_seconds: float | None = None
    # Of all processes, so it does not depend on how many cores the job got.
    compile_cpu_seconds: float | None = None
    kernels: int | None = None
    seconds: float | None = None
    # Until the call returns. A GPU may still be busy then.
    host_seconds: float | None = None
    # nabla4 only: the best hand-written kernel, in the same process.
    hand_written_seconds: float | None = None
    least_bytes: int | None = None
    # The largest difference in any field, and the least change of one, over its largest value.
    error: float | None = None
    change: float | None = None
    reference: str = ""
    failure: str = ""


def difference(found: Any, expected: Any) -> float:
    """The largest difference of two arrays, over the largest expected value. NaN is the worst."""
    ratio = float(abs(found - expected).max() / abs(expected).max())
    return math.inf if math.isnan(ratio) else ratio
