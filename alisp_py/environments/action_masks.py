"""The actions that an environment rules out, which travel with its observation."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import Action, Interval, Shape, all_actions
from alisp_py.environments.observations import Observation

Illegal = frozenset[Action]
ALL_LEGAL: Illegal = frozenset()
REMEMBERED_MASKS = 10_000


class Masked(NamedTuple):
    """Takes the place of an observation in which some actions are ruled out."""

    observation: Observation
    illegal: Illegal


def unmasked(observation: Observation | Masked) -> Observation:
    return observation.observation if type(observation) is Masked else observation


class IllegalParts(frozenset[tuple[int, int]]):
    """For an action with several discrete parts: the position of a part, and a value that it must not have."""

    def __contains__(self, action: Action) -> bool:
        return not self.isdisjoint(enumerate(action))


def maskable(shape: Shape) -> Sequence[Action]:
    """What each element of a mask stands for. It is empty unless the action or all its parts are discrete."""
    parts = shape if isinstance(shape, list) else [shape]
    if any(not isinstance(part, Interval) or part.clipped for part in parts):
        return []
    if parts is not shape:
        return all_actions(shape)
    return [(position, value) for position, part in enumerate(parts) for value in all_actions(part)]


class MaskReader:
    """Reads masks, which have a true or nonzero element for each legal action, or for each value of each part."""

    def __init__(self, name: str, shape: Shape, *, wrapped_actions: bool) -> None:
        self._name, self._shape, self._wrapped_actions = name, shape, wrapped_actions
        self._known: dict[bytes, Illegal] = {}  # most environments give the same few masks again and again

    @cached_property
    def _masked_values(self) -> Sequence[Action]:
        return maskable(self._shape)

    def masked(self, observation: Observation, mask: Any) -> Observation | Masked:
        illegal = self._known.get(mask.tobytes()) if type(mask) is np.ndarray else None
        if illegal is None:
            illegal = self._illegal(mask)
        # A named tuple's own constructor is slow beside a quick environment's step.
        return tuple.__new__(Masked, (observation, illegal)) if illegal else observation

    def _illegal(self, mask: Any) -> Illegal:
        if mask is None or not (values := self._masked_values):
            return ALL_LEGAL
        has_parts = isinstance(self._shape, list)
        try:
            array = np.hstack(mask) if has_parts else np.asarray(mask)
        except (ValueError, TypeError):
            raise self._malformed(mask) from None
        if array.size != len(values) or array.dtype.kind not in "biuf":
            if self._wrapped_actions:  # the mask is of the actions inside the wrapper
                return ALL_LEGAL
            raise self._malformed(mask)
        illegal = self._known.get(key := array.tobytes())
        if illegal is None:
            illegal = (IllegalParts if has_parts else frozenset)(compress(values, array.ravel() == 0))
            if len(self._known) < REMEMBERED_MASKS:
                self._known[key] = illegal
        return illegal

    def _malformed(self, mask: Any) -> ALispError:
        counted = "values of the action's parts" if isinstance(self._shape, list) else "actions"
        return ALispError(
            f"`{self._name}` gave the action mask {reprlib.repr(mask)}, "
            f"but a mask has a 0 or a 1 for each of the {len(self._masked_values):,} {counted}"
        )
