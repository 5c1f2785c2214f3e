"""Grouping rows by value, which is how all experience is pooled without a loop over it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Groups:
    """The rows that agree in all the columns, whose values count from 0.

    Groups are numbered in order of appearance. `numbers` has each row's group, and `firsts` each group's first row.
    """

    def __init__(self, *columns: NDArray[Any]) -> None:
        rows = np.arange(len(columns[0]))
        keys, size = np.zeros_like(rows), 1
        for column in columns:
            radix = int(column.max(initial=0)) + 1
            if size * radix >= 2**63:
                keys, size = ranks(keys), len(rows)
            keys, size = keys * radix + column, size * radix
        if size > 32 * len(rows):  # sorting is now cheaper than a table with a slot for every key
            keys, size = ranks(keys), len(rows)
        slots = np.full(size, len(rows))
        np.minimum.at(slots, keys, rows)
        self.firsts: Integers = np.flatnonzero(slots[keys] == rows)
        slots[keys[self.firsts]] = rows[: len(self.firsts)]
        self.numbers: Integers = slots[keys]

    def __len__(self) -> int:
        return len(self.firsts)

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.numbers, values, len(self))

    def any(self, flags: Flags) -> Flags:
        return self.sum(flags) > 0

    def varies(self, values: NDArray[Any]) -> Flags:
        return self.any(values != values[self.firsts][self.numbers])

    def max(self, values: Floats) -> Floats:
        most = values[self.firsts]
        np.maximum.at(most, self.numbers, values)
        return most

    def mean(self, values: Floats, weights: Integers) -> Floats:
        """Free of rounding where a group's values are all the same."""
        first = values[self.firsts]
        return first + self.sum((values - first[self.numbers]) * weights) / self.sum(weights)

    def count(self, parts: Groups) -> Integers:
        """How many of these finer groups each one holds."""
        return np.bincount(self.numbers[parts.firsts], minlength=len(self))


def ranks(values: NDArray[Any]) -> Integers:
    """Numbers from 0 that are equal where the values are."""
    return np.unique(values, return_inverse=True)[1]
