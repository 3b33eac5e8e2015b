"""Refuses what cannot be translated, and has DaCe lower what can be after lowering."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cache

import dace
from dace import dtypes
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace import false_views, library, raising, structure, versions
from tileflow.dace.datatypes import element_type
from tileflow.dace.locations import node_locations
from tileflow.dace.outline import Outline
from tileflow.mlir.builder import Builder

# An expansion that only picks another library node is as good as a pure one.
_PORTABLE_EXPANSIONS = ("pure", "specialize")


def prepare(b: Builder, sdfg: dace.SDFG) -> dace.SDFG:
    """`sdfg` itself, or a copy if anything has to change."""
    _check(b, sdfg)
    # DaCe 1 cannot expand a node inside a loop region, so loops are found last.
    if _unexpanded(sdfg) or false_views.find(sdfg):
        sdfg = _lowered(b, sdfg)
    unstructured = any(
        structure.is_state_machine(block)
        for nested in sdfg.all_sdfgs_recursive()
        for block in structure.walk(nested)
    )
    if unstructured:
        sdfg = _copy(sdfg)
        raising.raise_control_flow(sdfg)
    return sdfg


def needs_expansion(sdfg: dace.SDFG) -> bool:
    """Whether `prepare` runs the expansion of a library node."""
    return bool(_unexpanded(sdfg))


def _lowered(b: Builder, sdfg: dace.SDFG) -> dace.SDFG:
    sdfg = _copy(sdfg)
    false_views.repair(sdfg)
    while pending := _unexpanded(sdfg):
        locations = cache(node_locations)
        for state, node in pending:
            with b.at(locations(state)[node]):
                _expand(b, state, node)
    _check(b, sdfg)
    return sdfg


def _copy(sdfg: dace.SDFG) -> dace.SDFG:
    duplicate = copy.deepcopy(sdfg)
    duplicate.reset_cfg_list()
    return duplicate


def _nodes(sdfg: dace.SDFG) -> Iterator[tuple[SDFGState, nodes.Node]]:
    for nested in sdfg.all_sdfgs_recursive():
        for state in nested.states():
            yield from ((state, node) for node in state.nodes())


def _unexpanded(sdfg: dace.SDFG) -> list[tuple[SDFGState, nodes.LibraryNode]]:
    return [
        (state, node)
        for state, node in _nodes(sdfg)
        if isinstance(node, nodes.LibraryNode) and not library.is_direct(node)
    ]


def _expand(b: Builder, state: SDFGState, node: nodes.LibraryNode) -> None:
    refusal = f"the library node {type(node).__name__} is not supported"
    advice = "write the operation with maps, loops or NumPy's elementwise functions"
    if isinstance(node, nodes.UnregisteredLibraryNode):
        raise b.error(f"the library node '{node.label}' is unknown; import its library first")
    available = [name for name in _PORTABLE_EXPANSIONS if name in node.implementations]
    if not available:
        raise b.error(f"{refusal}, as it has no pure expansion; {advice}")
    try:
        versions.expand(state, node, available[0])
    except Exception as error:
        raise b.error(f"{refusal}, as its pure expansion fails ({error}); {advice}") from error


def _check(b: Builder, sdfg: dace.SDFG) -> None:
    outline = cache(Outline)
    # Code comes before data: a callback is a clearer complaint than the type of its arguments.
    for state, node in sorted(_nodes(sdfg), key=lambda at: isinstance(at[1], nodes.AccessNode)):
        with b.at(outline(state).locations[node]):
            if isinstance(node, nodes.AccessNode):
                element_type(b, state.sdfg.arrays[node.root_data], node.root_data)
            elif isinstance(node, nodes.ConsumeEntry):
                raise b.error("a consume scope is not supported; use a map or a loop")
            elif isinstance(node, nodes.Tasklet):
                _check_tasklet(b, node)
            elif isinstance(node, nodes.MapEntry):
                through = state.edges_between(node, outline(state).exits[node])
                if any(not edge.data.is_empty() for edge in through):
                    raise b.error(
                        "a memlet from a map's entry straight to its exit is not supported; "
                        "put a tasklet between them"
                    )


def _check_tasklet(b: Builder, node: nodes.Tasklet) -> None:
    if "__istate" in node.in_connectors or node.label.startswith("callback_"):
        raise b.error(
            f"DaCe made the call `{node.code.as_string.strip()}` a callback into Python, which is "
            "not supported; write it with functions that DaCe knows, make it a @dace.program, "
            "or call it outside the program"
        )
    if node.code.language != dtypes.Language.Python:
        language = "C++" if node.code.language == dtypes.Language.CPP else node.code.language.name
        raise b.error(f"the {language} tasklet '{node.label}' is not supported; write it in Python")
