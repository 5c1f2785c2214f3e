"""The fewest items that keep apart the members whose values differ."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from alisp_py.exact.items.candidates import Column
from alisp_py.mdp.arrays import Floats, Ints

WORK = 1_000_000  # members times sets of items, in the search for the very best
Subset = tuple[int, ...]


def labels_of(values: Floats, slack: float) -> Ints:
    """A number for each value, shared by those that differ only by rounding."""
    order = np.argsort(values)
    labels = np.zeros(len(values), np.int64)
    labels[order] = np.cumsum(np.diff(values[order], prepend=values[order[:1]]) > slack)
    return labels


def refined(groups: Ints, codes: Ints) -> Ints:
    return np.unique(groups * (codes.max(initial=0) + 1) + codes, return_inverse=True)[1]


def separate(
    groups: Ints, labels: Ints, columns: Sequence[Column], *, by_items: bool = False
) -> tuple[list[str], int] | None:
    """Items that leave one label in each part of each group, and the number of parts. None if there are none.

    The aim is the fewest parts, or with `by_items` the fewest items. Any two members that clash need an item that
    tells them apart, and more items never cost less, so a best-first search finds the optimum if it has the time.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    finest: Ints = groups
    for column in columns:
        finest = refined(finest, column.codes)
    if len(_clashes(finest, labels)[0]):
        return None
    kept = np.unique(finest, return_index=True)[1]
    groups, labels = groups[kept], labels[kept]
    codes = np.array([column.codes[kept] for column in columns], np.int64).reshape(len(columns), len(kept))

    def parts(subset: Subset) -> Ints:
        found: Ints = groups
        for index in subset:
            found = refined(found, codes[index])
        return found

    def cost(subset: Subset, found: Ints) -> tuple[int, ...]:
        count, length = int(found.max(initial=-1)) + 1, sum(len(columns[index].text) for index in subset)
        weight = sum(3 if "(" in columns[index].text else 1 for index in subset)  # names read better
        return (len(subset), count, weight, length) if by_items else (count, weight, length)

    def branches(found: Ints) -> list[int] | None:
        these, those = _clashes(found, labels)
        step = len(these) // 64 + 1
        telling = codes[:, these[::step]] != codes[:, those[::step]]
        return np.flatnonzero(telling[:, np.argmin(telling.sum(axis=0))]).tolist() if len(these) else None

    queue: list[tuple[tuple[int, ...], Subset]] = [(cost((), groups), ())]
    seen: set[Subset] = set()
    budget = WORK // (len(kept) + 500)
    while True:
        subset = heapq.heappop(queue)[1]
        found = parts(subset)
        if (needed := branches(found)) is None:
            break
        if len(seen) > budget:  # out of time: go on from the best child alone
            queue, seen = [], seen - {tuple(sorted({*subset, index})) for index in needed}
            budget = 0
        for index in needed:
            if (child := tuple(sorted({*subset, index}))) not in seen:
                seen.add(child)
                heapq.heappush(queue, (cost(child, refined(found, codes[index])), child))
    for index in subset[::-1]:
        if branches(parts(fewer := tuple(each for each in subset if each != index))) is None:
            subset = fewer
    return [columns[index].text for index in subset], int(parts(subset).max(initial=-1)) + 1


def _clashes(groups: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """Members whose label is not that of another in their group, each with that other."""
    example = np.zeros(groups.max(initial=0) + 1, np.int64)
    example[groups] = np.arange(len(groups))
    these = np.flatnonzero(labels != labels[example[groups]])
    return these, example[groups[these]]
