"""The HEXQ paper's four equal rooms, joined by a door in the middle of each shared wall."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import BLUE, GOLD, paint
from alisp_py.environments.worlds.grids import Cell, grid_canvas, grid_text
from alisp_py.environments.worlds.world import COMPASS, World, headings, probability, whole_number

MAX_SIZE = 500


class Rooms(World):
    """The observation is (position, room), both numbered as one reads a page. The goal is the south-east corner."""

    def __init__(self, slip: float = 0.0, size: int = 5, render_mode: str | None = None) -> None:
        self.slip = probability("slip", slip)
        self.size = size = whole_number("size", size, 2, MAX_SIZE)
        self.goal = (2 * size - 1, 0)
        along = [offset for offset in range(2 * size) if offset % size != size // 2]
        self.east_walls, self.north_walls = {(size - 1, y) for y in along}, {(x, size - 1) for x in along}
        super().__init__((size**2, 4), len(COMPASS), 4 * size**2 - 1, render_mode)

    def start(self, number: int) -> Observation:
        room, position = divmod(number, self.size**2)  # the one number left over is the goal
        return position, room

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        cells = [(chance, self._move(*self._cell(state), way)) for chance, way in headings(action, self.slip)]
        return [(chance, self._state(*cell), -1.0, cell == self.goal) for chance, cell in cells]

    def _move(self, x: int, y: int, heading: int) -> Cell:
        dx, dy = COMPASS[heading]
        inside = 0 <= x + dx < 2 * self.size and 0 <= y + dy < 2 * self.size
        blocked = (min(x, x + dx), min(y, y + dy)) in (self.east_walls if dx else self.north_walls)
        return (x + dx, y + dy) if inside and not blocked else (x, y)

    def _cell(self, state: Observation) -> Cell:
        (row, column), (room_row, room_column) = divmod(state[0], self.size), divmod(state[1], 2)
        return room_column * self.size + column, (2 - room_row) * self.size - 1 - row

    def _state(self, x: int, y: int) -> Observation:
        (room_row, row), (room_column, column) = divmod(2 * self.size - 1 - y, self.size), divmod(x, self.size)
        return row * self.size + column, 2 * room_row + room_column

    def text(self) -> str:
        here = self._cell(self.state)
        marks = {self.goal: paint(" ◆ ", GOLD), here: paint(" ● ", BLUE)}
        return grid_text(2 * self.size, self.east_walls, self.north_walls, marks, here)

    def picture(self) -> np.ndarray:
        canvas = grid_canvas(2 * self.size, self.east_walls, self.north_walls)
        canvas.box(self.goal, (0.7, 0.7), GOLD, rounding=0.15)
        canvas.disc(self._cell(self.state), 0.3, BLUE)
        return canvas.pixels()
