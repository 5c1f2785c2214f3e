"""Which values have been seen together. A state is *familiar* if every two of its values have been."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from alisp_py.mdp.arrays import Bools, Ints

RADIX = 2**31


class Combinations:
    """Those among some states, which are given by variable."""

    def __init__(self, seen: Ints, variables: Sequence[int]) -> None:
        self.seen, self.variables = seen, variables
        pairs = combinations_with_replacement(variables, 2)
        self._pairs = {(one, other): np.unique(_codes(seen, one, other)) for one, other in pairs}

    def familiar(self, states: Ints, among: Sequence[int] | None = None) -> Bools:
        found = np.ones(states.shape[1], bool)
        for pair in combinations_with_replacement(self.variables if among is None else among, 2):
            known, codes = self._pairs[pair], _codes(states, *pair)
            found &= known.take(np.searchsorted(known, codes), mode="clip") == codes
        return found

    def all_familiar(self, limit: float) -> Ints | None:
        """Every familiar state, or None if there would be more than the limit on the way."""
        states = self.seen[:, :1]
        for count, variable in enumerate(self.variables, 1):
            values = np.unique(self.seen[variable])
            states = np.repeat(states, len(values), axis=1)
            states[variable] = np.resize(values, states.shape[1])
            states = states[:, self.familiar(states, self.variables[:count])]
            if states.shape[1] > limit:
                return None
        return states


def _codes(states: Ints, one: int, other: int) -> Ints:
    return states[one].astype(np.int64) * RADIX + states[other]
