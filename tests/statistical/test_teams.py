"""Teams learn."""

import gymnasium
import numpy as np

import alisp_py


class Signs(gymnasium.Env):
    """Each effector earns 1 for telling the sign of its own number, for five steps."""

    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._draw(), {}

    def step(self, action):
        self.time += 1
        reward = float(np.sum(action == (self.numbers > 0)))
        return self._draw(), reward, self.time == 5, False, {}

    def _draw(self):
        self.numbers = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.numbers


def test_threads_share_a_network_that_tells_them_apart():
    text = """(defun root () (loop (spawn (first (my-effectors)) job)))
              (defun job () (dotimes (i 2) (action (choose sign '(0 1)))))"""
    program = alisp_py.loads(text, env=Signs)
    training = program.train(2_000)
    assert training.learner == "neural"
    assert program.run(training.policy, episodes=50).mean > 8.5  # chance earns 5


class Porters(gymnasium.Env):
    """On a line of six, both must lift at the far end for 30. One may lift at the near end for 4."""

    observation_space, action_space = gymnasium.spaces.MultiDiscrete([6, 6]), gymnasium.spaces.MultiDiscrete([3, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = self.np_random.integers(1, 5, 2)
        return self.places, {}

    def step(self, action):
        lifted = self.places[np.equal(action, 2)].tolist()
        if lifted == [5, 5] or 0 in lifted:
            return self.places, 4 if 0 in lifted else 30, True, False, {}
        self.places = (self.places + np.take([-1, 1, 0], action) * (self.np_random.random(2) > 0.1)).clip(0, 5)
        return self.places, -1 - 5 * len(lifted), False, False, {}


def test_a_mate_that_explores_does_not_hide_a_prize_that_needs_both():
    text = """(defun root () (dolist (each (my-effectors)) (spawn each porter)))
              (defun porter () ((loop (action (choose way '(0 1 2)))) :external-depends-on nil))"""
    program = alisp_py.loads(text, env=Porters, episode_limit=60)
    assert program.train(10_000, seed=3).mean_return > 20  # the near end gives 2


def test_foraging():
    program = alisp_py.load("foraging")
    assert program.run(program.train(4_000).policy, episodes=30).mean > 0.6  # untrained, it earns under 0.1


class Guards(gymnasium.Env):
    """Both start in the middle of a line of five. A step pays 3 if one end has a guard, and 2 for the other."""

    observation_space, action_space = gymnasium.spaces.MultiDiscrete([5, 5]), gymnasium.spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        self.places = np.array([2, 2])
        return self.places, {}

    def step(self, action):
        self.places = (self.places + np.take([-1, 1], action)).clip(0, 4)
        return self.places, 3 * (0 in self.places) + 2 * (4 in self.places), False, False, {}


def test_rules_tell_threads_apart_where_either_division_of_the_work_would_do():
    text = """(defun root () (dolist (each (my-effectors)) (spawn each guard)))
              (defun guard () (let ((way (choose post '(0 1)))) (loop (action way))))"""
    program = alisp_py.loads(text, env=Guards, episode_limit=20)
    assert program.complete(program.train(4_000).policy).mean_return == 19 * 5  # at one end, they earn 57
