"""A PettingZoo parallel environment as one Gymnasium environment, which pays the sum of its agents' rewards."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from alisp_py.diagnostics import ALispError


class Agents(spaces.Tuple):
    """A part for each agent. Outside the boundary its elements are dicts by name, of the agents that are present."""

    def __init__(self, names: Sequence[Hashable], parts: Iterable[Space[Any]]) -> None:
        super().__init__(parts)
        self.names = names


class Departed(NamedTuple):
    """The last observation of an agent that has just left."""

    observation: Any


def as_gymnasium(made: Any, name: str) -> Any:
    """What a factory gave, wrapped if it is PettingZoo's. That is an extra, so its classes are known by name."""
    bases = {base.__name__ for base in type(made).__mro__ if base.__module__.startswith("pettingzoo.")}
    if "AECEnv" in bases or "turn_based_aec_to_parallel_wrapper" in bases:
        raise ALispError(
            f"`{name}` is a turn-based (AEC) PettingZoo environment, but threads need one whose agents act at once",
            hints=["use its `parallel_env()`, if it has one"],
        )
    if "ParallelEnv" not in bases:
        return made
    if not getattr(made, "possible_agents", None):
        raise ALispError(f"`{name}` must list its `possible_agents`, which are the effectors")
    return Parallel(made)


class Parallel(gymnasium.Env[Any, Any]):
    """Observations and actions are PettingZoo's own dicts. The episode is over when no agent is left."""

    def __init__(self, env: Any) -> None:
        self.env, names = env, list(env.possible_agents)
        self.observation_space: Agents = Agents(names, map(env.observation_space, names))
        self.action_space: Agents = Agents(names, map(env.action_space, names))
        self.metadata = dict(getattr(env, "metadata", {}))

    @property
    def render_mode(self) -> str | None:
        return getattr(self.env.unwrapped, "render_mode", None)

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.env.unwrapped.render_mode = mode

    def __getattr__(self, name: str) -> Any:
        """For `environment-attribute`."""
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env.unwrapped, name)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, infos = self.env.reset(seed=seed, options=options)
        present = {name: observations[name] for name in self.env.agents}
        if not present:
            raise ValueError("no agent is present")
        return present, masks_in(self.action_space, present, infos)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminations, truncations, infos = self.env.step(action)
        present = {
            name: observations[name]
            for name in self.env.agents
            if not (terminations.get(name) or truncations.get(name))
        }
        last = {name: observations[name] for name in action if name not in present and name in observations}
        reward = sum(rewards.get(name, 0) for name in self.action_space.names)
        cut = {name: last[name] for name in last if truncations.get(name) and not terminations.get(name)}
        truncated = not present and bool(cut)
        if truncated:  # values bootstrap from where the last agents stand
            present = cut
        seen = {name: Departed(each) for name, each in last.items()} | present
        return seen, reward, not present, truncated, masks_in(self.action_space, present, infos)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


def masks_in(actions: Agents, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None) -> dict[str, Any]:
    """Gymnasium's `info` for the agents' action masks, each of which is in its observation or in its info."""
    masks = {
        name: source["action_mask"]
        for name, observation in observations.items()
        for source in (infos and infos.get(name), observation)
        if isinstance(source, dict) and "action_mask" in source
    }
    if not masks or not all(isinstance(space, spaces.Discrete) for space in actions):
        return {}
    return {
        "action_mask": [masks.get(name, np.ones(each.n)) for name, each in zip(actions.names, actions, strict=True)]
    }
