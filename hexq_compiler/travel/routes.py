"""The way to a distant state, by the exits of the hierarchy."""

from __future__ import annotations

import networkx as nx

from hexq_compiler.experience import State
from hexq_compiler.levels import Exit, Level, Place

ARRIVAL: Place = ()  # a node that stands for all the places that are wanted


class Routes:
    def __init__(self, levels: list[Level]) -> None:
        self.levels = levels
        self._graphs: dict[Level, nx.DiGraph] = {}
        self._routes: dict[tuple[Level, Place], dict[Place, Exit | None]] = {}

    def first_action(self, state: State, prefix: State) -> int | None:
        """On the way from a state to a prefix, if one is known."""
        for level in reversed(self.levels):
            if level.start >= len(prefix):
                continue
            route, here = self._route(level, level.place(prefix)), level.place(state)
            if here not in route:
                return None
            if option := route[here]:
                if state[: level.start] == option.state:
                    return option.action
                prefix = option.state
        return None

    def _route(self, level: Level, wanted: Place) -> dict[Place, Exit | None]:
        """The option to take at each place to reach one that starts with `wanted`; None once there."""
        if (level, wanted) not in self._routes:
            if level not in self._graphs:
                self._graphs[level] = _backwards(level)
            graph = self._graphs[level]
            graph.add_node(ARRIVAL)
            ends = (place for place in level.rules if place[: len(wanted)] == wanted)
            graph.add_edges_from(((ARRIVAL, place) for place in ends), option=None, weight=1)
            nexts, _ = nx.dijkstra_predecessor_and_distance(graph, ARRIVAL)
            route = {place: graph.succ[after[0]][place]["option"] for place, after in nexts.items() if after}
            graph.remove_node(ARRIVAL)
            self._routes[level, wanted] = route
        return self._routes[level, wanted]


def _backwards(level: Level) -> nx.DiGraph:
    """An edge from each place to those that lead to it, with the likeliest option and the tries that it needs."""
    graph = nx.DiGraph()
    for place, rules in level.rules.items():
        for option in rules:
            for chance, state in level.successors(place, option):
                known = graph.get_edge_data(after := level.place(state), place)
                if not known or 1 / chance < known["weight"]:
                    graph.add_edge(after, place, option=option, weight=1 / chance)
    return graph
