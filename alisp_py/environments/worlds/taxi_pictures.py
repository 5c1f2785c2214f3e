"""What the taxi worlds look like."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alisp_py.environments.worlds.drawing import BLUE, CHALK, GOLD, GREEN, NIGHT, RED, Canvas, Colour, Point, paint
from alisp_py.environments.worlds.grids import Cell, Grid

RANK_NAMES = "RGYB"
RANK_COLOURS = (RED, GREEN, GOLD, BLUE)
CAB: Colour = (255, 190, 20)
GLASS: Colour = (176, 220, 245)
SKIN: Colour = (245, 205, 170)

# The pen strokes of each rank's letter, in a box from (-2, -3) to (2, 3).
_BOWL: list[Point] = [(-2, -3), (-2, 3), (0.8, 3), (1.8, 2.2), (1.8, 0.9), (0.8, 0.1), (-2, 0.1)]
LETTERS: tuple[list[list[Point]], ...] = (
    [_BOWL, [(0.2, 0.1), (2, -3)]],
    [[(2, 2.2), (1, 3), (-0.8, 3), (-2, 1.6), (-2, -1.6), (-0.8, -3), (1, -3), (2, -2), (2, -0.3), (0.4, -0.3)]],
    [[(-2, 3), (0, -0.2), (2, 3)], [(0, -0.2), (0, -3)]],
    [_BOWL, [(0.8, 0.1), (2, -0.8), (2, -2.1), (1, -3), (-2, -3)]],
)


class Scene(NamedTuple):
    grid: Grid
    ranks: Sequence[Cell]
    taxi: Cell
    waiting_at: int | None  # the rank where the passenger stands
    aboard: bool
    destination: int | None
    time: str | None = None


def taxi_text(scene: Scene) -> str:
    marks = {}
    for rank, cell in enumerate(scene.ranks):
        passenger, flag = "☺" if rank == scene.waiting_at else " ", "⚑" if rank == scene.destination else " "
        marks[cell] = paint(passenger + RANK_NAMES[rank] + flag, NIGHT, RANK_COLOURS[rank])
    meeting = scene.waiting_at is not None and scene.ranks[scene.waiting_at] == scene.taxi
    cab = paint("☺" if scene.aboard else "T", NIGHT, CAB)
    marks[scene.taxi] = ("☺" if meeting else paint("▟", CAB)) + cab + paint("▙", CAB)
    return scene.grid.text(marks, scene.taxi) + _caption(scene) + "\n"


def _caption(scene: Scene) -> str:
    def name(rank: int) -> str:
        return paint(RANK_NAMES[rank], RANK_COLOURS[rank])

    if scene.destination is None:
        trip = "no passenger yet"
    else:
        where = "aboard" if scene.waiting_at is None else f"at {name(scene.waiting_at)}"
        trip = f"☺ {where}, ⚑ at {name(scene.destination)}"
    return f" {trip}\n {scene.time}" if scene.time else f" {trip}"


def taxi_picture(scene: Scene) -> np.ndarray:
    canvas = scene.grid.canvas()
    zoom = max(1, scene.grid.size / 16)  # on a large map, figures outgrow their cells so as to stay visible
    for rank, cell in enumerate(scene.ranks):
        _draw_rank(Pen(canvas, cell, zoom), rank, flagged=rank == scene.destination)
    if scene.time:
        side = scene.grid.size - 1 if scene.time == "morning" else 0  # the sun is in the east, or in the west
        _draw_sun(Pen(canvas, (side, scene.grid.size // 2), zoom))
    _draw_taxi(Pen(canvas, scene.taxi, zoom), occupied=scene.aboard)
    if scene.waiting_at is not None:
        _draw_passenger(Pen(canvas, scene.ranks[scene.waiting_at], zoom))
    return canvas.pixels()


class Pen(NamedTuple):
    """Draws in hundredths of a cell, measured from its centre."""

    canvas: Canvas
    cell: Cell
    zoom: float

    def box(self, x: float, y: float, width: float, height: float, colour: Colour, rounding: float = 0) -> None:
        unit = self.zoom / 100
        self.canvas.box(self._point(x, y), (width * unit, height * unit), colour, rounding=rounding * unit)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self.canvas.disc(self._point(x, y), radius * self.zoom / 100, colour)

    def path(self, points: Sequence[Point], width: float, colour: Colour) -> None:
        self.canvas.path([self._point(*point) for point in points], width * self.zoom / 100, colour)

    def _point(self, x: float, y: float) -> Point:
        return self.cell[0] + x * self.zoom / 100, self.cell[1] + y * self.zoom / 100


def _draw_rank(pen: Pen, rank: int, *, flagged: bool) -> None:
    colour = RANK_COLOURS[rank]
    red, green, blue = ((part + 2 * dark) // 3 for part, dark in zip(colour, NIGHT, strict=True))
    pen.box(0, 0, 82, 82, colour, 12)
    pen.box(0, 0, 76, 76, (red, green, blue), 9)
    for stroke in LETTERS[rank]:
        pen.path([(5 * x, 5 * y) for x, y in stroke], 6, colour)
    if flagged:
        pen.path([(20, 8), (20, 42)], 3, CHALK)
        for column, row in np.ndindex(4, 3):
            pen.box(24 + 5.5 * column, 39.5 - 5.5 * row, 5.7, 5.7, NIGHT if (column + row) % 2 else CHALK)


def _draw_taxi(pen: Pen, *, occupied: bool) -> None:
    pen.box(0, -6, 82, 30, NIGHT, 11)  # an outline sets the cab off from a rank beneath it
    pen.box(-2, 10, 52, 36, NIGHT, 14)
    pen.box(-2, 28, 16, 9, CHALK, 3)
    pen.box(-2, 10, 46, 30, CAB, 11)
    pen.box(-2, 11, 37, 20, GLASS, 7)
    if occupied:
        pen.disc(-11, 12, 6, SKIN)
        pen.box(-11, 17, 12, 5, NIGHT, 2.5)
    pen.box(0, 11, 3, 22, CAB)
    pen.box(0, -6, 76, 24, CAB, 8)
    for column in range(10):
        pen.box(4.5 * column - 21, -1 - 4.5 * (column % 2), 4.5, 4.5, NIGHT)
    pen.box(35, -2, 6, 6, CHALK, 2)
    pen.box(-36, -2, 4, 6, RED, 2)
    for x in (-21, 21):
        pen.disc(x, -19, 10, NIGHT)
        pen.disc(x, -19, 4.5, CHALK)


def _draw_passenger(pen: Pen) -> None:
    limbs: list[list[Point]] = [[(-31, -6), (-27, 9), (-23, -6)], [(-35, 12), (-27, 21), (-19, 24), (-15, 33)]]
    for extra, clothes, skin in ((4, NIGHT, NIGHT), (0, CHALK, SKIN)):  # the outline first
        for limb in limbs:
            pen.path(limb, 4.5 + extra, clothes)
        pen.path([(-27, 10), (-27, 19)], 10 + extra, clothes)
        pen.disc(-27, 32, 6.5 + extra / 2, skin)


def _draw_sun(pen: Pen) -> None:
    pen.disc(0, 24, 8, GOLD)
    for angle in np.arange(8) * np.pi / 4:
        pen.path([(radius * np.cos(angle), 24 + radius * np.sin(angle)) for radius in (13, 17)], 3, GOLD)
