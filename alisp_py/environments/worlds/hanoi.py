"""The HEXQ paper's noisy Tower of Hanoi, with its two ways to name a move."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import CHALK, GOLD, GREY, Canvas, Colour, paint, rainbow
from alisp_py.environments.worlds.world import World, integer_within, probability

GOAL_PIN = 2
MAX_DISKS = 39  # the starts are numbered in 64 bits


class Hanoi(World):
    """The observation is each disk's pin, smallest first. Action 3 * disk + pin moves that disk to that pin."""

    def __init__(self, disks: int = 7, slip: float = 0.2, render_mode: str | None = None) -> None:
        self.disks = integer_within("disks", disks, 1, MAX_DISKS)
        self.slip = probability("slip", slip)
        self._goal = (GOAL_PIN,) * self.disks
        super().__init__([3] * self.disks, self._action_count(), 3**self.disks - 1, render_mode)

    def _action_count(self) -> int:
        return 3 * self.disks

    def start(self, number: int) -> Observation:
        return tuple(number // 3**disk % 3 for disk in range(self.disks))  # the one number left over is the goal

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        disk, pin = divmod(action, 3)
        smaller, source = state[:disk], state[disk]
        if pin == source or source in smaller or pin in smaller:
            return [(1.0, state, -1.0, False)]
        third = 3 - source - pin
        landings = (1 - self.slip, pin), (self.slip, source if third in smaller else third)
        successors = [(chance, (*smaller, landing, *state[disk + 1 :])) for chance, landing in landings]
        return [(chance, successor, -1.0, successor == self._goal) for chance, successor in successors]

    def text(self) -> str:
        width = 2 * self.disks + 3

        def slot(pile: list[int], level: int) -> str:
            if level >= len(pile):
                return paint("│".center(width), GREY)
            return paint(("▆" * (2 * pile[level] + 3)).center(width), self._colour(pile[level]))

        piles = self._piles()
        rows = ["".join(slot(pile, level) for pile in piles) for level in range(self.disks, -1, -1)]
        base = "".join(paint(f" {pin} ".center(width, "━"), GOLD if pin == GOAL_PIN else GREY) for pin in range(3))
        return "\n".join([*rows, base]) + "\n"

    def picture(self) -> np.ndarray:
        canvas = Canvas(6.4, 2.8, 100)
        thickness = min(0.28, 1.9 / self.disks)
        for pin, pile in enumerate(self._piles()):
            x = 1.15 + 2.05 * pin
            canvas.line((x, 0.35), (x, 2.45), 0.07, GREY)
            canvas.box((x, 0.28), (1.95, 0.14), GOLD if pin == GOAL_PIN else CHALK, rounding=0.05)
            for level, disk in enumerate(pile):
                size = 0.3 + 1.55 * (disk + 1) / self.disks, 0.92 * thickness
                canvas.box((x, 0.37 + thickness * (level + 0.5)), size, self._colour(disk), rounding=0.4 * thickness)
        return canvas.pixels()

    def _piles(self) -> list[list[int]]:
        """Each pin's disks, from the bottom up."""
        return [[disk for disk in reversed(range(self.disks)) if self.state[disk] == pin] for pin in range(3)]

    def _colour(self, disk: int) -> Colour:
        return rainbow(disk / self.disks)


class SixActionHanoi(Hanoi):
    """An action moves the top disk from one pin to another: 0 to 1, 0 to 2, 1 to 0, 1 to 2, 2 to 0, 2 to 1."""

    MOVES = tuple(permutations(range(3), 2))

    def __init__(self, disks: int = 7, slip: float = 0.0, render_mode: str | None = None) -> None:
        super().__init__(disks, slip, render_mode)

    def _action_count(self) -> int:
        return len(self.MOVES)

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        source, pin = self.MOVES[action]
        if source not in state:
            return [(1.0, state, -1.0, False)]
        return super().transitions(state, 3 * state.index(source) + pin)
