"""Steps as arrays: those that were taken, or those that a model predicts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Bools, Floats, Ints
from hexq_compiler.groups import Groups

State = tuple[int, ...]  # each variable's value, by its number


class Transitions(NamedTuple):
    """A row for each different step. `before` and `after` are the numbers of states."""

    values: Ints  # by variable and state: the only field that is not by row
    before: Ints
    action: Ints
    after: Ints
    reward: Floats
    ended: Bools
    weight: Floats  # how often the step was taken, or how likely it is

    def take(self, rows: Ints | Bools) -> Transitions:
        return Transitions._make([self.values, *(column[rows] for column in self[1:])])

    def over(self, variables: Sequence[int]) -> Transitions:
        """With only these variables, in this order."""
        return self._replace(values=self.values[list(variables)])

    def changes(self, variable: int) -> Bools:
        return self.values[variable][self.before] != self.values[variable][self.after]

    def pairs(self) -> Groups:
        """The rows by state and action."""
        return Groups(self.before, self.action)


def as_states(values: Ints) -> list[State]:
    """The states, or the prefixes, whose values are given by variable."""
    return list(zip(*np.asarray(values).tolist(), strict=True))
