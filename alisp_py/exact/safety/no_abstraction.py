"""Whether a program pools anything at all. If it does not, it is safe with no need of a model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from gymnasium import spaces

from alisp_py.diagnostics import ALispError
from alisp_py.environments.observations import Observation, integers_of
from alisp_py.joint.task import Task

MAX_OBSERVATIONS = 100_000  # to go through, in showing that `defstate` hides nothing


def pools_nothing(task: Task) -> bool:
    return not task.require_root().is_annotated and _hides_nothing(task)


def _hides_nothing(task: Task) -> bool:
    """Whether the state tells apart all the observations of the declared space."""
    if not task.states.declared:
        return True
    if task.threaded:  # a feature may read the thread's effectors
        return False
    listed = _listed(task.environment.gym.observation_space)
    try:
        return listed is not None and len(set(map(task.states.values_of, listed))) == len(listed)
    except ALispError:  # a feature need have no value for an observation that never comes
        return False


def _listed(space: spaces.Space[Any]) -> Sequence[Observation] | None:
    """All its observations, if they are few enough."""
    match space:
        case spaces.Discrete() if space.n <= MAX_OBSERVATIONS:
            return integers_of(space)
        case spaces.Tuple():
            parts = [_listed(part) for part in space]
        case spaces.MultiDiscrete():
            parts = [_listed(space[index]) for index in range(len(space.nvec))]
        case spaces.Dict():
            parts = [_listed(space[key]) for key in sorted(space.spaces, key=str)]
        case _:
            return None
    known = [part for part in parts if part is not None]
    return list(product(*known)) if len(known) == len(parts) and prod(map(len, known)) <= MAX_OBSERVATIONS else None
