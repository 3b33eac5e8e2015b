"""Finds the user's source line for a part of an SDFG."""

from __future__ import annotations

import re
from typing import Any

from dace.sdfg import nodes
from dace.sdfg.state import ControlFlowBlock, SDFGState

from tileflow.dace import structure
from tileflow.mlir.builder import Location

#: The attribute of an exception that has the place at which the parser raised it.
OF_ERROR = "tileflow_location"

# An SDFG may have been saved elsewhere, so DaCe's files are known by the ends of their paths.
_INSIDE_DACE = re.compile(
    r"(^|[/\\])dace[/\\](frontend|sdfg|libraries|transformation|codegen)[/\\]"
)
_STATEMENT_LABEL = re.compile(r"(?:for|while|if)_(\d+)")


def own_location(owner: Any) -> Location | None:
    """The location recorded in `owner`, unless it lies within DaCe."""
    info = getattr(owner, "debuginfo", None)
    if info is None or not info.filename or _INSIDE_DACE.search(info.filename):
        return None
    return Location(info.filename, max(info.start_line, 0), max(info.start_column, 0))


def node_locations(state: SDFGState) -> dict[nodes.Node, Location | None]:
    """The location of each node, or else of the nearest node that has one."""

    def neighbours(node: nodes.Node) -> list[nodes.Node]:
        return [*state.successors(node), *state.predecessors(node)]

    found = {node: own_location(node) for node in state.nodes()}
    ring = [node for node, location in found.items() if not location]
    while reached := {
        node: location
        for node in ring
        if (location := next(filter(None, map(found.get, neighbours(node))), None))
    }:
        found |= reached
        ring = list({other for node in reached for other in neighbours(node) if not found[other]})
    return found


def block_location(block: ControlFlowBlock) -> Location | None:
    """The first line in `block`. Loops and branches have theirs only in their labels."""
    states = [inner for inner in structure.walk(block) if isinstance(inner, SDFGState)]
    found = (own_location(node) for state in states for node in state.nodes())
    first = min(filter(None, found), key=lambda at: (at.line, at.column, at.file), default=None)
    if first and (label := _STATEMENT_LABEL.fullmatch(block.label)):
        return Location(first.file, int(label[1]))
    return first
