"""How much faster `alisp compare` is with two jobs than with one. It needs two idle cores.

    python benchmarks/parallel.py [STEPS [ROUNDS]]

Whole commands are timed by the clock, start-up included. Their results must be the same.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from statistics import median
from typing import Any

ROUNDS = "3"
SEEDS = 4
STEPS = "2e8"


def timed(jobs: int, steps: str) -> tuple[float, Any]:
    command = [sys.executable, "-c", "from alisp_py.cli import main; main()", "compare", "taxi", "--json"]
    began = time.perf_counter()
    output = subprocess.check_output([*command, f"--seeds={SEEDS}", f"--steps={steps}", f"--jobs={jobs}"])
    return time.perf_counter() - began, json.loads(output)["runs"]


def main(steps: str = STEPS, rounds: str = ROUNDS) -> None:
    timed(1, "1000")  # fills numba's cache
    ratios = []
    for _ in range(int(rounds)):
        (one, alone), (two, together) = timed(1, steps), timed(2, steps)
        if alone != together:
            sys.exit("the results depend on the number of jobs")
        ratios.append(one / two)
        print(f"one job {one:6.1f} s   two jobs {two:6.1f} s   {ratios[-1]:.2f} x", flush=True)
    print(f"{SEEDS} runs of {steps} steps: two jobs are {median(ratios):.2f} x as fast as one")


if __name__ == "__main__":
    main(*sys.argv[1:3])
