"""Finding the way: state by state when the destination is near, and by the hierarchy when it is far."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from hexq_compiler.hierarchy.levels import Exit, Level, Place
from hexq_compiler.hierarchy.planning import Table
from hexq_compiler.modelling.experience import State
from hexq_compiler.search.logbook import Logbook

ENDING_COST = 30  # in steps
MODEL_WEIGHT = 3  # tries in a state that count for as much as the model's prediction
OWN_TRIES = 20  # after which a state's own outcomes are all that is believed
EXPECTED = 0.7  # the chance below which an outcome has its state looked at afresh
HASTE = 0.99  # the discount of cautious travel

Path = dict[State, int]  # the action to take in each state


class Junction(NamedTuple):
    """What the actions do in one state."""

    chances: list[dict[State, float]]  # by action; what is missing from 1 ends the episode
    links: dict[State, tuple[float, int]]  # the cost of the best action for each neighbour, and that action
    gentlest_first: list[int]
    untried: list[int]


class Terrain:
    """The model's predictions, corrected by what has happened in each state."""

    def __init__(self, levels: list[Level], logbook: Logbook) -> None:
        self.levels, self.model, self.logbook = levels, levels[0].model, logbook
        self._junctions: dict[State, Junction] = {}
        self._routes: dict[tuple[int, Place], dict[Place, Exit | None]] = {}

    def step(self, action: int) -> None:
        model = self.model
        here = model.view(model.experience.state)
        (state, _, ended), _ = model.experience.step(action)
        after = model.view(state)
        self.logbook.note(here, action, None if ended else after)
        junction = self._junctions.get(here)
        if junction and (action in junction.untried or junction.chances[action].get(after, 0) < EXPECTED):
            del self._junctions[here]

    def junction(self, state: State) -> Junction:
        if (junction := self._junctions.get(state)) is None:
            junction = self._junctions[state] = self._survey(state)
        return junction

    def _survey(self, state: State) -> Junction:
        own, goal = self.logbook.outcomes.get(state, {}), self.model.goal
        chances, risks, untried = [], [], []
        links: dict[State, tuple[float, int]] = {}
        for action, rule in enumerate(self.model.rules_in(state)):
            outcomes = own.get(action)
            tries = sum(outcomes.values()) if outcomes else 0
            weight = MODEL_WEIGHT if rule.count and tries < OWN_TRIES else 0
            total, row = weight + tries, {}
            if weight:
                for chance, head, _ in rule.branches:
                    if head is not None and (after := head + state[len(head) :]) != goal:
                        row[after] = chance * weight / total
            if outcomes:
                for seen, times in outcomes.items():
                    if seen:
                        row[seen] = row.get(seen, 0) + times / total
            elif not weight:
                untried.append(action)
            cost = 1 + ENDING_COST * (1 - sum(row.values()))
            for after, chance in row.items():
                if (link := links.get(after)) is None or cost / chance < link[0]:
                    links[after] = cost / chance, action
            chances.append(row)
            risks.append(cost - row.get(state, 0))
        return Junction(chances, links, sorted(self.model.actions, key=risks.__getitem__), untried)

    def nearest(
        self, start: State, is_wanted: Callable[[State], bool], barren: set[State], limit: float
    ) -> tuple[State, Path] | None:
        """The nearest wanted state among `limit`, and the way there. States that lead to none join `barren`."""
        parents: dict[State, tuple[State, int]] = {}
        queue = [(0.0, start, start, 0)]
        while queue and len(parents) < limit:
            distance, state, parent, action = heappop(queue)
            if state in parents or state in barren:
                continue
            parents[state] = parent, action
            if is_wanted(state):
                found, path = state, {}
                while state != start:
                    state, action = parents[state]
                    path[state] = action
                return found, path
            for after, (cost, action) in self.junction(state).links.items():
                if after not in parents:
                    heappush(queue, (distance + cost, after, state, action))
        if not queue:
            barren.update(parents)
        return None

    def cautious_path(self, start: State, prefix: State) -> Path:
        """The best policy for reaching a prefix, where the shortest path has too many setbacks."""
        states, nodes, cells = [start], {start: 0}, []
        rewards: list[float] = []
        for state in states:
            for row in self.junction(state).chances:
                for after, chance in row.items():
                    if after[: len(prefix)] != prefix:
                        if nodes.setdefault(after, len(states)) == len(states):
                            states.append(after)
                        cells.append((len(rewards), nodes[after], HASTE * chance))
                rewards.append(sum(chance for after, chance in row.items() if after[: len(prefix)] == prefix))
        rows, columns, weights = np.array(cells).reshape(-1, 3).T
        transitions = sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), (len(rewards), len(states)))
        count = len(self.model.actions)
        table = Table(np.arange(len(rewards)) // count, np.array(rewards, dtype=float), transitions)
        plan = table.improve(table.evaluate(np.arange(len(states)) * count))
        return {state: int(row % count) for state, row, v in zip(states, plan.rows, plan.values, strict=True) if v > 0}

    def leap(self, state: State, prefix: State) -> int | None:
        """The first action on the hierarchy's way to a prefix, if it knows one."""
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
        if (level.width, wanted) not in self._routes:
            arrival: Place = ()
            backwards = nx.DiGraph()
            backwards.add_node(arrival)
            for place, rules in level.rules.items():
                if place[: len(wanted)] == wanted:
                    backwards.add_edge(arrival, place, option=None, weight=1)
                for option in rules:
                    for chance, state in level.successors(place, option):
                        known = backwards.get_edge_data(level.place(state), place)
                        if not known or 1 / chance < known["weight"]:
                            backwards.add_edge(level.place(state), place, option=option, weight=1 / chance)
            nexts, _ = nx.dijkstra_predecessor_and_distance(backwards, arrival)
            route = {place: backwards[after[0]][place]["option"] for place, after in nexts.items() if after}
            self._routes[level.width, wanted] = route
        return self._routes[level.width, wanted]
