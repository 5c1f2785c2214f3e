"""Steps per CPU second of each learner, beside the loops that one would write by hand.

python benchmarks/speed.py
"""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median

import gymnasium as gym
import numba
import numpy as np

import alisp_py

ROUNDS = 5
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


def main() -> None:
    def learning(program: str, learner: str = "alispq", **options: object) -> Loop:
        return alisp_py.load(program).learner(learner, **options).learn

    loops = {
        "tutorial loop": (tutorial_loop(), 50_000, "tutorial loop"),
        "flat Q in numba": (compiled_flat_loop(), 5_000_000, "tutorial loop"),
        "taxi, alispq": (learning("taxi"), 5_000_000, "tutorial loop"),
        **{
            f"taxi, {name}": (learning("taxi", name), 5_000_000, "taxi, alispq")
            for name in ("maxq", "smdp-q", "flat-q")
        },
        "Taxi-v4, bare step": (bare_loop("Taxi-v4", 15), 100_000, "tutorial loop"),
        "Taxi-v4 as a black box": (learning("gymnasium-taxi", simulate=False), 100_000, "Taxi-v4, bare step"),
    }
    rates: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(ROUNDS + 1):
        for name, (loop, steps, _) in loops.items():
            began = time.process_time()
            loop(steps)
            rates[name].append(steps / (time.process_time() - began))
    for name, (_, _, baseline) in loops.items():
        ratio = median(own / other for own, other in zip(rates[name][1:], rates[baseline][1:], strict=True))
        print(f"{name:<26}{median(rates[name][1:]):>12,.0f} steps/s {ratio:8.2f} x {baseline}")


if __name__ == "__main__":
    main()
