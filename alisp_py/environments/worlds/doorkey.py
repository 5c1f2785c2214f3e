"""MiniGrid's DoorKey, observed as features and with a cost per step."""

from __future__ import annotations

from typing import Any

from gymnasium import spaces

from alisp_py.diagnostics import import_extra
from alisp_py.environments.worlds.drawing import GOLD, GREEN, GREY, RED, paint
from alisp_py.environments.worlds.grids import Grid
from alisp_py.environments.worlds.world import RENDER_MODES, checked_render_mode, integer_within

minigrid: Any = import_extra("minigrid.envs", "minigrid")

SIGHTS = (None, "wall", "key", "door", "goal")  # the values of `ahead`
MARKS = {"wall": paint("███", GREY), "key": paint("o━┓", GOLD), "door": paint("▐█▌", GOLD), "goal": paint(" ◆ ", GREEN)}
MAX_SIZE = 100


class DoorKey(minigrid.DoorKeyEnv):
    """Fetch the key, open the door, reach the goal. The actions are left, right, forward, pickup and toggle."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012 (Gymnasium's declaration)

    def __init__(self, size: int = 8, max_steps: int | None = None, render_mode: str | None = None) -> None:
        size = integer_within("size", size, 5, MAX_SIZE)
        if max_steps is not None:
            max_steps = integer_within("max_steps", max_steps, 1, 10**9)
        super().__init__(size, max_steps, render_mode=checked_render_mode(render_mode), highlight=False)
        actions = self.actions
        self._useful_actions = (actions.left, actions.right, actions.forward, actions.pickup, actions.toggle)
        self.action_space = spaces.Discrete(len(self._useful_actions))
        sizes = dict.fromkeys(("x", "y", "key_x", "key_y", "door_x", "door_y", "goal_x", "goal_y"), size)
        sizes |= {"direction": 4, "ahead": len(SIGHTS), "carrying": 2, "door_open": 2}
        self.observation_space = spaces.Dict({key: spaces.Discrete(count) for key, count in sizes.items()})

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        things = {thing.type: thing for thing in self.grid.grid if thing}
        self._key, self._door, self._goal = things["key"], things["door"], things["goal"]

    def gen_obs(self) -> dict[str, int]:
        """Replaces MiniGrid's image, which takes most of the time of a step."""
        ahead = self.grid.get(*self.front_pos)
        x, y = self.agent_pos
        key_x, key_y = (0, 0) if self.carrying else self._key.cur_pos
        (door_x, door_y), (goal_x, goal_y) = self._door.cur_pos, self._goal.cur_pos
        return {
            "x": x,
            "y": y,
            "direction": self.agent_dir,
            "ahead": SIGHTS.index(ahead and ahead.type),
            "key_x": key_x,
            "key_y": key_y,
            "carrying": int(self.carrying is not None),
            "door_x": door_x,
            "door_y": door_y,
            "door_open": int(self._door.is_open),
            "goal_x": goal_x,
            "goal_y": goal_y,
        }

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = super().step(self._useful_actions[action])
        return observation, -1.0, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode != "ansi":
            return super().render()
        inside = range(1, self.width - 1)  # the grid's own frame stands for the outer wall
        marks = {(x, y): MARKS[thing.type] for x in inside for y in inside if (thing := self.grid.get(x, y))}
        if self._door.is_open:
            marks[self._door.cur_pos] = paint("▏ ▕", GOLD)
        x, y = self.agent_pos
        marks[x, y] = paint(f" {'▶▼◀▲'[self.agent_dir]} ", GOLD if self.carrying else RED)
        north_up = {(column - 1, inside[-1] - row): mark for (column, row), mark in marks.items()}
        return Grid(len(inside)).text(north_up, (x - 1, inside[-1] - y))
