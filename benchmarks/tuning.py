"""What `tune` earns on several seeds, beside what each program earns untrained.

python benchmarks/tuning.py [PROGRAM...]
"""

from __future__ import annotations

import sys
import time
from pathlib import Path
from statistics import median

import alisp_py

HOPPER = str(Path(__file__).with_name("hopper.alisp"))
SEEDS = 5
# The program, the steps to train for, and the fresh episodes that measure the result.
TASKS = {
    "tuned-lander": ("tuned-lander", 100_000, 50),
    "swimmer": ("swimmer", 300_000, 5),
    "hopper": (HOPPER, 500_000, 10),
    "inventory": ("inventory", 50_000, 100),
}


def main(names: list[str]) -> None:
    for name in names:
        source, steps, episodes = TASKS[name]
        program, returns, began = alisp_py.load(source), [], time.process_time()
        for seed in range(SEEDS):
            policy = program.train(steps, seed=seed).policy
            returns.append(program.run(policy, episodes=episodes, seed=1000 + seed).mean)
            print(f"{name}, seed {seed}: {returns[-1]:.0f}", flush=True)
        seconds = (time.process_time() - began) / SEEDS
        untrained = program.run(episodes=episodes, seed=1000).mean
        print(f"{name}: {median(returns):.0f} after {steps:,} steps and {seconds:.0f} s, untrained {untrained:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(TASKS))
