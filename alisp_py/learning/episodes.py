"""A run, an episode at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from alisp_py.environments.boundary import Environment
from alisp_py.learning.kernel.layout import NEVER, STARTING
from alisp_py.learning.run import Run


class Episode(NamedTuple):
    total: float
    discounted: float
    steps: int
    truncated: bool


def play(
    run: Run,
    environment: Environment,
    watch: Callable[[int, float, bool], object] | None = None,
    seed: int | None = None,
    record: Callable[[Any, Any], None] | None = None,
    most: float = math.inf,
) -> Episode:
    """One episode. Before each step and after the last, `watch` gets the steps, the return and whether it is over.

    Just before that, `record` gets the observation and the action that answers it. It stops after `most` steps.
    """
    task, most = run.task, min(most, run.task.episode_limit)
    total, discounted, weight, steps = 0.0, 0.0, 1.0, 0
    if seed is not None:
        run.reset_seed = seed
    action = run.act(observation := run.reset(environment, may_pause=False))
    while True:
        if record:
            record(observation, action)
        if watch:
            watch(steps, total, False)
        observation, reward, terminated, truncated = environment.step(action)
        total += reward
        discounted += weight * reward
        weight *= task.discount
        steps += 1
        if terminated or truncated or steps >= most:
            if watch:
                watch(steps, total, True)
            return Episode(total, discounted, steps, not terminated)
        action = run.act(observation, reward)


def simulated_lengths(run: Run, episodes: int) -> list[int]:
    """The steps of so many episodes of a run that simulates."""
    run.set(phase=STARTING, starts=0, stop_at=NEVER)  # with no starts to draw from, it comes back after each episode
    run.answer(0)
    lengths = []
    for _ in range(episodes):
        run.answer(run.task.states.number(run.reset(run.task.environment)))
        lengths.append(run.get("episode_steps"))
    run.set(phase=STARTING, starts=run.dynamics.starts)
    return lengths
