"""The wrappers around an environment: what they are known to do, and the few that are changed or taken off."""

from __future__ import annotations

import ast
import copy
import inspect
import math
import textwrap
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium import wrappers

Env = gymnasium.Env[Any, Any]

RENDERERS = (wrappers.RecordVideo, wrappers.RenderCollection, wrappers.HumanRendering)
# These pass on actions, observations, rewards and termination as they are.
OBSERVERS = (
    gymnasium.Wrapper,
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    *RENDERERS,
)


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def behaves_as(layer: Env, *kinds: type[Env]) -> bool:
    """Whether its `step` and `reset` are those of one of these classes."""
    step, reset = (getattr(method, "__func__", None) for method in (layer.step, layer.reset))
    return any(step is kind.step and reset is kind.reset for kind in kinds)


def inside_default_wrappers(env: Env) -> tuple[Env, float]:
    """The first layer that is not one of those that `gymnasium.make` adds, and the time limit that those set."""
    if not behaves_as(env, wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker):
        return env, math.inf
    assert isinstance(env, gymnasium.Wrapper)
    inner, limit = inside_default_wrappers(env.env)
    return inner, min(limit, env._max_episode_steps) if isinstance(env, wrappers.TimeLimit) else limit


def has_renderers(env: Env) -> bool:
    return any(isinstance(layer, RENDERERS) for layer in layers(env))


def without_renderers(env: Env) -> Env:
    """Takes out, in place, the wrappers that would show or record every step."""
    if isinstance(env, RENDERERS):
        return without_renderers(env.env)
    if isinstance(env, gymnasium.Wrapper):
        env.env = without_renderers(env.env)
    return env


def time_limit_of(env: Env) -> int | None:
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)]
    return min(limits, default=None)


def with_longer_limit(env: Env, steps: int) -> Env:
    """The same environment, with no `TimeLimit` below `steps`. The wrappers that were given stay as they are."""
    if not isinstance(env, gymnasium.Wrapper) or (time_limit_of(env) or steps) >= steps:
        return env
    env = copy.copy(env)
    env.env = with_longer_limit(env.env, steps)
    if isinstance(env, wrappers.TimeLimit):
        env._max_episode_steps = max(env._max_episode_steps, steps)
    return env


def may_truncate(env: Env) -> bool:
    """Whether anything but a `TimeLimit` might truncate an episode. If a `step` cannot be read, it might."""
    return not all(behaves_as(layer, *OBSERVERS) or _never_truncates(layer) for layer in layers(env))


def _never_truncates(layer: Env) -> bool:
    if isinstance(layer, gymnasium.Wrapper) and layer.step.__module__.startswith("gymnasium."):
        return True
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(layer.step)))
    except (OSError, TypeError, SyntaxError):
        return False
    returns = [node.value for node in ast.walk(tree) if isinstance(node, ast.Return)]
    return bool(returns) and all(map(_has_false_for_truncated, returns))


def _has_false_for_truncated(result: ast.expr | None) -> bool:
    match result:
        case ast.Tuple([*_, ast.Constant(False), info]):
            return not isinstance(info, ast.Starred)
    return False
