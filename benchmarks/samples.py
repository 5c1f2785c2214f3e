"""Median environment steps until the greedy policy stays good, with default settings.

python benchmarks/samples.py [WORD...]      (only the rows whose names hold every word)
"""

from __future__ import annotations

import math
import sys
import time
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import alisp_py

SEEDS = 20
TOLERANCE = 0.25


class Row(NamedTuple):
    program: str
    learner: str
    steps: int  # the policy must stay good until then
    good: float | None = None  # by default, within TOLERANCE of the best that the learner can reach
    transfer: bool = False

    def __str__(self) -> str:
        return f"{self.program}, {self.learner}{', navigate transferred' * self.transfer}"


ROWS = [
    Row("taxi", "flat-q", 400_000),
    Row("taxi", "alispq", 100_000),
    Row("taxi", "model-based", 15_000),
    Row("gymnasium-taxi", "alispq", 20_000, 7.5),
    Row("gymnasium-taxi", "model-based", 4_000, 7.5),
    Row("taxi-extended", "alispq", 100_000),
    Row("taxi-extended", "alispq", 100_000, transfer=True),
]


def steps_to_stay(curve: list[tuple[int, float]], good: float) -> float:
    """The first point after the last bad one."""
    stays_from = math.inf
    for steps, value in curve:
        stays_from = min(stays_from, steps) if value >= good else math.inf
    return stays_from


def measure(row: Row) -> list[float]:
    program = alisp_py.load(row.program)
    good = row.good or program.solve().value - TOLERANCE
    options: dict[str, Any] = {"learner": row.learner, "evaluate_every": row.steps // 100}
    if row.transfer:
        options["transfer"] = [(alisp_py.load("taxi").train(1_000_000).policy, "navigate")]
    return [steps_to_stay(program.train(row.steps, seed=seed, **options).curve, good) for seed in range(SEEDS)]


def doorkey(learner: str, seed: int, every: int = 5_000, steps: int = 100_000) -> float:
    """Until 95% of 200 episodes reach the goal. A greedy policy that has not done so in 100 steps goes in circles."""
    trainee, judge = alisp_py.load("doorkey").learner(learner, seed=seed), alisp_py.load("doorkey", episode_limit=100)
    curve = []
    while trainee.steps < steps:
        failures = judge.run(trainee.learn(every).policy, episodes=200, seed=1000 + seed).truncated
        curve.append((trainee.steps, 1 - failures / 200))
    return steps_to_stay(curve, 0.95)


def main() -> None:
    rows = {str(row): partial(measure, row) for row in ROWS}
    rows["doorkey, alispq, 5 seeds"] = partial(map, partial(doorkey, "alispq"), range(5))
    for name, measurement in rows.items():
        if all(word in name for word in sys.argv[1:]):
            began, steps = time.process_time(), sorted(measurement())
            spread = f"(from {steps[0]:,} to {steps[-1]:,})"
            print(f"{name:<46}{median(steps):>9,.0f} {spread:<28} {time.process_time() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
