"""Long, sparse and noisy worlds from the textbooks, on which a learner's defaults are measured and tested."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import alisp_py

Outcomes = list[tuple[float, int | None, float]]  # a chance, the next state or None for the end, and a reward


class Finite(gym.Env):
    """Starts in state 0. Every reward is multiplied by `scale`."""

    def __init__(self, states: int, actions: int, rule: Callable[[int, int], Outcomes], scale: float = 1) -> None:
        self.observation_space, self.action_space = gym.spaces.Discrete(states), gym.spaces.Discrete(actions)
        self.initial_state_distrib = (np.arange(states) == 0).astype(float)
        self.P = {
            state: {
                action: [(chance, to or 0, scale * paid, to is None) for chance, to, paid in rule(state, action)]
                for action in range(actions)
            }
            for state in range(states)
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        outcomes, left = self.P[self.state][action], self.np_random.random()
        _, self.state, reward, ends = next((each for each in outcomes if (left := left - each[0]) < 0), outcomes[-1])
        return self.state, reward, ends, False, {}


def corridor(length: int = 80, scale: float = 1) -> gym.Env:
    """Each step costs 1, until the agent leaves at the far end."""

    def rule(cell: int, forward: int) -> Outcomes:
        to = cell + 1 if forward else max(cell - 1, 0)
        return [(1, None if to == length else to, -1)]

    return Finite(length, 2, rule, scale)


def grid(side: int = 30, slip: float = 0) -> gym.Env:
    """From corner to corner at a cost of 1 a step. A move slips to either side with half the chance `slip`."""

    def rule(cell: int, way: int) -> Outcomes:
        outcomes = []
        for turn, chance in ((0, 1 - slip), (1, slip / 2), (-1, slip / 2)):
            to = complex(cell % side, cell // side) + 1j ** ((way + turn) % 4)
            column, row = (int(min(max(round(each), 0), side - 1)) for each in (to.real, to.imag))
            outcomes.append((chance, None if column == row == side - 1 else row * side + column, -1))
        return outcomes

    return Finite(side * side, 4, rule)


def river_swim(length: int = 10, scale: float = 1) -> gym.Env:
    """After Strehl and Littman (2008): drifting pays a little at once, and swimming up pays much at the source."""

    def rule(place: int, swims: int) -> Outcomes:
        down, up = max(place - 1, 0), min(place + 1, length - 1)
        if not swims:
            return [(1, down, 0.005 if place == 0 else 0)]
        return [(0.05, down, 0), (0.6, place, int(place == up)), (0.35, up, int(place == up))]

    return gym.wrappers.TimeLimit(Finite(length, 2, rule, scale), 20 * length)


def deep_sea(depth: int = 20, scale: float = 1) -> gym.Env:
    """After Osband and others (2019): one sequence of actions pays 1, and each of them costs a little."""
    costly = np.random.default_rng(1).integers(2, size=(depth, depth))

    def rule(cell: int, action: int) -> Outcomes:
        row, column = divmod(cell, depth)
        right = action == costly[row, column]
        column, paid = (column + 1, -0.01 / depth) if right else (max(column - 1, 0), 0)
        if row == depth - 1:
            return [(1, None, paid + (column == depth))]
        return [(1, (row + 1) * depth + min(column, depth - 1), paid)]

    return Finite(depth * depth, 2, rule, scale)


def combination_lock(length: int = 100) -> gym.Env:
    """One of three actions leads on, and the others back to the start. Opening the lock pays 1."""
    code = np.random.default_rng(2).integers(3, size=length)

    def rule(place: int, action: int) -> Outcomes:
        return [(1, 0, 0) if action != code[place] else (1, None, 1) if place == length - 1 else (1, place + 1, 0)]

    return Finite(length, 3, rule)


def replacement(scale: float = 1) -> gym.Env:
    """A machine earns less as it wears, and costs 5 to replace. Only the limit of 120 steps ends the task."""

    def rule(wear: int, replaces: int) -> Outcomes:
        return [(1, 0, -5)] if replaces else [(0.7, wear, 4 - wear), (0.3, min(wear + 1, 5), 4 - wear)]

    return gym.wrappers.TimeLimit(Finite(6, 2, rule, scale), 120)


def frozen_lake() -> gym.Env:
    """With no hurry it is always crossed, but seldom within its 100 steps."""
    return gym.make("FrozenLake-v1", map_name="8x8")


def flat(world: Callable[..., gym.Env], **arguments: Any) -> alisp_py.Program:
    """The program that may take any action."""
    actions = " ".join(map(str, range(world(**arguments).action_space.n)))
    return alisp_py.loads(f"(defun root () (action (choose move '({actions}))))", env=lambda: world(**arguments))
