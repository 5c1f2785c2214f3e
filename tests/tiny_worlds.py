"""Environments small enough to work out by hand."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import alisp_py


class Deterministic(gym.Env):
    """`rule(state, action)` gives the next state, or None for the end, and the reward."""

    def __init__(self, states, actions, rule, starts=(0,), publish=True):
        self.observation_space, self.action_space = spaces.Discrete(states), spaces.Discrete(actions)
        self.rule, self.starts = rule, starts
        if publish:
            results = {s: {a: rule(s, a) for a in range(actions)} for s in range(states)}
            self.P = {
                s: {a: [(1.0, after or 0, reward, after is None)] for a, (after, reward) in row.items()}
                for s, row in results.items()
            }
            self.initial_state_distrib = np.isin(range(states), starts) / len(starts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.choice(self.starts))
        return self.state, {}

    def step(self, action):
        after, reward = self.rule(self.state, int(action))
        self.state = after or 0
        return self.state, reward, after is None, False, {}


def till(length=4, **options):
    """Each action pays its own number, 0 to 2. The episode ends after `length` of them."""
    return Deterministic(length, 3, lambda s, a: (s + 1 if s + 1 < length else None, a), **options)


def toll(**options):
    """Action 0 costs 1 and unlocks a prize of 10, which action 1 collects as it ends the episode."""
    return Deterministic(2, 2, lambda s, a: (None, 10 * s) if a else (1, -1), **options)


def corridor(length=6, prize=0, cost=1, **options):
    """Actions 0 and 1 go left and right. Leaving at the right ends the episode."""

    def rule(state, action):
        after = max(state + 2 * action - 1, 0)
        return (None, prize - cost) if after == length else (after, -cost)

    return Deterministic(length, 2, rule, **options)


def values_of(policy):
    return {(name, row): value for name, table in policy.tables.items() for row, value in zip(*table[:2], strict=True)}


def program(text, env=till, **options):
    return alisp_py.loads(text, env=env, **options)
