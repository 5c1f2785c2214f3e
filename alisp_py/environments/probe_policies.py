"""Two ways to play an environment while its model is checked: well, and everywhere.

The `choose` of each gives the index of an action, or None to give up the episode.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Set
from operator import itemgetter

import numpy as np

from alisp_py.environments.observations import Observation
from alisp_py.environments.published_models import Dynamics

DISCOUNT = 0.99


class Expert:
    """Plays what is best according to the model, and so gets to where chance alone rarely does.

    If it `survives`, the best is what puts off termination.
    """

    def __init__(self, table: Dynamics, action_count: int, *, survives: bool = False) -> None:
        self.epsilon = 0.0  # the chance of a random action, which leads along routes beside the best one
        self._best = dict(zip(table, _best_actions(table, action_count, survives), strict=True))
        self._table, self._action_count, self._random = table, action_count, random.Random(0)

    def choose(self, state: Observation) -> int | None:
        if state in self._best and self._random.random() >= self.epsilon:
            return self._best[state]
        return _any_legal(self._table, state, self._action_count, self._random)


class Explorer:
    """Tries what has not been tried, nearest first."""

    def __init__(
        self, table: Dynamics, action_count: int, tried: Set[tuple[Observation, int]], search_limit: int
    ) -> None:
        self._table, self._action_count, self._random = table, action_count, random.Random(0)
        self.guide: Expert | None = None  # leads the way instead: the shortest way may run along a cliff
        # A state's actions are put in order only when it is visited, as most of a large world never is.
        self._untried: dict[Observation, list[int] | None] = dict.fromkeys(table)
        self._tried = tried
        counts = Counter(state for state, _ in tried)
        for state, row in table.items():
            if counts[state] == sum(map(bool, row)):
                del self._untried[state]
        self._route: dict[Observation, int] = {}
        self._moves: dict[Observation, dict[Observation, int]] = {}
        self._exhausted: set[Observation] = set()  # nothing untried can be reached from these
        self._search_limit = search_limit  # states that all searches together may visit

    @property
    def finished(self) -> bool:
        return not self._untried

    def choose(self, state: Observation) -> int | None:
        if state in self._untried:
            self._route.clear()
            untried = self._untried[state] = self._untried[state] or self._by_urgency(state)
            if len(untried) == 1:
                del self._untried[state]
            return untried.pop()
        if self.guide and not self.finished:
            return self.guide.choose(state)
        if state not in self._route:
            if self.finished or self._search_limit <= 0 or state not in self._table:
                return _any_legal(self._table, state, self._action_count, self._random)
            self._route |= self._search(state)  # a slip often lands on an earlier route
        return self._route.get(state)

    def _by_urgency(self, state: Observation) -> list[int]:
        """The untried actions, to be popped: first those that stay put, and last those that end the episode."""

        def urgency(index: int) -> tuple[bool, bool]:
            _, to, _, terminated = max(self._table[state][index], key=itemgetter(0))
            return not terminated, to == state

        legal = [index for index, outcomes in enumerate(self._table[state]) if outcomes]
        return sorted((index for index in legal if (state, index) not in self._tried), key=urgency)

    def _search(self, origin: Observation) -> dict[Observation, int]:
        """The action for each state on a shortest way to something untried; empty if there is none."""
        came_from: dict[Observation, tuple[Observation, int]] = {origin: (origin, 0)}
        frontier = [origin]
        for state in frontier:
            if state in self._untried:
                route: dict[Observation, int] = {}
                while state != origin:
                    state, index = came_from[state]
                    route[state] = index
                return route
            if state in self._exhausted:
                continue
            self._search_limit -= 1
            for to, index in self._moves_from(state).items():
                if to not in came_from:
                    came_from[to] = state, index
                    frontier.append(to)
        self._exhausted.update(frontier)
        return {}

    def _moves_from(self, state: Observation) -> dict[Observation, int]:
        """Each successor, with the action that is likeliest to lead there."""
        if state not in self._moves:
            row = enumerate(self._table.get(state, ()))
            edges = [(p, to, index) for index, outcomes in row for p, to, _, terminated in outcomes if not terminated]
            self._moves[state] = {to: index for _, to, index in sorted(edges, key=itemgetter(0))}
        return self._moves[state]


def _any_legal(table: Dynamics, state: Observation, action_count: int, chance: random.Random) -> int | None:
    legal = [index for index in range(action_count) if state not in table or table[state][index]]
    return chance.choice(legal) if legal else None


def _best_actions(table: Dynamics, action_count: int, survives: bool) -> list[int]:
    """By value iteration. States beyond the table count as endings."""
    from alisp_py.mdp.arrays import NONE  # SciPy is slow to import, and most commands never probe
    from alisp_py.mdp.counts import Counts
    from alisp_py.mdp.value_iteration import iterate_values

    numbers = {state: number for number, state in enumerate(table)}
    rows = [
        (number, index, NONE if terminated else numbers.get(to, NONE), not terminated if survives else reward, chance)
        for number, row in enumerate(table.values())
        for index, outcomes in enumerate(row)
        for chance, to, reward, terminated in outcomes
    ]
    mdp = Counts(*map(np.array, zip(*rows, strict=True))).mdp(len(table), action_count, DISCOUNT)
    return (iterate_values(mdp, np.zeros(len(table), bool)) % action_count).tolist()
