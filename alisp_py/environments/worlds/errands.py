"""Two grids that pay only when a chain of errands is done."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.drawing import GOLD, GREEN, GREY, RED
from alisp_py.environments.worlds.grids import COMPASS, Cell, Grid, GridWorld
from alisp_py.environments.worlds.world import integer_within, probability

MAX_SIZE = 100


class Errands(GridWorld):
    """The observation is x, y and some flags."""

    def __init__(self, grid: Grid, flags: int, actions: int, starts: list[Cell], slip: float, mode: str | None) -> None:
        self.grid, self.size, self.flags, self.start_cells = grid, grid.size, flags, starts
        self.slip = probability("slip", slip)
        super().__init__((grid.size, grid.size, *[2] * flags), actions, len(starts), mode)

    @abstractmethod
    def effect(self, cell: Cell, flags: list[int], action: int) -> tuple[list[int], float, bool]:
        """The flags, the reward and whether the task ends, once an action has led to a cell."""

    def start(self, number: int) -> Observation:
        return *self.start_cells[number], *[0] * self.flags

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        x, y, *flags = state
        cells = self.grid.moves((x, y), action, self.slip) if action < len(COMPASS) else [(1.0, (x, y))]
        for chance, cell in cells:
            after, reward, ends = self.effect(cell, flags, action)
            yield chance, (*cell, *after), reward, ends


class Office(Errands):
    """After Toro Icarte and others (2018): bring coffee and mail to the desk, and never step on a plant.

    There are nine rooms of 3x3 cells. The observation is (x, y, coffee, mail).
    """

    MACHINES, MAILROOM, DESK, PLANTS = ((1, 7), (7, 0)), (8, 8), (4, 4), ((4, 1), (1, 4), (7, 4), (4, 7))
    EAST_WALLS = frozenset((x, y) for x in (2, 5) for y in range(9) if y not in (1, 7))
    NORTH_WALLS = frozenset((x, y) for y in (2, 5) for x in range(9) if x not in (1, 7) and (x, y) != (4, 5))

    def __init__(self, slip: float = 0.0, render_mode: str | None = None) -> None:
        self.things = dict.fromkeys(self.MACHINES, ("c", RED)) | dict.fromkeys(self.PLANTS, ("*", GREEN))
        self.things |= {self.MAILROOM: ("m", GREY), self.DESK: ("◆", GOLD)}
        super().__init__(Grid(9, self.EAST_WALLS, self.NORTH_WALLS), 2, len(COMPASS), [(0, 0)], slip, render_mode)

    def effect(self, cell: Cell, flags: list[int], action: int) -> tuple[list[int], float, bool]:
        coffee, mail = flags[0] | (cell in self.MACHINES), flags[1] | (cell == self.MAILROOM)
        is_done = cell == self.DESK and coffee + mail == 2
        return [coffee, mail], float(is_done), is_done or cell in self.PLANTS


class Craft(Errands):
    """After Andreas, Klein and Levine (2017): gather the materials, make a bridge of them, and fetch the gold.

    The observation is (x, y, bridge, then each material). The last action uses whatever is in the cell.
    """

    SITES = (0.1, 0.8), (0.9, 0.2), (0.3, 0.0), (0.6, 1.0), (0.0, 0.3), (1.0, 0.6)  # as shares of the grid's side

    def __init__(self, materials: int = 3, size: int = 10, slip: float = 0.0, render_mode: str | None = None) -> None:
        materials = integer_within("materials", materials, 1, len(self.SITES))
        size = integer_within("size", size, 5, MAX_SIZE)
        self.sites = [(round(x * (size - 1)), round(y * (size - 1))) for x, y in self.SITES[:materials]]
        self.workshop, self.gold = (size // 2, size // 2), (size - 1, size - 1)
        self.things = {cell: (str(number), GREEN) for number, cell in enumerate(self.sites, 1)}
        self.things |= {self.workshop: ("w", RED), self.gold: ("◆", GOLD)}
        cells = [(x, y) for x in range(size) for y in range(size)]
        super().__init__(Grid(size), 1 + materials, len(COMPASS) + 1, cells, slip, render_mode)

    def effect(self, cell: Cell, flags: list[int], action: int) -> tuple[list[int], float, bool]:
        bridge, *held = flags
        if action < len(COMPASS):
            return flags, 0.0, False
        if bridge:
            return flags, float(cell == self.gold), cell == self.gold
        if cell == self.workshop and all(held):
            return [1, *[0] * len(held)], 0.0, False
        return [0, *(has | (cell == site) for has, site in zip(held, self.sites, strict=True))], 0.0, False
