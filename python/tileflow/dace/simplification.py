"""Takes the place of the parts of DaCe's simplification that change what a program means."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from dace import SDFG, symbolic
from dace.sdfg.nodes import Tasklet
from dace.sdfg.state import ReturnBlock, SDFGState
from dace.transformation.interstate import InlineMultistateSDFG, StateFusion
from dace.transformation.passes import dead_state_elimination, scalar_to_symbol, simplify
from dace.transformation.passes.array_elimination import ArrayElimination
from dace.transformation.passes.constant_propagation import ConstantPropagation
from dace.transformation.passes.lift_trivial_if import LiftTrivialIf

from tileflow.dace.building import is_exact
from tileflow.dace.ordering import written

_promotable_scalars = scalar_to_symbol.find_promotable_scalars
_can_fuse = StateFusion.can_be_applied
_can_inline = InlineMultistateSDFG.can_be_applied
_NARROW_CAST = re.compile(r"\b(uint\d+|int(8|16|32))\(")
_ZERO_FACTOR = re.compile(r"\b0\)* \*|\* (\(|dace\.\w+)*0\)")
_IDENTITIES = (ast.Is, ast.IsNot)
_collect_constants = ConstantPropagation._collect_constants_for_region


def replacements() -> Iterator[tuple[object, str, object]]:
    """Each owner, with the name of an attribute and its value for the time of a parse."""
    # It drops a copy whose source is overwritten later, and folds a view into its base, which loses
    # steps and makes a negative index count from the base's end. Fusion removes temporaries anyway.
    yield ArrayElimination, "apply_pass", lambda *_: None
    # Both take each name in a condition for an integer, and so drop `if x == 0.5` and `if x != x`.
    yield LiftTrivialIf, "apply_pass", lambda *_: None
    cautious = SimpleNamespace(**vars(symbolic) | {"pystr_to_symbolic": _verdict})
    yield dead_state_elimination, "symbolic", cautious
    yield scalar_to_symbol, "find_promotable_scalars", _exact_scalars
    yield StateFusion, "can_be_applied", _can_fuse_in_order
    yield InlineMultistateSDFG, "can_be_applied", _can_inline_whole
    yield ConstantPropagation, "_collect_constants_for_region", _collect_true_constants
    # Later releases have a second pass with the fault of that one.
    if hasattr(simplify, "SymbolPropagation"):
        yield simplify.SymbolPropagation, "apply_pass", lambda *_: None


def _verdict(condition: str) -> Any:
    """A condition is known if it has no variables, but for arrays that it compares with None."""
    parts = list(ast.walk(ast.parse(condition)))
    tested = [p.left for p in parts if isinstance(p, ast.Compare) and type(p.ops[0]) in _IDENTITIES]
    is_known = all(part in tested for part in parts if isinstance(part, ast.Name))
    return symbolic.pystr_to_symbolic(condition if is_known else "unknown")


def _exact_scalars(sdfg: SDFG, *args: Any, **kwargs: Any) -> set[str]:
    """What DaCe computes between states is algebra of integers, in which `x == 0.5` is false.

    It also folds `np.int8(100)` as if that had no bounds. And it takes `x - x` and `0 * x` for
    constants, whose text it puts where `x` is unknown.
    """
    found = set(_promotable_scalars(sdfg, *args, **kwargs))
    for state in sdfg.states():
        for tasklet in (node for node in state.nodes() if isinstance(node, Tasklet)):
            inputs = [edge.data for edge in state.in_edges(tasklet) if edge.data.data]
            misread = (_ZERO_FACTOR if inputs else _NARROW_CAST).search(tasklet.code.as_string)
            repeats = len(set(map(str, inputs))) < len(inputs)
            if misread or repeats or not all(is_exact(sdfg.arrays[m.data]) for m in inputs):
                found -= {edge.data.data for edge in state.out_edges(tasklet)}
    return found


def _can_inline_whole(inlining: InlineMultistateSDFG, *args: Any, **kwargs: Any) -> bool:
    """DaCe loses a `return` from a branch or a loop of the program that it inlines."""
    sdfg = inlining.nested_sdfg.sdfg
    returns = (block for block in sdfg.all_control_flow_blocks() if isinstance(block, ReturnBlock))
    is_whole = all(block.parent_graph is sdfg for block in returns)
    return is_whole and _can_inline(inlining, *args, **kwargs)


def _collect_true_constants(
    propagation: ConstantPropagation, region: Any, unknown: set[str], *args: Any, **kwargs: Any
) -> Any:
    """After `start = k`, DaCe puts `k` for `start` even in and after a loop that changes `k`."""
    if isinstance(region, SDFG):
        edges = region.all_interstate_edges()
        counts = Counter(name for edge in edges for name in edge.data.assignments)
        unknown = unknown | {name for name, count in counts.items() if count > 1}
    return _collect_constants(propagation, region, unknown, *args, **kwargs)


def _can_fuse_in_order(fusion: StateFusion, *args: Any, **kwargs: Any) -> bool:
    """Keeps two states apart if no edge of the fused one is sure to order their accesses.

    DaCe joins the second state to the version of an array that it reads. If that is not the last,
    nothing orders its write after the later ones. And it does not know that the body of a map has
    a name for each access to an array.
    """
    pairs = itertools.product(_accesses(fusion.first_state), _accesses(fusion.second_state))
    for (name, array, writes), (next_name, next_array, next_writes) in pairs:
        if array == next_array and writes + next_writes > (name == next_name):
            return False
    return bool(_can_fuse(fusion, *args, **kwargs))


def _accesses(state: SDFGState) -> set[tuple[str, object, bool]]:
    """Each name that a state uses, the array behind it, and whether it is written."""
    names, targets = {node.data for node in state.data_nodes()}, written(state)
    return {(name, _outermost(state.sdfg, name), name in targets) for name in names}


def _outermost(sdfg: SDFG, name: str) -> object:
    if (node := sdfg.parent_nsdfg_node) is not None:
        for edge in sdfg.parent.edges_by_connector(node, name):
            return _outermost(sdfg.parent_sdfg, edge.data.data)
    return id(sdfg), name
