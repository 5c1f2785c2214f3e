"""Workers carry gold and wood to a base, after the Stratagus task of Marthi, Russell, Latham and Guestrin (2005)."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Tuple

from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import BLUE, CHALK, GOLD, GREEN, paint
from alisp_py.environments.worlds.grids import COMPASS, Cell, Grid
from alisp_py.environments.worlds.world import Rendered, checked_render_mode, integer_within

SIZE, BASE, MAX_WORKERS = 12, (6, 6), 1000
GRID = Grid(SIZE)
WORK = len(COMPASS)  # the action after the four moves
EMPTY, WOOD, GOLD_ORE = range(3)  # what a worker carries, which is also what the base pays for it
COLOURS = {EMPTY: CHALK, WOOD: GREEN, GOLD_ORE: GOLD}


class Deposit(NamedTuple):
    cell: Cell
    load: int
    chance: float  # that it yields one load in a step, however many work there


SITES = (
    Deposit((4, 6), GOLD_ORE, 0.05),
    Deposit((7, 8), WOOD, 0.7),
    Deposit((9, 4), GOLD_ORE, 0.8),
    Deposit((3, 3), WOOD, 0.8),
    Deposit((0, 11), GOLD_ORE, 0.9),
    Deposit((11, 11), WOOD, 0.9),
)


class Gathering(Rendered):
    """The observation is the number of workers who wait at each site, and then (x, y, load) for each worker."""

    def __init__(self, workers: int = 20, render_mode: str | None = None) -> None:
        self.count = integer_within("workers", workers, 1, MAX_WORKERS)
        self.render_mode = checked_render_mode(render_mode)
        self.base, self.sites, self.prices = BASE, [site.cell for site in SITES], [site.load for site in SITES]
        queues = Tuple([Discrete(self.count + 1)] * len(SITES))
        worker = Tuple([Discrete(SIZE), Discrete(SIZE), Discrete(len(COLOURS))])
        self.observation_space = Tuple([queues, *[worker] * self.count])
        self.action_space = MultiDiscrete([WORK + 1] * self.count)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.workers = [(x, y, EMPTY) for x, y in self.np_random.integers(SIZE, size=(self.count, 2)).tolist()]
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        draws = self.np_random.random(len(SITES)).tolist()
        on_offer = {site.cell: site.load for site, draw in zip(SITES, draws, strict=True) if draw < site.chance}
        actions, reward = np.asarray(action).tolist(), 0.0
        for index in self.np_random.permutation(self.count).tolist():  # so that no worker is always served first
            x, y, load = self.workers[index]
            if actions[index] != WORK:
                x, y = GRID.move((x, y), actions[index])
            elif load == EMPTY:
                load = on_offer.pop((x, y), EMPTY)
            elif (x, y) == BASE:
                reward, load = reward + load, EMPTY
            self.workers[index] = x, y, load
        return self._observation(), reward, False, False, {}

    def _observation(self) -> Observation:
        crowds = Counter(self.workers)
        return tuple([crowds[*site.cell, EMPTY] for site in SITES]), *self.workers

    def text(self) -> str:
        marks = {BASE: paint(" ⌂ ", BLUE)} | {site.cell: paint(" ◆ ", COLOURS[site.load]) for site in SITES}
        crowds = Counter(worker[:2] for worker in self.workers)
        marks |= {(x, y): paint(f"{min(crowds[x, y], 99):^3}", COLOURS[load]) for x, y, load in self.workers}
        return GRID.text(marks, BASE)

    def picture(self) -> np.ndarray:
        canvas = GRID.canvas()
        canvas.box(BASE, (0.95, 0.95), BLUE, rounding=0.15, opacity=0.6)
        for site in SITES:
            canvas.box(site.cell, (0.95, 0.95), COLOURS[site.load], rounding=0.15, opacity=0.2 + 0.4 * site.chance)
        placed = Counter[Cell]()
        for x, y, load in self.workers:
            row, column = divmod((placed[x, y] + 4) % 9, 3)  # up to nine show in a cell, the first in its middle
            placed[x, y] += 1
            canvas.disc((x + 0.3 * (column - 1), y + 0.3 * (row - 1)), 0.14, COLOURS[load])
        return canvas.pixels()
