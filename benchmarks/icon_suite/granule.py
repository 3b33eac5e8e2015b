"""ICON4Py's `Diffusion`, configured as in ICON4Py's own benchmark.

The neighbour tables are the grid's. The coefficients are seeded stand-ins, because ICON4Py's
factories compile dozens of programs to compute the real ones. They have the sizes and signs of a
grid with edges of length 1, so the step smooths the fields, and each limiter acts at some points.
"""

from typing import Any

import numpy as np
from icon4py.model.atmosphere.diffusion import diffusion, diffusion_states
from icon4py.model.common.dimension import (
    C2E2CDim,
    C2E2CODim,
    C2EDim,
    CellDim,
    E2C2VDim,
    EdgeDim,
    KDim,
    V2EDim,
    VertexDim,
)
from icon4py.model.common.grid import states, vertical
from icon4py.model.common.states.prognostic_state import PrognosticState
from icon4py.model.common.utils import data_allocation

from icon_suite.mesh import Mesh

DTIME = 10.0
# The granule's own fields that carry nothing from one step to the next.
SCRATCH = (
    "self.u_vert",
    "self.v_vert",
    "self.kh_smag_e",
    "self.kh_smag_ec",
    "self.z_nabla2_e",
    "self.w_tmp",
    "self.theta_v_tmp",
)


def initial_state(mesh: Mesh) -> tuple[diffusion_states.DiffusionDiagnosticState, PrognosticState]:
    diagnostic = diffusion_states.initialize_diffusion_diagnostic_state(mesh.grid, mesh.allocator)
    prognostic = PrognosticState(
        w=mesh.random("w", -1, 1, CellDim, KDim, halves=True),
        vn=mesh.random("vn", -0.5, 0.5, EdgeDim, KDim),
        exner=mesh.random("exner", 0.8, 1, CellDim, KDim),
        theta_v=mesh.random("theta_v", 285, 315, CellDim, KDim),
        rho=data_allocation.zero_field(mesh.grid, CellDim, KDim, allocator=mesh.allocator),
    )
    return diagnostic, prognostic


def arguments(mesh: Mesh, steep_slopes: bool) -> dict[str, Any]:
    """All that `Diffusion` takes but the backend and the exchange."""
    config = diffusion.DiffusionConfig(
        hdiff_efdt_ratio=24.0,
        smagorinski_scaling_factor=0.025,
        apply_zdiffusion_t=steep_slopes,
        velocity_boundary_diffusion_denominator=150.0,
        max_nudging_coefficient=0.375,
        shear_type=diffusion.TurbulenceShearForcingType(2),
    )
    vct_a, vct_b = vertical.get_vct_a_and_vct_b(mesh.vertical, mesh.allocator)
    return {
        "grid": mesh.grid,
        "config": config,
        "params": diffusion.DiffusionParams(config),
        "vertical_grid": vertical.VerticalGrid(mesh.vertical, vct_a, vct_b),
        "metric_state": _metrics(mesh, steep_slopes),
        "interpolation_state": _interpolation(mesh),
        "edge_params": edge_geometry(mesh),
        "cell_params": states.CellParams(area=mesh.random("area", 0.40, 0.46, CellDim)),
    }


def edge_geometry(mesh: Mesh) -> states.EdgeParams:
    diamond = (EdgeDim, E2C2VDim)
    angle = mesh.values("normal", 0, 2 * np.pi, *diamond)
    orientation = mesh.generated.geometry["edge_system_orientation"].astype(float)
    return states.EdgeParams(
        tangent_orientation=mesh.field((EdgeDim,), orientation),
        inverse_primal_edge_lengths=mesh.random("primal", 0.95, 1.05, EdgeDim),
        inverse_dual_edge_lengths=mesh.random("dual", 1.65, 1.8, EdgeDim),
        inverse_vertex_vertex_lengths=mesh.random("diagonal", 0.55, 0.6, EdgeDim),
        edge_areas=mesh.random("edge_area", 0.55, 0.6, EdgeDim),
        primal_normal_vert_x=mesh.field(diamond, np.cos(angle)),
        primal_normal_vert_y=mesh.field(diamond, np.sin(angle)),
        dual_normal_vert_x=mesh.field(diamond, -np.sin(angle)),
        dual_normal_vert_y=mesh.field(diamond, np.cos(angle)),
    )


def _interpolation(mesh: Mesh) -> diffusion_states.DiffusionInterpolationState:
    outward = mesh.generated.geometry["orientation_of_normal"]
    divergence = outward * mesh.values("divergence", 2.2, 2.4, CellDim, C2EDim)
    laplacian = mesh.values("laplacian", 3.8, 4.2, CellDim, C2E2CODim)
    laplacian[:, 0] = -laplacian[:, 1:].sum(axis=1)
    return diffusion_states.DiffusionInterpolationState(
        e_bln_c_s=mesh.random("bilinear", 0.3, 0.36, CellDim, C2EDim),
        rbf_coeff_1=mesh.random("rbf_1", -0.3, 0.3, VertexDim, V2EDim),
        rbf_coeff_2=mesh.random("rbf_2", -0.3, 0.3, VertexDim, V2EDim),
        geofac_div=mesh.field((CellDim, C2EDim), divergence),
        geofac_n2s=mesh.field((CellDim, C2E2CODim), laplacian),
        geofac_grg_x=mesh.random("gradient_x", -1, 1, CellDim, C2E2CODim),
        geofac_grg_y=mesh.random("gradient_y", -1, 1, CellDim, C2E2CODim),
        nudgecoeff_e=mesh.random("nudging", 0, 0.02, EdgeDim),
    )


def _metrics(mesh: Mesh, steep_slopes: bool) -> diffusion_states.DiffusionMetricState:
    slopes = (CellDim, C2E2CDim, KDim)
    if steep_slopes:
        # A neighbour is read between two levels, which both must exist.
        levels = np.arange(mesh.grid.num_levels)
        offsets = np.floor(mesh.values("offsets", -2, 2, *slopes))
        offsets = np.clip(offsets, -levels, levels[::-1] - 1).astype(np.int32)
        strength = mesh.values("slopes", -0.02, 0.01, CellDim, KDim).clip(min=0)
        steep = {
            "zd_vertoffset": mesh.field(slopes, offsets),
            "zd_diffcoef": mesh.field((CellDim, KDim), strength),
            "zd_intcoef": mesh.random("weights", 0, 1, *slopes),
        }
    else:
        zeros, on = data_allocation.zero_field, {"allocator": mesh.allocator}
        steep = {
            "zd_vertoffset": zeros(mesh.grid, *slopes, dtype=np.int32, **on),
            "zd_diffcoef": zeros(mesh.grid, CellDim, KDim, **on),
            "zd_intcoef": zeros(mesh.grid, *slopes, **on),
        }
    return diffusion_states.DiffusionMetricState(
        theta_ref_mc=mesh.random("theta_ref", 298, 302, CellDim, KDim),
        wgtfac_c=mesh.random("wgtfac", 0.4, 0.6, CellDim, KDim, halves=True),
        **steep,
    )
