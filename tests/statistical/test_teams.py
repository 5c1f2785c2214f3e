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


def test_foraging():
    program = alisp_py.load("foraging")
    assert program.run(program.train(4_000).policy, episodes=30).mean > 0.6  # untrained, it earns under 0.1
