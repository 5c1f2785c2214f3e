"""Demands, less the tries that have been made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hexq_compiler.exits import Model
from hexq_compiler.experience import EVERY_ACTION, Demand, State
from hexq_compiler.groups import Groups, Integers


class Wants:
    """`left` has the tries that are still to be made, by prefix and action."""

    def __init__(self, model: Model, demands: Iterable[Demand]) -> None:
        rows: dict[State, int] = {}
        cells = [(rows.setdefault(prefix, len(rows)), action, tries) for prefix, action, tries in demands]
        row, action, tries = np.array(cells, int).reshape(-1, 3).T
        wanted = np.zeros((len(rows), len(model.actions) + 1), int)  # the last column is for every action
        np.maximum.at(wanted, (row, action), tries)
        prefixes = list(rows)
        left = np.maximum(wanted[:, :-1], wanted[:, [EVERY_ACTION]]) - _tries_made(model, prefixes)
        self.left: dict[State, dict[int, int]] = defaultdict(dict)
        for (index, each), count in zip(np.argwhere(left > 0).tolist(), left[left > 0].tolist(), strict=True):
            self.left[prefixes[index]][each] = count
        self._lengths = sorted(set(map(len, self.left)))

    def covering(self, state: State) -> list[State]:
        """The wanted prefixes of a state, the shortest first."""
        return [prefix for length in self._lengths if (prefix := state[:length]) in self.left]

    def count(self, prefix: State, action: int) -> None:
        """Takes off one try."""
        actions = self.left[prefix]
        if actions.get(action, 0) > 1:
            actions[action] -= 1
        elif actions.pop(action, None) and not actions:
            del self.left[prefix]


def _tries_made(model: Model, prefixes: list[State]) -> Integers:
    """By prefix and action. The prefixes of each length are grouped with the states that start like them."""
    tries, actions = model.experience.tally(), len(model.actions)
    made, lengths = np.zeros((len(prefixes), actions), int), np.array([*map(len, prefixes)])
    for length in set(lengths.tolist()):
        rows = np.flatnonzero(lengths == length)
        listed = np.array([prefixes[row] for row in rows.tolist()]).T
        groups = Groups(*np.hstack([listed, tries.values[list(model.order[:length])]])).numbers[len(rows) :]
        cells = np.minimum(groups, len(rows))[tries.before] * actions + tries.action  # one last row takes the others
        made[rows] = np.bincount(cells, tries.times, (len(rows) + 1) * actions).reshape(-1, actions)[:-1]
    return made
