"""What each constant of the tabular learners is worth, on worlds that none of them was fitted to.

    python benchmarks/constants.py [WORD...]      (only the constants whose names hold one of the words)

A score is the percentage of a training during which the greedy policy is within 5% of the best, over all the worlds
and seeds. Each constant is scored at a tenth of its value and at ten times it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from statistics import fmean
from unittest import mock

import gymnasium as gym
import numpy as np
from samples import TOLERANCE, mean_returns
from textbook_worlds import Finite, Outcomes, flat

import alisp_py
from alisp_py.learning import hyperparameters

SEEDS, POINTS = 4, 10
RECORDS = {"model-based": ("MODEL_BASED", 1), "alispq": ("TEMPORAL_DIFFERENCE", 10)}  # with a factor for the steps


def random_world(states: int, paying: float, scale: float) -> gym.Env:
    """Each of four actions leads to one of three states that are near in number. Some of the outcomes pay."""
    draws = np.random.default_rng(states)

    def rule(state: int, _: int) -> Outcomes:
        successors = np.clip(state + draws.integers(-4, 4, 3), 0, states - 1).tolist()
        rewards = (draws.random(3) < paying) * draws.exponential(1 + state, 3)
        return list(zip(draws.dirichlet([1, 1, 1]).tolist(), successors, rewards.tolist(), strict=True))

    return gym.wrappers.TimeLimit(Finite(states, 4, rule, scale), 2 * states)


def limited(name: str, limit: int, **arguments: object) -> Callable[[], alisp_py.Program]:
    return partial(flat, partial(gym.make, name, max_episode_steps=limit, **arguments))


WORLDS: dict[str, tuple[Callable[[], alisp_py.Program], int]] = {
    "dense": (partial(flat, random_world, states=20, paying=1, scale=1e3), 5_000),
    "sparse": (partial(flat, random_world, states=60, paying=0.05, scale=1e-3), 20_000),
    "cliff": (limited("CliffWalkingSlippery-v1", 300), 10_000),
    "lake": (limited("FrozenLake-v1", 40), 20_000),
    "hanoi": (partial(alisp_py.load, "discovered-hanoi", episode_limit=300), 5_000),
    "taxi": (partial(alisp_py.load, "taxi", env_args={"size": 7, "slip": 0.4}, episode_limit=200), 30_000),
}


@cache
def solved(name: str) -> tuple[alisp_py.Program, float]:
    program = WORLDS[name][0]()
    best = program.solve().mean_return
    return program, best - TOLERANCE * abs(best)


def scores(learner: str, **changed: float) -> list[float]:
    """One for each world."""
    record, factor = RECORDS[learner]
    with mock.patch.object(hyperparameters, record, getattr(hyperparameters, record)._replace(**changed)):
        return [
            100
            * fmean(
                earned >= solved(name)[1]
                for seed in range(SEEDS)
                for _, earned in mean_returns(solved(name)[0], factor * steps, POINTS, learner=learner, seed=seed)
            )
            for name, (_, steps) in WORLDS.items()
        ]


def main() -> None:
    def row(name: str, each: list[float]) -> None:
        print(f"{name:<32}{fmean(each):>5.0f}   " + "".join(f"{score:>8.0f}" for score in each), flush=True)

    print(f"{'':<32}{'all':>5}   " + "".join(f"{name:>8}" for name in WORLDS))
    for learner, (record, _) in RECORDS.items():
        row(learner, scores(learner))
        for name, value in getattr(hyperparameters, record)._asdict().items():
            if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
                for varied in (value / 10, value * 10):
                    varied = max(round(varied), 1) if type(value) is int else varied
                    row(f"  {name} {varied:g}", scores(learner, **{name: varied}))


if __name__ == "__main__":
    main()
