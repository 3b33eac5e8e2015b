"""What there is to measure, and what a measurement gives."""

from collections.abc import Iterable
from dataclasses import dataclass

type Shape = tuple[int, ...]

ROW_OPS = ("rms_norm", "layer_norm", "softmax")
LOSSES = ("jsd", "fused_linear_jsd")
PEERS = ("liger", "eager", "compile", "quack")
FRAMEWORKS = ("tileflow", *PEERS, "dace")
# The ops that `numpy_style` has.
DACE_OPS = ("layer_norm", "softmax")
# How often each mode must move a matrix. The backward pass reads two and writes one.
PASSES = {"forward": 2, "backward": 5}


@dataclass(frozen=True)
class Job:
    op: str
    shape: Shape
    dtype: str
    framework: str
    # "backward" includes the forward pass.
    modes: tuple[str, ...]

    @property
    def size(self) -> str:
        return "x".join(map(str, self.shape))

    def __str__(self) -> str:
        return f"{self.op} {self.size} {self.dtype} {self.framework}"


def with_modes(jobs: Iterable[Job]) -> list[tuple[Job, str]]:
    return [(job, mode) for job in jobs for mode in job.modes]


@dataclass
class Result:
    """Whatever was measured before a failure is kept."""

    job: Job
    mode: str
    error: float | None = None
    device_seconds: float | None = None
    call_seconds: float | None = None
    least_bytes: int | None = None
    # With the inputs, and with `pool_bytes`, which TileFlow holds outside PyTorch's allocator.
    peak_bytes: int | None = None
    pool_bytes: int | None = None
    failure: str = ""


@dataclass(frozen=True)
class Machine:
    name: str
    versions: dict[str, str]
    copy_bytes_per_second: float | None
