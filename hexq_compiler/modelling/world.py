"""A program's environment as a black box over the variables of its state."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from alisp_py import ALispError, Program

MOST_VARIABLES = 64
MOST_FRACTIONS = 200  # values of one variable that are not whole; more means that it is continuous
REPORT_EVERY = 1000  # steps
REMEMBERED = 500_000  # observations


class World:
    def __init__(self, program: Program, callback: Callable[[int], object] | None) -> None:
        self.program, self.environment, self.callback = program, program.environment, callback
        program.task.states.require_discrete()
        if not 0 < (count := len(program.state_names)) <= MOST_VARIABLES:
            raise ALispError(
                f"discovery needs a state of 1 to {MOST_VARIABLES} variables, and this one has {count}",
                hints=["name what matters with `deffeature`, and list those features in a `defstate`"],
            )
        self.action_count, self.variable_count = len(self.environment.actions), count
        self._steps = self._all_steps = 0
        self._fractions: list[set[float]] = [set() for _ in range(count)]
        self._values = self._read if self.environment.continuous else lru_cache(REMEMBERED)(self._read)

    def _read(self, observation: Any) -> tuple[Hashable, ...]:
        if not self.environment.continuous:
            self.environment.check(observation)
        values = self.program.state_of(observation)
        for index, value in enumerate(values):
            if isinstance(value, float) and value % 1:
                self._fractions[index].add(value)
                if len(self._fractions[index]) > MOST_FRACTIONS:
                    raise ALispError(
                        f"`{self.program.state_names[index]}` is continuous, and discovery needs discrete variables",
                        hints=["(bucket X LOW HIGH N) makes a number discrete: declare that in `defstate` instead"],
                    )
        return values

    def reset(self, seed: int | None) -> tuple[Hashable, ...]:
        self._steps = 0
        return self._values(self.environment.reset(seed))

    def step(self, action: int) -> tuple[tuple[Hashable, ...], float, bool, bool]:
        observation, reward, ended, truncated = self.environment.step(self.environment.actions[action])
        self._steps += 1
        self._all_steps += 1
        if self.callback and not self._all_steps % REPORT_EVERY:
            self.callback(self._all_steps)
        return self._values(observation), reward, ended, truncated or self._steps >= self.program.task.episode_limit
