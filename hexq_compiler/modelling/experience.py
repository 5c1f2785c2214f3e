"""The only contact with the world: `reset` and `step`, and a count of all that they returned."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Protocol

State = tuple[int, ...]  # each variable's values are numbered as they are met
Outcome = tuple[State, float, bool]  # the next state, the reward, and whether the task ended
Demand = tuple[State, int, int]  # in states that start like this, this action should have been tried so many times


class BlackBox(Protocol):
    """A world whose state is a tuple of variables, and whose actions count from 0."""

    @property
    def action_count(self) -> int: ...

    def reset(self, seed: int | None) -> Sequence[Hashable]: ...

    def step(self, action: int) -> tuple[Sequence[Hashable], float, bool, bool]: ...


class BudgetSpent(Exception):
    """No step is left."""


class Experience:
    """Steps a black box within a budget, and starts a new episode whenever one is over."""

    def __init__(self, world: BlackBox, seed: int, budget: int) -> None:
        self.world = world
        self.budget = budget
        self.actions = range(world.action_count)
        self.random = random.Random(seed)
        self.steps = self.resets = 0
        self.episode_lengths: list[int] = []
        self.tried: dict[State, dict[int, Counter[Outcome]]] = {}
        self.starts: Counter[State] = Counter()
        first = world.reset(seed)
        self.variables = range(len(first))
        self.codes: list[dict[Hashable, int]] = [{} for _ in first]
        self._states: dict[Sequence[Hashable], State] = {}
        self._episode_start = 0
        self.state = self._encode(first)

    def _encode(self, values: Sequence[Hashable]) -> State:
        if values not in self._states:
            pairs = zip(self.codes, values, strict=True)
            self._states[values] = tuple(codes.setdefault(value, len(codes)) for codes, value in pairs)
        return self._states[values]

    def sample_starts(self, count: int) -> None:
        for _ in range(count):
            self.starts[self.state] += 1
            self.reset()

    def reset(self) -> None:
        if self.steps > self._episode_start:
            self.episode_lengths.append(self.steps - self._episode_start)
            self._episode_start = self.steps
        self.resets += 1
        self.state = self._encode(self.world.reset(None))

    def step(self, action: int) -> tuple[Outcome, bool]:
        """The action's outcome, and whether the episode is over."""
        if self.steps >= self.budget:
            raise BudgetSpent
        values, reward, ended, truncated = self.world.step(action)
        outcome = (self._encode(values), reward, ended)
        tried = self.tried.setdefault(self.state, {})
        if action not in tried:
            tried[action] = Counter()
        tried[action][outcome] += 1
        self.steps += 1
        self.state = outcome[0]
        if ended or truncated:
            self.reset()
        return outcome, ended or truncated

    def wander(self, steps: int) -> None:
        for _ in range(steps):
            self.step(self.random.choice(self.actions))


def projection(variables: Sequence[int]) -> Callable[[State], State]:
    """The function that picks these variables out of a state, in this order."""
    if len(variables) == 1:
        return itemgetter(slice(variables[0], variables[0] + 1))
    return itemgetter(*variables)
