"""Experience as arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hexq_compiler.groups import Flags, Floats, Groups, Integers


class Tally(NamedTuple):
    """A row for each different step that was taken. `before` and `after` are the numbers of states."""

    values: Integers  # by variable and state: the only field that is not by row
    before: Integers
    action: Integers
    after: Integers
    reward: Floats
    ended: Flags
    times: Integers
    changed: Flags  # by row and variable

    @classmethod
    def of(cls, states: Integers, steps: Floats, times: Integers) -> Tally:
        """Lists the steps state by state and then action by action, each in the order first tried."""
        before, action, after = steps[:, :3].T.astype(np.int64)
        changed = states[before] != states[after]
        tally = cls(states.T.copy(), before, action, after, steps[:, 3], steps[:, 4] > 0, times, changed)
        return tally.take(np.lexsort((tally.pairs().numbers, Groups(before).numbers)))

    def take(self, rows: Integers | Flags) -> Tally:
        return Tally._make([self.values, *(column[rows] for column in self[1:])])

    def pairs(self) -> Groups:
        """The rows by state and action."""
        return Groups(self.before, self.action)
