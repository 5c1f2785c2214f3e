"""What a step costs above the environment's own, in time and in memory, when every observation is new.

python benchmarks/floats.py
"""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import alisp_py

ROUNDS, EPISODES, LENGTH = 50, 10, 500
PROGRAMS = {
    "a choice": "(action (list (choose push '(-1.0 0.0 1.0))))",
    "a test of a float": "(action (if (< (second (obs)) 0) '(-1.0) '(1.0)))",
    "a computed action": "(action (list (- (* 2 (first (obs))) (second (obs)))))",
    "a counter": "(loop for clock from 0 do (action (list (sin (+ clock (first (obs)))))))",
    "a choice of computed actions": "(action (list (* (choose gain '(1 2 3)) (first (obs)))))",
    "a test before a choice": "(action (if (< (first (obs)) 2) (list (choose push '(-1.0 0.0 1.0))) '(1.0)))",
    "floats in an annotation": "((action (list (choose push '(-1.0 0.0 1.0)))) :depends-on '((first (obs))))",
    "an action in a subroutine": "(call push-by (choose gain '(1 2 3)))",
    "a float in a variable": "(let ((seen (first (obs)))) (action (list (* (choose gain '(1 2 3)) seen))))",
    "a float as an argument": "(call push-with (* (choose gain '(1 2 3)) (first (obs))))",
    "a float held for three steps": "(call hold (* (choose gain '(1 2 3)) (first (obs))))",
    "a float from the step before": """(let ((now (first (obs))))
        (action (list (* (choose gain '(1 2 3)) (- now *before*)))) (setq *before* now))""",
    "a float through two choices": "(action (list (+ (* (first (obs)) (choose gain '(1 2 3))) (choose bias '(0 1)))))",
}
SUBROUTINES = """(defun push-by (gain) (action (list (* gain (first (obs))))))
                 (defun push-with (force) (action (list force)))
                 (defun hold (force) (dotimes (i 3) (action (list force))))"""


class Noise(gymnasium.Env[Any, Any]):
    """Its step takes almost no time, so the difference is measured well."""

    observation_space, action_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,)), gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.observations = iter(self.np_random.standard_normal((LENGTH + 1, 4), np.float32))
        return next(self.observations), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        return next(self.observations), 0.0, False, False, {}


def bare(episodes: int) -> None:
    environment = Noise()
    for _ in range(episodes):
        environment.reset()
        for _ in range(LENGTH):
            environment.step(np.array([0.0], np.float32))


def microseconds(play: Callable[[int], object]) -> float:
    began = time.process_time()
    play(2)
    return (time.process_time() - began) / (2 * LENGTH) * 1e6


def bytes_kept(play: Callable[[int], object]) -> float:
    """By how much the peak grows, for each step of a second, longer run."""
    tracemalloc.start()
    play(EPISODES)
    before = tracemalloc.get_traced_memory()[1]
    play(3 * EPISODES)
    after = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (after - before) / (3 * EPISODES * LENGTH)


def main() -> None:
    plays: dict[tuple[str, str], Callable[[int], object]] = {("", "bare"): bare}
    for name, body in PROGRAMS.items():
        text = f"(defun root () {body}) {SUBROUTINES} {'(defvar *before* 0.0)' if '*before*' in body else ''}"
        program = alisp_py.loads(text, env=Noise, episode_limit=LENGTH)
        plays[name, "untrained"] = program.agent().play
        if "choose" in body:
            plays[name, "network"] = program.agent(program.train(100).policy).play
    # Other work on the machine only ever adds time, so the programs take turns and the least counts.
    rounds = [{key: microseconds(play) for key, play in plays.items()} for _ in range(ROUNDS)]
    least = {key: min(each[key] for each in rounds) for key in plays}
    above = {key: f"{value - least['', 'bare']:.1f}" for key, value in least.items()}
    print(f"{'µs above the bare step':<32}{'untrained':>10}{'network':>10}{'bytes kept a step':>20}")
    for name in PROGRAMS:
        kept = bytes_kept(plays[name, "untrained"])
        print(f"{name:<32}{above[name, 'untrained']:>10}{above.get((name, 'network'), ''):>10}{kept:20.0f}", flush=True)


if __name__ == "__main__":
    main()
