"""The HEXQ paper's four equal rooms, joined by a door in the middle of each shared wall."""

from __future__ import annotations

from collections.abc import Iterable

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import GOLD
from alisp_py.environments.worlds.grids import COMPASS, Cell, Grid, GridWorld
from alisp_py.environments.worlds.world import integer_within, probability

MAX_SIZE = 500


class Rooms(GridWorld):
    """The observation is (position, room), both numbered as one reads a page. The goal is the south-east corner."""

    def __init__(self, slip: float = 0.0, size: int = 5, render_mode: str | None = None) -> None:
        self.slip = probability("slip", slip)
        self.size = size = integer_within("size", size, 2, MAX_SIZE)
        self.goal = (2 * size - 1, 0)
        self.things = {self.goal: ("◆", GOLD)}
        along = [offset for offset in range(2 * size) if offset % size != size // 2]
        self.grid = Grid(2 * size, {(size - 1, y) for y in along}, {(x, size - 1) for x in along})
        super().__init__((size**2, 4), len(COMPASS), 4 * size**2 - 1, render_mode)

    def start(self, number: int) -> Observation:
        room, position = divmod(number, self.size**2)  # the one number left over is the goal
        return position, room

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        cells = self.grid.moves(self.cell(state), action, self.slip)
        return [(chance, self._state(*cell), -1.0, cell == self.goal) for chance, cell in cells]

    def cell(self, state: Observation) -> Cell:
        (row, column), (room_row, room_column) = divmod(state[0], self.size), divmod(state[1], 2)
        return room_column * self.size + column, (2 - room_row) * self.size - 1 - row

    def _state(self, x: int, y: int) -> Observation:
        (room_row, row), (room_column, column) = divmod(2 * self.size - 1 - y, self.size), divmod(x, self.size)
        return row * self.size + column, 2 * room_row + room_column
