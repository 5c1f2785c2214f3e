"""Median environment steps until the greedy policy stays good, with default settings.

python benchmarks/samples.py [WORD...]      (only the rows whose names hold every word)
"""

from __future__ import annotations

import math
import sys
import time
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


def main() -> None:
    for row in ROWS:
        if all(word in str(row) for word in sys.argv[1:]):
            began, steps = time.process_time(), sorted(measure(row))
            spread = f"(from {steps[0]:,} to {steps[-1]:,})"
            print(f"{row!s:<46}{median(steps):>9,.0f} {spread:<28} {time.process_time() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
