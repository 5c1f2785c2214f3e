"""Joins strongly connected components into regions (the paper's section 4.2)."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from typing import TypeVar

import networkx as nx

Node = TypeVar("Node", bound=Hashable)
Move = TypeVar("Move", bound=Hashable)


def find_regions(
    moves: Mapping[Node, Mapping[Move, Collection[Node]]],
    exits: Collection[tuple[Node, Move]],
    goal: Node | None = None,
) -> tuple[dict[Node, int], set[tuple[Node, Move]]]:
    """Each node's region, and the exits with those added that the regions need.

    `moves` gives the nodes that each move may lead to. From every node of a region, the moves that
    are not exits reach each of its exits, and the goal if it is there, with probability 1.
    """
    exits = set(exits)
    while True:
        graph = nx.DiGraph()
        graph.add_nodes_from(moves)
        inner = {node: [move for move in moves[node] if (node, move) not in exits] for node in moves}
        graph.add_edges_from((node, after) for node in moves for move in inner[node] for after in moves[node][move])
        components = nx.condensation(graph)
        component_of = components.graph["mapping"]
        with_exits = {component_of[node] for node, _ in exits}
        cores: dict[int, int] = {}  # each component's region, named by the component that holds its exits
        added = set()
        for component in reversed(list(nx.topological_sort(components))):
            downstream = {cores[other] for other in components.successors(component)}
            if len(downstream) == 1 and component not in with_exits and component != component_of.get(goal):
                cores[component] = downstream.pop()
                continue
            cores[component] = component
            is_trap = not downstream and component not in with_exits  # a program must be able to act there too
            added |= {
                (node, move)
                for node in components.nodes[component]["members"]
                for move in inner[node]
                if is_trap or any(component_of[after] != component for after in moves[node][move])
            }
        if not added:
            numbers: dict[int, int] = {}
            return {node: numbers.setdefault(cores[component_of[node]], len(numbers)) for node in moves}, exits
        exits |= added
