"""A partial program as a Gymnasium environment whose steps are its choices."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from numpy.typing import NDArray

from alisp_py.api.choice_spaces import ChoiceSpaces
from alisp_py.diagnostics import ALispError, whole_number
from alisp_py.environments.wrappers import layers
from alisp_py.joint.stepper import Position, Rollout
from alisp_py.joint.task import exclusive

NO_OPTION = -1  # not None, as a vector environment types each key of `info` by its first value


class _Recorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Passes on the options of `reset`, and keeps what the boundary would convert or merge."""

    options: dict[str, Any] | None = None
    observation: Any = None
    truncated = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, **({} if self.options is None else {"options": self.options}))
        self.observation = result[0]
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.observation, self.truncated = result[0], result[3]
        return result

    @property
    def may_go_on(self) -> bool:
        """Whether nothing but a limit on time has ended the episode."""
        limits = [layer for layer in layers(self) if isinstance(layer, gymnasium.wrappers.TimeLimit)]
        return not self.truncated or any((each._elapsed_steps or 0) >= each._max_episode_steps for each in limits)


class ChoiceEnv(gymnasium.Env[Any, Any]):
    """Made by `Program.as_env`.

    An action is the index of an option. The program then runs to its next choice, and the reward is the
    discounted sum of those on the way. `info` has:

    action_mask: 1 for each option that may be taken. Any other action stands for one of those, always the same.
    elapsed: the steps that the environment took, which may be none.
    discount: the program's discount to that power, by which the next value is to be multiplied.
    option: the index of the option that was taken, or -1.
    choice, options: the label of the choice that is now to be made, and the text of its options.

    A truncated episode ends at a choice, so that a learner has a value to bootstrap from.
    If the program acts before its first choice, the first step has one option, which takes those actions.
    """

    def __init__(
        self, spaces: ChoiceSpaces, remake: Callable[[], ChoiceEnv], width: int | None, render_mode: str | None
    ) -> None:
        own = spaces.task.environment
        self.task, self._spaces, self._remake = spaces.task, spaces, remake
        twin = own.twin(render_mode)
        self._recorder = _Recorder(twin.gym)
        self._environment = twin.around(self._recorder)
        self._rollout: Rollout | None = None
        self._options = spaces.stepper.cached(attrgetter("options"))
        self.metadata, self.render_mode = dict(own.gym.metadata), render_mode
        self._width = max(spaces.width, 1 if width is None else whole_number("the width", width, 1))
        self.action_space, self.observation_space = gymnasium.spaces.Discrete(self._width), spaces.observation_space

    def __reduce__(self) -> Any:
        """A copy loads the program afresh, and must be reset."""
        return _remade, (cloudpickle.dumps(self._remake),)

    @exclusive
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._recorder.options = options
        self._rollout = Rollout(self._spaces.stepper, self._environment, seed)
        return self._observe(self._rollout), self._info(self._rollout, 0, NO_OPTION)

    @exclusive
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rollout = self._rollout
        if rollout is None or rollout.over:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        if not self.action_space.contains(action):
            raise ALispError(f"the action {action!r} is not in {self.action_space}")
        option, began, raw = NO_OPTION, rollout.position, self._recorder.observation
        if allowed := rollout.allowed():
            option = int(action) if action in allowed else allowed[int(action) % len(allowed)]
            rollout.choose(option)
        rewards = []
        while rollout.acting:
            rewards.append(rollout.act())
        if rollout.truncated and not rollout.position.frames and allowed:
            rewards += self._finish_option(rollout, began, raw)
        reward = float(sum(each * rollout.task.discount**time for time, each in enumerate(rewards)))
        info = self._info(rollout, len(rewards), option)
        return self._observe(rollout), reward, rollout.terminated, rollout.truncated, info

    @exclusive
    def action_masks(self) -> NDArray[np.bool_]:
        """The present mask, under the name that sb3-contrib's learners look for."""
        if self._rollout is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        position = self._rollout.position
        if len(position.frames) > self._width:
            raise ALispError(
                f"`{position.label}` has {len(position.frames):,} options here, "
                f"more than the action space's {self._width:,}",
                position.stop.end.span,
                hints=["`as_env(width=N)` makes room for N options"],
            )
        mask = np.zeros(self._width, bool)
        mask[self._rollout.allowed() or 0] = True
        return mask

    def render(self) -> Any:
        return self._recorder.render() if self.render_mode else None

    def close(self) -> None:
        self._environment.close()

    def _finish_option(self, rollout: Rollout, began: Position, raw: Any) -> list[float]:
        """Runs an option on past the time limit, and gives those rewards. No step starts in mid-option to value it.

        If it cannot go on, or takes as long again, the episode ends at the choice where the option began.
        """
        rewards: list[float] = []
        with suppress(ALispError):  # an environment need not work past its limit
            while self._recorder.may_go_on and len(rewards) < rollout.task.episode_limit:
                rewards.append(rollout.act())
                if rollout.terminated or rollout.position.frames:
                    rollout.truncated = not rollout.terminated
                    return rewards
        rollout.position, self._recorder.observation = began, raw
        return []

    def _observe(self, rollout: Rollout) -> Any:
        return self._spaces.observe(None if rollout.terminated else rollout.position, self._recorder.observation)

    def _info(self, rollout: Rollout, elapsed: int, option: int) -> dict[str, Any]:
        return {
            "action_mask": self.action_masks().astype(np.int8),
            "elapsed": elapsed,
            "discount": float(rollout.task.discount) ** elapsed,
            "option": option,
            "choice": rollout.position.label,
            "options": list(self._options(rollout.position)),
        }


def _remade(remake: bytes) -> ChoiceEnv:
    return cloudpickle.loads(remake)()
