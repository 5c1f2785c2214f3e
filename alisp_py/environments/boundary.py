"""The one boundary with Gymnasium. Past it, observations are plain data and every fault is an ALispError."""

from __future__ import annotations

import reprlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import isfinite
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces, wrappers

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import ALL_LEGAL, Illegal, Masked, MaskReader, unmasked
from alisp_py.environments.actions import Action, all_actions, count_of, encoder_of, shape_of
from alisp_py.environments.factory import Env, Recipe, recipe_for
from alisp_py.environments.model import Model, ModelError
from alisp_py.environments.observations import Observation, layout_of
from alisp_py.environments.python_files import USER_FAULTS, python_fault
from alisp_py.environments.trust import layers, missing_from_model, trusted_model

MAX_LISTED_ACTIONS = 1_000_000

Chance = Mapping[str, Any] | int | None  # what an episode's draws follow from: a generator's state, or a seed


def open_environment(
    what: str | Env | Callable[..., Env],
    arguments: Mapping[str, Any] = MappingProxyType({}),
    folder: Path = Path(),
    seed: int = 0,
) -> Environment:
    """Opens an id, a "file.py:factory" relative to `folder`, a factory or an instance.

    `seed` fixes whatever the constructor draws, such as a random map. Episodes are seeded by `reset`.
    """
    # A factory may add Gymnasium's checker, which would warn during the first steps about what is checked here.
    warnings.filterwarnings("ignore", module=r"gymnasium\.utils\.passive_env_checker")
    recipe = recipe_for(what, arguments, folder, seed)
    return Environment(recipe, recipe.make())


class Environment:
    """A Gymnasium environment. Where it rules some actions out, its observation comes as `Masked`."""

    def __init__(self, recipe: Recipe, gym: Env) -> None:
        self.name, self.gym, self._recipe = recipe.name, gym, recipe
        action_space, observation_space = self._space("action_space"), self._space("observation_space")
        self.action_shape, self.encode = shape_of(action_space), encoder_of(action_space)
        self.numbers_actions = isinstance(action_space, spaces.Discrete)
        self.layout = layout = layout_of(observation_space)
        self.keys, self.width, self.continuous = layout.keys, layout.width, layout.continuous
        self.spaces = f"observations {layout.text}, actions {layout_of(action_space).text}"
        limits = [layer._max_episode_steps for layer in layers(gym) if isinstance(layer, wrappers.TimeLimit)]
        self.time_limit: int | None = min(limits, default=None)
        self.resets = 0  # by which a user of a shared environment sees that its episode has been ended
        self._inner, self._step, self._convert = gym.unwrapped, gym.step, layout.convert
        wrapped_actions = getattr(self._inner, "action_space", action_space) != action_space
        self._masked = MaskReader(self.name, self.action_shape, wrapped_actions=wrapped_actions).masked
        self._mask_method = gym.get_wrapper_attr("action_masks") if gym.has_wrapper_attr("action_masks") else None

    @cached_property
    def actions(self) -> Sequence[Action]:
        """All of them, in order."""
        if count_of(self.action_shape) > MAX_LISTED_ACTIONS:
            raise ALispError(
                f"this must try every action, and `{self.name}` has too many: {self.gym.action_space}",
                hints=["write a program that computes its actions, or that chooses among a few"],
            )
        return all_actions(self.action_shape)

    def observe(self, raw: Any, info: Mapping[str, Any] | None = None) -> Observation | Masked:
        """A plain copy of one of Gymnasium's observations."""
        try:
            observation = self._convert(raw)
        except Exception as error:
            why = f"it has no key {error}" if isinstance(error, KeyError) else error
            raise ALispError(
                f"`{self.name}` gave the observation {reprlib.repr(raw)}, which does not fit {self.layout.text}: {why}"
            ) from error
        return self._masked(observation, info.get("action_mask")) if info else observation

    def illegal_in_model(self, observation: Observation) -> Illegal:
        """The actions that have no entry in `P`."""
        return self._missing_from_model.get(observation, ALL_LEGAL)

    def check(self, observation: Observation | Masked) -> None:
        if not self.layout.contains(observation := unmasked(observation)):
            raise ALispError(
                f"`{self.name}` gave the observation {reprlib.repr(observation)}, "
                f"which is outside its declared space {self.layout.text}"
            )

    def reset(self, seed: int | None = None) -> Observation | Masked:
        self.resets += 1
        try:
            result = self.gym.reset(seed=None if seed is None else int(seed))
        except USER_FAULTS as error:
            raise python_fault(f"`{self.name}` failed in reset", error) from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ALispError(f"reset of `{self.name}` must return (observation, info), not {reprlib.repr(result)}")
        return self._masked(self.observe(result[0]), self._mask(result[1]))

    def step(self, action: Action) -> tuple[Observation | Masked, float, bool, bool]:
        """The observation, the reward, and whether the episode is terminated or truncated."""
        try:
            result = self._step(self.encode(action))
        except USER_FAULTS as error:
            raise python_fault(f"`{self.name}` failed in step({action})", error) from error
        try:
            raw, reward, terminated, truncated, info = result
            if isfinite(reward):
                observation = self._convert(raw)
                if (self._mask_method or (info and "action_mask" in info)) and not terminated:
                    observation = self._masked(observation, self._mask(info))
                return observation, float(reward), bool(terminated), bool(truncated)
        except ALispError:
            raise
        except Exception:
            pass  # finding out what is wrong is kept off the hot path
        raise self._malformed(result, action)

    @property
    def chance(self) -> Chance:
        """The state of its generator, if that is of the kind that Gymnasium makes."""
        bits = getattr(self._inner.np_random, "bit_generator", None)
        return dict(bits.state) if type(bits) is np.random.PCG64 else None

    @chance.setter
    def chance(self, state: Any) -> None:
        if self.chance:
            self._inner.np_random.bit_generator.state = state

    def twin(self, **extra_arguments: Any) -> Environment:
        """An independent environment with the same dynamics."""
        return self.around(self._recipe.remake(self.gym, extra_arguments))

    def around(self, gym: Env) -> Environment:
        """The boundary around another object of the same origin."""
        return Environment(self._recipe, gym)

    def close(self) -> None:
        with suppress(Exception):  # the results are in, and an earlier fault must not be hidden
            self.gym.close()

    @property
    def model(self) -> Model | None:
        """The model, if there is one that agrees with `step`."""
        return None if isinstance(self._verdict, str) else self._verdict

    def require_model(self) -> Model:
        if isinstance(self._verdict, str):
            raise ALispError(
                f"this needs a model, and `{self.name}` has none to trust: {self._verdict}",
                hints=["`alisp train` and `alisp run` need no model"],
            )
        return self._verdict

    @cached_property
    def _verdict(self) -> Model | str:
        try:
            return trusted_model(self)
        except ModelError as reason:
            return str(reason)
        except ALispError as error:
            return error.diagnostics[0].message

    @cached_property
    def _missing_from_model(self) -> dict[Observation, Illegal]:
        return missing_from_model(self.gym, self.actions) if self.numbers_actions else {}

    def _mask(self, info: Mapping[str, Any]) -> Any:
        if not callable(self._mask_method):
            return info.get("action_mask")
        try:
            return self._mask_method()
        except USER_FAULTS as error:
            raise python_fault(f"`{self.name}` failed in action_masks", error) from error

    def _space(self, attribute: str) -> spaces.Space[Any]:
        space = getattr(self.gym, attribute, None)
        if not isinstance(space, spaces.Space):
            raise ALispError(f"`{self.name}` must set `{attribute}` to one of gymnasium.spaces, but it is {space!r}")
        return space

    def _malformed(self, result: Any, action: Action) -> ALispError:
        where = f"step({action}) of `{self.name}`"
        if not isinstance(result, tuple | list) or len(result) != 5:
            old_api = isinstance(result, tuple) and len(result) == 4
            return ALispError(
                f"{where} must return (observation, reward, terminated, truncated, info), not {reprlib.repr(result)}",
                hints=["four values are the old Gym API: split `done` into terminated and truncated"] * old_api,
            )
        raw, reward, *flags, info = result
        self.observe(raw)
        if not isinstance(info, Mapping):
            return ALispError(f"{where} must return a dict as its info, not {reprlib.repr(info)}")
        with suppress(Exception):
            if isfinite(reward):
                return ALispError(f"{where} must return terminated and truncated as booleans, not {flags}")
        return ALispError(f"{where} gave the reward {reprlib.repr(reward)}, which is not a finite number")
