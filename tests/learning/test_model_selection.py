"""Which policy a training hands back, and what it warns of."""

import gymnasium as gym
import pytest
from tiny_worlds import Deterministic, corridor, program

import alisp_py

WALK = "(defun root () (action (choose way '(0 1))))"


class Fickle(gym.Env):
    """Action 1 pays 1 more than action 0, under noise that a seed fixes. Training's own copy lies later on."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, lies_from):
        self.steps, self.lies_from = 0, lies_from

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        lie = 50 if self.steps > self.lies_from and action == 0 else 0
        return 0, action + lie + self.np_random.normal(), True, False, {}


def misled():
    made = []

    def make():
        made.append(Fickle(float("inf") if made else 1500))
        return made[-1]

    return program(WALK, make)


def test_the_best_policy_is_kept_and_resuming_goes_on_from_the_latest():
    training = (loaded := misled()).train(3000)
    assert training.best_at <= 1650
    assert training.mean_return == pytest.approx(1, abs=0.1)
    assert training.curve[-1][1] == pytest.approx(0, abs=0.1)
    resumed = loaded.train(10, resume=training.policy)
    assert (resumed.best_at, round(resumed.mean_return), round(resumed.curve[-1][1])) == (3000, 1, 0)


def test_a_named_learner_gives_its_latest():
    training = misled().train(3000, learner="model-based")
    assert (training.best_at, round(training.mean_return)) == (None, 0)


def test_a_lucky_estimate_does_not_win():
    training = program(WALK, lambda: Fickle(float("inf"))).train(2000)
    assert max(value for _, value in training.curve) > 1.5
    assert (training.best_at, training.mean_return) == (None, pytest.approx(1, abs=0.1))


def test_a_short_training_plays_no_long_episodes_along_the_way():
    learner = program("(defun root () (action (choose c '(0))))", lambda: corridor(publish=False)).learner()
    assert len(learner.learn(40).curve) == 1
    assert learner.evaluator.cost < 10_100


def warnings_of(training):
    return " ".join(each.message for each in training.diagnostics)


def test_a_policy_that_never_finishes_is_warned_of():
    training = program("(defun root () (action 0))", corridor, episode_limit=30).train(100)
    assert "never finishes within the limit of 30" in warnings_of(training)


@pytest.mark.parametrize(("limit", "warned"), [(8, True), (20, False)])
def test_a_policy_that_is_cut_short_in_most_episodes_is_warned_of(limit, warned):
    training = alisp_py.load("taxi", episode_limit=limit).train(20_000)
    assert 0 < training.evaluation.truncated < 1
    assert ("mostly fails to finish" in warnings_of(training)) == warned


@pytest.mark.parametrize("rewards", [(1, 1), (-1, -2)])
def test_a_task_with_no_end_is_meant_to_reach_its_limit(rewards):
    world = lambda: Deterministic(2, 2, lambda cell, _: (1 - cell, rewards[cell]))  # noqa: E731
    assert warnings_of(program(WALK, world, episode_limit=30).train(500)) == ""


def test_a_policy_that_is_still_improving_is_warned_of():
    loaded = program(WALK, lambda: corridor(40), episode_limit=2000)
    learnt_at = next(steps for steps, value in loaded.train(2000, evaluate_every=5).curve if value == -40)
    assert "still improving" in warnings_of(loaded.train(learnt_at + 5))
    assert warnings_of(loaded.train(2000)) == ""


def test_a_late_gain_is_noticed_after_an_early_evaluation_has_used_up_their_share():
    loaded = program(WALK, lambda: corridor(40, publish=False), episode_limit=60)
    learnt_at = next(steps for steps, value in loaded.train(2000, evaluate_every=5).curve if value == -40)
    training = loaded.train(learnt_at + 5)
    assert len(training.curve) <= 3
    assert "still improving" in warnings_of(training)


def test_the_mean_return_heads_the_summary():
    training = program(WALK, lambda: corridor(2), gamma=0.5).train(100)
    assert str(training).splitlines()[:2] == ["mean return  -2 (exact)", "value        -1.5 (with no time limit)"]
