"""The usual worlds of hierarchical learning. Each `layout` draws other walls, sites and another order of variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import product
from random import Random
from typing import Any

import gymnasium as gym

import alisp_py

State = dict[str, int]
Cell = tuple[int, int]
Outcomes = Iterable[tuple[float, State, float, bool]]  # a chance, the new values, a reward, and whether the task ends
HEADINGS = (0, 1), (1, 0), (0, -1), (-1, 0)  # the first four actions of a grid


class Variables(gym.Env):
    """It is its own model. `firsts` has the values that each variable may start with, if those are not just 0."""

    def __init__(
        self, sizes: State, actions: int, firsts: Mapping[str, Iterable[int]], rule: Callable[[State, int], Outcomes]
    ) -> None:
        self.names, self.rule, self.transition_model = list(sizes), rule, self
        self.observation_space = gym.spaces.Tuple([gym.spaces.Discrete(size) for size in sizes.values()])
        self.action_space = gym.spaces.Discrete(actions)
        self.firsts = list(product(*(firsts.get(name, [0]) for name in sizes)))
        self.start_count, self.outcomes = len(self.firsts), cache(self._outcomes)

    def starts(self) -> list[tuple[float, tuple[int, ...]]]:
        return [(1 / self.start_count, each) for each in self.firsts]

    def _outcomes(self, observation: tuple[int, ...], action: int) -> list[tuple[float, tuple[int, ...], float, bool]]:
        state, chances = dict(zip(self.names, observation, strict=True)), dict[Any, float]()
        for chance, changes, reward, ends in self.rule(state, action):
            result = tuple(map(int, (state | changes).values())), float(reward), bool(ends)
            chances[result] = chances.get(result, 0) + chance
        return [(chance, *result) for result, chance in chances.items() if chance]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[tuple[int, ...], dict]:
        super().reset(seed=seed)
        self.state = self.firsts[self.np_random.integers(self.start_count)]
        return self.state, {}

    def step(self, action: int) -> tuple[tuple[int, ...], float, bool, bool, dict]:
        outcomes, left = self.outcomes(self.state, int(action)), self.np_random.random()
        _, self.state, reward, ends = next((each for each in outcomes if (left := left - each[0]) < 0), outcomes[-1])
        return self.state, reward, ends, False, {}


def _program(random: Random, discount: float, sizes: State, *rest: Any) -> alisp_py.Program:
    names = random.sample(list(sizes), len(sizes))
    features = " ".join(f"(deffeature {name} (nth {place} (obs)))" for place, name in enumerate(names))
    text = f"(discount {discount}) {features} (defstate {' '.join(names)})"
    return alisp_py.loads(text, env=lambda: Variables({name: sizes[name] for name in names}, *rest))


class Grid:
    """A wall stands between two cells. A move slips to either side with half the chance `slip`."""

    def __init__(self, width: int, height: int, slip: float) -> None:
        self.sizes, self.slip = {"x": width, "y": height}, slip
        self.anywhere = {"x": range(width), "y": range(height)}
        self.cells, self.walls = list(product(range(width), range(height))), set[frozenset[Cell]]()

    def divide(self, random: Random, side: int) -> None:
        """Into square rooms, with one door in each wall."""
        for x, y in product(range(0, self.sizes["x"], side), range(0, self.sizes["y"], side)):
            self.walls |= {frozenset({(x - 1, y + i), (x, y + i)}) for i in random.sample(range(side), side - 1)}
            self.walls |= {frozenset({(x + i, y - 1), (x + i, y)}) for i in random.sample(range(side), side - 1)}

    def fence(self, random: Random) -> None:
        """With three short walls that run in from the top or the bottom."""
        for x in random.sample(range(1, self.sizes["x"]), 3):
            rows = random.choice([range(2), range(self.sizes["y"] - 2, self.sizes["y"])])
            self.walls |= {frozenset({(x - 1, y), (x, y)}) for y in rows}

    def moves(self, state: State, action: int) -> Iterable[tuple[float, Cell, State]]:
        here = state["x"], state["y"]
        for turn, chance in (0, 1 - self.slip), (1, self.slip / 2), (3, self.slip / 2):
            x, y = (a + b for a, b in zip(here, HEADINGS[(action + turn) % 4], strict=True))
            if x not in self.anywhere["x"] or y not in self.anywhere["y"] or frozenset({here, (x, y)}) in self.walls:
                x, y = here
            yield chance, (x, y), {"x": x, "y": y}


def four_rooms(layout: int, side: int = 5, slip: float = 1 / 3) -> alisp_py.Program:
    """After Sutton, Precup and Singh (1999): one cell of the far room pays 1."""
    random, grid = Random(layout), Grid(2 * side, 2 * side, slip)
    grid.divide(random, side)
    goal = random.randrange(side, 2 * side), random.randrange(side, 2 * side)

    def rule(state: State, action: int) -> Outcomes:
        return [(chance, moved, cell == goal, cell == goal) for chance, cell, moved in grid.moves(state, action)]

    return _program(random, 0.99, grid.sizes, 4, {"x": range(side), "y": range(2 * side)}, rule)


def office(layout: int, slip: float = 0) -> alisp_py.Program:
    """After Toro Icarte and others (2018): take coffee and mail to the desk, and never step on a plant."""
    random, grid = Random(layout), Grid(12, 9, slip)
    grid.divide(random, 3)
    centres = [(x, y) for x, y in grid.cells if x % 3 == y % 3 == 1]
    start, desk, mailroom, *others = random.sample(centres, 11)
    machines, plants = others[:2], others[2:]

    def rule(state: State, action: int) -> Outcomes:
        for chance, cell, moved in grid.moves(state, action):
            held = {"coffee": state["coffee"] or cell in machines, "mail": state["mail"] or cell == mailroom}
            wins = cell == desk and all(held.values())
            yield chance, moved | held, wins, wins or cell in plants

    return _program(random, 0.99, grid.sizes | {"coffee": 2, "mail": 2}, 4, {"x": start[:1], "y": start[1:]}, rule)


def craft(layout: int, materials: int = 6, size: int = 10, slip: float = 0) -> alisp_py.Program:
    """After Andreas, Klein and Levine (2017): gather every material, make a bridge of them, and fetch the gold."""
    random, grid = Random(layout), Grid(size, size, slip)
    workshop, gold, *cells = random.sample(grid.cells, materials + 2)
    sites = {cell: f"material-{number}" for number, cell in enumerate(cells)}

    def rule(state: State, action: int) -> Outcomes:
        here = state["x"], state["y"]
        if action < 4:
            return [(chance, moved, 0, False) for chance, _, moved in grid.moves(state, action)]
        if state["bridge"]:
            return [(1, {}, here == gold, here == gold)]
        if here == workshop and all(map(state.get, sites.values())):
            return [(1, dict.fromkeys(sites.values(), 0) | {"bridge": 1}, 0, False)]
        return [(1, {sites[here]: 1} if here in sites else {}, 0, False)]

    return _program(random, 0.99, grid.sizes | dict.fromkeys(["bridge", *sites.values()], 2), 5, grid.anywhere, rule)


def light_box(layout: int, tiers: tuple[int, ...] = (5, 3, 2, 1), grip: float = 0.9) -> alisp_py.Program:
    """After Vigorito and Barto (2010): a switch works if two lights of the tier below are on, or else puts all out."""
    random, parents, below = Random(layout), list[list[int]](), range(0)
    for count in tiers:
        parents += [random.sample(below, 2) if below else [] for _ in range(count)]
        below = range(len(parents) - count, len(parents))
    names = [f"light-{number}" for number in range(len(parents))]

    def rule(state: State, action: int) -> Outcomes:
        if not all(state[names[parent]] for parent in parents[action]):
            return [(1, dict.fromkeys(names, 0), 0, False)]
        wins = action == len(names) - 1
        return [(grip, {names[action]: 1 - state[names[action]]}, wins, wins), (1 - grip, {}, 0, False)]

    return _program(random, 0.95, dict.fromkeys(names, 2), len(names), {}, rule)


def fuel_taxi(layout: int, tank: int = 14, slip: float = 0) -> alisp_py.Program:
    """After Dietterich (2000): each move burns fuel, and to run out is dear. The last actions load, unload and fill."""
    random, grid = Random(layout), Grid(5, 5, slip)
    grid.fence(random)
    pump = 2, random.randint(1, 3)
    ranks = random.sample([cell for cell in grid.cells if cell != pump], 4)

    def rule(state: State, action: int) -> Outcomes:
        here, fuel, passenger = (state["x"], state["y"]), state["fuel"], state["passenger"]
        if action < 4 and not fuel:
            return [(1, {}, -20, True)]
        if action < 4:
            return [(chance, moved | {"fuel": fuel - 1}, -1, False) for chance, _, moved in grid.moves(state, action)]
        if action == 4 and passenger < 4 and here == ranks[passenger]:
            return [(1, {"passenger": 4}, -1, False)]
        if action == 5 and passenger == 4 and here == ranks[state["goal"]]:
            return [(1, {}, 20, True)]
        return [(1, {"fuel": tank} if here == pump else {}, -1, False) if action == 6 else (1, {}, -10, False)]

    firsts = grid.anywhere | {"passenger": range(4), "goal": range(4), "fuel": range(5, tank - 1)}
    return _program(random, 1, grid.sizes | {"passenger": 5, "goal": 4, "fuel": tank + 1}, 7, firsts, rule)


def two_passengers(layout: int, slip: float = 0) -> alisp_py.Program:
    """A taxi with room for both. Each waits at a rank, rides (4), or has arrived (5)."""
    random, grid = Random(layout), Grid(5, 5, slip)
    grid.fence(random)
    ranks = random.sample(grid.cells, 4)

    def rule(state: State, action: int) -> Outcomes:
        if action < 4:
            return [(chance, moved, -1, False) for chance, _, moved in grid.moves(state, action)]
        rank = ranks.index(here) if (here := (state["x"], state["y"])) in ranks else None
        for rider in "one", "two":
            if action == 4 and state[rider] == rank:
                return [(1, {rider: 4}, -1, False)]
            if action == 5 and (state[rider], state[f"{rider}-goal"]) == (4, rank):
                return [(1, {rider: 5}, 20, state["one"] + state["two"] == 9)]
        return [(1, {}, -10, False)]

    sizes = {"one": 6, "two": 6, "one-goal": 4, "two-goal": 4}
    return _program(random, 0.99, grid.sizes | sizes, 6, grid.anywhere | dict.fromkeys(sizes, range(4)), rule)
