"""Steps per CPU second of each learner, beside the loops that one would write by hand.

python benchmarks/speed.py
"""

from __future__ import annotations

import time
from statistics import median

from baselines import Loop, bare_loop, compiled_flat_loop, table_rl_loop, tutorial_loop

import alisp_py

ROUNDS = 5


def main() -> None:
    def learning(program: str, learner: str | None = None, **options: object) -> Loop:
        return alisp_py.load(program).learner(learner, **options).learn

    loops = {
        "tutorial loop": (tutorial_loop(), 50_000, "tutorial loop"),
        "table-rl": (table_rl_loop(), 50_000, "tutorial loop"),
        "flat Q in numba": (compiled_flat_loop(), 5_000_000, "tutorial loop"),
        "taxi, by default": (learning("taxi"), 5_000_000, "tutorial loop"),
        **{
            f"taxi, {name}": (learning("taxi", name), 5_000_000, "taxi, by default")
            for name in ("alispq", "maxq", "smdp-q", "flat-q")
        },
        "Taxi-v4, bare step": (bare_loop("Taxi-v4", 13), 200_000, "tutorial loop"),
        "Taxi-v4 as a black box": (learning("gymnasium-taxi", simulate=False), 200_000, "Taxi-v4, bare step"),
        "CartPole, bare step": (bare_loop("CartPole-v1", 500), 100_000, "tutorial loop"),
        "CartPole": (learning("cartpole"), 200_000, "CartPole, bare step"),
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
