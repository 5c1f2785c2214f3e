"""Grouping rows by value, which is how all experience is pooled without a loop over it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints

_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=256) | 1


class Groups:
    """The rows that agree in all the columns, whose values count from 0.

    Groups are numbered in order of appearance. `numbers` has each row's group, and `firsts` each group's first row.
    """

    def __init__(self, *columns: NDArray[Any]) -> None:
        rows = np.arange(len(columns[0]))
        keys: Ints = np.zeros_like(rows)
        size = 1
        for column in columns:
            radix = int(column.max(initial=0)) + 1
            if size * radix >= 2**63:
                keys, size = ranks(keys), len(rows)
            keys, size = keys * radix + column, size * radix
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

    def count(self, parts: Groups) -> Ints:
        """How many of these finer groups each one holds."""
        return np.bincount(self.numbers[parts.firsts], minlength=len(self))


def ranks(values: NDArray[Any]) -> Ints:
    """Numbers from 0 that are equal where the values are."""
    return np.unique(values, return_inverse=True)[1]


def keys_of(values: Ints) -> Ints:
    """A number for each column of a matrix. Two different columns share one with a chance of about 2⁻⁶⁴."""
    return _MULTIPLIERS[: len(values)] @ values


def grouped(columns: Ints) -> Groups:
    """The columns of a matrix, by their values."""
    return Groups(ranks(keys_of(columns)))


def positions(keys: Ints, wanted: Ints) -> Ints:
    """Where each wanted key is among the keys, or NONE."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    order = np.argsort(keys, kind="stable")  # which is fast on sorted runs
    found = order.take(np.searchsorted(keys[order], wanted), mode="clip")
    return np.where(keys[found] == wanted, found, NONE)
