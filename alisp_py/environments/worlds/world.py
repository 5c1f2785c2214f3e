"""An environment whose dynamics are written once, as a model from which `step` draws."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import gymnasium
import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model, Outcome, merged
from alisp_py.environments.observations import Observation

CACHE_SIZE = 100_000  # states and actions; a walk through a huge world must not fill the memory
RENDER_MODES = ["ansi", "rgb_array"]


class Rendered(gymnasium.Env[Observation, Any], ABC):
    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012 (Gymnasium's declaration)

    @abstractmethod
    def text(self) -> str:
        """The present state, for a terminal."""

    @abstractmethod
    def picture(self) -> np.ndarray:
        """The present state, as RGB pixels."""

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self.text() if self.render_mode == "ansi" else self.picture()


class World(Rendered):
    """A Gymnasium environment that is its own `Model`. Its starts are equally likely."""

    def __init__(self, sizes: Sequence[int], action_count: int, start_count: int, render_mode: str | None) -> None:
        self.observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(size) for size in sizes])
        self.action_space = gymnasium.spaces.Discrete(action_count)
        self.start_count, self.render_mode = start_count, checked_render_mode(render_mode)
        self.state: Observation = None
        self._cache: dict[tuple[Observation, int], Sequence[Outcome]] = {}

    @abstractmethod
    def start(self, number: int) -> Observation:
        """One of the `start_count` starts."""

    @abstractmethod
    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        """What may follow. Outcomes may repeat, or have probability zero."""

    @property
    def transition_model(self) -> Model:
        return self

    def starts(self) -> Iterable[tuple[float, Observation]]:
        return ((1 / self.start_count, self.start(number)) for number in range(self.start_count))

    def outcomes(self, observation: Observation, action: int) -> Sequence[Outcome]:
        return merged(self.transitions(observation, action))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.state = self.start(int(self.np_random.integers(self.start_count)))
        return self.state, {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        outcomes = self._cache.get((self.state, action)) or self._remember(action)
        outcome = outcomes[0]
        if len(outcomes) > 1:
            draw = self.np_random.random()
            for outcome in outcomes:
                draw -= outcome[0]
                if draw < 0:
                    break
        _, self.state, reward, terminated = outcome
        return self.state, reward, terminated, False, {}

    def _remember(self, action: int) -> Sequence[Outcome]:
        if not 0 <= action < self.action_space.n:  # type: ignore[attr-defined]
            raise ValueError(f"the action {action} is not in {self.action_space}")
        if len(self._cache) >= CACHE_SIZE:
            self._cache.clear()
        outcomes = self._cache[self.state, action] = self.outcomes(self.state, int(action))
        return outcomes


def probability(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ALispError(f"the environment's `{name}` must be a number from 0 to 1, not {value!r}")
    return float(value)


def integer_within(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ALispError(f"the environment's `{name}` must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def checked_render_mode(value: Any) -> str | None:
    if value not in (None, *RENDER_MODES):
        raise ALispError(f"the environment's `render_mode` must be ansi or rgb_array, not {value!r}")
    return value
