"""A model as arrays for the kernel to draw from, filled as far as it asks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from alisp_py.environments.model import Model, Outcome
from alisp_py.joint.task import Task
from alisp_py.learning.growable import Growable
from alisp_py.learning.kernel import layout

MAX_LISTED_STARTS = 50_000  # past this, starts are drawn by resetting the environment
_MOVE, _OUTCOME = layout.packer(layout.MOVE), layout.packer(layout.OUTCOME)


class Dynamics(Growable):
    def __init__(self, task: Task, model: Model | None) -> None:
        super().__init__()
        self.model = model
        self.states = task.states
        self._numbers_endings = task.linked.has_pseudo_rewards
        self.actions = task.actions.met
        self.width = len(task.environment.actions) if model else 1
        self.moves, self.outcomes = np.zeros(self.width, layout.MOVE), np.zeros(1, layout.OUTCOME)
        self._size = self.starts = 0
        self._make_room(0, 0)
        if model and model.start_count <= MAX_LISTED_STARTS:
            self.starts = self._add([(chance, start, 0.0, False) for chance, start in model.starts()])
        self._size += 1  # so that no move's outcomes start at 0

    def fetch(self, state: int, action: int) -> None:
        assert self.model
        first, at = self._size, state * self.width + action
        count = self._add(self.model.outcomes(self.states.observations[state], self.actions[action]), state)
        _MOVE.pack_into(self._move_bytes, at * _MOVE.size, first, count)

    def _add(self, outcomes: Sequence[Outcome], state: int = 0) -> int:
        if self._size + len(outcomes) > len(self.outcomes) or state * self.width >= len(self.moves):
            self._make_room(len(outcomes), state)
        number, total, at = self.states.number, 0.0, self._size * _OUTCOME.size
        for chance, observation, reward, ends in outcomes:
            total += chance
            successor = number(observation) if self._numbers_endings or not ends else 0
            _OUTCOME.pack_into(self._outcome_bytes, at, total, reward, successor, layout.TERMINATED if ends else 0)
            at += _OUTCOME.size
        self._size += len(outcomes)
        return len(outcomes)

    def _make_room(self, outcomes: int, state: int) -> None:
        self.outcomes = self.grown(self.outcomes, self._size + outcomes)
        self.moves = self.grown(self.moves, (state + 1) * self.width)
        self._outcome_bytes, self._move_bytes = self.outcomes.view(np.uint8).data, self.moves.view(np.uint8).data
