"""A call hierarchy drawn in layers, each callee below its callers."""

from __future__ import annotations

from math import comb
from pathlib import Path
from statistics import fmean
from typing import Any

import networkx as nx
import numpy as np

from alisp_py.api.hierarchy import Hierarchy
from alisp_py.diagnostics import import_extra
from alisp_py.experiments.plots import picture

CHARACTER_WIDTH, LINE_HEIGHT, GAP, LAYER_HEIGHT, HEAD = 0.085, 0.13, 0.45, 0.85, 0.07  # inches
LARGEST_SIDE = 60
EDGE = "#666666"
SUBROUTINE = {"boxstyle": "round,pad=0.45", "facecolor": "#dcecf7", "edgecolor": "#0072b2"}
ACTION = {"boxstyle": "square,pad=0.35", "facecolor": "#fbeedd", "edgecolor": "#d55e00"}

Node = tuple[str, bool]  # a label, and whether it is an action's


def save_picture(hierarchy: Hierarchy, path: Path) -> None:
    graph = _graph(hierarchy)
    places = _layout(graph)
    reach = max(abs(x) + _width(node) / 2 for node, (x, _) in places.items())
    bottom = min(y for _, y in places.values()) - LAYER_HEIGHT / 2
    scale = min(1, LARGEST_SIDE / max(2 * reach, -bottom))
    with picture(path, scale * 2 * reach, scale * (LAYER_HEIGHT / 2 - bottom)) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-reach, reach), ylim=(bottom, LAYER_HEIGHT / 2))
        axes.set_axis_off()
        font: dict[str, Any] = {"family": "monospace", "size": 10 * scale, "ha": "center", "va": "center"}
        for node, place in places.items():
            axes.text(*place, node[0], bbox=ACTION if node[1] else SUBROUTINE, **font)
        # One collection, as an arrow that fits itself to its boxes takes ten milliseconds.
        curves = [_curve(caller, callee, places) for caller, callee in graph.edges]
        lines = import_extra("matplotlib.collections", "plot").LineCollection(curves, color=EDGE, linewidth=0.8 * scale)
        axes.add_collection(lines, autolim=False)
        for x, y in {tuple(curve[-1]) for curve in curves}:
            axes.fill([x - HEAD / 2, x + HEAD / 2, x], [y, y, y - HEAD], color=EDGE, linewidth=0)


def _curve(caller: Node, callee: Node, places: dict[Node, tuple[float, float]]) -> np.ndarray:
    """A Bezier curve from the foot of one box to the head of the other's arrow."""
    start = np.subtract(places[caller], (0, _height(caller) / 2))
    end = np.add(places[callee], (0, _height(callee) / 2 + HEAD))
    drop = start[1] - end[1]
    is_in_line = abs(start[0] - end[0]) < _width(caller) / 2 and not 0 < drop < LAYER_HEIGHT
    aside, pull = _width(caller) * is_in_line, max(drop / 2, 0.3)  # round what lies between
    along = np.linspace(0, 1, 40)[:, None]
    controls = start, np.add(start, (aside, -pull)), np.add(end, (aside, pull)), end
    return np.sum([comb(3, k) * along**k * (1 - along) ** (3 - k) * point for k, point in enumerate(controls)], axis=0)


def _graph(hierarchy: Hierarchy) -> nx.DiGraph:
    def node(name: str) -> Node:
        return hierarchy.heading(name) + "\nrecursive" * (name in hierarchy.subroutines[name].calls), False

    graph = nx.DiGraph()
    for name, each in hierarchy.subroutines.items():
        graph.add_node(node(name))
        graph.add_edges_from((node(name), node(callee)) for callee in each.calls if callee != name)
        graph.add_edges_from((node(name), (action, True)) for action in each.actions)
    return graph


def _layout(graph: nx.DiGraph) -> dict[Node, tuple[float, float]]:
    """Within a layer, nodes stand in the order of their callers' mean positions."""
    finished = {node: at for at, node in enumerate(nx.dfs_postorder_nodes(graph))}
    acyclic = nx.restricted_view(graph, [], [(a, b) for a, b in graph.edges if finished[a] < finished[b]])
    places: dict[Node, tuple[float, float]] = {}
    for depth, layer in enumerate(nx.topological_generations(acyclic)):
        left = -sum(map(_width, layer)) / 2
        for node in sorted(layer, key=lambda node: fmean([places[each][0] for each in acyclic.pred[node]] or [0])):
            places[node] = left + _width(node) / 2, -depth * LAYER_HEIGHT
            left += _width(node)
    return places


def _width(node: Node) -> float:
    return CHARACTER_WIDTH * max(map(len, node[0].split("\n"))) + GAP


def _height(node: Node) -> float:
    return LINE_HEIGHT * (node[0].count("\n") + 2)
