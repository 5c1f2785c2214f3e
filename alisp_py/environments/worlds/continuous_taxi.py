"""The taxi with a position that is a pair of floats, so that no table can hold its values."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from alisp_py.environments.worlds.grids import COMPASS
from alisp_py.environments.worlds.taxi import LOAD, Taxi
from alisp_py.environments.worlds.world import RENDER_MODES

SHORTEST_MOVE = 0.5  # of a cell; the longest is a whole one


class ContinuousTaxi(gymnasium.Env[Any, Any]):
    """The observation is (x, y, pickup, dest). The map, the rules and the pictures are those of the cell it is in."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012 (Gymnasium's declaration)

    def __init__(self, render_mode: str | None = None) -> None:
        self.cells = Taxi(slip=0, render_mode=render_mode)
        coordinate = spaces.Box(0, self.cells.size, (), np.float64)
        self.observation_space = spaces.Tuple([coordinate, coordinate, spaces.Discrete(5), spaces.Discrete(4)])
        self.action_space, self.render_mode = self.cells.action_space, render_mode
        self.position = np.zeros(2)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.cells.state = self.cells.start(int(self.np_random.integers(self.cells.start_count)))
        self.position = self.cells.state[:2] + self.np_random.random(2)
        return self._observation(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        before = self.cells.state
        after, reward, terminated, _, _ = self.cells.step(action)
        if action < LOAD:
            position = self.position + self.np_random.uniform(SHORTEST_MOVE, 1) * np.array(COMPASS[action])
            cell = tuple(np.floor(position))
            if cell == before[:2]:
                self.cells.state = before
            if cell in (before[:2], after[:2]):  # otherwise a wall is in the way
                self.position = position
        return self._observation(), reward, terminated, False, {}

    def render(self) -> Any:
        return self.cells.render()

    def _observation(self) -> tuple[Any, ...]:
        return np.array(self.position[0]), np.array(self.position[1]), *self.cells.state[2:]
