"""Actions as plain, hashable Python, and their way back to what Gymnasium expects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import inf, prod
from operator import call
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import Space, spaces

from alisp_py.diagnostics import ALispError
from alisp_py.environments.pettingzoo import Agents

Action: TypeAlias = Any  # int | float | tuple[Action, ...], nested as the space is; a Dict's values go by sorted key


class Interval(NamedTuple):
    """The values of one number in an action. Both ends belong to it."""

    low: float
    high: float
    integral: bool
    clipped: bool = False  # as in a Box; otherwise a value outside is an error


Shape: TypeAlias = Interval | list["Shape"]


def shape_of(space: Space[Any]) -> Shape:
    match space:
        case spaces.Discrete():
            return Interval(int(space.start), int(space.start) + int(space.n) - 1, True)
        case spaces.Tuple():
            return [shape_of(part) for part in space.spaces]
        case spaces.Dict():
            return [shape_of(space[key]) for key in sorted(space.spaces, key=str)]
        case spaces.MultiDiscrete():
            return _nested(space.start.tolist(), (space.start + (space.nvec - 1)).tolist(), True, False)
        case spaces.MultiBinary():
            return _nested(np.zeros(space.shape, int).tolist(), np.ones(space.shape, int).tolist(), True, False)
        case spaces.Box() if space.low.dtype.kind == "f":
            largest = np.finfo(space.low.dtype).max
            low, high = (np.clip(bound, -largest, largest).tolist() for bound in (space.low, space.high))
            return _nested(low, high, False, True)
        case spaces.Box():
            return _nested(space.low.tolist(), space.high.tolist(), True, True)
    raise ALispError(
        f"actions of the space {type(space).__name__} are not supported",
        hints=["wrap the environment so that it takes a Discrete, MultiDiscrete, MultiBinary, Box, Tuple or Dict"],
    )


def _nested(low: Any, high: Any, integral: bool, clipped: bool) -> Shape:
    if isinstance(low, list):
        return [_nested(*ends, integral, clipped) for ends in zip(low, high, strict=True)]
    return Interval(int(low), int(high), True, clipped) if integral else Interval(low, high, False, clipped)


def count_of(shape: Shape) -> float:
    """How many actions there are."""
    if isinstance(shape, list):
        return prod(float(count_of(part)) for part in shape)
    return shape.high - shape.low + 1 if shape.integral else inf


def all_actions(shape: Shape) -> Sequence[Action]:
    if isinstance(shape, list):
        return list(product(*map(all_actions, shape)))
    return range(int(shape.low), int(shape.high) + 1)


def random_action(shape: Shape, chance: Random) -> Action:
    if isinstance(shape, list):
        return tuple(random_action(part, chance) for part in shape)
    if shape.integral:
        return chance.randint(int(shape.low), int(shape.high))
    return min(max(chance.gauss(), shape.low), shape.high)


def encoder_of(space: Space[Any]) -> Callable[[Action], Any]:
    """From a plain action to a new element of the space."""
    match space:
        case spaces.Discrete():
            return int
        case Agents():
            parts = [encoder_of(part) for part in space.spaces]
            return lambda action: {
                name: encode(each)
                for name, encode, each in zip(space.names, parts, action, strict=True)
                if each is not None
            }
        case spaces.Tuple():
            parts = [encoder_of(part) for part in space.spaces]
            return lambda action: tuple(map(call, parts, action))
        case spaces.Dict():
            keys = sorted(space.spaces, key=str)
            parts = [encoder_of(space[key]) for key in keys]
            return lambda action: dict(zip(keys, map(call, parts, action), strict=True))
    return partial(np.array, dtype=space.dtype)
