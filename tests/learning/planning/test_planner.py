"""The model-based learner's counts, its plans, and their way through a file."""

from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_worlds import Deterministic, program

import alisp_py
from alisp_py import ALispError

WALK = "(defun root () (action (choose way '(0 1))))"


def test_a_pooled_entry_is_the_mean_of_all_its_samples():
    """Cells 0, 1, 2 pay 0, 3, 9, and seven steps visit them 3, 2 and 2 times."""
    world = lambda: Deterministic(3, 1, lambda cell, _: (cell + 1 if cell < 2 else None, (0, 3, 9)[cell]))  # noqa: E731
    loaded = program("(defun root () ((action (choose c '(0))) :reward-depends-on nil))", world)
    tables = loaded.train(7, learner="model-based").policy.tables
    assert [table.values.tolist() for name, table in tables.items() if name.part == "reward"] == [[24 / 7]]


def test_a_local_variable_may_remember_what_the_observation_hides():
    """Counts by the environment's state alone would mix the two cues."""

    class Maze(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.cue, self.arrived = int(self.np_random.integers(2)), False
            return self.cue, {}

        def step(self, action):
            ends, self.arrived = self.arrived, True
            return 2, float(ends and action == self.cue), ends, False, {}

    text = "(defun root () (let ((cue (obs))) (action 0) (action (choose door '(0 1))) (action cue)))"
    assert program(text, Maze).train(500).mean_return == 1


def test_a_call_that_never_returns_can_be_the_best():
    world = lambda: gym.wrappers.TimeLimit(Deterministic(1, 2, lambda _, action: (0, action)), 20)  # noqa: E731
    text = "(defun earn () (loop (action 1))) (defun root () (choice plan (action 0) (earn)))"
    assert program(text, world).train(1000, learner="model-based").mean_return == 20


def test_a_prize_that_costs_something_later_does_not_hold_up_a_free_cycle():
    rules = {0: [(0, 0), (1, 10)], 1: [(2, 0)] * 2, 2: [(None, -3)] * 2}
    loaded = program(WALK, lambda: Deterministic(3, 2, lambda cell, action: rules[cell][action]), gamma=1)
    assert loaded.train(300, learner="model-based").value == 7


@pytest.mark.parametrize(("limit", "earned"), [(100, 100), (5, 95)])
def test_it_hurries_only_if_the_limit_requires_it(limit, earned):
    def rule(cell, jumps):
        return (None, 100) if cell == 10 else (10, -5) if jumps else (cell + 1, 0)

    loaded = program(WALK, lambda: Deterministic(11, 2, rule), episode_limit=limit)
    assert loaded.train(3000, learner="model-based").mean_return == earned


def arrays_in(memory):
    for value in memory.values():
        yield from arrays_in(value) if isinstance(value, dict) else [value] if isinstance(value, np.ndarray) else []


@pytest.fixture(scope="module")
def taxi():
    program = alisp_py.load("taxi")
    return program, program.train(60, learner="model-based").policy


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(which=st.integers(0, 99), at=st.integers(0, 999), value=st.sampled_from([-3, -1, 0, 1, 2, 7, 10**6]))
def test_no_damage_to_the_counts_reaches_outside_the_arrays(taxi, which, at, value):
    program, policy = taxi
    arrays = list(arrays_in(policy.memory["counts"]))
    array = arrays[which % len(arrays)]
    sound, array[at % len(array)] = array[at % len(array)], np.array(value).astype(array.dtype)
    try:
        with suppress(ALispError):
            assert program.learner(resume=policy).practise(20).steps == 80
    finally:
        array[at % len(array)] = sound
