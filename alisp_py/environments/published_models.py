"""The models that environments publish, read with no faith in their shape."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from math import fabs, inf
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import Illegal
from alisp_py.environments.actions import Action
from alisp_py.environments.model import LARGEST_REWARD, ModelError, Outcome, merged
from alisp_py.environments.observations import Layout, Observation
from alisp_py.environments.python_files import USER_FAULTS, python_fault

SUM_TOLERANCE = 1e-6  # lets float32 probabilities through
MAX_STARTS = 2_000_000
MAX_LAZY_PAIRS = 50_000  # how much is read beforehand of a model that is computed on demand

Dynamics = dict[Observation, dict[Action, Sequence[Outcome]]]  # the outcomes of each state's legal actions


class PublishedModel:
    """A `Model` that validates and tidies whatever it passes on from the environment's own.

    `table` has the reachable states, read once. Unless the model is `tabular`, only those nearest the starts.
    """

    def __init__(
        self,
        starts: Iterable[tuple[float, Observation]],
        outcomes: Callable[[Observation, int], Iterable[Outcome]],
        layout: Layout,
        actions: Sequence[Action],
        *,
        tabular: bool,
        missing: Mapping[Observation, Illegal],
    ) -> None:
        self._outcomes, self._layout, self.actions, self._missing = outcomes, layout, actions, missing
        self._plain: Callable[[Any], Observation] = layout.convert if tabular else _as_given
        listed = self._distribution((chance, start, 0.0, False) for chance, start in starts)
        self._starts = [(chance, start) for chance, start, _, _ in listed]
        self.start_count = len(self._starts)
        self.table = self._reachable(inf if tabular else MAX_LAZY_PAIRS / len(actions))

    def starts(self) -> Iterable[tuple[float, Observation]]:
        return self._starts

    def outcomes(self, observation: Observation, action: Action) -> Sequence[Outcome]:
        if action in self._missing.get(observation, ()):
            raise ALispError(
                f"the program must take action {action} in state {observation}, but `P` has no entry for that",
                hints=["an illegal action is avoided only where a choice has another option"],
            )
        row = self.table.get(observation)
        return row[action] if row else self._read(observation, action)

    def _reachable(self, limit: float) -> Dynamics:
        table: Dynamics = {}
        waiting = deque(start for _, start in self._starts)
        while waiting and len(table) < limit:
            state = waiting.popleft()
            if state not in table:
                illegal = self._missing.get(state, ())
                table[state] = row = {each: self._read(state, each) for each in self.actions if each not in illegal}
                if not row:
                    raise ModelError(f"`P` lists no outcome of any action in state {state}")
                waiting.extend([to for outcomes in row.values() for _, to, _, ends in outcomes if not ends])
        return table

    def _read(self, observation: Observation, action: Action) -> Sequence[Outcome]:
        try:
            return self._distribution(self._outcomes(observation, action))
        except USER_FAULTS as error:
            raise python_fault(f"the model is malformed for action {action} in state {observation}", error) from error

    def _distribution(self, given: Iterable[Outcome]) -> list[Outcome]:
        outcomes, successors, total = [], set(), 0.0
        plain, contains = self._plain, self._layout.contains
        for chance, raw, reward, terminated in given:
            if not chance:
                continue
            observation = plain(raw)
            if not (chance > 0 and fabs(reward) <= LARGEST_REWARD):
                raise ValueError(f"an outcome has probability {chance} and reward {reward}")
            if not (terminated or contains(observation)):
                raise ValueError(f"{observation} is outside {self._layout.text}")
            outcomes.append((chance := float(chance), observation, float(reward), bool(terminated)))
            successors.add(observation)
            total += chance
        if abs(total - 1) > SUM_TOLERANCE:
            raise ValueError(f"the probabilities add up to {total:.7g}, not 1")
        if total != 1:  # undiscounted values would magnify the smallest leak
            outcomes = [(chance / total, observation, reward, end) for chance, observation, reward, end in outcomes]
        return merged(outcomes) if len(successors) < len(outcomes) else outcomes


def read_model(layer: Any, layout: Layout, actions: Sequence[Action]) -> PublishedModel:
    """The `transition_model` of an environment or wrapper, or else its `P` and `initial_state_distrib`."""
    try:
        if (model := getattr(layer, "transition_model", None)) is not None:
            if model.start_count > MAX_STARTS:
                raise ModelError(f"its model has more than {MAX_STARTS:,} starts, too many to check")
            return PublishedModel(model.starts(), model.outcomes, layout, actions, tabular=False, missing={})
        if not hasattr(layer, "initial_state_distrib"):
            raise ModelError("it has `P` but no `initial_state_distrib`")
        if not isinstance(layer.observation_space, Discrete):
            raise ModelError(f"`P` numbers its states, but the observations are {layout.text}")
        starts = zip(np.asarray(layer.initial_state_distrib).tolist(), count(int(layer.observation_space.start)))
        table, missing = layer.P, missing_actions(layer, actions)
        return PublishedModel(starts, lambda s, a: table[s][a], layout, actions, tabular=True, missing=missing)
    except (ModelError, ALispError):
        raise
    except USER_FAULTS as error:
        raise python_fault("the model's starts are malformed", error) from error


def missing_actions(layer: Any, actions: Sequence[Action]) -> dict[int, Illegal]:
    """The states whose row of `P` leaves out some actions, or lists no outcome for them."""
    if not isinstance(layer.observation_space, Discrete):
        return {}
    missing = {}
    for state, row in _entries(getattr(layer, "P", None)):
        if not isinstance(row, dict | list | tuple) or hasattr(row, "__missing__"):
            continue  # it may compute its entries on demand
        listed = {action for action, outcomes in _entries(row) if type(outcomes) not in (list, tuple) or outcomes}
        if illegal := frozenset(actions) - listed:
            missing[state] = illegal
    return missing


def _entries(table: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(table, dict):
        return table.items()
    return enumerate(table) if isinstance(table, list | tuple) else ()


def _as_given(observation: Observation) -> Observation:
    """A model speaks of plain observations already, but NumPy's numbers slip in easily."""
    if isinstance(observation, tuple):
        return tuple(map(_as_given, observation))
    return observation.item() if isinstance(observation, np.generic) else observation
