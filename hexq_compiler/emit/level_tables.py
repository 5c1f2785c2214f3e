"""The values of HEXQ's levels as a policy's entries, split as ALisp's three-part Q function has them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from alisp_py import Entry
from hexq_compiler.emit.level_subroutines import LevelSubroutine
from hexq_compiler.levels import ARRIVED, Value

Entries = Iterator[tuple[Entry, float]]


def level_entries(top: LevelSubroutine) -> dict[Entry, float]:
    entries = {entry: value for each in reversed(top.with_lower_ones()) for entry, value in _entries(each)}
    if not top.is_root:  # then `root` is one call, for the goal
        entries[Entry("completion", "root", 0, top.arguments(top.targets[0]), ())] = 0.0
    return entries


def _entries(subroutine: LevelSubroutine) -> Entries:
    """Sites count as the text lays them out.

    That is each option's call, if there is a level below, and its action; then the last resort; then the call that
    hands over.
    """
    level, words, below = subroutine.level, subroutine.words, subroutine.below
    is_discounted = words.world.discount < 1

    def parts(site: int, arguments: tuple[Any, ...], key: tuple[Any, ...], rest: Value) -> Entries:
        yield Entry("completion", subroutine.name, site, arguments, key), rest.reward
        if is_discounted and not subroutine.is_root:
            yield Entry("discount", subroutine.name, site, arguments, key), rest.discount
        if subroutine.prize:
            yield Entry("pseudo", subroutine.name, site, arguments, key), rest.pseudo

    places = {place: words.place_values(level, place) for place in subroutine.places}
    for index, option in enumerate(subroutine.options):
        site = 2 * index + 1 if below else index
        action, varies = (words.action(option.action),), subroutine.reward_varies(option)
        for target in subroutine.targets:
            for place, here in places.items():
                completion = level.exit_q.get((target, place), {}).get(option)
                if completion is None or option not in level.choices(place, target):
                    continue
                key, reward = subroutine.arguments(target) + here, level.moves[place][option].reward
                yield Entry("reward", subroutine.name, site, action, here if varies else ()), reward
                yield from parts(site, action, key, completion._replace(reward=completion.reward - reward))
                if below:
                    yield from parts(site - 1, below.arguments(option.state), key, completion)
                if below and is_discounted and subroutine.prize:
                    yield Entry("final-pseudo", subroutine.name, site - 1, below.arguments(option.state), key), 0.0
    last_site = 2 * len(subroutine.options) + subroutine.has_last_resort
    for target in filter(None, subroutine.targets) if below else ():
        key = subroutine.arguments(target) + words.place_values(level, level.place(target))
        yield from parts(last_site, below.arguments(target[: level.start]) if below else (), key, ARRIVED)
