"""The only contact with the world: `reset` and `step`, and a count of all that they returned."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import islice

import numpy as np

from alisp_py.mdp.arrays import Bools
from hexq_compiler.transitions import State, Transitions
from hexq_compiler.world import Reading, World

REPORT_EVERY = 1000  # steps
Outcome = tuple[State, float, bool]  # the next state, the reward, and whether the task ended


class BudgetSpent(Exception):
    """No step is left."""


class Experience:
    """Steps a world within a budget, and starts a new episode whenever one is over.

    `states` lists all that were met, with each variable's values numbered as `codes` has them, and `illegal` the
    actions that are ruled out in each. The world is in `state`, whose index in those lists is `number`.
    `novel_at` is the last step at which some variable took a new value.
    `callback` is told the steps so far, now and then.
    """

    def __init__(self, world: World, seed: int, budget: int, callback: Callable[[int], object] | None) -> None:
        self.world, self.budget, self.callback = world, budget, callback
        self.actions, self.variables = range(world.action_count), range(len(world.variables))
        self.random = random.Random(seed)
        self.steps = self.resets = self.novel_at = 0
        self.episode_lengths: list[int] = []
        self.codes: list[dict[Hashable, int]] = [{} for _ in self.variables]
        self.states: list[State] = []
        self.illegal: list[frozenset[int]] = []
        self.starts: Counter[int] = Counter()  # by number
        self._numbers: dict[Reading, int] = {}
        self._times: dict[tuple[int, int, int, float, bool], int] = {}  # by the first five columns of transitions
        self._state_rows, self._step_rows = np.empty((0, len(self.variables)), np.int64), np.empty((0, 5))
        self.reset(seed)

    def _arrive(self, reading: Reading) -> None:
        if (number := self._numbers.get(reading)) is None:
            pairs = list(zip(self.codes, reading[0], strict=True))
            if any(value not in codes for codes, value in pairs):
                self.novel_at = self.steps + 1
            self.states.append(tuple([codes.setdefault(value, len(codes)) for codes, value in pairs]))
            self.illegal.append(reading[1])
            number = self._numbers[reading] = len(self.states) - 1
        self.number, self.state, self.values = number, self.states[number], reading[0]

    def reset(self, seed: int | None = None) -> None:
        if self.world.episode_steps:
            self.episode_lengths.append(self.world.episode_steps)
        self._arrive(self.world.reset(seed))
        self.starts[self.number] += 1
        self.resets += 1

    def step(self, action: int) -> tuple[Outcome, bool]:
        """The action's outcome, and whether the episode is over."""
        if self.steps >= self.budget:
            raise BudgetSpent
        before = self.number
        reading, reward, ended, truncated = self.world.step(action)
        self._arrive(reading)
        step, outcome = (before, action, self.number, reward, ended), (self.state, reward, ended)
        self._times[step] = self._times.get(step, 0) + 1
        self.steps += 1
        if self.callback and not self.steps % REPORT_EVERY:
            self.callback(self.steps)
        if ended or truncated:
            self.reset()
        return outcome, ended or truncated

    def state_in(self, order: Sequence[int]) -> State:
        return tuple([self.state[variable] for variable in order])

    def is_legal(self, action: int) -> bool:
        return action not in self.illegal[self.number]

    def random_action(self) -> int:
        return self.random.choice([*filter(self.is_legal, self.actions)])

    def transitions(self) -> Transitions:
        """All the steps so far. Only those of a new kind are converted anew."""
        self._state_rows = _extended(self._state_rows, self.states[len(self._state_rows) :])
        self._step_rows = _extended(self._step_rows, list(islice(self._times, len(self._step_rows), None)))
        before, action, after = self._step_rows[:, :3].T.astype(np.int64)
        reward, ended, times = *self._step_rows[:, 3:].T, np.fromiter(self._times.values(), float)
        return Transitions(self._state_rows.T.copy(), before, action, after, reward.copy(), ended > 0, times)

    def legal(self) -> Bools:
        """By state and action."""
        legal = np.ones((len(self.states), len(self.actions)), bool)
        for number, illegal in enumerate(self.illegal):
            if illegal:
                legal[number, list(illegal)] = False
        return legal


def _extended(matrix: np.ndarray, rows: Sequence[Sequence[float]]) -> np.ndarray:
    return np.vstack([matrix, rows]) if rows else matrix
