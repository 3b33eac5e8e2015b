"""What is asked of a state for each of its nodes. DaCe goes over all nodes for each answer."""

from __future__ import annotations

from dace.sdfg import nodes
from dace.sdfg.state import SDFGState

from tileflow.dace.locations import node_locations


class Outline:
    """The scopes and locations of a state, which must not change while this is in use."""

    def __init__(self, state: SDFGState) -> None:
        self.state = state
        self.locations = node_locations(state)
        self.numbers = {node: number for number, node in enumerate(state.nodes())}
        #: The innermost map around each node. That of an exit is its own map.
        self.entries: dict[nodes.Node, nodes.EntryNode | None] = state.scope_dict()
        self.exits = {self.entries[n]: n for n in self.numbers if isinstance(n, nodes.ExitNode)}
        #: What lies directly in each map, and under None in the state.
        self.members: dict[nodes.EntryNode | None, list[nodes.Node]] = {None: []}
        for node in self.numbers:
            self.members.setdefault(self.entries[node], []).append(node)

    def maps_around(self, node: nodes.Node) -> list[nodes.EntryNode]:
        """From the outermost inward."""
        entry = self.entries[node]
        return [] if entry is None else [*self.maps_around(entry), entry]
