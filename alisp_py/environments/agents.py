"""The spaces and observations of a team whose agents come and go, as PettingZoo's do."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from gymnasium import Space, spaces


class Agents(spaces.Tuple):
    """A part for each agent. Outside the boundary its elements are dicts by name, of the agents that are present."""

    def __init__(self, names: Sequence[Hashable], parts: Iterable[Space[Any]]) -> None:
        super().__init__(parts)
        self.names = names


class Departed(NamedTuple):
    """The last observation of an agent that has just left."""

    observation: Any
