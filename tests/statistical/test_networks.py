"""The neural learner's one setting on tasks of different kinds. benchmarks/networks.py has the longer ones."""

import gymnasium
import numpy as np
import pytest

import alisp_py


@pytest.mark.parametrize(("name", "steps", "good"), [("pendulum", 3500, -250), ("mountain-car", 6000, -130)])
def test_a_bundled_program_is_soon_learnt(name, steps, good):
    program = alisp_py.load(name)
    training = program.train(steps)
    assert training.learner == "neural"
    assert program.run(training.policy, episodes=8).mean > good > program.run(episodes=8).mean


class Road(gymnasium.Env):
    """Moves are about one long. The far end pays `prize`, and so ends the episode, as the near one does with `near`."""

    observation_space, action_space = gymnasium.spaces.Box(-1e3, 1e3, (1,), np.float64), gymnasium.spaces.Discrete(2)

    def __init__(self, length, cost=0, prize=0, near=None, noise=0):
        self.length, self.cost, self.prize, self.near, self.noise = length, cost, prize, near, noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 20 * (self.near is not None) + self.np_random.random()
        return np.array([self.place]), {}

    def step(self, action):
        self.place = max(self.place + (2 * action - 1) * self.np_random.uniform(0.8, 1.2), 0)
        paid = self.prize if self.place > self.length else None if self.place else self.near
        noise = self.noise and self.np_random.normal(0, self.noise)
        return np.array([self.place]), (paid or 0) - self.cost + noise, paid is not None, False, {}


@pytest.mark.parametrize(
    ("body", "road", "good"),
    [
        ("(action (choose way '(0 1)))", {"length": 300, "cost": 1}, -320),
        ("(action (choose way '(0 1)))", {"length": 200, "prize": 3e-3, "near": 1e-3}, 2.9e-3),
        ("(call drive (choose way '(0 1)))", {"length": 200, "prize": 1500, "near": 1000}, 1450),
        ("(action (choose way '(0 1)))", {"length": 200, "prize": 3000, "near": 1000, "noise": 1}, 2900),
    ],
)
def test_a_reward_that_comes_hundreds_of_steps_late_counts(body, road, good):
    text = f"(defun root () {body}) (defun drive (way) (loop (action way)))"
    assert alisp_py.loads(text, env=Road, env_args=road, episode_limit=1000).train(7000).mean_return > good


class Track(gymnasium.Env):
    """A cart with momentum pays for its distance from the middle, and never stops. Every step also earns the `wage`."""

    observation_space, action_space = gymnasium.spaces.Box(-5, 5, (2,), np.float64), gymnasium.spaces.Discrete(3)

    def __init__(self, wage):
        self.wage = wage

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = self.np_random.uniform(-2, 2), 0.0
        return np.array([self.place, self.speed]), {}

    def step(self, action):
        self.speed = 0.95 * self.speed + 0.1 * (action - 1)
        self.place = min(max(self.place + 0.3 * self.speed, -5), 5)
        return np.array([self.place, self.speed]), self.wage - abs(self.place), False, False, {}


@pytest.mark.parametrize("wage", [1000, -1000])
def test_a_constant_in_every_reward_does_not_drown_the_rest(wage):
    text = "(defun root () (action (choose push '(0 1 2))))"
    program = alisp_py.loads(text, env=Track, env_args={"wage": wage}, episode_limit=50)
    assert program.run(program.train(8000).policy, episodes=20).mean - 50 * wage > -15  # standing still earns -50
