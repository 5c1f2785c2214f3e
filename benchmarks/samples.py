"""Median environment steps until the greedy policy stays good, with default settings.

python benchmarks/samples.py [WORD...]      (only the rows whose names hold every word)
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import textbook_worlds as worlds

import alisp_py

SEEDS = 20
TOLERANCE = 0.05


class Row(NamedTuple):
    name: str
    learner: str
    steps: int  # the policy must stay good until then
    load: Callable[[], alisp_py.Program] | None = None  # by default, the bundled program of that name
    good: float | None = None  # a mean return; by default, within TOLERANCE of the program's best
    transfer: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.learner}{', navigate transferred' if self.transfer else ''}"


def textbook(name: str, steps: int, world: Callable[..., Any], **arguments: Any) -> Row:
    return Row(name, "model-based", steps, partial(worlds.flat, world, **arguments))


ROWS = [
    Row("taxi", "model-based", 10_000),
    Row("taxi", "alispq", 100_000),
    Row("taxi", "flat-q", 400_000),
    Row("gymnasium-taxi", "model-based", 4_000, good=7.5),
    Row("gymnasium-taxi", "alispq", 20_000, good=7.5),
    Row("taxi-extended", "model-based", 40_000),
    Row("taxi-extended", "model-based", 40_000, transfer=True),
    textbook("corridor of 80", 4_000, worlds.corridor),
    textbook("corridor of 500", 20_000, worlds.corridor, length=500),
    textbook("30x30 grid", 20_000, worlds.grid),
    textbook("30x30 grid with slip", 60_000, worlds.grid, slip=0.2),
    textbook("RiverSwim", 4_000, worlds.river_swim),
    textbook("Deep Sea", 8_000, worlds.deep_sea),
    textbook("combination lock", 40_000, worlds.combination_lock),
    textbook("machine replacement", 2_000, worlds.replacement),
    textbook("FrozenLake 8x8", 200_000, worlds.frozen_lake),
]


def steps_to_stay(curve: list[tuple[int, float]], good: float) -> float:
    """The first point after the last bad one."""
    stays_from = math.inf
    for steps, value in curve:
        stays_from = min(stays_from, steps) if value >= good else math.inf
    return stays_from


def mean_returns(
    program: alisp_py.Program, steps: int, count: int = 40, *, learner: str, **options: Any
) -> list[tuple[int, float]]:
    """Of the latest policy, at so many points."""
    every, points = steps // count, {}

    def note(progress: Any) -> None:
        if progress.steps % every == 0 and progress.steps < steps:
            points[progress.steps] = progress.mean_return

    last = program.learner(learner, **options).learn(steps, evaluate_every=every, callback=note).mean_return
    return [*points.items(), (steps, last)]


def measure(row: Row) -> list[float]:
    program = row.load() if row.load else alisp_py.load(row.name)
    best = program.solve().mean_return
    good = row.good or best - TOLERANCE * abs(best)
    options: dict[str, Any] = {"learner": row.learner}
    if row.transfer:
        options["transfer"] = [(alisp_py.load("taxi").train(1_000_000).policy, "navigate")]
    return [steps_to_stay(mean_returns(program, row.steps, seed=seed, **options), good) for seed in range(SEEDS)]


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
    rows["doorkey, model-based, 5 seeds"] = partial(map, partial(doorkey, "model-based"), range(5))
    for name, measurement in rows.items():
        if all(word in name for word in sys.argv[1:]):
            began, steps = time.process_time(), sorted(measurement())
            spread = f"(from {steps[0]:,} to {steps[-1]:,})"
            print(f"{name:<46}{median(steps):>9,.0f} {spread:<28} {time.process_time() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
