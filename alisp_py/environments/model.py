"""What a model of an environment is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation

LARGEST_REWARD = 1e100  # so that sums and squares of rewards stay finite

Outcome = tuple[float, Observation, float, bool]  # probability, next observation, reward, terminated


class Model(Protocol):
    """An environment's dynamics over plain observations, with no time limit. It may compute them on demand."""

    start_count: int

    def starts(self) -> Iterable[tuple[float, Observation]]:
        """Each first observation, after its probability."""

    def outcomes(self, observation: Observation, action: Action) -> Sequence[Outcome]:
        """What may follow: each outcome once, and none with probability zero."""


class Steppable(Protocol):
    """What a model describes."""

    def reset(self, seed: int | None = None) -> Observation: ...
    def step(self, action: Action) -> tuple[Observation, float, bool, bool]: ...


class ModelError(Exception):
    """The reason why an environment has no model to trust."""


def merged(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """`outcomes` in their order, with equal ones added up and impossible ones left out."""
    chances: dict[tuple[Observation, float, bool], float] = {}
    for chance, observation, reward, terminated in outcomes:
        if chance:
            result = observation, reward, terminated
            chances[result] = chances.get(result, 0.0) + chance
    return [(chance, *result) for result, chance in chances.items()]
