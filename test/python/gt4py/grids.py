"""Dimensions, and short ways to make fields and to run programs."""

import gt4py.next as gtx
import numpy as np

import tileflow.gt4py

Cell = gtx.Dimension("Cell")
Edge = gtx.Dimension("Edge")
K = gtx.Dimension("K", kind=gtx.DimensionKind.VERTICAL)
E2CDim = gtx.Dimension("E2C", kind=gtx.DimensionKind.LOCAL)
C2EDim = gtx.Dimension("C2E", kind=gtx.DimensionKind.LOCAL)
C2CDim = gtx.Dimension("C2C", kind=gtx.DimensionKind.LOCAL)
E2C = gtx.FieldOffset("E2C", source=Cell, target=(Edge, E2CDim))
C2E = gtx.FieldOffset("C2E", source=Edge, target=(Cell, C2EDim))
C2C = gtx.FieldOffset("C2C", source=Cell, target=(Cell, C2CDim))
Koff = gtx.FieldOffset("Koff", source=K, target=(K,))

Cells = gtx.Field[gtx.Dims[Cell], float]
Edges = gtx.Field[gtx.Dims[Edge], float]
CellLevels = gtx.Field[gtx.Dims[Cell, K], float]
EdgeLevels = gtx.Field[gtx.Dims[Edge, K], float]


class Machine:
    """Fields and programs of one backend."""

    def __init__(self, target):
        self.backend = getattr(tileflow.gt4py, target)

    def field(self, dims, values, start=None):
        array = np.asarray(values, dtype=getattr(values, "dtype", float))
        starts = start or [0] * array.ndim
        domain = {d: (i, i + n) for d, i, n in zip(dims, starts, array.shape, strict=True)}
        return gtx.as_field(domain, array, allocator=self.backend)

    def table(self, offset, rows, skip_value=None):
        rows = np.asarray(rows, np.int32)
        return gtx.as_connectivity(
            offset.target, offset.source, rows, allocator=self.backend, skip_value=skip_value
        )

    def run(self, program, *args, tables=None, **kwargs):
        program.with_backend(self.backend)(*args, offset_provider=tables or {}, **kwargs)


def random(*shape):
    return np.random.default_rng(shape).uniform(1, 2, shape)
