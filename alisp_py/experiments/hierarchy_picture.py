"""A call hierarchy drawn in layers, each callee below its callers."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from alisp_py.api.hierarchy import Hierarchy
from alisp_py.diagnostics import import_extra
from alisp_py.pictures import picture

CHARACTER_WIDTH, LINE_HEIGHT, GAP, LAYER_HEIGHT, HEAD = 0.085, 0.14, 0.45, 0.85, 0.07  # inches
LARGEST_SIDE = 60
ARROW = "#666666"
SUBROUTINE = {"boxstyle": "round,pad=0.45", "facecolor": "#dcecf7", "edgecolor": "#0072b2"}
ACTION = {"boxstyle": "square,pad=0.35", "facecolor": "#fbeedd", "edgecolor": "#d55e00"}


class Box(NamedTuple):
    label: str
    is_action: bool = False


class Lane(NamedTuple):
    """Room in a layer for the arrows that pass it on their way to a box."""

    callee: Box
    depth: int


Node = Box | Lane
Positions = dict[Node, tuple[float, float]]


def save_picture(hierarchy: Hierarchy, path: Path) -> None:
    routes, positions = _layout(_graph(hierarchy))
    reach = max(abs(x) + _width(node) / 2 for node, (x, _) in positions.items())
    bottom = min(y for _, y in positions.values()) - LAYER_HEIGHT / 2
    scale = min(1, LARGEST_SIDE / max(2 * reach, -bottom))
    with picture(path, scale * 2 * reach, scale * (LAYER_HEIGHT / 2 - bottom)) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-reach, reach), ylim=(bottom, LAYER_HEIGHT / 2))
        axes.set_axis_off()
        font: dict[str, Any] = {"family": "monospace", "size": 10 * scale, "ha": "center", "va": "center"}
        for node, position in positions.items():
            if isinstance(node, Box):
                axes.text(*position, node.label, bbox=ACTION if node.is_action else SUBROUTINE, **font)
        # Collections, as each of matplotlib's own arrows takes ten milliseconds.
        collections = import_extra("matplotlib.collections", "plot")
        lines, heads = zip(*(_arrow(route, positions) for route in routes), strict=True) if routes else ((), ())
        axes.add_collection(collections.LineCollection(lines, color=ARROW, linewidth=0.8 * scale), autolim=False)
        axes.add_collection(collections.PolyCollection(heads, color=ARROW, linewidth=0), autolim=False)


def _graph(hierarchy: Hierarchy) -> nx.DiGraph:
    def box(name: str) -> Box:
        notes = {"recursive": name in hierarchy.subroutines[name].calls, "a thread": name in spawned}
        return Box("\n".join([hierarchy.heading(name), *(note for note, holds in notes.items() if holds)]))

    graph, spawned = nx.DiGraph(), {name for each in hierarchy.subroutines.values() for name in each.spawns}
    for name, each in hierarchy.subroutines.items():
        graph.add_node(box(name))
        graph.add_edges_from((box(name), box(callee)) for callee in each.calls + each.spawns if callee != name)
        graph.add_edges_from((box(name), Box(action, is_action=True)) for action in each.actions)
    return graph


def _layout(graph: nx.DiGraph) -> tuple[list[list[Node]], Positions]:
    """Each arrow's way, and the positions. In a layer, nodes stand in the order of the mean position of those above."""
    finished = {node: at for at, node in enumerate(nx.dfs_postorder_nodes(graph))}
    acyclic = nx.restricted_view(graph, [], [(a, b) for a, b in graph.edges if finished[a] < finished[b]])
    depths = {node: depth for depth, layer in enumerate(nx.topological_generations(acyclic)) for node in layer}
    routes: list[list[Node]] = []
    layered = nx.create_empty_copy(graph)
    for caller, callee in graph.edges:
        step = 1 if depths[caller] < depths[callee] else -1
        lanes = [Lane(callee, depth) for depth in range(depths[caller] + step, depths[callee], step)]
        routes.append([caller, *lanes, callee])
        nx.add_path(layered, routes[-1][::step])
    positions: Positions = {}
    for depth, layer in enumerate(nx.topological_generations(layered)):
        left = -sum(map(_width, layer)) / 2
        for node in sorted(layer, key=lambda node: fmean([positions[each][0] for each in layered.pred[node]] or [0])):
            positions[node] = left + _width(node) / 2, -depth * LAYER_HEIGHT
            left += _width(node)
    return routes, positions


def _arrow(route: list[Node], positions: Positions) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """A smooth line from the edge of each node to that of the next, and the corners of its head."""
    up = 1 if positions[route[-1]][1] > positions[route[0]][1] else -1
    along, pieces = np.linspace(0, 1, 20), []
    across, onward = along**2 * (3 - 2 * along), along * (1.5 - 1.5 * along + along**2)  # a Bezier curve
    for node, following in pairwise(route):
        (x, y), (to_x, to_y) = positions[node], positions[following]
        y, to_y = y + up * _height(node) / 2, to_y - up * (_height(following) / 2 + HEAD)
        pieces.append(np.column_stack([x + (to_x - x) * across, y + (to_y - y) * onward]))
    return np.concatenate(pieces), [(to_x - HEAD / 2, to_y), (to_x + HEAD / 2, to_y), (to_x, to_y + up * HEAD)]


def _width(node: Node) -> float:
    return CHARACTER_WIDTH * max(map(len, node.label.split("\n"))) + GAP if isinstance(node, Box) else GAP / 2


def _height(node: Node) -> float:
    return LINE_HEIGHT * (node.label.count("\n") + 2 if isinstance(node, Box) else 2)
