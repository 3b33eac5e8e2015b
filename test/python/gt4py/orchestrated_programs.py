"""Programs on a ring of cells, for the tests of `tileflow.orchestrate`."""

import functools
from types import SimpleNamespace

import gt4py.next as gtx
import numpy as np
from gt4py.next import neighbor_sum

import tileflow.gt4py

Cell = gtx.Dimension("Cell")
K = gtx.Dimension("K", kind=gtx.DimensionKind.VERTICAL)
Side = gtx.Dimension("C2C", kind=gtx.DimensionKind.LOCAL)
C2C = gtx.FieldOffset("C2C", source=Cell, target=(Cell, Side))
CellK = gtx.Field[gtx.Dims[Cell, K], float]
CELLS, LEVELS = 12, 3


@gtx.field_operator
def scaled(x: CellK, factor: float) -> CellK:
    return x * factor


@gtx.field_operator
def _smoothed(x: CellK) -> CellK:
    return 0.5 * x + 0.25 * neighbor_sum(x(C2C), axis=Side)


@gtx.program
def scale(x: CellK, factor: float, y: CellK):
    scaled(x, factor, out=y)


@gtx.program
def smooth(x: CellK, y: CellK, cells: gtx.int32):
    _smoothed(x, out=y, domain={Cell: (0, cells), K: (0, 3)})


@gtx.field_operator
def _both_scaled(pair: tuple[CellK, CellK], factors: tuple[float, float]) -> tuple[CellK, CellK]:
    return pair[0] * factors[0], pair[1] * factors[1]


@gtx.program
def scale_both(pair: tuple[CellK, CellK], factors: tuple[float, float]):
    _both_scaled(pair, factors, out=pair)


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def running_sum(total: float, x: float) -> float:
    return total + x


@functools.cache
def on(target):
    """The programs with a target's backend, and ways to make their arguments."""
    backend = getattr(tileflow.gt4py, target)
    programs = (scaled, scale, smooth, scale_both, running_sum)

    def neighbors(table):
        table = np.asarray(table, np.int32)
        return {"C2C": gtx.as_connectivity([Cell, Side], Cell, table, allocator=backend)}

    return SimpleNamespace(
        **{program.__name__: program.with_backend(backend) for program in programs},
        backend=backend,
        field=lambda values: gtx.as_field([Cell, K], values, allocator=backend),
        zeros=lambda cells=CELLS: gtx.zeros({Cell: cells, K: LEVELS}, allocator=backend),
        neighbors=neighbors,
    )


def values(seed=0, cells=CELLS):
    return np.random.default_rng(seed).uniform(1, 2, (cells, LEVELS))


def ring(reach=1):
    return (np.arange(CELLS)[:, None] + [-reach, reach]) % CELLS


def smoothed(x, reach=1):
    return 0.5 * x + 0.25 * x[ring(reach)].sum(axis=1)


def part_of_ring(rank, ranks):
    """The cells that a rank holds, with its two halo cells last, and its table."""
    owned = np.arange(CELLS).reshape(ranks, -1)[rank]
    points = np.concatenate([owned, [owned[0] - 1, owned[-1] + 1]]) % CELLS
    order = np.array([len(owned), *range(len(owned)), len(owned) + 1])
    return points, np.stack([order[:-2], order[2:]], axis=1)
