"""The transients that DaCe declares as views although they hold data of their own."""

from __future__ import annotations

import dace
from dace.sdfg import nodes
from dace.sdfg.state import SDFGState
from dace.sdfg.utils import change_edge_src

from tileflow.dace import ordering

type _Use = tuple[SDFGState, nodes.AccessNode]


def repair(sdfg: dace.SDFG) -> None:
    """Makes arrays of them."""
    for nested, name, uses in find(sdfg):
        if _is_result(uses):
            _join_readers(uses)
        nested.arrays[name] = nested.arrays[name].as_array()


def find(sdfg: dace.SDFG) -> list[tuple[dace.SDFG, str, list[_Use]]]:
    """Each with the SDFG that declares it, and its access nodes."""
    views: dict[tuple[dace.SDFG, str], list[_Use]] = {}
    for nested in sdfg.all_sdfgs_recursive():
        for state in nested.states():
            for node in state.data_nodes():
                if ordering.is_view(state, node) and state.degree(node):
                    views.setdefault((nested, node.data), []).append((state, node))
    return [
        (nested, name, uses)
        for (nested, name), uses in views.items()
        if _is_result(uses) or any(_accumulates(*use) or _converts(*use) for use in uses)
    ]


def _is_result(uses: list[_Use]) -> bool:
    """The result of a function such as `flip` inherits the descriptor of its argument."""
    writes = [edge for state, node in uses for edge in state.in_edges(node)]
    shows = any("views" in (*node.in_connectors, *node.out_connectors) for _, node in uses)
    return not shows and len(writes) == 1 and writes[0].src.label.startswith("_numpy_")


def _join_readers(uses: list[_Use]) -> None:
    """When DaCe fuses two states, it puts no edge from the writer of a view to its readers."""
    home, written = next((state, node) for state, node in uses if state.in_degree(node))
    for state, node in uses:
        if state is home and node is not written:
            change_edge_src(state, node, written)
            state.remove_node(node)


def _accumulates(state: SDFGState, node: nodes.AccessNode) -> bool:
    """Simplification makes a transient a view of the array that it is combined into."""
    combined = any(edge.src_conn == "views" and edge.data.wcr for edge in state.out_edges(node))
    return combined and not any(edge.data.wcr for edge in state.in_edges(node))


def _converts(state: SDFGState, node: nodes.AccessNode) -> bool:
    """Simplification turns a copy that it cannot remove into a view, even if the types differ.

    Such an edge keeps both of its subsets, whereas that of `A.view(dtype)` has one.
    """
    if (found := ordering.viewed(state, node)) is None:
        return False
    edge, base = found
    memlet = edge.data
    if memlet.other_subset is None or node.desc(state.sdfg).dtype == base.desc(state.sdfg).dtype:
        return False
    paths = [state.memlet_path(edge) for edge in state.all_edges(node)]
    users = [end for path in paths for end in (path[0].src, path[-1].dst)]
    needs_layout = any(isinstance(user, nodes.LibraryNode | nodes.NestedSDFG) for user in users)
    return needs_layout or memlet.subset.size() != memlet.other_subset.size()
