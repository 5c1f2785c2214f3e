"""The one boundary with Gymnasium. Past it, observations are plain data and every fault is an ALispError."""

from __future__ import annotations

import reprlib
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from math import fabs, isfinite
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import ALL_LEGAL, Illegal, Masked, MaskReader, unmasked
from alisp_py.environments.actions import Action, all_actions, count_of, encoder_of, shape_of
from alisp_py.environments.factory import Recipe, name_of, recipe_for
from alisp_py.environments.model import LARGEST_REWARD, Model, ModelError
from alisp_py.environments.model_check import own_time_limit, probe
from alisp_py.environments.observations import Observation, layout_of
from alisp_py.environments.pettingzoo import Agents, masks_in
from alisp_py.environments.published_models import read_model
from alisp_py.environments.python_files import USER_FAULTS, python_fault
from alisp_py.environments.seeds import Seeder, reproducibly
from alisp_py.environments.trust import missing_from_model, trusted_depth
from alisp_py.environments.worlds.world import World
from alisp_py.environments.wrappers import Env, behaves_as, inside_default_wrappers, layers, may_truncate, time_limit_of

MAX_LISTED_ACTIONS = 1_000_000
LONGEST_OWN_LIMIT = 100_000  # how long an environment is given to truncate an episode by itself

Chance = Mapping[str, Any] | int | None  # what an episode's draws follow from: a generator's state, or a seed


def open_environment(
    what: str | Env | Callable[..., Env],
    arguments: Mapping[str, Any] = MappingProxyType({}),
    folder: Path = Path(),
    seed: int = 0,
    episode_limit: int | None = None,
) -> Environment:
    """Opens an id, a "file.py:factory" relative to `folder`, a factory or an instance.

    `seed` fixes whatever the constructor draws, such as a random map. Episodes are seeded by `reset`.
    `episode_limit` lengthens any shorter `TimeLimit`.
    """
    # A factory may add Gymnasium's checker, which would warn during the first steps about what is checked here.
    warnings.filterwarnings("ignore", module=r"gymnasium\.utils\.passive_env_checker")
    recipe = replace(recipe_for(what, arguments, folder, seed), episode_limit=episode_limit)
    gym = recipe.make()
    return Environment(replace(recipe, name=name_of(gym)) if recipe.name == "<lambda>" else recipe, gym)


class Environment:
    """A Gymnasium environment. Where it rules some actions out, its observation comes as `Masked`."""

    def __init__(self, recipe: Recipe, gym: Env) -> None:
        self.name, self.gym, self.recipe = recipe.name, gym, recipe
        action_space, observation_space = self._space("action_space"), self._space("observation_space")
        self.action_shape, self.encode = shape_of(action_space), encoder_of(action_space)
        self.agents = action_space if isinstance(action_space, Agents) else None  # of PettingZoo
        self._sums_rewards = isinstance(action_space, spaces.Tuple | spaces.Dict | spaces.MultiDiscrete)
        self.numbers_actions = isinstance(action_space, spaces.Discrete)
        self.layout = layout = layout_of(observation_space)
        self.keys, self.width, self.continuous = layout.keys, layout.width, layout.continuous
        self.spaces = f"observations {layout.text}, actions {layout_of(action_space).text}"
        self.close: Callable[[], object] = partial(_close, gym)
        self._origin: Environment | None = None
        self._seeder = Seeder(gym)
        self.lock = threading.RLock()  # held by the thread that works with it, or with a program on it
        self.resets = 0  # by which a user of a shared environment sees that its episode has been ended
        # Gymnasium's default wrappers cost as much as this boundary, which can count the steps for them.
        stepped, self._step_limit = inside_default_wrappers(gym)
        self._inner, self._step, self._convert, self._steps = gym.unwrapped, stepped.step, layout.convert, 0
        self._plain_type = int if isinstance(observation_space, spaces.Discrete) else None  # needs no conversion
        wrapped_actions = getattr(self._inner, "action_space", action_space) != action_space
        self._masked = MaskReader(self.name, self.action_shape, wrapped_actions=wrapped_actions).masked
        self._mask_method = gym.get_wrapper_attr("action_masks") if gym.has_wrapper_attr("action_masks") else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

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
        observation = self._plain(raw)
        if self.agents:
            info = masks_in(self.agents, raw, info)
        return self._masked(observation, info.get("action_mask")) if info else observation

    def illegal_in_model(self, observation: Observation) -> Illegal:
        """The actions that have no entry in `P`."""
        return self.missing_from_model.get(observation, ALL_LEGAL)

    def check(self, observation: Observation | Masked) -> None:
        if not self.layout.contains(observation := unmasked(observation)):
            raise ALispError(
                f"`{self.name}` gave the observation {reprlib.repr(observation)}, "
                f"which is outside its declared space {self.layout.text}"
            )

    def reset(self, seed: int | None = None) -> Observation | Masked:
        self.resets, self._steps = self.resets + 1, 0
        try:
            result = self.gym.reset(seed=self._seeder.seed_for(seed))
        except USER_FAULTS as error:
            raise python_fault(f"`{self.name}` failed in reset", error) from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ALispError(f"reset of `{self.name}` must return (observation, info), not {reprlib.repr(result)}")
        return self._masked(self._plain(result[0]), self._mask(result[1]))

    def step(self, action: Action) -> tuple[Observation | Masked, float, bool, bool]:
        """The observation, the reward, and whether the episode is terminated or truncated."""
        try:
            result = self._step(action if self.numbers_actions else self.encode(action))
        except USER_FAULTS as error:
            raise python_fault(f"`{self.name}` failed in step({action})", error) from error
        try:
            raw, reward, terminated, truncated, info = result
            if self._sums_rewards and not isinstance(reward, float | int):
                reward = _team_reward(reward)
            if fabs(reward) <= LARGEST_REWARD:
                observation = raw if type(raw) is self._plain_type else self._convert(raw)
                self._steps += 1
                truncated = True if truncated else self._steps >= self._step_limit
                if terminated:
                    return observation, float(reward), True, truncated
                mask = self._mask(info) if self._mask_method else info.get("action_mask") if info else None
                return observation if mask is None else self._masked(observation, mask), float(reward), False, truncated
        except ALispError:
            raise
        except Exception:
            pass  # finding out what is wrong is kept off the hot path
        raise self._malformed(result, action)

    @property
    def chance(self) -> Chance:
        """The seed of its next episode, or the state of its generator, if that is of the kind that Gymnasium makes."""
        if self._seeder.next_seed is not None:
            return self._seeder.next_seed
        bits = getattr(self._inner.np_random, "bit_generator", None)
        return bits.state if type(bits) is np.random.PCG64 else None

    @chance.setter
    def chance(self, state: Any) -> None:
        if isinstance(self.chance, Mapping):
            self._inner.np_random.bit_generator.state = state

    def twin(self, render_mode: str | None = None) -> Environment:
        """An independent environment with the same dynamics. It is closed when nothing refers to it any more."""
        twin = self.around(self.recipe.remake(self.gym, render_mode))
        twin.close = weakref.finalize(twin, twin.close)
        return twin

    def around(self, gym: Env) -> Environment:
        """The boundary around another object of the same origin, which keeps this one open."""
        other = Environment(self.recipe, gym)
        other._origin = self
        return other

    @cached_property
    def time_limit(self) -> int | None:
        """The steps after which it truncates an episode, if that is known."""
        own = self._verdict[1] if self.may_truncate and not isinstance(self._verdict, str) else None
        return own or time_limit_of(self.gym)

    @cached_property
    def may_truncate(self) -> bool:
        """Whether it may truncate episodes by a rule of its own, as MiniGrid does."""
        return may_truncate(self.gym)

    @property
    def model(self) -> Model | None:
        """The model, if there is one that agrees with `step`."""
        return None if isinstance(self._verdict, str) else self._verdict[0]

    def require_model(self) -> Model:
        if isinstance(self._verdict, str):
            raise ALispError(
                f"this needs a model, and `{self.name}` has none to trust: {self._verdict}",
                hints=["`alisp train` and `alisp run` need no model"],
            )
        return self._verdict[0]

    @cached_property
    def _verdict(self) -> tuple[Model, int | None] | str:
        """The model with the environment's own time limit, or the reason why there is no model to trust."""
        try:
            return self._checked_model()
        except ModelError as reason:
            return str(reason)
        except ALispError as error:
            return error.diagnostics[0].message

    def _checked_model(self) -> tuple[Model, int | None]:
        depth, limit = trusted_depth(self.gym), time_limit_of(self.gym)
        publisher = list(layers(self.gym))[depth]
        if isinstance(publisher, World) and behaves_as(publisher, World):
            return publisher, None  # its step is a draw from its model
        with reproducibly(0):
            model = read_model(publisher, self.layout, self.actions)
            with closing(self.twin()) as twin:
                inner = twin.around(list(layers(twin.gym))[trusted_depth(twin.gym)])
                probe(model, inner, limit)
                return model, own_time_limit(model, inner, limit or LONGEST_OWN_LIMIT) if self.may_truncate else None

    @cached_property
    def missing_from_model(self) -> dict[Observation, Illegal]:
        return missing_from_model(self.gym, self.actions) if self.numbers_actions else {}

    def _plain(self, raw: Any) -> Observation:
        try:
            return self._convert(raw)
        except Exception as error:
            why = f"it has no key {error}" if isinstance(error, KeyError) else error
            raise ALispError(
                f"`{self.name}` gave the observation {reprlib.repr(raw)}, which does not fit {self.layout.text}: {why}"
            ) from error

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
            hint = "four values are the old Gym API: split `done` into terminated and truncated"
            return ALispError(
                f"{where} must return (observation, reward, terminated, truncated, info), not {reprlib.repr(result)}",
                hints=[hint] if isinstance(result, tuple) and len(result) == 4 else [],
            )
        raw, reward, *flags, info = result
        self._plain(raw)
        if not isinstance(info, Mapping):
            return ALispError(f"{where} must return a dict as its info, not {reprlib.repr(info)}")
        with suppress(Exception):
            if fabs(reward) <= LARGEST_REWARD:
                return ALispError(f"{where} must return terminated and truncated as booleans, not {flags}")
            if isfinite(reward):
                hint = f"scale the rewards to within {LARGEST_REWARD:g}"
                return ALispError(f"{where} gave the reward {reward:g}, too large to compute with", hints=[hint])
        return ALispError(f"{where} gave the reward {reprlib.repr(reward)}, which is not a finite number")


def _team_reward(rewards: Any) -> Any:
    """Some environments with several effectors pay each of them."""
    return np.sum([*rewards.values()] if isinstance(rewards, dict) else rewards)


def _close(gym: Env) -> None:
    with suppress(Exception):  # the results are in, and an earlier fault must not be hidden
        gym.close()
