"""A palette, coloured terminal text, and a canvas of smooth shapes that needs only NumPy."""

from __future__ import annotations

import colorsys
from itertools import pairwise

import numpy as np

Colour = tuple[int, int, int]
Point = tuple[float, float]

NIGHT: Colour = (24, 28, 38)
ASPHALT: Colour = (47, 54, 70)
GREY: Colour = (112, 122, 145)
CHALK: Colour = (226, 231, 240)
RED: Colour = (240, 92, 92)
GREEN: Colour = (72, 199, 130)
GOLD: Colour = (236, 200, 80)
BLUE: Colour = (84, 156, 245)


def rainbow(fraction: float) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(0.85 * fraction, 0.62, 0.95))
    return red, green, blue


def paint(text: str, colour: Colour, background: Colour | None = None) -> str:
    """`text` in the nearest of the 256 colours that every terminal has."""
    codes = f"38;5;{_terminal_colour(colour)}" + (f";1;48;5;{_terminal_colour(background)}" if background else "")
    return f"\x1b[{codes}m{text}\x1b[0m"


def _terminal_colour(colour: Colour) -> int:
    red, green, blue = (max(0, round((part - 55) / 40)) for part in colour)
    return 16 + 36 * red + 6 * green + blue


class Canvas:
    """A picture of `width` by `height` units, with `corner` at its lower left and `scale` pixels to a unit."""

    def __init__(self, width: float, height: float, scale: float, corner: Point = (0, 0)) -> None:
        self._scale = scale
        self._xs = corner[0] + (np.arange(round(width * scale)) + 0.5) / scale
        self._ys = corner[1] + (np.arange(round(height * scale)) + 0.5) / scale
        self._image = np.full((len(self._ys), len(self._xs), 3), NIGHT, np.float32)

    def box(self, centre: Point, size: Point, colour: Colour, *, rounding: float = 0, opacity: float = 1) -> None:
        region, x, y = self._around(centre, size)
        dx, dy = np.abs(x) - size[0] / 2 + rounding, np.abs(y) - size[1] / 2 + rounding
        distance = np.hypot(np.maximum(dx, 0), np.maximum(dy, 0)) + np.minimum(np.maximum(dx, dy), 0) - rounding
        self._fill(region, distance, colour, opacity)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self.box(centre, (2 * radius, 2 * radius), colour, rounding=radius)

    def line(self, start: Point, end: Point, width: float, colour: Colour, opacity: float = 1) -> None:
        dx, dy = (end[0] - start[0]) / 2, (end[1] - start[1]) / 2
        region, x, y = self._around((start[0] + dx, start[1] + dy), (2 * abs(dx) + width, 2 * abs(dy) + width))
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy), -1, 1)
        self._fill(region, np.hypot(x - along * dx, y - along * dy) - width / 2, colour, opacity)

    def path(self, points: list[Point], width: float, colour: Colour) -> None:
        for start, end in pairwise(points):
            self.line(start, end, width, colour)

    def pixels(self) -> np.ndarray:
        return self._image[::-1].round().astype(np.uint8)

    def _around(self, centre: Point, size: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pixels that a shape may touch, and their x and y measured from its centre."""
        xs, ys = self._xs - centre[0], self._ys - centre[1]
        columns, rows = (
            slice(*np.searchsorted(axis, np.array([-1, 1]) * (extent / 2 + 1 / self._scale)))
            for axis, extent in zip((xs, ys), size, strict=True)
        )
        return self._image[rows, columns], xs[None, columns], ys[rows, None]

    def _fill(self, region: np.ndarray, distance: np.ndarray, colour: Colour, opacity: float) -> None:
        """Paints where the distance to the shape's edge is negative, blending across one pixel."""
        coverage = opacity * np.clip(0.5 - distance * self._scale, 0, 1)
        region += coverage[..., None] * (np.array(colour) - region)
