"""Steps of ICON4Py's diffusion granule, on one rank or several."""

from functools import partial
from pathlib import Path
from typing import Any

import gt4py.next as gtx
import numpy as np
from icon4py.model.atmosphere.diffusion.diffusion import Diffusion
from icon4py.model.common import model_backends
from icon4py.model.common.decomposition import definitions, mpi_decomposition

import tileflow
from icon_suite import granule
from icon_suite.jobs import PEERS, Job, difference
from icon_suite.mesh import Mesh

STEPS = 10
# Of a large grid, evenly spaced columns are compared.
_COMPARED_COLUMNS = 10_000


def backend_of(job: Job) -> Any:
    if job.framework in PEERS:
        return model_backends.BACKENDS[
            f"{job.framework}_{'gpu' if job.target == 'cuda' else 'cpu'}"
        ]
    from tileflow import gt4py as backends

    return getattr(backends, job.target)


class Step:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._backend = backend_of(job)
        self._ranks: Any = definitions.SingleNodeProcessProperties()
        if job.ranks > 1:
            from mpi4py import MPI

            self._ranks = mpi_decomposition.MPICommProcessProperties(MPI.COMM_WORLD)
        allocator = model_backends.get_allocator(self._backend)
        self._mesh = Mesh(job.grid, job.levels, allocator, self._ranks)
        self._arguments = granule.arguments(self._mesh, job.steep_slopes)
        self._state = granule.initial_state(self._mesh)
        self._before = self._fields()
        self.facts: dict[str, Any] = {"edges": self._mesh.generated.dims["edge"]}

    def compile(self) -> None:
        """Everything from the granule's construction to its first step."""
        diffusion = Diffusion(**self._arguments, backend=self._backend, exchange=self._exchange())
        self._run: Any = Diffusion.run
        if self._job.framework in ("orchestrated", "scratch"):
            scratch = granule.SCRATCH if self._job.framework == "scratch" else ()
            self._run = tileflow.orchestrate(Diffusion.run, scratch=scratch)
        self.call = partial(self._run, diffusion, *self._state, granule.DTIME)
        self.call()
        gtx.wait_for_compilation()

    def check(self, stem: Path) -> None:
        """Complete the steps, one of them in the form for a first step, and save the fields."""
        if self._run is not Diffusion.run and self._ranks.rank == 0:
            self.facts["kernels"] = len(self._run.kernels)
            Path(f"{stem}.txt").write_text(self._run.explain())
            Path(f"{stem}.mlir").write_text(self._run.ir("input"))
        for number in range(1, STEPS):
            self.call(initial_run=number == 1)
        after = self._fields()
        self.facts["change"] = min(difference(self._before[name], after[name]) for name in after)
        if self._ranks.rank == 0:
            # Whoever finds the file may read it at once.
            np.savez(draft := Path(f"{stem}.draft.npz"), **after)
            draft.replace(f"{stem}.npz")

    def _exchange(self) -> definitions.ExchangeRuntime:
        if self._job.ranks == 1 or mpi_decomposition.ghex:
            return definitions.create_exchange(self._ranks, self._mesh.decomposition)
        from icon_suite.exchange import MPIExchange

        return MPIExchange(self._ranks.comm, self._mesh.decomposition)

    def _fields(self) -> dict[str, np.ndarray]:
        diagnostic, prognostic = self._state
        fields = vars(diagnostic) | {
            name: getattr(prognostic, name) for name in ("vn", "w", "theta_v", "exner")
        }
        return {name: self._gather(field) for name, field in fields.items()}

    def _gather(self, field: gtx.Field) -> np.ndarray:
        """The compared columns of a field, each from the rank that owns it."""
        dim, decomposition = field.domain.dims[0], self._mesh.decomposition
        numbers = decomposition.global_index(dim)
        spacing = max(self._mesh.generated.dims["cell"] // _COMPARED_COLUMNS, 1) | 1
        points = np.flatnonzero(decomposition.owner_mask(dim) & (numbers % spacing == 0))
        part = numbers[points], field.asnumpy()[points]
        parts = self._ranks.comm.allgather(part) if self._job.ranks > 1 else [part]
        numbers, columns = map(np.concatenate, zip(*parts, strict=True))
        return columns[np.argsort(numbers)]
