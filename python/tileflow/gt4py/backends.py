"""The backends, as `gt4py.next` wants them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gt4py.next import backend
from gt4py.next import custom_layout_allocators as allocators

from tileflow.gt4py.calls import CompiledProgram
from tileflow.gt4py.prepared import PreparedProgram, prepare_lowered

_ALIGNMENT = 128


@dataclass(frozen=True)
class Artifact:
    """What one of GT4Py's worker processes sends back."""

    prepared: PreparedProgram
    target: str

    def load(self) -> CompiledProgram:
        """The function that GT4Py calls."""
        return CompiledProgram(self.prepared, self.target)


@dataclass(frozen=True)
class Executor:
    """The step from GTIR to an artifact. It needs no GPU, and reads no table's contents."""

    target: str

    def __call__(self, lowered: Any) -> Artifact:
        """Prepare a `CompilableProgramDef`."""
        return Artifact(prepare_lowered(lowered, lowered.args.offset_provider), self.target)


def make_backend(target: str) -> Any:
    """The `Backend` of a target. `sim` lays fields out as `cuda` does, to run the same variants."""
    allocator = allocators.StandardGPUFieldBufferAllocator()
    if target != "cuda":
        host = allocators.StandardCPUFieldBufferAllocator()
        allocator = allocators.BaseFieldBufferAllocator(
            host.device_type, host.array_utils, host.layout_mapper, _ALIGNMENT
        )
    return backend.Backend(
        name=f"tileflow_{target}",
        executor=Executor(target),
        allocator=allocator,
        transforms=backend.DEFAULT_TRANSFORMS,
    )
