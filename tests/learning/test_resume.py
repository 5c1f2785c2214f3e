"""Going on from a policy."""

import copy
import random
from itertools import product

import gymnasium
import numpy as np
import pytest
from textbook_worlds import Finite
from tiny_worlds import Deterministic, program, till, values_of

import alisp_py
from alisp_py import ALispError

TAXI_OPTIMUM = 5.148522
LAKE = "(defun root () (action (choose c '(0 1 2 3))))"
CLOSURES = """(defvar *turns* 0)
              (defun go (way) (dotimes (i 2) (funcall way (choose c '(0 1 2 3)))))
              (defun root ()
                (let ((last 0))
                  (choice how (go (lambda (a) (action (setq last a)))) nil)
                  (setq *turns* (mod (1+ *turns*) 3))
                  (action last)))"""
POOLED = """(defun go () (dotimes (i 3) ((action (choose c '(0 1 2 3))) :depends-on '((obs) i))))
            (defun root () (go))"""
NOISY = """(deffeature x (first (obs))) (deffeature goal (second (obs))) (defstate x goal)
           (defun root () ((action (choose c '(0 1))) :reward-depends-on nil :completion-depends-on '(x)))"""


class NoisyLine(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.MultiDiscrete([8, 6, 3]), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.goal, noise = self.np_random.integers([4, 6, 3])
        return (self.x, self.goal, noise), {}

    def step(self, action):
        self.x = max(self.x + 2 * action - 1, 0)
        return (self.x, self.goal, self.np_random.integers(3)), -1, self.x == 7, False, {}


PROGRAMS = {
    "hidden noise": lambda: program(NOISY, NoisyLine),
    "taxi": lambda: alisp_py.load("taxi"),
    "extended taxi": lambda: alisp_py.load("taxi-extended"),
    "discounted taxi": lambda: alisp_py.load("taxi", gamma=0.9),
    "cartpole": lambda: alisp_py.load("cartpole"),
    "blackjack": lambda: alisp_py.load("blackjack"),
    "free circles": lambda: program(LAKE, "FrozenLake-v1"),
    "pooled externals": lambda: program(POOLED, "CliffWalkingSlippery-v1", episode_limit=300),
    "closures": lambda: program(CLOSURES, "CliffWalkingSlippery-v1", episode_limit=300),
}


def in_stages(name, stages, path, **options):
    """Each stage is in a program of its own, and knows only the last one's file."""
    for steps in stages:
        policy = PROGRAMS[name]().train(steps, **options).policy
        policy.save(path)
        options = {"resume": path}
    return policy


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"learner": "model-based", "simulate": False}) for name in PROGRAMS),
        *(("taxi", {"learner": learner}) for learner in ("alispq", "maxq", "smdp-q", "flat-q", "model-based")),
        ("closures", {"learner": "alispq", "temperature": 2.0}),
        ("free circles", {"learner": "alispq"}),
        ("discounted taxi", {"learner": "alispq"}),
        ("cartpole", {"learner": "alispq"}),
    ],
)
def test_a_resumed_policy_goes_on_as_if_it_had_never_stopped(name, options, tmp_path):
    whole = in_stages(name, [1500], tmp_path / "p", seed=3, **options)
    parts = in_stages(name, [7, 0, 1, 903, 589], tmp_path / "p", seed=3, **options)
    assert values_of(parts) == values_of(whole)
    assert parts.memory["bookmark"] == whole.memory["bookmark"]


@pytest.mark.parametrize("learner", ["alispq", "model-based"])
def test_learning_in_parts_is_learning_in_one_go(learner):
    whole, parts = (alisp_py.load("taxi").learner(learner, seed=3) for _ in range(2))
    whole.learn(500)
    parts.learn(123)
    parts.learn(377)
    assert values_of(whole.policy) == values_of(parts.policy)


def test_another_seed_goes_another_way():
    loaded = alisp_py.load("taxi")
    policy = loaded.train(100, learner="model-based", seed=1).policy
    same, own, other = (values_of(loaded.train(100, resume=policy, seed=seed).policy) for seed in (None, 1, 2))
    assert same == own != other


def test_an_environment_with_chance_of_its_own_goes_on_from_elsewhere():
    draws = random.Random(0)

    def rule(state, action):
        return None if draws.random() < 0.1 else draws.randrange(4), action

    loaded = program(LAKE, lambda: Deterministic(4, 4, rule, publish=False), gamma=0.5)
    policy = None
    for _ in range(20):
        policy = loaded.train(200, resume=policy).policy
    played = loaded.run(policy, episodes=20)
    assert (policy.steps, played.returns) == (4000, [3 * length for length in played.lengths])


def test_a_learner_refuses_to_be_copied():
    with pytest.raises(ALispError, match="cannot be copied"):
        copy.deepcopy(alisp_py.load("taxi").learner())


def test_resuming_keeps_values_rates_and_settings():
    loaded = alisp_py.load("taxi")
    taxi_policy = loaded.train(50_000, learner="alispq").policy
    resumed = loaded.train(0, resume=taxi_policy).policy
    assert values_of(resumed) == values_of(taxi_policy)
    assert all(np.array_equal(table.counts, resumed.tables[name].counts) for name, table in taxi_policy.tables.items())
    assert loaded.train(100, resume=taxi_policy).policy.steps == 50_100
    assert loaded.learner(resume=loaded.train(10, learner="maxq", epsilon=0.5).policy).settings.epsilon == 0.5
    with pytest.raises(ALispError, match="choose the learner model-based"):
        loaded.train(10, resume=taxi_policy, learner="maxq")


def test_a_solved_policy_can_be_trained_on():
    loaded = alisp_py.load("taxi-better")
    assert loaded.train(100, resume=loaded.solve().policy).value > TAXI_OPTIMUM - 0.1


def test_the_planner_keeps_values_from_elsewhere_until_it_has_samples_of_its_own():
    loaded = program("(defun root () ((action (choose c '(0 1))) :depends-on nil))", lambda: till(1))
    entries = {
        alisp_py.Entry(part, "root", 0, (action,), ()): 7.0 - action
        for action in (0, 1)
        for part in ("reward", "completion")
    }
    early = loaded.train(15, resume=loaded.policy_from(entries), learner="model-based")
    assert (early.value, loaded.train(2000, resume=early.policy).value) == (0, 1)


def test_values_from_elsewhere_do_not_hide_a_prize_whose_way_is_seldom_visited():
    def rule(cell, action):
        if action == 0:
            return [(1, None, 1)]
        return [(0.6, cell + 1, 0), (0.4, None, 0)] if cell < 5 else [(1, None, 100)]

    loaded = program("(defun root () ((action (choose c '(0 1))) :depends-on '((obs))))", lambda: Finite(6, 2, rule))
    entries = {
        alisp_py.Entry(part, "root", 0, (action,), (cell,)): float(part == "reward" and action == 0)
        for cell, action, part in product(range(6), (0, 1), ("reward", "completion", "external"))
    }
    given = loaded.policy_from(entries)
    assert loaded.evaluate(given).mean_return == 1
    assert loaded.train(10_000, resume=given).mean_return == pytest.approx(100 * 0.6**5)


def test_a_transferred_subroutine_is_not_explored_until_all_its_entries_are_as_well_known():
    policy = alisp_py.load("taxi").train(20_000).policy
    loaded = alisp_py.load("taxi-extended")
    assert min(loaded.train(4000, transfer=[(policy, "navigate")], seed=seed).mean_return for seed in range(4)) > 2.7


def test_another_seed_remembers_that_the_time_limit_binds():
    loaded = program(LAKE, lambda: Deterministic(1, 4, lambda _, action: (0, action)), episode_limit=10)
    policy = loaded.train(300, learner="alispq").policy
    assert loaded.train(10, resume=policy, seed=1).policy.memory["bookmark"]["cursor"]["truncations"] == 31


def test_calls_whose_values_are_not_decomposed_go_on_too():
    loaded = program("(defun go () (action (choose c '(0 1 2)))) (defun root () (go))")
    given = loaded.policy_from({}, decomposed=False)
    whole, first = (loaded.train(steps, resume=given, learner="model-based").policy for steps in (200, 80))
    assert values_of(loaded.train(120, resume=first).policy) == values_of(whole)


@pytest.mark.parametrize(("before", "now", "steps", "good"), [(0, 0.7, 30_000, -33), (0.7, 0, 3_000, 8.5)])
def test_values_of_another_environment_give_way_to_the_counts(before, now, steps, good):
    old, new = (alisp_py.load("taxi", env_args={"slip": slip}) for slip in (before, now))
    policy = old.train(100_000).policy
    resumed = new.learner("model-based", resume=policy).learn(steps)
    transferred = new.learner("model-based", transfer=[(policy, "navigate")]).learn(steps)
    assert min(resumed.mean_return, transferred.mean_return) > good
    assert any("the environment has changed" in each.message for each in resumed.diagnostics)
    assert not old.train(10, resume=policy).diagnostics
