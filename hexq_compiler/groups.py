"""Numbers rows by their values, so that experience is pooled and states are looked up without a loop over them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints

_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=256) | 1


class Groups:
    """The rows that agree in all the columns, which hold integers.

    Groups are numbered in order of appearance. `numbers` has each row's group, and `firsts` each group's first row.
    """

    def __init__(self, *columns: NDArray[Any]) -> None:
        rows = np.arange(len(columns[0]))
        keys: Ints = np.zeros_like(rows)
        size = 1
        for column in columns:
            low = int(column.min(initial=0))
            radix = int(column.max(initial=0)) - low + 1
            if size * radix >= 2**63:
                keys, size = ranks(keys), len(rows)
            keys, size = keys * radix + (column - low if low else column), size * radix
        if size > 32 * len(rows):  # sorting is now cheaper than a table with a slot for every key
            keys, size = ranks(keys), len(rows)
        slots = np.full(size, len(rows))
        np.minimum.at(slots, keys, rows)
        self.firsts: Ints = np.flatnonzero(slots[keys] == rows)
        slots[keys[self.firsts]] = rows[: len(self.firsts)]
        self.numbers: Ints = slots[keys]

    def __len__(self) -> int:
        return len(self.firsts)

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.numbers, values, len(self))

    def any(self, flags: Bools) -> Bools:
        return self.sum(flags) > 0

    def varies(self, values: NDArray[Any]) -> Bools:
        return self.any(values != values[self.firsts][self.numbers])

    def mean(self, values: Floats, weights: NDArray[Any]) -> Floats:
        """Free of rounding where a group's values are all the same."""
        first = values[self.firsts]
        return first + self.sum((values - first[self.numbers]) * weights) / self.sum(weights)


class ColumnNumbering:
    """Numbers the columns of matrices, such as states, and finds them again. It compares 64-bit hashes of them."""

    def __init__(self, columns: Ints) -> None:
        self._multipliers, self._parts = _MULTIPLIERS[: len(columns)], list[Ints]()
        self._hashes, self._numbers = np.array([2**63 - 1]), np.array([NONE])  # sorted, so this one stays last
        self.add(columns)

    def __len__(self) -> int:
        return len(self._hashes) - 1

    @property
    def columns(self) -> Ints:
        return np.hstack(self._parts)

    def add(self, columns: Ints) -> Ints:
        """Returns those that are new, each once."""
        columns = columns[:, self.find(columns) == NONE]
        hashes, firsts = np.unique(self._multipliers @ columns, return_index=True)
        slots = np.searchsorted(self._hashes, hashes)
        self._numbers = np.insert(self._numbers, slots, len(self) + np.arange(len(hashes)))
        self._hashes = np.insert(self._hashes, slots, hashes)
        self._parts.append(columns[:, firsts])
        return self._parts[-1]

    def find(self, columns: Ints) -> Ints:
        """NONE for those that were never added."""
        slots = np.searchsorted(self._hashes, hashes := self._multipliers @ columns)
        return np.where(self._hashes[slots] == hashes, self._numbers[slots], NONE)


def grouped(columns: Ints | Bools) -> Groups:
    """By the rows of a matrix, of which there may be none."""
    return Groups(np.zeros(columns.shape[1], int), *columns)


def ranks(values: NDArray[Any]) -> Ints:
    """Integers that are equal where the values are."""
    return np.unique(values, return_inverse=True)[1]
