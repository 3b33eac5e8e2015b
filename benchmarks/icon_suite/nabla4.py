"""ICON4Py's nabla4 stencil, beside a hand-written CUDA kernel or, with no GPU, NumPy."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gt4py.next as gtx
import numpy as np
from icon4py.model.atmosphere.diffusion.stencils.calculate_nabla4 import calculate_nabla4
from icon4py.model.common import model_backends, model_options
from icon4py.model.common.decomposition import definitions
from icon4py.model.common.dimension import EdgeDim, KDim, VertexDim
from icon4py.model.common.utils import data_allocation

import tileflow
from icon_suite import granule
from icon_suite.jobs import Job, difference
from icon_suite.mesh import Mesh
from icon_suite.step import backend_of

# A thread takes one edge through LEVELS levels, with its indices and coefficients in registers.
_SOURCE = """
extern "C" __global__ void __launch_bounds__(THREADS) nabla4(
    const double *__restrict__ u, const double *__restrict__ v, const double *__restrict__ n1,
    const double *__restrict__ n2, const double *__restrict__ z, const double *__restrict__ a,
    const double *__restrict__ b, const int *__restrict__ e2c2v, double *__restrict__ out) {
  const int e = blockIdx.x * THREADS + threadIdx.x;
  if (e >= EDGES) return;
  int vertex[4];
  double x[4], y[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    vertex[i] = e2c2v[e + i * TABLE_STRIDE];
    x[i] = n1[e + i * NORMAL_STRIDE];
    y[i] = n2[e + i * NORMAL_STRIDE];
  }
  const double aa = a[e] * a[e], bb = b[e] * b[e];
#pragma unroll UNROLL
  for (int level = 0; level < LEVELS; ++level) {
    const long long k = blockIdx.y * LEVELS + level;
    double p[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      p[i] = u[vertex[i] + k * VERTEX_STRIDE] * x[i] + v[vertex[i] + k * VERTEX_STRIDE] * y[i];
    const double twice = 2 * z[e + k * EDGE_STRIDE];
    out[e + k * EDGE_STRIDE] = 4 * ((p[2] + p[3] - twice) * aa + (p[0] + p[1] - twice) * bb);
  }
}
"""


class Nabla4:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._backend = backend_of(job)
        allocator = model_backends.get_allocator(self._backend)
        mesh = Mesh(job.grid, job.levels, allocator, definitions.SingleNodeProcessProperties())
        self._grid = grid = mesh.grid
        geometry = granule.edge_geometry(mesh)
        self._inputs = {
            "u_vert": mesh.random("u", -1, 1, VertexDim, KDim),
            "v_vert": mesh.random("v", -1, 1, VertexDim, KDim),
            "primal_normal_vert_v1": geometry.primal_normal_vert[0],
            "primal_normal_vert_v2": geometry.primal_normal_vert[1],
            "z_nabla2_e": mesh.random("z", -1, 1, EdgeDim, KDim),
            "inv_vert_vert_length": geometry.inverse_vertex_vertex_lengths,
            "inv_primal_edge_length": geometry.inverse_primal_edge_lengths,
        }
        self._out = data_allocation.zero_field(grid, EdgeDim, KDim, allocator=allocator)
        columns = grid.num_edges + grid.num_vertices
        self.facts: dict[str, Any] = {
            "edges": grid.num_edges,
            "least_bytes": 16 * job.levels * columns + 96 * grid.num_edges,
        }
        self.rivals: list[Callable[[], None]] = []

    def compile(self) -> None:
        self._program = model_options.setup_program(
            program=calculate_nabla4,
            backend=self._backend,
            constant_args=self._inputs | {"z_nabla4_e2": self._out},
            horizontal_sizes={"horizontal_start": 0, "horizontal_end": self._grid.num_edges},
            vertical_sizes={"vertical_start": 0, "vertical_end": self._job.levels},
            offset_provider=self._grid.connectivities,
        )
        is_plain = self._job.framework == "tileflow"
        self.call: Any = self._program if is_plain else tileflow.orchestrate(self._program)
        self.call()
        gtx.wait_for_compilation()

    def check(self, stem: Path) -> None:
        found, expected = self._out.ndarray, self._by_formula()
        errors = [difference(found, expected)]
        if self._job.target == "cuda":
            for threads, parts, unroll in self._configurations():
                self.rivals.append(self._hand_written(threads, parts, unroll))
                found[...] = 0
                self.rivals[-1]()
                errors.append(difference(found, expected))
        self.facts |= {"error": max(errors), "reference": "array expression"}
        pool = self._program.func._compiled_programs.compiled_programs
        native = next(iter(pool.values())).latest if self.call is self._program else self.call
        self.facts["kernels"] = len(native.kernels)
        Path(f"{stem}.txt").write_text(native.explain())

    def _arrays(self) -> list[Any]:
        fields = [*self._inputs.values(), self._grid.connectivities["E2C2V"], self._out]
        return [field.ndarray for field in fields]

    def _by_formula(self) -> Any:
        u, v, n1, n2, z, a, b, table, _ = self._arrays()
        p = [u[table[:, i]] * n1[:, i, None] + v[table[:, i]] * n2[:, i, None] for i in range(4)]
        return 4 * (
            (p[2] + p[3] - 2 * z) * a[:, None] ** 2 + (p[0] + p[1] - 2 * z) * b[:, None] ** 2
        )

    def _configurations(self) -> list[tuple[int, int, int]]:
        """The threads of a block, the parts of a column, and the levels that are unrolled."""
        parts = [n for n in (1, 2, 4) if self._job.levels % n == 0]
        return [(threads, n, unroll) for threads in (128, 256) for n in parts for unroll in (1, 4)]

    def _hand_written(self, threads: int, parts: int, unroll: int) -> Callable[[], None]:
        import cupy

        arrays = self._arrays()
        u, _, n1, _, z, _, _, table, _ = arrays
        if any(array.strides[0] != array.itemsize for array in arrays):
            raise ValueError("the hand-written kernel needs a horizontal stride of 1")
        strided = {"VERTEX": u, "NORMAL": n1, "EDGE": z, "TABLE": table}
        constants = {f"{name}_STRIDE": x.strides[1] // x.itemsize for name, x in strided.items()}
        constants |= {"THREADS": threads, "UNROLL": unroll, "EDGES": len(z)}
        constants["LEVELS"] = self._job.levels // parts
        source = "".join(f"constexpr int {name} = {n};\n" for name, n in constants.items())
        blocks = (-(-len(z) // threads), parts)
        pointers = tuple(np.uint64(array.data.ptr) for array in arrays)
        return partial(cupy.RawKernel(source + _SOURCE, "nabla4"), blocks, (threads,), pointers)
