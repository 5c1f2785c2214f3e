"""A program's environment as a black box over the variables of its state."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from alisp_py import ALispError, Program
from alisp_py.environments.action_masks import Masked, unmasked

MOST_VARIABLES = 64
MOST_FRACTIONS = 200  # values of one variable that are not whole; more means that it is continuous
LARGEST_REWARD = 1e100  # so that squares and sums of rewards stay finite
REMEMBERED = 100_000  # observations

Values = tuple[Hashable, ...]
Reading = tuple[Values, frozenset[int]]  # the state's values, and the actions that are illegal there


class EnvironmentFault(ALispError):
    """The environment failed in `reset` or `step`. What it did before that is still good."""


class World:
    """Its actions count from 0."""

    def __init__(self, program: Program) -> None:
        self.program, self.environment, self.episode_limit = program, program.environment, program.episode_limit
        self.action_count = len(self.environment.actions)
        if not 0 < (count := len(program.state_names)) <= MOST_VARIABLES:
            raise ALispError(
                f"discovery needs a state of 1 to {MOST_VARIABLES} variables, and this one has {count}",
                hints=["name what matters with `deffeature`, and list those features in a `defstate`"],
            )
        # Each one's name, and the Lisp that reads it.
        self.variables = [
            (name if form == f"({name})" else f"obs-{index}", form)
            for index, (name, form) in enumerate(zip(program.state_names, program.state_forms, strict=True))
        ]
        self.episode_steps = self._truncated_at = 0
        self._fractions: list[set[float]] = [set() for _ in self.variables]
        self._values = self._read if self.environment.continuous else lru_cache(REMEMBERED)(self._read)

    @property
    def time_limit(self) -> int | None:
        """The longest episode that the environment has truncated by itself, or else the declared limit, if any."""
        return self._truncated_at or (self.episode_limit if self.program.task.time_limited else None)

    def reset(self, seed: int | None) -> Reading:
        self.episode_steps = 0
        try:
            observation = self.environment.reset(seed)
        except ALispError as error:
            raise EnvironmentFault.of(error.diagnostics) from error
        return self._values(observation)

    def step(self, action: int) -> tuple[Reading, float, bool, bool]:
        """The next state, the reward, and whether the episode is terminated or truncated."""
        try:
            observation, reward, ended, truncated = self.environment.step(self.environment.actions[action])
        except ALispError as error:
            raise EnvironmentFault.of(error.diagnostics) from error
        if abs(reward) > LARGEST_REWARD:
            message = f"`{self.environment.name}` gave the reward {reward:g}, which is too large to compute with"
            raise ALispError(message, hints=[f"scale the rewards to within {LARGEST_REWARD:g}"])
        self.episode_steps += 1
        if truncated and not ended:
            self._truncated_at = max(self._truncated_at, self.episode_steps)
        return self._values(observation), reward, ended, truncated or self.episode_steps == self.episode_limit

    def _read(self, observation: Any) -> Reading:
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
        ruled_out = observation.illegal if type(observation) is Masked else ()
        missing = self.environment.illegal_in_model(unmasked(observation))
        if not (ruled_out or missing):
            return values, frozenset()
        illegal = [index for index, each in enumerate(self.environment.actions) if each in ruled_out or each in missing]
        return values, frozenset(illegal if len(illegal) < self.action_count else ())
