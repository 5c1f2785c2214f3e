"""The actions that an environment rules out, which travel with its observation."""

from __future__ import annotations

import reprlib
from typing import Any, NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.observations import Observation

Illegal = frozenset[int]
ALL_LEGAL: Illegal = frozenset()
REMEMBERED_MASKS = 10_000


class Masked(NamedTuple):
    """Takes the place of an observation in which some actions are ruled out."""

    observation: Observation
    illegal: Illegal


def unmasked(observation: Observation | Masked) -> Observation:
    return observation.observation if type(observation) is Masked else observation


class MaskReader:
    """Reads masks, which have a true or nonzero element for each legal action."""

    def __init__(self, name: str, actions: range, *, wrapped_actions: bool) -> None:
        self._name, self._actions, self._wrapped_actions = name, actions, wrapped_actions
        self._known: dict[bytes, Illegal] = {}  # most environments give the same few masks again and again

    def masked(self, observation: Observation, mask: Any) -> Observation | Masked:
        if mask is None:
            return observation
        try:
            array = np.asarray(mask)
        except ValueError:
            raise self._malformed(mask) from None
        if array.size != len(self._actions) or array.dtype.kind not in "biuf":
            if self._wrapped_actions:  # the mask is of the actions inside the wrapper
                return observation
            raise self._malformed(mask)
        illegal = self._known.get(key := array.tobytes())
        if illegal is None:
            illegal = frozenset(self._actions[index] for index in np.flatnonzero(array == 0))
            if len(self._known) < REMEMBERED_MASKS:
                self._known[key] = illegal
        return Masked(observation, illegal) if illegal else observation

    def _malformed(self, mask: Any) -> ALispError:
        return ALispError(
            f"`{self._name}` gave the action mask {reprlib.repr(mask)}, "
            f"but a mask has a 0 or a 1 for each of the {len(self._actions):,} actions"
        )
