"""A picture of each level's regions and exits, after the paper's Figures 2 to 4."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, dist, sqrt
from typing import Any

import networkx as nx

from alisp_py.diagnostics import import_extra
from alisp_py.syntax.data import show
from hexq_compiler.emit.report import MOST_DRAWN, LevelReport

LABELLED_STATES = 120
LISTED_EXITS = 4  # at one state
PALETTE = "#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#ffff99", "#8dd3c7", "#fccde5", "#d9d9d9"
EXIT_COLOUR = "#b2182b"


def draw_levels(levels: Sequence[LevelReport], blank: Any) -> Any:
    """A matplotlib Figure with a panel for each level."""
    columns = min(len(levels), 3)
    rows = ceil(len(levels) / columns)
    figure = blank or import_extra("matplotlib.figure", "plot").Figure(layout="constrained")
    figure.set_size_inches(5 * columns, 5 * rows)
    for number, level in enumerate(levels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(f"Level {number}: {', '.join(level.variables)}\n{level.outline}", parse_math=False)
        axes.set_axis_off()
        if 0 < len(level.graph) <= MOST_DRAWN:
            _draw_graph(axes, level.graph)
        else:
            axes.text(0.5, 0.5, f"{level.states:,} states: too many to draw", ha="center")
    return figure


def _draw_graph(axes: Any, graph: nx.DiGraph) -> None:
    where, size = _layout(graph), min(900, 14_000 / len(graph))
    is_labelled = len(graph) <= LABELLED_STATES
    nx.draw_networkx_edges(graph, where, ax=axes, edge_color="#999999", node_size=size, arrows=is_labelled)
    colours = [PALETTE[region % len(PALETTE)] for _, region in graph.nodes(data="region")]
    rims = [EXIT_COLOUR if exits else "white" for _, exits in graph.nodes(data="exits")]
    nx.draw_networkx_nodes(graph, where, ax=axes, node_size=size, node_color=colours, edgecolors=rims, linewidths=2)
    text = {"ha": "center", "fontsize": 8 if len(graph) <= 40 else 5, "parse_math": False}
    for node, exits in graph.nodes(data="exits") if is_labelled else ():
        axes.annotate(" ".join(map(show, node)), where[node], va="center", **text)
        listed = exits if len(exits) <= LISTED_EXITS else [*exits[: LISTED_EXITS - 1], f"({len(exits)} in all)"]
        below = {"xytext": (0, -sqrt(size) / 2 - 3), "textcoords": "offset points", "va": "top"}
        backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.5}
        axes.annotate("\n".join(listed), where[node], color=EXIT_COLOUR, bbox=backing, **below, **text)
    axes.margins(0.12 if len(graph) > 6 else 0.3)


def _layout(graph: nx.DiGraph) -> dict[Any, Any]:
    """Two whole numbers that change by steps are coordinates. Otherwise each part is laid out by its distances."""
    is_plane = all(len(node) == 2 and type(node[0]) is type(node[1]) is int for node in graph)
    if is_plane and all(dist(*edge) < 2 for edge in graph.edges):
        return {node: node for node in graph}
    undirected = graph.to_undirected()
    parts = [[node for node in graph if node in part] for part in nx.connected_components(undirected)]
    across = ceil(sqrt(len(parts)))
    where: dict[Any, Any] = {}
    for index, part in enumerate(parts):
        centre = 2.6 * (index % across), -2.6 * (index // across)
        scale = sqrt(len(part) / max(map(len, parts)))
        where |= nx.kamada_kawai_layout(undirected.subgraph(part), center=centre, scale=scale)
    return where
