"""Dietterich's taxi, and the ALisp paper's extension in which the passenger has yet to appear."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.grids import Grid
from alisp_py.environments.worlds.taxi_pictures import Scene, taxi_picture, taxi_text
from alisp_py.environments.worlds.world import World, integer_within, probability

R, G, Y, B, IN_TAXI, NOBODY = range(6)  # the values of pickup and dest
LOAD, UNLOAD, WAIT = 4, 5, 6  # the actions after the four moves
STEP, DELIVERY, BLUNDER = -1.0, 20.0, -10.0
MAX_SIZE = 1000


class Taxi(World):
    """The observation is (x, y, pickup, dest). A larger `size` stretches the same map."""

    def __init__(self, slip: float = 0.2, size: int = 5, render_mode: str | None = None) -> None:
        self.slip = probability("slip", slip)
        self.size = size = integer_within("size", size, 5, MAX_SIZE)
        one, two, three = (fifths * size // 5 for fifths in (1, 2, 3))
        self.ranks = ((0, size - 1), (size - 1, size - 1), (0, 0), (three, 0))
        walls = {(two - 1, y) for y in range(three, size)} | {(x - 1, y) for x in (one, three) for y in range(two)}
        self.grid = Grid(size, east_walls=walls)
        super().__init__(*self._dimensions(), render_mode)

    def _dimensions(self) -> tuple[tuple[int, ...], int, int]:
        """The size of each state variable, the number of actions and the number of starts."""
        return (self.size, self.size, 5, 4), 6, 16 * self.size**2

    def start(self, number: int) -> Observation:
        cell, trip = divmod(number, 16)
        return *divmod(cell, self.size), *divmod(trip, 4)

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        cell, pickup, dest = state[:2], state[2], state[3]
        if action < LOAD:
            return [(chance, to + state[2:], STEP, False) for chance, to in self.grid.moves(cell, action, self.slip)]
        if action == LOAD and pickup < IN_TAXI and cell == self.ranks[pickup]:
            return [(1.0, (*cell, IN_TAXI, *state[3:]), STEP, False)]
        if action == UNLOAD and pickup == IN_TAXI and cell == self.ranks[dest]:
            return [(1.0, (*cell, dest, *state[3:]), STEP + DELIVERY, True)]
        return [(1.0, state, STEP + BLUNDER, False)]

    def scene(self) -> Scene:
        x, y, pickup, dest = self.state[:4]
        waiting, bound_for = (rank if rank < IN_TAXI else None for rank in (pickup, dest))
        return Scene(self.grid, self.ranks, (x, y), waiting, pickup == IN_TAXI, bound_for)

    def text(self) -> str:
        return taxi_text(self.scene())

    def picture(self) -> np.ndarray:
        return taxi_picture(self.scene())


class ExtendedTaxi(Taxi):
    """The observation is (x, y, pickup, dest, time). The passenger appears at the first `wait`."""

    USUAL_RANK = (R, G)  # in the morning, and in the afternoon

    def _dimensions(self) -> tuple[tuple[int, ...], int, int]:
        return (self.size, self.size, 6, 6, 2), 7, 2 * self.size**2

    def start(self, number: int) -> Observation:
        cell, time = divmod(number, 2)
        return *divmod(cell, self.size), NOBODY, NOBODY, time

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        x, y, pickup, _, time = state
        if action != WAIT:
            return super().transitions(state, action)
        if pickup != NOBODY:
            return [(1.0, state, STEP, False)]
        return [
            ((0.85 if rank == self.USUAL_RANK[time] else 0.05) / 4, (x, y, rank, dest, time), STEP, False)
            for rank in (R, G, Y, B)
            for dest in (R, G, Y, B)
        ]

    def scene(self) -> Scene:
        return super().scene()._replace(time=("morning", "afternoon")[self.state[4]])
