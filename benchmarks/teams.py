"""What the programs with threads earn, untrained and trained, and the cost of a step for teams of three sizes.

python benchmarks/teams.py [WORD...]      (only the rows whose names hold one of the words)
"""

from __future__ import annotations

import sys
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import alisp_py

SEEDS = 3
TIMED_TURNS = 20_000


class Row(NamedTuple):
    name: str
    program: str | Path
    steps: int
    episodes: int


ROWS = [
    Row("foraging", "foraging", 50_000, 300),
    Row("spread", Path(__file__).with_name("spread.alisp"), 10_000, 100),
    Row("gathering", "gathering", 5_000, 10),
]


def spread() -> Any:
    from mpe2 import simple_spread_v4

    return simple_spread_v4.parallel_env()


def returns(row: Row) -> None:
    program = alisp_py.load(row.program)
    print(f"{row.name}: untrained {program.run(episodes=row.episodes).mean:.3f}", flush=True)
    means, seconds = [], []
    for seed in range(SEEDS):
        began, policy = time.process_time(), program.train(row.steps, seed=seed).policy
        seconds.append(time.process_time() - began)
        means.append(program.run(policy, episodes=row.episodes).mean)
    print(f"  {row.steps:,} steps, {median(seconds):.0f} s: {', '.join(f'{mean:.3f}' for mean in means)}", flush=True)


def step_costs() -> None:
    policy = alisp_py.load("gathering").train(1_000).policy
    for workers in (2, 20, 200):
        program = alisp_py.load("gathering", env_args={"workers": workers})
        agent, episodes = program.agent(policy), max(TIMED_TURNS // workers // program.episode_limit, 1)
        agent.play(1)
        began, steps = time.process_time(), sum(agent.play(episodes).lengths)
        step = 1e6 * (time.process_time() - began) / steps
        print(f"{workers} threads: {step:,.0f} µs a step, {step / workers:.0f} µs a thread", flush=True)


if __name__ == "__main__":
    words = sys.argv[1:]
    for each in ROWS:
        if not words or each.name in words:
            returns(each)
    if not words or "threads" in words:
        step_costs()
