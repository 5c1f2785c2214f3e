"""Two ways to play an environment while its model is on trial: well, and everywhere."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation

Table = dict[Observation, list[Sequence[Outcome]]]  # each state's outcomes, for each action in order

DISCOUNT = 0.99
MAX_SWEEPS = 400
FUMBLE = 0.05  # a little noise takes the expert along routes beside the best one


class Player(Protocol):
    def choose(self, state: Observation) -> int:
        """The index of the action to take."""


class Expert:
    """Plays what is best according to the model, and so gets to where chance alone rarely does."""

    def __init__(self, table: Table, action_count: int) -> None:
        self._best = dict(zip(table, _best_actions(table, action_count), strict=True))
        self._action_count, self._random = action_count, random.Random(0)

    def choose(self, state: Observation) -> int:
        if state in self._best and self._random.random() > FUMBLE:
            return self._best[state]
        return self._random.randrange(self._action_count)


class Explorer:
    """Tries every action of a state, and then heads for the nearest state that has untried ones."""

    def __init__(self, table: Table, action_count: int) -> None:
        self._table, self._action_count, self._random = table, action_count, random.Random(0)
        self._untried: dict[Observation, list[int]] = {}
        self._distance: dict[Observation, float] = {}  # to an untried action, learnt as in real-time A*
        self._remaining = len(table) * action_count

    def choose(self, state: Observation) -> int:
        row = self._table.get(state)
        if row is None or not self._remaining:
            return self._random.randrange(self._action_count)
        if state not in self._untried:
            # Actions that stay put come first, and those that end the episode last.
            self._untried[state] = sorted(range(len(row)), key=lambda a: (not row[a][0][3], row[a][0][1] == state))
        if untried := self._untried[state]:
            self._remaining -= 1
            return untried.pop()
        distance = self._distance.get
        restart = distance(state, 0) + 1
        costs = [sum([p * (restart if end else distance(to, 0)) for p, to, _, end in outcomes]) for outcomes in row]
        self._distance[state] = 1 + min(costs)
        return costs.index(min(costs))


def _best_actions(table: Table, action_count: int) -> list[int]:
    """Value iteration. Endings, and states beyond the table, lead to one last state that is worth nothing."""
    size = len(table)
    number = {state: index for index, state in enumerate(table)}
    pairs = (outcomes for row in table.values() for outcomes in row)
    entries = [
        (pair, chance, size if terminated else number.get(state, size), reward)
        for pair, outcomes in enumerate(pairs)
        for chance, state, reward, terminated in outcomes
    ]
    pair, chance, successor, reward = map(np.array, zip(*entries, strict=True))
    values = np.zeros(size + 1)
    for _ in range(MAX_SWEEPS):
        q = np.bincount(pair, chance * (reward + DISCOUNT * values[successor])).reshape(size, action_count)
        best = q.max(axis=1)
        if np.abs(best - values[:size]).max() <= 1e-6 * np.abs(best).max():
            break
        values[:size] = best
    return q.argmax(axis=1).tolist()
