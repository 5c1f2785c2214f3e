"""Environment steps and CPU seconds until a network's policy passes each task's threshold, on default settings.

python benchmarks/networks.py [--peer] [WORD...]      (only the rows whose names hold every word)

`--peer` also trains Stable-Baselines3's DQN, once for each task. That takes minutes, and needs the `peer` extra.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from statistics import fmean, median
from typing import Any, NamedTuple

import gymnasium

import alisp_py

SEEDS = 5
SCREENING, EPISODES = 4, 30  # a policy that passes on the first few episodes must pass on all of them
FLAT = "(defun root () (action (choose action '({}))))"


class Row(NamedTuple):
    name: str
    text: str
    threshold: float
    every: int  # steps between evaluations
    most: int
    peer: dict[str, Any] | None = None


def flat(environment: str, actions: str) -> str:
    return f'(environment "{environment}") {FLAT.format(actions)}'


def dqn(*settings: float) -> dict[str, Any]:
    names = "steps learning_rate batch_size buffer_size learning_starts gamma target_update_interval train_freq"
    names += " gradient_steps exploration_fraction exploration_final_eps"
    return dict(zip(names.split(), settings, strict=True))


# From hyperparams/dqn.yml of RL Baselines3 Zoo. All have two hidden layers of 256 units.
CARTPOLE_DQN = dqn(50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04)
MOUNTAIN_CAR_DQN = dqn(120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07)
LANDER_DQN = dqn(100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1)  # and Acrobot's

PLAIN_TAXI = """(include "worlds/continuous-taxi")
(defun root () (call navigate (pickup)) (action 'load) (call navigate (dest)) (action 'unload))
(defun navigate (target) (loop until (at target) do (action (choose way '(n e s w)))))"""
ROWS = [
    Row("CartPole", flat("CartPole-v1", "0 1"), 475, 500, 20_000, CARTPOLE_DQN),
    Row("Acrobot", flat("Acrobot-v1", "0 1 2"), -100, 500, 20_000, LANDER_DQN),
    Row("MountainCar", flat("MountainCar-v0", "0 1 2"), -110, 1000, 40_000, MOUNTAIN_CAR_DQN),
    Row("Pendulum", flat("Pendulum-v1", "(-2.0) (0.0) (2.0)"), -180, 500, 20_000),
    Row("LunarLander", flat("LunarLander-v3", "0 1 2 3"), 200, 2500, 70_000, LANDER_DQN),
    Row("bundled lander", '(include "lander")', 200, 1000, 40_000),
    Row("bundled pendulum", '(include "pendulum")', -180, 500, 20_000),
    Row("bundled mountain-car", '(include "mountain-car")', -110, 1000, 40_000),
    Row("taxi, flat", '(include "worlds/continuous-taxi")' + FLAT.format("0 1 2 3 4 5"), 0, 5000, 60_000),
    Row("taxi, no annotations", PLAIN_TAXI, 0, 2000, 60_000),
    Row("taxi, annotated", '(include "continuous-taxi")', 0, 2000, 60_000),
]


def passes(returns: Callable[[int], list[float]], threshold: float) -> bool:
    return fmean(returns(SCREENING)) >= threshold - 0.2 * abs(threshold) and fmean(returns(EPISODES)) >= threshold


def ours(row: Row, seed: int) -> tuple[float, float]:
    """Steps and seconds, without start-up and evaluation."""
    program = alisp_py.loads(row.text)
    learner, judge, seconds = program.learner(seed=seed), alisp_py.loads(row.text), 0.0
    while learner.steps < row.most:
        began = time.process_time()
        policy = learner.practise(row.every)
        seconds += time.process_time() - began
        if passes(lambda count: judge.run(policy, episodes=count, seed=learner.steps).returns, row.threshold):  # noqa: B023
            return learner.steps, seconds
    return math.inf, math.inf


def peer(row: Row) -> tuple[float, float]:
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    name, settings = alisp_py.loads(row.text).environment.name, dict(row.peer or {})
    steps, judge, found = settings.pop("steps"), gymnasium.make(name), [math.inf, math.inf]
    model = DQN("MlpPolicy", name, policy_kwargs={"net_arch": [256, 256]}, seed=0, **settings)

    def returns(count: int) -> Any:
        return evaluate_policy(model, judge, count, return_episode_rewards=True, warn=False)[0]

    class UntilPassed(BaseCallback):
        began = time.process_time()

        def _on_step(self) -> bool:
            if self.num_timesteps % max(row.every, 2000):
                return True
            seconds = time.process_time() - self.began
            if passes(returns, row.threshold):
                found[:] = self.num_timesteps, seconds
            self.began = time.process_time() - seconds
            return found[0] == math.inf

    model.learn(steps, UntilPassed())
    return found[0], found[1]


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--peer"]
    alisp_py.loads(ROWS[0].text).train(100)  # loads the compiled code
    for row in ROWS:
        if all(word in row.name for word in words):
            untrained = alisp_py.loads(row.text).run(episodes=EPISODES).mean
            steps, seconds = zip(*sorted(ours(row, seed) for seed in range(SEEDS)), strict=True)
            line = f"{row.name:<22} untrained {untrained:6.0f}   {median(steps):>7,.0f} steps"
            line += f" ({steps[0]:,} to {steps[-1]:,}) {median(seconds):5.2f} s"
            if row.peer and "--peer" in sys.argv:
                peer_steps, peer_seconds = peer(row)
                line += f"   DQN {peer_steps:,} steps, {peer_seconds:.0f} s, {peer_seconds / median(seconds):.0f} x"
            print(line, flush=True)


if __name__ == "__main__":
    main()
