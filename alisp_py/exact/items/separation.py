"""The fewest items that keep apart the members whose values differ."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from alisp_py.exact.items.candidates import Column
from alisp_py.mdp.arrays import Floats, Ints

WORK = 1_000_000  # members times sets of items, in the search for the very best
Subset = tuple[int, ...]


def refined(groups: Ints, codes: Ints) -> Ints:
    return np.unique(groups * (codes.max(initial=0) + 1) + codes, return_inverse=True)[1]


def separate(
    groups: Ints, low: Floats, high: Floats, columns: Sequence[Column], *, plainest: bool = False
) -> tuple[list[str], int] | None:
    """Items that split the groups so that no two members of a part clash, and the number of parts. None if none do.

    Two members *clash* if their ranges, from `low` to `high`, do not meet in some row.
    The aim is the fewest parts, or with `plainest` the fewest and simplest items. Any two members that clash need an
    item that tells them apart, and more items never cost less, so a best-first search finds the optimum, given time.
    """
    # Members that no item tells apart are joined first.
    groups = np.unique(groups, return_inverse=True)[1]
    finest: Ints = groups
    for column in columns:
        finest = refined(finest, column.codes)
    kept = np.unique(finest, return_index=True)[1]
    groups, low, high = groups[kept], -_lowest(finest, -low), _lowest(finest, high)
    if (low > high).any():
        return None
    codes = np.array([column.codes[kept] for column in columns], np.int64).reshape(len(columns), len(kept))

    def parts(subset: Subset) -> Ints:
        found: Ints = groups
        for index in subset:
            found = refined(found, codes[index])
        return found

    def cost(subset: Subset, found: Ints) -> tuple[int, ...]:
        count, length = int(found.max(initial=-1)) + 1, sum(len(columns[index].text) for index in subset)
        weight = sum(3 if "(" in columns[index].text else 1 for index in subset)  # names read better
        return (weight, count, length) if plainest else (count, weight, length)

    def branches(found: Ints) -> list[int] | None:
        """The items that tell apart one clashing pair, chosen so that they are few. None if no pair clashes."""
        these, those = _clashes(found, low, high)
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
    for index in subset[::-1]:  # a later item may have made an earlier one needless
        if branches(parts(fewer := tuple(each for each in subset if each != index))) is None:
            subset = fewer
    return [columns[index].text for index in subset], int(parts(subset).max(initial=-1)) + 1


def _lowest(groups: Ints, rows: Floats) -> Floats:
    """For each row, the lowest value in each group."""
    found = np.full((len(rows), groups.max(initial=-1) + 1), np.inf)
    for lowest, row in zip(found, rows, strict=True):
        np.minimum.at(lowest, groups, row)
    return found


def _clashes(groups: Ints, low: Floats, high: Floats) -> tuple[Ints, Ints]:
    """Members that lie above another of their group, each with that other, in the first row that has any."""
    for lows, highs in zip(low, high, strict=True):
        ceilings = _lowest(groups, highs[None])[0][groups]
        if len(these := np.flatnonzero(lows > ceilings)):
            examples, lowest = np.zeros(groups.max() + 1, np.int64), np.flatnonzero(highs == ceilings)
            examples[groups[lowest]] = lowest
            return these, examples[groups[these]]
    return groups[:0], groups[:0]
