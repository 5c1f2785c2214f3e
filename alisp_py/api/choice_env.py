"""A partial program as a Gymnasium environment whose steps are its choices."""

from __future__ import annotations

from functools import lru_cache
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alisp_py.api.joint_numbering import JointNumbering
from alisp_py.diagnostics import ALispError, whole_number
from alisp_py.joint.stepper import REMEMBERED, Walk


class ChoiceEnv(gymnasium.Env[Any, Any]):
    """Made by `Program.as_env`.

    An action is the index of an option. The program then runs to its next choice, and the reward is the
    discounted sum of those on the way. `info` has:

    action_mask: 1 for each option that may be taken. Any other action stands for one of those, always the same.
    elapsed: the steps that the environment took, which may be none.
    discount: the program's discount to that power, by which the next value is to be multiplied.
    option: the index of the option that was taken, or None.
    choice, options: the label of the choice that is now to be made, and the text of its options.

    An episode that is truncated ends at its next choice. If another action comes first, `choice` is None, and the
    observation has only the state: no step starts from there, so its value is unknown and the step is best skipped.

    If the program acts before its first choice, the first step has one option, which takes those actions.
    """

    def __init__(self, numbering: JointNumbering, *, width: int | None = None, render_mode: str | None = None) -> None:
        self._numbering, self._walker, own = numbering, numbering.walker, numbering.task.environment
        self._environment = own.twin(render_mode=render_mode) if render_mode else own.twin()
        self._walk: Walk | None = None
        self._options = lru_cache(REMEMBERED)(attrgetter("options"))
        self.metadata, self.render_mode = dict(own.gym.metadata), render_mode
        self._width = max(numbering.width, 1 if width is None else whole_number("the width", width, 1))
        self.action_space = gymnasium.spaces.Discrete(self._width)
        sizes, spaces = numbering.sizes, gymnasium.spaces
        self.observation_space = spaces.Discrete(sizes[0]) if numbering.tabular else spaces.MultiDiscrete(sizes)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._walk = Walk(self._walker, self._environment, seed)
        return self._observation(self._walk), self._info(self._walk, 0, None)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        walk = self._walk
        if walk is None or walk.over:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        if not self.action_space.contains(action):
            raise ALispError(f"the action {action!r} is not in {self.action_space}")
        option = None
        if allowed := walk.allowed():
            option = int(action) if action in allowed else allowed[int(action) % len(allowed)]
            walk.choose(option)
        first, reward = walk.steps, 0.0
        while walk.acting:
            reward += walk.task.discount ** (walk.steps - first) * walk.act()
        info = self._info(walk, walk.steps - first, option)
        return self._observation(walk), reward, walk.terminated, walk.truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The present mask, under the name that sb3-contrib's learners look for."""
        if self._walk is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        place = self._walk.place
        if len(place.frames) > self._width:
            raise ALispError(
                f"`{place.label}` has {len(place.frames):,} options here, more than the action space's {self._width:,}",
                place.stop.end.span,
                hints=["`as_env(width=N)` makes room for N options"],
            )
        mask = np.zeros(self._width, bool)
        mask[self._walk.allowed() or 0] = True
        return mask

    def render(self) -> Any:
        return self._environment.gym.render() if self.render_mode else None

    def close(self) -> None:
        self._environment.close()

    def _observation(self, walk: Walk) -> Any:
        numbers = self._numbering.numbers(walk)
        return numbers[0] if self._numbering.tabular else np.array(numbers, np.int64)

    def _info(self, walk: Walk, elapsed: int, option: int | None) -> dict[str, Any]:
        return {
            "action_mask": self.action_masks().astype(np.int8),
            "elapsed": elapsed,
            "discount": walk.task.discount**elapsed,
            "option": option,
            "choice": walk.place.label,
            "options": list(self._options(walk.place)),
        }
