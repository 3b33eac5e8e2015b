"""What DaCe 1 and DaCe 2 spell differently."""

from __future__ import annotations

import dace
from dace.libraries import linalg, standard
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState
from dace.transformation import transformation

IS_DACE_1 = dace.__version__.startswith("1.")

Transpose = (standard if IS_DACE_1 else linalg).Transpose
TensorTranspose = (standard if IS_DACE_1 else linalg).TensorTranspose


def takes_control_flow_regions[T](pass_class: T) -> T:
    """Keeps DaCe from skipping a pass on an SDFG that has loop or branch regions."""
    name = "experimental_cfg_block_compatible" if IS_DACE_1 else "explicit_cf_compatible"
    marked: T = getattr(transformation, name)(pass_class)
    return marked


def expand(state: SDFGState, node: nodes.LibraryNode, implementation: str) -> None:
    """Replaces a library node by one of its expansions."""
    if IS_DACE_1:
        node.implementation = implementation
        node.expand(state.sdfg, state)
    else:
        node.expand(state, implementation)
