"""What ALisp is measured against. Each function gives a loop that takes so many steps."""

from __future__ import annotations

from collections.abc import Callable

import gymnasium as gym
import numba
import numpy as np

import alisp_py

Loop = Callable[[int], object]


def tutorial_loop() -> Loop:
    """Q-learning on Taxi-v4, in the manner of Gymnasium's tutorial."""
    env, q = gym.make("Taxi-v4"), np.zeros((500, 6))

    def run(steps: int) -> None:
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            action = env.action_space.sample() if np.random.random() < 0.1 else int(np.argmax(q[state]))
            after, reward, terminated, truncated, _ = env.step(action)
            q[state, action] += 0.1 * (reward + (not terminated) * np.max(q[after]) - q[state, action])
            state = env.reset()[0] if terminated or truncated else after

    return run


def table_rl_loop() -> Loop:
    """The Q-learning of the table-rl package on Taxi-v4."""
    import table_rl

    env, rate = gym.make("Taxi-v4"), table_rl.step_size_schedulers.ConstantStepSize(0.1)
    learner = table_rl.learners.QLearning(500, 6, rate, table_rl.explorers.ConstantEpsilonGreedy(0.1, 6), discount=1)

    def run(steps: int) -> None:
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            state, reward, terminated, truncated, _ = env.step(learner.act(state, True))
            learner.observe(state, reward, terminated, truncated, training_mode=True)
            state = env.reset()[0] if terminated or truncated else state

    return run


def bare_loop(name: str, episode_length: int) -> Loop:
    """Nothing but `step`, with a `reset` as often as a trained agent needs one."""
    env = gym.make(name)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=episode_length).tolist()

    def run(steps: int) -> None:
        for _ in range(steps // episode_length):
            env.reset()
            for action in actions:
                if env.step(action)[2]:
                    env.reset()

    return run


def compiled_flat_loop() -> Loop:
    """Flat Q-learning in numba, on tables of the bundled taxi."""
    model = alisp_py.load("taxi").environment.require_model()
    shape = (5, 5, 5, 4)
    chances, afters, rewards = np.ones((500, 6, 3)), np.zeros((500, 6, 3), np.int64), np.zeros((500, 6, 3))
    for state, action in np.ndindex(500, 6):
        outcomes, total = model.outcomes(tuple(map(int, np.unravel_index(state, shape))), action), 0.0
        for at, (chance, after, reward, terminated) in enumerate(outcomes):
            total += chance
            chances[state, action, at], rewards[state, action, at] = total if at + 1 < len(outcomes) else 1, reward
            afters[state, action, at] = -1 if terminated else np.ravel_multi_index(after, shape)
    starts, q = np.array([np.ravel_multi_index(start, shape) for _, start in model.starts()]), np.zeros((500, 6))
    return lambda steps: _flat_q(chances, afters, rewards, starts, q, steps)


@numba.njit
def _flat_q(
    chances: np.ndarray, afters: np.ndarray, rewards: np.ndarray, starts: np.ndarray, q: np.ndarray, steps: int
) -> None:
    state = starts[0]
    for _ in range(steps):
        action = np.random.randint(6) if np.random.random() < 0.2 else q[state].argmax()
        draw, at = np.random.random(), 0
        while draw >= chances[state, action, at]:
            at += 1
        after = afters[state, action, at]
        q[state, action] += 0.1 * (
            rewards[state, action, at] + (q[after].max() if after >= 0 else 0) - q[state, action]
        )
        state = after if after >= 0 else starts[np.random.randint(len(starts))]
