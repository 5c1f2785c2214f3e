"""What `tune` earns with the bundled programs, over five seeds, beside what each earns untrained.

python benchmarks/tuning.py [PROGRAM...]
"""

from __future__ import annotations

import sys
import time
from statistics import median

import alisp_py

SEEDS = range(5)
# The steps to train for, and the fresh episodes that measure the result.
TASKS = {"tuned-lander": (100_000, 50), "swimmer": (300_000, 5), "inventory": (50_000, 100)}


def main(names: list[str]) -> None:
    for name in names:
        program, (steps, episodes) = alisp_py.load(name), TASKS[name]
        returns, began = [], time.process_time()
        for seed in SEEDS:
            policy = program.train(steps, seed=seed).policy
            returns.append(program.run(policy, episodes=episodes, seed=1000 + seed).mean)
            print(f"{name}, seed {seed}: {returns[-1]:.0f}", flush=True)
        seconds = (time.process_time() - began) / len(SEEDS)
        untrained = program.run(episodes=episodes, seed=1000).mean
        print(f"{name}: {median(returns):.0f} after {steps:,} steps and {seconds:.0f} s, untrained {untrained:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(TASKS))
