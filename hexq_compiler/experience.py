"""The only contact with the world: `reset` and `step`, and a count of all that they returned."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from operator import itemgetter

import numpy as np

from hexq_compiler.transitions import Tally
from hexq_compiler.world import World

State = tuple[int, ...]  # each variable's values are numbered as they are met
Outcome = tuple[State, float, bool]  # the next state, the reward, and whether the task ended
Demand = tuple[State, int, int]  # in states that start like this, this action should have been tried so many times
EVERY_ACTION = -1  # in a demand


class BudgetSpent(Exception):
    """No step is left."""


class Experience:
    """Steps a world within a budget, and starts a new episode whenever one is over.

    `states` lists all that were met. The world is in `state`, whose place in that list is `number`.
    """

    def __init__(self, world: World, seed: int, budget: int) -> None:
        self.world, self.budget = world, budget
        self.actions, self.variables = range(world.action_count), range(len(world.variables))
        self.random = random.Random(seed)
        self.steps = self.resets = self._episode_start = 0
        self.episode_lengths: list[int] = []
        self.codes: list[dict[Hashable, int]] = [{} for _ in self.variables]
        self.states: list[State] = []
        self.starts: Counter[int] = Counter()  # by number
        self._numbers: dict[Sequence[Hashable], int] = {}
        self._times: dict[tuple[int, int, int, float, bool], int] = {}  # by the first five columns of a tally
        self._state_rows, self._step_rows = np.empty((0, len(self.variables)), np.int64), np.empty((0, 5))
        self._tallied: tuple[int, Tally] | None = None
        self._arrive(world.reset(seed))

    def _arrive(self, values: Sequence[Hashable]) -> None:
        if (number := self._numbers.get(values)) is None:
            pairs = zip(self.codes, values, strict=True)
            self.states.append(tuple([codes.setdefault(value, len(codes)) for codes, value in pairs]))
            number = self._numbers[values] = len(self.states) - 1
        self.number, self.state = number, self.states[number]

    def reset(self) -> None:
        if self.steps > self._episode_start:
            self.episode_lengths.append(self.steps - self._episode_start)
            self._episode_start = self.steps
        self.resets += 1
        self._arrive(self.world.reset(None))

    def step(self, action: int) -> tuple[Outcome, bool]:
        """The action's outcome, and whether the episode is over."""
        if self.steps >= self.budget:
            raise BudgetSpent
        before = self.number
        values, reward, ended, truncated = self.world.step(action)
        self._arrive(values)
        step, outcome = (before, action, self.number, reward, ended), (self.state, reward, ended)
        self._times[step] = self._times.get(step, 0) + 1
        self.steps += 1
        if ended or truncated:
            self.reset()
        return outcome, ended or truncated

    def wander(self, steps: int) -> None:
        for _ in range(steps):
            self.step(self.random.choice(self.actions))

    def sample_starts(self, count: int) -> None:
        for _ in range(count):
            self.starts[self.number] += 1
            self.reset()

    def forget_untried_starts(self) -> None:
        """For a search that stops early: no policy can be judged from where nothing was tried."""
        tried = dict.fromkeys(self.tally().before.tolist())
        explored = Counter({number: count for number, count in self.starts.items() if number in tried})
        self.starts = explored or Counter(islice(tried, 1))

    def tally(self) -> Tally:
        """All the steps so far. Only those of a new kind are converted anew."""
        if self._tallied is None or self._tallied[0] != self.steps:
            self._state_rows = _extended(self._state_rows, self.states[len(self._state_rows) :])
            self._step_rows = _extended(self._step_rows, list(islice(self._times, len(self._step_rows), None)))
            times = np.fromiter(self._times.values(), np.int64)
            self._tallied = self.steps, Tally.of(self._state_rows, self._step_rows, times)
        return self._tallied[1]


def _extended(matrix: np.ndarray, rows: Sequence[Sequence[float]]) -> np.ndarray:
    return np.vstack([matrix, rows]) if rows else matrix


def projection(variables: Sequence[int]) -> Callable[[State], State]:
    """The function that picks these variables out of a state, in this order."""
    if len(variables) == 1:
        return itemgetter(slice(variables[0], variables[0] + 1))
    return itemgetter(*variables)


def as_states(columns: np.ndarray) -> list[State]:
    """The states, or the prefixes, whose values are given by variable."""
    return list(zip(*columns.tolist(), strict=True))
