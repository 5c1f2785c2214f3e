"""Which values have been seen together. A state is *familiar* if every two of its values have been."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from alisp_py.mdp.arrays import Bools, Ints

SLOTS = 2**24 - 3  # a prime; pairs of values share one only in a world that has more of them


class Combinations:
    """Those among some states, which are given by variable."""

    def __init__(self, seen: Ints, variables: Sequence[int]) -> None:
        self.seen, self.variables = seen, variables
        sizes = seen.max(axis=1).astype(np.int64) + 2  # the last number stands for every larger value
        self._lasts, self._firsts, self._count = sizes[:, None] - 1, (sizes.cumsum() - sizes)[:, None], sizes.sum()
        self._is_seen = np.zeros(min(self._count**2, SLOTS), bool)
        for slots in self._slots(seen, variables):
            self._is_seen[slots] = True

    def _slots(self, states: Ints, among: Sequence[int]) -> Iterator[Ints]:
        """For each variable, those of its pairs with itself and the later ones."""
        values = (np.minimum(states, self._lasts) + self._firsts)[list(among)]
        for index, own in enumerate(values):
            slots = own * self._count + values[index:]
            yield slots % SLOTS if self._count**2 > SLOTS else slots

    def familiar(self, states: Ints, among: Sequence[int] | None = None) -> Bools:
        return np.all([self._is_seen[each].all(axis=0) for each in self._slots(states, among or self.variables)], 0)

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
