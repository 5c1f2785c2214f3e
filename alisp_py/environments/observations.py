"""Gymnasium's observations as plain, hashable Python: an int, a float, a string or nested tuples of them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from math import inf, isnan, prod
from operator import call, itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import Space, spaces

from alisp_py.diagnostics import ALispError
from alisp_py.environments.pettingzoo import Agents, Departed

Observation: TypeAlias = Any  # int | float | str | tuple[Observation, ...]; which of them, only the space says


class Layout(NamedTuple):
    """What the observations of one space look like."""

    convert: Callable[[Any], Observation]  # copies; raises on a wrong shape or type, and on NaN
    contains: Callable[[Observation], bool]
    text: str  # the same on every run and in every version of Gymnasium
    size: float  # how many observations there can be
    continuous: bool = False
    width: int | None = None
    keys: tuple[str, ...] | None = None


def layout_of(space: Space[Any]) -> Layout:
    match space:
        case spaces.Discrete():
            values = integers_of(space)
            start = f", start={values.start}" if values.start else ""
            return Layout(_integer, values.__contains__, f"Discrete({len(values)}{start})", len(values))
        case Agents():
            return _agents_layout(space)
        case spaces.Tuple():
            return _tuple_layout([layout_of(part) for part in space.spaces])
        case spaces.Dict():
            return _dict_layout(space)
        case spaces.MultiDiscrete():
            return _array_layout("MultiDiscrete", space.start, space.start + (space.nvec - 1))
        case spaces.MultiBinary():
            return _array_layout("MultiBinary", np.zeros(space.shape, int), np.ones(space.shape, int))
        case spaces.Box():
            return _array_layout("Box", space.low, space.high)
        case spaces.Text():
            return _TEXT
    if space.dtype is not None and space.dtype.kind == "U":  # as MiniGrid's missions are, in a space of their own
        return _TEXT
    raise ALispError(
        f"observations of the space {type(space).__name__} are not supported",
        hints=["wrap the environment to observe a Discrete, MultiDiscrete, MultiBinary, Box, Text, Tuple or Dict"],
    )


def integers_of(space: spaces.Discrete[Any]) -> range:
    return range(int(space.start), int(space.start) + int(space.n))


def _integer(raw: Any) -> int:
    value = int(raw)
    if value != raw:
        raise ValueError(f"{raw!r} is not an integer")
    return value


def _string(raw: Any) -> str:
    if not isinstance(raw, str):
        raise ValueError(f"{raw!r} is not a string")
    return str(raw)


_TEXT = Layout(_string, lambda observation: isinstance(observation, str), "Text", inf)


def _tuple_layout(parts: Sequence[Layout]) -> Layout:
    converters, checks, width = [part.convert for part in parts], [part.contains for part in parts], len(parts)

    def convert(raw: Any) -> Observation:
        if len(raw) != width:
            raise ValueError(f"it has {len(raw)} components, not {width}")
        return tuple(map(call, converters, raw))

    def contains(observation: Observation) -> bool:
        if not isinstance(observation, tuple) or len(observation) != width:
            return False
        return all(map(call, checks, observation))

    text = f"Tuple({', '.join(part.text for part in parts)})"
    size = prod(float(part.size) for part in parts)
    return Layout(convert, contains, text, size, any(part.continuous for part in parts), width)


def _agents_layout(space: Agents) -> Layout:
    """An absent agent has None. The width and the keys are those of one agent, as a thread sees it."""
    parts = [layout_of(part) for part in space.spaces]

    def convert_one(part: Layout, raw: Any) -> Observation:
        if type(raw) is Departed:
            return Departed(part.convert(raw.observation))
        return None if raw is None else part.convert(raw)

    def contains(observation: Observation) -> bool:
        pairs = zip(parts, observation, strict=True)
        return all(each is None or type(each) is Departed or part.contains(each) for part, each in pairs)

    return _tuple_layout(parts)._replace(
        convert=lambda raw: tuple(map(convert_one, parts, map(raw.get, space.names))),
        contains=contains,
        width=parts[0].width if len({part.width for part in parts}) == 1 else max(part.width or 0 for part in parts),
        keys=parts[0].keys,
    )


def _dict_layout(space: spaces.Dict) -> Layout:
    keys = sorted(space.spaces, key=str)
    parts = [layout_of(space[key]) for key in keys]
    values = _tuple_layout(parts)
    pick = itemgetter(*keys) if len(keys) > 1 else lambda raw: [raw[key] for key in keys]
    return values._replace(
        convert=lambda raw: values.convert(pick(raw)),
        text=f"Dict({', '.join(f'{key}: {part.text}' for key, part in zip(keys, parts, strict=True))})",
        keys=tuple(map(str, keys)),
    )


def _array_layout(kind: str, low: np.ndarray, high: np.ndarray) -> Layout:
    shape, continuous = low.shape, low.dtype.kind == "f"
    native_kinds, cast = ("f", float) if continuous else ("iu", _integer)
    row_lengths, is_vector = shape[:0:-1], len(shape) == 1
    dtype = low.dtype if low.dtype.kind in native_kinds else None

    def convert(raw: Any) -> Observation:
        array = raw if type(raw) is np.ndarray else np.asarray(raw)
        if array.shape != shape:
            raise ValueError(f"its shape is {array.shape}, not {shape}")
        values = (array if is_vector else array.ravel()).tolist()
        if array.dtype is not dtype and array.dtype.kind not in native_kinds:
            values = list(map(cast, values))
        if continuous and isnan(sum(values)) and any(map(isnan, values)):
            raise ValueError("it holds NaN")
        for length in row_lengths:
            values = zip(*[iter(values)] * length, strict=True)
        return tuple(values) if shape else values[0]

    def contains(observation: Observation) -> bool:
        # A double on the boundary is inside a float32 Box if it rounds to the bound.
        array = np.asarray(observation, low.dtype if continuous else None)
        return array.shape == shape and bool(((low <= array) & (array <= high)).all())

    text = f"{kind}({_bound_text(low)}, {_bound_text(high)}, shape={list(shape)})"
    size = inf if continuous else prod((high.astype(float) - low + 1).ravel().tolist())
    return Layout(convert, contains, text, size, continuous, shape[0] if shape else None)


def _bound_text(bound: np.ndarray) -> str:
    values = [f"{value:.6g}" if isinstance(value, float) else str(int(value)) for value in bound.ravel().tolist()]
    if len(set(values)) == 1:
        return values[0]
    text = f"[{' '.join(values)}]"
    return text if len(values) <= 16 else f"#{zlib.crc32(text.encode()):08x}"
