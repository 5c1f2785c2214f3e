"""A square grid with walls: its moves, its text and its picture. North is up, and a cell's centre is at its (x, y)."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import ASPHALT, BLUE, CHALK, GREY, Canvas, Colour, paint
from alisp_py.environments.worlds.world import World

Cell = tuple[int, int]

COMPASS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # north, east, south, west
VIEW = 12  # cells; of a larger grid, the terminal shows the part around the agent
JOINTS = " ╹╺┗╻┃┏┣╸┛━┻┓┫┳╋"  # by the walls that meet there: north 1, east 2, south 4, west 8
PICTURE_WIDTH = 480
MIN_CELL_PIXELS = 2


class Grid(NamedTuple):
    """The walls are given by the cells that have one to their east, or to their north."""

    size: int
    east_walls: Set[Cell] = frozenset()
    north_walls: Set[Cell] = frozenset()

    def move(self, cell: Cell, heading: int) -> Cell:
        (x, y), (dx, dy) = cell, COMPASS[heading]
        to = x + dx, y + dy
        is_blocked = (cell if dx + dy > 0 else to) in (self.east_walls if dx else self.north_walls)
        return to if 0 <= to[0] < self.size and 0 <= to[1] < self.size and not is_blocked else cell

    def moves(self, cell: Cell, heading: int, slip: float) -> list[tuple[float, Cell]]:
        """Where a move leads, after each probability: as meant, or to either side."""
        ways = (1 - slip, heading), (slip / 2, (heading + 1) % 4), (slip / 2, (heading - 1) % 4)
        return [(chance, self.move(cell, way)) for chance, way in ways]

    def text(self, marks: Mapping[Cell, str], focus: Cell) -> str:
        """The grid with `marks`, each three columns wide, in their cells."""
        size, east_walls, north_walls = self

        def east(x: int, y: int) -> bool:
            return (x, y) in east_walls or (x in (-1, size - 1) and 0 <= y < size)

        def north(x: int, y: int) -> bool:
            return (x, y) in north_walls or (y in (-1, size - 1) and 0 <= x < size)

        def north_east_corner(x: int, y: int) -> str:
            return JOINTS[east(x, y + 1) + 2 * north(x + 1, y) + 4 * east(x, y) + 8 * north(x, y)]

        def border(y: int) -> str:
            sides = [("━━━" if north(x, y) else "   ") + north_east_corner(x, y) for x in xs]
            return north_east_corner(xs[0] - 1, y) + "".join(sides)

        def row(y: int) -> str:
            cells = [marks.get((x, y), paint(" · ", GREY)) + " ┃"[east(x, y)] for x in xs]
            return " ┃"[east(xs[0] - 1, y)] + "".join(cells)

        firsts = (max(0, min(middle - VIEW // 2, size - VIEW)) for middle in focus)
        xs, ys = (range(first, min(size, first + VIEW)) for first in firsts)
        return "".join(f"{border(y)}\n{row(y)}\n" for y in reversed(ys)) + border(ys[0] - 1) + "\n"

    def canvas(self) -> Canvas:
        """The empty grid."""
        size, east_walls, north_walls = self
        margin, low, high = 0.05 * size, -0.5, size - 0.5
        extent = size + 2 * margin
        scale = max(PICTURE_WIDTH / extent, MIN_CELL_PIXELS)
        canvas = Canvas(extent, extent, scale, (low - margin, low - margin))
        wall = max(0.08, 2 / scale)
        canvas.box(((size - 1) / 2, (size - 1) / 2), (size, size), ASPHALT)
        for between in (cell + 0.5 for cell in range(size - 1)):
            canvas.line((between, low), (between, high), 0.02, GREY, opacity=min(0.4, scale / 100))
            canvas.line((low, between), (high, between), 0.02, GREY, opacity=min(0.4, scale / 100))
        canvas.path([(low, low), (low, high), (high, high), (high, low), (low, low)], wall, CHALK)
        for x, y in sorted(east_walls):
            canvas.line((x + 0.5, y - 0.5), (x + 0.5, y + 0.5), wall, CHALK)
        for x, y in sorted(north_walls):
            canvas.line((x - 0.5, y + 0.5), (x + 0.5, y + 0.5), wall, CHALK)
        return canvas


class GridWorld(World):
    """One agent on a grid. `things` has the letter and the colour of what is in a cell."""

    grid: Grid
    things: dict[Cell, tuple[str, Colour]]

    def cell(self, state: Observation) -> Cell:
        return state[:2]

    def text(self) -> str:
        marks = {cell: paint(f" {letter} ", colour) for cell, (letter, colour) in self.things.items()}
        return self.grid.text(marks | {self.cell(self.state): paint(" ● ", BLUE)}, self.cell(self.state))

    def picture(self) -> np.ndarray:
        canvas = self.grid.canvas()
        for cell, (_, colour) in self.things.items():
            canvas.box(cell, (0.7, 0.7), colour, rounding=0.15)
        canvas.disc(self.cell(self.state), 0.3, BLUE)
        return canvas.pixels()
