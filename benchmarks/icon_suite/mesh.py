"""An icosahedral grid, as ICON4Py reads and decomposes it, and seeded fields on it."""

import dataclasses
import zlib
from types import SimpleNamespace
from typing import Any

import gt4py.next as gtx
import numpy as np
from grid_generator import generate_grid
from icon4py.model.common import dimension as dims
from icon4py.model.common.decomposition import decomposer, definitions
from icon4py.model.common.grid import grid_manager, gridfile, vertical

_NAMES = {dims.CellDim: "cell", dims.EdgeDim: "edge", dims.VertexDim: "vertex"}


class _GridManager(grid_manager.GridManager):
    """Takes the topology from memory, which spares a file and the netCDF library."""

    def __init__(self, generated: Any, config: vertical.VerticalGridConfig) -> None:
        super().__init__(generated.name, config)
        variables = generated.connectivity | generated.refinement
        self._reader = gridfile.GridFile(generated.name, gridfile.NoTransformation())
        self._reader._dataset = SimpleNamespace(
            variables={name: np.ascontiguousarray(data.T) for name, data in variables.items()},
            dimensions={name: SimpleNamespace(size=size) for name, size in generated.dims.items()},
            ncattrs=generated.metadata.keys,
            getncattr=generated.metadata.get,
            close=lambda: None,
        )

    def _read_coordinates(self, *_: object) -> dict:
        return {}

    def _read_geometry_fields(self, *_: object) -> dict:
        return {}


class Mesh:
    """One rank's part of a grid. A field has the same values however the grid is divided."""

    def __init__(
        self, name: str, levels: int, allocator: Any, ranks: definitions.ProcessProperties
    ) -> None:
        self.generated = generate_grid(name, optimize_global=False, accelerator="numpy")
        self.allocator = allocator
        self.vertical = vertical.VerticalGridConfig(
            levels, lowest_layer_thickness=50, model_top_height=23500.0, rayleigh_damping_height=1e4
        )
        manager = _GridManager(self.generated, self.vertical)
        is_whole = ranks.is_single_rank()
        # On the host, because ICON4Py's set-up walks some arrays element by element.
        manager(
            None,
            keep_skip_values=True,
            decomposer=(
                decomposer.SingleNodeDecomposer() if is_whole else decomposer.MetisDecomposer()
            ),
            process_props=ranks,
        )
        tables = {name: self._moved(table) for name, table in manager.grid.connectivities.items()}
        self.grid = dataclasses.replace(manager.grid, connectivities=tables)
        self.decomposition = manager.decomposition_info

    def _moved(self, table: gtx.Connectivity) -> gtx.Connectivity:
        return gtx.as_connectivity(
            table.domain.dims,
            table.codomain,
            table.ndarray,
            skip_value=table.skip_value,
            allocator=self.allocator,
        )

    def field(self, axes: tuple[gtx.Dimension, ...], whole: np.ndarray) -> gtx.Field:
        """This rank's part of an array over the whole grid."""
        if len(local := self.decomposition.global_index(axes[0])) < len(whole):
            whole = whole[local]
        return gtx.as_field(axes, whole, allocator=self.allocator)

    def values(
        self, seed: str, low: float, high: float, *axes: gtx.Dimension, halves: bool = False
    ) -> np.ndarray:
        """Uniform values over the whole grid, on half levels if `halves`."""
        inner = [self.grid.size[axis] + (halves and axis == dims.KDim) for axis in axes[1:]]
        shape = (self.generated.dims[_NAMES[axes[0]]], *inner)
        return np.random.default_rng(zlib.crc32(seed.encode())).uniform(low, high, shape)

    def random(
        self, seed: str, low: float, high: float, *axes: gtx.Dimension, halves: bool = False
    ) -> gtx.Field:
        return self.field(axes, self.values(seed, low, high, *axes, halves=halves))
