"""The part of a model that a program can reach, read once and kept in flat arrays."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np

from alisp_py.environments.actions import Action
from alisp_py.environments.model import Model, Outcome
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Bools, Floats, Ints, spans, starts_of

INSTANT, BLOCKED = 0, 1  # the moves of a call or an exit, and of an exit that cannot be taken


class Moves:
    """A *move* is what an action does in a state. All the joint states that have that state share it.

    Unless the episode ends, move m leads to one of the states `following[first[m]:first[m + 1]]`.
    """

    def __init__(self, task: Task, model: Model) -> None:
        self._states, self._model = task.states, model
        self.known: defaultdict[Action, array[int]] = defaultdict(
            partial(array, "i")
        )  # by action and state; 0 if unread
        self.first, self.following, self._chances = array("q", [0, 1, 1]), array("i", [0]), array("d", [1.0])
        self._rewards, self._ends = array("d", [0.0, 0.0]), array("b", [False, True])

    def read(self, state: int, action: Action) -> int:
        known = self.known[action]
        if state >= len(known):
            known.frombytes(bytes(known.itemsize * (state + 1)))
        known[state] = move = self.add(self._model.outcomes(self._states.observations[state], action))
        return move

    def add(self, outcomes: Iterable[Outcome]) -> int:
        total, size, ends, number = 0.0, 0.0, False, self._states.number
        following, chances = self.following, self._chances
        for chance, observation, reward, terminated in outcomes:
            total += chance * reward
            size += abs(chance * reward)
            if terminated:
                ends = True
            else:
                following.append(number(observation))
                chances.append(chance)
        self.first.append(len(following))
        self._rewards.append(total if abs(total) > 1e-14 * size else 0.0)  # a fair gamble must be exactly fair
        self._ends.append(ends)
        return len(self._ends) - 1

    def chances(self, moves: Ints) -> tuple[Floats, Ints]:
        """The chances of all that may follow these moves, and where each move's start."""
        first, chances = np.asarray(self.first), np.asarray(self._chances)
        return chances[spans(first, moves)], starts_of(np.diff(first)[moves]).astype(np.int32)

    def rewards(self, moves: Ints) -> Floats:
        return np.asarray(self._rewards)[moves]

    def ends(self, moves: Ints) -> Bools:
        return np.asarray(self._ends, bool)[moves]
