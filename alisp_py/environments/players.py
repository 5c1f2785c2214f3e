"""Two ways to play an environment while its model is on trial: well, and everywhere."""

from __future__ import annotations

import random
from collections.abc import Sequence, Set
from operator import itemgetter
from typing import Protocol

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation

Table = dict[Observation, list[Sequence[Outcome]]]  # each state's outcomes, for each action in order

DISCOUNT = 0.99
MIN_SWEEPS = 400  # a world of more states may have longer routes, and gets a sweep for each
MAX_BACKUPS = 100_000_000


class Player(Protocol):
    def choose(self, state: Observation) -> int | None:
        """The index of the action to take, or None to give up the episode."""


class Expert:
    """Plays what is best according to the model, and so gets to where chance alone rarely does."""

    def __init__(self, table: Table, action_count: int) -> None:
        self.fumble = 0.0  # the chance of a random action, which leads along routes beside the best one
        self._best = dict(zip(table, _best_actions(table, action_count), strict=True))
        self._action_count, self._random = action_count, random.Random(0)

    def choose(self, state: Observation) -> int:
        if state in self._best and self._random.random() >= self.fumble:
            return self._best[state]
        return self._random.randrange(self._action_count)


class Explorer:
    """Tries what has not been tried, nearest first."""

    def __init__(self, table: Table, action_count: int, tried: Set[tuple[Observation, int]], search_limit: int) -> None:
        self._table, self._action_count, self._random = table, action_count, random.Random(0)
        self.escort: Player | None = None  # leads the way instead: the shortest way may run along a cliff
        self._untried: dict[Observation, list[int]] = {}
        for state, row in table.items():
            if indices := [index for index in range(action_count) if (state, index) not in tried]:
                self._untried[state] = sorted(indices, key=[_urgency(state, outcomes) for outcomes in row].__getitem__)
        self._route: dict[Observation, int] = {}
        self._moves: dict[Observation, dict[Observation, int]] = {}
        self._exhausted: set[Observation] = set()  # nothing untried can be reached from these
        self._search_limit = search_limit  # states that all searches together may visit

    @property
    def finished(self) -> bool:
        return not self._untried

    def choose(self, state: Observation) -> int | None:
        if untried := self._untried.get(state):
            self._route.clear()
            if len(untried) == 1:
                del self._untried[state]
            return untried.pop()
        if self.escort and not self.finished:
            return self.escort.choose(state)
        if state not in self._route:
            if self.finished or self._search_limit <= 0 or state not in self._table:
                return self._random.randrange(self._action_count)
            self._route |= self._search(state)  # a slip often lands on an earlier route
        return self._route.get(state)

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


def _urgency(state: Observation, outcomes: Sequence[Outcome]) -> tuple[bool, bool]:
    """Actions that stay put are tried first, and those that end the episode last."""
    _, to, _, terminated = max(outcomes, key=itemgetter(0))
    return not terminated, to == state


def _best_actions(table: Table, action_count: int) -> list[int]:
    """Value iteration. Endings, and states beyond the table, lead to one last state that is worth nothing."""
    size = len(table)
    number = {state: index for index, state in enumerate(table)}
    pairs = (outcomes for column in zip(*table.values(), strict=True) for outcomes in column)
    entries = [
        (pair, chance, size if terminated else number.get(state, size), reward)
        for pair, outcomes in enumerate(pairs)
        for chance, state, reward, terminated in outcomes
    ]
    columns = np.array(entries, [("pair", int), ("chance", float), ("successor", int), ("reward", float)])
    pair, chance, successor, reward = (columns[name].copy() for name in ("pair", "chance", "successor", "reward"))
    rewards, onward = np.bincount(pair, chance * reward), DISCOUNT * chance
    values = np.zeros(size + 1)
    for _ in range(min(max(MIN_SWEEPS, size), 1 + MAX_BACKUPS // len(entries))):
        q = (rewards + np.bincount(pair, onward * values[successor])).reshape(action_count, size)
        best = q.max(axis=0)
        if np.abs(best - values[:size]).max() <= 1e-6 * np.abs(best).max():
            break
        values[:size] = best
    return q.argmax(axis=0).tolist()
